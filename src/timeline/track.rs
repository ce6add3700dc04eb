//! One row of events, under a tree of summaries. A view descends only until a summary is narrower than a pixel.

use super::events::{Piece, Series, World};
use crate::trace::{Column, Ns, Span};

const FAN_OUT: usize = 8;

pub struct Track {
    pub series: Series,
    pub row: i32,
    /// Indices into the series, rising; `None` for all of it.
    members: Option<Column<u32>>,
    count: usize,
    /// Each summarises `FAN_OUT` of the level below. The last has one.
    levels: Vec<Column<Piece>>,
}

/// Takes the colour of the part that fills most.
fn summary(pieces: impl Iterator<Item = Piece>) -> Piece {
    let (mut sum, mut most) = (Piece { span: Span::new(Ns::MAX, Ns::MIN), ..Piece::default() }, -1.0);
    for piece in pieces {
        if piece.filled_ns - piece.waiting_ns > most {
            (most, sum.paint) = (piece.filled_ns - piece.waiting_ns, piece.paint);
        }
        sum.span = sum.span.hull(piece.span);
        sum.filled_ns += piece.filled_ns;
        sum.waiting_ns += piece.waiting_ns;
    }
    sum
}

impl Track {
    pub fn new(world: World, series: Series, row: i32, members: Option<Column<u32>>) -> Self {
        let count = members.as_ref().map_or_else(|| world.count(series), Column::len);
        let mut track = Self { series, row, members, count, levels: Vec::new() };
        while track.len(track.levels.len()) > 1 {
            let below = track.levels.len();
            let parent = |node| summary(track.children(below + 1, node).map(|child| track.piece(world, below, child)));
            track.levels.push((0..track.len(below).div_ceil(FAN_OUT)).map(parent).collect());
        }
        track
    }

    /// Level 0 is the events.
    fn len(&self, level: usize) -> usize {
        level.checked_sub(1).map_or(self.count, |level| self.levels[level].len())
    }

    fn children(&self, level: usize, node: usize) -> std::ops::Range<usize> {
        node * FAN_OUT..((node + 1) * FAN_OUT).min(self.len(level - 1))
    }

    #[inline]
    fn member(&self, position: usize) -> usize {
        self.members.as_ref().map_or(position, |members| members[position] as usize)
    }

    #[inline]
    fn piece(&self, world: World, level: usize, node: usize) -> Piece {
        match level.checked_sub(1) {
            Some(level) => self.levels[level][node],
            None => world.piece(self.series, self.member(node)),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        (0..self.count).map(|position| self.member(position))
    }

    pub fn holds(&self, index: usize) -> bool {
        self.members.as_ref().is_none_or(|members| {
            members.get(members.partition_point(|member| (*member as usize) < index)) == Some(&(index as u32))
        })
    }

    pub fn extent(&self, world: World) -> Option<Span> {
        (self.count > 0).then(|| self.piece(world, self.levels.len(), 0).span)
    }

    /// Visits what touches `span`: single events with their index, and runs shorter than `grain` as one.
    pub fn walk(&self, world: World, span: Span, grain: Ns, mut visit: impl FnMut(Piece, Option<usize>)) {
        let mut pending = Vec::from_iter((self.count > 0).then_some((self.levels.len(), 0)));
        while let Some((level, node)) = pending.pop() {
            let piece = self.piece(world, level, node);
            match level {
                _ if piece.span.end < span.start || piece.span.start > span.end => {}
                0 => visit(piece, Some(self.member(node))),
                _ if piece.span.duration() < grain => visit(piece, None),
                _ => pending.extend(self.children(level, node).rev().map(|child| (level - 1, child))),
            }
        }
    }
}
