//! What the capture has and lacks.

use super::common::{blocks_of, unless_zero};
use crate::knowledge::engines::settings::SettingSource;
use crate::report::Report;
use crate::report::capture::{Capture, EventKind, ServerFacts};
use crate::text::{count, duration};
use crate::trace::{DiagnosticSeverity, Ns, TraceFormat};
use crate::view::{Block, Cell, Unit, table, tile};

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.capture, |capture| {
        let mut blocks = vec![tiles(report, capture)];
        if let Some(missing) = &capture.missing_ranks {
            blocks.push(Block::Text(missing.to_string()));
        }
        blocks.push(contents(capture));
        if let Some(server) = &capture.server {
            blocks.extend([settings(report, server), load(server)]);
        }
        blocks.extend([
            Block::Heading("To capture what is missing".into()),
            Block::Command(capture.command.to_string()),
            skipped(capture),
            files(report, capture),
            diagnostics(capture),
        ]);
        blocks
    })
}

fn tiles(report: &Report, capture: &Capture) -> Block {
    let gpus = &report.analysis.gpus;
    let kernels = gpus.iter().map(|gpu| gpu.kernel_count).fold(0, u64::saturating_add);
    let with_launch = gpus.iter().map(|gpu| gpu.kernels_with_launch).fold(0, u64::saturating_add);
    let without_work = capture.launches_without_work.saturating_add(capture.graph_launches_without_work);
    let left_out =
        capture.skipped.iter().filter(|row| row.loses_data).map(|row| row.count).fold(0, u64::saturating_add);
    let by_profiler = report.window.span.duration() - report.analysis.unprofiled_window(report.window.span);
    let whole_cost = if by_profiler > capture.profiler_overhead_ns {
        format!("by the profiler; its whole cost is about {}", duration(by_profiler))
    } else {
        "by the profiler, in the window".into()
    };
    Block::Tiles(vec![
        tile("Kernels with a launch", with_launch, format!("of {}", count(kernels))),
        tile("Launches without work", without_work, "in the window"),
        tile("Records left out", left_out, "in all files"),
        tile("Overhead reported", capture.profiler_overhead_ns, whole_cost),
    ])
}

fn event_title(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Kernels => "Kernels",
        EventKind::Copies => "Copies and memsets",
        EventKind::Calls => "API calls",
        EventKind::Annotations => "NVTX ranges and annotations",
        EventKind::MessageSizes => "Collective message sizes",
        EventKind::HostWaits => "Host waits",
        EventKind::PythonFrames => "Python frames",
        EventKind::MemoryChanges => "GPU memory changes",
        EventKind::ComputeSamples => "SM, tensor and DRAM samples",
        EventKind::NvlinkSamples => "NVLink samples",
        EventKind::WholeGraphs => "Graph replays without their kernels",
    }
}

fn contents(capture: &Capture) -> Block {
    table("What the capture holds", "", &capture.contents)
        .csv("capture_contents")
        .keyed("data", "Data", |row| event_title(row.what))
        .keyed("status", "Status", |row| {
            if row.count > 0 { Cell::tag("recorded", "good") } else { Cell::tag("missing", "idle") }
        })
        .keyed("events", "Events", |row| (row.count > 0).then_some(row.count))
        .keyed("recorded_by", "Recorded by", |row| Cell::name(&row.needs))
        .block()
}

fn settings(report: &Report, server: &ServerFacts) -> Block {
    let about = match (report.trace.engine, &server.version) {
        (Some(engine), Some(version)) => format!("{} {version}.", engine.name()),
        (Some(engine), None) => format!("{}, of unknown version.", engine.name()),
        (None, _) => String::new(),
    };
    table("The server's settings", about, &server.settings)
        .csv("server_settings")
        .keyed("setting", "Setting", |row| Cell::name(&row.name))
        .keyed("value", "Value", |row| row.value.clone())
        .keyed("source", "Known from", |row| match row.source {
            SettingSource::Default => "the release's default",
            SettingSource::Environment => "the environment",
            SettingSource::Command => "the command",
            SettingSource::Trace => "the code that ran",
            SettingSource::Log => "the engine's log",
        })
        .block()
}

fn load(server: &ServerFacts) -> Block {
    let about = "From the engine's log, to the second. A line from just outside the window is shown only if the steps' \
                 batches agree with it.";
    table("The server's load", about, &server.readings)
        .csv("server_load")
        .keyed("time_ns", "Time", |row| Unit::Moment.of(row.time_ns.as_f64()))
        .keyed("running", "Running", |row| u64::from(row.running))
        .keyed("waiting", "Waiting", |row| u64::from(row.waiting))
        .keyed("kv_cache_used_pct", "KV cache used", |row| Unit::Percent.of(100.0 * row.cache_used))
        .keyed("preempted", "Preempted", |row| (row.preempted > 0).then_some(u64::from(row.preempted)))
        .block()
}

fn skipped(capture: &Capture) -> Block {
    table("Skipped or repaired", "", &capture.skipped)
        .column("What", |row| Cell::Prose(row.what.to_string()))
        .column("Count", |row| row.count)
        .block()
}

fn profiler_name(format: TraceFormat) -> &'static str {
    match format {
        TraceFormat::Nsight => "Nsight Systems",
        TraceFormat::Pytorch => "PyTorch profiler",
    }
}

fn files(report: &Report, capture: &Capture) -> Block {
    table("Files", "", &capture.files)
        .column("File", |row| Cell::name(&row.name))
        .column("Format", |row| profiler_name(row.format))
        .column("Version", |row| row.version.as_deref().map(Cell::name))
        .column("GPUs", |row| {
            let labels: Vec<_> = row.gpus.iter().map(|gpu| report.analysis.label(*gpu)).collect();
            Cell::Prose(labels.join(", "))
        })
        .column("Clock moved by", |row| Unit::TimeChange.of(unless_zero(row.clock_correction_ns).map(Ns::as_f64)))
        .column("Lost", |row| if row.losses.is_empty() { Cell::Empty } else { Cell::Prose(row.losses.join("; ")) })
        .block()
}

fn diagnostics(capture: &Capture) -> Block {
    let about = "Each process has its own, so one that does not use the GPU says that nothing was collected.";
    table("Nsight's diagnostics", about, &capture.diagnostics)
        .csv("diagnostics")
        .keyed("severity", "Severity", |row| match row.severity {
            DiagnosticSeverity::Error => Cell::tag("error", "high"),
            DiagnosticSeverity::Warning => Cell::tag("warning", "medium"),
            DiagnosticSeverity::Info => Cell::tag("info", "idle"),
        })
        .keyed("message", "Message", |row| Cell::Prose(row.text.replace('`', "'")))
        .keyed("times", "Times", |row| row.count)
        .block()
}
