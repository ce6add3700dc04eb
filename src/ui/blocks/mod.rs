//! Draws the blocks that a page is described in.

mod bars;
mod cell;
mod flame;
mod links;
mod plot;
mod table;

use leptos::prelude::*;

pub use self::links::Links;
pub use self::table::BriefTables;
use super::widgets::{self, prose};
use crate::view::{Alternative, Block, Tile};

pub fn draw(blocks: Vec<Block>, links: Links) -> AnyView {
    blocks.into_iter().map(|block| draw_block(block, links)).collect_view().into_any()
}

/// A chart or a table without data is left out.
fn draw_block(block: Block, links: Links) -> Option<AnyView> {
    Some(match block {
        Block::Heading(title) => view! { <h2 class="section">{title}</h2> }.into_any(),
        Block::Text(text) => view! { <p class="note">{prose(&text)}</p> }.into_any(),
        Block::Command(text) => widgets::command(&text),
        Block::Absent(absence) => widgets::absent(&absence.reason, absence.remedy.as_deref()),
        Block::Tiles(tiles) => {
            view! { <div class="tiles">{tiles.into_iter().map(draw_tile).collect_view()}</div> }.into_any()
        }
        Block::Bars(chart) => bars::draw(chart)?,
        Block::Plot(chart) => plot::draw(chart, links)?,
        Block::Flame(chart) => flame::draw(chart, links)?,
        Block::Table(table) => table::draw(table, links)?,
        Block::Choice(alternatives) => draw_choice(alternatives, links),
    })
}

fn draw_choice(alternatives: Vec<Alternative>, links: Links) -> AnyView {
    let names: Vec<_> = alternatives.iter().map(|alternative| alternative.name.clone()).collect();
    let remembered = links.chosen.and_then(|memory| names.iter().position(|name| memory.read_value().contains(name)));
    let chosen = RwSignal::new(remembered.unwrap_or(0));
    let switch = widgets::switch("Show", names.clone(), chosen);
    let shown = move || {
        let Alternative { name, blocks } = alternatives.get(chosen.get())?;
        // The page's other choices share this memory, so only the names of this one are replaced.
        if let Some(mut memory) = links.chosen.and_then(|memory| memory.try_write_value()) {
            memory.retain(|earlier| !names.contains(earlier));
            memory.push(name.clone());
        }
        Some(draw(blocks.clone(), links))
    };
    view! { <div class="controls">{switch}</div>{shown} }.into_any()
}

fn draw_tile(tile: Tile) -> impl IntoView {
    view! {
        <div class="card">
            <span>{tile.label}</span>
            <strong>{tile.value.text()}</strong>
            <span>{prose(&tile.note)}</span>
        </div>
    }
}
