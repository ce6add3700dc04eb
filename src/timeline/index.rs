//! The lanes of one analysed trace, with the tracks that fill them.

use super::events::TimelineEvents;
use super::lanes::{self, FilledLanes};
use super::layout::{LaneLayout, RowId};
use super::path::DrawnPath;
use super::track::Track;
use crate::structure::Structure;
use crate::trace::Trace;

/// Is built once for each analysis, in time linear in the events. It borrows nothing, so it can be kept beside them.
pub struct Index {
    lanes: FilledLanes,
    path: DrawnPath,
}

impl Index {
    pub fn new(trace: &Trace, structure: &Structure, path: DrawnPath) -> Self {
        Self { lanes: lanes::arrange(TimelineEvents { trace, structure, path: &path }), path }
    }

    /// The trace and the structure must be those that the index was built from.
    pub fn over<'a>(&'a self, trace: &'a Trace, structure: &'a Structure) -> Timeline<'a> {
        let Self { lanes: FilledLanes { layout, tracks }, path } = self;
        Timeline { events: TimelineEvents { trace, structure, path }, layout, tracks }
    }
}

/// An index beside the trace that it was built from.
pub struct Timeline<'a> {
    pub(super) events: TimelineEvents<'a>,
    pub layout: &'a LaneLayout,
    /// The tracks of each of the layout's lanes.
    pub(super) tracks: &'a [Vec<Track>],
}

impl Timeline<'_> {
    fn all_tracks(&self) -> impl Iterator<Item = (RowId, &Track)> {
        let lanes = self.tracks.iter().enumerate();
        lanes.flat_map(|(lane, tracks)| tracks.iter().map(move |track| (RowId { lane, depth: track.depth }, track)))
    }

    pub(super) fn summary_tracks(&self) -> impl Iterator<Item = (RowId, &Track)> {
        self.all_tracks().filter(|(row, _)| self.layout.lanes[row.lane].is_summary())
    }

    /// Leaves out the summary lanes, which repeat events, so that each event is met once.
    pub(super) fn detail_tracks(&self) -> impl Iterator<Item = (RowId, &Track)> {
        self.all_tracks().filter(|(row, _)| !self.layout.lanes[row.lane].is_summary())
    }
}
