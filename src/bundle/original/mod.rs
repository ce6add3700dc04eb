//! The mapping to and from the keys of nsys-llm-explainer, whose report.json and CSV files scripts rely on.

mod gpu;
mod host;
mod import;
mod kernels;
mod links;

use serde_json::{Value, json};

pub use self::import::import;
use crate::report::Report;
use crate::report::section::Section;

/// The `metrics` of report.json.
pub fn metrics(report: &Report) -> Value {
    let parts = [gpu::sections(report), kernels::sections(report), host::sections(report), links::sections(report)];
    let mut metrics = parts.into_iter().fold(json!({}), merged);
    metrics["by_pid"] = merged(host::by_process(report), json!({ "kernels": kernels::by_process(report) }));
    metrics["pid_attribution"] = attribution(report, &metrics["by_pid"]);
    merged(metrics, report.original_metrics.clone().unwrap_or_default())
}

/// The keys of both objects; where they share one, the second's value.
fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

fn notes<T>(section: &Section<T>) -> Vec<&str> {
    section
        .as_result()
        .err()
        .into_iter()
        .flat_map(|absence| [Some(&*absence.reason), absence.remedy.as_deref()])
        .flatten()
        .collect()
}

fn list<T>(rows: impl IntoIterator<Item = T>, row: impl FnMut(T) -> Value) -> Value {
    rows.into_iter().map(row).collect()
}

fn attribution(report: &Report, by_pid: &Value) -> Value {
    let sources = [("kernel", "/kernels/pids"), ("runtime", "/sync/pids"), ("nvtx", "/nvtx/kernel_time_by_pid/pids")];
    let keys = sources.into_iter().flat_map(|(name, pointer)| {
        let rows = by_pid.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let pids: std::collections::BTreeSet<_> = rows.filter_map(|row| row["pid"].as_i64()).collect();
        let source = format!("{name}_pid_source");
        [
            (format!("{name}_pid_count"), json!(pids.len())),
            (format!("{name}_pids_sample"), pids.into_iter().take(10).collect()),
            (source.clone(), report.schema[source].clone()),
        ]
    });
    keys.collect()
}
