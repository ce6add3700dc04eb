//! Turns many small reads into few large ones.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

use super::source::{CHUNK_BYTES, Source, read_chunks};

/// A reader seldom strays far from its own part of a file, so it loads only this much at a time out there.
const STRAY_CHUNK_BYTES: usize = if cfg!(test) { 1 << 12 } else { 1 << 18 };
const CACHED_CHUNKS: usize = 2;
const CACHED_STRAY_CHUNKS: usize = 8;
/// This many small reads take as long as reading one whole chunk.
const READS_PER_CHUNK: u32 = 16;
const READS_PER_STRAY_CHUNK: u32 = 2;

/// Bytes of a file that are in memory.
#[derive(Default)]
pub struct Loaded {
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl Loaded {
    fn get(&self, offset: u64, length: usize) -> Option<&[u8]> {
        let inside = usize::try_from(offset.checked_sub(self.start)?).ok()?;
        self.bytes.get(inside..)?.get(..length)
    }
}

/// Also remembers where the reader is.
pub struct Cached {
    source: Rc<dyn Source>,
    size: u64,
    home: RefCell<Loaded>,
    chunks: RefCell<Chunks>,
    last_read: Cell<u64>,
}

impl Cached {
    pub fn new(source: Rc<dyn Source>) -> Self {
        let chunks = Chunks::new(CHUNK_BYTES, CACHED_CHUNKS, READS_PER_CHUNK).into();
        Self { chunks, ..Self::sparse(source) }
    }

    /// For reads that lie so far apart that no chunk is worth loading.
    pub fn scattered(source: Rc<dyn Source>) -> Self {
        let chunks = Chunks::new(CHUNK_BYTES, 1, u32::MAX).into();
        Self { chunks, ..Self::sparse(source) }
    }

    /// For a reader that will want few bytes besides those that it settles in.
    pub fn sparse(source: Rc<dyn Source>) -> Self {
        let mut chunks = Chunks::new(STRAY_CHUNK_BYTES, CACHED_STRAY_CHUNKS, READS_PER_STRAY_CHUNK);
        // A database begins with its schema and the first page of each table, so that chunk is loaded at its first read.
        chunks.misses.insert(0, READS_PER_STRAY_CHUNK - 1);
        Self { size: source.size(), source, home: RefCell::default(), chunks: chunks.into(), last_read: Cell::new(0) }
    }

    /// These bytes take the place of those that were at hand.
    pub fn settle_in(&self, home: Loaded) {
        self.home.replace(home);
        self.last_read.set(0);
    }

    /// The offset of the latest read.
    #[inline]
    pub fn last_read(&self) -> u64 {
        self.last_read.get()
    }
}

impl Source for Cached {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.last_read.set(offset);
        if let Some(bytes) = self.home.borrow().get(offset, buffer.len()) {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        let mut chunks = self.chunks.borrow_mut();
        read_chunks(chunks.chunk_bytes, offset, buffer, |number, inside, part| {
            chunks.copy(&*self.source, number, inside, part)
        })
    }
}

struct Chunks {
    chunk_bytes: usize,
    most: usize,
    reads_per_chunk: u32,
    /// The most recently used comes last.
    loaded: Vec<Chunk>,
    /// For each chunk, the reads that went past the cache since it was last loaded.
    misses: foldhash::HashMap<u64, u32>,
}

struct Chunk {
    number: u64,
    bytes: Vec<u8>,
}

impl Chunks {
    fn new(chunk_bytes: usize, most: usize, reads_per_chunk: u32) -> Self {
        Self { chunk_bytes, most, reads_per_chunk, loaded: Vec::new(), misses: foldhash::HashMap::default() }
    }

    /// Counts a read that goes past the cache, and says whether loading its chunk would by now have paid off.
    fn count_miss(&mut self, number: u64) -> bool {
        let count = self.misses.entry(number).or_default();
        *count = (*count + 1) % self.reads_per_chunk;
        *count == 0
    }

    fn copy(&mut self, source: &dyn Source, number: u64, inside: u64, part: &mut [u8]) -> io::Result<()> {
        let start = number * self.chunk_bytes as u64;
        let chunk = if let Some(index) = self.loaded.iter().rposition(|chunk| chunk.number == number) {
            self.loaded.remove(index)
        } else if self.loaded.iter().any(|chunk| chunk.number + 1 == number) || self.count_miss(number) {
            let length = source.size().saturating_sub(start).min(self.chunk_bytes as u64) as usize;
            let mut bytes = if self.loaded.len() < self.most { vec![0; length] } else { self.loaded.remove(0).bytes };
            bytes.resize(length, 0);
            source.read_at(start, &mut bytes)?;
            Chunk { number, bytes }
        } else {
            // A sparse table, or an index of pages, leads far ahead for one page. That is not worth a chunk.
            return source.read_at(start + inside, part);
        };
        let copied = chunk.bytes.read_at(inside, part);
        self.loaded.push(chunk);
        copied
    }
}
