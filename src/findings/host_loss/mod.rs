//! What a late host costs: its own GPU's idle time, and the waiting of the other ranks. Three rules share this.

pub mod stalls;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::gain;
use super::input::RuleInput;
use crate::knowledge::kernel_names;
use crate::report::collectives::LateReason;
use crate::report::idle::{ActivityKind, ActivityRow, Cause};
use crate::report::replay::CostSource;
use crate::report::steps::LateStep;
use crate::report::tally::Tally;
use crate::structure::activity;
use crate::structure::gap_cause::CLOCK_SLACK;
use crate::text::{duration, listed, percent, quoted};
use crate::trace::{GpuId, Id, Ns, Phase, Span};

/// A part of a loss is worth a mention from this share.
const NOTABLE_SHARE: f64 = 0.05;
const NAMED_ACTIVITIES: usize = 3;
const NAMED_CALLERS: usize = 4;
/// One rank is "the" late rank when it causes this share of the waiting.
const ONE_LATE_RANK_SHARE: f64 = 0.6;
/// When the late rank changes more often than this, the changes are not listed.
const LISTED_CHANGES: usize = 6;

/// The place on the timeline is about this many gaps long, within the two bounds below.
const GAPS_IN_VIEW: f64 = 40.0;
const SHORTEST_VIEW: Ns = Ns::from_us(200);
const LONGEST_VIEW: Ns = Ns::from_ms(20);
const CANDIDATE_VIEWS: usize = 16;

/// What one cause cost, summed over GPUs.
pub struct HostLoss<'a> {
    pub cause: Cause,
    pub gaps: Tally,
    /// Other ranks' waiting for the GPUs that had these gaps.
    pub waiting: Ns,
    /// What the host was doing in the gaps, costliest first but for the profiler's work. It is never empty.
    pub activities: Vec<&'a ActivityRow>,
}

/// One of the equal stretches into which the window is cut, on one GPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct View {
    number: i64,
    gpu: GpuId,
}

impl<'a> HostLoss<'a> {
    pub fn of(input: &RuleInput<'a>, cause: Cause) -> Option<Self> {
        let idle = input.analysis.idle.get()?;
        let mut activities: Vec<_> = idle.culprits.iter().filter(|row| row.cause == cause).collect();
        // The replay takes the profiler's work out, so that is never what a finding is about.
        if input.replay.is_some() {
            activities.sort_by_key(|row| row.doing.activity == ActivityKind::Profiler);
        }
        if activities.is_empty() {
            return None;
        }
        let waiting = input.host_waits().map(|wait| wait.time[cause]).sum();
        Some(Self { cause, gaps: idle.of(cause), waiting, activities })
    }

    pub fn total(&self) -> Ns {
        self.gaps.total_ns + self.waiting
    }

    pub fn holds_up_other_ranks(&self) -> bool {
        self.waiting.share_of(self.total()) >= NOTABLE_SHARE
    }

    /// The time of the costliest activity, in whatever range.
    pub fn main_time(&self) -> Ns {
        let main = &self.activities[0].doing;
        let rows =
            self.activities.iter().filter(|row| row.doing.activity == main.activity && row.doing.name == main.name);
        rows.map(|row| row.gaps.total_ns).sum()
    }

    /// "`a` (60%), `b` (25%) and untraced code (10%)".
    pub fn main_activities(&self) -> String {
        let mut times = BTreeMap::<String, Ns>::new();
        for row in &self.activities {
            *times.entry(row.doing.subject()).or_default() += row.gaps.total_ns;
        }
        let mut times = Vec::from_iter(times);
        times.sort_by_key(|(_, time)| Reverse(*time));
        let mut named = Vec::new();
        for (subject, time) in times.into_iter().take(NAMED_ACTIVITIES) {
            if named.is_empty() || time.share_of(self.gaps.total_ns) >= NOTABLE_SHARE {
                named.push(format!("{subject} ({})", percent(time.pct_of(self.gaps.total_ns))));
            }
        }
        listed(&named)
    }

    /// Names the native code that made the costliest call, where the capture has its call chain.
    pub fn caller_evidence(&self, input: &RuleInput) -> Option<String> {
        let main = self.activities[0];
        if !matches!(main.doing.activity, ActivityKind::Call | ActivityKind::OsWait) {
            return None;
        }
        // A sync is under way just before its gap, and any other call during it.
        let moment = if self.cause == Cause::Sync { main.worst.start - CLOCK_SLACK } else { main.worst.middle() };
        let tid = main.doing.thread.as_ref()?.tid;
        let thread = input.trace.threads().find(|thread| thread.tid == tid)?;
        let callers = activity::callers(input.trace, thread, moment);
        let names = callers.iter().map(|frame| quoted(&kernel_names::short_name(&input.trace.labels[*frame])));
        let names: Vec<_> = names.take(NAMED_CALLERS).collect();
        if names.is_empty() {
            return None;
        }
        Some(format!("At its longest gap, {} is called from {}.", main.doing.subject(), names.join(", from ")))
    }

    /// Python stacks are the one cost of the profiler that is large, uncertain, and easy to turn off.
    pub fn python_evidence(input: &RuleInput) -> Option<String> {
        let costs = &input.analysis.replay.get()?.costs;
        let gain = costs.iter().find(|row| row.source == CostSource::PythonFrames)?.window_gain;
        Some(format!(
            "Recording Python stacks added {} to the whole window. The prediction leaves that out, with the \
             profiler's other costs.",
            gain::about(gain)
        ))
    }

    /// The evidence about other ranks, when their waiting is a real part of the loss.
    pub fn waiting_evidence(&self, input: &RuleInput, phase: Option<Phase>) -> Vec<String> {
        if !self.holds_up_other_ranks() {
            return Vec::new();
        }
        let mut evidence = vec![format!(
            "On top of that, the other ranks wait for the late one inside collectives for {}. That looks like \
             communication, but it is counted here, as a faster link would not shorten it.",
            input.with_share(self.waiting)
        )];
        // With a rank unseen, the one that seems late may itself have been waiting.
        if !input.structure.matching.coverage.lacks_ranks() {
            evidence.extend(self.changes_of_late_rank(input, phase).or_else(|| self.latest_rank(input)));
        }
        evidence
    }

    /// Names the late rank step by step, where it changes a few times.
    fn changes_of_late_rank(&self, input: &RuleInput, phase: Option<Phase>) -> Option<String> {
        // Late launches run through whole steps, while the other causes strike here and there.
        if self.cause != Cause::LateLaunch {
            return None;
        }
        let is_relevant = |step: &&LateStep| {
            phase.is_none_or(|phase| step.phase == phase) && step.lateness.reason() == Some(LateReason::Host)
        };
        let steps: Vec<_> = input.analysis.steps.get()?.late.iter().filter(is_relevant).collect();
        let mut turns = Vec::new();
        for turn in steps.chunk_by(|step, next| step.gpu == next.gpu) {
            let label = input.analysis.label(turn[0].gpu);
            turns.push(match turn {
                [first, .., last] => format!("{label} in steps {} to {}", first.number, last.number),
                _ => format!("{label} in step {}", turn[0].number),
            });
        }
        if !(2..=LISTED_CHANGES).contains(&turns.len()) {
            return None;
        }
        Some(format!("The late rank changes: {}. Its host is the reason, not its GPU.", listed(&turns)))
    }

    fn latest_rank(&self, input: &RuleInput) -> Option<String> {
        let mut caused = BTreeMap::<GpuId, Ns>::new();
        let waits = input.host_waits().filter(|wait| wait.time[self.cause] > Ns::ZERO);
        waits.for_each(|wait| *caused.entry(wait.late).or_default() += wait.time[self.cause]);
        let (gpu, time) = caused.into_iter().max_by_key(|(_, time)| *time)?;
        let label = input.analysis.label(gpu);
        let lead = if time.share_of(self.waiting) >= ONE_LATE_RANK_SHARE {
            format!("The late rank is {label}")
        } else {
            format!("The ranks take turns being late, {label} most")
        };
        let share = percent(time.pct_of(self.waiting));
        Some(format!("{lead}: its host causes {share} of that waiting ({} over all ranks).", duration(time)))
    }

    /// The stretch of the timeline that shows this loss best.
    ///
    /// The window is cut into views of some dozens of gaps. Of those in which one GPU's host costs the most, the one
    /// is taken in which other causes and other late hosts blur the picture least.
    pub fn clearest_stretch(&self, input: &RuleInput) -> Span {
        let length = self.gaps.mean().scaled(GAPS_IN_VIEW).clamp(SHORTEST_VIEW, LONGEST_VIEW);
        let span_of = |number: i64| Span::new(Ns::ZERO, length).shifted(input.window.start + Ns(number * length.0));
        let clarity = |view: &View| {
            let mut clarity = Ns::ZERO;
            for (gpu, gaps) in input.structure.gaps.iter().enumerate() {
                let host = gaps.idle_in(span_of(view.number), &mut 0).by_host;
                let wanted = if gpu == view.gpu.index() { host[self.cause] } else { Ns::ZERO };
                clarity += wanted - (host.total() - wanted);
            }
            clarity
        };
        let clearest = self.costliest_views(input, length).into_iter().min_by_key(|view| Reverse(clarity(view)));
        span_of(clearest.map_or(0, |view| view.number))
    }

    fn costliest_views(&self, input: &RuleInput, length: Ns) -> Vec<View> {
        let view = |gpu, span: Span| View { number: (span.start - input.window.start).0 / length.0, gpu };
        let mut costs = HashMap::<View, Ns>::default();
        for (gpu, gaps) in input.structure.gaps.iter().enumerate() {
            gaps.all.iter().filter(|gap| gap.cause == self.cause).for_each(|gap| {
                *costs.entry(view(GpuId::from_index(gpu), gap.span)).or_default() += gap.span.duration();
            });
        }
        input.host_waits().filter(|wait| wait.time[self.cause] > Ns::ZERO).for_each(|wait| {
            *costs.entry(view(wait.late, wait.span)).or_default() += wait.time[self.cause];
        });
        let mut costs = Vec::from_iter(costs);
        costs.sort_by_key(|(view, cost)| (Reverse(*cost), *view));
        costs.into_iter().take(CANDIDATE_VIEWS).map(|(view, _)| view).collect()
    }
}
