//! How far one dropped file has been read.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

/// About this share of the time that a packed export takes goes to unpacking it.
const UNPACKING: f64 = 0.4;

/// Reports a share from 0 to 1 that never falls.
pub struct ReadMeter<'a> {
    report: &'a dyn Fn(f64),
    size: u64,
    /// The highest share that has been reported.
    shown: Cell<f64>,
    /// The share of the file's bytes that has been read.
    read: Cell<f64>,
    /// Where the export that is being unpacked began.
    unpacking_from: Cell<Option<f64>>,
}

impl<'a> ReadMeter<'a> {
    pub fn new(size: u64, report: &'a dyn Fn(f64)) -> Self {
        Self { report, size, shown: Cell::new(0.0), read: Cell::new(0.0), unpacking_from: Cell::new(None) }
    }

    /// Wraps a stream of the dropped file's own bytes, so that reading it moves the meter.
    pub fn counting<R>(&'a self, stream: R) -> MeteredStream<'a, R> {
        MeteredStream { stream, bytes: 0, meter: self }
    }

    pub fn show(&self, share: f64) {
        self.shown.set(self.shown.get().max(share.min(1.0)));
        (self.report)(self.shown.get());
    }

    /// A packed export is read twice: to unpack it, then to scan it. So unpacking shows only part of what it reads.
    pub fn while_unpacking<T>(&self, unpack: impl FnOnce() -> T) -> T {
        self.unpacking_from.set(Some(self.shown.get()));
        let unpacked = unpack();
        self.unpacking_from.set(None);
        unpacked
    }

    /// The progress that unpacking has left for the scan to show.
    pub fn held_back(&self) -> Range<f64> {
        self.shown.get()..self.read.get()
    }

    fn note_read(&self, bytes: u64) {
        let read = self.read.get().max(bytes as f64 / self.size.max(1) as f64);
        self.read.set(read);
        self.show(self.unpacking_from.get().map_or(read, |from| from + UNPACKING * (read - from)));
    }
}

pub struct MeteredStream<'a, R> {
    stream: R,
    bytes: u64,
    meter: &'a ReadMeter<'a>,
}

impl<R: Read> Read for MeteredStream<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.bytes += count as u64;
        self.meter.note_read(self.bytes);
        Ok(count)
    }
}

impl<R: Seek> Seek for MeteredStream<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.stream.seek(to)
    }
}
