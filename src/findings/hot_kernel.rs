//! One kernel, summed over GPUs, is a large share of compute.

use super::{Draft, RuleInput, facts};
use crate::knowledge::advice::Fact;
use crate::knowledge::kernel_names::short_name;
use crate::knowledge::labels::short_frame;
use crate::text::{counted, duration, percent, quoted};
use crate::trace::{Category, Ns};

const LARGE_SHARE: f64 = 0.25;

pub fn find(case: &RuleInput) -> Option<Draft> {
    let analysis = case.analysis;
    let compute: Ns = analysis.gpus.iter().map(|gpu| gpu.budget.compute_ns).sum();
    let row = analysis
        .kernels
        .get()?
        .rows
        .iter()
        .max_by_key(|row| row.own_ns)
        .filter(|row| row.own_ns.share_of(compute) >= LARGE_SHARE)?;
    let tally = row.durations.tally;
    let mut evidence = vec![format!(
        "{} of {} on average: {}.",
        counted(tally.count, "run"),
        duration(tally.mean()),
        case.weigh(row.own_ns)
    )];
    let origin =
        analysis.triage.get().and_then(|triage| triage.origins.iter().find(|origin| origin.kernel == row.name));
    let places = origin
        .filter(|origin| !origin.in_graph)
        .into_iter()
        .flat_map(|origin| [origin.operator.as_deref(), origin.source.as_deref()]);
    let places: Vec<_> = places.flatten().map(|place| quoted(short_frame(place))).collect();
    evidence.extend((!places.is_empty()).then(|| format!("It is launched from {}.", places.join(" at "))));
    let counters = analysis.counters.get().and_then(|rows| rows.iter().find(|own| own.name == row.name));
    evidence.extend(counters.and_then(|own| {
        let (dram, tensor) = (percent(own.dram_pct?), percent(own.tensor_pct?));
        Some(format!(
            "While it runs, DRAM is at {dram} of its peak and the tensor cores at {tensor} ({}).",
            counted(own.samples, "sample")
        ))
    }));
    Some(Draft {
        title: format!("{} is {} of compute", quoted(&short_name(&row.name)), percent(row.own_ns.pct_of(compute))),
        lost: row.own_ns,
        place: row.longest.padded(row.longest.duration()),
        evidence,
        facts: facts([
            (Fact::Gemm, row.category == Category::Gemm),
            (Fact::Attention, row.category == Category::Attention),
            (Fact::Moe, row.category == Category::Moe),
        ]),
        ..Draft::default()
    })
}
