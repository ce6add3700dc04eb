//! Stacked horizontal bars, each between its label and its note.

use super::drawing::{Drawing, Pen, SvgSpot, WIDTH};
use crate::view::point_names::TextAnchor;
use crate::view::stacks::BarSegment;
use crate::view::theme::{Palette, text_on};
use crate::view::{Bars, Cell};

const THIN_PX: f64 = 16.0;
const TALL_PX: f64 = 26.0;
const ROW_GAP_PX: f64 = 6.0;
const COLUMN_GAP_PX: f64 = 10.0;
/// For the labels, and again for the notes.
const WIDEST_TEXT_PX: f64 = 0.32 * WIDTH;
/// Parts the segments of a bar, and is the least width of one.
const HAIRLINE_PX: f64 = 1.0;

const LABEL: Pen = Pen { colour: "ink", ..Pen::NOTE };

fn pen_for(label: &Cell) -> Pen<'static> {
    Pen { is_code: matches!(label, Cell::Name { .. }), ..LABEL }
}

pub fn draw(chart: &Bars) -> String {
    let widest = |width: f64, pen: Pen, text: &str| width.max(pen.width_of(text)).min(WIDEST_TEXT_PX);
    let label_width = chart.rows.iter().fold(0.0, |width, bar| widest(width, pen_for(&bar.label), &bar.label.text()));
    let note_width = chart.rows.iter().fold(0.0, |width, bar| widest(width, Pen::NOTE, &bar.note));
    let left = label_width + COLUMN_GAP_PX;
    let full_width = WIDTH - left - note_width - COLUMN_GAP_PX;
    let height = if chart.is_tall() { TALL_PX } else { THIN_PX };

    let mut drawing = Drawing::new(Palette::Themed);
    for (bar, stack) in chart.rows.iter().zip(chart.stacks()) {
        let y = drawing.bottom + height / 2.0;
        let label = pen_for(&bar.label);
        drawing.text(SvgSpot { x: 0.0, y }, &label.fitted(&bar.label.text(), label_width), label);
        let note = Pen { anchor: TextAnchor::End, ..Pen::NOTE };
        drawing.text(SvgSpot { x: WIDTH, y }, &note.fitted(&bar.note, note_width), note);
        let mut x = left + stack.offset * full_width;
        for segment in &stack.segments {
            draw_segment(&mut drawing, segment, x, segment.width * full_width, height);
            x += segment.width * full_width;
        }
        drawing.bottom += height + ROW_GAP_PX;
    }
    drawing.bottom += ROW_GAP_PX;
    drawing.legend(0.0, &chart.legend());
    drawing.element(&chart.title)
}

fn draw_segment(drawing: &mut Drawing, segment: &BarSegment, x: f64, width: f64, height: f64) {
    let y = drawing.bottom;
    drawing.rect(SvgSpot { x, y }, (width - HAIRLINE_PX).max(HAIRLINE_PX), height, &segment.tone.0, &segment.title);
    if let Some(figure) = &segment.figure {
        let pen =
            Pen { size_px: 11.0, colour: &text_on(&segment.tone), anchor: TextAnchor::Middle, is_bold: true, ..LABEL };
        drawing.text(SvgSpot { x: x + width / 2.0, y: y + height / 2.0 }, figure, pen);
    }
}
