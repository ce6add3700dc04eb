//! What the rules may look at, and the phrases in which they all state a time.

pub mod backlog;
#[cfg(test)]
pub mod tests;

use crate::knowledge::advice::{Adviser, Fact, holding};
use crate::replay::Replay;
use crate::report::analysis::Analysis;
use crate::report::idle::Cause;
use crate::structure::Structure;
use crate::structure::start_up::StartUp;
use crate::structure::steps::Step;
use crate::structure::waits::{HostWait, Wait};
use crate::text::{duration, percent};
use crate::trace::{GpuId, Id, Ns, Phase, Span, Trace, WorkName};

const PYTHON_STACKS: Fact = Fact("python_stacks");
/// The command line shows only a wrapper script, and none of the engine's flags.
const COMMAND_UNKNOWN: Fact = Fact("command_unknown");
const COMMAND_KNOWN: Fact = Fact("command_known");
/// In most steps the host waits for the GPU to finish before it prepares the next.
const NO_OVERLAP: Fact = Fact("no_overlap");
const NOT_COMPILED: Fact = Fact("not_compiled");
/// No step with prefill replays a graph.
const EAGER_PREFILL: Fact = Fact("eager_prefill");

/// The facts on which any rule's advice may depend.
#[cfg(test)]
pub const GENERAL_FACTS: [Fact; 6] =
    [PYTHON_STACKS, COMMAND_UNKNOWN, COMMAND_KNOWN, NO_OVERLAP, NOT_COMPILED, EAGER_PREFILL];

pub struct RuleInput<'a> {
    pub trace: &'a Trace,
    pub analysis: &'a Analysis,
    pub structure: &'a Structure,
    pub replay: Option<&'a Replay>,
    pub start_up: Option<StartUp>,
    pub window: Span,
    pub adviser: Adviser,
}

impl<'a> RuleInput<'a> {
    /// The steps of every GPU.
    pub fn steps(&self) -> impl Iterator<Item = &'a Step> + Clone + use<'a> {
        self.structure.steps.iter().flatten()
    }

    pub fn steps_by_gpu(&self) -> impl Iterator<Item = (GpuId, &'a [Step])> + use<'a> {
        self.structure.steps.iter().enumerate().map(|(gpu, steps)| (GpuId::from_index(gpu), &steps[..]))
    }

    /// The waits of every GPU.
    pub fn waits(&self) -> impl Iterator<Item = &'a Wait> + use<'a> {
        self.structure.waits.iter().flat_map(|waits| waits.all.iter())
    }

    /// Those that a host caused.
    pub fn host_waits(&self) -> impl Iterator<Item = &'a HostWait> + use<'a> {
        self.structure.waits.iter().flat_map(|waits| waits.for_hosts.iter())
    }

    /// Words a time that is summed over GPUs as its mean: "12 ms per GPU".
    pub fn per_gpu(&self, total: Ns) -> String {
        let mean = duration(self.analysis.per_gpu(total));
        if self.analysis.gpus.len() > 1 { format!("{mean} per GPU") } else { mean }
    }

    /// The same with its share: "12 ms per GPU (4.0% of the window)".
    pub fn with_share(&self, total: Ns) -> String {
        let share = percent(self.analysis.per_gpu(total).pct_of(self.window.duration()));
        format!("{} ({share} of the window)", self.per_gpu(total))
    }

    /// The window's length without the profiler, or as recorded where that is not known.
    pub fn unprofiled_window(&self) -> Ns {
        self.analysis.unprofiled_window(self.window)
    }

    /// The handles of the kernels that a report's rows name.
    pub fn work_names(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<WorkName> {
        self.trace.work_names.iter().filter(|(_, name)| is_wanted(name)).map(|(id, _)| id).collect()
    }

    pub fn has_kernel(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.analysis.kernels.get().is_some_and(|kernels| kernels.rows.iter().any(|row| is_wanted(&row.name)))
    }

    pub fn general_facts(&self) -> Vec<Fact> {
        let drained = self.steps().filter(|step| step.host_idle[Cause::Sync] > Ns::ZERO).count();
        let mut prefill = self.steps().filter(|step| matches!(step.batch.phase, Phase::Prefill | Phase::Mixed));
        holding([
            (PYTHON_STACKS, self.analysis.capture.get().is_some_and(|capture| capture.has_python_stacks)),
            (COMMAND_UNKNOWN, !self.adviser.knows_command()),
            (COMMAND_KNOWN, self.adviser.knows_command()),
            (EAGER_PREFILL, prefill.all(|step| step.graph_launches == 0)),
            (NO_OVERLAP, drained * 2 > self.steps().count()),
            (NOT_COMPILED, !self.has_kernel(|name| name.starts_with("triton_"))),
        ])
    }
}
