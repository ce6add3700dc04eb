//! The GPU waits while the host does something else than launch kernel by kernel.

use crate::findings::host_loss::HostLoss;
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::knowledge::{calls, host_code};
use crate::replay::Change;
use crate::report::host::{Rhythm, StackSource, ThreadProfile};
use crate::report::idle::{ActivityKind, ActivityRow, Cause};
use crate::structure::steps::Step;
use crate::text::{counted, duration, listed, percent};
use crate::trace::{Id, Ns, TraceFormat};

pub const RULE: Rule = Rule {
    id: "host-gap",
    nature: Nature::Loss,
    takes_from: &[],
    find,
    facts: &[BETWEEN_STEPS, UNTRACED, UNSAMPLED, OWN_THREAD, OTHER_THREAD, PREEMPTED, LIKE_COLLECTOR, LIKE_CONTENTION],
};

const BETWEEN_STEPS: Fact = Fact("between_steps");
const UNTRACED: Fact = Fact("untraced");
/// Much is untraced, and the capture is Nsight's and has no Python samples.
const UNSAMPLED: Fact = Fact("unsampled");
/// The work runs on the thread that launches most, so it could move to another.
const OWN_THREAD: Fact = Fact("own_thread");
/// The work is on another thread already, and the GPU waits for its result.
const OTHER_THREAD: Fact = Fact("other_thread");
const PREEMPTED: Fact = Fact("preempted");
const LIKE_COLLECTOR: Fact = Fact("like_collector");
const LIKE_CONTENTION: Fact = Fact("like_contention");
/// A kind of activity gets advice of its own from this share of the gaps.
const ADVISED_SHARE: f64 = 0.25;
/// The title names an activity from this share of the gaps.
const TITLE_SHARE: f64 = 0.4;
/// A run is called host-bound when its GPUs are busy for less of the unprofiled window than this.
const HOST_BOUND_BELOW: f64 = 0.85;
const NOTABLE_STATE_SHARE: f64 = 0.05;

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
        format!("{} was in {}.", launcher(main), loss.main_activities()),
    ];
    if main.doing.range.is_some() {
        evidence.push(format!("The largest part is {}.", main.doing.describe()));
    }
    evidence.extend(loss.caller_evidence(input));
    let host = input.analysis.host.get();
    let profile = host.and_then(|host| host.threads.iter().find(|row| Some(&row.thread) == main.doing.thread.as_ref()));
    evidence.extend(profile.and_then(cpu_evidence));
    let suggestion = host.and_then(|host| host.suggestion.as_ref());
    evidence.extend(suggestion.map(|suggestion| suggestion.text.to_string()));
    let rhythm = suggestion.map(|suggestion| suggestion.rhythm);
    let is_untraced = share_of(&loss, ActivityKind::Untraced) >= ADVISED_SHARE;
    let is_nsight = input.trace.files.iter().all(|file| file.format == TraceFormat::Nsight);
    let is_sampled = profile.is_some_and(|profile| profile.source == StackSource::PythonSamples);
    let states = profile.and_then(|profile| profile.states);
    let is_preempted = states.is_some_and(|states| states.preempted_ns.share_of(states.total()) >= ADVISED_SHARE);
    let is_on_other_thread = time_on_other_threads(input).share_of(idle) > 0.5;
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
        modelled: None,
        place: main.worst,
        evidence,
        facts: holding([
            (BETWEEN_STEPS, is_between_steps),
            (UNTRACED, is_untraced),
            (UNSAMPLED, is_untraced && is_nsight && !is_sampled),
            (OWN_THREAD, !is_on_other_thread),
            (OTHER_THREAD, is_on_other_thread),
            (PREEMPTED, is_preempted),
            (LIKE_COLLECTOR, rhythm == Some(Rhythm::RarePauses)),
            (LIKE_CONTENTION, rhythm == Some(Rhythm::Scattered)),
        ]),
        advice: advice(input, &loss),
    })
}

fn title(input: &RuleInput, loss: &HostLoss) -> String {
    let main = loss.activities[0];
    // The replay takes the profiler's work out, and the waits for the GIL are a finding of their own.
    let is_named = main.doing.activity != ActivityKind::Profiler
        && main.doing.name.as_deref().is_some_and(|name| name != calls::GIL_WAIT);
    let is_main = loss.main_time().share_of(loss.gaps.total_ns) >= TITLE_SHARE;
    let mean_loss = loss.gaps.total_ns.per(input.steps().count() as u64);
    let steps_hit = input.steps().filter(|step| step.host_idle[Cause::HostWork] >= mean_loss.scaled(0.5)).count();
    if is_main && is_named {
        format!("The GPU sits idle while the host is in {}", main.doing.subject())
    } else if steps_hit * 2 > input.steps().count() {
        if input.analysis.mean_budget().busy().share_of(input.unprofiled_window()) < HOST_BOUND_BELOW {
            "Host-bound: in step after step, the GPU waits for the host's own work".into()
        } else {
            "The host only just keeps up with the GPU".into()
        }
    } else {
        "The GPU sits idle while the host does other work".into()
    }
}

fn launcher(main: &ActivityRow) -> String {
    match &main.doing.thread {
        Some(thread) if main.more_threads == 0 => format!("The launcher, {},", thread.describe()),
        _ => "The launching thread".into(),
    }
}

fn cpu_evidence(profile: &ThreadProfile) -> Option<String> {
    let states = profile.states?;
    let notable = states.parts().into_iter().filter(|(_, time)| time.share_of(states.total()) >= NOTABLE_STATE_SHARE);
    let parts: Vec<_> =
        notable.map(|(state, time)| format!("{state} for {}", percent(time.pct_of(states.total())))).collect();
    Some(format!("While the GPU waited for it, {} was {} of the time.", profile.thread.describe(), listed(&parts)))
}

/// The gaps that a thread ends which launches less than another, and those in which the launcher waits for a thread.
fn time_on_other_threads(input: &RuleInput) -> Ns {
    let mut time = Ns::ZERO;
    for (gpu, gaps) in input.trace.gpus.iter().zip(&input.structure.gaps) {
        let threads = &input.trace.process_of(gpu).threads;
        let busiest = (0..threads.len()).max_by_key(|index| threads[*index].calls.len());
        for ((cause, activity), totals) in &gaps.by_activity {
            let name = activity.name.map_or("", |name| &input.trace.labels[name]);
            let waits_for_thread = name == calls::GIL_WAIT || host_code::waits_for_thread(name);
            let is_side_thread = Some(activity.thread.index()) != busiest;
            if *cause == Cause::HostWork && (waits_for_thread || is_side_thread) {
                time += totals.tally.total_ns;
            }
        }
    }
    time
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
    advice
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
        // A queued kernel starts 1 µs after the one before it.
        assert_eq!(finding.impact_ms, Some(19.0 * 2999.0 / 1000.0));
        assert!(finding.title.contains("`detokenize`"));
    }
}
