//! The section of `metrics` about the model's layers.

use serde_json::{Value, json};

use crate::report::Report;
use crate::report::layers::{PhaseLayers, RolePart};

pub fn layers(report: &Report) -> Value {
    let section = &report.analysis.layers;
    let phases = section.rows(|layers| &layers.phases);
    let rows = phases.iter().flat_map(|phase| phase.parts.iter().map(move |part| row(phase, part)));
    json!({
        "present": section.is_present(),
        "reason": section.as_result().err().map(|absence| &absence.reason),
        "count": phases.first().map(|phase| phase.count),
        "rows": rows.collect::<Vec<_>>(),
    })
}

fn row(phase: &PhaseLayers, part: &RolePart) -> Value {
    json!({
        "phase": phase.phase,
        "role": part.role,
        "kernel": part.kernel,
        "time_ns": part.time_ns,
        "tflops_per_s": part.tflops_per_s(),
        "tb_per_s": part.tb_per_s(),
        "in_layer": part.is_in_layer,
        "runs_per_step": part.runs_per_step,
        "flops": part.cost.map(|cost| cost.flops),
        "bytes": part.cost.map(|cost| cost.bytes),
    })
}
