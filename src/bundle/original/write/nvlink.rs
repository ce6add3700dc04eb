//! The section about NVLink during collectives.

use serde_json::{Value, json};

use super::json::{list, notes};
use crate::knowledge::capture::{Focus, guide};
use crate::report::Report;
use crate::report::analysis::Analysis;
use crate::report::nvlink::LinkRow;
use crate::trace::TraceFormat;

/// A point is the mean of several samples, and counts as inside a collective when this share of them is.
const ACTIVE_SHARE: f64 = 0.5;

pub fn nvlink_during_nccl(report: &Report) -> Value {
    let analysis = &report.analysis;
    let has_collectives = analysis.collectives.is_present();
    let links = if has_collectives { analysis.nvlink.rows(|links| links) } else { &[] };
    let lacks_counters = has_collectives && links.is_empty();
    json!({
        "present": !links.is_empty(),
        "missing_counters": lacks_counters,
        "notes": if has_collectives { notes(&analysis.nvlink) } else { notes(&analysis.collectives) },
        "capture_instructions": if lacks_counters { capture_instructions(report) } else { Vec::new() },
        "rows": list(links, |link| link_row(analysis, link)),
        "timeseries": timeseries(analysis, links),
    })
}

fn capture_instructions(report: &Report) -> Vec<String> {
    let mut lines = vec![
        "NVLink counters were not recorded.".to_owned(),
        "nsys profile --gpu-metrics-devices=all --gpu-metrics-set=help".to_owned(),
    ];
    let steps = guide(report.trace.engine, TraceFormat::Nsight, Focus::INTERCONNECT);
    lines.extend(steps.into_iter().map(|step| step.command));
    lines
}

fn link_row(analysis: &Analysis, link: &LinkRow) -> Value {
    json!({
        "metric_source_id": link.source_id,
        "metric_names": link.metrics.join(", "),
        "samples": link.samples,
        "samples_during_nccl": link.samples_during,
        "avg_metric_during_nccl": link.mean_during,
        "avg_metric_outside_nccl": link.mean_outside,
        "max_metric_during_nccl": link.max_during,
        "nccl_activity_correlation": link.correlation.unwrap_or(0.0),
        "gpu": link.gpu.map(|gpu| analysis.label(gpu)),
        "direction": link.direction,
    })
}

/// The points of all links, in order of time.
fn timeseries(analysis: &Analysis, links: &[LinkRow]) -> Value {
    let mut points = Vec::new();
    for link in links {
        points.extend(link.series.iter().map(|point| (link, point)));
    }
    points.sort_by_key(|&(link, point)| (point.time_ns, &link.direction, link.gpu));
    list(points, |(link, point)| {
        json!({
            "metric_source_id": link.source_id,
            "metric_name": format!("NVLink {}", link.direction.as_deref().unwrap_or_default()),
            "timestamp_ns": point.time_ns,
            "timestamp_ms": point.time_ns.ms(),
            "metric_value": point.value,
            "nccl_active": point.share_during >= ACTIVE_SHARE,
            "gpu": link.gpu.map(|gpu| analysis.label(gpu)),
        })
    })
}
