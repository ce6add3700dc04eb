//! How far one dropped file has been read.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

/// About this share of the time that a packed export takes goes to unpacking it.
const UNPACKING: f64 = 0.4;

/// Reports a share from 0 to 1 that never falls. It leaves part of an export's share for the reading of its rows.
pub struct ReadMeter<'a> {
    report: &'a dyn Fn(f64),
    size: u64,
    /// The share of the file's bytes that has been read.
    read: Cell<f64>,
    /// The part of that which has not been reported.
    held_back: Cell<f64>,
    is_unpacking: Cell<bool>,
}

impl<'a> ReadMeter<'a> {
    pub fn new(size: u64, report: &'a dyn Fn(f64)) -> Self {
        Self { report, size, read: Cell::new(0.0), held_back: Cell::new(0.0), is_unpacking: Cell::new(false) }
    }

    /// Wraps a stream of the dropped file's own bytes, so that reading it moves the meter.
    pub fn counting<R>(&'a self, stream: R) -> MeteredStream<'a, R> {
        MeteredStream { stream, bytes: 0, meter: self }
    }

    /// Also gives the share of the file that the export's rows are left to report.
    pub fn while_unpacking<T>(&self, unpack: impl FnOnce() -> T) -> (T, f64) {
        let held_before = self.held_back.get();
        self.is_unpacking.set(true);
        let unpacked = unpack();
        self.is_unpacking.set(false);
        (unpacked, self.held_back.get() - held_before)
    }

    pub fn unread(&self) -> f64 {
        1.0 - self.read.get()
    }

    fn note_read(&self, bytes: u64) {
        let read = (bytes as f64 / self.size.max(1) as f64).clamp(self.read.get(), 1.0);
        if self.is_unpacking.get() {
            self.held_back.set(self.held_back.get() + (1.0 - UNPACKING) * (read - self.read.get()));
        }
        self.read.set(read);
        (self.report)(read - self.held_back.get());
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
