//! One rule per file, each a pure function of the analyses. Every lost instant belongs to one rule at most.

mod blocking_sync;
mod exposed_collective;
mod exposed_copy;
mod fusion;
mod graph_miss;
mod host;
mod host_gap;
mod hot_kernel;
mod late_rank;
mod launch_bound;
mod prefill_stall;
mod step_outlier;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod warnings;

use crate::knowledge::advice::{Adviser, Fact};
use crate::report::analysis::Analysis;
use crate::report::finding::{Finding, HOT_KERNEL, Severity};
use crate::structure::Structure;
use crate::structure::steps::Step;
use crate::text::{duration, percent};
use crate::trace::{GpuId, Id, Ns, Span};

/// Shares of the window.
const HIGH: f64 = 0.15;

const MEDIUM: f64 = 0.05;

const WORTH_LISTING: f64 = 0.01;

pub struct Rule {
    pub id: &'static str,
    find: fn(&RuleInput) -> Option<Draft>,
}

pub const RULES: [Rule; 11] = [
    Rule { id: "launch-bound", find: launch_bound::find },
    Rule { id: "host-gap", find: host_gap::find },
    Rule { id: "blocking-sync", find: blocking_sync::find },
    Rule { id: "late-rank", find: late_rank::find },
    Rule { id: "exposed-collective", find: exposed_collective::find },
    Rule { id: "exposed-copy", find: exposed_copy::find },
    Rule { id: HOT_KERNEL, find: hot_kernel::find },
    Rule { id: "fusion", find: fusion::find },
    Rule { id: "graph-miss", find: graph_miss::find },
    Rule { id: "prefill-stall", find: prefill_stall::find },
    Rule { id: "step-outlier", find: step_outlier::find },
];

/// What the rules may look at.
pub struct RuleInput<'a> {
    pub analysis: &'a Analysis,
    pub structure: &'a Structure,
    pub window: Span,
    pub adviser: Adviser,
}

/// A finding before it is weighed and advised on.
#[derive(Default)]
struct Draft {
    title: String,
    /// Summed over GPUs.
    lost: Ns,
    place: Span,
    evidence: Vec<String>,
    facts: Vec<Fact>,
    /// Goes ahead of the table's advice.
    advice: Vec<String>,
}

impl RuleInput<'_> {
    fn steps(&self) -> impl Iterator<Item = (GpuId, &Step)> + Clone {
        self.structure
            .steps
            .iter()
            .enumerate()
            .flat_map(|(gpu, steps)| steps.iter().map(move |step| (GpuId::from_index(gpu), step)))
    }

    fn has_several_gpus(&self) -> bool {
        self.analysis.gpus.len() > 1
    }

    /// A time that is summed over GPUs, as the mean: "12 ms per GPU".
    fn each(&self, total: Ns) -> String {
        format!("{}{}", duration(self.analysis.per_gpu(total)), if self.has_several_gpus() { " per GPU" } else { "" })
    }

    /// The same with its share: "12 ms per GPU (4.0% of the window)".
    fn weigh(&self, total: Ns) -> String {
        format!(
            "{} ({} of the window)",
            self.each(total),
            percent(self.analysis.per_gpu(total).pct_of(self.window.duration()))
        )
    }

    fn general_facts(&self) -> Vec<Fact> {
        let queued_ahead = self
            .structure
            .steps
            .iter()
            .flat_map(|steps| steps.windows(2))
            .map(|pair| pair[1].first_launch < pair[0].span.end);
        let kernels = self.analysis.kernels.get().into_iter().flat_map(|kernels| &kernels.rows);
        facts([
            (Fact::PythonStacks, self.analysis.capture.get().is_some_and(|capture| capture.has_python_stacks)),
            (Fact::CommandUnknown, !self.adviser.knows_command()),
            (Fact::NoOverlap, queued_ahead.clone().filter(|ahead| *ahead).count() * 10 < queued_ahead.count()),
            (Fact::NotCompiled, !kernels.into_iter().any(|row| row.name.starts_with("triton_"))),
        ])
    }
}

fn facts<const N: usize>(candidates: [(Fact, bool); N]) -> Vec<Fact> {
    candidates.into_iter().filter_map(|(fact, holds)| holds.then_some(fact)).collect()
}

/// Sorted by impact.
pub fn find(case: &RuleInput) -> Vec<Finding> {
    // Without kernels, all that is left to "find" is that the GPU was idle.
    if case.analysis.kernels.get().is_none() {
        return Vec::new();
    }
    let general = case.general_facts();
    let weigh = |rule: &Rule| {
        let mut draft = (rule.find)(case)?;
        let impact = case.analysis.per_gpu(draft.lost);
        let severity = match impact.share_of(case.window.duration()) {
            ..WORTH_LISTING => return None,
            ..MEDIUM => Severity::Low,
            HIGH.. if rule.id != HOT_KERNEL => Severity::High,
            _ => Severity::Medium,
        };
        draft.facts.extend(&general);
        draft.advice.extend(case.adviser.advise(rule.id, &draft.facts));
        let place = draft.place.clip(case.window);
        Some(Finding {
            id: rule.id.into(),
            severity,
            title: draft.title.into(),
            evidence: draft.evidence.into_iter().map(Into::into).collect(),
            recommendation: draft.advice.into_iter().map(Into::into).collect(),
            impact_ms: Some(impact.ms()),
            start_ns: Some(place.start),
            end_ns: Some(place.end),
        })
    };
    let mut findings: Vec<_> = RULES.iter().filter_map(weigh).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.impact()));
    findings
}
