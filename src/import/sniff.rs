//! Tells what a file is by its first bytes. Its name is only a last hint for an error message.

use super::unicode;
use crate::error::Problem;
use crate::trace::TraceFormat;

/// Enough to see a tar header.
pub const HEAD_BYTES: usize = 512;

/// Where a tar header says `ustar`.
const TAR_MAGIC_OFFSET: usize = 257;

#[derive(Debug, PartialEq)]
pub enum Sniffed {
    /// What that format's importer should look at. JSON may still turn out to be a saved report.
    Trace(TraceFormat),
    Gzip,
    Zip,
    Tar,
}

pub fn sniff(head: &[u8], name: &str) -> Result<Sniffed, Problem> {
    if head.starts_with(b"SQLite format 3\0") {
        Ok(Sniffed::Trace(TraceFormat::Nsight))
    } else if head.starts_with(b"\x1f\x8b") {
        Ok(Sniffed::Gzip)
    } else if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
        Ok(Sniffed::Zip)
    } else if head.get(TAR_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar")) {
        Ok(Sniffed::Tar)
    } else if is_json(head) {
        Ok(Sniffed::Trace(TraceFormat::Pytorch))
    } else {
        Err(diagnose(head, name))
    }
}

/// A trace that is an array holds objects. A log may begin with `[INFO]` or with a time in brackets.
fn is_json(head: &[u8]) -> bool {
    let text = unicode::decode(head);
    let text = text.trim_ascii_start();
    match text.strip_prefix('[') {
        Some(rest) => matches!(rest.trim_ascii_start().chars().next(), None | Some('{' | '[' | ']')),
        None => text.starts_with('{'),
    }
}

fn first_letter(head: &[u8]) -> Option<char> {
    unicode::decode(head).trim_ascii_start().chars().next()
}

/// Says what a file that cannot be opened is instead.
fn diagnose(head: &[u8], name: &str) -> Problem {
    const IMAGE: &str = "an image";
    const OTHER_EXPORT: &str = "an HDF5, Parquet or Arrow export";
    let by_magic: [(&[u8], Problem); 14] = [
        (b"NVIDIA Tegra Profiler Report", Problem::NsightReport),
        (&[0; 16], Problem::ZeroedHeader),
        (b"version https://git-lfs", Problem::LfsPointer),
        (b"\x28\xb5\x2f\xfd", Problem::Compression("zstd")),
        (b"\xfd7zXZ", Problem::Compression("xz")),
        (b"BZh", Problem::Compression("bzip2")),
        (b"7z\xbc\xaf", Problem::Compression("7-Zip")),
        (b"NVR\0", Problem::Foreign("an Nsight Compute report")),
        (b"\x89PNG", Problem::Foreign(IMAGE)),
        (b"\xff\xd8\xff", Problem::Foreign(IMAGE)),
        (b"%PDF", Problem::Foreign("a PDF")),
        (b"\x89HDF", Problem::Foreign(OTHER_EXPORT)),
        (b"PAR1", Problem::Foreign(OTHER_EXPORT)),
        (b"ARROW", Problem::Foreign(OTHER_EXPORT)),
    ];
    if head.is_empty() {
        Problem::Empty
    } else if let Some((_, problem)) = by_magic.into_iter().find(|(magic, _)| head.starts_with(magic)) {
        problem
    } else if name.ends_with(".nsys-rep") || name.ends_with(".qdrep") {
        // NVIDIA does not document the header, so it may differ from the one above.
        Problem::NsightReport
    } else if first_letter(head) == Some('<') {
        Problem::Foreign("a web page or XML (a failed download, perhaps)")
    } else if head.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace()) {
        Problem::Foreign("plain text")
    } else {
        Problem::Foreign("binary data of an unknown kind")
    }
}
