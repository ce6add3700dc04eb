//! Moves a file along the time axis.

use super::limits;
use crate::trace::{Call, Column, Defect, FileId, Id, Ns, Range, Sample, Span, Trace, Transfer, Work};

/// Moves every time of one file, and drops what then lies impossibly far from the origin.
pub fn shift(trace: &mut Trace, file: FileId, by: Ns) {
    let possible = Span::new(Ns(-limits::TIME_NS), Ns(limits::TIME_NS));
    let mut dropped = 0;
    let mut apply = |column: &mut dyn Timed| dropped += column.shift(by, possible);
    let mut hardware = Vec::new();
    for gpu in trace.gpus.iter_mut().filter(|gpu| trace.processes[gpu.process.index()].file == file) {
        apply(&mut gpu.work);
        gpu.transfers.shift(by, possible);
        apply(&mut gpu.memory);
        hardware.extend(gpu.hardware.filter(|id| !hardware.contains(id)));
    }
    for id in hardware {
        trace.hardware[id.index()].counters.iter_mut().for_each(|counter| apply(&mut counter.samples));
    }
    for thread in
        trace.processes.iter_mut().filter(|process| process.file == file).flat_map(|process| &mut process.threads)
    {
        apply(&mut thread.calls);
        thread.layers_mut().into_iter().for_each(|layer| apply(&mut layer.0));
        thread.payloads.iter_mut().for_each(|(span, _)| *span = span.shifted(by));
    }
    trace.defects.count(Defect::BadTime, dropped);
}

trait Timed {
    /// Returns how many events fell outside `possible`.
    fn shift(&mut self, by: Ns, possible: Span) -> u64;
}

macro_rules! timed {
    ($($row:ty: $($field:ident).+ $(, $($more:ident).+)?;)*) => {$(
        impl Timed for Column<$row> {
            fn shift(&mut self, by: Ns, possible: Span) -> u64 {
                let fits = |row: &$row| possible.holds(row.$($field).+) $(&& possible.holds(row.$($more).+))?;
                let mut misfits = 0;
                self.update(|row| {
                    row.$($field).+ += by;
                    $(row.$($more).+ += by;)?
                    misfits += u64::from(!fits(row));
                });
                if misfits > 0 {
                    self.retain(fits);
                }
                misfits
            }
        }
    )*};
}

timed! {
    Work: span.start, span.end;
    Transfer: span.start, span.end;
    Call: span.start, span.end;
    Range: span.start, span.end;
    Sample: time;
}
