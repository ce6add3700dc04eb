//! Paints what the worker sent, and the marks on top of it.

use super::canvas::Canvas;
use crate::timeline::layout::{Band, HEADING_PX, Layout};
use crate::timeline::{Anchor, Caption, Hit, Rect, TONES, Viewport};
use crate::trace::{Ns, Span};
use crate::ui::blocks::scale::{moment, multiples, round_step};

const TICK_PX: f64 = 130.0;
/// A generous width for one letter of a caption. Measuring each would cost more than the drawing.
const LETTER_PX: f64 = 6.3;

/// One answer of the worker, with the view that it is of.
pub struct Picture {
    pub view: Viewport,
    pub rects: Vec<Rect>,
    pub captions: Vec<Caption>,
}

fn x_of(canvas: &Canvas, span: Span, time: Ns) -> f64 {
    // Far outside the canvas, coordinates lose their precision.
    ((time - span.start).share_of(span.duration()) * canvas.width).clamp(-1e5, 1e5)
}

fn ticks(canvas: &Canvas, span: Span) -> impl Iterator<Item = (f64, String)> {
    let (start, end) = (span.start.as_f64(), span.end.as_f64());
    let step = round_step((end - start) * TICK_PX / canvas.width.max(1.0) / 1.3).max(1.0);
    multiples(start, end, step)
        .map(move |tick| (x_of(canvas, span, Ns::rounded(tick)).round(), moment(tick, step, end)))
}

pub fn ruler(canvas: &Canvas, span: Span) {
    canvas.use_colour("muted");
    for (x, text) in ticks(canvas, span) {
        canvas.pen.fill_rect(x, canvas.height - 7.0, 1.0, 7.0);
        canvas.text(&text, x + 5.0, canvas.height / 2.0);
    }
}

/// The whole trace, with the part in view marked.
pub fn strip(canvas: &Canvas, activity: &[f32], extent: Span, span: Span) {
    let width = canvas.width / activity.len().max(1) as f64;
    canvas.use_colour("glue");
    for (index, busy) in activity.iter().enumerate() {
        let height = f64::from(*busy) * (canvas.height - 6.0);
        canvas.pen.fill_rect(index as f64 * width, canvas.height - height, width + 0.5, height);
    }
    let [left, right] =
        [span.start, span.end].map(|time| x_of(canvas, extent, time).clamp(1.0, canvas.width.max(2.0) - 1.0));
    canvas.use_colour("tint");
    canvas.pen.fill_rect(left, 0.0, right - left, canvas.height);
    canvas.use_colour("accent");
    canvas.pen.set_line_width(2.0);
    canvas.pen.stroke_rect(left, 1.0, (right - left).max(1.0), canvas.height - 2.0);
}

pub fn lanes(canvas: &Canvas, layout: &Layout, picture: &Picture) {
    let (pen, view) = (&canvas.pen, &picture.view);
    canvas.use_colour("sunken");
    ticks(canvas, view.span).for_each(|(x, _)| pen.fill_rect(x, 0.0, 1.0, canvas.height));
    for (top, band) in layout.stack(&view.open).0 {
        let top = f64::from(top - view.top_px);
        match band {
            _ if !(-f64::from(HEADING_PX)..canvas.height + 3.0).contains(&top) => {}
            Band::Heading(_) => pen.fill_rect(0.0, top, canvas.width, HEADING_PX.into()),
            Band::Lane(_) => pen.fill_rect(0.0, top - 3.0, canvas.width, 1.0),
        }
    }
    // Changing colour is slow, and the worker sorts by it where order does not matter.
    let colours = TONES.map(|tone| canvas.colour(tone));
    for run in picture.rects.chunk_by(|a, b| a[0] == b[0]) {
        pen.set_fill_style_str(&colours[run[0][0] as usize]);
        run.iter().for_each(|&[_, x, y, width, height]| pen.fill_rect(x.into(), y.into(), width.into(), height.into()));
    }
    let inks = TONES
        .map(|tone| Some(canvas.colour(&format!("on-{tone}"))).filter(|ink| !ink.is_empty()).unwrap_or("#fff".into()));
    for Caption { rect: [tone, x, y, width, height], text } in &picture.captions {
        let room = ((f64::from(*width) - 6.0) / LETTER_PX) as usize;
        let text = if text.chars().count() > room { crate::text::truncated(text, room - 1) } else { text.clone() };
        pen.set_fill_style_str(&inks[*tone as usize]);
        canvas.text(&text, f64::from(x + 4), f64::from(*y) + f64::from(*height) / 2.0 + 0.5);
    }
}

/// Veils what lies outside the report's window, and tints the selection.
pub fn ranges(canvas: &Canvas, span: Span, window: Option<Span>, selection: Option<Span>) {
    let fill = |from: f64, to: f64| canvas.pen.fill_rect(from, 0.0, (to - from).max(0.0), canvas.height);
    if let Some(window) = window {
        canvas.use_colour("veil");
        fill(0.0, x_of(canvas, span, window.start));
        fill(x_of(canvas, span, window.end), canvas.width);
    }
    if let Some([left, right]) = selection.map(|own| [own.start, own.end].map(|time| x_of(canvas, span, time))) {
        canvas.use_colour("tint");
        fill(left, right);
        canvas.use_colour("accent");
        fill(left, left + 1.0);
        fill(right - 1.0, right);
    }
}

/// Outlines the chosen event, and draws its arrow from launch to work.
pub fn chosen(canvas: &Canvas, layout: &Layout, view: &Viewport, hit: &Hit) -> Option<()> {
    let pen = &canvas.pen;
    let outline = |at: Anchor| {
        let (top, height) = (
            f64::from(layout.top_of(&view.open, at.lane, at.row)? - view.top_px),
            f64::from(layout.lanes[at.lane].row_px - 1),
        );
        let [left, right] = [at.span.start, at.span.end].map(|time| x_of(canvas, view.span, time));
        pen.stroke_rect(left, top, (right - left).max(1.0), height);
        Some((left, right, top + height / 2.0))
    };
    canvas.use_colour("ink");
    pen.set_line_width(1.5);
    outline(hit.at);
    let (launch, work) = hit.arrow?;
    let ((_, from_x, from_y), (to_x, _, to_y)) = (outline(launch)?, outline(work)?);
    pen.begin_path();
    pen.move_to(from_x, from_y);
    pen.bezier_curve_to(from_x + 40.0, from_y, to_x - 48.0, to_y, to_x - 8.0, to_y);
    pen.stroke();
    pen.begin_path();
    [(0.0, 0.0), (-9.0, -4.5), (-9.0, 4.5)].into_iter().for_each(|(x, y)| pen.line_to(to_x + x, to_y + y));
    pen.fill();
    Some(())
}
