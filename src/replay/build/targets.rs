//! What each sync and each stream waits for.
//!
//! The profiler's sync records say so exactly. Without one, a sync is taken to wait for the last work that was launched
//! before it and had ended when it returned.

use foldhash::HashMap;

use super::calls::{HostCalls, Stop};
use super::pieces::{GpuPieces, Piece};
use crate::knowledge::calls::waits_for_event;
use crate::structure::gap_cause::CLOCK_SLACK;
use crate::trace::{Ns, Process, SyncRecord, SyncTarget, Trace, WorkId};

pub struct Targets<'a> {
    trace: &'a Trace,
    process: &'a Process,
    gpus: &'a [GpuPieces<'a>],
    calls: &'a HostCalls<'a>,
}

impl<'a> Targets<'a> {
    pub fn new(trace: &'a Trace, process: &'a Process, gpus: &'a [GpuPieces<'a>], calls: &'a HostCalls<'a>) -> Self {
        Self { trace, process, gpus, calls }
    }

    /// The work whose end lets a sync return.
    pub fn of_sync(&self, stop: &Stop) -> Option<&'a Piece<'a>> {
        let call = stop.call;
        let returned = call.span.end + CLOCK_SLACK;
        if let Some(record) = call.correlation.and_then(|correlation| self.process.sync_record(correlation)) {
            match self.recorded_target(record, call.span.start) {
                Some(target) if target.span.end <= returned => return Some(target),
                // The event was recorded before the stretch, or its stream had no work.
                None if matches!(record.target, SyncTarget::Event { .. }) => return None,
                _ => {}
            }
        }
        let was_launched = |piece: &Piece| piece.launched_at.is_some_and(|launch| launch < call.span.start);
        let candidates = self.gpus.iter().filter_map(|gpu| gpu.last_ended_by(returned, was_launched));
        let target = candidates.max_by_key(|piece| piece.span.end)?;
        // An event may be an old one, so only work that ended during the call shows what it stood for.
        if waits_for_event(&self.trace.labels[call.name]) && target.span.end < call.span.start {
            return None;
        }
        Some(target)
    }

    /// For each piece that is the first behind an event wait, the pieces that the events stand for.
    pub fn of_streams(&self) -> HashMap<WorkId, Vec<&'a Piece<'a>>> {
        let mut waits = HashMap::<_, Vec<_>>::default();
        let mut starts = Vec::from_iter(&self.calls.starts);
        starts.sort();
        for (correlation, start) in starts {
            if let Some(record) = self.process.sync_record(*correlation)
                && let Some(waiting) = self.first_behind(record, *start)
                && let Some(target) = self.recorded_target(record, *start)
                && target.id != waiting.id
                && target.span.end <= waiting.span.start + CLOCK_SLACK
            {
                waits.entry(waiting.id).or_default().push(target);
            }
        }
        waits
    }

    fn gpu(&self, device: i64) -> Option<&'a GpuPieces<'a>> {
        self.gpus.iter().find(|gpu| gpu.gpu.device == device)
    }

    fn first_behind(&self, record: &SyncRecord, call_start: Ns) -> Option<&'a Piece<'a>> {
        let gpu = self.gpu(record.device)?;
        let (_, after) = gpu.around_call(gpu.stream(record.waiting_stream?)?, call_start);
        after
    }

    fn recorded_target(&self, record: &SyncRecord, call_start: Ns) -> Option<&'a Piece<'a>> {
        let last_on = |device, stream, moment| {
            let gpu = self.gpu(device)?;
            let (before, _) = gpu.around_call(gpu.stream(stream)?, moment);
            before
        };
        match record.target {
            SyncTarget::Device => self.gpu(record.device)?.last_launched_before(call_start),
            SyncTarget::Stream(stream) => last_on(record.device, stream, call_start),
            SyncTarget::Event { device, stream, record } => last_on(device, stream, *self.calls.starts.get(&record)?),
        }
    }
}
