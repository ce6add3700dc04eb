//! What several analyses share: who owns each piece of GPU work, where a GPU was idle and why, which kernels are one
//! collective, and where the steps are.

mod accounts;
pub mod activity;
pub mod blocked;
pub mod gap_cause;
pub mod gaps;
pub mod host_time;
pub mod layers;
pub mod load;
pub mod matching;
pub mod ownership;
pub mod pace;
pub mod pipeline;
pub mod ranks;
pub mod scope;
pub mod start_up;
pub mod steps;
pub mod sweep;
pub mod waits;
pub mod window;

use self::accounts::StepBudgets;
use self::gap_cause::Explainer;
use self::gaps::{GapFinder, Gaps};
use self::layers::StepSamples;
use self::matching::Matching;
use self::pace::Pace;
use self::pipeline::{Pipeline, PipelineFinder};
use self::scope::Scope;
use self::steps::Step;
use self::sweep::Exposure;
use self::waits::Waits;
use crate::trace::{Id, Process};

/// Gets the name of each stage as it begins, and the share of a whole analysis that is done by then.
pub type OnStage<'a> = &'a dyn Fn(&str, f64);

/// The structure of one window of a trace. It grows with the trace, so it is no part of a report.
///
/// Unless it says otherwise, each vector has one entry for each GPU, and each entry is in order of time.
pub struct Structure {
    pub exposures: Vec<Exposure>,
    pub gaps: Vec<Gaps>,
    pub matching: Matching,
    /// Those whose stages take turns, in no order.
    pub pipelines: Vec<Pipeline>,
    pub waits: Vec<Waits>,
    pub steps: Vec<Vec<Step>>,
    /// Whether the steps come from the repetition of kernels, and not from labels.
    pub steps_are_inferred: bool,
    /// For each process, and in it for each thread.
    pub paces: Vec<Vec<Pace>>,
    pub samples: StepSamples,
}

impl Structure {
    pub fn of(scope: Scope, progress: OnStage) -> Self {
        let gpus = &scope.trace.gpus;

        progress("Finding steps", 0.25);
        let mut found = steps::find(scope);

        progress("Explaining idle time", 0.35);
        let paces_of =
            |process: &Process| process.threads.iter().map(|thread| Pace::of(thread, scope.events)).collect();
        let paces: Vec<Vec<_>> = scope.trace.processes.iter().map(paces_of).collect();
        let mut exposures = Vec::new();
        let mut gaps = Vec::new();
        for (gpu, steps) in gpus.iter().zip(&mut found.per_gpu) {
            progress("Explaining idle time", 0.37 + 0.2 * exposures.len() as f64 / gpus.len() as f64);
            let paces = &paces[gpu.process.index()];
            pace::mark_pauses(steps, gpu, scope.trace.process_of(gpu), paces);
            // A sweep reads every kernel, so one serves all three.
            let mut exposure = Exposure::default();
            let mut budgets = StepBudgets::new(steps);
            let mut finder = GapFinder::new(Explainer::new(scope.trace, gpu, steps, paces));
            sweep::sweep(
                gpu,
                scope.window,
                #[inline(always)]
                |state, span, next| {
                    exposure.add(state, span);
                    budgets.add(state, span);
                    finder.add(state, span, next);
                },
            );
            exposures.push(exposure);
            gaps.push(finder.finish());
            budgets.finish(steps);
        }

        progress("Matching collectives", 0.6);
        let matching = matching::match_collectives(scope);
        let mut steps = found.per_gpu;
        let pipelines = PipelineFinder {
            window: scope.window,
            matching: &matching,
            exposures: &exposures,
            gaps: &gaps,
            steps: &steps,
        }
        .find();
        progress("Finding who waits for whom", 0.65);
        let waits = waits::find(&matching, &exposures, &gaps, &steps, &pipelines);
        for id in scope.trace.gpu_ids() {
            accounts::add_losses(&mut steps[id.index()], &gaps[id.index()], &waits[id.index()]);
        }

        progress("Finding layers", 0.7);
        let samples = layers::sample(scope, &steps);
        Self {
            samples,
            exposures,
            gaps,
            matching,
            pipelines,
            waits,
            steps,
            steps_are_inferred: found.are_inferred,
            paces,
        }
    }
}
