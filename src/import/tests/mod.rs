mod containers;
mod context;
mod devices;
mod gpu_clock;
mod nsight;
mod other_files;
mod parts;
mod properties;
mod runs;
mod several_files;
mod shapes;
mod stages;
mod torch;

use crate::import::{ImportChoice, Imported, Input, Quiet, import_alone};
use crate::report::Report;
use crate::trace::Trace;

/// The number of kernels on each GPU.
fn kernels(report: &Report) -> Vec<u64> {
    report.analysis.gpus.iter().map(|gpu| gpu.kernel_count).collect()
}

fn trace_of(inputs: &[Input]) -> Trace {
    match import_alone(inputs, ImportChoice::default(), &Quiet).unwrap() {
        Imported::Trace { trace, .. } => *trace,
        Imported::Report { name, .. } => panic!("{name} is a report"),
    }
}
