//! Asks the replay what fixes and speed-ups would gain together.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::workings::Workings;
use crate::error::Error;
use crate::knowledge::kernel_names::short_name;
use crate::pages::what_if::{self, ChangedRun};
use crate::replay::{Change, Share};
use crate::report::Report;
use crate::report::kernels::KernelRow;
use crate::text::{duration, truncated};
use crate::trace::{Category, Id, Trace, WorkName};
use crate::view::Block;

/// A smaller kernel changes nothing that three digits would show.
const LISTED_KERNELS: usize = 50;
const KERNEL_TITLE_CHARS: usize = 70;
const LEAST_FACTOR: f64 = 0.1;
const MOST_FACTOR: f64 = 1000.0;

/// What can be changed in one analysed run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Levers {
    pub fixes: Vec<FixLever>,
    pub targets: Vec<TargetLever>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixLever {
    /// An index into the report's findings.
    pub finding: usize,
    pub title: String,
    /// What the fix is taken to do, and what it gains by itself.
    pub gain: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetLever {
    pub target: SpeedTarget,
    pub title: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SpeedTarget {
    Host,
    Link,
    Category(Category),
    Kernel(WorkName),
}

/// How many times as fast something is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpeedFactor(f64);

impl SpeedFactor {
    /// Takes "2", "1.5" or "2x". The error is a sentence for the reader.
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.trim().trim_end_matches(['x', 'X', '×']).trim_end().parse() {
            Ok(factor) if (LEAST_FACTOR..=MOST_FACTOR).contains(&factor) => Ok(Self(factor)),
            _ => Err(format!("Give a number from {LEAST_FACTOR} to {MOST_FACTOR}, such as 1.5. Below 1 is slower.")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpeedUp {
    pub target: SpeedTarget,
    pub factor: SpeedFactor,
}

/// All that is supposed at once. Two speed-ups of the same work multiply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Supposition {
    /// Indices into the report's findings.
    pub fixes: Vec<usize>,
    pub speed_ups: Vec<SpeedUp>,
}

/// An analysed trace, to ask questions of.
pub struct WhatIf<'a> {
    pub trace: &'a Trace,
    pub report: &'a Report,
    pub workings: &'a Workings,
}

impl WhatIf<'_> {
    pub fn levers(&self) -> Levers {
        let diagnoses = self.workings.diagnoses.iter().enumerate();
        let fixes = diagnoses.filter(|(_, diagnosis)| !diagnosis.changes.is_empty()).map(|(finding, diagnosis)| {
            let gain = diagnosis.finding.gain.as_ref().map(ToString::to_string);
            FixLever { finding, title: diagnosis.finding.title.to_string(), gain }
        });
        Levers { fixes: fixes.collect(), targets: self.targets() }
    }

    /// Only what the run has is offered. A matched collective is its transfer, which the link stands for.
    fn targets(&self) -> Vec<TargetLever> {
        let analysis = &self.report.analysis;
        let lever = |target, title: &str| TargetLever { target, title: title.into() };
        let mut targets = vec![lever(SpeedTarget::Host, "The host")];
        if analysis.collectives.get().is_some_and(|collectives| collectives.instances > 0) {
            targets.push(lever(SpeedTarget::Link, "The link between GPUs"));
        }
        let mut categories: Vec<_> =
            analysis.kernels.rows(|all| &all.categories).iter().map(|row| row.category).collect();
        categories.retain(|category| *category != Category::Collective);
        if !analysis.kernels.rows(|all| &all.graphs).is_empty() && !categories.contains(&Category::Graph) {
            categories.push(Category::Graph);
        }
        if self.trace.gpus.iter().any(|gpu| !gpu.transfers.is_empty()) {
            categories.push(Category::Copy);
        }
        targets.extend(categories.into_iter().map(|category| lever(SpeedTarget::Category(category), category.title())));
        let kernels = analysis.kernels.rows(|all| &all.rows).iter().filter(|row| row.category != Category::Collective);
        targets.extend(kernels.take(LISTED_KERNELS).filter_map(|row| self.kernel_lever(row)));
        targets
    }

    /// The time tells apart kernels whose short names are the same.
    fn kernel_lever(&self, row: &KernelRow) -> Option<TargetLever> {
        let (name, _) = self.trace.work_names.iter().find(|(_, name)| row.name == *name)?;
        let time = duration(self.report.analysis.per_gpu(row.durations.tally.total_ns));
        let title = format!("{} ({time})", truncated(&short_name(&row.name), KERNEL_TITLE_CHARS));
        Some(TargetLever { target: SpeedTarget::Kernel(name), title })
    }

    pub fn blocks(&self, supposition: &Supposition) -> Result<Vec<Block>, Error> {
        let summary = self.report.analysis.replay.get().ok_or_else(no_replay)?;
        Ok(what_if::blocks(summary, self.report.window.span.duration(), &self.play(supposition)?))
    }

    fn play(&self, supposition: &Supposition) -> Result<ChangedRun, Error> {
        let replay = self.workings.replay.as_ref().ok_or_else(no_replay)?;
        let mut changes = Vec::new();
        for finding in &supposition.fixes {
            changes.extend_from_slice(&self.workings.diagnoses.get(*finding).ok_or_else(not_of_this_run)?.changes);
        }
        for speed_up in &supposition.speed_ups {
            changes.push(self.change_of(*speed_up)?);
        }
        Ok(ChangedRun {
            prediction: replay.predict(&changes),
            limit: replay.limit(&changes),
            path: replay.path_totals(&changes),
        })
    }

    fn change_of(&self, SpeedUp { target, factor: SpeedFactor(factor) }: SpeedUp) -> Result<Change, Error> {
        let share = factor.recip();
        Ok(match target {
            SpeedTarget::Host => Change::Host(share),
            SpeedTarget::Link => Change::Link(share),
            SpeedTarget::Category(category) => Change::Category(category, share),
            SpeedTarget::Kernel(name) if name.index() < self.trace.work_names.len() => {
                Change::Kernels(vec![name], Share::exactly(share))
            }
            SpeedTarget::Kernel(_) => return Err(not_of_this_run()),
        })
    }
}

fn no_replay() -> Error {
    Error::new("This run cannot be replayed, so nothing can be predicted.")
}

fn not_of_this_run() -> Error {
    Error::new("That choice was made for an earlier report. Choose again.")
}
