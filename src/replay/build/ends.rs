//! Ties the end of each piece of GPU work to its start or, in a matched collective, to the starts of all its ranks.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::pieces::{GpuPieces, Piece};
use crate::replay::graph::{EdgeKind, Graph, NodeId};
use crate::structure::Structure;
use crate::trace::{Category, Direction, Id, Ns, Span, Trace, WorkId};

/// What pinned memory reaches over PCIe 4.0, the slowest link that serving GPUs have, in bytes for each nanosecond.
const PINNED_BYTES_PER_NS: f64 = 25.0;

struct Rank<'a> {
    piece: &'a Piece<'a>,
    /// How long it waited for another rank's slower GPU work.
    waited_for_gpu: Ns,
}

#[inline(never)]
pub fn tie(trace: &Trace, gpus: &[GpuPieces], structure: &Structure, stretch: Span, graph: &mut Graph) {
    let mut joined = HashSet::<WorkId>::default();
    for ranks in collectives(gpus, structure, stretch).values().filter(|ranks| ranks.len() > 1) {
        if tie_collective(ranks, graph).is_some() {
            joined.extend(ranks.iter().map(|rank| rank.piece.id));
        }
    }
    for gpu in gpus {
        for piece in gpu.pieces.iter().filter(|piece| !joined.contains(&piece.id)) {
            let kind = EdgeKind::Work { name: piece.work.name, category: piece.work.category };
            graph.add_edge(piece.start, piece.end, piece.span.duration(), kind);
        }
        tie_copy_engines(trace, gpu, graph);
    }
}

/// The ranks of each matched collective, by its number.
fn collectives<'a>(gpus: &'a [GpuPieces<'a>], structure: &Structure, stretch: Span) -> BTreeMap<usize, Vec<Rank<'a>>> {
    let mut collectives = BTreeMap::<_, Vec<_>>::new();
    for gpu in gpus {
        let members = &structure.matching.members[gpu.id.index()];
        let waits = &structure.waits[gpu.id.index()].all;
        let before = |moment| members.partition_point(|member| member.span.start < moment);
        for position in before(stretch.start)..before(stretch.end) {
            let member = &members[position];
            if let Some(number) = member.instance_index()
                && let Some(piece) = gpu.get(member.work(gpu.id))
            {
                let waited_for_gpu = match waits.get(waits.partition_point(|wait| wait.member.position() < position)) {
                    Some(wait) if wait.member.position() == position => wait.by_gpu(),
                    _ => Ns::ZERO,
                };
                collectives.entry(number).or_default().push(Rank { piece, waited_for_gpu });
            }
        }
    }
    collectives
}

/// Gives `None` where the ranks were never all inside the collective at once. A kernel that starts early can be so.
fn tie_collective(ranks: &[Rank], graph: &mut Graph) -> Option<NodeId> {
    let last = ranks.iter().map(|rank| rank.piece).max_by_key(|piece| piece.span.start)?;
    let longest_wait = ranks.iter().map(|rank| rank.waited_for_gpu).max()?;
    if ranks.iter().any(|rank| rank.piece.span.end <= last.span.start) {
        return None;
    }
    let all_present = graph.add_node(last.span.start, last.id.gpu);
    for Rank { piece, waited_for_gpu } in ranks {
        let lateness = longest_wait - *waited_for_gpu;
        graph.add_edge(piece.start, all_present, Ns::ZERO, EdgeKind::Arrival { lateness });
        graph.add_edge(all_present, piece.end, piece.span.end - last.span.start, EdgeKind::Transfer);
    }
    Some(all_present)
}

/// Hidden copies still take turns on the copy engine, so a run can never be shorter than its copies in one direction.
fn tie_copy_engines(trace: &Trace, gpu: &GpuPieces, graph: &mut Graph) {
    let mut last_ends = HashMap::<Direction, NodeId>::default();
    for piece in gpu.pieces.iter().filter(|piece| piece.work.category == Category::Copy) {
        let Some(route) = trace.routes.get(&piece.work.name) else { continue };
        let mut time = piece.span.duration();
        let transfers = &gpu.gpu.transfers;
        if route.is_pageable()
            && let Some(transfer) = transfers.get(transfers.partition_point(|copy| copy.span < piece.work.span))
            && let Some(bytes) = transfer.bytes
        {
            time = time.min(Ns::rounded(bytes as f64 / PINNED_BYTES_PER_NS));
        }
        let previous = last_ends.insert(route.direction, piece.end).unwrap_or(NodeId::ORIGIN);
        graph.add_edge(previous, piece.end, time, EdgeKind::CopyEngine);
    }
}
