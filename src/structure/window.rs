//! Chooses the stretch of time that a report covers.

use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::report::window::Window;
use crate::text::{duration, moment, percent};
use crate::trace::{CallKind, Category, Ns, Span, Trace};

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

pub fn choose(trace: &Trace, choice: WindowChoice) -> (Scope<'_>, Window) {
    let capture = trace.gpu_span().or_else(|| trace.host_span()).unwrap_or_default();
    let (events, reason) = match choice {
        WindowChoice::All => (Span::ALL, "The whole capture.".into()),
        WindowChoice::Range { start_ns, end_ns } => {
            let range = Span::new(Ns(start_ns.min(end_ns)), Ns(start_ns.max(end_ns)));
            (range, format!("The chosen range, from {} to {}.", moment(range.start), moment(range.end)))
        }
        WindowChoice::Steady => steady(trace, capture),
    };
    let span = capture.clip(events);
    (Scope { trace, window: span, events }, Window { span, reason: reason.into(), capture })
}

/// Serving pauses between steps for less than this.
const QUIET: Ns = Ns::from_ms(20);

/// Less than this is not worth leaving out.
const SHORTEST_CUT: Ns = Ns::from_ms(100);

/// A stretch is quiet when it is this much less busy than the busiest part.
const QUIET_DENSITY: f64 = 0.25;

/// So little of the kernel time may go without a sign that it is start-up.
const STRAY_WORK: f64 = 0.05;

/// Kernels with no quiet stretch between them, on any GPU.
#[derive(Clone, Copy)]
struct Burst {
    span: Span,
    work: Ns,
}

fn extend(bursts: &mut Vec<Burst>, next: Burst) {
    match bursts.last_mut() {
        Some(last) if next.span.start - last.span.end < QUIET => {
            *last = Burst { span: last.span.hull(next.span), work: last.work + next.work }
        }
        _ => bursts.push(next),
    }
}

fn bursts(trace: &Trace) -> Vec<Burst> {
    let mut each = Vec::new();
    for gpu in &trace.gpus {
        let mut own = Vec::new();
        gpu.work.iter().filter(|work| work.category != Category::Copy).for_each(|work| {
            // A collective may spin for seconds while other ranks load, so it keeps a burst going but is no work.
            extend(
                &mut own,
                Burst {
                    span: work.span,
                    work: if work.category.is_compute() { work.span.duration() } else { Ns::ZERO },
                },
            );
        });
        each.append(&mut own);
    }
    each.sort_by_key(|burst| burst.span);
    let mut all = Vec::new();
    each.into_iter().for_each(|burst| extend(&mut all, burst));
    all
}

/// The shortest run of bursts that holds half of the work: its first and last index, and how busy it is.
fn core(bursts: &[Burst], total: Ns) -> Option<(usize, usize, f64)> {
    let (mut first, mut work) = (0, Ns::ZERO);
    let runs = bursts.iter().enumerate().filter_map(|(last, burst)| {
        work += burst.work;
        while first < last && (work - bursts[first].work).share_of(total) >= 0.5 {
            work -= bursts[first].work;
            first += 1;
        }
        (work.share_of(total) >= 0.5).then(|| (burst.span.end - bursts[first].span.start, first, last, work))
    });
    runs.min().map(|(length, first, last, work)| (first, last, work.share_of(length)))
}

fn steady(trace: &Trace, capture: Span) -> (Span, String) {
    let whole = (Span::ALL, "The whole capture: it has no start-up or long quiet stretch at either end.".into());
    let bursts = bursts(trace);
    let total: Ns = bursts.iter().map(|burst| burst.work).sum();
    let Some((first, last, density)) = core(&bursts, total) else { return whole };
    let set_up = trace
        .threads()
        .flat_map(|thread| thread.calls.iter())
        .filter(|call| matches!(call.kind, CallKind::SetUp | CallKind::EndCapture));
    let mut set_up: Vec<_> = set_up.map(|call| call.span.start).collect();
    set_up.sort();
    let sets_up = |span: Span| {
        set_up.get(set_up.partition_point(|start| *start < span.start)).is_some_and(|start| *start <= span.end)
    };
    // A stall in the middle of steady work is a finding, not start-up, so real work goes only if set-up calls end it.
    let quietness = |length: Ns, work: Ns, is_start_up: bool| {
        let may_go = length >= SHORTEST_CUT
            && length.share_of(capture.duration()) >= STRAY_WORK
            && (is_start_up || work.share_of(total) <= STRAY_WORK);
        Some(length.scaled(QUIET_DENSITY * density) - work).filter(|score| may_go && *score > Ns::ZERO)
    };
    let mut work = Ns::ZERO;
    let heads = (0..=first).filter_map(|index| {
        let (start, before) = (bursts[index].span.start, work);
        work += bursts[index].work;
        let is_start_up = index > 0 && sets_up(Span::new(bursts[index - 1].span.start, start));
        Some((quietness(start - capture.start, before, is_start_up)?, start, before))
    });
    let head = heads.max();
    let mut work = Ns::ZERO;
    let tails = bursts[last..].iter().rev().filter_map(|burst| {
        let after = work;
        work += burst.work;
        Some((quietness(capture.end - burst.span.end, after, false)?, burst.span.end, after))
    });
    let tail = tails.max();
    let parts = [
        head.map(|(_, start, work)| ("first", start - capture.start, "start-up", work)),
        tail.map(|(_, end, work)| ("last", capture.end - end, "a quiet tail", work)),
    ];
    let describe = |(end, length, what, work): (&str, Ns, &str, Ns)| {
        format!("the {end} {} ({what}, with {} of the compute)", duration(length), percent(work.pct_of(total)))
    };
    let parts: Vec<_> = parts.into_iter().flatten().map(describe).collect();
    if parts.is_empty() {
        return whole;
    }
    let busy: Ns = trace.gpus.iter().map(super::sweep::busy).sum();
    let reason = format!(
        "Left out {}. The whole capture is {} long, with {} busy{}.",
        parts.join(" and "),
        duration(capture.duration()),
        duration(busy.per(trace.gpus.len() as u64)),
        if trace.gpus.len() > 1 { " per GPU" } else { "" }
    );
    (Span::new(head.map_or(Ns::MIN, |head| head.1), tail.map_or(Ns::MAX, |tail| tail.1)), reason)
}
