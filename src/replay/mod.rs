//! The run played again, with edits: without the profiler's cost, and with fixes.
//!
//! `sample` chooses the stretches to replay, and `build` makes a graph of each. A prediction plays the graphs three
//! times, at the fast bound, the likely value and the slow bound of what is not known exactly. A fix's gain is the
//! difference between two replays, so it stops where something else becomes the limit.

mod build;
mod change;
mod cost;
mod edits;
mod graph;
mod outcome;
mod path;
mod sample;
mod skipped;
mod summary;
#[cfg(test)]
mod tests;

use enum_map::EnumMap;

use self::build::{LinkCounts, Segment};
pub use self::change::{Change, Share};
use self::cost::Outlook;
use self::edits::EdgeLengths;
use self::outcome::{Outcome, RecordedSteps, Weighted};
pub use self::path::PathPiece;
pub use self::summary::summarise;
use crate::report::replay::{Estimate, PathCause};
use crate::report::section::Absence;
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::text::{counted, percent};
use crate::trace::{Ns, Phase, Span};

/// A replay that misses the recorded times by more than this predicts nothing.
const LARGEST_ERROR: f64 = 0.02;
/// Two runs of one program differ by about this, so no range of times is narrower.
const DRIFT: f64 = 0.02;
/// A capture holds a few more or fewer of the rare slow steps than their share. The standard error of its mean allows
/// for that, up to this much: beyond it, the stalls are the finding and not noise.
const MOST_SAMPLING_ERROR: f64 = 0.08;
/// Any capture cuts a few events at its ends. With more than this share missing, the graph has holes.
const MOST_MISSING: f64 = 0.05;

pub struct Replay {
    segments: Vec<Weighted<Segment>>,
    window: Ns,
    recorded: RecordedSteps,
    gpus_with_steps: u64,
    unedited: Outcome,
    unprofiled: EnumMap<Outlook, Outcome>,
    is_call_cost_measured: bool,
}

/// The unprofiled run after some changes.
pub struct Prediction {
    pub window: Estimate,
    /// How much shorter the window is than without the changes.
    pub gain: Estimate,
    /// The least share of the unprofiled window that this is, at any one bound.
    pub least_share: f64,
    /// The mean period of all steps.
    pub step: Option<Estimate>,
    pub phases: EnumMap<Phase, Option<Estimate>>,
}

/// What some changes save once others are made. The fields are those of a `Prediction`.
pub struct FurtherGain {
    pub gain: Estimate,
    pub least_share: f64,
}

/// The cause with the most time on a critical path.
pub struct Bottleneck {
    pub cause: PathCause,
    pub share: f64,
}

impl Replay {
    #[inline(never)]
    pub fn of(scope: Scope, structure: &Structure) -> Result<Self, Absence> {
        if !scope.has_work() || scope.window.duration() == Ns::ZERO {
            return Err(refusal("No GPU work was recorded in the window.".into(), None));
        }
        let mut segments = Vec::new();
        for stretch in sample::choose(scope, &structure.steps) {
            // The work that begins the next block closes this block's last step.
            let span = Span::new(stretch.span.start, stretch.span.end + Ns(1));
            let segment = build::build(scope.trace, structure, span).map_err(|_| contradiction("go in a circle"))?;
            check_links(segment.links)?;
            segments.push(Weighted { item: segment, weight: stretch.weight });
        }
        let unedited = Outcome::of(&segments, &EdgeLengths::none());
        let mut replay = Self {
            is_call_cost_measured: segments.iter().all(|segment| segment.item.is_call_cost_measured),
            segments,
            window: scope.window.duration(),
            recorded: RecordedSteps::of(&structure.steps),
            gpus_with_steps: structure.steps.iter().filter(|steps| !steps.is_empty()).count().max(1) as u64,
            unprofiled: EnumMap::default(),
            unedited,
        };
        if replay.error() > LARGEST_ERROR {
            return Err(contradiction(&format!(
                "give times {} off the recorded ones",
                percent(100.0 * replay.error())
            )));
        }
        replay.unprofiled = EnumMap::from_fn(|bound| Outcome::of(&replay.segments, &replay.edits(&[], bound)));
        Ok(replay)
    }

    /// How far the unedited replay is from the recording, in its steps or its length.
    fn error(&self) -> f64 {
        let recorded = Outcome::recorded(&self.segments);
        let error = |replayed: Ns, recorded: Ns| (replayed - recorded).abs().share_of(recorded);
        error(self.unedited.length, recorded.length).max(error(self.unedited.in_steps(), recorded.in_steps()))
    }

    fn edits(&self, changes: &[Change], bound: Outlook) -> EdgeLengths {
        let removed = EnumMap::from_fn(|source| cost::multiplier(source, bound, self.is_call_cost_measured));
        EdgeLengths::without_costs(removed).with(changes, bound)
    }

    pub fn unprofiled(&self) -> Prediction {
        self.prediction(&self.unprofiled)
    }

    pub fn predict(&self, changes: &[Change]) -> Prediction {
        self.prediction(&EnumMap::from_fn(|bound| Outcome::of(&self.segments, &self.edits(changes, bound))))
    }

    /// How much `changes` shorten the window once `first` are made.
    pub fn gain_after(&self, first: &[Change], changes: &[Change]) -> FurtherGain {
        let both = [first, changes].concat();
        let length = |changes: &[Change], bound| match changes {
            [] => self.unprofiled[bound].length,
            _ => Outcome::of(&self.segments, &self.edits(changes, bound)).length,
        };
        let gains = EnumMap::from_fn(|bound| (length(first, bound) - length(&both, bound)).max(Ns::ZERO));
        FurtherGain { gain: estimate(|bound| gains[bound]), least_share: self.least_share(gains) }
    }

    /// Where the profiler cost the most, a host's fix gains the least, but the window is at its shortest too.
    fn least_share(&self, gains: EnumMap<Outlook, Ns>) -> f64 {
        let shares = gains.into_iter().map(|(bound, gain)| gain.share_of(self.window_of(&self.unprofiled[bound])));
        shares.fold(f64::INFINITY, f64::min)
    }

    fn window_of(&self, outcome: &Outcome) -> Ns {
        self.window - (self.unedited.length - outcome.length)
    }

    fn prediction(&self, outcomes: &EnumMap<Outlook, Outcome>) -> Prediction {
        let period = |phase, bound| self.recorded.scaled(phase, &outcomes[bound], &self.unedited);
        let sampling_error =
            |phase: Phase| outcomes[Outlook::Likely].periods[phase].relative_error(self.gpus_with_steps);
        let phase_estimate = |phase| {
            self.recorded.mean(phase)?;
            Some(widened(estimate(|bound| period(phase, bound)), sampling_error(phase)))
        };
        let mean_period = |bound| self.recorded.mean_of(|phase| period(phase, bound));
        let likely_error = |phase| period(phase, Outlook::Likely).scaled(sampling_error(phase));
        let mean_error = self.recorded.mean_of(likely_error).share_of(mean_period(Outlook::Likely));
        let gains = EnumMap::from_fn(|bound| self.unprofiled[bound].length - outcomes[bound].length);
        Prediction {
            window: estimate(|bound| self.window_of(&outcomes[bound])),
            gain: estimate(|bound| gains[bound]),
            least_share: self.least_share(gains),
            step: if self.recorded.is_empty() { None } else { Some(widened(estimate(mean_period), mean_error)) },
            phases: EnumMap::from_fn(phase_estimate),
        }
    }

    /// The mean number of tokens in a step of this phase, where every step's label gives it.
    pub fn tokens_per_step(&self, phase: Phase) -> Option<f64> {
        self.recorded.tokens_per_step(phase)
    }

    /// How many steps of this phase have a period, over all GPUs.
    pub fn step_count(&self, phase: Phase) -> u64 {
        self.recorded.count(phase)
    }

    /// The time of each cause on the critical path of the unprofiled run, after `changes`.
    pub fn path_totals(&self, changes: &[Change]) -> EnumMap<PathCause, Ns> {
        self.totals_of_path(&self.edits(changes, Outlook::Likely), false)
    }

    /// What sets the pace of the unprofiled run after `changes`.
    pub fn limit(&self, changes: &[Change]) -> Option<Bottleneck> {
        let totals = self.path_totals(changes);
        let (cause, time) = totals.iter().max_by_key(|(_, time)| **time)?;
        Some(Bottleneck { cause, share: time.share_of(totals.values().copied().sum()) })
    }

    /// The critical path of the run as it was recorded, in each replayed stretch.
    pub fn recorded_path(&self) -> Vec<PathPiece> {
        self.segments.iter().flat_map(|segment| path_of(&segment.item, &EdgeLengths::none(), true)).collect()
    }

    fn totals_of_path(&self, edits: &EdgeLengths, is_profiled: bool) -> EnumMap<PathCause, Ns> {
        let mut totals = EnumMap::<PathCause, Ns>::default();
        for segment in &self.segments {
            for (cause, time) in path::totals(&path_of(&segment.item, edits, is_profiled)) {
                totals[cause] += time.scaled(segment.weight);
            }
        }
        totals
    }
}

fn path_of(segment: &Segment, edits: &EdgeLengths, is_profiled: bool) -> Vec<PathPiece> {
    let times = segment.graph.play(|edge| edits.lag(&segment.graph, edge));
    match segment.ends.iter().max_by_key(|end| times.of(**end)) {
        Some(end) => path::critical_path(&segment.graph, edits, &times, *end, is_profiled),
        None => Vec::new(),
    }
}

fn estimate(at: impl Fn(Outlook) -> Ns) -> Estimate {
    let [fast, likely, slow] = [Outlook::Fast, Outlook::Likely, Outlook::Slow].map(at);
    Estimate { likely_ns: likely, low_ns: fast.min(likely).min(slow), high_ns: fast.max(likely).max(slow) }
}

fn widened(time: Estimate, sampling_error: f64) -> Estimate {
    let margin = DRIFT.hypot(sampling_error.min(MOST_SAMPLING_ERROR));
    Estimate { low_ns: time.low_ns.scaled(1.0 - margin), high_ns: time.high_ns.scaled(1.0 + margin), ..time }
}

fn check_links(links: LinkCounts) -> Result<(), Absence> {
    const AGAIN: &str = "Capture fewer steps, so that the profiler drops none, or choose a range without the hole.";
    let is_much = |missing: u64, present: u64| missing as f64 > MOST_MISSING * present as f64;
    if is_much(links.graph_launches_without_work, links.graph_launches) {
        let launches = counted(links.graph_launches_without_work, "graph launch");
        let remedy = "Capture with `--cuda-graph-trace=node`.";
        Err(refusal(format!("The run cannot be replayed: the GPU work of {launches} was not recorded."), Some(remedy)))
    } else if is_much(links.launches_without_work, links.launches) {
        let launches = counted(links.launches_without_work, "launch");
        Err(refusal(format!("The run cannot be replayed: the GPU work of {launches} was not recorded."), Some(AGAIN)))
    } else if is_much(links.work_without_launch, links.work) {
        let work = counted(links.work_without_launch, "piece");
        Err(refusal(format!("The run cannot be replayed: no launch was recorded for {work} of GPU work."), Some(AGAIN)))
    } else {
        Ok(())
    }
}

fn contradiction(symptom: &str) -> Absence {
    let reason = format!(
        "The run cannot be replayed: its dependencies {symptom}. The clocks of the host and the GPU probably disagree."
    );
    refusal(reason, Some("Capture again, with a recent profiler."))
}

fn refusal(reason: String, remedy: Option<&str>) -> Absence {
    Absence { reason: reason.into(), remedy: remedy.map(Into::into) }
}
