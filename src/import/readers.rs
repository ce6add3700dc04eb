//! The work that other workers can take on: opening a file, or reading a part of an export.

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};

use super::cache::Loaded;
use super::contents::{Contents, FailedFile};
use super::nsight::{ExportPart, PartReader, RowBatch};
use super::open;
use super::source::{Host, Input};
use crate::error::Problem;

/// Workers that do jobs side by side.
pub trait Readers {
    fn count(&self) -> usize;

    /// Has one of them call `ReadJob::run`.
    fn start(&self, job: ReadJob) -> LocalBoxFuture<'_, Result<Delivery, FailedFile>>;

    /// Lets messages pass between this worker and them. A job that was started does not reach its reader before.
    fn pause(&self) -> LocalBoxFuture<'_, ()>;

    /// Ends them, which frees their memory for the analysis.
    fn dismiss(&self);
}

pub struct ReadJob {
    pub input: Input,
    pub task: ReadTask,
    /// Its share of the progress bar.
    pub weight: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ReadTask {
    OpenFile,
    ReadPart(ExportId, ExportPart),
}

/// An export's place among those of one import.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ExportId(pub(super) usize);

/// What a reader keeps from one job to the next, which mostly is a part of the same export.
#[derive(Default)]
pub struct LastExport(Option<(ExportId, PartReader)>);

impl LastExport {
    fn reader(&mut self, id: ExportId, export: &Input) -> Result<&PartReader, Problem> {
        let reader = match self.0.take() {
            Some((last, reader)) if last == id => reader,
            _ => PartReader::open(export.source.clone())?,
        };
        Ok(&self.0.insert((id, reader)).1)
    }
}

/// Workers share no memory, so what a job gives is packed.
pub struct Delivery {
    pub bytes: Vec<u8>,
    pub exports: Vec<Input>,
}

impl ReadJob {
    /// The host is told how much of the job's weight is done. What a part wants is read here unless it is `loaded`.
    #[inline(never)]
    pub fn run(self, host: &dyn Host, loaded: Option<Loaded>, last: &mut LastExport) -> Result<Delivery, FailedFile> {
        self.try_run(host, loaded, last).map_err(|problem| FailedFile::new(&self.input.name, &problem))
    }

    fn try_run(&self, host: &dyn Host, loaded: Option<Loaded>, last: &mut LastExport) -> Result<Delivery, Problem> {
        let progress = |done: f64| host.progress("", done * self.weight);
        match &self.task {
            ReadTask::OpenFile => {
                let contents = open::open_input(&self.input, host, &progress);
                Ok(Delivery { bytes: postcard::to_allocvec(&contents).map_err(lost)?, exports: contents.exports })
            }
            ReadTask::ReadPart(id, part) => {
                let loaded = loaded.map_or_else(|| part.load(&*self.input.source), Ok)?;
                // Packed rows mostly take less than this, so they are seldom moved.
                let mut bytes = Vec::with_capacity(loaded.bytes.len() / 2);
                last.reader(*id, &self.input)?.read(part, loaded, &progress, |batch| {
                    postcard::to_io(&batch, &mut bytes).map_err(lost)?;
                    Ok(())
                })?;
                Ok(Delivery { bytes, exports: Vec::new() })
            }
        }
    }
}

impl Delivery {
    #[inline(never)]
    pub(super) fn into_contents(self) -> Result<Contents, Problem> {
        Ok(Contents { exports: self.exports, ..postcard::from_bytes(&self.bytes).map_err(lost)? })
    }

    #[inline(never)]
    pub(super) fn each_batch(
        &self,
        progress: &dyn Fn(f64),
        mut add: impl FnMut(RowBatch) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut bytes = &self.bytes[..];
        while !bytes.is_empty() {
            let (batch, rest) = postcard::take_from_bytes(bytes).map_err(lost)?;
            add(batch)?;
            bytes = rest;
            progress(1.0 - bytes.len() as f64 / self.bytes.len() as f64);
        }
        Ok(())
    }
}

fn lost(error: postcard::Error) -> Problem {
    Problem::Unreadable(format!("its events were lost between two workers ({error})"))
}
