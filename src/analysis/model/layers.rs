//! Averages the sampled steps of a phase into one typical layer, and into totals for each role.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cost::RolePricer;
use super::cost::StepLoad;
use super::shapes;
use crate::report::layers::{LayerKernel, LayerRole, PhaseLayers, RolePart};
use crate::structure::layers::{ModelPass, PassKernel, PhaseSample};
use crate::trace::{Ns, Span, Trace, WorkName};

/// A picture of more kernels cannot be read, and the report's size must be bounded.
const MOST_PICTURED: usize = 200;

pub fn describe(trace: &Trace, sample: &PhaseSample, workload: &StepLoad, pricer: &RolePricer) -> Option<PhaseLayers> {
    let count = sample.typical.iter().map(|pass| pass.layers).max()?;
    // A capture may cut a step short.
    let passes: Vec<_> = sample.typical.iter().filter(|pass| pass.layers == count).collect();
    let layers = most_common_layers(&passes)?;
    let shown = layers[layers.len() / 2];
    let kernel = |(slot, kernel): (usize, &PassKernel)| LayerKernel {
        name: trace.work_names[kernel.name].into(),
        role: kernel.role,
        time_ns: layers.iter().map(|layer| layer[slot].time).sum::<Ns>().per(layers.len() as u64),
    };
    let mut parts = totals(&passes);
    parts.sort_by_key(|total| {
        let place_in_layer = shown.iter().position(|kernel| total.is_in_layer && kernel.role == total.role);
        (!total.is_in_layer, place_in_layer.unwrap_or(usize::MAX), Reverse(total.time()))
    });
    let part = |total: &RoleTotal| {
        let kernel = &trace.work_names[total.longest_kernel()?];
        let example = if total.is_in_layer { shown } else { &passes[0].kernels[..] };
        let recorded = || shapes::cost(trace, example, total.role, &pricer.ceilings);
        let is_priced = total.is_in_layer || total.role == LayerRole::Head;
        Some(RolePart {
            role: total.role,
            is_in_layer: total.is_in_layer,
            kernel: kernel.into(),
            kernel_count: total.kernels as f64 / total.runs as f64,
            time_ns: total.time().per(total.runs),
            runs_per_step: total.runs as f64 / passes.len() as f64,
            place: total.place,
            cost: if is_priced { recorded().or_else(|| pricer.cost(total.role, kernel, workload)) } else { None },
        })
    };
    Some(PhaseLayers {
        phase: sample.phase,
        gpu: sample.gpu,
        requests: workload.requests,
        tokens: workload.tokens.map(|tokens| tokens.value),
        steps: sample.typical_count,
        count,
        place: span_of(shown),
        kernels: shown.iter().enumerate().take(MOST_PICTURED).map(kernel).collect(),
        parts: parts.iter().filter_map(part).collect(),
    })
}

fn span_of(kernels: &[PassKernel]) -> Span {
    kernels.iter().map(|kernel| kernel.span).reduce(Span::hull).unwrap_or_default()
}

/// The layers with the most common order of roles. Their kernels' names may differ, as with a sliding window.
fn most_common_layers<'a>(passes: &[&'a ModelPass]) -> Option<Vec<&'a [PassKernel]>> {
    let mut by_order = BTreeMap::<Vec<LayerRole>, Vec<_>>::new();
    for layer in passes.iter().flat_map(|pass| pass.each_layer()) {
        by_order.entry(layer.iter().map(|kernel| kernel.role).collect()).or_default().push(layer);
    }
    by_order.into_values().max_by_key(Vec::len)
}

struct RoleTotal {
    role: LayerRole,
    is_in_layer: bool,
    /// The layers that have this role, or outside the layers, the steps.
    runs: u64,
    kernels: u64,
    by_name: BTreeMap<WorkName, Ns>,
    place: Span,
}

impl RoleTotal {
    fn time(&self) -> Ns {
        self.by_name.values().copied().sum()
    }

    fn longest_kernel(&self) -> Option<WorkName> {
        self.by_name.iter().max_by_key(|(_, time)| **time).map(|(name, _)| *name)
    }
}

fn totals(passes: &[&ModelPass]) -> Vec<RoleTotal> {
    let mut totals: Vec<RoleTotal> = Vec::new();
    for pass in passes {
        let outside: Vec<_> = pass.kernels.iter().filter(|kernel| kernel.layer.is_none()).copied().collect();
        for run in pass.each_layer().chain([&outside[..]]) {
            let mut seen = Vec::new();
            for kernel in run {
                let is_in_layer = kernel.layer.is_some();
                let index =
                    totals.iter().position(|total| total.role == kernel.role && total.is_in_layer == is_in_layer);
                let index = index.unwrap_or_else(|| {
                    let role = kernel.role;
                    totals.push(RoleTotal {
                        role,
                        is_in_layer,
                        runs: 0,
                        kernels: 0,
                        by_name: BTreeMap::new(),
                        place: kernel.span,
                    });
                    totals.len() - 1
                });
                let total = &mut totals[index];
                if !seen.contains(&index) {
                    seen.push(index);
                    total.runs += 1;
                }
                total.kernels += 1;
                *total.by_name.entry(kernel.name).or_default() += kernel.time;
            }
        }
    }
    totals
}
