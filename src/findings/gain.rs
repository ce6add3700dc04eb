//! Words what a fix would gain as people speak of it: milliseconds a step, and tokens a second.

use crate::replay::{Bottleneck, Prediction, Replay};
use crate::report::replay::{Estimate, PathCause, tokens_per_s};
use crate::text::{count, duration, percent};
use crate::trace::{Ns, Phase};
use crate::view::rounded;

/// "In prefill, 14.0 ms → about 1.2 ms a step (1.1 ms to 1.6 ms); 290 → 3,400 tokens/s."
pub fn describe(replay: &Replay, after: &Prediction) -> String {
    let before = replay.unprofiled();
    let phases = Phase::ALL.into_iter().filter_map(|phase| {
        Some(PhaseGain { phase, before: before.phases[phase]?.likely_ns, after: after.phases[phase]? })
    });
    let mut phases: Vec<_> = phases.collect();
    let has_several = phases.len() > 1;
    // A rank without requests has steps of no phase, which only keep time with those of the others.
    let best_known = phases.iter().filter(|gain| gain.phase != Phase::Unknown).map(PhaseGain::share).reduce(f64::max);
    phases.retain(|gain| gain.phase != Phase::Unknown || best_known.is_none_or(|known| gain.share() > 2.0 * known));
    let saving = |gain: &&PhaseGain| (gain.before - gain.after.likely_ns).scaled(replay.step_count(gain.phase) as f64);
    let Some(main) = phases.iter().max_by_key(saving) else {
        return change(before.window.likely_ns, after.window, "for the window");
    };
    let unit = match main.phase {
        Phase::Unknown if has_several => "a step of unknown phase".into(),
        phase if has_several => format!("a {} step", phase.name()),
        _ => "a step".into(),
    };
    let times = change(main.before, main.after, &unit);
    match replay.tokens_per_step(main.phase) {
        Some(tokens) => {
            let rate = |period| count(rounded(tokens_per_s(tokens, period), 3).round() as u64);
            format!("{times}; {} → {} tokens/s", rate(main.before), rate(main.after.likely_ns))
        }
        None => times,
    }
}

/// A gain that a rule works out itself.
pub struct ModelledGain {
    /// As the mean over GPUs.
    pub impact: Estimate,
    pub step_after: Estimate,
    pub sentence: String,
}

struct PhaseGain {
    phase: Phase,
    before: Ns,
    after: Estimate,
}

impl PhaseGain {
    fn share(&self) -> f64 {
        (self.before - self.after.likely_ns).share_of(self.before)
    }
}

fn change(before: Ns, after: Estimate, unit: &str) -> String {
    format!("{} → about {} {unit} ({})", duration(before), duration(after.likely_ns), range(after))
}

pub fn range(estimate: Estimate) -> String {
    format!("{} to {}", duration(estimate.low_ns), duration(estimate.high_ns))
}

/// "about 12 ms (10 ms to 15 ms)", without a range that would say nothing.
pub fn about(estimate: Estimate) -> String {
    let likely = duration(estimate.likely_ns);
    if duration(estimate.low_ns) == duration(estimate.high_ns) {
        format!("about {likely}")
    } else {
        format!("about {likely} ({})", range(estimate))
    }
}

pub fn describe_limit(limit: &Bottleneck) -> String {
    let subject = match limit.cause {
        PathCause::Compute => "GPU compute is",
        PathCause::Collective => "collectives are",
        PathCause::Copy => "copies are",
        PathCause::Launching => "the host's launching is",
        PathCause::HostWork | PathCause::Profiler => "the host's other work is",
        PathCause::Latency => "the latency of launches and syncs is",
        PathCause::Unexplained => "a delay that the trace does not explain is",
    };
    format!("After that, {subject} the limit, with {} of the critical path.", percent(100.0 * limit.share))
}
