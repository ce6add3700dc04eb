//! Sends and receives, which join two GPUs at a time.
//!
//! Overlap says little about them, since a receive may spin while several other stages send. But a send and its receive
//! end together.

use std::cmp::Reverse;

use super::members::{Matching, MemberId};
use super::queues::Queue;

/// A send and its receive end within this share of the shorter one's duration.
const PAIR_END_TOLERANCE: f64 = 0.25;

/// A queue is judged on this many kernels at most.
const SAMPLE: usize = 200;

/// The kernels of some queues, in order of their ends.
pub(super) struct Endings {
    by_end: Vec<MemberId>,
    /// Partners end together, so hardly more than one kernel of each other queue can end between them.
    reach: usize,
}

impl Endings {
    pub fn of(matching: &Matching, queues: &[Queue]) -> Self {
        let mut by_end: Vec<_> = queues.iter().flat_map(Queue::iter).collect();
        by_end.sort_by_cached_key(|id| matching.member(*id).span.end);
        Self { by_end, reach: queues.len() }
    }

    /// Whether the group exchanges data only within itself. It does not if the kernels of one of its queues mostly end
    /// with a kernel outside it.
    pub fn is_closed(&self, matching: &Matching, group: &[Queue]) -> bool {
        let has_partner_outside = |id: &MemberId| {
            let member = matching.member(*id);
            let place = self.by_end.partition_point(|other| matching.member(*other).span.end < member.span.end);
            let mut near = self.by_end[place.saturating_sub(self.reach)..].iter().take(2 * self.reach);
            near.any(|other| end_together(matching, *id, *other) && !group.iter().any(|queue| queue.holds(*other)))
        };
        group.iter().all(|queue| {
            let sample = || queue.iter().take(SAMPLE);
            2 * sample().filter(has_partner_outside).count() <= sample().count()
        })
    }

    pub fn match_pairs(&self, matching: &mut Matching) {
        for (index, &id) in self.by_end.iter().enumerate() {
            let member = matching.member(id);
            if member.is_matched() {
                continue;
            }
            let next_to_end = self.by_end[index + 1..].iter().take(self.reach);
            let candidates = next_to_end
                .filter(|other| !matching.member(**other).is_matched() && end_together(matching, id, **other));
            // The GPUs of one stage all send at once. They start together too, which a send and its receive seldom do.
            let starts_apart = |other: &&MemberId| (matching.member(**other).span.start - member.span.start).abs();
            if let Some(&partner) = candidates.min_by_key(|other| Reverse(starts_apart(other))) {
                matching.join(&[id, partner]);
            }
        }
    }
}

fn end_together(matching: &Matching, id: MemberId, other_id: MemberId) -> bool {
    let member = matching.member(id);
    let other = matching.member(other_id);
    let tolerance = member.span.duration().min(other.span.duration()).scaled(PAIR_END_TOLERANCE);
    other_id.gpu != id.gpu && other.span.overlaps(member.span) && (other.span.end - member.span.end).abs() <= tolerance
}
