//! What the capture holds, with the guide to a better one.

use leptos::prelude::*;

use super::guide::{self, GuideStart};
use super::report_page::timeline_links;
use crate::knowledge::capture::{Focus, focus_of};
use crate::pages::Page;
use crate::trace::TraceFormat;
use crate::ui::analyzer::Analyzer;
use crate::ui::blocks;
use crate::view::Block;
use crate::worker::messages::{Overview, ShowPage};

/// report.md has one script, for what is missing. Here the guide takes its place, and starts with the same choices.
pub fn page(analyzer: Analyzer, overview: &Overview) -> AnyView {
    let links = timeline_links(analyzer);
    let engine = overview.trace.engine;
    // Only Nsight Systems records all that can be missing, but it needs an NVIDIA GPU.
    let is_nvidia = overview.hardware.as_ref().is_some_and(|name| name.contains("NVIDIA") || name.contains("Tesla"));
    let format = if is_nvidia { TraceFormat::Nsight } else { overview.format.unwrap_or(TraceFormat::Nsight) };
    let answer = analyzer.fetch(ShowPage { page: Page::Capture });
    let content = move || {
        let mut before = answer.get()?;
        let script = before.iter().position(|block| matches!(block, Block::Command(_))).unwrap_or(before.len());
        let mut after = before.split_off(script).into_iter();
        before.pop_if(|block| matches!(block, Block::Heading(_)));
        let focus = match after.next() {
            Some(Block::Command(script)) => focus_of(&script),
            _ => Focus::BASICS,
        };
        let guide = guide::card("To capture what is missing", GuideStart { engine, format, focus });
        Some(view! { {blocks::draw(before, links)}{guide}{blocks::draw(after.collect(), links)} })
    };
    content.into_any()
}
