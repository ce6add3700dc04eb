//! From dropped files to one `Trace`. Nothing downstream knows a file format.

mod archive;
mod assemble;
mod builder;
mod clocks;
pub mod limits;
mod link;
mod meter;
pub mod nsight;
pub mod privacy;
mod shift;
mod sniff;
mod source;
#[cfg(test)]
mod tests;
mod torch;
pub mod unicode;

use std::io::{self, BufReader, Cursor, Read};
use std::rc::Rc;

use self::archive::{Allowance, Inflating};
use self::builder::Builder;
use self::meter::Meter;
use self::sniff::{Content, HEAD_BYTES, sniff};
use self::source::{CHUNK_BYTES, Cached, Reader};
pub use self::source::{Host, Quiet, Source, Spool};
use crate::error::{Error, Problem};
use crate::text::quoted;
use crate::trace::{Trace, TraceFormat};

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

pub enum Imported {
    Trace {
        trace: Box<Trace>,
        /// The Nsight exports among the files, unpacked.
        databases: Vec<Input>,
    },
    Report {
        name: String,
        json: serde_json::Value,
    },
}

/// The `schema` section of report.json for a trace that has no tables.
pub fn empty_schema() -> serde_json::Value {
    nsight::schema::Schema { tables: Vec::new() }.describe()
}

/// The share of the whole job that reading takes.
pub const READING: f64 = 0.8;

pub fn import(inputs: &[Input], host: &dyn Host) -> Result<Imported, Error> {
    let mut inputs: Vec<_> = inputs.iter().filter(|input| !archive::is_clutter(&input.name)).collect();
    inputs.sort_by_key(|input| &input.name);
    let total = inputs.iter().map(|input| input.source.size()).sum::<u64>().max(1) as f64;
    let mut found = Found::default();
    let mut before = 0.0;
    for input in &inputs {
        let size = input.source.size();
        let stage = format!("Reading {}", privacy::file_name(&input.name));
        let progress = |done: f64| host.progress(&stage, READING * (before + size as f64 * done) / total);
        let (meter, allowance) = (Meter::new(size, &progress), Allowance::for_size(size));
        Opener { host, meter: &meter, allowance: &allowance, found: &mut found }.open_file(input);
        before += size as f64;
    }
    host.progress("Linking kernels to launches", READING);
    found.conclude(inputs.first().map_or("The folder", |input| &input.name))
}

#[derive(Default)]
struct Found {
    trace: Trace,
    databases: Vec<Input>,
    reports: Vec<(String, serde_json::Value)>,
    problems: Vec<(String, Problem)>,
}

impl Found {
    fn conclude(mut self, first_name: &str) -> Result<Imported, Error> {
        // A run with a rank unread would be another run, so these stop everything.
        let is_fatal = |problem: &Problem| matches!(problem, Problem::Unreadable(_) | Problem::OverLimit(_));
        if let Some((name, problem)) = self.problems.iter().find(|(_, problem)| is_fatal(problem)) {
            return Err(Error::in_file(name, problem));
        }
        if !self.trace.files.is_empty() {
            let skipped = self
                .problems
                .iter()
                .map(|(name, problem)| format!("Left out: {} {problem}", quoted(&privacy::file_name(name))));
            let reports = self
                .reports
                .iter()
                .map(|(name, _)| format!("Left out: {} is a report, and traces came with it.", quoted(name)));
            self.trace.caveats.extend(skipped.chain(reports).take(20));
            assemble::assemble(&mut self.trace);
            return Ok(Imported::Trace { trace: Box::new(self.trace), databases: self.databases });
        }
        match (self.reports.pop(), self.reports.is_empty()) {
            (Some((name, json)), true) => Ok(Imported::Report { name, json }),
            (Some((name, _)), false) => Err(Error::in_file(&name, &Problem::SeveralReports)),
            (None, _) => {
                let telling = self.problems.iter().min_by_key(|(_, problem)| matches!(problem, Problem::Foreign(_)));
                Err(telling.map_or_else(
                    || Error::in_file(first_name, &Problem::NothingInside),
                    |(name, problem)| Error::in_file(name, problem),
                ))
            }
        }
    }
}

/// Opens one dropped file, and whatever it holds.
struct Opener<'a> {
    host: &'a dyn Host,
    meter: &'a Meter<'a>,
    allowance: &'a Allowance,
    found: &'a mut Found,
}

impl Opener<'_> {
    fn open_file(&mut self, input: &Input) {
        let capacity = input.source.size().min(CHUNK_BYTES as u64 / 2) as usize;
        let mut stream = self.meter.counting(BufReader::with_capacity(capacity, Reader::new(input.source.clone())));
        let first_file = self.found.trace.files.len();
        self.open(&input.name, &mut stream, Some(&input.source), 0);
        if let Some(last) = self.found.trace.files[first_file..].last_mut().filter(|_| self.allowance.was_cut.get()) {
            last.losses.push("its archive is damaged or cut short".into());
        }
    }

    fn open(&mut self, name: &str, stream: &mut dyn Read, whole: Option<&Rc<dyn Source>>, depth: u32) {
        if let Err(problem) = self.try_open(name, stream, whole, depth) {
            let is_cut = self.allowance.was_cut.get() && matches!(problem, Problem::Empty | Problem::Foreign(_));
            let problem = if is_cut { Problem::Damaged("its compressed data breaks off".into()) } else { problem };
            self.found.problems.push((name.rsplit('/').next().unwrap_or(name).into(), problem));
        }
    }

    /// `whole` is the same bytes as `stream`, where they can be read at any offset.
    fn try_open(
        &mut self,
        name: &str,
        stream: &mut dyn Read,
        whole: Option<&Rc<dyn Source>>,
        depth: u32,
    ) -> Result<(), Problem> {
        if depth > limits::ARCHIVE_DEPTH {
            return Err(Problem::OverLimit(format!(
                "archives nest more than {} deep; unpack it first",
                limits::ARCHIVE_DEPTH
            )));
        }
        let mut head = Vec::new();
        stream.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        let content = sniff(&head, name)?;
        let mut stream = Cursor::new(head).chain(stream);
        let (host, allowance, meter) = (self.host, self.allowance, self.meter);
        let stored = |stream: &mut dyn Read| match whole {
            Some(source) => Ok::<_, Problem>(source.clone()),
            None => Ok(Rc::new(Spool::fill(stream, host)?) as Rc<dyn Source>),
        };
        match content {
            Content::Gzip => self.try_open(
                name,
                &mut Inflating { stream: flate2::read::MultiGzDecoder::new(stream), allowance },
                None,
                depth + 1,
            ),
            Content::Tar => {
                archive::each_in_tar(&mut stream, allowance, &mut |name, entry| self.open(name, entry, None, depth + 1))
            }
            Content::Zip => {
                let zip = meter.counting(Reader::new(Rc::new(Cached::new(stored(&mut stream)?))));
                archive::each_in_zip(zip, allowance, &mut |name, entry| self.open(name, entry, None, depth + 1))
            }
            Content::Sqlite => {
                let (source, scanned) = meter.unpack(|| stored(&mut stream));
                let (source, progress) =
                    (source?, |done| if whole.is_some() { meter.show(done) } else { scanned(done) });
                self.add_file(name, TraceFormat::Nsight, |builder| {
                    nsight::import(source.clone(), builder, &progress).map(|()| true)
                })?;
                self.found.databases.push(Input { name: privacy::file_name(name), source });
                Ok(())
            }
            Content::Json => self.open_json(name, &mut stream),
        }
    }

    fn open_json(&mut self, name: &str, stream: &mut dyn Read) -> Result<(), Problem> {
        let mut other = None;
        self.add_file(name, TraceFormat::Pytorch, |builder| {
            if let torch::Json::Other(bytes) = torch::import(stream, builder)? {
                other = Some(bytes);
            }
            Ok(other.is_none())
        })?;
        // A compressed stream's checksum comes last, and is all that shows a flipped bit.
        io::copy(stream, &mut io::sink())?;
        let Some(bytes) = other else { return Ok(()) };
        let json: serde_json::Value = serde_json::from_str(&String::from_utf8_lossy(&bytes))
            .map_err(|error| Problem::Damaged(format!("it is not valid JSON ({error})")))?;
        if json.get("metrics").is_none() && json.get("findings").is_none() {
            return Err(Problem::Foreign("JSON with neither `traceEvents` nor a report's `metrics`"));
        }
        self.found.reports.push((privacy::file_name(name), json));
        Ok(())
    }

    /// Keeps what `read` adds only if it returns true.
    fn add_file(
        &mut self,
        name: &str,
        format: TraceFormat,
        read: impl FnOnce(&mut Builder) -> Result<bool, Problem>,
    ) -> Result<(), Problem> {
        let mut builder = Builder::new(std::mem::take(&mut self.found.trace), &privacy::file_name(name), format);
        let outcome = read(&mut builder);
        self.found.trace = if matches!(outcome, Ok(true)) { builder.trace } else { builder.abandon() };
        outcome.map(drop)
    }
}
