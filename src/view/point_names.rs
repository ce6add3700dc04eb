//! Finds room for the names of a plot's points.
//!
//! Each name in turn takes the nearest free spot: beside its point, above or below it, or else some rows away, with a
//! line that leads to it. A spot is free if it lies inside the frame and covers no named point and no earlier name. A
//! near spot that no line crosses is preferred. Names that can stand right beside their points go first, so that no
//! name at the end of a line takes their room. A name that finds no spot is left to the tip.

use super::charts::{Mark, Plot};
use super::frame::{FramePlace, FrameSize, PlotFrame};
use crate::text::truncated;

pub const NAME_FONT_PX: f64 = 11.0;

const MOST_NAME_CHARS: usize = 32;
const ROW_PX: f64 = 14.0;
const DOT_RADIUS_PX: f64 = 5.0;
/// From a point to a name beside it, and to one at the end of a leader.
const GAP_PX: f64 = 8.0;
const LEADER_GAP_PX: f64 = 20.0;
const FURTHEST_ROW: i32 = 8;
/// A name moves to one of this many nearest free spots to keep off a line.
const NEAR_SPOTS: usize = 10;
/// A line is followed in steps of this length.
const LINE_STEP_PX: f64 = 5.0;

/// The part of a text that stands at its position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextAnchor {
    Start,
    Middle,
    End,
}

impl TextAnchor {
    pub fn share_of_width(self) -> f64 {
        match self {
            Self::Start => 0.0,
            Self::Middle => 0.5,
            Self::End => 1.0,
        }
    }
}

/// No font is at hand to measure with. These widths are those of a wide sans-serif font, so that text fits in most.
pub fn text_width(text: &str, font_px: f64) -> f64 {
    let width_per_height = |letter: char| match letter {
        'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | ':' | ';' | '\'' => 0.32,
        'f' | 'r' | 't' | '(' | ')' | '-' | '/' => 0.41,
        'm' | 'w' | 'M' | 'W' | '%' | '…' | '→' => 0.97,
        'A'..='Z' | '+' | '<' | '>' => 0.74,
        _ => 0.63,
    };
    font_px * text.chars().map(width_per_height).sum::<f64>()
}

#[derive(Clone)]
pub struct PointName {
    pub text: String,
    pub place: FramePlace,
    /// From the point to the name's anchor, at half its height.
    pub right_px: f64,
    pub down_px: f64,
    pub anchor: TextAnchor,
    pub has_leader: bool,
}

/// In pixels from the frame's top left corner.
#[derive(Clone, Copy, Debug)]
struct Area {
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

impl Area {
    fn overlaps(&self, other: &Self) -> bool {
        self.left < other.left + other.width
            && other.left < self.left + self.width
            && self.top < other.top + other.height
            && other.top < self.top + self.height
    }

    fn lies_in(&self, size: FrameSize) -> bool {
        self.left >= 0.0
            && self.top >= 0.0
            && self.left + self.width <= size.width
            && self.top + self.height <= size.height
    }
}

impl PointName {
    fn dot(&self, size: FrameSize) -> Area {
        let left = self.place.x * size.width - DOT_RADIUS_PX;
        let top = (1.0 - self.place.y) * size.height - DOT_RADIUS_PX;
        Area { left, top, width: 2.0 * DOT_RADIUS_PX, height: 2.0 * DOT_RADIUS_PX }
    }

    fn area(&self, size: FrameSize) -> Area {
        let width = text_width(&self.text, NAME_FONT_PX);
        let left = self.place.x * size.width + self.right_px - width * self.anchor.share_of_width();
        let top = (1.0 - self.place.y) * size.height + self.down_px - ROW_PX / 2.0;
        Area { left, top, width, height: ROW_PX }
    }

    fn leader(&self, size: FrameSize) -> Vec<Area> {
        let end =
            FramePlace { x: self.place.x + self.right_px / size.width, y: self.place.y - self.down_px / size.height };
        if self.has_leader { along(self.place, end, size) } else { Vec::new() }
    }

    /// The name in each spot that it may take, the nearest first.
    fn spots(&self) -> Vec<Self> {
        let spot =
            |anchor, right_px, down_px, has_leader| Self { anchor, right_px, down_px, has_leader, ..self.clone() };
        let mut spots = vec![
            spot(TextAnchor::Start, GAP_PX, 0.0, false),
            spot(TextAnchor::End, -GAP_PX, 0.0, false),
            spot(TextAnchor::Middle, 0.0, -ROW_PX, false),
            spot(TextAnchor::Middle, 0.0, ROW_PX, false),
        ];
        for row in (1..=FURTHEST_ROW).flat_map(|row| [row, -row]) {
            let down_px = f64::from(row) * ROW_PX;
            spots.push(spot(TextAnchor::Start, LEADER_GAP_PX, down_px, true));
            spots.push(spot(TextAnchor::End, -LEADER_GAP_PX, down_px, true));
        }
        spots
    }
}

/// Tiny areas along a straight line.
fn along(from: FramePlace, to: FramePlace, size: FrameSize) -> Vec<Area> {
    let (across, up) = (to.x - from.x, to.y - from.y);
    let steps = ((across * size.width).hypot(up * size.height) / LINE_STEP_PX).ceil() as u32;
    let at = |share: f64| Area {
        left: (from.x + share * across) * size.width,
        top: (1.0 - from.y - share * up) * size.height,
        width: 0.0,
        height: 0.0,
    };
    (0..steps).map(|step| at(f64::from(step) / f64::from(steps))).collect()
}

fn along_lines(plot: &Plot, frame: PlotFrame, size: FrameSize) -> Vec<Area> {
    let lines = plot.series.iter().filter(|series| matches!(series.mark, Mark::Line | Mark::Path));
    let pieces = lines.flat_map(|series| series.points.windows(2));
    pieces.flat_map(|ends| along(frame.place(&ends[0]), frame.place(&ends[1]), size)).collect()
}

/// `size` is that of the frame in pixels.
pub fn arrange(plot: &Plot, frame: PlotFrame, size: FrameSize) -> Vec<PointName> {
    let points = plot.series.iter().filter(|series| series.mark == Mark::Named).flat_map(|series| &series.points);
    let unplaced = points.map(|point| PointName {
        text: truncated(point.label.as_deref().unwrap_or_default(), MOST_NAME_CHARS),
        place: frame.place(point),
        right_px: 0.0,
        down_px: 0.0,
        anchor: TextAnchor::Start,
        has_leader: false,
    });
    let unplaced: Vec<_> = unplaced.collect();
    let mut taken: Vec<_> = unplaced.iter().map(|name| name.dot(size)).collect();
    let mut lines = if unplaced.is_empty() { Vec::new() } else { along_lines(plot, frame, size) };
    let mut names: Vec<PointName> = Vec::new();
    let avoids = |spot: &PointName, areas: &[Area]| {
        let area = spot.area(size);
        !areas.iter().any(|other| other.overlaps(&area))
    };
    let mut in_turn: Vec<_> = unplaced.iter().filter(|name| !name.text.is_empty()).collect();
    in_turn.sort_by_cached_key(|name| {
        let fits = |spot: &PointName| spot.area(size).lies_in(size) && avoids(spot, &taken) && avoids(spot, &lines);
        !name.spots().iter().any(|spot| spot.down_px == 0.0 && fits(spot))
    });
    for name in in_turn {
        let spots = name.spots();
        let is_free = |spot: &&PointName| spot.area(size).lies_in(size) && avoids(spot, &taken);
        let crosses_no_name = |spot: &&PointName| {
            let leader = spot.leader(size);
            names.iter().all(|earlier| avoids(earlier, &leader))
        };
        let mut free = spots.iter().filter(is_free);
        let tidy = free.clone().take(NEAR_SPOTS).filter(crosses_no_name).find(|spot| avoids(spot, &lines));
        if let Some(spot) = tidy.or_else(|| free.next()) {
            lines.extend(spot.leader(size));
            taken.push(spot.area(size));
            names.push(spot.clone());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::{Point, Unit, axis, point, series};

    #[test]
    fn crowded_names_in_the_corners_all_find_room_inside_the_frame() {
        let size = FrameSize { width: 520.0, height: 240.0 };
        let named = |x, y| Point { label: Some("gate and up".into()), ..point(x, y) };
        let points = (0..12).map(|index| if index % 2 == 0 { named(100.0, 100.0) } else { named(0.0, 0.0) });
        let plot = Plot {
            title: String::new(),
            about: String::new(),
            x: axis("", Unit::Number),
            y: axis("", Unit::Number),
            series: vec![series("", "gemm", Mark::Named, points)],
        };
        let names = arrange(&plot, PlotFrame::around(&plot, size), size);
        assert_eq!(names.len(), 12);
        for (index, name) in names.iter().enumerate() {
            let area = name.area(size);
            assert!(area.lies_in(size), "{area:?}");
            assert!(names[..index].iter().all(|earlier| !earlier.area(size).overlaps(&area)), "{area:?}");
        }
    }

    #[test]
    fn a_name_keeps_off_the_line_through_its_point() {
        let size = FrameSize { width: 520.0, height: 240.0 };
        let line = series("", "gemm", Mark::Line, [point(0.0, 5.0), point(10.0, 5.0), point(10.0, 10.0)]);
        let named = series("", "gemm", Mark::Named, [Point { label: Some("p50".into()), ..point(5.0, 5.0) }]);
        let [x, y] = [axis("", Unit::Number), axis("", Unit::Number)];
        let plot = Plot { title: String::new(), about: String::new(), x, y, series: vec![line, named] };
        assert_eq!(arrange(&plot, PlotFrame::around(&plot, size), size)[0].down_px, -ROW_PX);
    }
}
