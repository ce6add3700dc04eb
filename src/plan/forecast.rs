//! Predictions for the rows of a benchmark table, in the shape of aiconfigurator's `silicon_sample.csv`.

use super::constants::{Constants, Preset};
use super::layout::Layout;
use super::serving::{LEAN_RESERVE, Service, Workload};
use super::sheet::{Line, Sheet};
use super::step::Replica;
use super::step::pricing::Pricer;
use crate::Error;
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::{Format, Precision};
use crate::knowledge::units::Seconds;
use crate::text::quoted;
use crate::view::csv;

pub const COLUMNS: [&str; 6] = ["row", "model_path", "system", "backend", "isl", "osl"];

const MOST_WAYS: f64 = 1024.0;

/// A deployment and its load.
pub struct Case {
    pub model: &'static Model,
    pub device: &'static Device,
    pub engine: Engine,
    pub precision: Precision,
    pub workload: Workload,
    pub shape: Shape,
}

pub enum Shape {
    Aggregated { layout: Layout, concurrency: f64 },
    Disaggregated { prefill: (Layout, f64), decode: (Layout, f64), concurrency: f64 },
}

impl Case {
    pub fn read(line: Line) -> Result<Self, String> {
        let unknown = |column: &str| format!("{} is not a known `{column}`", quoted(line.text(column)));
        let model = Model::from_hub(line.text("model_path")).ok_or_else(|| unknown("model_path"))?;
        let device = Device::find(&line.text("system").to_lowercase()).ok_or_else(|| unknown("system"))?;
        let engine = super::engine_from_key(&line.text("backend").to_lowercase()).ok_or_else(|| unknown("backend"))?;
        let column = ["gemm_quant_mode", "precision"].into_iter().find(|column| !line.text(column).is_empty());
        let weights = match column.map(|column| (column, line.text(column).to_lowercase())) {
            Some((column, name)) => format(&name).ok_or_else(|| unknown(column))?,
            None => line
                .text("model_path")
                .rsplit('-')
                .next()
                .and_then(|end| format(&end.to_lowercase()))
                .unwrap_or(model.format),
        };
        // The table does not say. Recipes that quantise the weights mostly quantise the cache too.
        let kv = if matches!(weights, Format::Fp8 | Format::Fp4) { Format::Fp8 } else { Format::Bf16 };
        let shape = match line.text("mode").to_lowercase().as_str() {
            "disagg" => Shape::Disaggregated {
                prefill: (layout(line, "prefill_", model)?, line.number("prefill_num_workers")?),
                decode: (layout(line, "decode_", model)?, line.number("decode_num_workers")?),
                concurrency: line.number("concurrency")?,
            },
            "agg" | "" => {
                let layout = layout(line, "", model)?;
                // The `concurrency` column may count the clients of several replicas.
                let concurrency = match line.optional("batch_size")? {
                    Some(batch) => batch * f64::from(layout.dp),
                    None => line.number("concurrency")?,
                };
                Shape::Aggregated { layout, concurrency }
            }
            _ => return Err(unknown("mode")),
        };
        let workload = Workload { reserved: LEAN_RESERVE, ..Workload::plain(line.number("isl")?, line.number("osl")?) };
        Ok(Self { model, device, engine, precision: Precision { weights, kv }, workload, shape })
    }

    pub fn predict(&self, constants: &Constants) -> Service {
        let pricer = Pricer::new(self.device, self.engine, constants);
        let replica = |layout| Replica::new(self.model, layout, self.precision, pricer);
        let workload = &self.workload;
        match self.shape {
            Shape::Aggregated { layout, concurrency } => replica(layout).aggregated(workload, concurrency),
            Shape::Disaggregated { prefill, decode, concurrency } => {
                let (prefiller, decoder) = (replica(prefill.0), replica(decode.0));
                let unloaded = prefiller.prefill_only(workload, 1.0).ttft + prefiller.handover(workload);
                let full = (workload.token_budget / workload.uncached()).max(1.0) * prefill.0.lanes();
                let most_per_s = prefiller.prefill_only(workload, full).requests_per_s * prefill.1;
                // The clients that the prefill replicas cannot keep decoding wait for them.
                let rate = |decoding: f64| decoder.decode_only(workload, decoding / decode.1).requests_per_s * decode.1;
                let decoding =
                    super::serving::largest(concurrency, |decoding| rate(decoding) <= most_per_s).unwrap_or(1.0);
                let tpot = decoder.decode_only(workload, decoding / decode.1).tpot;
                let ahead = prefiller.ahead(decoding / prefill.1);
                let waiting = Seconds((concurrency - decoding + ahead * prefill.1) / most_per_s);
                Service { ttft: unloaded + waiting, tpot, requests_per_s: rate(decoding) }
            }
        }
    }
}

fn format(name: &str) -> Option<Format> {
    match name {
        "float16" | "bfloat16" | "fp16" => Some(Format::Bf16),
        "fp8_block" | "fp8_static" => Some(Format::Fp8),
        "nvfp4" | "mxfp4" => Some(Format::Fp4),
        "int4" | "int4_wo" => Some(Format::W4a16),
        "int8_wo" => Some(Format::W8a16),
        name => Format::from_key(name),
    }
}

fn layout(line: Line, prefix: &str, model: &Model) -> Result<Layout, String> {
    let ways = |name: &str| match line.optional(&format!("{prefix}{name}_size"))? {
        Some(ways) if ways.fract() != 0.0 || ways > MOST_WAYS => {
            Err(format!("`{prefix}{name}_size` is not a whole number up to {MOST_WAYS}"))
        }
        ways => Ok(ways.map(|ways| ways as u32)),
    };
    let (tp, pp) = (ways("tp")?.ok_or_else(|| format!("`{prefix}tp_size` is blank"))?, ways("pp")?.unwrap_or(1));
    let (expert_tp, ep) = (ways("moe_tp")?.unwrap_or(1), ways("moe_ep")?.unwrap_or(1));
    let (implied_dp, ep) = if model.moe.is_some() { ((expert_tp * ep / tp).max(1), ep) } else { (1, 1) };
    let layout = Layout { tp, dp: ways("attention_dp")?.unwrap_or(implied_dp), ep, pp };
    layout.objection(model).map_or(Ok(layout), |(_, objection)| Err(objection.trim_end_matches('.').into()))
}

/// The answer to a table of deployments.
pub struct Forecast {
    /// `row,ttft_ms,tpot_ms`, with a line for each row. One that cannot be answered has blank times.
    pub csv: String,
    /// Why each of those could not.
    pub refusals: Vec<String>,
}

/// Predicts the latencies of each row of a table shaped like aiconfigurator's `silicon_sample.csv`.
/// Its measured columns are never read.
pub fn forecast(table: &[u8]) -> Result<Forecast, Error> {
    let sheet = Sheet::parse(&crate::import::unicode::decode(table), &COLUMNS).map_err(Error::new)?;
    let (mut rows, mut refusals) = (vec![["row", "ttft_ms", "tpot_ms"].map(String::from).to_vec()], Vec::new());
    for line in sheet.lines() {
        let row = csv::inert(line.text("row"));
        let times = match Case::read(line).map(|case| case.predict(Preset::Serving.constants())) {
            Ok(service) => [service.ttft, service.tpot].map(|time| format!("{:.3}", time.ms())),
            Err(reason) => {
                refusals.push(format!("Row {}: {reason}.", quoted(&row)));
                Default::default()
            }
        };
        rows.push([row].into_iter().chain(times).collect());
    }
    Ok(Forecast { csv: csv::write(rows).replace("\r\n", "\n"), refusals })
}
