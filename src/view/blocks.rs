//! The pieces that a page is a list of.

use serde::{Deserialize, Serialize};

use super::cells::Cell;
use super::charts::{Bars, Plot};
use super::flame::Flame;
use super::tables::Table;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Block {
    Heading(String),
    /// Sentences, with any names between backticks.
    Text(String),
    Command(String),
    Absent(Unavailable),
    Tiles(Vec<Tile>),
    Bars(Bars),
    Plot(Plot),
    Flame(Flame),
    Table(Table),
    /// Alternatives, of which the reader sees one at a time.
    Choice(Vec<Alternative>),
}

/// The blocks, with those of every alternative in the place of each choice.
pub fn unfolded(blocks: &[Block]) -> Vec<&Block> {
    let mut all = Vec::new();
    for block in blocks {
        match block {
            Block::Choice(options) => all.extend(options.iter().flat_map(|option| unfolded(&option.blocks))),
            other => all.push(other),
        }
    }
    all
}

/// One of the things that a reader can switch between.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alternative {
    pub name: String,
    pub blocks: Vec<Block>,
}

impl Alternative {
    pub fn new(name: impl Into<String>, blocks: Vec<Block>) -> Self {
        Self { name: name.into(), blocks }
    }
}

/// Why something cannot be shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unavailable {
    pub reason: String,
    /// What would supply it: a sentence with the flag between backticks.
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tile {
    pub label: String,
    pub value: Cell,
    pub note: String,
}

pub fn tile(label: &str, value: impl Into<Cell>, note: impl Into<String>) -> Tile {
    Tile { label: label.into(), value: value.into(), note: note.into() }
}
