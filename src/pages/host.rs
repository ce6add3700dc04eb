//! What the host was doing while the GPUs were idle.

use super::common::{blocks_of, choice, share};
use crate::knowledge::{calls, host_code, labels};
use crate::report::Report;
use crate::report::host::{FrameRow, HostProfile, StackSource, ThreadProfile};
use crate::text::{capitalised, duration, truncated};
use crate::trace::{Ns, Span};
use crate::view::flame::{Flame, FlameBox};
use crate::view::{Alternative, Block, Cell, MOST_NAME_CHARS, Tone, Unavailable, bar, bars, part, table};

/// An outer frame that holds this share of the time tells nothing apart.
const TRUNK_SHARE: f64 = 0.97;
/// Of such frames, the innermost few are drawn.
const DRAWN_TRUNK: usize = 3;
/// A state with less of a bar would show only in the legend.
const VISIBLE_SHARE: f64 = 0.002;

pub fn page(report: &Report) -> Vec<Block> {
    blocks_of(&report.analysis.host, |host| {
        let mut blocks =
            Vec::from_iter(host.suggestion.iter().map(|suggestion| Block::Text(suggestion.text.to_string())));
        if let Some(remedy) = &host.remedy {
            let reason = "The capture has no Python stacks for the idle time.".into();
            blocks.push(Block::Absent(Unavailable { reason, remedy: Some(remedy.to_string()) }));
        }
        let threads = host.threads.iter().map(|profile| Alternative {
            name: thread_name(report, profile),
            blocks: vec![flame(profile), functions(profile)],
        });
        blocks.extend(choice(threads.collect()));
        blocks.push(states(report, host));
        blocks
    })
}

fn thread_name(report: &Report, profile: &ThreadProfile) -> String {
    let role = if profile.is_launcher { "Launcher" } else { "Other thread" };
    let name = format!("{role} {}", profile.thread.label());
    if report.analysis.gpus.len() > 1 { format!("{}: {name}", report.analysis.label(profile.gpu)) } else { name }
}

fn flame(profile: &ThreadProfile) -> Block {
    let source = match profile.source {
        StackSource::PythonSamples => "Python samples",
        StackSource::PythonFrames => "PyTorch's Python frames",
        StackSource::NativeSamples => "CPU samples, which are taken only while the thread runs",
        StackSource::Ranges => "ranges and calls",
    };
    let is_trunk = |(place, frame): &(usize, &FrameRow)| {
        frame.depth == *place && frame.total_ns.share_of(profile.idle_ns) >= TRUNK_SHARE
    };
    let trunk = profile.frames.iter().enumerate().take_while(is_trunk).count();
    let folded = trunk.saturating_sub(DRAWN_TRUNK);
    let mut about = format!(
        "Only the {} in which the GPU waited for the launcher, from {source}. A box is as wide as its time, and \
         stands above what it called.",
        duration(profile.idle_ns)
    );
    if folded > 0 {
        about += &format!(" The outermost {folded} of the frames that nearly all stacks share are left out.");
    }
    Block::Flame(Flame { title: "The host while the GPU was idle".into(), about, boxes: boxes(profile, folded) })
}

/// Lays the frames out, less the first `folded`, which are outer ones of the widest stack.
fn boxes(profile: &ThreadProfile, folded: usize) -> Vec<FlameBox> {
    let unnamed = |name: &str, depth, extent| FlameBox {
        depth,
        extent,
        short: name.into(),
        full: name.into(),
        kind: "Not known".into(),
        tone: "idle".into(),
    };
    let mut boxes = vec![unnamed("GPU idle", 0, Span::new(Ns::ZERO, profile.idle_ns))];
    // For each depth down to the last frame's callees, where its next box begins.
    let mut next_starts = vec![Ns::ZERO];
    for frame in profile.frames.iter().skip(folded).take_while(|frame| frame.depth >= folded) {
        let depth = frame.depth - folded;
        // A report from a file may hold any depth.
        let Some(&start) = next_starts.get(depth) else { continue };
        let extent = Span::new(start, start + frame.total_ns);
        next_starts.truncate(depth);
        next_starts.extend([extent.end, extent.start]);
        let (kind, tone) = kind_of(&frame.name);
        boxes.push(FlameBox {
            depth: depth + 1,
            extent,
            short: short_name(&frame.name),
            full: frame.name.to_string(),
            kind: kind.into(),
            tone,
        });
    }
    if let Some(rest) = profile.functions.iter().find(|row| row.name.is_none()) {
        boxes.push(unnamed(no_stack(profile), 1, Span::new(profile.idle_ns - rest.self_ns, profile.idle_ns)));
    }
    boxes
}

fn no_stack(profile: &ThreadProfile) -> &'static str {
    match profile.source {
        StackSource::PythonSamples | StackSource::NativeSamples => "Not sampled",
        StackSource::PythonFrames | StackSource::Ranges => "Untraced code",
    }
}

fn kind_of(name: &str) -> (&'static str, Tone) {
    let is_system_call = !name.contains([' ', ':', '.']) && calls::sleeps(name);
    if name == calls::GIL_WAIT || is_system_call {
        ("Waiting", "starved".into())
    } else if calls::is_gpu_call(name) {
        ("GPU runtime", "range-3".into())
    } else if labels::is_own_code(name) {
        ("Python", "range-0".into())
    } else if name.contains(".py(")
        || name.starts_with("aten::")
        || name.starts_with('<')
        || host_code::is_unresolved(name)
    {
        ("Framework or library", "range-2".into())
    } else {
        ("Range or function", "range-1".into())
    }
}

/// The function comes first, since a narrow box shows only the start of its name.
fn short_name(name: &str) -> String {
    match labels::short_frame(name).split_once("): ") {
        Some((place, function)) if place.contains(".py(") => format!("{function}  {}", place.replace('(', ":")),
        _ => truncated(name, MOST_NAME_CHARS),
    }
}

fn functions(profile: &ThreadProfile) -> Block {
    let about = "Own time leaves out what the code called. The times are estimated from evenly spread moments.";
    table("Where that time went", about, &profile.functions)
        .column("Code", |row| match &row.name {
            Some(name) => {
                Cell::Name { short: truncated(labels::short_frame(name), MOST_NAME_CHARS), full: name.to_string() }
            }
            None => Cell::Text(no_stack(profile).into()),
        })
        .column("Own time", |row| row.self_ns)
        .column("Of the idle time", |row| share(row.self_ns, profile.idle_ns))
        .column("With what it called", |row| row.total_ns)
        .block()
}

fn states(report: &Report, host: &HostProfile) -> Block {
    const TONES: [&str; 5] = ["compute", "launching", "series-4", "series-6", "idle"];
    let mut rows = Vec::new();
    for profile in &host.threads {
        let Some(states) = profile.states else { continue };
        let parts = states
            .parts()
            .into_iter()
            .zip(TONES)
            .filter(|((_, time), _)| time.share_of(profile.idle_ns) >= VISIBLE_SHARE);
        let parts = parts.map(|((state, time), tone)| part(&capitalised(state), tone, time));
        rows.push(bar(thread_name(report, profile), parts, duration(profile.idle_ns)));
    }
    if rows.is_empty() {
        return Block::Absent(Unavailable {
            reason: "The capture does not say whether these threads were running, preempted or asleep.".into(),
            remedy: Some("Nsight Systems records that with `--cpuctxsw=process-tree`.".into()),
        });
    }
    let about = "During the same idle time. A preempted thread was ready to run, but had no CPU.";
    let mut chart = bars("Running, preempted or asleep", about, rows);
    chart.normalised = true;
    Block::Bars(chart)
}
