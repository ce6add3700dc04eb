//! The report's pages, one file each.

mod barriers;
mod budget;
mod capture;
mod collectives;
mod compare;
mod counters;
mod idle;
mod kernels;
mod launches;
mod memory;
pub mod original_tables;
mod ranges;
mod steps;
#[cfg(test)]
mod tests;
mod triage;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::original_tables::TABLES;
use crate::knowledge::kernel_names::short_name;
use crate::report::Report;
use crate::report::section::Section;
use crate::text::truncated;
use crate::trace::Ns;
use crate::view::{Block, Cell, Unit, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Page {
    Budget,
    Steps,
    Triage,
    Idle,
    Kernels,
    Collectives,
    Barriers,
    Launches,
    Memory,
    Ranges,
    Counters,
    Capture,
    Compare,
}

impl Page {
    pub const ALL: [Self; 13] = {
        use Page::*;
        [
            Budget,
            Steps,
            Triage,
            Idle,
            Kernels,
            Collectives,
            Barriers,
            Launches,
            Memory,
            Ranges,
            Counters,
            Capture,
            Compare,
        ]
    };

    pub fn blocks(self, report: &Report) -> Vec<Block> {
        let (mut blocks, original_tables): (_, &[&str]) = match self {
            Self::Budget => (budget::page(report), &[]),
            Self::Steps => (steps::page(report), &[]),
            Self::Triage => (triage::page(report), &[]),
            Self::Idle => (idle::page(report), &["stream_overlap", "timeline_events"]),
            Self::Kernels => (kernels::page(report), &["kernels_by_pid"]),
            Self::Collectives => (collectives::page(report), &["nccl_rank_skew", "nccl_by_pid"]),
            Self::Barriers => (barriers::page(report), &["sync_by_pid"]),
            Self::Launches => (launches::page(report), &[]),
            Self::Memory => (memory::page(report), &[]),
            Self::Ranges => (ranges::page(report), &["phase_split", "nvtx_by_pid"]),
            Self::Counters => (counters::page(report), &["roofline"]),
            Self::Capture => (capture::page(report), &[]),
            Self::Compare => (compare::page(report), &[]),
        };
        // What the original tool wrote and our model has no place for is shown as it stands.
        for (metrics, own) in
            report.original_metrics.iter().flat_map(|metrics| TABLES.iter().map(move |own| (metrics, own)))
        {
            if original_tables.contains(&own.name) {
                blocks.push(json_table(&format!("{}.csv", own.name), own.rows(metrics), own.columns()));
            }
        }
        blocks
    }
}

/// A table of rows of `metrics`, under their own keys.
pub fn json_table<'a>(title: &str, rows: &[Value], keys: impl IntoIterator<Item = &'a str>) -> Block {
    let cell = |key: &str, value: &Value| match value {
        Value::String(name) if key == "kernel_name" => kernel_cell(name),
        Value::String(name) => Cell::name(name),
        Value::Number(number) if number.is_f64() => {
            Cell::Text(format!("{:.*}", if key.contains("pct") { 1 } else { 3 }, number.as_f64().unwrap_or(0.0)))
        }
        Value::Null => Cell::Empty,
        other => Cell::Text(other.to_string()),
    };
    keys.into_iter().fold(table(title, "", rows), |table, key| table.column(key, |row| cell(key, &row[key]))).block()
}

fn with<T>(section: &Section<T>, blocks: impl FnOnce(&T) -> Vec<Block>) -> Vec<Block> {
    section.as_result().map_or_else(|absence| vec![absence.into()], blocks)
}

fn share(part: Ns, whole: Ns) -> Cell {
    Unit::Percent.of((whole > Ns::ZERO).then(|| part.pct_of(whole)))
}

fn id(number: Option<i64>) -> Cell {
    Unit::Id.of(number.map(|number| number as f64))
}

fn moment(time: Ns) -> Cell {
    Unit::Moment.of(time.as_f64())
}

/// Zero stands for "not recorded" in the original tool's reports.
fn unless_zero(time: Ns) -> Option<Ns> {
    Some(time).filter(|time| *time != Ns::ZERO)
}

/// A single alternative needs no switch.
fn choice(mut options: Vec<(String, Vec<Block>)>) -> Vec<Block> {
    if options.len() == 1 { options.remove(0).1 } else { vec![Block::Choice(options)] }
}

fn kernel_cell(name: &str) -> Cell {
    Cell::Name { short: truncated(&short_name(name), 100), full: name.into() }
}
