//! From dropped files to one `Trace`.
//!
//! `reading` hands each file to the importer of its format, which fills a `Shard` of its own. A file that turns out to be
//! no trace therefore leaves nothing behind. `assemble` then makes one run of the shards.

mod archive;
mod assemble;
mod builder;
mod cache;
mod clocks;
mod contents;
mod context;
mod found;
mod gpu_clock;
pub mod limits;
mod link;
mod merge;
mod meter;
pub mod nsight;
mod open;
pub mod privacy;
mod readers;
mod reading;
mod runs;
mod shard;
mod shift;
mod signatures;
mod sniff;
mod source;
mod stages;
mod stretch;
#[cfg(test)]
mod tests;
mod torch;
pub mod unicode;

use std::cell::Cell;

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};

pub use self::cache::Loaded;
pub use self::contents::FailedFile;
pub use self::found::Imported;
pub use self::readers::{Delivery, LastExport, ReadJob, ReadTask, Readers};
use self::reading::Reading;
pub use self::runs::FoundRun;
pub use self::source::{Host, Input, Quiet, Source, Spool};
pub use self::stretch::ReadStretch;
use crate::error::Error;
use crate::trace::Ns;

/// The shares of the whole job that are done when the files are read, and when they are one trace.
const READING: f64 = 0.6;
pub const IMPORTING: f64 = 0.68;

/// What to take from the files.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ImportChoice {
    /// Where the files hold several runs, this counts from the earliest. Without it, the latest is opened.
    pub run: Option<usize>,
    /// How much memory the events and their analysis may take. Without a limit, everything is read.
    pub room_bytes: Option<u64>,
    /// Where to begin, if not everything fits. Without it, the longest stretch is read.
    pub stretch_start: Option<Ns>,
}

/// Without `readers`, this is ready at its first poll.
pub async fn import(
    inputs: &[Input],
    choice: ImportChoice,
    host: &dyn Host,
    readers: Option<&dyn Readers>,
) -> Result<Imported, Error> {
    let mut inputs: Vec<_> = inputs.iter().filter(|input| !archive::is_clutter(&input.name)).collect();
    inputs.sort_by_key(|input| &input.name);
    let total_bytes = inputs.iter().map(|input| input.source.size()).sum::<u64>().max(1) as f64;
    let reading = Reading { host, readers, weight_of_byte: READING / total_bytes, done: Cell::new(0.0) };
    let found = reading.read(&inputs, choice.room_bytes, choice.stretch_start).await;
    if let Some(readers) = readers {
        readers.dismiss();
    }
    let progress = |done: f64| host.progress("Linking kernels to launches", READING + (IMPORTING - READING) * done);
    progress(0.0);
    found.conclude(inputs.first().map_or("The folder", |input| &input.name), choice.run, &progress)
}

/// Reads with no other worker.
pub fn import_alone(inputs: &[Input], choice: ImportChoice, host: &dyn Host) -> Result<Imported, Error> {
    import(inputs, choice, host, None).now_or_never().unwrap_or_else(|| Err(Error::new("Reading did not finish.")))
}

/// The `schema` section of report.json for a trace that has no tables.
pub fn empty_schema() -> serde_json::Value {
    nsight::schema::Schema { tables: Vec::new() }.describe()
}
