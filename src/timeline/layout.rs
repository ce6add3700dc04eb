//! The timeline's lanes and their heights, which the page and the worker both go by.

use serde::{Deserialize, Serialize};

use crate::trace::Span;

pub const HEADING_PX: i32 = 26;
const LANE_GAP_PX: i32 = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// The first holds one summary lane for each GPU.
    pub groups: Vec<Group>,
    /// In the order of their groups.
    pub lanes: Vec<Lane>,
    pub extent: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub title: String,
    pub is_open: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lane {
    pub group: usize,
    pub title: String,
    pub rows: i32,
    pub row_px: i32,
}

impl Lane {
    pub fn height_px(&self) -> i32 {
        self.rows * self.row_px + LANE_GAP_PX
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Band {
    Heading(usize),
    Lane(usize),
}

impl Layout {
    /// What shows when the `open` groups are open, each with its top, and the height of it all.
    pub fn stack(&self, open: &[bool]) -> (Vec<(i32, Band)>, i32) {
        let (mut bands, mut top, mut group) = (Vec::new(), 0, None);
        for (index, lane) in self.lanes.iter().enumerate() {
            if group.replace(lane.group) != Some(lane.group) {
                bands.push((top, Band::Heading(lane.group)));
                top += HEADING_PX + LANE_GAP_PX;
            }
            if open.get(lane.group) == Some(&true) {
                bands.push((top, Band::Lane(index)));
                top += lane.height_px();
            }
        }
        (bands, top)
    }

    /// The lane and row at a height.
    pub fn row_at(&self, open: &[bool], y: i32) -> Option<(usize, i32)> {
        let (top, Band::Lane(lane)) = self.stack(open).0.into_iter().rfind(|(top, _)| *top <= y)? else { return None };
        Some((lane, (y - top) / self.lanes[lane].row_px))
    }

    /// The top of a row, or of its group's heading while that is closed.
    pub fn top_of(&self, open: &[bool], lane: usize, row: i32) -> Option<i32> {
        let (own, bands) = (self.lanes.get(lane)?, self.stack(open).0);
        let find = |wanted: Band| bands.iter().find(|(_, band)| *band == wanted).map(|(top, _)| *top);
        find(Band::Lane(lane)).map(|top| top + row * own.row_px).or_else(|| find(Band::Heading(own.group)))
    }
}
