//! Reads the dropped files, with other workers where there are any and the work is worth sharing.
//!
//! 1. Each file is opened. JSON is read there and then, and exports are only unpacked.
//! 2. If the exports' events will not fit in memory, a stretch of them is chosen.
//! 3. Each export is read part by part.
//!
//! Results are taken in order, whichever worker ends first, so the trace does not depend on who read it.

use std::cell::Cell;
use std::pin::pin;

use futures_util::{StreamExt, stream};

use super::builder::ShardBuilder;
use super::contents::{Contents, FailedFile, FoundTrace};
use super::found::Found;
use super::nsight::{ExportImporter, ExportPart, PartReader};
use super::readers::{ExportId, ReadJob, ReadTask, Readers};
use super::shard::Shard;
use super::source::{Host, Input};
use super::{READING, open, privacy, stretch};
use crate::trace::{Ns, Span, TraceFormat};

/// Smaller files are read in less time than workers take to start.
const SHARED_FROM_BYTES: u64 = if cfg!(test) { 1 } else { 1 << 20 };

/// With a job in waiting, a reader need not rest while its last result is taken in.
const JOBS_PER_READER: usize = 2;

/// The share of the bar that choosing a stretch is taken to be.
const WEIGHING: f64 = 0.02;

/// The shares of an export's reading that go to finding its parts, and to taking in the rows that readers deliver.
const PREPARING: f64 = 0.06;
const TAKING_IN: f64 = 0.3;

pub struct Reading<'a> {
    pub host: &'a dyn Host,
    pub readers: Option<&'a dyn Readers>,
    /// The share of the progress bar that each byte of the files stands for.
    pub weight_of_byte: f64,
    /// The share of the bar that finished work has filled.
    pub done: Cell<f64>,
}

impl Reading<'_> {
    pub async fn read(&self, inputs: &[&Input], room: Option<u64>, stretch_start: Option<Ns>) -> Found {
        let all_contents = self.open_all(inputs).await;
        let exports: Vec<_> = all_contents.iter().flat_map(|contents| &contents.exports).collect();
        let weighing = |done: f64| self.show("Checking what fits in memory", WEIGHING * done);
        let chosen = room.and_then(|room| stretch::choose(&exports, room, stretch_start, &weighing));
        let weighed = if chosen.is_some() { WEIGHING } else { 0.0 };
        self.done.set(self.done.get() + weighed);
        let mut found = Found::default();
        found.stretch = chosen.as_ref().map(|chosen| chosen.stretch);
        let mut exports_before = 0;
        for (input, contents) in inputs.iter().zip(all_contents) {
            let Contents { traces, exports, reports, failures, is_cut_short } = contents;
            found.reports.extend(reports);
            found.failures.extend(failures);
            let mut shards = Vec::new();
            for trace in traces {
                let read = match trace {
                    FoundTrace::Read(shard) => Ok(*shard),
                    FoundTrace::Export(export) => {
                        let id = ExportId(exports_before + export.index);
                        let span = chosen.as_ref().map(|chosen| chosen.of_export(id.0));
                        let weight = export.share * self.weight_of(input) * (1.0 - weighed / READING);
                        self.read_export(id, &exports[export.index], span, weight).await
                    }
                };
                match read {
                    Ok(shard) => shards.push(shard),
                    Err(failure) => found.failures.push(failure),
                }
            }
            if is_cut_short && let Some(last) = shards.last_mut() {
                last.file_mut().losses.push("its archive is damaged or cut short".into());
            }
            for shard in shards {
                found.add_shard(shard);
            }
            exports_before += exports.len();
        }
        found
    }

    fn weight_of(&self, input: &Input) -> f64 {
        input.source.size() as f64 * self.weight_of_byte
    }

    /// `running` is the weight of what is done of the work in hand.
    fn show(&self, stage: &str, running: f64) {
        self.host.progress(stage, self.done.get() + running);
    }

    fn finish(&self, stage: &str, weight: f64) {
        self.done.set(self.done.get() + weight);
        self.show(stage, 0.0);
    }

    async fn open_all(&self, inputs: &[&Input]) -> Vec<Contents> {
        let total_bytes: u64 = inputs.iter().map(|input| input.source.size()).sum();
        let readers = if inputs.len() > 1 && total_bytes >= SHARED_FROM_BYTES { self.readers } else { None };
        let at_once = readers.map_or(1, |readers| JOBS_PER_READER * readers.count());
        stream::iter(inputs).map(|input| self.open(input, readers)).buffered(at_once).collect().await
    }

    async fn open(&self, input: &Input, readers: Option<&dyn Readers>) -> Contents {
        let stage = stage_of(input);
        let weight = self.weight_of(input);
        self.show(&stage, 0.0);
        let contents = match readers {
            Some(readers) => {
                let delivery = readers.start(ReadJob { input: input.clone(), task: ReadTask::OpenFile, weight }).await;
                let failure = |problem| FailedFile::new(&input.name, &problem);
                let opened = delivery.and_then(|delivery| delivery.into_contents().map_err(failure));
                opened.unwrap_or_else(|failure| Contents { failures: vec![failure], ..Contents::default() })
            }
            None => open::open_input(input, self.host, &|done| self.show(&stage, weight * done)),
        };
        self.finish(&stage, weight * (1.0 - contents.unread_share()));
        contents
    }

    async fn read_export(
        &self,
        id: ExportId,
        export: &Input,
        stretch: Option<Span>,
        weight: f64,
    ) -> Result<Shard, FailedFile> {
        let failure = |problem| FailedFile::new(&export.name, &problem);
        let name = privacy::file_name(&export.name);
        let source = &export.source;
        let stage = match stretch {
            Some(_) => format!("Reading the stretch of {name} that fits in memory"),
            None => stage_of(export),
        };
        let builder = ShardBuilder::new(name.clone(), TraceFormat::Nsight);
        self.finish(&stage, weight * PREPARING / 3.0);
        let mut importer = ExportImporter::open(source.clone(), builder, stretch).map_err(failure)?;
        self.finish(&stage, weight * PREPARING / 3.0);
        let parts = importer.parts(source.clone()).map_err(failure)?;
        self.finish(&stage, weight * PREPARING / 3.0);
        let weight_of = |part: &ExportPart| weight * (1.0 - PREPARING) * part.share_of(source.size());
        if let Some(readers) = self.readers
            && parts.are_several()
        {
            // Finding a part takes a while, and the readers can meanwhile begin on those before it.
            let parts = stream::unfold(parts, async |mut parts| {
                readers.pause().await;
                Some((parts.next()?, parts))
            });
            let deliveries = parts.map(async |part| {
                let [weight, taking_in] = [1.0 - TAKING_IN, TAKING_IN].map(|share| share * weight_of(&part));
                let delivery =
                    readers.start(ReadJob { input: export.clone(), task: ReadTask::ReadPart(id, part), weight }).await;
                self.finish(&stage, weight);
                (delivery, taking_in)
            });
            let mut deliveries = pin!(deliveries.buffered(JOBS_PER_READER * readers.count()));
            while let Some((delivery, weight)) = deliveries.next().await {
                let progress = |done: f64| self.show(&stage, weight * done);
                delivery?.each_batch(&progress, |batch| importer.add(batch)).map_err(failure)?;
                self.finish(&stage, weight);
            }
        } else {
            let reader = PartReader::open(source.clone()).map_err(failure)?;
            for part in parts {
                let weight = weight_of(&part);
                let progress = |done: f64| self.show(&stage, weight * done);
                let loaded = part.load(&**source).map_err(|error| failure(error.into()))?;
                reader.read(&part, loaded, &progress, |batch| importer.add(batch)).map_err(failure)?;
                self.finish(&stage, weight);
            }
        }
        let shard = importer.finish().map_err(failure)?;
        Ok(Shard { database: Some(Input { name, source: source.clone() }), ..shard })
    }
}

fn stage_of(input: &Input) -> String {
    format!("Reading {}", privacy::file_name(&input.name))
}
