//! Cells and blocks that several pages use.

use crate::knowledge::kernel_names::short_name;
use crate::report::Report;
use crate::report::section::Section;
use crate::text::truncated;
use crate::trace::Ns;
use crate::view::{Alternative, Block, Cell, MOST_NAME_CHARS, Unit};

/// A row that adds up to less says nothing: the clocks of host and GPU disagree by more.
pub const NOISE: Ns = Ns(1000);

/// Draws a section, or says why it is absent.
pub fn blocks_of<T>(section: &Section<T>, draw: impl FnOnce(&T) -> Vec<Block>) -> Vec<Block> {
    match section {
        Section::Present(answer) => draw(answer),
        Section::Absent(absence) => vec![absence.into()],
    }
}

/// A single alternative needs no switch.
pub fn choice(mut alternatives: Vec<Alternative>) -> Vec<Block> {
    if alternatives.len() == 1 {
        return alternatives.remove(0).blocks;
    }
    vec![Block::Choice(alternatives)]
}

pub fn share(part: Ns, whole: Ns) -> Cell {
    if whole > Ns::ZERO { Unit::Percent.of(part.pct_of(whole)) } else { Cell::Empty }
}

pub fn id(number: Option<i64>) -> Cell {
    Unit::Id.of(number.map(|number| number as f64))
}

pub fn moment(time: Ns) -> Cell {
    Unit::Moment.of(time.as_f64())
}

/// Zero stands for "not recorded" in the original tool's reports.
pub fn unless_zero(time: Ns) -> Option<Ns> {
    if time == Ns::ZERO { None } else { Some(time) }
}

pub fn kernel_cell(name: &str) -> Cell {
    Cell::Name { short: truncated(&short_name(name), MOST_NAME_CHARS), full: name.into() }
}

/// Adds to a caption that its times are sums over GPUs, where there are several.
pub fn summed(report: &Report, caption: &str) -> String {
    if report.analysis.gpus.len() > 1 {
        format!("{caption} Summed over GPUs.").trim_start().into()
    } else {
        caption.into()
    }
}

/// A process is known by its GPU, where it has exactly one.
pub fn process_name(report: &Report, pid: i64) -> String {
    let mut gpus = report.analysis.gpus.iter().filter(|gpu| gpu.pid == Some(pid));
    match (gpus.next(), gpus.next()) {
        (Some(gpu), None) => format!("{}, pid {pid}", gpu.label),
        _ => format!("Process {pid}"),
    }
}
