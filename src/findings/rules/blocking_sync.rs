//! A sync or a blocking copy drains the queue again and again.

use std::collections::BTreeMap;

use crate::findings::host_loss::HostLoss;
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::replay::Change;
use crate::report::idle::Cause;
use crate::text::{counted, duration, percent};
use crate::trace::Ns;

pub const RULE: Rule = Rule {
    id: "blocking-sync",
    nature: Nature::Loss,
    takes_from: &["launch-bound", "host-gap"],
    find,
    facts: &[PAGEABLE],
};

/// The call that blocks is a copy, and the run copies through pageable memory.
const PAGEABLE: Fact = Fact("pageable");
const FEWEST_DRAINS: u64 = 3;
/// The host's work after the syncs is named from this share of their idle time.
const NAMED_SHARE: f64 = 0.25;

fn find(input: &RuleInput) -> Option<Draft> {
    let loss = HostLoss::of(input, Cause::Sync)?;
    if loss.gaps.count < FEWEST_DRAINS {
        return None;
    }
    let main = &loss.activities[0].doing;
    let mut evidence = vec![
        format!(
            "{} the host waited until the queue was empty, and the GPU then stood for {} on average until the next \
             launch: {}.",
            counted(loss.gaps.count, "time"),
            duration(loss.gaps.mean()),
            input.with_share(loss.gaps.total_ns)
        ),
        format!(
            "The blocking calls are {}. Time spent in them while the GPU works is not counted.",
            loss.main_activities()
        ),
    ];
    if main.range.is_some() {
        evidence.push(format!("Most is caused by {}.", main.describe()));
    }
    evidence.extend(loss.caller_evidence(input));
    evidence.extend(work_after_syncs(input));
    evidence.extend(loss.waiting_evidence(input, None));
    let is_copy = main.name.as_ref().is_some_and(|name| name.contains("Memcpy"));
    let has_pageable_copies =
        input.analysis.copies.get().is_some_and(|copies| copies.routes.iter().any(|row| row.route.is_pageable()));
    Some(Draft {
        title: format!("{} drains the GPU's queue again and again", main.subject()),
        lost: loss.total(),
        fix: Some(Fix::new("With each sync put off until the next work is queued", Change::DeferSyncs)),
        place: loss.clearest_stretch(input),
        evidence,
        facts: holding([(PAGEABLE, is_copy && has_pageable_copies)]),
        ..Draft::default()
    })
}

/// Names the host's work that the syncs keep from running beside the GPU's.
fn work_after_syncs(input: &RuleInput) -> Option<String> {
    let mut times = BTreeMap::<String, Ns>::new();
    for (activity, time) in input.structure.gaps.iter().flat_map(|gaps| &gaps.after_syncs) {
        *times.entry(activity.spelled(input.trace).subject()).or_default() += *time;
    }
    let (subject, time) = times.iter().max_by_key(|(_, time)| **time)?;
    let share = time.share_of(times.values().copied().sum());
    if share < NAMED_SHARE {
        return None;
    }
    let share = percent(100.0 * share);
    Some(format!("In {share} of that time the host is in {subject}, which could run while the GPU is still busy."))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{Export, GEMM};

    // GPU   .#########...#########...
    // host  L[ sync  ]  L[ sync  ]
    #[test]
    fn the_idle_time_after_each_sync_is_lost() {
        let export = Export::new();
        for start in (0..20).map(|round| round * 1000) {
            export.launch(start, start + 5..start + 705, GEMM);
            export.call(start + 2..start + 706, "cudaStreamSynchronize_v3020");
        }
        let finding = finding(&findings_of(&export), "blocking-sync");
        // A queued kernel starts 1 µs after the one before it.
        assert_eq!(finding.impact_ms, Some(19.0 * 299.0 / 1000.0));
        assert!(finding.title.contains("cudaStreamSynchronize"));
    }
}
