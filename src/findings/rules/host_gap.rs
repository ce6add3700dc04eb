//! The GPU waits while the host does something else than launch kernel by kernel.

use crate::findings::host_loss::HostLoss;
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::knowledge::labels;
use crate::replay::Change;
use crate::report::idle::{ActivityKind, Cause, HostActivity};
use crate::structure::steps::Step;
use crate::text::{counted, duration, percent};
use crate::trace::Ns;

pub const RULE: Rule =
    Rule { id: "host-gap", nature: Nature::Loss, takes_from: &[], find, facts: &[BETWEEN_STEPS, UNTRACED] };

const BETWEEN_STEPS: Fact = Fact("between_steps");
const UNTRACED: Fact = Fact("untraced");
/// A kind of activity gets advice of its own from this share of the gaps.
const ADVISED_SHARE: f64 = 0.25;
/// The title names an activity from this share of the gaps.
const TITLE_SHARE: f64 = 0.4;

fn find(input: &RuleInput) -> Option<Draft> {
    let loss = HostLoss::of(input, Cause::HostWork)?;
    let idle = loss.gaps.total_ns;
    let main = loss.activities[0];
    let mut evidence = vec![
        format!(
            "{}, the longest {}, in which nothing was queued: {}.",
            counted(loss.gaps.count, "gap"),
            duration(loss.gaps.max_ns),
            input.with_share(idle)
        ),
        format!("The launching thread was in {}.", loss.main_activities()),
    ];
    if main.doing.range.is_some() {
        evidence.push(format!("The largest part is {}.", main.doing.describe()));
    }
    let between_steps: Ns = input.steps().map(idle_after_last_work).sum();
    let is_between_steps = between_steps.share_of(idle) >= 0.5;
    if is_between_steps {
        evidence.push(format!("{} of this time lies between steps.", percent(between_steps.pct_of(idle))));
    }
    evidence.extend(loss.waiting_evidence(input, None));
    evidence.extend(HostLoss::python_evidence(input));
    Some(Draft {
        title: title(input, &loss),
        lost: loss.total(),
        fix: Some(Fix::new("With that work gone, or done while the GPU is busy", Change::NoHostWork)),
        place: main.worst,
        evidence,
        facts: holding([
            (BETWEEN_STEPS, is_between_steps),
            (UNTRACED, share_of(&loss, ActivityKind::Untraced) >= ADVISED_SHARE),
        ]),
        advice: advice(input, &loss),
    })
}

fn title(input: &RuleInput, loss: &HostLoss) -> String {
    let main = loss.activities[0];
    // A step's label says when the host was busy, and not with what.
    let is_named = main.doing.activity != ActivityKind::Profiler
        && main.doing.name.as_ref().is_some_and(|name| labels::step(name).is_none());
    let is_main = main.gaps.total_ns.share_of(loss.gaps.total_ns) >= TITLE_SHARE;
    let mean_loss = loss.gaps.total_ns.per(input.steps().count() as u64);
    let steps_hit = input.steps().filter(|step| step.host_idle[Cause::HostWork] >= mean_loss.scaled(0.5)).count();
    if is_main && is_named {
        format!("The GPU sits idle while the host is in {}", main.doing.subject())
    } else if steps_hit * 2 > input.steps().count() {
        "Host-bound: in step after step, the GPU waits for the host's own work".into()
    } else {
        "The GPU sits idle while the host does other work".into()
    }
}

fn idle_after_last_work(step: &Step) -> Ns {
    step.host_idle[Cause::HostWork] - step.host_idle_inside[Cause::HostWork]
}

fn share_of(loss: &HostLoss, kind: ActivityKind) -> f64 {
    let rows = loss.activities.iter().filter(|row| row.doing.activity == kind);
    rows.map(|row| row.gaps.total_ns).sum::<Ns>().share_of(loss.gaps.total_ns)
}

fn advice(input: &RuleInput, loss: &HostLoss) -> Vec<String> {
    let mut advice = Vec::new();
    if input.replay.is_none() && share_of(loss, ActivityKind::Profiler) >= ADVISED_SHARE {
        advice.push("Part of this is the profiler's own work, and will not occur without it.".into());
    }
    if is_allocation(&loss.activities[0].doing) {
        advice.push(
            "Allocate once, before serving, and reuse the buffers: allocation and freeing stop the host and can sync \
             the device."
                .into(),
        );
    }
    advice
}

fn is_allocation(activity: &HostActivity) -> bool {
    let name = activity.name.as_deref().unwrap_or_default();
    activity.activity == ActivityKind::Call && ["alloc", "Alloc", "Free"].iter().any(|part| name.contains(part))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{Export, GEMM};

    // GPU   #####...#####...#####
    // host  L    [ ]L    [ ]L
    #[test]
    fn each_long_gap_is_lost_and_named_by_its_range() {
        let export = Export::new();
        for start in (0..20).map(|round| 100 + round * 8000) {
            export.launch(start - 5, start..start + 5000, GEMM).range(start + 5000..start + 7990, "detokenize");
        }
        let finding = finding(&findings_of(&export), "host-gap");
        assert_eq!(finding.impact_ms, Some(19.0 * 3.0));
        assert!(finding.title.contains("`detokenize`"));
    }
}
