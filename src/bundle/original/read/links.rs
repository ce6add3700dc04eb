//! Reads the sections about collectives and NVLink.

use super::fields::{Fields, present_if};
use crate::report::collectives::{Collectives, OperationRow, Totals};
use crate::report::nvlink::{LinkPoint, LinkRow};
use crate::report::section::Section;

pub fn collectives(metrics: Fields) -> Section<Collectives> {
    let operations: Vec<_> = metrics.object("nccl").rows("ops").map(operation_row).collect();
    present_if(!operations.is_empty(), Collectives { operations, ..Collectives::default() })
}

/// The original tool does not match kernels across ranks, so all count as unmatched.
fn operation_row(row: Fields) -> OperationRow {
    let kernels = row.tally();
    let overlap_ns = row.time("compute_overlap_ms");
    let exposed_ns = kernels.total_ns - overlap_ns;
    OperationRow {
        operation: row.text("op_name"),
        kernel: row.text("raw_name_example"),
        totals: Totals { kernels, unmatched: kernels.count, overlap_ns, exposed_ns, ..Totals::default() },
        ..OperationRow::default()
    }
}

pub fn nvlink(metrics: Fields) -> Section<Vec<LinkRow>> {
    let section = metrics.object("nvlink_during_nccl");
    let links: Vec<_> = section.rows("rows").map(|row| link_row(row, section)).collect();
    present_if(!links.is_empty(), links)
}

fn link_row(row: Fields, section: Fields) -> LinkRow {
    let points = section.rows("timeseries").filter(|point| point.agrees_on("metric_source_id", row));
    LinkRow {
        source_id: row.id("metric_source_id"),
        metrics: vec![row.text("metric_names")],
        samples: row.count("samples"),
        samples_during: row.count("samples_during_nccl"),
        mean_during: row.number("avg_metric_during_nccl"),
        mean_outside: row.number("avg_metric_outside_nccl"),
        max_during: row.number("max_metric_during_nccl"),
        correlation: row.number("nccl_activity_correlation"),
        series: points.map(link_point).collect(),
        ..LinkRow::default()
    }
}

fn link_point(point: Fields) -> LinkPoint {
    LinkPoint {
        time_ns: point.time("timestamp_ns"),
        value: point.number("metric_value").unwrap_or(0.0),
        share_during: if point.parsed("nccl_active") == Some(true) { 1.0 } else { 0.0 },
    }
}
