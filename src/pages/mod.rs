//! The report's pages, one file each.

pub mod answer;
mod barriers;
mod budget;
mod capture;
mod collectives;
mod common;
mod compare;
mod counters;
mod host;
mod idle;
mod kernels;
mod launches;
mod layers;
mod memory;
mod operators;
pub mod original_tables;
mod ranges;
pub mod replay;
mod roofline;
mod setup;
mod steps;
#[cfg(test)]
mod tests;
mod triage;
pub mod what_if;

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use self::original_tables::{
    MetricKey, MetricsTable, NcclPidKey, NcclRankKey, OverlapKey, PhaseSplitKey, PidKernelKey, PidRangeKey, PidSyncKey,
    RooflineKey, TimelineEventKey,
};
use crate::report::Report;
use crate::view::Block;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize, Deserialize)]
pub enum Page {
    Budget,
    Replay,
    Steps,
    Triage,
    Idle,
    Host,
    Kernels,
    Operators,
    Layers,
    Roofline,
    Collectives,
    Barriers,
    Launches,
    Memory,
    Ranges,
    Counters,
    Nvlink,
    Capture,
    Compare,
}

impl Page {
    pub fn blocks(self, report: &Report) -> Vec<Block> {
        let mut blocks = match self {
            Self::Budget => budget::page(report),
            Self::Replay => replay::page(report),
            Self::Steps => steps::page(report),
            Self::Triage => triage::page(report),
            Self::Idle => idle::page(report),
            Self::Host => host::page(report),
            Self::Kernels => kernels::page(report),
            Self::Operators => operators::page(report),
            Self::Layers => layers::page(report),
            Self::Roofline => roofline::page(report),
            Self::Collectives => collectives::page(report),
            Self::Barriers => barriers::page(report),
            Self::Launches => launches::page(report),
            Self::Memory => memory::page(report),
            Self::Ranges => ranges::page(report),
            Self::Counters => counters::page(report),
            Self::Nvlink => counters::nvlink_page(report),
            Self::Capture => capture::page(report),
            Self::Compare => compare::page(report),
        };
        if let Some(metrics) = &report.original_metrics {
            blocks.extend(self.original_tables().iter().map(|table| table.block(metrics)));
        }
        blocks
    }

    /// What the original tool wrote and our model has no place for. An imported report shows it as it stands.
    fn original_tables(self) -> &'static [&'static MetricsTable] {
        match self {
            Self::Idle => &[TimelineEventKey::TABLE, OverlapKey::TABLE],
            Self::Kernels => &[PidKernelKey::TABLE],
            Self::Collectives => &[NcclRankKey::TABLE, NcclPidKey::TABLE],
            Self::Barriers => &[PidSyncKey::TABLE],
            Self::Ranges => &[PidRangeKey::TABLE, PhaseSplitKey::TABLE],
            Self::Counters => &[RooflineKey::TABLE],
            _ => &[],
        }
    }
}
