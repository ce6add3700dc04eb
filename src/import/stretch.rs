//! Chooses the stretch of a capture to read, when all its events would not fit in memory.
//!
//! 1. Rows at even steps of each table stand for those around them, which gives the memory at each moment.
//! 2. The exports are put on one axis of time, since the ranks of a run must be cut at the same moments.
//! 3. The stretch is the longest that fits, or else the longest from the start that the user chose.

use serde::{Deserialize, Serialize};

use super::limits;
use super::nsight::{MOST_BYTES_PER_FILE_BYTE, Scales, Weight};
use super::source::Input;
use crate::text::{bytes, duration, moment};
use crate::trace::{CallKind, Ns, Span, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadStretch {
    pub read: Span,
    /// From the first event that was probed to the last.
    pub capture: Span,
    /// The stretch from here reaches the capture's end.
    pub latest_start: Ns,
    needed_bytes: f64,
    room_bytes: f64,
}

impl ReadStretch {
    /// Probes find the capture's ends only roughly, so a stretch that reaches one goes on beyond it.
    pub fn bounds(&self) -> Span {
        let Self { read, capture, .. } = *self;
        let far = Ns(limits::TIME_NS);
        Span::new(
            if read.start > capture.start { read.start } else { Ns::ZERO - far },
            if read.end < capture.end { read.end } else { far },
        )
    }

    /// Marks the trace as only this stretch. Launches at its ends, whose work lies outside, must not pass for lost.
    pub(super) fn mark(&self, trace: &mut Trace) {
        trace.caveats.insert(0, self.caveat());
        trace.is_stretch = true;
        for thread in trace.processes.iter_mut().flat_map(|process| &mut process.threads) {
            let mut starts = thread.calls.iter().filter(|call| call.has_work).map(|call| call.span.start);
            let Some(first) = starts.next() else { continue };
            let with_work = first..=starts.next_back().unwrap_or(first);
            thread.calls.update(|call| {
                if call.kind.launches() && !with_work.contains(&call.span.start) {
                    call.kind = CallKind::Other;
                }
            });
        }
    }

    fn caveat(&self) -> String {
        format!(
            "All events would take about {} of memory, and there is room for {}. So only {} of about {} were read, \
             from {} to {}, and every figure is of that stretch alone.",
            bytes(self.needed_bytes),
            bytes(self.room_bytes),
            duration(self.read.duration()),
            duration(self.capture.duration()),
            moment(self.read.start),
            moment(self.read.end),
        )
    }
}

pub struct ChosenStretch {
    pub stretch: ReadStretch,
    /// For each export, what its times must be moved by to lie on the common axis.
    shifts: Vec<Ns>,
}

impl ChosenStretch {
    /// In that export's own time.
    pub fn of_export(&self, index: usize) -> Span {
        self.stretch.bounds().shifted(Ns::ZERO - self.shifts[index])
    }
}

/// Gives `None` if everything fits. An export that cannot be opened weighs nothing, and fails when it is read.
#[inline(never)]
pub fn choose(exports: &[&Input], room: u64, start: Option<Ns>, progress: &dyn Fn(f64)) -> Option<ChosenStretch> {
    let room = room as f64;
    let file_bytes: f64 = exports.iter().map(|export| export.source.size() as f64).sum();
    if file_bytes * MOST_BYTES_PER_FILE_BYTE <= room {
        return None;
    }
    let open = |export: &&Input| Scales::open(export.source.clone()).ok();
    if exports.iter().filter_map(open).map(|scales| scales.most_bytes()).sum::<f64>() <= room {
        return None;
    }
    let mut weighed = Vec::new();
    for (index, export) in exports.iter().enumerate() {
        let progress = |done: f64| progress((index as f64 + done) / exports.len() as f64);
        weighed.push(open(export).map(|scales| WeighedExport::new(scales.weigh(&progress), scales.epoch)));
    }
    let origin = weighed.iter().flatten().filter_map(WeighedExport::wall_clock_start).min();
    let mut shifts = Vec::new();
    let mut weights = Vec::new();
    for export in weighed.into_iter().map(Option::unwrap_or_default) {
        let shift = export.shift_to(origin);
        weights.extend(export.weights.iter().map(|weight| Weight { time: weight.time + shift, ..*weight }));
        shifts.push(shift);
    }
    weights.sort_by_key(|weight| weight.time);
    Some(ChosenStretch { stretch: fit(&weights, room, start)?, shifts })
}

#[derive(Default)]
struct WeighedExport {
    /// By time.
    weights: Vec<Weight>,
    epoch: Option<Ns>,
    /// Its start in its own time, which is zero unless it holds wall-clock times itself.
    start: Ns,
}

impl WeighedExport {
    fn new(mut weights: Vec<Weight>, epoch: Option<Ns>) -> Self {
        weights.sort_by_key(|weight| weight.time);
        let typical = weights.get(weights.len() / 2).map_or(Ns::ZERO, |weight| weight.time);
        weights.retain(|weight| (weight.time - typical).abs() < Ns(limits::TIME_NS));
        match weights.first() {
            Some(first) if typical >= Ns(limits::TIME_NS) => Self { start: first.time, epoch: Some(Ns::ZERO), weights },
            _ => Self { start: Ns::ZERO, epoch, weights },
        }
    }

    fn wall_clock_start(&self) -> Option<Ns> {
        Some(self.epoch? + self.start)
    }

    /// An export that began later than it lasts is another run, or has a wrong clock. It is taken to start with the rest.
    fn shift_to(&self, origin: Option<Ns>) -> Ns {
        let length = self.weights.last().map_or(Ns::ZERO, |last| last.time - self.start);
        let lateness = self.wall_clock_start().zip(origin).map(|(start, origin)| start - origin);
        lateness.filter(|lateness| *lateness < length).unwrap_or_default() - self.start
    }
}

/// `weights` are in order of time.
fn fit(weights: &[Weight], room_bytes: f64, start: Option<Ns>) -> Option<ReadStretch> {
    let capture = Span::new(weights.first()?.time, weights.last()?.time);
    let mut needed_bytes = 0.0;
    let mut bytes_up_to = Vec::new();
    for weight in weights {
        needed_bytes += weight.bytes;
        bytes_up_to.push(needed_bytes);
    }
    if needed_bytes <= room_bytes {
        return None;
    }
    let longest_from = |start: Ns| {
        let first = weights.partition_point(|weight| weight.time < start);
        let before = first.checked_sub(1).map_or(0.0, |previous| bytes_up_to[previous]);
        let count = bytes_up_to.partition_point(|total| total - before <= room_bytes);
        Span::new(start, weights[count.saturating_sub(1)].time.max(start))
    };
    let candidates = weights.iter().map(|weight| longest_from(weight.time));
    let latest_start = candidates.clone().find(|span| span.end == capture.end).map_or(capture.start, |span| span.start);
    let read = match start {
        Some(start) => longest_from(start.clamp(capture.start, latest_start)),
        // Among equals, the earliest is taken.
        None => candidates.rev().max_by_key(|span| span.duration())?,
    };
    Some(ReadStretch { read, capture, latest_start, needed_bytes, room_bytes })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::span;

    /// One byte at each of these times. They lie widest apart from 20 to 80.
    fn weights() -> Vec<Weight> {
        [0, 10, 20, 40, 60, 80, 85, 90].map(|time| Weight { time: Ns(time), bytes: 1.0 }).into()
    }

    #[test]
    fn the_longest_stretch_that_fits_is_taken() {
        let stretch = fit(&weights(), 4.0, None).unwrap();
        assert_eq!((stretch.read, stretch.capture, stretch.latest_start), (span(20, 80), span(0, 90), Ns(60)));
        assert_eq!(fit(&weights(), 8.0, None), None);
    }

    #[test]
    fn a_chosen_start_is_kept_inside_the_capture() {
        let from = |start| fit(&weights(), 4.0, Some(Ns(start))).unwrap().read;
        assert_eq!([from(-5), from(5), from(99)], [span(0, 40), span(5, 60), span(60, 90)]);
    }
}
