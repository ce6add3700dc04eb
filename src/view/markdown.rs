//! Writes Markdown in which text from a trace stays text, and renders it for the preview.

use std::ops::Deref;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::blocks::{Block, Tile};
use super::cells::Cell;
use super::tables::Table;
use crate::text::{counted, pieces};

/// Escapes text so that no renderer takes it for HTML, a link, emphasis or a table's edge.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut letters = text.chars().peekable();
    let mut previous = None;
    while let Some(letter) = letters.next() {
        let next = letters.peek().copied();
        let is_inside_word = previous.is_some_and(char::is_alphanumeric) && next.is_some_and(char::is_alphanumeric);
        // At the start of a line, some signs open a heading or a list, unless they belong to a number.
        let may_open_block = previous.is_none() && !next.is_some_and(|next| next.is_ascii_digit());
        match letter {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '|' => escaped.push_str("&#124;"),
            '_' if is_inside_word => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' | '@' => escaped.extend(['\\', letter]),
            '#' | '-' | '+' | '=' if may_open_block => escaped.extend(['\\', letter]),
            _ if letter.is_control() => escaped.push(' '),
            _ => escaped.push(letter),
        }
        previous = Some(letter);
    }
    // Some renderers make links of bare addresses.
    escaped.replace("://", "&#58;//").replace("www.", "www&#46;")
}

/// Writes a name as code where that is safe in every renderer, and otherwise as escaped text.
pub fn name(text: &str) -> String {
    let is_plain = !text.trim().is_empty()
        && !text.contains("](")
        && !text.contains(|letter: char| "<>|`\\&".contains(letter) || letter.is_control());
    if is_plain { format!("`{text}`") } else { escape(text) }
}

/// Writes a sentence that has names between backticks.
pub fn prose(sentence: &str) -> String {
    pieces(sentence).map(|piece| if piece.is_quoted { name(piece.text) } else { escape(piece.text) }).collect()
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Name { short, .. } => name(short),
        Cell::Prose(text) => prose(text),
        other => escape(&other.text()),
    }
}

fn table_line(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
}

/// Numbers are aligned to the right.
fn alignment(table: &Table, column: usize) -> &'static str {
    if table.is_numeric(column) { "--:" } else { "---" }
}

fn tile_sentence(tile: &Tile) -> String {
    let figure = format!("{}: {}", tile.label, tile.value.text());
    if tile.note.is_empty() { figure } else { format!("{figure} ({})", tile.note) }
}

fn is_untitled(block: &Block) -> bool {
    matches!(block, Block::Text(_) | Block::Command(_) | Block::Absent(_) | Block::Tiles(_))
}

#[derive(Default)]
pub struct Document(pub String);

impl Document {
    /// Adds Markdown as it is, so any text in it must already be escaped.
    pub fn paragraph(&mut self, markdown: &str) {
        self.0 += markdown;
        self.0 += "\n\n";
    }

    pub fn bullets(&mut self, sentences: &[impl Deref<Target = str>]) {
        let lines: Vec<_> = sentences.iter().map(|sentence| format!("- {}", prose(sentence))).collect();
        self.paragraph(&lines.join("\n"));
    }

    /// Columns that are empty in every row are left out.
    pub fn table(&mut self, table: &Table, most_rows: usize) {
        let columns = table.filled_columns();
        if columns.is_empty() {
            self.paragraph("None.");
            return;
        }
        let mut lines = vec![
            table_line(columns.iter().map(|column| escape(&table.columns[*column]))),
            table_line(columns.iter().map(|column| alignment(table, *column).into())),
        ];
        for row in table.rows.iter().take(most_rows) {
            lines.push(table_line(columns.iter().map(|column| cell(&row.cells[*column]))));
        }
        self.paragraph(&lines.join("\n"));
        if let Some(note) = table.note_of_cut(most_rows) {
            self.paragraph(&prose(&note));
        }
    }

    /// Charts are left out, and of alternatives only the first is written.
    pub fn blocks(&mut self, blocks: &[Block], most_rows: usize) {
        for (index, block) in blocks.iter().enumerate() {
            match block {
                // Charts and tables have titles of their own.
                Block::Heading(title) if blocks.get(index + 1).is_some_and(is_untitled) => self.subheading(title),
                Block::Text(text) => self.paragraph(&prose(text)),
                Block::Command(command) => self.code(command),
                Block::Absent(absence) => {
                    let remedy = absence.remedy.as_deref().unwrap_or_default();
                    self.paragraph(&prose(&format!("{} {remedy}", absence.reason)));
                }
                Block::Tiles(tiles) => self.bullets(&tiles.iter().map(tile_sentence).collect::<Vec<_>>()),
                Block::Table(table) if !table.rows.is_empty() => {
                    self.subheading(&table.title);
                    if !table.about.is_empty() {
                        self.paragraph(&prose(&table.about));
                    }
                    self.table(table, most_rows);
                }
                Block::Choice(options) => {
                    if let Some(first) = options.first() {
                        self.blocks(&first.blocks, most_rows);
                        let others = counted(options.len() as u64 - 1, "other view");
                        self.paragraph(&escape(&format!(
                            "The above is for “{}”. Open report.json in Stallscope for {others}.",
                            first.name
                        )));
                    }
                }
                Block::Heading(_) | Block::Table(_) | Block::Bars(_) | Block::Plot(_) | Block::Flame(_) => {}
            }
        }
    }

    /// Takes words of our own, which are not escaped.
    pub fn heading(&mut self, title: &str) {
        self.paragraph(&format!("## {title}"));
    }

    pub fn subheading(&mut self, title: &str) {
        self.paragraph(&format!("### {}", escape(title)));
    }

    /// Code is indented, because a fence could be closed from inside.
    fn code(&mut self, code: &str) {
        let lines: Vec<_> = code.split(['\n', '\r']).map(|line| format!("    {line}")).collect();
        self.paragraph(&lines.join("\n"));
    }

    /// The text, ending in one line break.
    pub fn finish(self) -> String {
        format!("{}\n", self.0.trim_end())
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

    const AWKWARD_NAME: &str = r"[a<>|`\\*_\[\]()!&#;:/~=-][a <>|`\\*_\[\]()!&#;:/~=-]{0,12}a";

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_name_comes_back_from_a_table_as_the_same_text(text in AWKWARD_NAME) {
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
