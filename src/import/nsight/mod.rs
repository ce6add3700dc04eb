//! Reads an Nsight Systems SQLite export. SQL only scans tables; joins happen later, in Rust.

mod columns;
mod counters;
mod events;
mod export;
mod interleave;
mod metadata;
mod payload;
mod query;
mod scan;
pub mod schema;
mod stacks;
mod strings;
mod syncs;
mod threads;
mod vfs;

use std::rc::Rc;

use self::events::RowImporter;
use self::export::OpenExport;
pub use self::vfs::Database;
use super::builder::ShardBuilder;
use super::shard::Shard;
use super::source::Source;
use crate::error::Problem;
use crate::text;

pub(super) fn import(
    source: Rc<dyn Source>,
    mut builder: ShardBuilder,
    progress: &dyn Fn(f64),
) -> Result<Shard, Problem> {
    let export = OpenExport::open(source)?;
    builder.file().schema = export.schema.describe();
    if let Some(promised) = export.database.cut_from {
        let size = text::bytes(export.database.source.size() as f64);
        let promised = text::bytes(promised as f64);
        builder.file().losses.push(format!("the file is cut short, at {size} of {promised}"));
    }
    metadata::read_settings(&export, builder.file());
    let mut importer = RowImporter::new(&export, &mut builder);
    let row_count = interleave::read_event_tables(&export, &mut importer, progress)?;
    let counters = importer.finish(&export);
    if let Some(problem) = export.database.read_failure() {
        return Err(problem);
    }
    if row_count == 0 && !builder.file().losses.is_empty() {
        return Err(Problem::Damaged(builder.file().losses.join("; ") + ", and no event is left"));
    }
    metadata::attach_hardware(&export, &mut builder, counters.finish());
    Ok(builder.finish())
}
