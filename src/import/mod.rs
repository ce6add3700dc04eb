//! From dropped files to one `Trace`.
//!
//! `open` unpacks each file and hands it to the importer of its format, which fills a `Shard` of its own. A file that
//! turns out to be no trace therefore leaves nothing behind. `assemble` then makes one run of the shards.

mod archive;
mod assemble;
mod builder;
mod clocks;
mod found;
mod gpu_clock;
pub mod limits;
mod link;
mod merge;
mod meter;
pub mod nsight;
mod open;
pub mod privacy;
mod shard;
mod shift;
mod sniff;
mod source;
mod stages;
#[cfg(test)]
mod tests;
mod torch;
pub mod unicode;

use self::found::Found;
pub use self::found::Imported;
pub use self::source::{Host, Input, Quiet, Source, Spool};
use crate::error::Error;

/// The share of the whole job that reading takes.
pub const READING: f64 = 0.8;

pub fn import(inputs: &[Input], host: &dyn Host) -> Result<Imported, Error> {
    let mut inputs: Vec<_> = inputs.iter().filter(|input| !archive::is_clutter(&input.name)).collect();
    inputs.sort_by_key(|input| &input.name);
    let total_bytes = inputs.iter().map(|input| input.source.size()).sum::<u64>().max(1) as f64;
    let mut bytes_before = 0.0;
    let mut found = Found::default();
    for input in &inputs {
        let bytes = input.source.size() as f64;
        let stage = format!("Reading {}", privacy::file_name(&input.name));
        let progress = |done: f64| host.progress(&stage, READING * (bytes_before + bytes * done) / total_bytes);
        open::open_input(input, host, &progress, &mut found);
        bytes_before += bytes;
    }
    host.progress("Linking kernels to launches", READING);
    found.conclude(inputs.first().map_or("The folder", |input| &input.name))
}

/// The `schema` section of report.json for a trace that has no tables.
pub fn empty_schema() -> serde_json::Value {
    nsight::schema::Schema { tables: Vec::new() }.describe()
}
