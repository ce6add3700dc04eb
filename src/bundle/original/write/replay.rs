//! The section of `metrics` about the run without the profiler.

use serde_json::{Value, json};

use crate::report::Report;
use crate::report::replay::EstimateMs;

pub fn replay(report: &Report) -> Value {
    let section = &report.analysis.replay;
    let step = section.get().and_then(|replay| replay.step);
    json!({
        "present": section.is_present(),
        "reason": section.as_result().err().map(|absence| &absence.reason),
        "error_pct": section.get().map(|replay| replay.error_pct),
        "recorded_step_ms": step.map(|step| step.recorded_ns.ms()),
        "step_ms": step.map(|step| EstimateMs::from(step.unprofiled)),
    })
}
