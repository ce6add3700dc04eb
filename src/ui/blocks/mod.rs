//! Draws the blocks that a page is described in.

mod bars;
mod plot;
pub mod scale;
mod table;

use leptos::prelude::*;

use super::widgets;
use super::widgets::{prose, swatch};
use crate::trace::Span;
use crate::view::{Block, Cell, Pick, Tile};

/// What clicking a row or a point does.
#[derive(Clone, Copy, Default)]
pub struct Links {
    pub place: Option<Callback<Span>>,
    /// With the key of a `Pick`.
    pub pick: Option<Callback<String>>,
    /// The keys that are picked. They are kept apart from the blocks, so that a pick redraws no table.
    pub picked: Option<Memo<Vec<String>>>,
    /// The alternatives that the reader chose, where they should outlast a redrawing.
    pub chosen: Option<StoredValue<Vec<String>>>,
}

impl Links {
    fn is_picked(self, pick: Option<&Pick>) -> bool {
        self.picked.zip(pick).is_some_and(|(picked, pick)| picked.with(|keys| keys.contains(&pick.key)))
    }
}

pub fn draw(blocks: Vec<Block>, links: Links) -> AnyView {
    blocks.into_iter().map(|own| block(own, links)).collect_view().into_any()
}

fn block(block: Block, links: Links) -> Option<AnyView> {
    Some(match block {
        Block::Heading(title) => view! { <h2 class="section">{title}</h2> }.into_any(),
        Block::Text(text) => view! { <p class="note">{prose(&text)}</p> }.into_any(),
        Block::Command(text) => widgets::command(&text),
        Block::Absent(absence) => widgets::absent(&absence.reason, absence.remedy.as_deref()),
        Block::Tiles(tiles) => {
            view! { <div class="tiles">{tiles.into_iter().map(tile).collect_view()}</div> }.into_any()
        }
        Block::Bars(own) => bars::draw(own)?,
        Block::Plot(own) => plot::draw(own, links)?,
        Block::Table(own) => table::draw(own, links)?,
        Block::Choice(options) => choice(options, links),
    })
}

fn choice(options: Vec<(String, Vec<Block>)>, links: Links) -> AnyView {
    let names = Vec::from_iter(options.iter().map(|(name, _)| name.clone()));
    let earlier = links.chosen.and_then(|all| names.iter().position(|name| all.read_value().contains(name)));
    let chosen = RwSignal::new(earlier.unwrap_or(0));
    let shown = move || {
        let (name, blocks) = options.get(chosen.get())?;
        if let Some(mut all) = links.chosen.and_then(|all| all.try_write_value()) {
            all.retain(|own| options.iter().all(|option| option.0 != *own));
            all.push(name.clone());
        }
        Some(draw(blocks.clone(), links))
    };
    view! { <div class="controls">{widgets::switch("Show", names, chosen)}</div>{shown} }.into_any()
}

fn tile(tile: Tile) -> impl IntoView {
    view! { <div class="card"><span>{tile.label}</span><strong>{tile.value.text()}</strong><span>{prose(&tile.note)}</span></div> }
}

fn cell(cell: &Cell) -> AnyView {
    match cell {
        Cell::Prose(text) => prose(text),
        Cell::Name { short, full } => view! { <span class="name" title=full.clone()>{short.clone()}</span> }.into_any(),
        Cell::Tag(text, tone) => view! { {swatch(tone)}{text.clone()} }.into_any(),
        Cell::Empty | Cell::Text(_) | Cell::Amount(..) => cell.text().into_any(),
    }
}
