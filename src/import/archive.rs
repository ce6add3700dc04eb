//! Opens gzip, zip and tar, within limits, and keeps what is whole when one is cut short.

use std::cell::Cell;
use std::io::{self, Read, Seek};

use zip::CompressionMethod;

use super::limits;
use crate::error::Problem;

/// How much one dropped file may still inflate to, however its archives nest.
pub struct Allowance {
    bytes_left: Cell<u64>,
    was_cut: Cell<bool>,
}

impl Allowance {
    pub fn for_size(size: u64) -> Self {
        let most = size.saturating_mul(limits::EXPANSION).clamp(limits::FREE_EXPANSION_BYTES, limits::INFLATED_BYTES);
        Self { bytes_left: Cell::new(most), was_cut: Cell::new(false) }
    }

    /// Whether a compressed stream or an archive broke off.
    pub fn was_cut(&self) -> bool {
        self.was_cut.get()
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        let Some(bytes_left) = self.bytes_left.get().checked_sub(bytes) else {
            let message = format!(
                "it inflates to more than {} times its size, or to more than {} GiB; unpack it first",
                limits::EXPANSION,
                limits::INFLATED_BYTES >> 30
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        };
        self.bytes_left.set(bytes_left);
        Ok(())
    }
}

/// A decompressor whose damage reads as the end of the file.
pub struct Inflating<'a, R> {
    pub stream: R,
    pub allowance: &'a Allowance,
}

impl<R: Read> Read for Inflating<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        let count = match self.stream.read(buffer) {
            Err(error) if matches!(error.kind(), InvalidData | InvalidInput | UnexpectedEof) => {
                self.allowance.was_cut.set(true);
                0
            }
            other => other?,
        };
        self.allowance.spend(count as u64)?;
        Ok(count)
    }
}

/// Takes the name and the bytes of one file of an archive.
type Visit<'a> = &'a mut dyn FnMut(&str, &mut dyn Read);

fn too_many() -> Problem {
    Problem::OverLimit(format!("it holds more than {} files", limits::ARCHIVE_ENTRIES))
}

/// Whether this is one of the files that macOS adds to archives and folders.
pub fn is_clutter(path: &str) -> bool {
    path.split('/').any(|part| part == "__MACOSX" || part == ".DS_Store" || part.starts_with("._"))
}

pub fn each_in_zip(zip: impl Read + Seek, allowance: &Allowance, visit: Visit) -> Result<(), Problem> {
    let damaged = |error| match error {
        zip::result::ZipError::Io(error) => Problem::from(error),
        error => Problem::Damaged(format!("the zip reader says \"{error}\"")),
    };
    let mut archive = zip::ZipArchive::new(zip).map_err(damaged)?;
    if archive.len() > limits::ARCHIVE_ENTRIES {
        return Err(too_many());
    }
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        match entry.compression() {
            _ if entry.encrypted() => return Err(Problem::Encrypted),
            CompressionMethod::STORE | CompressionMethod::DEFLATE => drop(entry),
            CompressionMethod::BZIP2 => return Err(Problem::Compression("bzip2")),
            CompressionMethod::DEFLATE64 => return Err(Problem::Compression("Deflate64")),
            CompressionMethod::LZMA => return Err(Problem::Compression("LZMA")),
            CompressionMethod::XZ => return Err(Problem::Compression("xz")),
            CompressionMethod::ZSTD => return Err(Problem::Compression("zstd")),
            _ => return Err(Problem::Compression("an unusual method")),
        }
        let entry = archive.by_index(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if !entry.is_dir() && !is_clutter(&name) {
            visit(&name, &mut Inflating { stream: entry, allowance });
        }
    }
    Ok(())
}

pub fn each_in_tar(stream: &mut dyn Read, allowance: &Allowance, visit: Visit) -> Result<(), Problem> {
    for (index, entry) in tar::Archive::new(stream).entries()?.enumerate() {
        let Ok(mut entry) = entry else {
            allowance.was_cut.set(true);
            break;
        };
        if index == limits::ARCHIVE_ENTRIES {
            return Err(too_many());
        }
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if entry.header().entry_type().is_file() && !is_clutter(&name) {
            visit(&name, &mut entry);
        }
    }
    Ok(())
}
