//! Reads an Nsight Systems SQLite export. SQL only scans tables; joins happen later, in Rust.

mod columns;
mod copies;
mod counters;
mod cursor;
mod events;
mod export;
mod feed;
mod metadata;
mod packed;
mod part;
mod payload;
mod query;
mod repeats;
mod scan;
pub mod schema;
mod shapes;
mod split;
mod stacks;
mod strings;
mod survey;
mod syncs;
mod tables;
mod threads;
mod turn;
mod vfs;
mod weight;

use std::rc::Rc;

use self::events::RowImporter;
use self::export::OpenExport;
pub use self::part::{ExportPart, PartReader};
use self::split::Parts;
use self::survey::Surveyor;
use self::tables::EventTable;
pub use self::turn::RowBatch;
pub use self::vfs::Database;
pub use self::weight::{MOST_BYTES_PER_FILE_BYTE, Scales, Weight};
use super::builder::ShardBuilder;
use super::shard::Shard;
use super::source::Source;
use crate::error::Problem;
use crate::text;
use crate::trace::{Defect, Span};

/// Takes the rows of an export's parts, which must come in order.
pub(super) struct ExportImporter {
    export: OpenExport,
    rows: RowImporter,
    tables: Vec<Rc<EventTable>>,
    /// For each of `tables`.
    progress: Vec<TableProgress>,
}

#[derive(Clone, Default)]
struct TableProgress {
    rows_read: u64,
    has_broken_off: bool,
}

impl ExportImporter {
    /// With a `stretch`, which is in the file's own time, only the events in it are read.
    #[inline(never)]
    pub fn open(source: Rc<dyn Source>, mut builder: ShardBuilder, stretch: Option<Span>) -> Result<Self, Problem> {
        let export = OpenExport::open(source)?;
        builder.file().schema = export.schema.describe();
        if let Some(promised) = export.database.cut_from {
            let size = text::bytes(export.database.source.size() as f64);
            let promised = text::bytes(promised as f64);
            builder.file().losses.push(format!("the file is cut short, at {size} of {promised}"));
        }
        metadata::read_settings(&export, builder.file());
        let rows = RowImporter::new(&export, builder);
        let mut tables = EventTable::find_all(&export, &rows.counters);
        if let Some(stretch) = stretch {
            for table in &mut tables {
                table.keep_to(stretch);
            }
        }
        let progress = vec![TableProgress::default(); tables.len()];
        Ok(Self { export, rows, progress, tables: tables.into_iter().map(Rc::new).collect() })
    }

    pub fn parts(&self, source: Rc<dyn Source>) -> Result<Parts, Problem> {
        let size = source.size();
        Ok(Parts::new(Surveyor::open(source)?, &self.tables, size))
    }

    #[inline(never)]
    pub fn add(&mut self, batch: RowBatch) -> Result<(), Problem> {
        let Some((table, progress)) = self.tables.iter().zip(&mut self.progress).nth(batch.table) else {
            return Ok(());
        };
        // A later part may find rows beyond the damage, but the hole before them would pass for idle time.
        if progress.has_broken_off {
            return Ok(());
        }
        self.rows.add_all(&table.columns, &batch);
        progress.rows_read += batch.count;
        if batch.breaks_off {
            progress.has_broken_off = true;
            let loss = format!("{} breaks off after {}", table.name, text::counted(progress.rows_read, "row"));
            self.rows.builder.file().losses.push(loss);
        }
        self.rows.builder.check_limits()
    }

    #[inline(never)]
    pub fn finish(self) -> Result<Shard, Problem> {
        let Self { export, rows, progress, .. } = self;
        let mut builder = rows.finish(&export);
        if let Some(problem) = export.database.read_failure() {
            return Err(problem);
        }
        if progress.iter().all(|table| table.rows_read == 0) && !builder.file().losses.is_empty() {
            return Err(Problem::Damaged(builder.file().losses.join("; ") + ", and no event is left"));
        }
        if export.query(schema::STRINGS).is_none()
            && builder.trace().defects.iter().any(|(defect, _)| defect == Defect::LostName)
        {
            let caveat = format!(
                "{} has no table `StringIds`, so its kernels and calls have no names, and nothing can be told by them. \
                 Export it again with all its tables.",
                text::quoted(&builder.file().name)
            );
            builder.trace().caveats.push(caveat);
        }
        Ok(builder.finish())
    }
}
