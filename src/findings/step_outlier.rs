//! Rare steps whose GPU work takes far longer than that of their like. A pause of the host is `host-gap`'s.

use std::collections::BTreeMap;

use super::{Draft, RuleInput};
use crate::stats::median;
use crate::structure::steps::Step;
use crate::text::{count, duration};
use crate::trace::{Ns, Phase};

const SLOW: f64 = 2.0;

const RARE: f64 = 0.1;

const FEWEST_STEPS: usize = 10;

pub fn find(case: &RuleInput) -> Option<Draft> {
    let mut groups = BTreeMap::<_, Vec<&Step>>::new();
    for (gpu, step) in case.steps() {
        // Without a token count, a long prefill is only a long prompt.
        if step.batch.tokens.is_some() || matches!(step.batch.phase, Phase::Decode | Phase::Unknown) {
            let shape = step.batch.batch_size.is_none().then_some(step.kernel_count);
            groups
                .entry((gpu, step.batch.phase, step.batch.batch_size, step.batch.tokens, shape))
                .or_default()
                .push(step);
        }
    }
    let mut outliers = Vec::new();
    for ((gpu, ..), steps) in groups.into_iter().filter(|(_, steps)| steps.len() >= FEWEST_STEPS) {
        let usual = median(steps.iter().map(|step| step.budget.compute_ns))?;
        let slow: Vec<_> = steps
            .iter()
            .filter(|step| step.budget.compute_ns > usual.scaled(SLOW))
            .map(|step| (gpu, *step, usual))
            .collect();
        outliers.extend(Some(slow).filter(|slow| slow.len() as f64 <= RARE * steps.len() as f64).into_iter().flatten());
    }
    let excess = |(_, step, usual): &(_, &Step, Ns)| step.budget.compute_ns - *usual;
    let (gpu, worst, usual) = *outliers.iter().max_by_key(|outlier| excess(outlier))?;
    let lost = outliers.iter().map(excess).sum();
    let evidence = vec![
        format!(
            "{} of {} steps compute for more than twice as long as others of their phase and batch size: {} extra.",
            count(outliers.iter().filter(|outlier| outlier.0 == gpu).count() as u64),
            count(case.steps().filter(|(own, _)| *own == gpu).count() as u64),
            case.weigh(lost)
        ),
        format!(
            "The slowest, on {}, computes for {} where {} is usual.",
            case.analysis.label(gpu),
            duration(worst.budget.compute_ns),
            duration(usual)
        ),
    ];
    Some(Draft {
        title: "A few steps are far slower than the rest".into(),
        lost,
        place: worst.span.padded(usual + usual),
        evidence,
        ..Draft::default()
    })
}
