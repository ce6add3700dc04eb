//! The geometry of a plot: where its points are, and the SVG paths that draw them.

use super::charts::{Axis, Mark, Plot, Point, Series};
use super::scale::AxisScale;

const X_TICKS: f64 = 8.0;
const Y_TICKS: f64 = 5.0;
/// A series of more points gets small dots.
const MOST_LARGE_DOTS: usize = 300;
/// The pointer finds a point from this far away.
const REACH_PX: f64 = 30.0;
/// The pointer finds a column from this far above it, so that a flat one can be found at all.
const COLUMN_REACH_PX: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct PlotFrame {
    pub x: AxisScale,
    pub y: AxisScale,
    /// In the units of its paths.
    pub size: FrameSize,
}

#[derive(Clone, Copy)]
pub struct FrameSize {
    pub width: f64,
    pub height: f64,
}

/// A place in the frame, as shares of its width and height from its bottom left corner.
#[derive(Clone, Copy)]
pub struct FramePlace {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Copy)]
pub struct PointId {
    pub series: usize,
    pub point: usize,
}

pub struct SvgPath {
    /// Classes of the style sheet, which say how it is stroked or filled.
    pub class: &'static str,
    pub data: String,
}

pub fn all_points(plot: &Plot) -> impl Iterator<Item = &Point> {
    plot.series.iter().flat_map(|series| &series.points)
}

pub fn axis_title(axis: &Axis) -> String {
    if axis.is_log { format!("{} (log scale)", axis.title) } else { axis.title.clone() }
}

impl PlotFrame {
    pub fn around(plot: &Plot, size: FrameSize) -> Self {
        let xs = all_points(plot).flat_map(|point| [point.x, point.to_x.unwrap_or(point.x)]);
        let ys = all_points(plot).map(|point| point.y);
        Self { x: AxisScale::fit(&plot.x, xs, X_TICKS), y: AxisScale::fit(&plot.y, ys, Y_TICKS), size }
    }

    pub fn place(&self, point: &Point) -> FramePlace {
        FramePlace { x: self.x.share(point.x), y: self.y.share(point.y) }
    }

    fn coordinates(&self, x: f64, y: f64) -> String {
        format!("{:.1} {:.1}", self.size.width * self.x.share(x), self.size.height * (1.0 - self.y.share(y)))
    }

    /// A dot is a very short line with round ends, which stays round when the drawing is stretched.
    pub fn dots<'a>(&self, points: impl IntoIterator<Item = &'a Point>) -> String {
        points.into_iter().map(|point| format!("M{}h0.01", self.coordinates(point.x, point.y))).collect()
    }

    fn polyline(&self, points: &[Point]) -> String {
        points.iter().map(|point| self.coordinates(point.x, point.y)).collect::<Vec<_>>().join("L")
    }

    fn area(&self, points: &[Point]) -> String {
        let foot = |point: Option<&Point>| point.map(|point| self.coordinates(point.x, 0.0)).unwrap_or_default();
        format!("M{}L{}L{}Z", foot(points.first()), self.polyline(points), foot(points.last()))
    }

    fn column(&self, point: &Point) -> String {
        let right = point.to_x.unwrap_or(point.x);
        format!(
            "M{}L{}L{}L{}Z",
            self.coordinates(point.x, 0.0),
            self.coordinates(point.x, point.y),
            self.coordinates(right, point.y),
            self.coordinates(right, 0.0)
        )
    }

    pub fn paths(&self, series: &Series) -> Vec<SvgPath> {
        let points = &series.points;
        let line = || SvgPath { class: "line", data: format!("M{}", self.polyline(points)) };
        let dots = |class| SvgPath { class, data: self.dots(points) };
        match series.mark {
            Mark::Line => vec![line()],
            Mark::Area => vec![SvgPath { class: "area", data: self.area(points) }],
            Mark::Dots | Mark::Named if points.len() > MOST_LARGE_DOTS => vec![dots("dots small")],
            Mark::Dots | Mark::Named => vec![dots("dots")],
            Mark::Path => vec![line(), dots("dots")],
            Mark::Rings => vec![dots("dots ring")],
            Mark::Columns => {
                let data = points.iter().filter(|point| point.y > 0.0).map(|point| self.column(point)).collect();
                vec![SvgPath { class: "columns", data }]
            }
        }
    }

    /// The point nearest to the pointer, if one is within reach.
    pub fn nearest(&self, plot: &Plot, pointer: &PointerInFrame) -> Option<PointId> {
        let mut nearest = None;
        let mut least_px = f64::INFINITY;
        for (series_index, series) in plot.series.iter().enumerate() {
            for (point_index, point) in series.points.iter().enumerate() {
                let distance_px = self.distance_px(point, pointer);
                if distance_px <= REACH_PX && distance_px < least_px {
                    least_px = distance_px;
                    nearest = Some(PointId { series: series_index, point: point_index });
                }
            }
        }
        nearest
    }

    fn distance_px(&self, point: &Point, pointer: &PointerInFrame) -> f64 {
        let place = self.place(point);
        let left_px = place.x * pointer.width_px;
        let top_px = place.y * pointer.height_px;
        let Some(to_x) = point.to_x else { return (left_px - pointer.x_px).hypot(top_px - pointer.y_px) };
        let right_px = self.x.share(to_x) * pointer.width_px;
        let is_over_column = (left_px..right_px).contains(&pointer.x_px) && pointer.y_px <= top_px + COLUMN_REACH_PX;
        // Of the columns under the pointer the lowest is in front, so its height serves as a distance below a pixel.
        if is_over_column { top_px / pointer.height_px } else { f64::INFINITY }
    }
}

/// The pointer's place from the frame's bottom left corner, and the frame's size.
pub struct PointerInFrame {
    pub x_px: f64,
    pub y_px: f64,
    pub width_px: f64,
    pub height_px: f64,
}
