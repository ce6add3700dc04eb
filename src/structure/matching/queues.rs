//! Puts unmatched collective kernels in queues, and finds the queues that belong to one group of ranks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::kinds::CollectiveKind;
use super::members::{KindId, Matching, MemberId};
use crate::trace::{GpuId, Label, Span, StreamId, Trace};

/// Two queues are of one group if this share of their kernels pair up. Independent replicas overlap by chance, but not
/// this often.
const PAIRED_SHARE: f64 = 0.9;

/// That share is judged on this many kernels at most.
const PAIRING_SAMPLE: usize = 1000;

/// Some of one GPU's members, in order of their starts.
pub(super) struct Queue {
    gpu: GpuId,
    positions: Vec<u32>,
}

impl Queue {
    pub fn get(&self, index: usize) -> Option<MemberId> {
        self.positions.get(index).map(|&position| MemberId { gpu: self.gpu, position })
    }

    pub fn iter(&self) -> impl Iterator<Item = MemberId> {
        self.positions.iter().map(|&position| MemberId { gpu: self.gpu, position })
    }

    pub fn holds(&self, member: MemberId) -> bool {
        member.gpu == self.gpu && self.positions.binary_search(&member.position).is_ok()
    }

    fn span(&self, matching: &Matching, index: usize) -> Option<Span> {
        self.get(index).map(|id| matching.member(id).span)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum QueueSplit {
    ByGpu,
    ByStream,
}

/// What kernels on different GPUs must share to be one collective.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MatchKey {
    pub kind: CollectiveKind,
    pub communicator: Option<Label>,
}

/// What the kernels of one queue share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueueKey {
    kind: KindId,
    communicator: Option<Label>,
    stream: Option<StreamId>,
}

pub(super) fn of_unmatched(trace: &Trace, matching: &Matching, split: QueueSplit) -> BTreeMap<MatchKey, Vec<Queue>> {
    let mut queues = BTreeMap::<MatchKey, Vec<Queue>>::new();
    for gpu in trace.gpu_ids() {
        let mut of_gpu = BTreeMap::<QueueKey, Vec<u32>>::new();
        matching.members_with_ids(gpu).filter(|(_, member)| !member.is_matched()).for_each(|(id, member)| {
            let communicator = matching.message_of(member).and_then(|message| message.communicator);
            let stream = match split {
                QueueSplit::ByGpu => None,
                QueueSplit::ByStream => Some(trace.work(member.work(gpu)).stream),
            };
            of_gpu.entry(QueueKey { kind: member.kind, communicator, stream }).or_default().push(id.position);
        });
        for (key, positions) in of_gpu {
            let key = MatchKey { kind: matching.kind(key.kind), communicator: key.communicator };
            queues.entry(key).or_default().push(Queue { gpu, positions });
        }
    }
    queues
}

/// Each queue joins the first group that lacks its GPU and whose longest queue it pairs up with.
pub(super) fn group_by_overlap(matching: &Matching, mut queues: Vec<Queue>) -> Vec<Vec<Queue>> {
    queues.sort_by_key(|queue| Reverse(queue.positions.len()));
    let mut groups: Vec<Vec<Queue>> = Vec::new();
    for queue in queues {
        let home = groups.iter_mut().find(|group| {
            group.iter().all(|other| other.gpu != queue.gpu) && mostly_pair_up(matching, &group[0], &queue)
        });
        match home {
            Some(group) => group.push(queue),
            None => groups.push(vec![queue]),
        }
    }
    groups
}

/// Whether nearly every kernel of each queue overlaps one of the other, while both were being recorded.
fn mostly_pair_up(matching: &Matching, left: &Queue, right: &Queue) -> bool {
    let both_recorded_from = left.span(matching, 0).max(right.span(matching, 0)).unwrap_or_default().start;
    let mut left_index = 0;
    let mut right_index = 0;
    let mut pairs = 0;
    let mut misses = 0;
    while pairs + misses < PAIRING_SAMPLE
        && let Some(left_span) = left.span(matching, left_index)
        && let Some(right_span) = right.span(matching, right_index)
    {
        if left_span.overlaps(right_span) {
            pairs += 1;
            left_index += 1;
            right_index += 1;
            continue;
        }
        if left_span.end.min(right_span.end) > both_recorded_from {
            misses += 1;
        }
        if left_span.end <= right_span.end {
            left_index += 1;
        } else {
            right_index += 1;
        }
    }
    pairs > 0 && pairs as f64 >= PAIRED_SHARE * (pairs + misses) as f64
}
