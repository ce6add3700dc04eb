//! Corrects a GPU's clock against its host's, where the trace proves that they disagree.
//!
//! Work cannot start before its launch begins, nor end after a sync that waits for it returns. So the least time from a
//! launch to its work is the most by which the GPU's clock can be late, and the most by which work outlasts its sync is
//! the least. If zero lies well outside these bounds, the work is moved to just inside them.
//!
//! 1. The bounds are taken from a sample, which clears nearly every trace. Only a suspect GPU has all its work read.
//! 2. A bound counts only if several events agree on it, so that one bad record moves nothing.
//! 3. Bounds that contradict each other mean a clock that drifts. No one offset mends that, and a caveat says so.
//! 4. A long, even delay after every launch suggests a late clock. With no sync to prove it, it only gets a caveat.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::knowledge::calls::waits_for_event;
use crate::stats::median;
use crate::text::{counted, duration};
use crate::trace::{Call, CallId, CallKind, Direction, Gpu, Id, Ns, Process, SyncTarget, Trace, Work};

/// Healthy traces break causality by less than this. Events that agree on a bound lie within it too.
const TOLERANCE: Ns = Ns::from_us(20);

/// About the least time that a launch takes to reach an idle GPU, or a sync to return.
const USUAL_DELAY: Ns = Ns::from_us(5);

/// No idle GPU takes this long to start work once its launch has returned.
const IMPLAUSIBLE_LATENCY: Ns = Ns::from_us(50);

const FEWEST_WITNESSES: usize = 3;

/// A full queue can delay a few launches evenly by chance, but not this many.
const FEWEST_EVEN_DELAYS: usize = 50;

const SAMPLED_BLOCKS: usize = 8;
const BLOCK_LENGTH: usize = 4096;

/// A sync is looked for among this many calls after a launch.
const CALLS_TO_A_SYNC: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Late,
    Early,
    Unsteady,
    SeemsLate,
}

struct Verdict {
    fault: Fault,
    /// By how much the GPU's clock is late.
    offset: Ns,
}

#[inline(never)]
pub fn correct(trace: &mut Trace) {
    let mut offsets = BTreeMap::<Fault, Vec<Ns>>::new();
    for index in 0..trace.gpus.len() {
        let Some(Verdict { fault, offset }) = judge(trace, index) else { continue };
        if matches!(fault, Fault::Late | Fault::Early) {
            let gpu = &mut trace.gpus[index];
            gpu.work.update(|work| work.span = work.span.shifted(Ns::ZERO - offset));
            gpu.transfers.update(|transfer| transfer.span = transfer.span.shifted(Ns::ZERO - offset));
        }
        offsets.entry(fault).or_default().push(offset.abs());
    }
    trace.caveats.extend(offsets.iter().map(|(fault, offsets)| describe(*fault, offsets)));
}

fn describe(fault: Fault, offsets: &[Ns]) -> String {
    const MOVED: &str = "The GPU's times were corrected, so launch latencies are good to a few microseconds only.";
    const DOUBTED: &str = "Nothing was corrected, so launch latencies and the causes of idle time may be wrong.";
    let clock = format!("The clock of {}", counted(offsets.len() as u64, "GPU"));
    let largest = duration(offsets.iter().copied().max().unwrap_or_default());
    let by = if offsets.len() > 1 { format!("up to {largest}") } else { largest };
    match fault {
        Fault::Late => {
            format!("{clock} was {by} late against the host's: syncs returned before their work ended. {MOVED}")
        }
        Fault::Early => format!("{clock} was {by} early against the host's: work began before its launch. {MOVED}"),
        Fault::Unsteady => format!("{clock} disagrees with the host's by {by}, and not by a steady amount. {DOUBTED}"),
        Fault::SeemsLate => format!(
            "{clock} may be {by} late against the host's: even when idle, it started no work sooner after a launch. \
             {DOUBTED}"
        ),
    }
}

fn judge(trace: &Trace, index: usize) -> Option<Verdict> {
    let gpu = &trace.gpus[index];
    let is_sibling = |other: Option<&Gpu>| other.is_some_and(|other| other.process == gpu.process);
    let has_siblings = is_sibling(trace.gpus[..index].last()) || is_sibling(trace.gpus.get(index + 1));
    let reader = Reader { trace, gpu, process: trace.process_of(gpu), has_siblings };
    let count = gpu.work.len();
    if count > SAMPLED_BLOCKS * BLOCK_LENGTH {
        let starts = (0..SAMPLED_BLOCKS).map(|block| block * (count / SAMPLED_BLOCKS));
        reader.read(starts.map(|start| start..start + BLOCK_LENGTH)).verdict()?;
    }
    reader.read(std::iter::once(0..count)).verdict()
}

/// The least values of a series.
#[derive(Default)]
struct Least(Vec<Ns>);

impl Least {
    #[inline]
    fn offer(&mut self, value: Ns) {
        if self.0.get(FEWEST_EVEN_DELAYS - 1).is_none_or(|greatest| value < *greatest) {
            self.0.insert(self.0.partition_point(|kept| *kept < value), value);
            self.0.truncate(FEWEST_EVEN_DELAYS);
        }
    }

    /// The least value, if `witnesses` values lie close to it.
    fn agreed(&self, witnesses: usize) -> Option<Ns> {
        let least = *self.0.first()?;
        (*self.0.get(witnesses - 1)? - least <= TOLERANCE).then_some(least)
    }
}

/// By how much the last work before a sync ended after that returned. In a healthy trace it is negative.
struct Overrun {
    sync: CallId,
    time: Ns,
    /// Whether the sync is known to wait for that work, and not for another stream or device.
    is_certain: bool,
}

#[derive(Default)]
struct Evidence {
    /// From the start of a launch to the start of its work.
    latencies: Least,
    /// The same from the launch's return, for work that found the GPU idle.
    idle_latencies: Least,
    overruns: Vec<Overrun>,
}

impl Evidence {
    fn verdict(&self) -> Option<Verdict> {
        let most_late = *self.latencies.0.first()?;
        let contradicts = |overrun: &&Overrun| overrun.time > most_late + TOLERANCE;
        let certain = self.overruns.iter().filter(|overrun| overrun.is_certain);
        let contradictions: Vec<_> = certain.filter(contradicts).map(|overrun| overrun.time).collect();
        if most_late < Ns::ZERO - TOLERANCE {
            return self.early_verdict(most_late, contradictions.len());
        }
        if contradictions.len() >= FEWEST_WITNESSES {
            return Some(Verdict { fault: Fault::Unsteady, offset: median(contradictions)? });
        }
        if let Some(least_late) = self.least_late(most_late).filter(|late| *late > TOLERANCE) {
            let margin = (most_late - least_late).per(2).min(USUAL_DELAY);
            return Some(Verdict { fault: Fault::Late, offset: least_late + margin });
        }
        // A sync that returned on time shows that the clock is not late.
        let delay = self.idle_latencies.agreed(FEWEST_EVEN_DELAYS)?.min(most_late);
        let is_on_time = |overrun: &Overrun| overrun.time.abs() <= TOLERANCE;
        let seems_late = delay > IMPLAUSIBLE_LATENCY && !self.overruns.iter().any(is_on_time);
        seems_late.then_some(Verdict { fault: Fault::SeemsLate, offset: delay })
    }

    fn early_verdict(&self, most_late: Ns, contradictions: usize) -> Option<Verdict> {
        if *self.latencies.0.get(FEWEST_WITNESSES - 1)? >= Ns::ZERO - TOLERANCE {
            return None;
        }
        // Behind a long queue few launches show the whole offset, but the syncs then confirm it.
        let least_late = self.least_late(most_late);
        let is_confirmed = least_late.is_some_and(|least| most_late - least <= IMPLAUSIBLE_LATENCY);
        if contradictions >= FEWEST_WITNESSES || !(is_confirmed || self.latencies.agreed(FEWEST_WITNESSES).is_some()) {
            return Some(Verdict { fault: Fault::Unsteady, offset: most_late });
        }
        let margin = least_late.map_or(USUAL_DELAY, |least| (most_late - least).per(2).min(USUAL_DELAY));
        Some(Verdict { fault: Fault::Early, offset: most_late - margin })
    }

    /// A sync that may have waited for something else counts only if it nearly meets the launches' bound.
    fn least_late(&self, most_late: Ns) -> Option<Ns> {
        let is_sound = |overrun: &&Overrun| {
            overrun.time <= most_late && (overrun.is_certain || most_late - overrun.time <= IMPLAUSIBLE_LATENCY)
        };
        let sound = self.overruns.iter().filter(is_sound);
        let greatest = sound.clone().map(|overrun| overrun.time).max()?;
        let witnesses = sound.filter(|overrun| greatest - overrun.time <= TOLERANCE);
        // One sync is enough where it is certain and the launches say the same.
        let is_pinned = most_late - greatest <= IMPLAUSIBLE_LATENCY && witnesses.clone().any(|one| one.is_certain);
        (is_pinned || witnesses.count() >= FEWEST_WITNESSES).then_some(greatest)
    }
}

struct Reader<'a> {
    trace: &'a Trace,
    gpu: &'a Gpu,
    process: &'a Process,
    /// Whether the process has other GPUs, for which a sync may be meant.
    has_siblings: bool,
}

impl Reader<'_> {
    fn read(&self, stretches: impl Iterator<Item = Range<usize>>) -> Evidence {
        let mut evidence = Evidence::default();
        let mut busy_until = Ns::MIN;
        for work in stretches.flat_map(|stretch| self.gpu.work.slice(stretch)) {
            let was_idle = work.span.start - USUAL_DELAY > busy_until;
            busy_until = busy_until.max(work.span.end);
            let Some(id) = work.call_id() else { continue };
            let launch = self.process.call(id);
            evidence.latencies.offer(work.span.start - launch.span.start);
            if was_idle {
                evidence.idle_latencies.offer(work.span.start - launch.span.end);
            }
            let Some(overrun) = self.overrun(work, id) else { continue };
            match evidence.overruns.last_mut() {
                // The kernels of a graph share their sync.
                Some(last) if last.sync == overrun.sync => last.time = last.time.max(overrun.time),
                _ => evidence.overruns.push(overrun),
            }
        }
        evidence
    }

    fn overrun(&self, work: &Work, launch: CallId) -> Option<Overrun> {
        let calls = &self.process.threads[launch.thread.index()].calls;
        let first = launch.index as usize;
        let reads_back = || self.trace.routes.get(&work.name).is_some_and(|route| route.direction == Direction::D2H);
        if calls[first].kind == CallKind::BlockingCopy && reads_back() {
            return Some(Overrun { sync: launch, time: work.span.end - calls[first].span.end, is_certain: true });
        }
        let following = (first + 1..calls.len()).take(CALLS_TO_A_SYNC);
        let index =
            following.take_while(|index| !calls[*index].has_work).find(|index| calls[*index].kind == CallKind::Sync)?;
        let is_certain = self.is_known_to_wait(&calls[index], work)?;
        let sync = CallId { thread: launch.thread, index: index as u32 };
        Some(Overrun { sync, time: work.span.end - calls[index].span.end, is_certain })
    }

    /// Gives `None` for a sync that says nothing about the work.
    fn is_known_to_wait(&self, sync: &Call, work: &Work) -> Option<bool> {
        let name = &self.trace.labels[sync.name];
        if waits_for_event(name) {
            return None;
        }
        match sync.correlation.and_then(|id| self.process.sync_record(id)).map(|record| record.target) {
            Some(SyncTarget::Stream(stream)) if self.gpu.streams[work.stream.index()] != stream => None,
            Some(SyncTarget::Stream(_)) => Some(!self.has_siblings),
            _ => Some(!self.has_siblings && name.contains("DeviceSynchronize")),
        }
    }
}
