//! Estimates how much memory an export's events would take, and when in the capture they lie.

use std::rc::Rc;

use super::counters::SampledCounters;
use super::export::OpenExport;
use super::metadata;
use super::survey::{Surveyor, TableEnds};
use super::tables::EventTable;
use crate::error::Problem;
use crate::import::source::Source;
use crate::trace::Ns;

/// A table that is in order of time is then misjudged by about a thousandth of the whole.
const PROBES: f64 = if cfg!(test) { 200.0 } else { 1000.0 };

/// No table gives more memory than this for each byte of the file.
pub const MOST_BYTES_PER_FILE_BYTE: f64 = 4.0;

/// The memory that the events around one moment take.
#[derive(Clone, Copy)]
pub struct Weight {
    /// In the file's own time.
    pub time: Ns,
    pub bytes: f64,
}

pub struct Scales {
    surveyor: Surveyor,
    tables: Vec<(EventTable, TableEnds)>,
    /// The wall-clock moment at which the file's times are zero.
    pub epoch: Option<Ns>,
}

impl Scales {
    pub fn open(source: Rc<dyn Source>) -> Result<Self, Problem> {
        let export = OpenExport::open(source.clone())?;
        let surveyor = Surveyor::open(source)?;
        let all = EventTable::find_all(&export, &SampledCounters::read(&export));
        let with_ends = all.into_iter().filter_map(|table| surveyor.ends(&table).map(|ends| (table, ends)));
        Ok(Self { tables: with_ends.collect(), surveyor, epoch: metadata::read_start(&export).epoch })
    }

    /// Takes every id to have a row, which is so unless rows were deleted.
    pub fn most_bytes(&self) -> f64 {
        self.tables.iter().map(|(table, ends)| table.bytes_per_row * ends.id_count()).sum()
    }

    /// Probes each table at even steps, the heavier ones more often. `progress` is told the share that is done.
    pub fn weigh(&self, progress: &dyn Fn(f64)) -> Vec<Weight> {
        let mut weights = Vec::new();
        for (table, ends) in &self.tables {
            let count = (PROBES * table.bytes_per_row * ends.id_count() / self.most_bytes()).ceil() as usize;
            let step = ends.id_count() / count as f64;
            for index in 0..count {
                let id = ends.first.row_id.saturating_add((step * (index as f64 + 0.5)) as i64);
                if let Some(probe) = self.surveyor.probe(table, id)
                    && let Some(time) = probe.time
                {
                    weights.push(Weight { time, bytes: step * probe.density * table.bytes_per_row });
                }
                progress((weights.len() as f64 / PROBES).min(1.0));
            }
        }
        weights
    }
}
