//! Chooses the stretch of time that a report covers.
//!
//! A capture often begins with seconds of loading and ends with a server that waits for requests. Counting either would
//! call a healthy GPU idle, so by default both are left out:
//!
//! 1. The kernels of all GPUs are joined into bursts, which end only where every GPU is quiet for a while.
//! 2. The shortest run of bursts that holds half of the compute is the core. It shows how busy steady work is.
//! 3. Each burst up to the core is tried as the window's start, and each from the core on as its end. A cut is allowed
//!    if what it leaves out is long, much less busy than the core, and holds little compute or ends in set-up calls.
//! 4. At each end, the allowed cut that leaves out the most quiet time is taken.
//!
//! Simply skipping to the first kernel would not do, since loading and warm-up run kernels too. Dropping every quiet
//! stretch would hide the stalls in the middle of a run, which are what a report is for.

use serde::{Deserialize, Serialize};

use super::scope::Scope;
use super::sweep::busy_time;
use crate::report::window::Window;
use crate::text::{duration, moment, percent};
use crate::trace::{CallKind, Category, Ns, Span, Trace};

/// A pause this long ends a burst. Serving pauses between its steps for less.
const SHORTEST_PAUSE: Ns = Ns::from_ms(20);

/// The core holds this share of the compute.
const CORE_SHARE: f64 = 0.5;

/// A cut that leaves out less than this, or less than this share of the capture, is not worth making.
const SHORTEST_CUT: Ns = Ns::from_ms(100);
const SHORTEST_CUT_SHARE: f64 = 0.05;

/// A stretch is quiet if it is less than this many times as busy as the core.
const QUIET_DENSITY: f64 = 0.25;

/// A cut may leave out this share of the compute without any sign that it is start-up.
const STRAY_COMPUTE_SHARE: f64 = 0.05;

/// Which part of a capture to analyse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum WindowChoice {
    /// Without start-up and long quiet stretches at either end.
    #[default]
    Steady,
    All,
    /// In nanoseconds from the run's origin.
    Range {
        start_ns: i64,
        end_ns: i64,
    },
}

#[inline(never)]
pub fn choose(trace: &Trace, choice: WindowChoice) -> (Scope<'_>, Window) {
    let capture = trace.gpu_span().or_else(|| trace.host_span()).unwrap_or_default();
    let (events, reason) = match choice {
        WindowChoice::All => (Span::ALL, format!("{}.", name_of_whole(trace))),
        WindowChoice::Range { start_ns, end_ns } => {
            let range = Span::new(Ns(start_ns.min(end_ns)), Ns(start_ns.max(end_ns)));
            (range, format!("The chosen range, from {} to {}.", moment(range.start), moment(range.end)))
        }
        WindowChoice::Steady => {
            let cuts = Cuts::find(trace, capture);
            (cuts.kept(), cuts.describe(trace, capture))
        }
    };
    // A stretch holds earlier host events only so that its first kernels have their launches.
    let events = if trace.is_stretch { events.clip(Span::new(capture.start, Ns::MAX)) } else { events };
    let span = capture.clip(events);
    (Scope { trace, window: span, events }, Window { span, reason: reason.into(), capture })
}

fn name_of_whole(trace: &Trace) -> &'static str {
    if trace.is_stretch { "The whole stretch that was read" } else { "The whole capture" }
}

/// Kernels with no long pause between them.
#[derive(Clone, Copy)]
struct Burst {
    span: Span,
    compute: Ns,
}

/// Adds a burst that starts no earlier than the others, joining it to the last if the pause is short.
#[inline(always)]
fn append(bursts: &mut Vec<Burst>, next: Burst) {
    match bursts.last_mut() {
        Some(last) if next.span.start - last.span.end < SHORTEST_PAUSE => {
            last.span = last.span.hull(next.span);
            last.compute += next.compute;
        }
        _ => bursts.push(next),
    }
}

fn bursts_of_all_gpus(trace: &Trace) -> Vec<Burst> {
    let mut of_single_gpus = Vec::new();
    for gpu in &trace.gpus {
        let mut bursts = Vec::new();
        gpu.work.iter().filter(|work| work.category != Category::Copy).for_each(|work| {
            // A collective may spin for seconds while other ranks load, so it keeps a burst going but adds no compute.
            let compute = if work.category.is_compute() { work.span.duration() } else { Ns::ZERO };
            append(&mut bursts, Burst { span: work.span, compute });
        });
        of_single_gpus.append(&mut bursts);
    }
    of_single_gpus.sort_by_key(|burst| burst.span);
    let mut joined = Vec::new();
    for burst in of_single_gpus {
        append(&mut joined, burst);
    }
    joined
}

/// The shortest run of bursts that holds half of the compute.
#[derive(Clone, Copy)]
struct Core {
    first: usize,
    last: usize,
    length: Ns,
    compute: Ns,
}

impl Core {
    fn find(bursts: &[Burst], total_compute: Ns) -> Option<Self> {
        let is_enough = |compute: Ns| compute.share_of(total_compute) >= CORE_SHARE;
        let mut shortest: Option<Self> = None;
        let mut first = 0;
        let mut compute = Ns::ZERO;
        for (last, burst) in bursts.iter().enumerate() {
            compute += burst.compute;
            while first < last && is_enough(compute - bursts[first].compute) {
                compute -= bursts[first].compute;
                first += 1;
            }
            let length = burst.span.end - bursts[first].span.start;
            if is_enough(compute) && shortest.is_none_or(|core| length < core.length) {
                shortest = Some(Self { first, last, length, compute });
            }
        }
        shortest
    }
}

/// One end of the capture that is left out.
#[derive(Clone, Copy)]
struct Cut {
    /// Where the window then starts or ends.
    at: Ns,
    length: Ns,
    compute_pct: f64,
    /// By how much the compute falls short of what would make the stretch busy. The best cut has the most.
    quietness: Ns,
}

struct CutFinder<'a> {
    bursts: &'a [Burst],
    capture: Span,
    total_compute: Ns,
    core: Core,
}

impl CutFinder<'_> {
    fn head(&self, set_up_starts: &[Ns]) -> Option<Cut> {
        let mut allowed = Vec::new();
        let mut compute_before = Ns::ZERO;
        let mut previous_start = None;
        for burst in &self.bursts[..=self.core.first] {
            let start = burst.span.start;
            let ends_in_set_up = previous_start.is_some_and(|from| any_between(set_up_starts, from, start));
            // A stall in the middle of steady work is a finding, so real work is left out only if set-up calls end it.
            if (ends_in_set_up || self.is_stray(compute_before))
                && let Some(cut) = self.cut_if_quiet(start, start - self.capture.start, compute_before)
            {
                allowed.push(cut);
            }
            compute_before += burst.compute;
            previous_start = Some(start);
        }
        quietest(allowed)
    }

    fn tail(&self) -> Option<Cut> {
        let mut allowed = Vec::new();
        let mut compute_after = Ns::ZERO;
        for burst in self.bursts[self.core.last..].iter().rev() {
            let end = burst.span.end;
            if self.is_stray(compute_after)
                && let Some(cut) = self.cut_if_quiet(end, self.capture.end - end, compute_after)
            {
                allowed.push(cut);
            }
            compute_after += burst.compute;
        }
        quietest(allowed)
    }

    fn is_stray(&self, compute: Ns) -> bool {
        compute.share_of(self.total_compute) <= STRAY_COMPUTE_SHARE
    }

    fn cut_if_quiet(&self, at: Ns, length: Ns, compute: Ns) -> Option<Cut> {
        let is_long = length >= SHORTEST_CUT && length.share_of(self.capture.duration()) >= SHORTEST_CUT_SHARE;
        let core_density = self.core.compute.share_of(self.core.length);
        let quietness = length.scaled(QUIET_DENSITY * core_density) - compute;
        let compute_pct = compute.pct_of(self.total_compute);
        (is_long && quietness > Ns::ZERO).then_some(Cut { at, length, compute_pct, quietness })
    }
}

fn quietest(cuts: Vec<Cut>) -> Option<Cut> {
    cuts.into_iter().max_by_key(|cut| (cut.quietness, cut.at))
}

/// When the calls begin that a program makes before it is warm, in order.
fn set_up_starts(trace: &Trace) -> Vec<Ns> {
    let calls = trace.threads().flat_map(|thread| thread.calls.iter());
    let set_up = calls.filter(|call| matches!(call.kind, CallKind::SetUp | CallKind::EndCapture));
    let mut starts: Vec<_> = set_up.map(|call| call.span.start).collect();
    starts.sort();
    starts
}

/// Whether any of the sorted `moments` lies from `first` to `last`, both included.
fn any_between(moments: &[Ns], first: Ns, last: Ns) -> bool {
    moments.get(moments.partition_point(|moment| *moment < first)).is_some_and(|moment| *moment <= last)
}

#[derive(Default)]
struct Cuts {
    head: Option<Cut>,
    tail: Option<Cut>,
}

impl Cuts {
    fn find(trace: &Trace, capture: Span) -> Self {
        let bursts = bursts_of_all_gpus(trace);
        let total_compute = bursts.iter().map(|burst| burst.compute).sum();
        let Some(core) = Core::find(&bursts, total_compute) else { return Self::default() };
        let finder = CutFinder { bursts: &bursts, capture, total_compute, core };
        Self { head: finder.head(&set_up_starts(trace)), tail: finder.tail() }
    }

    /// The span is open at an end that has no cut.
    fn kept(&self) -> Span {
        Span::new(self.head.map_or(Ns::MIN, |cut| cut.at), self.tail.map_or(Ns::MAX, |cut| cut.at))
    }

    fn describe(&self, trace: &Trace, capture: Span) -> String {
        let part = |end: &str, what: &str, cut: Cut| {
            format!("the {end} {} ({what}, with {} of the compute)", duration(cut.length), percent(cut.compute_pct))
        };
        let whole = name_of_whole(trace);
        let head = self.head.map(|cut| part("first", "start-up", cut));
        let tail = self.tail.map(|cut| part("last", "a quiet tail", cut));
        let left_out = match (head, tail) {
            (Some(head), Some(tail)) => format!("{head} and {tail}"),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => return format!("{whole}: it has no start-up or long quiet stretch at either end."),
        };
        let busy: Ns = trace.gpus.iter().map(busy_time).sum();
        format!(
            "Left out {left_out}. {whole} is {} long, with {} busy{}.",
            duration(capture.duration()),
            duration(busy.per(trace.gpus.len() as u64)),
            if trace.gpus.len() > 1 { " per GPU" } else { "" }
        )
    }
}
