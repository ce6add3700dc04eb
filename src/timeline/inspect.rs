//! Finds one event, by place or by name, and says what it is.

use serde::{Deserialize, Serialize};

use super::Timeline;
use super::events::{NameId, Series};
use super::track::Track;
use crate::knowledge::kernel_names::short_name;
use crate::text::{bytes, count, duration, moment, percent, truncated};
use crate::trace::{CallId, Category, GpuId, Id, Ns, ProcessId, Span};

/// Where an event is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Anchor {
    pub span: Span,
    pub lane: usize,
    pub row: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub at: Anchor,
    pub title: String,
    /// Where that says more than the title.
    pub full_name: Option<String>,
    pub facts: Vec<(String, String)>,
    /// From a launch call to its work.
    pub arrow: Option<(Anchor, Anchor)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Direction {
    Forward,
    Back,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matches {
    pub count: u64,
    /// Of `hit` among them, from 1.
    pub number: u64,
    pub hit: Option<Hit>,
}

impl Timeline<'_> {
    /// The event nearest to `time`, within `slack`. Work wins over the gap beside it.
    pub fn probe(&self, lane: usize, row: i32, time: Ns, slack: Ns) -> Option<Hit> {
        let mut best = None;
        for track in self.tracks.get(lane)?.iter().filter(|track| track.row == row) {
            track.walk(self.world, Span::new(time, time).padded(slack), Ns::ZERO, |piece, index| {
                let distance = (piece.span.start - time).max(time - piece.span.end).max(Ns::ZERO);
                if best.is_none_or(|(least, _, _)| distance <= least) {
                    best = Some((distance, track, index));
                }
            });
        }
        let (_, track, index) = best?;
        Some(self.hit(lane, track, index?))
    }

    /// The next event from `from` whose name holds `text`, going round at the end.
    pub fn search(&self, text: &str, from: Anchor, direction: Direction) -> Matches {
        let (trace, text) = (self.world.trace, text.trim().to_lowercase());
        let holds = |name: &str| !text.is_empty() && name.to_lowercase().contains(&text);
        let work: Vec<_> = trace.work_names.iter().map(|(_, name)| holds(name)).collect();
        let host: Vec<_> = trace.labels.iter().map(|(_, name)| holds(name)).collect();
        let (mut before, mut all) = (0, 0);
        // Keyed so that the least is the next in the direction, with those behind after all that are ahead.
        let mut best: Option<(bool, Anchor, &Track, usize)> = None;
        for (lane, track) in self.detail_tracks() {
            let is_match = |index: &usize| match self.world.name_id(track.series, *index) {
                Some(NameId::Work(name)) => work[name.index()],
                Some(NameId::Host(label)) => host[label.index()],
                None => false,
            };
            for index in track.members().filter(is_match) {
                let at = self.anchor(lane, track, index);
                let is_forward = direction == Direction::Forward;
                let is_earlier = if is_forward { at <= from } else { at < from };
                (before, all) = (before + u64::from(is_earlier), all + 1);
                let wraps = is_earlier == is_forward;
                if best.is_none_or(|best| if wraps == best.0 { (at < best.1) == is_forward } else { best.0 }) {
                    best = Some((wraps, at, track, index));
                }
            }
        }
        let number = match (direction, best.is_some_and(|best| best.0)) {
            (Direction::Forward, wraps) => 1 + if wraps { 0 } else { before },
            (Direction::Back, true) => all,
            (Direction::Back, false) => before,
        };
        Matches { count: all, number, hit: best.map(|(_, at, track, index)| self.hit(at.lane, track, index)) }
    }

    fn anchor(&self, lane: usize, track: &Track, index: usize) -> Anchor {
        Anchor { span: self.world.piece(track.series, index).span, lane, row: track.row }
    }

    fn locate(&self, series: Series, index: usize) -> Option<Anchor> {
        let (lane, track) = self.detail_tracks().find(|(_, track)| track.series == series && track.holds(index))?;
        Some(self.anchor(lane, track, index))
    }

    fn hit(&self, lane: usize, track: &Track, index: usize) -> Hit {
        let (world, at) = (self.world, self.anchor(lane, track, index));
        let name = world.name(track.series, index);
        let title = if let Series::Work(_) = track.series { short_name(&name) } else { truncated(&name, 120) };
        let full_name = (title != name).then(|| truncated(&name, 2000));
        let mut hit = Hit { at, title, full_name, facts: Vec::new(), arrow: None };
        hit.note("Start", moment(at.span.start));
        hit.note("Duration", duration(at.span.duration()));
        match track.series {
            Series::Work(gpu) => self.describe_work(&mut hit, gpu, index),
            Series::Calls(process, thread) => {
                self.describe_call(&mut hit, process, CallId { thread, index: index as u32 })
            }
            Series::Steps(gpu) => {
                let step = &world.structure.steps[gpu.index()][index];
                hit.facts.extend(step.has_next.then(|| ("Period".into(), duration(step.period_ns))));
                hit.note("Kernels", count(step.kernel_count.into()));
                hit.note("Idle", duration(step.budget.idle_ns));
            }
            Series::Samples(hardware, counter) => {
                hit.note("Of peak", percent(world.counter(hardware, counter).samples[index].value));
            }
            Series::Gaps(_) => hit.title = format!("Idle. {}", hit.title),
            Series::Ranges(..) => {}
        }
        hit
    }

    fn describe_work(&self, hit: &mut Hit, id: GpuId, index: usize) {
        let (trace, gpu) = (self.world.trace, self.world.trace.gpu(id));
        let work = &gpu.work[index];
        hit.note("Category", work.category.title().into());
        hit.note("Runs on", format!("{}, stream {}", gpu.label, gpu.streams[work.stream.index()]));
        if let Some(wait) = self.world.wait(id, work) {
            hit.note("Waiting", format!("{} for {}", duration(wait.span.duration()), trace.gpu(wait.late).label));
            hit.note("Transfer", duration(work.span.end - wait.span.end));
        }
        let transfer = gpu.transfers.get(gpu.transfers.partition_point(|transfer| transfer.span < work.span));
        let size =
            transfer.filter(|own| work.category == Category::Copy && own.span == work.span).and_then(|own| own.bytes);
        hit.facts.extend(size.map(|size| ("Size".into(), bytes(size as f64))));
        let Some(call) = work.call_id() else { return };
        let (series, span) = (Series::Calls(gpu.process, call.thread), trace.process_of(gpu).call(call).span);
        let (name, delay) = (self.world.name(series, call.index as usize), Span::new(span.end, work.span.start));
        hit.note("Launched by", format!("{name}, {} earlier", duration(delay.duration())));
        let thread = self.world.thread(gpu.process, call.thread);
        let range = thread.operators.around(span.start).chain(thread.annotations.around(span.start)).next();
        hit.facts.extend(range.map(|range| ("Inside".into(), truncated(&trace.labels[range.name], 120))));
        hit.arrow = self.locate(series, call.index as usize).map(|launch| (launch, hit.at));
    }

    /// The arrow goes to the first work that the call launched.
    fn describe_call(&self, hit: &mut Hit, process: ProcessId, id: CallId) {
        let trace = self.world.trace;
        let call = trace.processes[process.index()].call(id);
        let mut gpus = trace.gpu_ids().filter(|gpu| call.has_work && trace.gpu(*gpu).process == process);
        let launched = gpus.find_map(|gpu| {
            // Clocks disagree a little, so work can seem to start before its call.
            let mut later = trace.gpu(gpu).starting_in(Span::new(call.span.start - Ns::from_ms(10), Ns::MAX));
            later
                .find(|index| trace.gpu(gpu).work[*index].call_id() == Some(id))
                .map(|index| (Series::Work(gpu), index))
        });
        if let Some((series, index)) = launched {
            hit.note("Launches", short_name(&self.world.name(series, index)));
            hit.arrow = self.locate(series, index).map(|work| (hit.at, work));
        }
    }
}

impl Hit {
    fn note(&mut self, label: &str, value: String) {
        self.facts.push((label.into(), value));
    }
}
