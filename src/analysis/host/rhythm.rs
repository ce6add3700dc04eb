//! Where nothing names the host's work, the pattern of the gaps still narrows it down. It proves nothing, and the words
//! say so.

use std::collections::BTreeMap;

use crate::report::host::{Rhythm, Suggestion};
use crate::report::idle::{ActivityKind, Cause};
use crate::stats::median;
use crate::structure::Structure;
use crate::structure::gaps::{Gap, Gaps};
use crate::structure::steps::Step;
use crate::text::{counted, duration};
use crate::trace::{Gpu, Id, Ns, Process, Trace};

/// A pattern must hold this share of the time that the host's own work costs.
const MAIN_SHARE: f64 = 0.6;
const FEWEST_STEPS: usize = 5;
/// A full collection of a program that has imported PyTorch takes at least this long.
const SHORTEST_RARE_PAUSE: Ns = Ns::from_ms(20);
/// A rare pause is this many times as long as the usual step, and at most one in this many steps has one.
const RARITY: usize = 3;
/// Each collection walks much the same objects, so the longest takes at most this many times the shortest.
const LIKE_LENGTH: f64 = 1.5;
/// Scattered pauses come before this many different kernels, and none of those has half of them.
const FEWEST_PLACES: usize = 3;

pub fn suggest(trace: &Trace, structure: &Structure) -> Option<Suggestion> {
    let host_work = |gaps: &Gaps| gaps.by_cause[Cause::HostWork].total_ns;
    let id = trace.gpu_ids().max_by_key(|gpu| host_work(&structure.gaps[gpu.index()]))?;
    let gaps = &structure.gaps[id.index()];
    let steps = &structure.steps[id.index()];
    let untraced = gaps
        .by_activity
        .iter()
        .filter(|((cause, doing), _)| *cause == Cause::HostWork && doing.kind == ActivityKind::Untraced);
    let untraced: Ns = untraced.map(|(_, totals)| totals.tally.total_ns).sum();
    if steps.len() < FEWEST_STEPS || untraced.share_of(host_work(gaps)) < MAIN_SHARE {
        return None;
    }
    let gpu = trace.gpu(id);
    let mut long = gaps.long_by_host();
    long.retain(|gap| gap.cause == Cause::HostWork);
    let pattern = GapPattern { trace, gpu, process: trace.process_of(gpu), steps, long, lost: host_work(gaps) };
    let (rhythm, text) = pattern.rare().or_else(|| pattern.scattered()).or_else(|| pattern.every_step())?;
    Some(Suggestion { rhythm, text: format!("A suggestion only, as nothing names this time: {text}").into() })
}

struct GapPattern<'a> {
    trace: &'a Trace,
    gpu: &'a Gpu,
    process: &'a Process,
    steps: &'a [Step],
    long: Vec<Gap>,
    lost: Ns,
}

impl GapPattern<'_> {
    fn hold_most(&self, gaps: &[&Gap]) -> bool {
        gaps.iter().map(|gap| gap.span.duration()).sum::<Ns>().share_of(self.lost) >= MAIN_SHARE
    }

    /// How many steps have begun when the gap ends.
    fn steps_begun(&self, gap: &Gap) -> usize {
        self.steps.partition_point(|step| step.span.start <= gap.span.end)
    }

    fn rare(&self) -> Option<(Rhythm, String)> {
        let usual_step = median(self.steps.iter().map(|step| step.period_ns))?;
        let shortest = SHORTEST_RARE_PAUSE.max(usual_step.scaled(RARITY as f64));
        let pauses: Vec<_> = self.long.iter().filter(|gap| gap.span.duration() >= shortest).collect();
        if pauses.len() < 2 || pauses.len() * RARITY > self.steps.len() || !self.hold_most(&pauses) {
            return None;
        }
        let lengths = pauses.iter().map(|gap| gap.span.duration());
        let seen = format!(
            "{} of about {}, {} apart on average",
            counted(pauses.len() as u64, "pause"),
            duration(median(lengths.clone())?),
            counted(
                ((self.steps_begun(pauses.last()?) - self.steps_begun(pauses[0])) / (pauses.len() - 1)) as u64,
                "step"
            )
        );
        if pauses.iter().filter(|gap| self.changes_the_work(gap)).count() * 2 > pauses.len() {
            let text = format!("{seen}, and other work begins after them. That fits a server that waits for requests.");
            return Some((Rhythm::BeforeNewWork, text));
        }
        let are_alike = lengths.clone().max()? <= lengths.min()?.scaled(LIKE_LENGTH);
        if !are_alike || !pauses.iter().all(|gap| self.is_silent(gap)) {
            return None;
        }
        let text = format!(
            "{seen}, with no CUDA call inside, and the same work goes on after them. That fits Python's garbage \
             collector, or another periodic task such as logging or saving."
        );
        Some((Rhythm::RarePauses, text))
    }

    fn changes_the_work(&self, gap: &Gap) -> bool {
        match &self.steps[..self.steps_begun(gap)] {
            [.., before, after] => before.batch.phase != after.batch.phase || before.kernel_count != after.kernel_count,
            _ => false,
        }
    }

    /// Whether the thread makes no call for most of the gap. Those at its edges end one step and begin the next.
    fn is_silent(&self, gap: &Gap) -> bool {
        let Some(thread) = gap.thread else { return false };
        let calls = &self.process.threads[thread.index()].calls;
        let middle = gap.span.padded(gap.span.duration().scaled(-0.1));
        let next = calls.get(calls.partition_point(|call| call.span.start < middle.start));
        let previous = calls.partition_point(|call| call.span.start < middle.start).checked_sub(1);
        next.is_none_or(|call| call.span.start >= middle.end)
            && previous.is_none_or(|index| calls[index].span.end <= middle.start)
    }

    fn scattered(&self) -> Option<(Rhythm, String)> {
        let is_inside_step =
            |gap: &&Gap| self.steps[..self.steps_begun(gap)].last().is_some_and(|step| step.span.encloses(gap.span));
        let pauses: Vec<_> = self.long.iter().filter(is_inside_step).collect();
        if pauses.len() < 2 * self.steps.len() || !self.hold_most(&pauses) {
            return None;
        }
        let mut places = BTreeMap::<&str, usize>::new();
        for gap in &pauses {
            if let Some(next) = self.gpu.work.get(self.gpu.work.partition_point(|work| work.span.start < gap.span.end))
            {
                *places.entry(&self.trace.work_names[next.name]).or_default() += 1;
            }
        }
        if places.len() < FEWEST_PLACES || places.values().any(|count| count * 2 > pauses.len()) {
            return None;
        }
        let text = format!(
            "{} of about {} fall between the launches of a step, before {}. No one place in the code explains that. \
             It fits another Python thread that holds the GIL, or a thread that has to share its CPU.",
            counted(pauses.len() as u64, "pause"),
            duration(median(pauses.iter().map(|gap| gap.span.duration()))?),
            counted(places.len() as u64, "different kernel")
        );
        Some((Rhythm::Scattered, text))
    }

    fn every_step(&self) -> Option<(Rhythm, String)> {
        let usual = median(self.steps.iter().map(|step| step.host_idle[Cause::HostWork]))?;
        if usual.scaled(self.steps.len() as f64).share_of(self.lost) < MAIN_SHARE {
            return None;
        }
        let text = format!(
            "the usual step loses {}, and the steps are much alike in that. It fits work that is done for every step, \
             such as scheduling, preparing inputs and handling output.",
            duration(usual)
        );
        Some((Rhythm::EveryStep, text))
    }
}
