mod containers;
mod devices;
mod gpu_clock;
mod nsight;
mod properties;
mod several_files;
mod stages;
mod torch;

use crate::import::{Imported, Input, Quiet, import};
use crate::report::Report;
use crate::trace::Trace;

/// The number of kernels on each GPU.
fn kernels(report: &Report) -> Vec<u64> {
    report.analysis.gpus.iter().map(|gpu| gpu.kernel_count).collect()
}

fn trace_of(inputs: &[Input]) -> Trace {
    match import(inputs, &Quiet).unwrap() {
        Imported::Trace { trace, .. } => *trace,
        Imported::Report { name, .. } => panic!("{name} is a report"),
    }
}
