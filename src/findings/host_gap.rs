//! Long gaps while the host does something else.

use super::host::Loss;
use super::{Draft, RuleInput, facts};
use crate::knowledge::advice::Fact;
use crate::report::idle::{ActivityKind, Cause};
use crate::text::{counted, duration, percent};
use crate::trace::Ns;

pub fn find(case: &RuleInput) -> Option<Draft> {
    let loss = Loss::of(case, Cause::HostWork)?;
    let main = loss.culprits[0];
    let share = |activity| {
        let own = loss.culprits.iter().filter(|culprit| culprit.doing.activity == activity);
        own.map(|culprit| culprit.gaps.total_ns).sum::<Ns>().share_of(loss.gaps.total_ns)
    };
    let between: Ns =
        case.steps().map(|(_, step)| step.host_idle[Cause::HostWork] - step.host_idle_inside[Cause::HostWork]).sum();
    let is_between_steps = between.share_of(loss.gaps.total_ns) >= 0.5;
    let mut evidence = vec![
        format!(
            "{} of 1 ms or more, the longest {}, in which nothing was queued: {}.",
            counted(loss.gaps.count, "gap"),
            duration(loss.gaps.max_ns),
            case.weigh(loss.gaps.total_ns)
        ),
        format!("The launching thread was in {}.", loss.top_culprits()),
    ];
    evidence.extend(main.doing.range.is_some().then(|| format!("The largest part is {}.", main.doing.describe())));
    evidence.extend(
        is_between_steps
            .then(|| format!("{} of this time lies between steps.", percent(between.pct_of(loss.gaps.total_ns)))),
    );
    evidence.extend(loss.waiting_evidence(case, None));
    let is_profiler = share(ActivityKind::Profiler) >= 0.25;
    let is_allocation = main.doing.activity == ActivityKind::Call
        && main
            .doing
            .name
            .as_ref()
            .is_some_and(|name| ["alloc", "Alloc", "Free"].iter().any(|part| name.contains(part)));
    let advice = [
        (is_profiler, "Part of this is the profiler's own work, and will not occur without it."),
        (
            is_allocation,
            "Allocate once, before serving, and reuse the buffers: allocation and freeing stop the host and can sync the device.",
        ),
    ];
    Some(Draft {
        title: match main.gaps.total_ns.share_of(loss.gaps.total_ns) {
            0.4.. => format!("The GPU sits idle while the host is in {}", main.doing.subject()),
            _ => "The GPU sits idle while the host does other work".into(),
        },
        lost: loss.total(),
        place: main.worst,
        evidence,
        facts: facts([(Fact::BetweenSteps, is_between_steps), (Fact::Untraced, share(ActivityKind::Untraced) >= 0.25)]),
        advice: advice.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect(),
    })
}
