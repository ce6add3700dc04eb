//! Limits on input, set far above real use. docs/files.md lists them.

use crate::error::Problem;

/// How deep archives may lie inside archives.
pub const ARCHIVE_DEPTH: u32 = 4;
pub const ARCHIVE_ENTRIES: usize = 10_000;
/// Traces deflate 10 to 40 times; deflate itself can reach 1,032.
pub const EXPANSION: u64 = 400;
/// Below this, any expansion is harmless.
pub const FREE_EXPANSION_BYTES: u64 = 64 << 20;
pub const INFLATED_BYTES: u64 = 64 << 30;
/// The size of one event, or of one value beside the events.
pub const JSON_VALUE_BYTES: usize = 64 << 20;
pub const JSON_DEPTH: usize = 128;
pub const REPORT_BYTES: usize = 256 << 20;
pub const GPUS: usize = 4096;
/// Longer names are cut. Real kernel names reach about 20,000 characters.
pub const NAME_CHARS: usize = 65_536;
/// Distinct pairs of an operator and its inputs, in one file.
pub const SIGNATURES: usize = 100_000;
/// JavaScript's numbers are exact up to twice this: 52 days either side of the origin.
pub const TIME_NS: i64 = 1 << 52;

pub fn check_gpus(count: usize) -> Result<(), Problem> {
    if count > GPUS {
        return Err(Problem::OverLimit(format!("it has more than {GPUS} GPUs; drop fewer ranks")));
    }
    Ok(())
}
