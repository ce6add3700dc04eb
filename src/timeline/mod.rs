//! Serves the timeline. Events stay here; the page gets rectangles, and their number follows the pixels.

mod chrome;
mod events;
mod inspect;
mod lanes;
pub mod layout;
#[cfg(test)]
mod tests;
mod tile;
mod track;

pub use self::events::TONES;
use self::events::World;
pub use self::inspect::{Anchor, Direction, Hit, Matches};
use self::layout::Layout;
pub use self::tile::{Caption, Rect, Viewport};
use self::track::Track;
use crate::structure::Structure;
use crate::trace::Trace;

/// Built once for each analysis, in time linear in the events.
pub struct Index {
    layout: Layout,
    /// For each lane.
    tracks: Vec<Vec<Track>>,
}

impl Index {
    pub fn new(trace: &Trace, structure: &Structure) -> Self {
        lanes::arrange(World { trace, structure })
    }

    pub fn over<'a>(&'a self, trace: &'a Trace, structure: &'a Structure) -> Timeline<'a> {
        Timeline { world: World { trace, structure }, layout: &self.layout, tracks: &self.tracks }
    }
}

/// An index beside the trace that it was built from.
pub struct Timeline<'a> {
    world: World<'a>,
    pub layout: &'a Layout,
    tracks: &'a [Vec<Track>],
}

impl Timeline<'_> {
    /// With their lanes. The summary lanes only repeat these.
    fn detail_tracks(&self) -> impl Iterator<Item = (usize, &Track)> {
        let lanes = self.tracks.iter().enumerate().filter(|(lane, _)| self.layout.lanes[*lane].group > 0);
        lanes.flat_map(|(lane, tracks)| tracks.iter().map(move |track| (lane, track)))
    }
}
