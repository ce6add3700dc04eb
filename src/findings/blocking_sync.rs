//! A sync or a blocking copy drains the queue again and again.

use super::host::Loss;
use super::{Draft, RuleInput, facts};
use crate::knowledge::advice::Fact;
use crate::report::idle::Cause;
use crate::text::{counted, duration};

const FEWEST_DRAINS: u64 = 3;

pub fn find(case: &RuleInput) -> Option<Draft> {
    let loss = Loss::of(case, Cause::Sync).filter(|loss| loss.gaps.count >= FEWEST_DRAINS)?;
    let main = &loss.culprits[0].doing;
    let mut evidence = vec![
        format!(
            "{} the host waited until the queue was empty, and the GPU then stood for {} on average until the next launch: {}.",
            counted(loss.gaps.count, "time"),
            duration(loss.gaps.mean()),
            case.weigh(loss.gaps.total_ns)
        ),
        format!(
            "The blocking calls are {}. Time spent in them while the GPU works is not counted.",
            loss.top_culprits()
        ),
    ];
    evidence.extend(main.range.is_some().then(|| format!("Most is caused by {}.", main.describe())));
    evidence.extend(loss.waiting_evidence(case, None));
    let has_pageable =
        case.analysis.copies.get().is_some_and(|copies| copies.routes.iter().any(|row| row.route.is_pageable()));
    Some(Draft {
        title: format!("{} drains the GPU's queue again and again", main.subject()),
        lost: loss.total(),
        place: loss.worst_stretch(case),
        evidence,
        facts: facts([(
            Fact::Pageable,
            has_pageable && main.name.as_ref().is_some_and(|name| name.contains("Memcpy")),
        )]),
        ..Draft::default()
    })
}
