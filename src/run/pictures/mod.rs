//! Takes a picture of the place of each main finding: the steps, the GPUs, and the host that the others wait for.

mod columns;
mod lanes;
#[cfg(test)]
mod tests;

use self::lanes::Scene;
use crate::report::Report;
use crate::report::picture::PlacePicture;
use crate::stats::ranked;
use crate::structure::Structure;
use crate::trace::{GpuId, Id, Ns, Span, Thread, Trace};

const PICTURED_FINDINGS: usize = 6;
const MOST_GPU_LANES: usize = 8;

/// A picture shows this share of the place's length on each side of it.
const SURROUNDINGS: f64 = 0.2;
const SHORTEST: Ns = Ns::from_us(20);

/// A place may be most of the window. A picture ends after this much work on one GPU, where it would be a blur anyway.
const MOST_WORK: usize = 20_000;

#[inline(never)]
pub fn add_to(report: &mut Report, trace: &Trace, structure: &Structure) {
    let mut pictures = Vec::new();
    for (index, finding) in report.findings.iter().enumerate().take(PICTURED_FINDINGS) {
        if let Some(place) = finding.place() {
            let span = span_around(place, trace, report.window.span);
            pictures.extend(take(Scene { trace, structure, span }, index, place));
        }
    }
    report.pictures = pictures;
}

fn span_around(place: Span, trace: &Trace, window: Span) -> Span {
    let mut span = place.padded(place.duration().scaled(SURROUNDINGS).max(SHORTEST)).clip(window);
    for gpu in &trace.gpus {
        if let Some(work) = gpu.work.get(gpu.starting_in(place).start + MOST_WORK) {
            span.end = span.end.min(work.span.start);
        }
    }
    let length = span.end.min(place.end) - place.start;
    Span::new(span.start.max(place.start - length.scaled(SURROUNDINGS).max(SHORTEST)), span.end)
}

fn take(scene: Scene, finding: usize, place: Span) -> Option<PlacePicture> {
    if scene.span.duration() == Ns::ZERO {
        return None;
    }
    let mut gpus = by_blame(Scene { span: place.clip(scene.span), ..scene });
    let culprit = *gpus.first()?;
    gpus.sort();
    let mut lanes = vec![scene.steps_lane(culprit)];
    lanes.extend(gpus.iter().map(|gpu| scene.gpu_lane(*gpu)));
    if let Some(thread) = launcher(scene, culprit) {
        let whose = if gpus.len() > 1 { format!("{} host", scene.trace.gpu(culprit).label) } else { "Host".into() };
        lanes.push(scene.code_lane(thread, format!("{whose}: code")));
        lanes.push(scene.calls_lane(thread, format!("{whose}: calls")));
    }
    lanes.retain(|lane| !lane.columns.trim().is_empty());

    let mut notes = Vec::new();
    if gpus.len() < scene.trace.gpus.len() {
        notes.push(format!("It shows {} of the {} GPUs.", gpus.len(), scene.trace.gpus.len()));
    }
    if scene.span.end < place.end {
        notes.push("It shows only the start of the place.".into());
    }
    let note = if notes.is_empty() { None } else { Some(notes.join(" ").into()) };
    Some(PlacePicture { finding, span: scene.span, lanes, note })
}

/// The GPUs that get a lane. First is the one that loses most time to its host, and makes the others wait longest.
fn by_blame(scene: Scene) -> Vec<GpuId> {
    let mut blame = vec![Ns::ZERO; scene.trace.gpus.len()];
    for gpu in scene.trace.gpu_ids() {
        blame[gpu.index()] += scene.host_gaps(gpu).map(|gap| gap.span.clip(scene.span).duration()).sum();
        for wait in scene.waits(gpu) {
            blame[wait.late.index()] += wait.span.clip(scene.span).duration();
        }
    }
    ranked(scene.trace.gpu_ids(), MOST_GPU_LANES, |gpu| blame[gpu.index()], |gpu| *gpu)
}

/// The thread behind the GPU's longest gap, or else the one that launched its work.
fn launcher<'a>(scene: Scene<'a>, id: GpuId) -> Option<&'a Thread> {
    let gpu = scene.trace.gpu(id);
    let longest_gap = scene.host_gaps(id).max_by_key(|gap| gap.span.clip(scene.span).duration());
    let thread = match longest_gap.and_then(|gap| gap.thread) {
        Some(thread) => thread,
        None => gpu.work.slice(gpu.starting_in(scene.span)).find_map(|work| work.call_id())?.thread,
    };
    scene.trace.process_of(gpu).threads.get(thread.index())
}
