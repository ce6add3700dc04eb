mod containers;
mod nsight;
mod properties;
mod torch;

use crate::report::Report;

/// The number of kernels on each GPU.
fn kernels(report: &Report) -> Vec<u64> {
    report.analysis.gpus.iter().map(|gpu| gpu.kernel_count).collect()
}
