//! Writes HTML that needs no script, and in which text from a trace stays text.

use std::ops::Deref;

use super::blocks::Block;
use super::cells::Cell;
use super::svg::{self, escape};
use super::tables::Table;
use super::theme::Palette;
use crate::text::pieces;

/// A cell this short, such as a range of times, stays on one line.
const MOST_UNBROKEN_CHARS: usize = 22;

/// Writes a sentence that has names between backticks.
pub fn prose(sentence: &str) -> String {
    let marked = pieces(sentence)
        .map(|piece| if piece.is_quoted { format!("<code>{}</code>", escape(piece.text)) } else { escape(piece.text) });
    marked.collect()
}

/// Nothing for no text.
pub fn paragraph(class: &str, sentence: &str) -> String {
    if sentence.is_empty() { String::new() } else { format!("<p class=\"{class}\">{}</p>\n", prose(sentence)) }
}

pub fn bullets(sentences: &[impl Deref<Target = str>]) -> String {
    let items: String = sentences.iter().map(|sentence| format!("<li>{}</li>\n", prose(sentence))).collect();
    format!("<ul>\n{items}</ul>\n")
}

/// Writes a note, a chart or a table, and nothing for other blocks or for those without data.
pub fn block(shown: &Block, most_rows: usize) -> String {
    match shown {
        Block::Text(text) => paragraph("about", text),
        Block::Bars(chart) if !chart.is_empty() => card(&chart.title, &chart.about, &svg::bars(chart)),
        Block::Plot(plot) if plot.series.iter().any(|series| !series.points.is_empty()) => {
            card(&plot.title, &plot.about, &svg::plot(plot))
        }
        Block::Table(shown) if !shown.rows.is_empty() => card(&shown.title, &shown.about, &table(shown, most_rows)),
        _ => String::new(),
    }
}

fn card(title: &str, about: &str, body: &str) -> String {
    format!("<section class=\"card\">\n<h3>{}</h3>\n{}{body}\n</section>\n", escape(title), paragraph("about", about))
}

/// Columns that are empty in every row are left out.
fn table(table: &Table, most_rows: usize) -> String {
    let columns = table.filled_columns();
    let class = |column: usize| if table.is_numeric(column) { " class=\"number\"" } else { "" };
    let mut html = "<div class=\"scroll\"><table>\n<tr>".to_owned();
    for &column in &columns {
        html += &format!("<th{}>{}</th>", class(column), escape(&table.columns[column]));
    }
    for row in table.rows.iter().take(most_rows) {
        html += "</tr>\n<tr>";
        for &column in &columns {
            html += &format!("<td{}>{}</td>", class(column), cell(&row.cells[column]));
        }
    }
    html + "</tr>\n</table></div>\n" + &paragraph("cut", &table.note_of_cut(most_rows).unwrap_or_default())
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Prose(text) => prose(text),
        Cell::Name { short, .. } => format!("<span class=\"name\">{}</span>", escape(short)),
        Cell::Tag(text, tone) => {
            let colour = Palette::Themed.colour(&tone.0);
            format!("<span class=\"tag\"><i style=\"background: {colour}\"></i>{}</span>", escape(text))
        }
        Cell::Text(text) if text.chars().count() <= MOST_UNBROKEN_CHARS => {
            format!("<span class=\"short\">{}</span>", escape(text))
        }
        Cell::Empty | Cell::Text(_) | Cell::Amount(..) => escape(&cell.text()),
    }
}
