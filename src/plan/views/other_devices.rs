//! A deployment's replicas, at the same batch, on each compared GPU.

use super::trust::{Trust, rate_range};
use super::{summary, words};
use crate::plan::search::{Deployment, EngineInstance, Limit, Pool, Search};
use crate::view::{Block, Unit, table};

struct DeviceRow<'a> {
    search: Search<'a>,
    /// The error is a few words on why it cannot run there.
    moved: Result<Deployment, String>,
}

impl DeviceRow<'_> {
    fn figure<T>(&self, of: impl Fn(&Deployment) -> T) -> Option<T> {
        self.moved.as_ref().ok().map(of)
    }
}

fn moved_instance(search: Search, instance: &EngineInstance) -> Result<EngineInstance, String> {
    let memory = search.memory(&instance.setup, instance.role, instance.concurrency);
    if !memory.fits() {
        return Err(format!("{} short", Unit::Memory.format(-memory.free().0)));
    }
    Ok(search.instance(&instance.setup, instance.role, instance.concurrency))
}

/// Only the numbers of prefill and decode replicas are matched anew.
fn moved(search: Search, deployment: &Deployment) -> Result<Deployment, String> {
    let decode = moved_instance(search, &deployment.decode.instance)?;
    let Some(prefill) = &deployment.prefill else {
        return Ok(search.assemble(deployment.mode, None, Pool { instance: decode, ..deployment.decode }));
    };
    let prefill = moved_instance(search, &prefill.instance)?;
    search.split(deployment.mode, &prefill, &decode).ok_or_else(|| Limit::Ttft.name().into())
}

pub fn block(search: Search, deployment: &Deployment) -> Block {
    let mut rows: Vec<_> =
        search.on_each_device().map(|search| DeviceRow { search, moved: moved(search, deployment) }).collect();
    let rate = |row: &DeviceRow| row.figure(Deployment::tokens_per_gpu_s);
    rows.sort_by(|a, b| rate(b).unwrap_or(0.0).total_cmp(&rate(a).unwrap_or(0.0)));
    table("The same replicas on other GPUs", "At the same batch. Prefill and decode replicas are matched anew.", rows)
        .keyed("gpu", "GPU", |row| &*row.search.device.name)
        .keyed("limits", "Limits", |row| match &row.moved {
            Ok(moved) => words::limits_tag(row.search, moved),
            Err(reason) => words::missed_tag(reason),
        })
        .keyed("deployment", "Deployment", |row| row.figure(|moved| words::deployment(search.study, moved)))
        .keyed("ttft", "TTFT", |row| row.figure(|moved| moved.ttft))
        .keyed("tpot", "TPOT", |row| row.figure(|moved| moved.tpot))
        .keyed("tokens_per_s_per_gpu", "Tokens/s per GPU", |row| Unit::Estimate.of(rate(row)))
        .keyed("likely_range", "Likely range", |row| row.figure(|moved| rate_range(row.search, moved)))
        .keyed("per_million", "Per million", |row| {
            row.figure(|moved| Unit::Dollars.of(summary::usd_per_million_tokens(row.search, moved)))
        })
        .keyed("basis", "Basis", |row| row.figure(|moved| Trust::of(row.search, moved).basis))
        .csv("the_same_replicas_on_other_gpus")
        .block()
}
