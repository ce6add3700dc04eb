//! How far one dropped file has been read.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

/// Of the time that a packed export takes, about this goes to unpacking it.
const UNPACKING: f64 = 0.4;

/// Reports a share from 0 to 1 that never falls.
pub struct Meter<'a> {
    report: &'a dyn Fn(f64),
    size: u64,
    shown: Cell<f64>,
    read: Cell<f64>,
    /// Where the export that is being unpacked began.
    unpacking_from: Cell<Option<f64>>,
}

impl<'a> Meter<'a> {
    pub fn new(size: u64, report: &'a dyn Fn(f64)) -> Self {
        let (shown, read, unpacking_from) = Default::default();
        Self { report, size, shown, read, unpacking_from }
    }

    /// `stream` holds the dropped file's own bytes.
    pub fn counting<R>(&'a self, stream: R) -> Counted<'a, R> {
        Counted { stream, bytes: 0, meter: self }
    }

    pub fn show(&self, share: f64) {
        self.shown.set(self.shown.get().max(share.min(1.0)));
        (self.report)(self.shown.get());
    }

    /// A packed export is read twice: to unpack it, then to scan it. Also gives what shows the scan's progress.
    pub fn unpack<T>(&self, unpack: impl FnOnce() -> T) -> (T, impl Fn(f64)) {
        self.unpacking_from.set(Some(self.shown.get()));
        let unpacked = unpack();
        self.unpacking_from.set(None);
        let (from, to) = (self.shown.get(), self.read.get());
        (unpacked, move |done: f64| self.show(from + (to - from) * done))
    }

    fn note_read(&self, bytes: u64) {
        let read = self.read.get().max(bytes as f64 / self.size.max(1) as f64);
        self.read.set(read);
        self.show(self.unpacking_from.get().map_or(read, |from| from + UNPACKING * (read - from)));
    }
}

pub struct Counted<'a, R> {
    stream: R,
    bytes: u64,
    meter: &'a Meter<'a>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.bytes += count as u64;
        self.meter.note_read(self.bytes);
        Ok(count)
    }
}

impl<R: Seek> Seek for Counted<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.stream.seek(to)
    }
}
