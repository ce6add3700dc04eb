//! Rare steps whose GPU work takes far longer than that of their like. A pause of the host is `host-gap`'s.

use std::collections::BTreeMap;

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::replay::Change;
use crate::stats::median;
use crate::structure::steps::Step;
use crate::text::{count, duration};
use crate::trace::{GpuId, Id, Ns, Phase};

pub const RULE: Rule = Rule { id: "step-outlier", nature: Nature::Loss, takes_from: &[], find, facts: &[] };

/// An outlier computes for more than this many times the median of its like.
const SLOW_FACTOR: f64 = 2.0;
/// When more of a group's steps are slow than this, they are a second kind of step and no outliers.
const RARE_SHARE: f64 = 0.1;
const FEWEST_STEPS: usize = 10;

/// What makes two steps of one GPU alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    phase: Phase,
    batch_size: Option<u32>,
    tokens: Option<u32>,
    /// Stands in for the batch size where that is unknown.
    kernel_count: Option<u32>,
}

struct Outlier<'a> {
    gpu: GpuId,
    step: &'a Step,
    usual_compute: Ns,
}

impl Outlier<'_> {
    fn excess(&self) -> Ns {
        self.step.budget.compute_ns - self.usual_compute
    }

    fn fix(&self) -> Change {
        Change::Stretch(self.gpu, self.step.period(), self.usual_compute.share_of(self.step.budget.compute_ns))
    }
}

fn find(input: &RuleInput) -> Option<Draft> {
    let outliers: Vec<_> = input.steps_by_gpu().flat_map(|(gpu, steps)| outliers(gpu, steps)).collect();
    let worst = outliers.iter().max_by_key(|outlier| outlier.excess())?;
    let lost = outliers.iter().map(Outlier::excess).sum();
    let evidence = vec![
        format!(
            "{} of {} steps compute for more than twice as long as others of their phase and batch size: {} extra.",
            count(outliers.iter().filter(|outlier| outlier.gpu == worst.gpu).count() as u64),
            count(input.structure.steps[worst.gpu.index()].len() as u64),
            input.with_share(lost)
        ),
        format!(
            "The slowest, on {}, computes for {} where {} is usual.",
            input.analysis.label(worst.gpu),
            duration(worst.step.budget.compute_ns),
            duration(worst.usual_compute)
        ),
    ];
    Some(Draft {
        title: "A few steps are far slower than the rest".into(),
        lost,
        fix: Some(Fix {
            premise: "With those steps as fast as the rest".into(),
            changes: outliers.iter().map(Outlier::fix).collect(),
        }),
        place: worst.step.span.padded(worst.usual_compute.scaled(2.0)),
        evidence,
        ..Draft::default()
    })
}

fn outliers(gpu: GpuId, steps: &[Step]) -> Vec<Outlier<'_>> {
    let mut groups = BTreeMap::<Likeness, Vec<&Step>>::new();
    for step in steps {
        if let Some(likeness) = likeness(step) {
            groups.entry(likeness).or_default().push(step);
        }
    }
    let mut outliers = Vec::new();
    for group in groups.values().filter(|group| group.len() >= FEWEST_STEPS) {
        let usual_compute = median(group.iter().map(|step| step.budget.compute_ns)).unwrap_or_default();
        let slow = group.iter().filter(|step| step.budget.compute_ns > usual_compute.scaled(SLOW_FACTOR));
        if slow.clone().count() as f64 <= RARE_SHARE * group.len() as f64 {
            outliers.extend(slow.map(|step| Outlier { gpu, step, usual_compute }));
        }
    }
    outliers
}

fn likeness(step: &Step) -> Option<Likeness> {
    let batch = step.batch;
    // Without a token count, a long prefill is only a long prompt.
    if batch.tokens.is_none() && matches!(batch.phase, Phase::Prefill | Phase::Mixed) {
        return None;
    }
    let kernel_count = if batch.batch_size.is_none() { Some(step.kernel_count) } else { None };
    Some(Likeness { phase: batch.phase, batch_size: batch.batch_size, tokens: batch.tokens, kernel_count })
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding, findings_of};
    use crate::testing::{Export, GEMM};

    // steps  d d d d DDDDDDDD d d d
    #[test]
    fn the_excess_of_a_rare_slow_step_is_lost() {
        let export = Export::new();
        let mut start = 1000;
        for step in 0..20 {
            let end = start + if step == 7 { 9000 } else { 2000 };
            export.range(step * 10..step * 10 + 5, &decode_label(8)).launch(step * 10 + 1, start..end, GEMM);
            start = end;
        }
        assert_eq!(finding(&findings_of(&export), "step-outlier").impact_ms, Some(9.0 - 2.0));
    }
}
