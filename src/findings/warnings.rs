//! Caveats: reasons to trust a figure less.

use crate::report::analysis::Analysis;
use crate::report::capture::Capture;
use crate::text::{count, counted, duration, percent, quoted};
use crate::trace::{DiagnosticSeverity, Ns, Span};

pub const LOW_COVERAGE: f64 = 0.7;

pub fn collect(analysis: &Analysis, window: Span, import_caveats: &[String]) -> Vec<String> {
    let Some(capture) = analysis.capture.get() else { return Vec::new() };
    let mut warnings = damage(capture);
    warnings.extend_from_slice(import_caveats);
    warnings.extend(recording(analysis, capture).into_iter().flatten());
    warnings.extend(profiler(capture, window).into_iter().flatten());
    warnings.extend(coverage(analysis).into_iter().flatten());
    warnings
}

fn damage(capture: &Capture) -> Vec<String> {
    let partial = capture.files.iter().filter(|file| !file.losses.is_empty()).map(|file| {
        format!(
            "Partial trace: in {}, {}. What is whole was read, so totals are too low and idle time may be too high.",
            quoted(&file.name),
            file.losses.join("; ")
        )
    });
    let skipped = capture
        .skipped
        .iter()
        .filter(|row| row.loses_data)
        .map(|row| format!("{}: {}. Totals may be too low.", row.what, count(row.count)));
    partial.chain(skipped).collect()
}

fn recording(analysis: &Analysis, capture: &Capture) -> [Option<String>; 6] {
    let no_kernels = !capture.has_kernels();
    let launches: u64 = analysis.gpus.iter().map(|gpu| gpu.launch_count).sum();
    let (kernels, linked) = analysis
        .gpus
        .iter()
        .fold((0, 0), |(all, linked), gpu| (all + gpu.kernel_count, linked + gpu.kernels_with_launch));
    let replays: u64 = analysis
        .kernels
        .get()
        .into_iter()
        .flat_map(|kernels| &kernels.graphs)
        .map(|row| row.durations.tally.count)
        .sum();
    let dropped = capture.diagnostics.iter().any(|row| {
        row.severity < DiagnosticSeverity::Info
            && (row.text.contains("dropped") || row.text.starts_with("Not all CUDA"))
    });
    [
        no_kernels.then(|| "No GPU kernels were recorded. Engines run them in worker processes and only after start-up: capture with `nsys profile -t cuda,nvtx --trace-fork-before-exec=true --cuda-graph-trace=node` while requests are running, or in PyTorch with the CUDA activity.".into()),
        capture.missing_ranks.as_ref().map(|missing| format!("Ranks are missing. {missing}")),
        (capture.graph_launches_without_work > 0).then(|| {
            format!("{} have no recorded GPU work, so the idle time after them is unknown. Capture with `--cuda-graph-trace=node`.", counted(capture.graph_launches_without_work, "graph launch"))
        }),
        (replays > 0).then(|| {
            format!("{} count as compute, but the kernels inside were not recorded and are in no kernel table. Capture with `--cuda-graph-trace=node` to see them.", counted(replays, "graph replay"))
        }),
        (capture.launches_without_work * 100 > launches.max(1) || dropped && !no_kernels && capture.launches_without_work > 0).then(|| {
            format!("{} have no recorded kernel: the capture cut or dropped GPU events, and idle time near them may be too high.", counted(capture.launches_without_work, "launch call"))
        }),
        ((kernels - linked) * 20 > kernels).then(|| {
            format!("{} of {} kernels have no recorded launch call, so the gaps before them have no known cause.", count(kernels - linked), count(kernels))
        }),
    ]
}

fn profiler(capture: &Capture, window: Span) -> [Option<String>; 2] {
    let overhead = capture.profiler_overhead_ns;
    [
        capture.has_python_stacks.then(|| "The profiler recorded Python stacks, which inflates host time. Launch gaps and waiting for late hosts are larger here than without it.".into()),
        (overhead.share_of(window.duration()) >= 0.01).then(|| {
            format!("The profiler's own work takes {} ({} of the window), which inflates host time.", duration(overhead), percent(overhead.pct_of(window.duration())))
        }),
    ]
}

fn coverage(analysis: &Analysis) -> [Option<String>; 2] {
    let collectives = analysis.collectives.get().map(|collectives| collectives.totals()).unwrap_or_default();
    let ranges = analysis.ranges.get().map(|ranges| &ranges.overall).filter(|totals| totals.all.time_ns > Ns::ZERO);
    let covered = ranges.map(|totals| totals.covered.time_ns.share_of(totals.all.time_ns));
    [
        (collectives.unmatched * 20 > collectives.kernels.count).then(|| {
            format!(
                "{} of {} have no partner on another GPU, so their time cannot be split into transfer and waiting.",
                count(collectives.unmatched),
                counted(collectives.kernels.count, "collective kernel")
            )
        }),
        covered.filter(|share| *share < LOW_COVERAGE).map(|share| {
            format!(
                "NVTX ranges cover only {} of GPU time, so the tables by range leave the rest out.",
                percent(100.0 * share)
            )
        }),
    ]
}
