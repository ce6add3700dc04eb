//! Projects a report onto `metrics`: the original tool's sections, with our additions.

mod barriers;
mod collectives;
mod gpus;
mod json;
mod kernels;
mod launches;
mod layers;
mod nvlink;
mod operators;
mod processes;
mod ranges;
mod replay;
mod timeline;

use serde_json::{Value, json};

use self::json::merged;
use crate::findings::warnings::LOW_COVERAGE;
use crate::report::Report;

/// The `metrics` of report.json. An imported report keeps the sections that it came with.
pub fn metrics(report: &Report) -> Value {
    let ours = json!({
        "gpus": gpus::gpus(report),
        "gpu_idle": gpus::gpu_idle(report),
        "steps": gpus::steps(report),
        "replay": replay::replay(report),
        "layers": layers::layers(report),
        "copy_engine": gpus::copy_engine(report),
        "stream_overlap": timeline::stream_overlap(report),
        "timeline": timeline::timeline(report),
        "top_kernels": kernels::top_kernels(report),
        "roofline": kernels::roofline(report),
        "operators": operators::operators(report),
        "launch_storm": launches::launch_storm(report),
        "launch_latency": launches::launch_latency(report),
        "sync": barriers::sync(report),
        "barriers": barriers::barriers(report),
        "nvtx": ranges::nvtx(report),
        "nvtx_kernel_time": ranges::nvtx_kernel_time(report),
        "nvtx_coverage_warn_threshold": LOW_COVERAGE,
        "nvtx_phases": ranges::nvtx_phases(report),
        "nvtx_kernel_phases": ranges::nvtx_kernel_phases(report),
        "phase_split": ranges::phase_split(report),
        "collectives": collectives::collectives(report),
        "nccl": collectives::nccl(report),
        "nvlink_during_nccl": nvlink::nvlink_during_nccl(report),
        "per_pid": processes::per_pid(report),
        "by_pid": processes::by_pid(report),
        "pid_attribution": processes::pid_attribution(report),
    });
    match &report.original_metrics {
        Some(original) => merged(ours, original.0.clone()),
        None => ours,
    }
}
