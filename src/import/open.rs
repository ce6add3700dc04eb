//! Opens one dropped file: unpacks its archives, and hands each trace in it to the importer of its format.

use std::io::{self, BufReader, Cursor, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

use super::archive::{self, Allowance, Inflating};
use super::builder::ShardBuilder;
use super::found::{FailedFile, Found, ReportFile};
use super::meter::ReadMeter;
use super::sniff::{HEAD_BYTES, Sniffed, sniff};
use super::source::{CHUNK_BYTES, Cached, Host, Input, Source, SourceReader, Spool};
use super::torch::{self, JsonContent};
use super::{limits, nsight, privacy};
use crate::error::Problem;
use crate::trace::TraceFormat;

/// Adds what `input` holds to `found`. `progress` is told how much of it has been read, from 0 to 1.
pub(super) fn open_input(input: &Input, host: &dyn Host, progress: &dyn Fn(f64), found: &mut Found) {
    let size = input.source.size();
    let meter = ReadMeter::new(size, progress);
    let allowance = Allowance::for_size(size);
    let capacity = size.min(CHUNK_BYTES as u64 / 2) as usize;
    let mut stream = meter.counting(BufReader::with_capacity(capacity, SourceReader::new(input.source.clone())));
    let shards_before = found.shards.len();
    let entry = Entry { name: &input.name, in_place: Some(&input.source), depth: 0 };
    Opener { host, meter: &meter, allowance: &allowance, found }.open(entry, &mut stream);
    if allowance.was_cut()
        && let Some(last) = found.shards[shards_before..].last_mut()
    {
        last.file_mut().losses.push("its archive is damaged or cut short".into());
    }
}

/// A dropped file, or a file inside an archive.
#[derive(Clone, Copy)]
struct Entry<'a> {
    name: &'a str,
    /// The entry's bytes, if they can be read at any offset without being unpacked.
    in_place: Option<&'a Rc<dyn Source>>,
    /// How many archives lie around it.
    depth: u32,
}

impl Entry<'_> {
    fn inner<'a>(self, name: &'a str) -> Entry<'a> {
        Entry { name, in_place: None, depth: self.depth + 1 }
    }
}

struct Opener<'a> {
    host: &'a dyn Host,
    meter: &'a ReadMeter<'a>,
    allowance: &'a Allowance,
    found: &'a mut Found,
}

impl Opener<'_> {
    /// A failure is only noted, so that the other files of an archive are still read.
    fn open(&mut self, entry: Entry, stream: &mut dyn Read) {
        let Err(mut problem) = self.try_open(entry, stream) else { return };
        if self.allowance.was_cut() && matches!(problem, Problem::Empty | Problem::Foreign(_)) {
            problem = Problem::Damaged("its compressed data breaks off".into());
        }
        let name = entry.name.rsplit('/').next().unwrap_or(entry.name);
        self.found.failures.push(FailedFile { name: name.into(), problem });
    }

    fn try_open(&mut self, entry: Entry, stream: &mut dyn Read) -> Result<(), Problem> {
        if entry.depth > limits::ARCHIVE_DEPTH {
            let most = limits::ARCHIVE_DEPTH;
            return Err(Problem::OverLimit(format!("archives nest more than {most} deep; unpack it first")));
        }
        let mut head = Vec::new();
        stream.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        let kind = sniff(&head, entry.name)?;
        let mut stream = Cursor::new(head).chain(stream);
        let allowance = self.allowance;
        match kind {
            Sniffed::Gzip => {
                let mut inflated = Inflating { stream: MultiGzDecoder::new(stream), allowance };
                self.try_open(entry.inner(entry.name), &mut inflated)
            }
            Sniffed::Tar => {
                archive::each_in_tar(&mut stream, allowance, &mut |name, member| self.open(entry.inner(name), member))
            }
            Sniffed::Zip => {
                let source = Cached::new(self.seekable(entry, &mut stream)?);
                let zip = self.meter.counting(SourceReader::new(Rc::new(source)));
                archive::each_in_zip(zip, allowance, &mut |name, member| self.open(entry.inner(name), member))
            }
            Sniffed::Trace(TraceFormat::Nsight) => self.open_export(entry, &mut stream),
            Sniffed::Trace(TraceFormat::Pytorch) => self.open_json(entry, &mut stream),
        }
    }

    /// The entry's bytes in a form that can be read at any offset.
    fn seekable(&self, entry: Entry, stream: &mut dyn Read) -> io::Result<Rc<dyn Source>> {
        match entry.in_place {
            Some(source) => Ok(source.clone()),
            None => Ok(Rc::new(Spool::fill(stream, self.host)?)),
        }
    }

    fn builder(&self, entry: Entry, format: TraceFormat) -> ShardBuilder {
        ShardBuilder::new(privacy::file_name(entry.name), format, self.found.gpu_count())
    }

    fn open_export(&mut self, entry: Entry, stream: &mut dyn Read) -> Result<(), Problem> {
        let source = self.meter.while_unpacking(|| self.seekable(entry, stream))?;
        let scan = if entry.in_place.is_some() { 0.0..1.0 } else { self.meter.held_back() };
        let progress = |done: f64| self.meter.show(scan.start + (scan.end - scan.start) * done);
        let shard = nsight::import(source.clone(), self.builder(entry, TraceFormat::Nsight), &progress)?;
        self.found.shards.push(shard);
        self.found.databases.push(Input { name: privacy::file_name(entry.name), source });
        Ok(())
    }

    /// Only reading JSON shows whether it is a trace or a saved report.
    fn open_json(&mut self, entry: Entry, stream: &mut dyn Read) -> Result<(), Problem> {
        match torch::import(stream, self.builder(entry, TraceFormat::Pytorch))? {
            JsonContent::Trace(shard) => {
                self.found.shards.push(*shard);
                read_to_checksum(stream)?;
            }
            JsonContent::Other(bytes) => {
                read_to_checksum(stream)?;
                let json = parse_report(&bytes)?;
                self.found.reports.push(ReportFile { name: privacy::file_name(entry.name), json });
            }
        }
        Ok(())
    }
}

/// A compressed stream's checksum comes last, and is all that shows a flipped bit.
fn read_to_checksum(stream: &mut dyn Read) -> io::Result<()> {
    io::copy(stream, &mut io::sink())?;
    Ok(())
}

fn parse_report(bytes: &[u8]) -> Result<serde_json::Value, Problem> {
    let json: serde_json::Value = serde_json::from_str(&String::from_utf8_lossy(bytes))
        .map_err(|error| Problem::Damaged(format!("it is not valid JSON ({error})")))?;
    if json.get("metrics").is_none() && json.get("findings").is_none() {
        return Err(Problem::Foreign("JSON with neither `traceEvents` nor a report's `metrics`"));
    }
    Ok(json)
}
