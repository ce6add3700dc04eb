//! Finds the kernels on different GPUs that are one collective.
//!
//! A trace seldom says which kernels belong together. But the ranks of a group run their collectives in the same order,
//! and there is a moment at which all of them are inside each one.
//!
//! 1. Each GPU's collective kernels are put in queues, one for each operation, backend and recorded communicator.
//! 2. Queues form a group if they share a communicator or, without one, if nearly all their kernels overlap in pairs.
//!    Sends and receives always go by overlap, and their group must have no partners outside it.
//! 3. The queues of a group are walked side by side. Heads that all overlap are one instance; otherwise those that end
//!    too early are passed over.
//! 4. Steps 1 to 3 run again on what is left, with a queue for each stream. One operation may serve two groups of the
//!    same GPU, and each group then has a stream of its own.
//! 5. Sends and receives that are still left are matched two by two, since a pipeline stage has two neighbours.
//!
//! Matching the n-th kernel of every GPU would be simpler. It fails as soon as one rank's capture starts a collective
//! later, and it would join replicas that have nothing to do with each other.

mod kinds;
mod members;
mod pairs;
mod queues;

pub use self::kinds::CollectiveKind;
pub use self::members::{CollectiveInstance, Matching, Member, MemberId};
use self::pairs::Endings;
use self::queues::{MatchKey, Queue, QueueSplit};
use super::ranks;
use super::scope::Scope;
use crate::knowledge::kernels::SEND_RECV;

#[inline(never)]
pub fn match_collectives(scope: Scope) -> Matching {
    let mut matching = Matching::unmatched(scope);
    for split in [QueueSplit::ByGpu, QueueSplit::ByStream] {
        for (key, queues) in queues::of_unmatched(scope.trace, &matching, split) {
            for group in groups(&matching, &key, split, queues).iter().filter(|group| group.len() > 1) {
                match_in_order(&mut matching, group);
            }
        }
    }
    for (key, queues) in queues::of_unmatched(scope.trace, &matching, QueueSplit::ByGpu) {
        if key.kind.operation == SEND_RECV {
            Endings::of(&matching, &queues).match_pairs(&mut matching);
        }
    }
    matching.name_all_to_alls(scope.trace);
    matching.coverage = ranks::coverage(scope.trace, matching.instances.len());
    matching
}

fn groups(matching: &Matching, key: &MatchKey, split: QueueSplit, queues: Vec<Queue>) -> Vec<Vec<Queue>> {
    // Between two queues, there is no doubt about who the partner is.
    if key.kind.operation == SEND_RECV && queues.len() > 2 {
        let endings = Endings::of(matching, &queues);
        let mut groups = queues::group_by_overlap(matching, queues);
        groups.retain(|group| endings.is_closed(matching, group));
        groups
    } else if key.communicator.is_some() && split == QueueSplit::ByGpu {
        vec![queues]
    } else {
        queues::group_by_overlap(matching, queues)
    }
}

fn match_in_order(matching: &mut Matching, group: &[Queue]) {
    let mut positions = vec![0; group.len()];
    let mut heads = Vec::with_capacity(group.len());
    while match_heads(matching, group, &mut positions, &mut heads).is_some() {}
}

/// Gives `None` once a queue has run out. It is a call of its own, for the reason that `Items::fold` gives.
#[inline(never)]
fn match_heads(
    matching: &mut Matching,
    group: &[Queue],
    positions: &mut [usize],
    heads: &mut Vec<MemberId>,
) -> Option<()> {
    heads.clear();
    for (queue, position) in group.iter().zip(&*positions) {
        heads.push(queue.get(*position)?);
    }
    let latest_start = heads.iter().map(|head| matching.member(*head).span.start).max()?;

    // A kernel that ends before all the others have begun has no partners in the trace.
    let mut all_overlap = true;
    for (head, position) in heads.iter().zip(&mut *positions) {
        if matching.member(*head).span.end <= latest_start {
            all_overlap = false;
            *position += 1;
        }
    }
    if all_overlap {
        matching.join(heads);
        for position in positions {
            *position += 1;
        }
    }
    Some(())
}
