//! Tells whether two captures were profiled differently, so that the profiler's cost may pass for a change.

use crate::report::Report;
use crate::report::capture::EventKind;
use crate::report::replay::CostSource;
use crate::trace::TraceFormat;

/// Something that a profiler may record, and that costs the program time.
struct Recording {
    name: &'static str,
    /// `None` where the report cannot tell.
    is_in: fn(&Report) -> Option<bool>,
}

/// The replay takes the cost of these out.
const PRICED: [Recording; 3] = [
    Recording { name: "Python stacks", is_in: |report| Some(report.analysis.capture.get()?.has_python_stacks) },
    Recording { name: "operators", is_in: has_operators },
    Recording { name: "the kernels inside CUDA graphs", is_in: has_graph_nodes },
];

const UNPRICED: [Recording; 2] = [
    Recording { name: "operating-system calls", is_in: |report| has_events(report, EventKind::HostWaits) },
    Recording { name: "GPU counters", is_in: |report| has_events(report, EventKind::ComputeSamples) },
];

fn has_events(report: &Report, kind: EventKind) -> Option<bool> {
    Some(report.analysis.capture.get()?.contents.iter().any(|row| row.what == kind && row.count > 0))
}

fn has_operators(report: &Report) -> Option<bool> {
    // A graph replay runs no operators, whatever the profiler would record.
    if launches_graphs(report) {
        return None;
    }
    Some(report.analysis.replay.get()?.costs.iter().any(|cost| cost.source == CostSource::Operators))
}

fn launches_graphs(report: &Report) -> bool {
    report.analysis.gpus.iter().any(|gpu| gpu.graph_launch_count > 0)
}

fn has_graph_nodes(report: &Report) -> Option<bool> {
    if launches_graphs(report) { Some(report.analysis.kernels.get()?.graphs.is_empty()) } else { None }
}

fn profiler(report: &Report) -> Option<&'static str> {
    Some(match report.analysis.capture.get()?.files.first()?.format {
        TraceFormat::Nsight => "Nsight Systems",
        TraceFormat::Pytorch => "PyTorch's profiler",
    })
}

/// Each is a clause.
pub fn differences(baseline: &Report, current: &Report) -> Vec<String> {
    if let (Some(before), Some(after)) = (profiler(baseline), profiler(current))
        && before != after
    {
        return vec![format!("the baseline is from {before}, this run from {after}")];
    }
    let mut clauses = Vec::new();
    for Recording { name, is_in } in PRICED.into_iter().chain(UNPRICED) {
        match (is_in(baseline), is_in(current)) {
            (Some(true), Some(false)) => clauses.push(format!("only the baseline recorded {name}")),
            (Some(false), Some(true)) => clauses.push(format!("only this run recorded {name}")),
            _ => {}
        }
    }
    clauses
}

/// What only one of the runs recorded, at a cost that nothing estimates.
pub fn unpriced_differences(baseline: &Report, current: &Report) -> Vec<&'static str> {
    let differs = |recording: &Recording| {
        (recording.is_in)(baseline).zip((recording.is_in)(current)).is_some_and(|(before, after)| before != after)
    };
    UNPRICED.into_iter().filter(differs).map(|recording| recording.name).collect()
}

/// Whether one run recorded whole graphs without their kernels, and the other did not.
pub fn one_hides_kernels(baseline: &Report, current: &Report) -> bool {
    let hides = |report: &Report| report.analysis.kernels.get().map(|kernels| !kernels.graphs.is_empty());
    hides(baseline).zip(hides(current)).is_some_and(|(before, after)| before != after)
}
