//! One row of events, under a tree of summaries.
//!
//! Drawing must cost what the view's pixels cost, however many events lie in it. So each run of `FAN_OUT` events is
//! summarised as one piece, each run of those pieces again, and so on up to a single root. A view starts at the root,
//! skips what lies outside it, and stops going down as soon as a summary is narrower than a pixel.

use super::events::{DrawnPiece, EventSeries, TimelineEvents};
use crate::trace::{Column, Ns, Span};

const FAN_OUT: usize = 8;

pub struct Track {
    pub series: EventSeries,
    /// Which row of its lane it is drawn on.
    pub depth: i32,
    /// Rising indices into the series, or `None` for all of it.
    members: Option<Column<u32>>,
    count: usize,
    /// The tree from level 1 up to the root. Level 0 is the events themselves, which are not copied.
    summaries: Vec<Column<DrawnPiece>>,
}

#[derive(Clone, Copy)]
struct Node {
    level: usize,
    position: usize,
}

/// The summary takes the colour of the piece that fills most, waiting apart.
fn summarise(pieces: impl Iterator<Item = DrawnPiece>) -> DrawnPiece {
    let mut sum = DrawnPiece { span: Span::new(Ns::MAX, Ns::MIN), ..DrawnPiece::default() };
    let mut most_working_ns = -1.0;
    for piece in pieces {
        let working_ns = piece.filled_ns - piece.waiting_ns;
        if working_ns > most_working_ns {
            most_working_ns = working_ns;
            sum.paint = piece.paint;
        }
        sum.span = sum.span.hull(piece.span);
        sum.filled_ns += piece.filled_ns;
        sum.waiting_ns += piece.waiting_ns;
    }
    sum
}

impl Track {
    /// All of a series, on the first row of a lane.
    pub fn whole(events: TimelineEvents, series: EventSeries) -> Self {
        Self { series, depth: 0, members: None, count: events.count(series), summaries: Vec::new() }.summarised(events)
    }

    pub fn of_members(events: TimelineEvents, series: EventSeries, depth: i32, members: Column<u32>) -> Self {
        Self { series, depth, count: members.len(), members: Some(members), summaries: Vec::new() }.summarised(events)
    }

    fn summarised(mut self, events: TimelineEvents) -> Self {
        while self.level_len(self.summaries.len()) > 1 {
            let level = self.summaries.len() + 1;
            let nodes = (0..self.level_len(level - 1).div_ceil(FAN_OUT)).map(|position| Node { level, position });
            let pieces = nodes.map(|node| summarise(self.children(node).map(|child| self.piece(events, child))));
            self.summaries.push(pieces.collect());
        }
        self
    }

    fn level_len(&self, level: usize) -> usize {
        if level == 0 { self.count } else { self.summaries[level - 1].len() }
    }

    fn root(&self) -> Option<Node> {
        (self.count > 0).then_some(Node { level: self.summaries.len(), position: 0 })
    }

    fn children(&self, parent: Node) -> impl DoubleEndedIterator<Item = Node> {
        let level = parent.level - 1;
        let first = parent.position * FAN_OUT;
        (first..(first + FAN_OUT).min(self.level_len(level))).map(move |position| Node { level, position })
    }

    /// The index in the series of the track's event at `position`.
    #[inline]
    fn member(&self, position: usize) -> usize {
        self.members.as_ref().map_or(position, |members| members[position] as usize)
    }

    #[inline]
    fn piece(&self, events: TimelineEvents, node: Node) -> DrawnPiece {
        if node.level > 0 {
            return self.summaries[node.level - 1][node.position];
        }
        events.piece(self.series, self.member(node.position))
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        (0..self.count).map(|position| self.member(position))
    }

    pub fn holds(&self, index: usize) -> bool {
        let Some(members) = &self.members else { return true };
        let index = index as u32;
        members.get(members.partition_point(|member| *member < index)) == Some(&index)
    }

    pub fn extent(&self, events: TimelineEvents) -> Option<Span> {
        Some(self.piece(events, self.root()?).span)
    }

    /// Visits what touches `span`, in order. A run of events that is shorter than `grain` comes as one piece, and a
    /// single event comes with its index.
    pub fn walk(
        &self,
        events: TimelineEvents,
        span: Span,
        grain: Ns,
        mut visit: impl FnMut(DrawnPiece, Option<usize>),
    ) {
        let Some(root) = self.root() else { return };
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            let piece = self.piece(events, node);
            if piece.span.end < span.start || piece.span.start > span.end {
                continue;
            }
            if node.level == 0 {
                visit(piece, Some(self.member(node.position)));
            } else if piece.span.duration() < grain {
                visit(piece, None);
            } else {
                pending.extend(self.children(node).rev());
            }
        }
    }

    /// Visits each event that touches `span`, with its span and its index.
    pub fn walk_events(&self, events: TimelineEvents, span: Span, mut visit: impl FnMut(Span, usize)) {
        self.walk(events, span, Ns::ZERO, |piece, index| {
            if let Some(index) = index {
                visit(piece.span, index);
            }
        });
    }
}
