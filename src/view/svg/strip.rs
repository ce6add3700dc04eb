//! A short strip of the timeline: a ruler, and a few lanes of coloured runs.

use super::drawing::{Drawing, Pen, SvgSpot, WIDTH};
use crate::trace::Span;
use crate::view::point_names::TextAnchor;
use crate::view::scale::{moment_label, multiples, round_step};
use crate::view::theme::text_on;
use crate::view::{LegendEntry, Tone};

const GUTTER_PX: f64 = 120.0;
const LANES_PX: f64 = WIDTH - GUTTER_PX;
const RULER_PX: f64 = 26.0;
const LANE_PX: f64 = 20.0;
const LANE_GAP_PX: f64 = 4.0;
const MARK_PX: f64 = 3.0;
const TICKS: f64 = 8.0;
/// A label needs room for this much of itself, or it says nothing.
const SHORTEST_LABEL: &str = "Step 10";

pub struct Strip {
    pub span: Span,
    /// The part that the picture is about. The rest is its surroundings.
    pub marked: Span,
    pub lanes: Vec<StripLane>,
    pub legend: Vec<LegendEntry>,
}

pub struct StripLane {
    pub title: String,
    pub runs: Vec<StripRun>,
    pub labels: Vec<StripLabel>,
}

/// Its ends are shares of the strip's span.
#[derive(Clone)]
pub struct StripRun {
    pub from: f64,
    pub to: f64,
    pub tone: Tone,
}

pub struct StripLabel {
    /// The stretch that it is written on.
    pub on: StripRun,
    pub text: String,
}

fn x_of(share: f64) -> f64 {
    GUTTER_PX + share.clamp(0.0, 1.0) * LANES_PX
}

impl Strip {
    /// Adds it at the bottom of the drawing.
    pub fn draw(&self, drawing: &mut Drawing) {
        self.ruler(drawing);
        for lane in &self.lanes {
            draw_lane(drawing, lane);
        }
        drawing.bottom += LANE_GAP_PX;
        drawing.legend(GUTTER_PX, &self.legend);
    }

    fn ruler(&self, drawing: &mut Drawing) {
        let (start, end) = (self.span.start.as_f64(), self.span.end.as_f64());
        let length = (end - start).max(1.0);
        let top = drawing.bottom;
        let foot = top + RULER_PX + self.lanes.len() as f64 * (LANE_PX + LANE_GAP_PX);
        let pen = Pen { size_px: 11.0, anchor: TextAnchor::Middle, ..Pen::NOTE };
        let step = round_step(length / TICKS);
        for tick in multiples(start, end, step) {
            let x = x_of((tick - start) / length);
            let label = moment_label(tick, step, end);
            drawing.line(SvgSpot { x, y: top + pen.size_px + MARK_PX }, SvgSpot { x, y: foot }, "line");
            let x = x.min(WIDTH - pen.width_of(&label) / 2.0);
            drawing.text(SvgSpot { x, y: top + pen.size_px / 2.0 }, &label, pen);
        }
        let [from, to] = [self.marked.start, self.marked.end].map(|moment| x_of((moment.as_f64() - start) / length));
        let mark = SvgSpot { x: from, y: top + RULER_PX - 2.0 * MARK_PX };
        drawing.rect(mark, (to - from).max(MARK_PX), MARK_PX, "ink", "The finding's place");
        drawing.bottom += RULER_PX;
    }
}

fn draw_lane(drawing: &mut Drawing, lane: &StripLane) {
    let top = drawing.bottom;
    let y = top + LANE_PX / 2.0;
    drawing.text(SvgSpot { x: 0.0, y }, &Pen::NOTE.fitted(&lane.title, GUTTER_PX), Pen::NOTE);
    // One path for each colour keeps the file small.
    let mut tones: Vec<_> = lane.runs.iter().map(|run| &run.tone.0).collect();
    tones.sort();
    tones.dedup();
    for tone in tones {
        let runs = lane.runs.iter().filter(|run| run.tone.0 == *tone);
        let data: String =
            runs.map(|run| format!("M{:.0} {top}H{:.0}v{LANE_PX}H{0:.0}z", x_of(run.from), x_of(run.to))).collect();
        let fill = drawing.palette.colour(tone);
        drawing.add(&format!(r#"<path shape-rendering="crispEdges" fill="{fill}" d="{data}"/>"#));
    }
    for StripLabel { on, text } in &lane.labels {
        let pen = Pen { size_px: 11.0, colour: &text_on(&on.tone), ..Pen::NOTE };
        let room = x_of(on.to) - x_of(on.from) - 2.0 * LANE_GAP_PX;
        if room >= pen.width_of(SHORTEST_LABEL) {
            drawing.text(SvgSpot { x: x_of(on.from) + LANE_GAP_PX, y }, &pen.fitted(text, room), pen);
        }
    }
    drawing.bottom += LANE_PX + LANE_GAP_PX;
}
