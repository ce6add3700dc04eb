//! What ran, how its time divides among the parts of a layer, and how near each part comes to the GPU's limits.

mod cost;
mod layers;
mod roofline;
mod setup;
mod shapes;
#[cfg(test)]
mod tests;
mod workload;

use self::cost::RolePricer;
use self::cost::StepLoad;
pub use self::roofline::KERNEL_START;
use self::setup::SetupEvidence;
use crate::knowledge::engines::server::ServerState;
use crate::report::analysis::Analysis;
use crate::report::layers::{Layers, PhaseLayers};
use crate::report::section::Section;
use crate::report::setup::{Corrections, RunSetup};
use crate::structure::layers::PhaseSample;
use crate::structure::scope::Scope;
use crate::text::percent;

/// Clocks boost beyond the data sheet's, and the L2 cache holds a little. A rate further above the limit is no rate.
const MOST_OF_THE_LIMIT: f64 = 1.1;

/// Fills in `setup`, `layers` and `roofline`, which build on the other analyses.
#[inline(never)]
pub fn analyse(
    analysis: &mut Analysis,
    scope: Scope,
    samples: &[PhaseSample],
    server: &ServerState,
    corrections: &Corrections,
) {
    let layered: Vec<_> = samples.iter().filter(|sample| sample.typical.iter().any(|pass| pass.layers > 0)).collect();
    let evidence = SetupEvidence { scope, server, corrections, sample: layered.first().copied().or(samples.first()) };
    let (mut setup, pricer) = evidence.read();
    let mut phases = Vec::new();
    for sample in &layered {
        let workload = StepLoad::of(sample, &evidence);
        if phases.is_empty() {
            setup.batch = workload.tokens;
            setup.context = workload.context();
        }
        phases.extend(layers::describe(scope.trace, sample, &workload, &pricer));
    }
    if !phases.is_empty() && !analysis.steps.is_present() {
        setup.notes.push("No steps were found, so the layers are those in the window. A pass may have more.".into());
    }
    withdraw_impossible_rates(&mut phases, &pricer, &mut setup);
    analysis.roofline = roofline::analyse(&phases, analysis, &pricer.ceilings);
    analysis.layers = if phases.is_empty() { why_no_layers(analysis) } else { Section::Present(Layers { phases }) };
    analysis.setup = Section::Present(setup);
}

/// Work that seems to beat the hardware shows that something was assumed wrongly, so no rate can be trusted.
fn withdraw_impossible_rates(phases: &mut [PhaseLayers], pricer: &RolePricer, setup: &mut RunSetup) {
    let mut worst = None;
    for part in phases.iter_mut().flat_map(|phase| &mut phase.parts) {
        let Some(cost) = part.cost else { continue };
        let Some(floor) = roofline::floor(cost, &pricer.ceilings) else { continue };
        // A kernel that starts early fetches its first weights while it waits, and that time is not counted as its own.
        let share = floor.time.share_of(part.time_ns + KERNEL_START);
        if cost.is_expected && floor.time > part.time_ns {
            // The requests crowded onto fewer experts than expected, which says nothing against the rest.
            part.cost = None;
        } else if share > worst.map_or(MOST_OF_THE_LIMIT, |(share, _)| share) {
            worst = Some((share, part.role));
        }
    }
    let Some((share, role)) = worst else { return };
    phases.iter_mut().flat_map(|phase| &mut phase.parts).for_each(|part| part.cost = None);
    setup.notes.push(
        format!(
            "With these values, {} would run at {} of the GPU's limit, so one of them is wrong. No rates are shown.",
            role.title(),
            percent(100.0 * share)
        )
        .into(),
    );
}

fn why_no_layers(analysis: &Analysis) -> Section<Layers> {
    match analysis.kernels.get() {
        Some(kernels) if !kernels.graphs.is_empty() => Section::lacking(
            "CUDA graphs were recorded without their kernels, so the layers inside them cannot be seen.",
            "Capture with `--cuda-graph-trace=node`.",
        ),
        Some(_) => Section::absent("No layer repeats in the kernels of a step."),
        None => Section::absent("No kernels were recorded in the window."),
    }
}
