//! Finds the GPU that a place on the timeline is about, so that its lanes can be opened.
//!
//! A place is only a stretch of time. The signs are tried from the surest to the least sure:
//!
//! 1. The words that lead there name one GPU.
//! 2. The place is exactly one GPU's kernel, copy, gap or step, as that of a table's row is.
//! 3. Time is lost there: a GPU answers for the idling that its host causes, and for the others' waiting for it.

use super::events::{EventSeries, TimelineEvents};
use super::index::Timeline;
use super::layout::RowId;
use crate::trace::{GpuId, Id, Ns, Span};

impl Timeline<'_> {
    /// The first of the culprit's own lanes. There is none where nothing sets one GPU apart.
    pub fn culprit(&self, place: Span, words: &str) -> Option<RowId> {
        let events = self.events;
        let named = only(events.trace.gpu_ids().filter(|gpu| names(words, &events.trace.gpu(*gpu).label)));
        let gpu = named
            .or_else(|| only(events.trace.gpu_ids().filter(|gpu| has_event_at(events, *gpu, place))))
            .or_else(|| most_to_blame(events, place))?;
        let is_its_own = |series| series == EventSeries::Steps(gpu) || series == EventSeries::Work(gpu);
        self.detail_tracks().find(|(_, track)| is_its_own(track.series)).map(|(row, _)| row)
    }
}

fn only(mut gpus: impl Iterator<Item = GpuId>) -> Option<GpuId> {
    let first = gpus.next()?;
    gpus.next().is_none().then_some(first)
}

/// "GPU 1" is not named by "GPU 10".
fn names(words: &str, label: &str) -> bool {
    words.match_indices(label).any(|(at, _)| !words[at + label.len()..].starts_with(|next: char| next.is_ascii_digit()))
}

fn has_event_at(events: TimelineEvents, id: GpuId, place: Span) -> bool {
    let gpu = events.trace.gpu(id);
    let gaps = &events.structure.gaps[id.index()].all;
    let gap = gaps.get(gaps.partition_point(|gap| gap.span.start < place.start));
    gpu.starting_in(Span::new(place.start, place.start + Ns(1))).any(|index| gpu.work[index].span == place)
        || gap.is_some_and(|gap| gap.span == place)
        || events.structure.steps[id.index()].iter().any(|step| step.span == place)
}

fn most_to_blame(events: TimelineEvents, place: Span) -> Option<GpuId> {
    let inside = |span: Span| if span.overlaps(place) { span.clip(place).duration() } else { Ns::ZERO };
    let mut blame = vec![Ns::ZERO; events.trace.gpus.len()];
    for gpu in events.trace.gpu_ids() {
        let gaps = &events.structure.gaps[gpu.index()].all;
        let later = gaps.slice(gaps.partition_point(|gap| gap.span.end <= place.start)..gaps.len());
        for gap in later.take_while(|gap| gap.span.start < place.end).filter(|gap| gap.cause.is_host()) {
            blame[gpu.index()] += inside(gap.span);
        }
        for wait in events.structure.waits[gpu.index()].all.iter().take_while(|wait| wait.span.start < place.end) {
            blame[wait.late.index()] += inside(wait.span);
        }
    }
    events.trace.gpu_ids().filter(|gpu| blame[gpu.index()] > Ns::ZERO).max_by_key(|gpu| blame[gpu.index()])
}
