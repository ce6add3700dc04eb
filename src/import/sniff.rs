//! Tells what a file is by its first bytes. Its name is never trusted.

use crate::error::Problem;

/// Enough to see a tar header.
pub const HEAD_BYTES: usize = 512;

#[derive(Debug, PartialEq)]
pub enum Content {
    Sqlite,
    Json,
    Gzip,
    Zip,
    Tar,
}

pub fn sniff(head: &[u8], name: &str) -> Result<Content, Problem> {
    let starts = |magic: &[u8]| head.starts_with(magic);
    // JSON starts with an ASCII bracket in every encoding, once byte-order marks and UTF-16's zeros are set aside.
    let first = head.iter().find(|byte| !b" \t\r\n\0\xef\xbb\xbf\xff\xfe".contains(byte));
    let is_text = head.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace());
    match () {
        () if head.is_empty() => Err(Problem::Empty),
        () if starts(b"SQLite format 3\0") => Ok(Content::Sqlite),
        () if starts(b"\x1f\x8b") => Ok(Content::Gzip),
        () if starts(b"PK\x03\x04") || starts(b"PK\x05\x06") => Ok(Content::Zip),
        () if head.get(257..262) == Some(b"ustar") => Ok(Content::Tar),
        () if starts(b"NVIDIA Tegra Profiler Report") => Err(Problem::NsightReport),
        () if starts(&[0; 16]) => Err(Problem::ZeroedHeader),
        () if matches!(first, Some(b'{' | b'[')) => Ok(Content::Json),
        () if starts(b"version https://git-lfs") => Err(Problem::LfsPointer),
        () if starts(b"\x28\xb5\x2f\xfd") => Err(Problem::Compression("zstd")),
        () if starts(b"\xfd7zXZ") => Err(Problem::Compression("xz")),
        () if starts(b"BZh") => Err(Problem::Compression("bzip2")),
        () if starts(b"7z\xbc\xaf") => Err(Problem::Compression("7-Zip")),
        () if starts(b"NVR\0") => Err(Problem::Foreign("an Nsight Compute report")),
        () if starts(b"\x89PNG") || starts(b"\xff\xd8\xff") => Err(Problem::Foreign("an image")),
        () if starts(b"%PDF") => Err(Problem::Foreign("a PDF")),
        () if starts(b"\x89HDF") || starts(b"PAR1") || starts(b"ARROW") => {
            Err(Problem::Foreign("an HDF5, Parquet or Arrow export"))
        }
        // Only a hint for content that is otherwise unknown: NVIDIA does not document the header.
        () if name.ends_with(".nsys-rep") || name.ends_with(".qdrep") => Err(Problem::NsightReport),
        () if first == Some(&b'<') => Err(Problem::Foreign("a web page or XML (a failed download, perhaps)")),
        () if is_text => Err(Problem::Foreign("plain text")),
        () => Err(Problem::Foreign("binary data of an unknown kind")),
    }
}
