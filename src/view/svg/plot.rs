//! Lines, dots and columns on two axes. The document's style sheet says how each class of path is stroked.

use super::drawing::{Drawing, Pen, SvgSpot, WIDTH};
use crate::view::frame::{FramePlace, FrameSize, PlotFrame, axis_title};
use crate::view::point_names::{self, NAME_FONT_PX, TextAnchor};
use crate::view::theme::Palette;
use crate::view::{LegendEntry, Plot, distinct};

const LEFT_PX: f64 = 70.0;
const TOP_PX: f64 = 28.0;
const RIGHT_PX: f64 = 30.0;
const LINE_PX: f64 = 16.0;
const SIZE: FrameSize = FrameSize { width: WIDTH - LEFT_PX - RIGHT_PX, height: 260.0 };

const CENTRED: Pen = Pen { anchor: TextAnchor::Middle, ..Pen::NOTE };
const FLUSH_RIGHT: Pen = Pen { anchor: TextAnchor::End, ..Pen::NOTE };

fn spot(FramePlace { x, y }: FramePlace) -> SvgSpot {
    SvgSpot { x: LEFT_PX + x * SIZE.width, y: TOP_PX + (1.0 - y) * SIZE.height }
}

pub fn draw(plot: &Plot) -> String {
    let frame = PlotFrame::around(plot, SIZE);
    let mut drawing = Drawing::new(Palette::Themed);
    drawing.text(SvgSpot { x: 0.0, y: LINE_PX / 2.0 }, &axis_title(&plot.y), Pen::NOTE);
    grid(&mut drawing, frame);
    limits(&mut drawing, plot, frame);
    let drawn = plot.series.iter().filter(|series| !series.points.is_empty());
    drawing.add(&format!(r#"<g class="series" transform="translate({LEFT_PX} {TOP_PX})">"#));
    for series in drawn.clone() {
        let colour = drawing.palette.colour(&series.tone.0);
        for path in frame.paths(series) {
            drawing.add(&format!(r#"<path class="{}" color="{colour}" d="{}"/>"#, path.class, path.data));
        }
    }
    drawing.add("</g>");
    names(&mut drawing, plot, frame);
    let foot = spot(FramePlace { x: 0.5, y: 0.0 });
    drawing.text(SvgSpot { y: foot.y + 2.0 * LINE_PX, ..foot }, &axis_title(&plot.x), CENTRED);
    drawing.bottom = foot.y + 3.0 * LINE_PX;
    let entries = distinct(drawn.map(|series| LegendEntry { name: series.name.clone(), tone: series.tone.clone() }));
    drawing.legend(0.0, &entries);
    drawing.element(&plot.title)
}

fn grid(drawing: &mut Drawing, frame: PlotFrame) {
    for tick in frame.y.ticks() {
        let left = spot(FramePlace { x: 0.0, y: tick.share });
        drawing.line(left, spot(FramePlace { x: 1.0, y: tick.share }), "sunken");
        drawing.text(SvgSpot { x: left.x - LINE_PX / 2.0, ..left }, &tick.label, FLUSH_RIGHT);
    }
    for tick in frame.x.ticks() {
        let foot = spot(FramePlace { x: tick.share, y: 0.0 });
        drawing.line(foot, spot(FramePlace { x: tick.share, y: 1.0 }), "sunken");
        drawing.text(SvgSpot { y: foot.y + LINE_PX, ..foot }, &tick.label, CENTRED);
    }
}

fn limits(drawing: &mut Drawing, plot: &Plot, frame: PlotFrame) {
    if let Some(limit) = &plot.x.limit {
        let x = frame.x.share(limit.value);
        let top = spot(FramePlace { x, y: 1.0 });
        drawing.dashed_line(spot(FramePlace { x, y: 0.0 }), top, "high");
        drawing.text(SvgSpot { y: top.y - LINE_PX / 2.0, ..top }, &limit.name, Pen { colour: "high", ..CENTRED });
    }
    if let Some(limit) = &plot.y.limit {
        let y = frame.y.share(limit.value);
        let right = spot(FramePlace { x: 1.0, y });
        drawing.dashed_line(spot(FramePlace { x: 0.0, y }), right, "high");
        drawing.text(
            SvgSpot { y: right.y - LINE_PX / 2.0, ..right },
            &limit.name,
            Pen { colour: "high", ..FLUSH_RIGHT },
        );
    }
}

fn names(drawing: &mut Drawing, plot: &Plot, frame: PlotFrame) {
    drawing.add(r#"<g class="names">"#);
    for name in point_names::arrange(plot, frame, SIZE) {
        let point = spot(name.place);
        let at = SvgSpot { x: point.x + name.right_px, y: point.y + name.down_px };
        if name.has_leader {
            drawing.line(point, at, "muted");
        }
        drawing.text(at, &name.text, Pen { size_px: NAME_FONT_PX, colour: "ink", anchor: name.anchor, ..Pen::NOTE });
    }
    drawing.add("</g>");
}
