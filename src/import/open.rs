//! Opens one dropped file: unpacks its archives, reads the JSON in it, and sets its exports aside to be read in parts.

use std::io::{self, BufReader, Cursor, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::archive::{self, Allowance, Inflating};
use super::builder::ShardBuilder;
use super::cache::Cached;
use super::contents::{Contents, ExportFile, FailedFile, FoundTrace, ReportFile};
use super::meter::ReadMeter;
use super::sniff::{HEAD_BYTES, Sniffed, sniff};
use super::source::{CHUNK_BYTES, Host, Input, Source, SourceReader, Spool};
use super::torch::{self, JsonContent};
use super::{limits, privacy};
use crate::error::Problem;
use crate::trace::TraceFormat;

/// `progress` is told how much of the file has been read, from 0 to 1, less its exports' shares.
pub(super) fn open_input(input: &Input, host: &dyn Host, progress: &dyn Fn(f64)) -> Contents {
    let size = input.source.size();
    let meter = ReadMeter::new(size, progress);
    let allowance = Allowance::for_size(size);
    let capacity = size.min(CHUNK_BYTES as u64 / 2) as usize;
    let mut stream = meter.counting(BufReader::with_capacity(capacity, SourceReader::new(input.source.clone())));
    let entry = Entry { name: &input.name, in_place: Some(&input.source), depth: 0 };
    let mut found = Contents::default();
    Opener { host, meter: &meter, allowance: &allowance, found: &mut found }.open(entry, &mut stream);
    found.is_cut_short = allowance.was_cut();
    found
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
    found: &'a mut Contents,
}

impl Opener<'_> {
    /// A failure is only noted, so that the other files of an archive are still read.
    fn open(&mut self, entry: Entry, stream: &mut dyn Read) {
        let Err(mut problem) = self.try_open(entry, stream) else { return };
        if self.allowance.was_cut() && matches!(problem, Problem::Empty | Problem::Foreign(_)) {
            problem = Problem::Damaged("its compressed data breaks off".into());
        }
        self.found.failures.push(FailedFile::new(entry.name, &problem));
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

    fn open_export(&mut self, entry: Entry, stream: &mut dyn Read) -> Result<(), Problem> {
        let (source, held_back) = self.meter.while_unpacking(|| self.seekable(entry, stream));
        let source = source?;
        let share = if entry.in_place.is_some() { self.meter.unread() } else { held_back };
        self.found.traces.push(FoundTrace::Export(ExportFile { index: self.found.exports.len(), share }));
        self.found.exports.push(Input { name: entry.name.into(), source });
        Ok(())
    }

    /// Only reading JSON shows whether it is a trace or a saved report.
    fn open_json(&mut self, entry: Entry, stream: &mut dyn Read) -> Result<(), Problem> {
        match torch::import(stream, ShardBuilder::new(privacy::file_name(entry.name), TraceFormat::Pytorch))? {
            JsonContent::Trace(shard) => {
                self.found.traces.push(FoundTrace::Read(shard));
                limits::check_gpus(self.found.gpu_count())?;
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

fn parse_report(bytes: &[u8]) -> Result<Value, Problem> {
    let text = String::from_utf8_lossy(bytes);
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let json = values.next().unwrap_or(Ok(Value::Null));
    let json = json.map_err(|error| Problem::Damaged(format!("it is not valid JSON ({error})")))?;
    let has = |key: &str| json.get(key).is_some();
    // Both tools' reports say who wrote them, or else have findings beside their metrics.
    if has("format_version") && (has("analysis") || has("metrics"))
        || has("metrics") && (has("tool") || has("findings"))
    {
        Ok(json)
    } else if !text[values.byte_offset()..].trim_start().starts_with('{') {
        Err(Problem::Foreign("JSON with neither `traceEvents` nor a report's `metrics` and `findings`"))
    } else if has("data") || has("table") || has("Type") || has("type") && has("id") && has("value") {
        Err(Problem::NsightJson)
    } else {
        Err(Problem::Foreign("a log of JSON lines"))
    }
}
