//! What several analyses share: who owns each piece of GPU work, where a GPU was idle and why, which kernels are one
//! collective, and where the steps are.

pub mod activity;
pub mod gaps;
pub mod matching;
pub mod ownership;
pub mod ranks;
pub mod scope;
pub mod steps;
pub mod sweep;
pub mod waits;
pub mod window;

use self::gaps::Gaps;
use self::matching::Matching;
use self::scope::Scope;
use self::steps::Step;
use self::sweep::Exposure;
use self::waits::Wait;
use crate::trace::Column;

/// Gets the name of each stage as it begins, and the share of a whole analysis that is done by then.
pub type OnStage<'a> = &'a dyn Fn(&str, f64);

/// The structure of one window of a trace. It grows with the trace, so it is no part of a report.
///
/// Each vector has one entry for each GPU, and each entry is in order of time.
pub struct Structure {
    pub exposures: Vec<Exposure>,
    pub gaps: Vec<Gaps>,
    pub matching: Matching,
    pub waits: Vec<Column<Wait>>,
    pub steps: Vec<Vec<Step>>,
    /// Whether the steps come from the repetition of kernels, and not from labels.
    pub steps_are_inferred: bool,
}

impl Structure {
    pub fn of(scope: Scope, progress: OnStage) -> Self {
        let gpus = &scope.trace.gpus;

        progress("Explaining idle time", 0.4);
        let exposures: Vec<_> = gpus.iter().map(|gpu| Exposure::of(gpu, scope.window)).collect();
        let gaps: Vec<_> = gpus.iter().map(|gpu| Gaps::of(scope, gpu)).collect();

        progress("Matching collectives", 0.5);
        let matching = matching::match_collectives(scope);
        let waits = waits::find(&matching, &exposures, &gaps);

        progress("Finding steps", 0.65);
        let found = steps::find(scope, &gaps, &waits);

        Self { exposures, gaps, matching, waits, steps: found.per_gpu, steps_are_inferred: found.are_inferred }
    }
}
