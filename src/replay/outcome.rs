//! What one playing of the replayed stretches comes to, and how that carries over to all steps of the window.

use enum_map::EnumMap;

use super::build::{Segment, measured_steps};
use super::edits::EdgeLengths;
use super::graph::NodeId;
use crate::structure::steps::Step;
use crate::trace::{Ns, Phase, ratio};

pub struct Weighted<T> {
    pub item: T,
    /// How many times its own length it stands for.
    pub weight: f64,
}

/// Sums over the stretches, each by its weight.
#[derive(Clone, Default)]
pub struct Outcome {
    pub length: Ns,
    pub periods: EnumMap<Phase, PeriodSums>,
}

#[derive(Clone, Copy, Default)]
pub struct PeriodSums {
    total: Ns,
    count: f64,
    squares: f64,
}

impl PeriodSums {
    fn add(&mut self, period: Ns, weight: f64) {
        self.total += period.scaled(weight);
        self.count += weight;
        self.squares += weight * period.as_f64().powi(2);
    }

    /// The standard error of the mean, as a share of it. The ranks of one step move together, and count once.
    pub fn relative_error(&self, gpus: u64) -> f64 {
        let mean = ratio(self.total.as_f64(), self.count);
        let variance = (ratio(self.squares, self.count) - mean * mean).max(0.0);
        ratio(ratio(variance, self.count / gpus as f64).sqrt(), mean)
    }
}

impl Outcome {
    pub fn of(segments: &[Weighted<Segment>], edits: &EdgeLengths) -> Self {
        let mut outcome = Self::default();
        for Weighted { item: segment, weight } in segments {
            let times = segment.graph.play(|edge| edits.lag(&segment.graph, edge));
            outcome.length += length(segment, |node| times.of(node)).scaled(*weight);
            for period in &segment.periods {
                outcome.periods[period.phase].add(times.of(period.to) - times.of(period.from), *weight);
            }
        }
        outcome
    }

    /// The same sums from the recording, to hold a replay against.
    pub fn recorded(segments: &[Weighted<Segment>]) -> Self {
        let mut outcome = Self::default();
        for Weighted { item: segment, weight } in segments {
            outcome.length += length(segment, |node| segment.graph.recorded(node)).scaled(*weight);
            for period in &segment.periods {
                outcome.periods[period.phase].add(period.recorded, *weight);
            }
        }
        outcome
    }

    pub fn in_steps(&self) -> Ns {
        self.periods.values().map(|sums| sums.total).sum()
    }
}

pub fn length(segment: &Segment, time_of: impl Fn(NodeId) -> Ns) -> Ns {
    let origin = time_of(NodeId::ORIGIN);
    segment.ends.iter().map(|end| time_of(*end)).max().unwrap_or(origin) - origin
}

/// All steps of the window that have a period, over all GPUs.
pub struct RecordedSteps(EnumMap<Phase, PhaseTotal>);

#[derive(Default)]
struct PhaseTotal {
    count: u64,
    time: Ns,
    tokens: u64,
    without_tokens: u64,
}

impl RecordedSteps {
    pub fn of(steps: &[Vec<Step>]) -> Self {
        let mut totals = EnumMap::<Phase, PhaseTotal>::default();
        for step in steps.iter().flat_map(|steps| measured_steps(steps)) {
            let total = &mut totals[step.batch.phase];
            total.count += 1;
            total.time += step.period_ns;
            match step.batch.tokens {
                Some(tokens) => total.tokens += u64::from(tokens),
                None => total.without_tokens += 1,
            }
        }
        Self(totals)
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(|total| total.count == 0)
    }

    pub fn count(&self, phase: Phase) -> u64 {
        self.0[phase].count
    }

    pub fn mean(&self, phase: Phase) -> Option<Ns> {
        let total = &self.0[phase];
        if total.count > 0 { Some(total.time.per(total.count)) } else { None }
    }

    pub fn tokens_per_step(&self, phase: Phase) -> Option<f64> {
        let total = &self.0[phase];
        let is_known = total.tokens > 0 && total.without_tokens == 0;
        if is_known { Some(ratio(total.tokens as f64, total.count as f64)) } else { None }
    }

    /// The phase's mean period, changed as its replayed steps are. With none replayed, it changes as the whole does.
    pub fn scaled(&self, phase: Phase, played: &Outcome, unedited: &Outcome) -> Ns {
        let share = if unedited.periods[phase].total > Ns::ZERO {
            played.periods[phase].total.share_of(unedited.periods[phase].total)
        } else {
            played.length.share_of(unedited.length)
        };
        self.mean(phase).unwrap_or_default().scaled(share.max(0.0))
    }

    /// The mean over all steps, given the mean of each phase.
    pub fn mean_of(&self, period: impl Fn(Phase) -> Ns) -> Ns {
        let time: Ns = self.0.iter().map(|(phase, total)| period(phase).scaled(total.count as f64)).sum();
        time.per(self.0.values().map(|total| total.count).sum())
    }
}
