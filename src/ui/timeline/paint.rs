//! Paints what the worker sent, and the marks on top of it.

use enum_map::EnumMap;

use super::canvas::Canvas;
use crate::text::truncated;
use crate::timeline::layout::{HEADING_PX, LaneLayout, StripContent};
use crate::timeline::{Anchor, Caption, Hit, Paint, Rect, Viewport};
use crate::trace::{Ns, Span};
use crate::view::Tone;
use crate::view::scale::{moment_label, multiples, round_step};

/// Far outside the canvas, coordinates lose their precision.
const FARTHEST_PX: f64 = 1e5;

/// Ticks are at least this far apart.
const TICK_SPACING_PX: f64 = 100.0;
const TICK_LENGTH_PX: f64 = 7.0;
const TICK_LABEL_INDENT_PX: f64 = 5.0;

/// The room above a full column of the strip.
const STRIP_HEADROOM_PX: f64 = 6.0;
/// The line between two lanes lies this far above the lower one.
const LANE_RULE_PX: f64 = 3.0;

/// A generous width for one letter of a caption. Measuring each would cost more than the drawing.
const LETTER_PX: f64 = 6.3;
const CAPTION_INDENT_PX: f64 = 4.0;
/// The indent, and a little room at the caption's end.
const CAPTION_PADDING_PX: f64 = 6.0;

/// The arrow leaves the launch and reaches the work level, for about this far.
const ARROW_BEND_PX: f64 = 40.0;
const ARROWHEAD_PX: f64 = 9.0;

/// One answer of the worker, with the view that it is of.
pub struct Picture {
    pub view: Viewport,
    pub rects: Vec<Rect>,
    pub captions: Vec<Caption>,
}

struct Tick {
    x: f64,
    label: String,
}

/// Where a moment falls on a canvas that shows `span`.
fn x_of(canvas: &Canvas, span: Span, time: Ns) -> f64 {
    ((time - span.start).share_of(span.duration()) * canvas.width).clamp(-FARTHEST_PX, FARTHEST_PX)
}

fn ticks(canvas: &Canvas, span: Span) -> impl Iterator<Item = Tick> {
    let start = span.start.as_f64();
    let end = span.end.as_f64();
    let step = round_step((end - start) * TICK_SPACING_PX / canvas.width.max(1.0)).max(1.0);
    multiples(start, end, step).map(move |tick| Tick {
        x: x_of(canvas, span, Ns::rounded(tick)).round(),
        label: moment_label(tick, step, end),
    })
}

pub fn ruler(canvas: &Canvas, span: Span) {
    canvas.use_colour("muted");
    for tick in ticks(canvas, span) {
        canvas.pen.fill_rect(tick.x, canvas.height - TICK_LENGTH_PX, 1.0, TICK_LENGTH_PX);
        let left = tick.x + TICK_LABEL_INDENT_PX;
        if left + LETTER_PX * tick.label.len() as f64 <= canvas.width {
            canvas.text(&tick.label, left, canvas.height / 2.0);
        }
    }
}

/// The whole trace, with the part in view marked.
pub fn strip(canvas: &Canvas, activity: &[f32], extent: Span, in_view: Span) {
    let column_width = canvas.width / activity.len().max(1) as f64;
    canvas.use_colour("glue");
    for (index, busy) in activity.iter().enumerate() {
        let height = f64::from(*busy) * (canvas.height - STRIP_HEADROOM_PX);
        // Columns overlap by half a pixel, or seams would show between them.
        canvas.pen.fill_rect(index as f64 * column_width, canvas.height - height, column_width + 0.5, height);
    }
    // The outline is two pixels wide, so it stays one pixel from each edge.
    let edge_at = |time| x_of(canvas, extent, time).clamp(1.0, canvas.width.max(2.0) - 1.0);
    let left = edge_at(in_view.start);
    let width = edge_at(in_view.end) - left;
    canvas.use_colour("tint");
    canvas.pen.fill_rect(left, 0.0, width, canvas.height);
    canvas.use_colour("accent");
    canvas.pen.set_line_width(2.0);
    canvas.pen.stroke_rect(left, 1.0, width.max(1.0), canvas.height - 2.0);
}

pub fn lanes(canvas: &Canvas, layout: &LaneLayout, picture: &Picture) {
    background(canvas, layout, &picture.view);
    rectangles(canvas, &picture.rects);
    captions(canvas, &picture.captions);
}

fn background(canvas: &Canvas, layout: &LaneLayout, view: &Viewport) {
    canvas.use_colour("sunken");
    for tick in ticks(canvas, view.span) {
        canvas.pen.fill_rect(tick.x, 0.0, 1.0, canvas.height);
    }
    let visible_tops = -f64::from(HEADING_PX)..canvas.height + LANE_RULE_PX;
    for strip in layout.stack(&view.open).strips {
        let top = f64::from(strip.top_px - view.top_px);
        if !visible_tops.contains(&top) {
            continue;
        }
        match strip.content {
            StripContent::Heading { group } => heading(canvas, top, &layout.groups[group].note),
            StripContent::Lane { .. } => canvas.pen.fill_rect(0.0, top - LANE_RULE_PX, canvas.width, 1.0),
        }
    }
}

/// Leaves the pen in the background's colour.
fn heading(canvas: &Canvas, top: f64, note: &str) {
    canvas.pen.fill_rect(0.0, top, canvas.width, HEADING_PX.into());
    if !note.is_empty() {
        canvas.use_colour("muted");
        canvas.text(note, 2.0 * CAPTION_INDENT_PX, top + f64::from(HEADING_PX) / 2.0);
        canvas.use_colour("sunken");
    }
}

fn rectangles(canvas: &Canvas, rects: &[Rect]) {
    let colours = EnumMap::from_fn(|paint: Paint| {
        let Tone(name) = paint.tone();
        canvas.colour(&name)
    });
    // Changing colour is slow, and the worker sorts by it where order does not matter.
    for run in rects.chunk_by(|one, next| one.paint == next.paint) {
        canvas.pen.set_fill_style_str(&colours[run[0].paint]);
        for rect in run {
            canvas.pen.fill_rect(rect.x.into(), rect.y.into(), rect.width.into(), rect.height.into());
        }
    }
}

/// Text is white, unless the style sheet gives a pale paint an ink of its own.
fn ink_on(canvas: &Canvas, paint: Paint) -> String {
    let Tone(name) = paint.tone();
    let ink = canvas.colour(&format!("on-{name}"));
    if ink.is_empty() { "#fff".into() } else { ink }
}

fn captions(canvas: &Canvas, captions: &[Caption]) {
    let inks = EnumMap::from_fn(|paint| ink_on(canvas, paint));
    for Caption { rect, text } in captions {
        let room = ((f64::from(rect.width) - CAPTION_PADDING_PX) / LETTER_PX) as usize;
        // The ellipsis takes the place of one letter.
        let text = if text.chars().count() > room { &truncated(text, room - 1) } else { text };
        let middle = f64::from(rect.y) + f64::from(rect.height) / 2.0 + 0.5;
        canvas.pen.set_fill_style_str(&inks[rect.paint]);
        // Wide letters are squeezed, and do not spill onto the neighbour.
        let most_px = f64::from(rect.width) - CAPTION_PADDING_PX;
        let _ = canvas.pen.fill_text_with_max_width(text, f64::from(rect.x) + CAPTION_INDENT_PX, middle, most_px);
    }
}

fn fill_between(canvas: &Canvas, left: f64, right: f64) {
    canvas.pen.fill_rect(left, 0.0, (right - left).max(0.0), canvas.height);
}

pub fn veil_outside(canvas: &Canvas, in_view: Span, window: Span) {
    canvas.use_colour("veil");
    fill_between(canvas, 0.0, x_of(canvas, in_view, window.start));
    fill_between(canvas, x_of(canvas, in_view, window.end), canvas.width);
}

pub fn selection(canvas: &Canvas, in_view: Span, selection: Span) {
    let left = x_of(canvas, in_view, selection.start);
    let right = x_of(canvas, in_view, selection.end);
    canvas.use_colour("tint");
    fill_between(canvas, left, right);
    canvas.use_colour("accent");
    fill_between(canvas, left, left + 1.0);
    fill_between(canvas, right - 1.0, right);
}

struct Outline {
    left: f64,
    right: f64,
    middle_y: f64,
}

/// Outlines the chosen event, and draws its arrow from launch to work.
pub fn chosen(canvas: &Canvas, layout: &LaneLayout, view: &Viewport, hit: &Hit) {
    canvas.use_colour("ink");
    canvas.pen.set_line_width(1.5);
    outline(canvas, layout, view, hit.at);
    if let Some(ends) = hit.arrow
        && let Some(launch) = outline(canvas, layout, view, ends.launch)
        && let Some(work) = outline(canvas, layout, view, ends.work)
    {
        arrow(canvas, &launch, &work);
    }
}

fn outline(canvas: &Canvas, layout: &LaneLayout, view: &Viewport, at: Anchor) -> Option<Outline> {
    let top = f64::from(layout.top_of(&view.open, at.row)? - view.top_px);
    let height = f64::from(layout.lanes[at.row.lane].row_px - 1);
    let left = x_of(canvas, view.span, at.span.start);
    let right = x_of(canvas, view.span, at.span.end);
    canvas.pen.stroke_rect(left, top, (right - left).max(1.0), height);
    Some(Outline { left, right, middle_y: top + height / 2.0 })
}

fn arrow(canvas: &Canvas, from: &Outline, to: &Outline) {
    let pen = &canvas.pen;
    let base_x = to.left - ARROWHEAD_PX;
    // The shaft reaches a pixel into the head, so that no seam shows.
    let end_x = base_x + 1.0;
    pen.begin_path();
    pen.move_to(from.right, from.middle_y);
    pen.bezier_curve_to(
        from.right + ARROW_BEND_PX,
        from.middle_y,
        end_x - ARROW_BEND_PX,
        to.middle_y,
        end_x,
        to.middle_y,
    );
    pen.stroke();

    pen.begin_path();
    pen.move_to(to.left, to.middle_y);
    pen.line_to(base_x, to.middle_y - ARROWHEAD_PX / 2.0);
    pen.line_to(base_x, to.middle_y + ARROWHEAD_PX / 2.0);
    pen.fill();
}
