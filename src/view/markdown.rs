//! Writes Markdown in which text from a trace stays text, and renders it for the preview.

use std::ops::Deref;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Block, Cell, Table};
use crate::text::pieces;

/// Text that no renderer takes for HTML, a link, emphasis or a table's edge.
pub fn escape(text: &str) -> String {
    let letters: Vec<_> = text.chars().collect();
    let mut escaped = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let inside_word = || {
            index > 0
                && letters[index - 1].is_alphanumeric()
                && letters.get(index + 1).is_some_and(|next| next.is_alphanumeric())
        };
        match letter {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '|' => escaped.push_str("&#124;"),
            '_' if inside_word() => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' | '@' => escaped.extend(['\\', *letter]),
            '#' | '-' | '+' | '=' if index == 0 && letters.get(1).is_none_or(|next| !next.is_ascii_digit()) => {
                escaped.extend(['\\', *letter])
            }
            _ if letter.is_control() => escaped.push(' '),
            _ => escaped.push(*letter),
        }
    }
    escaped.replace("://", "&#58;//").replace("www.", "www&#46;")
}

/// As code where that is safe in every renderer, else as escaped text.
pub fn name(text: &str) -> String {
    let is_plain = !text.trim().is_empty()
        && !text.contains("](")
        && !text.contains(|letter: char| "<>|`\\&".contains(letter) || letter.is_control());
    if is_plain { format!("`{text}`") } else { escape(text) }
}

pub fn prose(sentence: &str) -> String {
    pieces(sentence).map(|(is_name, piece)| if is_name { name(piece) } else { escape(piece) }).collect()
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Name { short, .. } => name(short),
        Cell::Prose(text) => prose(text),
        other => escape(&other.text()),
    }
}

#[derive(Default)]
pub struct Document(pub String);

impl Document {
    /// Of Markdown that is already safe.
    pub fn paragraph(&mut self, markdown: &str) {
        self.0 += markdown;
        self.0 += "\n\n";
    }

    pub fn bullets(&mut self, sentences: &[impl Deref<Target = str>]) {
        self.paragraph(
            &sentences.iter().map(|sentence| format!("- {}", prose(sentence))).collect::<Vec<_>>().join("\n"),
        );
    }

    pub fn table(&mut self, table: &Table, most_rows: usize) {
        let columns = table.filled_columns();
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let is_numeric = |index: &usize| table.rows.iter().any(|row| row.cells[*index].amount().is_some());
        let mut lines = vec![
            line(columns.iter().map(|index| escape(&table.columns[*index])).collect()),
            line(columns.iter().map(|index| if is_numeric(index) { "--:" } else { "---" }.into()).collect()),
        ];
        lines.extend(
            table
                .rows
                .iter()
                .take(most_rows)
                .map(|row| line(columns.iter().map(|index| cell(&row.cells[*index])).collect())),
        );
        self.paragraph(&if columns.is_empty() { "None.".into() } else { lines.join("\n") });
    }

    /// Charts are left out, and of alternatives only the first is written.
    pub fn blocks(&mut self, blocks: &[Block], most_rows: usize) {
        for block in blocks {
            match block {
                Block::Heading(title) => self.paragraph(&format!("### {}", escape(title))),
                Block::Text(text) => self.paragraph(&prose(text)),
                // Indented, because a fence could be closed from inside.
                Block::Command(command) => self.paragraph(
                    &command.split(['\n', '\r']).map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n"),
                ),
                Block::Absent(absence) => self.paragraph(&prose(&format!(
                    "{} {}",
                    absence.reason,
                    absence.remedy.as_deref().unwrap_or_default()
                ))),
                Block::Tiles(tiles) => self.bullets(
                    &tiles
                        .iter()
                        .map(|tile| format!("{}: {} ({})", tile.label, tile.value.text(), tile.note).replace(" ()", ""))
                        .collect::<Vec<_>>(),
                ),
                Block::Table(table) if !table.rows.is_empty() => {
                    self.paragraph(&format!("### {}", escape(&table.title)));
                    if !table.about.is_empty() {
                        self.paragraph(&prose(&table.about));
                    }
                    self.table(table, most_rows);
                }
                Block::Choice(options) => options.iter().take(1).for_each(|(_, blocks)| self.blocks(blocks, most_rows)),
                Block::Table(_) | Block::Bars(_) | Block::Plot(_) => {}
            }
        }
    }
}

/// Should escaping ever miss something, HTML still comes out as text, and links and images as their words.
pub fn to_html(markdown: &str) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::End(TagEnd::Link | TagEnd::Image) => None,
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_name_comes_back_from_a_table_as_the_same_text(text in r"[a<>|`\\*_\[\]()!&#;:/~=-][a <>|`\\*_\[\]()!&#;:/~=-]{0,12}a") {
            let markdown = format!("| x | y |\n| --- | --- |\n| {} | end |\n", name(&text));
            let mut cells = vec![String::new()];
            for event in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
                match event {
                    Event::Text(piece) | Event::Code(piece) => cells.last_mut().unwrap().push_str(&piece),
                    Event::End(TagEnd::TableCell) => cells.push(String::new()),
                    Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell) | Event::End(_) => {}
                    other => prop_assert!(false, "{other:?}"),
                }
            }
            prop_assert_eq!(&cells[2..4], [text, "end".into()]);
        }
    }

    #[test]
    fn the_preview_has_no_tags_or_links_of_the_texts_own() {
        let html = to_html("<script>x</script>\n\n![a](http://b) [c](javascript:d) <img src=e>");
        assert!(!html.contains("<script") && !html.contains("<img") && !html.contains("<a "), "{html}");
    }
}
