//! Caveats: reasons to trust a figure less.

use crate::report::analysis::Analysis;
use crate::report::capture::Capture;
use crate::text::{count, counted, duration, percent, quoted};
use crate::trace::{DiagnosticSeverity, Ns, Span};

/// Ranges that own less of the GPU time than this say little about the run.
pub const LOW_COVERAGE: f64 = 0.7;
/// Any capture cuts a few events at its ends, so only more than one in so many is worth a warning.
const LAUNCHES_PER_LOST_KERNEL: u64 = 100;
const KERNELS_PER_LOST_LAUNCH: u64 = 20;
const COLLECTIVES_PER_UNMATCHED: u64 = 20;
const NOTABLE_OVERHEAD_SHARE: f64 = 0.01;

#[inline(never)]
pub fn collect(analysis: &Analysis, window: Span, import_caveats: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(capture) = analysis.capture.get() {
        warn_of_damage(capture, &mut warnings);
        warnings.extend_from_slice(import_caveats);
        warn_of_unrecorded_work(analysis, capture, &mut warnings);
        warn_of_broken_links(analysis, capture, &mut warnings);
        if let Err(absence) = analysis.replay.as_result()
            && analysis.kernels.get().is_some()
        {
            warnings.push(format!(
                "{} So no gain is predicted, and the findings rest on the recorded times, which the profiler inflates.",
                absence.reason
            ));
            warn_of_profiler(capture, window, &mut warnings);
        } else if capture.has_python_stacks {
            warnings.push(
                "The profiler recorded Python stacks, which inflates host time. The findings leave out an estimate of \
                 that, and a capture without stacks would narrow their ranges."
                    .into(),
            );
        }
        warn_of_coverage(analysis, &mut warnings);
    }
    warnings
}

fn warn_of_damage(capture: &Capture, warnings: &mut Vec<String>) {
    for file in capture.files.iter().filter(|file| !file.losses.is_empty()) {
        warnings.push(format!(
            "Partial trace: in {}, {}. What is whole was read, so totals are too low and idle time may be too high.",
            quoted(&file.name),
            file.losses.join("; ")
        ));
    }
    for row in capture.skipped.iter().filter(|row| row.loses_data) {
        warnings.push(format!("{}: {}. Totals may be too low.", row.what, count(row.count)));
    }
}

fn warn_of_unrecorded_work(analysis: &Analysis, capture: &Capture, warnings: &mut Vec<String>) {
    if !capture.has_kernels() {
        warnings.push(
            "No GPU kernels were recorded. Engines run them in worker processes and only after start-up: capture with \
             `nsys profile -t cuda,nvtx --trace-fork-before-exec=true --cuda-graph-trace=node` while requests are \
             running, or in PyTorch with the CUDA activity."
                .into(),
        );
    }
    if let Some(missing) = &capture.missing_ranks {
        warnings.push(format!("Ranks are missing. {missing}"));
    }
    if capture.graph_launches_without_work > 0 {
        warnings.push(format!(
            "{} have no recorded GPU work, so the idle time after them is unknown. Capture with \
             `--cuda-graph-trace=node`.",
            counted(capture.graph_launches_without_work, "graph launch")
        ));
    }
    let whole_graphs = analysis.kernels.get().map_or(&[][..], |kernels| &kernels.graphs);
    let replays: u64 = whole_graphs.iter().map(|row| row.durations.tally.count).sum();
    if replays > 0 {
        warnings.push(format!(
            "{} count as compute, but the kernels inside were not recorded and are in no kernel table. Capture with \
             `--cuda-graph-trace=node` to see them.",
            counted(replays, "graph replay")
        ));
    }
}

/// Launches without their kernel, and kernels without their launch.
fn warn_of_broken_links(analysis: &Analysis, capture: &Capture, warnings: &mut Vec<String>) {
    let launches: u64 = analysis.gpus.iter().map(|gpu| gpu.launch_count).sum();
    let lost = capture.launches_without_work;
    let are_many_lost = lost * LAUNCHES_PER_LOST_KERNEL > launches.max(1);
    if are_many_lost || lost > 0 && capture.has_kernels() && profiler_reports_drops(capture) {
        warnings.push(format!(
            "{} {} no recorded kernel: the capture cut or dropped GPU events, and idle time nearby may be too high.",
            counted(lost, "launch call"),
            if lost == 1 { "has" } else { "have" }
        ));
    }
    let kernels: u64 = analysis.gpus.iter().map(|gpu| gpu.kernel_count).sum();
    let unlinked = kernels - analysis.gpus.iter().map(|gpu| gpu.kernels_with_launch).sum::<u64>();
    if unlinked * KERNELS_PER_LOST_LAUNCH > kernels {
        warnings.push(format!(
            "{} of {} kernels have no recorded launch call, so the gaps before them have no known cause.",
            count(unlinked),
            count(kernels)
        ));
    }
}

fn profiler_reports_drops(capture: &Capture) -> bool {
    let mut problems = capture.diagnostics.iter().filter(|row| row.severity < DiagnosticSeverity::Info);
    problems.any(|row| row.text.contains("dropped") || row.text.starts_with("Not all CUDA"))
}

fn warn_of_profiler(capture: &Capture, window: Span, warnings: &mut Vec<String>) {
    if capture.has_python_stacks {
        warnings.push(
            "The profiler recorded Python stacks, which inflates host time. Launch gaps and waiting for late hosts \
             are larger here than without it."
                .into(),
        );
    }
    let overhead = capture.profiler_overhead_ns;
    if overhead.share_of(window.duration()) >= NOTABLE_OVERHEAD_SHARE {
        warnings.push(format!(
            "The profiler's own work takes {} ({} of the window), which inflates host time.",
            duration(overhead),
            percent(overhead.pct_of(window.duration()))
        ));
    }
}

fn warn_of_coverage(analysis: &Analysis, warnings: &mut Vec<String>) {
    if let Some(collectives) = analysis.collectives.get() {
        let totals = collectives.totals();
        if totals.unmatched * COLLECTIVES_PER_UNMATCHED > totals.kernels.count {
            warnings.push(format!(
                "{} of {} have no partner on another GPU, so their time cannot be split into transfer and waiting.",
                count(totals.unmatched),
                counted(totals.kernels.count, "collective kernel")
            ));
        }
    }
    if let Some(ranges) = analysis.ranges.get() {
        let totals = &ranges.overall;
        let share = totals.covered.time_ns.share_of(totals.all.time_ns);
        if totals.all.time_ns > Ns::ZERO && share < LOW_COVERAGE {
            warnings.push(format!(
                "NVTX ranges cover only {} of GPU time, so the tables by range leave the rest out.",
                percent(100.0 * share)
            ));
        }
    }
}
