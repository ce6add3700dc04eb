//! An SVG drawing that grows downwards.

use crate::text::{pieces, truncated};
use crate::view::LegendEntry;
use crate::view::point_names::{TextAnchor, text_width};
use crate::view::theme::Palette;

/// Of every drawing, in its own pixels. A document scales it to fit.
pub const WIDTH: f64 = 920.0;

const SANS: &str = "Inter, system-ui, -apple-system, Segoe UI, Helvetica, Arial, sans-serif";
const MONO: &str = "ui-monospace, SF Mono, Menlo, Consolas, DejaVu Sans Mono, monospace";

/// From the middle of a line of text to its baseline, as a share of the font's size.
const BASELINE: f64 = 0.35;
const LINE_HEIGHT: f64 = 1.5;
/// More would not fit across the drawing.
const MOST_FITTED_CHARS: usize = 200;
const LEGEND_ROW_PX: f64 = 20.0;
const SWATCH_PX: f64 = 10.0;

/// Makes text safe in HTML and in XML, between tags and in an attribute. XML forbids control characters.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '"' => escaped.push_str("&quot;"),
            '\u{fffe}' | '\u{ffff}' => escaped.push(' '),
            _ if letter.is_control() && letter != '\n' => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// In pixels from the drawing's top left corner.
#[derive(Clone, Copy)]
pub struct SvgSpot {
    pub x: f64,
    pub y: f64,
}

/// How text is written.
#[derive(Clone, Copy)]
pub struct Pen<'a> {
    pub size_px: f64,
    pub colour: &'a str,
    pub anchor: TextAnchor,
    pub is_bold: bool,
    pub is_code: bool,
}

impl Pen<'_> {
    pub const NOTE: Self =
        Self { size_px: 12.0, colour: "muted", anchor: TextAnchor::Start, is_bold: false, is_code: false };

    pub fn width_of(self, text: &str) -> f64 {
        if self.is_code { text.chars().count() as f64 * self.letter_px() } else { text_width(text, self.size_px) }
    }

    /// The width of a letter in code, which prose stays below on average.
    fn letter_px(self) -> f64 {
        let width_per_height = if self.is_bold { 0.64 } else { 0.602 };
        width_per_height * self.size_px
    }

    pub fn line_px(self) -> f64 {
        LINE_HEIGHT * self.size_px
    }

    /// The text, cut short if it is wider than `width`.
    pub fn fitted(self, text: &str, width: f64) -> String {
        let whole = text.chars().count();
        let mut candidates = (1..=whole.min(MOST_FITTED_CHARS)).rev().map(|letters| truncated(text, letters));
        candidates.find(|shown| self.width_of(shown) <= width).unwrap_or_default()
    }
}

/// Breaks at spaces, or inside a word that is longer than a line. A name that is broken stays a name in both lines.
fn wrapped(sentence: &str, most_chars: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = sentence;
    let mut is_in_name = false;
    while !rest.is_empty() {
        let end = match rest.char_indices().nth(most_chars) {
            Some((limit, _)) => rest[..limit].rfind(' ').map_or(limit, |space| space + 1),
            None => rest.len(),
        };
        let (line, after) = rest.split_at(end);
        lines.push(if is_in_name { format!("`{line}") } else { line.into() });
        is_in_name ^= line.matches('`').count() % 2 == 1;
        rest = after;
    }
    lines
}

pub struct Drawing {
    pub palette: Palette,
    /// How far down it has been filled.
    pub bottom: f64,
    elements: String,
}

impl Drawing {
    pub fn new(palette: Palette) -> Self {
        Self { palette, bottom: 0.0, elements: String::new() }
    }

    /// Adds markup as it is, so any text in it must already be escaped.
    pub(super) fn add(&mut self, markup: &str) {
        self.elements += markup;
        self.elements.push('\n');
    }

    /// `title` shows under the pointer.
    pub fn rect(&mut self, SvgSpot { x, y }: SvgSpot, width: f64, height: f64, colour: &str, title: &str) {
        let fill = self.palette.colour(colour);
        let title = if title.is_empty() { String::new() } else { format!("<title>{}</title>", escape(title)) };
        self.add(&format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}">{title}</rect>"#
        ));
    }

    pub fn line(&mut self, from: SvgSpot, to: SvgSpot, colour: &str) {
        self.stroke(from, to, colour, "");
    }

    pub fn dashed_line(&mut self, from: SvgSpot, to: SvgSpot, colour: &str) {
        self.stroke(from, to, colour, r#" stroke-dasharray="4 3""#);
    }

    fn stroke(&mut self, from: SvgSpot, to: SvgSpot, colour: &str, more: &str) {
        let stroke = self.palette.colour(colour);
        self.add(&format!(
            r#"<path d="M{:.1} {:.1}L{:.1} {:.1}" stroke="{stroke}"{more}/>"#,
            from.x, from.y, to.x, to.y
        ));
    }

    /// The spot is at half the text's height.
    pub fn text(&mut self, spot: SvgSpot, text: &str, pen: Pen) {
        self.marked_up_text(spot, &escape(text), pen);
    }

    /// Adds a sentence with names between backticks at the bottom, in as many lines as it takes.
    pub fn paragraph(&mut self, left: f64, sentence: &str, pen: Pen) {
        for line in wrapped(sentence, ((WIDTH - left) / pen.letter_px()) as usize) {
            let marked = pieces(&line).map(|piece| {
                let text = escape(piece.text);
                if piece.is_quoted {
                    format!(r#"<tspan font-family="{MONO}" font-size="92%">{text}</tspan>"#)
                } else {
                    text
                }
            });
            self.marked_up_text(
                SvgSpot { x: left, y: self.bottom + pen.line_px() / 2.0 },
                &marked.collect::<String>(),
                pen,
            );
            self.bottom += pen.line_px();
        }
    }

    fn marked_up_text(&mut self, SvgSpot { x, y }: SvgSpot, markup: &str, pen: Pen) {
        let anchor = match pen.anchor {
            TextAnchor::Start => "",
            TextAnchor::Middle => r#" text-anchor="middle""#,
            TextAnchor::End => r#" text-anchor="end""#,
        };
        let weight = if pen.is_bold { r#" font-weight="600""# } else { "" };
        let family = if pen.is_code { format!(r#" font-family="{MONO}""#) } else { String::new() };
        self.add(&format!(
            r#"<text x="{x:.1}" y="{:.1}" font-size="{}" fill="{}"{anchor}{weight}{family}>{markup}</text>"#,
            y + BASELINE * pen.size_px,
            pen.size_px,
            self.palette.colour(pen.colour)
        ));
    }

    /// Adds it at the bottom, in as many rows as it takes.
    pub fn legend(&mut self, left: f64, entries: &[LegendEntry]) {
        let mut x = WIDTH;
        for entry in entries {
            let width = 3.0 * SWATCH_PX + Pen::NOTE.width_of(&entry.name);
            if x + width > WIDTH {
                x = left;
                self.bottom += LEGEND_ROW_PX;
            }
            let y = self.bottom - SWATCH_PX;
            self.rect(SvgSpot { x, y: y - SWATCH_PX / 2.0 }, SWATCH_PX, SWATCH_PX, &entry.tone.0, "");
            self.text(SvgSpot { x: x + 1.5 * SWATCH_PX, y }, &entry.name, Pen::NOTE);
            x += width;
        }
    }

    /// The drawing as an element of a document.
    pub fn element(self, label: &str) -> String {
        format!(
            r#"<svg viewBox="0 0 {WIDTH} {:.0}" role="img" aria-label="{}">{}</svg>"#,
            self.bottom,
            escape(label),
            self.elements
        )
    }

    /// The drawing as a file, on a background and with a margin.
    pub fn file(self, title: &str) -> String {
        const MARGIN_PX: f64 = 28.0;
        let size = format!(r#"width="{}" height="{:.0}""#, WIDTH + 2.0 * MARGIN_PX, self.bottom + 2.0 * MARGIN_PX);
        let view = format!("0 0 {} {:.0}", WIDTH + 2.0 * MARGIN_PX, self.bottom + 2.0 * MARGIN_PX);
        let lines = [
            format!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="{view}" font-family="{SANS}">"#),
            format!("<title>{}</title>", escape(title)),
            format!(r#"<rect {size} fill="{}"/>"#, self.palette.colour("surface")),
            format!(r#"<g transform="translate({MARGIN_PX} {MARGIN_PX})">{}</g>"#, self.elements),
            "</svg>\n".into(),
        ];
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_a_name_across_a_break() {
        assert_eq!(wrapped("in `größer_als_eine` Zeile", 10), ["in ", "`größer_al", "`s_eine` ", "Zeile"]);
    }
}
