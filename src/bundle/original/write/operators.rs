//! The section about operators and their shapes.

use serde_json::{Value, json};

use super::json::{list, notes};
use crate::report::Report;
use crate::report::operators::{OperatorRow, Operators};

pub fn operators(report: &Report) -> Value {
    let section = &report.analysis.operators;
    let rows = section.get().map(Operators::over_all_gpus).unwrap_or_default();
    json!({ "present": section.is_present(), "notes": notes(section), "rows": list(&rows, operator_row) })
}

fn operator_row(row: &OperatorRow) -> Value {
    json!({
        "name": row.name,
        "shapes": row.shapes.text,
        "count": row.count,
        "time_ns": row.time_ns,
        "flops": row.flops,
        "bytes": row.bytes,
        "tflops_per_s": row.tflops_per_s(),
        "tb_per_s": row.tb_per_s(),
        "precision": row.precision,
        "kernel": row.kernel,
    })
}
