//! Moves a file along the time axis.

use super::limits;
use super::shard::Shard;
use crate::trace::{Column, Defect, FileId, Id, Ns, Span, Trace};

const POSSIBLE: Span = Span::new(Ns(-limits::TIME_NS), Ns(limits::TIME_NS));

pub fn shift_shard(shard: &mut Shard, by: Ns) {
    let file = shard.file_id();
    shift_file(&mut shard.trace, file, by);
    for call in shard.nccl_calls.values_mut().flatten() {
        call.span = call.span.shifted(by);
    }
}

/// Moves every time of one file, and drops what then lies impossibly far from the origin.
pub fn shift_file(trace: &mut Trace, file: FileId, by: Ns) {
    let mut dropped = 0;
    let mut devices = Vec::new();
    for gpu in trace.gpus.iter_mut().filter(|gpu| trace.processes[gpu.process.index()].file == file) {
        dropped += shift_spans(&mut gpu.work, by, |work| &mut work.span);
        // A transfer is also work, and has been counted as that.
        shift_spans(&mut gpu.transfers, by, |transfer| &mut transfer.span);
        dropped += shift_moments(&mut gpu.memory, by, |sample| &mut sample.time);
        if let Some(device) = gpu.hardware
            && !devices.contains(&device)
        {
            devices.push(device);
        }
    }
    for device in devices {
        for counter in &mut trace.hardware[device.index()].counters {
            dropped += shift_moments(&mut counter.samples, by, |sample| &mut sample.time);
        }
    }
    let processes = trace.processes.iter_mut().filter(|process| process.file == file);
    for thread in processes.flat_map(|process| &mut process.threads) {
        dropped += shift_spans(&mut thread.calls, by, |call| &mut call.span);
        dropped += shift_moments(&mut thread.switches, by, |switch| &mut switch.time);
        for samples in thread.samples_mut() {
            dropped += shift_moments(&mut samples.all, by, |sample| &mut sample.time);
        }
        for layer in thread.layers_mut() {
            dropped += shift_spans(&mut layer.0, by, |range| &mut range.span);
        }
    }
    trace.defects.count(Defect::BadTime, dropped);
}

/// Returns how many events were dropped.
fn shift_spans<T>(events: &mut Column<T>, by: Ns, span_of: impl Fn(&mut T) -> &mut Span) -> u64 {
    let is_possible = |span: &Span| POSSIBLE.holds(span.start) && POSSIBLE.holds(span.end);
    let mut impossible = 0;
    events.update(|event| {
        let span = span_of(event);
        // Most files stay where they are, and memory that is only read need not be written back.
        if by != Ns::ZERO {
            *span = span.shifted(by);
        }
        impossible += u64::from(!is_possible(span));
    });
    if impossible > 0 {
        events.retain(|event| is_possible(span_of(event)));
    }
    impossible
}

/// Returns how many events were dropped.
fn shift_moments<T>(events: &mut Column<T>, by: Ns, time_of: impl Fn(&mut T) -> &mut Ns) -> u64 {
    let mut impossible = 0;
    events.update(|event| {
        let time = time_of(event);
        *time += by;
        impossible += u64::from(!POSSIBLE.holds(*time));
    });
    if impossible > 0 {
        events.retain(|event| POSSIBLE.holds(*time_of(event)));
    }
    impossible
}
