//! What the rules may look at, and the phrases in which they all state a time.

use crate::knowledge::advice::{Adviser, Fact, holding};
use crate::report::analysis::Analysis;
use crate::structure::Structure;
use crate::structure::steps::Step;
use crate::structure::waits::Wait;
use crate::text::{duration, percent};
use crate::trace::{Column, GpuId, Id, Ns, Span};

const PYTHON_STACKS: Fact = Fact("python_stacks");
/// The command line shows only a wrapper script, and none of the engine's flags.
const COMMAND_UNKNOWN: Fact = Fact("command_unknown");
/// Hardly any step was launched before the one ahead of it had finished.
const NO_OVERLAP: Fact = Fact("no_overlap");
const NOT_COMPILED: Fact = Fact("not_compiled");

/// The facts on which any rule's advice may depend.
#[cfg(test)]
pub const GENERAL_FACTS: [Fact; 4] = [PYTHON_STACKS, COMMAND_UNKNOWN, NO_OVERLAP, NOT_COMPILED];

pub struct RuleInput<'a> {
    pub analysis: &'a Analysis,
    pub structure: &'a Structure,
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
        self.structure.waits.iter().flat_map(Column::iter)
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

    pub fn has_kernel(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.analysis.kernels.get().is_some_and(|kernels| kernels.rows.iter().any(|row| is_wanted(&row.name)))
    }

    pub fn general_facts(&self) -> Vec<Fact> {
        let neighbours = self.structure.steps.iter().flat_map(|steps| steps.windows(2));
        let launched_ahead = neighbours.clone().filter(|pair| pair[1].first_launch < pair[0].span.end).count();
        holding([
            (PYTHON_STACKS, self.analysis.capture.get().is_some_and(|capture| capture.has_python_stacks)),
            (COMMAND_UNKNOWN, !self.adviser.knows_command()),
            (NO_OVERLAP, launched_ahead * 10 < neighbours.count()),
            (NOT_COMPILED, !self.has_kernel(|name| name.starts_with("triton_"))),
        ])
    }
}
