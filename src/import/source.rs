//! Bytes that are read in place, wherever they live.

use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

/// A file that can be read at any offset without being loaded.
pub trait Source: std::any::Any {
    fn size(&self) -> u64;
    /// Fills all of `buffer`, which the caller keeps inside the file.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Only for a source that is known to be small.
    fn read_all(&self) -> io::Result<Vec<u8>> {
        let size = self.size() as usize;
        let mut bytes = vec![0; size];
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }
}

impl Source for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        self.get(start..).unwrap_or_default().read_exact(buffer)
    }
}

impl Source for std::fs::File {
    fn size(&self) -> u64 {
        self.metadata().map_or(0, |metadata| metadata.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = self;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}

/// A file to analyse. What it is is told by its content.
#[derive(Clone)]
pub struct Input {
    pub(crate) name: String,
    pub(crate) source: Rc<dyn Source>,
}

impl Input {
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), source: Rc::new(bytes) }
    }

    /// The file is read in place, never whole.
    pub fn from_path(path: &std::path::Path) -> io::Result<Self> {
        Ok(Self { name: path.to_string_lossy().into(), source: Rc::new(std::fs::File::open(path)?) })
    }
}

/// What importing needs from its surroundings.
pub trait Host {
    /// `done` runs from 0 to 1 over the whole job.
    fn progress(&self, _stage: &str, _done: f64) {}

    /// Holds a piece of an inflated archive. The browser keeps it outside WebAssembly's memory.
    fn keep(&self, bytes: &[u8]) -> io::Result<Rc<dyn Source>> {
        Ok(Rc::new(bytes.to_vec()))
    }
}

/// A host that shows no progress, and keeps everything in memory.
pub struct Quiet;

impl Host for Quiet {}

/// Large reads are what makes a browser's `File` fast.
pub const CHUNK_BYTES: usize = if cfg!(test) { 1 << 16 } else { 16 << 20 };

/// Reads a source from start to end.
pub struct SourceReader {
    source: Rc<dyn Source>,
    position: u64,
}

impl SourceReader {
    pub fn new(source: Rc<dyn Source>) -> Self {
        Self { source, position: 0 }
    }
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.size().saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if count > 0 {
            self.source.read_at(self.position, &mut buffer[..count])?;
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SourceReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(by) => self.source.size().checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Fills `buffer` from a file that is held in chunks; `copy` gets a chunk's number and the offset in it.
#[inline]
pub fn read_chunks(
    chunk_bytes: usize,
    mut offset: u64,
    mut buffer: &mut [u8],
    mut copy: impl FnMut(u64, u64, &mut [u8]) -> io::Result<()>,
) -> io::Result<()> {
    while !buffer.is_empty() {
        let inside = offset % chunk_bytes as u64;
        let (part, rest) = buffer.split_at_mut(buffer.len().min(chunk_bytes - inside as usize));
        copy(offset / chunk_bytes as u64, inside, part)?;
        offset += part.len() as u64;
        buffer = rest;
    }
    Ok(())
}

/// A stream that has been stored, so that it can be read at any offset.
pub struct Spool {
    pieces: Vec<Rc<dyn Source>>,
    size: u64,
}

impl Spool {
    pub fn pieces(&self) -> &[Rc<dyn Source>] {
        &self.pieces
    }

    pub fn fill(stream: &mut dyn Read, host: &dyn Host) -> io::Result<Self> {
        let mut spool = Self { pieces: Vec::new(), size: 0 };
        let mut piece = Vec::new();
        loop {
            piece.clear();
            stream.take(CHUNK_BYTES as u64).read_to_end(&mut piece)?;
            spool.pieces.push(host.keep(&piece)?);
            spool.size += piece.len() as u64;
            if piece.len() < CHUNK_BYTES {
                return Ok(spool);
            }
        }
    }
}

impl Source for Spool {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_chunks(CHUNK_BYTES, offset, buffer, |number, inside, part| {
            self.pieces.get(number as usize).ok_or(io::ErrorKind::UnexpectedEof)?.read_at(inside, part)
        })
    }
}
