//! The timeline's lanes and their heights, which the page and the worker both go by.

use serde::{Deserialize, Serialize};

use crate::trace::Span;

pub const HEADING_PX: i32 = 26;
const LANE_GAP_PX: i32 = 5;
/// The group of the critical path. It has no lanes where the run was not replayed.
pub const PATH_GROUP: usize = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaneLayout {
    /// The first group holds one summary lane for each GPU.
    pub groups: Vec<LaneGroup>,
    /// In the order of their groups.
    pub lanes: Vec<TimelineLane>,
    /// From the first event on any lane to the last.
    pub extent: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaneGroup {
    pub title: String,
    /// Is written beside the title, across the lanes.
    pub note: String,
    pub starts_open: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimelineLane {
    /// An index into `LaneLayout::groups`.
    pub group: usize,
    pub title: String,
    pub rows: i32,
    pub row_px: i32,
}

impl TimelineLane {
    pub fn is_summary(&self) -> bool {
        self.group == 0
    }

    fn height_px(&self) -> i32 {
        self.rows * self.row_px + LANE_GAP_PX
    }
}

/// One row of one lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RowId {
    /// An index into `LaneLayout::lanes`.
    pub lane: usize,
    /// How many of the lane's rows lie above this one.
    pub depth: i32,
}

/// What shows, from top to bottom, when some of the groups are open.
#[derive(Default)]
pub struct LaneStack {
    pub strips: Vec<StackedStrip>,
    pub height_px: i32,
}

#[derive(Clone, Copy)]
pub struct StackedStrip {
    pub top_px: i32,
    pub content: StripContent,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StripContent {
    Heading { group: usize },
    Lane { lane: usize },
}

impl LaneStack {
    fn push(&mut self, content: StripContent, height_px: i32) {
        self.strips.push(StackedStrip { top_px: self.height_px, content });
        self.height_px += height_px;
    }

    fn top_of(&self, content: StripContent) -> Option<i32> {
        self.strips.iter().find(|strip| strip.content == content).map(|strip| strip.top_px)
    }
}

impl LaneLayout {
    /// `open` says for each group whether it is open. A group without lanes gets no heading.
    pub fn stack(&self, open: &[bool]) -> LaneStack {
        let mut stack = LaneStack::default();
        let mut last_group = None;
        for (index, lane) in self.lanes.iter().enumerate() {
            if last_group != Some(lane.group) {
                last_group = Some(lane.group);
                stack.push(StripContent::Heading { group: lane.group }, HEADING_PX + LANE_GAP_PX);
            }
            if open.get(lane.group) == Some(&true) {
                stack.push(StripContent::Lane { lane: index }, lane.height_px());
            }
        }
        stack
    }

    pub fn row_at(&self, open: &[bool], y_px: i32) -> Option<RowId> {
        let strip = self.stack(open).strips.into_iter().rfind(|strip| strip.top_px <= y_px)?;
        match strip.content {
            StripContent::Heading { .. } => None,
            StripContent::Lane { lane } => Some(RowId { lane, depth: (y_px - strip.top_px) / self.lanes[lane].row_px }),
        }
    }

    /// The top of a row, or of its group's heading while that is closed.
    pub fn top_of(&self, open: &[bool], row: RowId) -> Option<i32> {
        let lane = self.lanes.get(row.lane)?;
        let stack = self.stack(open);
        match stack.top_of(StripContent::Lane { lane: row.lane }) {
            Some(top_px) => Some(top_px + row.depth * lane.row_px),
            None => stack.top_of(StripContent::Heading { group: lane.group }),
        }
    }
}
