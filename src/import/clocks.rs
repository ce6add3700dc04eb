//! Puts several files on one time axis: first by the wall clocks that they recorded, then by their collectives.

use foldhash::HashMap;

use super::limits;
use super::shift::shift;
use crate::knowledge::kernels;
use crate::text::{duration, quoted};
use crate::trace::{Category, Defect, FileId, Id, Ns, Thread, Trace, TraceFormat};

/// Ranks of one machine leave a collective within this of each other, so a smaller offset is no clock error.
const SAME_CLOCK: Ns = Ns::from_us(10);

/// How well the ends of collectives must agree, once shifted, for the shift to be believed.
const TIGHT_FIT: Ns = Ns::from_us(25);

const FEWEST_PAIRS: usize = 8;

const SAMPLE: usize = 1500;

/// Nsight's own origin is kept, so that times match its timeline; PyTorch's times count from its first event.
pub fn set_origin(trace: &mut Trace) {
    close_open_ranges(trace);
    let starts: Vec<_> = (0..trace.files.len()).map(|index| start_of(trace, FileId::from_index(index))).collect();
    // A file without a wall clock can only be taken to begin with the others.
    let origin = starts.iter().filter_map(|(zero, start)| Some((*zero)? + *start)).min().unwrap_or_default();
    for (index, (zero, start)) in starts.into_iter().enumerate() {
        let by = zero.map(|zero| zero - origin).filter(|by| (*by + start).0 < limits::TIME_NS / 2);
        if by.is_none() && trace.files.len() > 1 {
            let name = quoted(&trace.files[index].name);
            trace.caveats.push(format!(
                "{name} has no wall clock in common with the other files, so it was taken to start with them."
            ));
        }
        shift(trace, FileId::from_index(index), by.unwrap_or(Ns::ZERO - start));
    }
}

/// The wall-clock moment at which the file's times are zero, and its time at which it should be taken to start.
fn start_of(trace: &Trace, id: FileId) -> (Option<Ns>, Ns) {
    let file = &trace.files[id.index()];
    let gpus = || trace.gpus.iter().filter(|gpu| trace.process_of(gpu).file == id);
    let threads = || trace.processes.iter().filter(|process| process.file == id).flat_map(|process| &process.threads);
    let on_gpu = || gpus().flat_map(|gpu| gpu.work.iter().map(|work| work.span.start));
    let typical =
        on_gpu().next().or_else(|| threads().find_map(Thread::span).map(|span| span.start)).unwrap_or_default();
    // `nsys export --ts-normalize` writes wall-clock times.
    if file.format == TraceFormat::Nsight && typical.0 < limits::TIME_NS {
        return (file.epoch, Ns::ZERO);
    }
    let calls = threads().flat_map(|thread| thread.calls.iter().map(|call| call.span.start));
    let ranges = threads().flat_map(Thread::layers).flat_map(|layer| layer.iter().map(|range| range.span.start));
    // One event stamped 0 among wall-clock times must not become the origin.
    let first = on_gpu().chain(calls).chain(ranges).filter(|start| (typical - *start).0 < limits::TIME_NS / 2).min();
    (Some(file.epoch.filter(|_| file.format == TraceFormat::Pytorch).unwrap_or_default()), first.unwrap_or_default())
}

fn close_open_ranges(trace: &mut Trace) {
    for process in &mut trace.processes {
        if process.threads.iter().all(|thread| thread.annotations.iter().all(|range| range.span.end < Ns::MAX)) {
            continue;
        }
        let ends = process.threads.iter().flat_map(|thread| {
            let ranges = thread
                .layers()
                .into_iter()
                .flat_map(|layer| layer.iter().flat_map(|range| [range.span.start, range.span.end]));
            thread.calls.iter().map(|call| call.span.end).chain(ranges)
        });
        let last = ends.filter(|end| *end < Ns::MAX).max().unwrap_or_default();
        let ranges = process.threads.iter_mut().flat_map(|thread| thread.annotations.0.iter_mut());
        let closed = ranges.filter(|range| range.span.end == Ns::MAX).map(|range| range.span.end = last).count();
        trace.defects.count(Defect::UnclosedRange, closed as u64);
    }
}

/// Machines' clocks differ by more than a collective lasts. All ranks leave one at almost the same moment, though.
pub fn align_by_collectives(trace: &mut Trace) {
    let ends: Vec<_> = (0..trace.files.len()).map(|index| collective_ends(trace, FileId::from_index(index))).collect();
    let mut with_collectives = ends.iter().enumerate().filter(|(_, ends)| !ends.is_empty());
    let Some((_, reference)) = with_collectives.next() else { return };
    for (index, own) in with_collectives {
        let shared = own.iter().filter_map(|(operation, own)| Some((reference.get(operation)?, own)));
        let best = shared.max_by_key(|(reference, own)| (reference.len().min(own.len()), own.first()));
        if let Some(by) = best.and_then(|(reference, own)| offset(reference, own)).filter(|by| by.abs() > SAME_CLOCK) {
            shift(trace, FileId::from_index(index), by);
            let file = &mut trace.files[index];
            file.clock_correction = by;
            if by.abs() > Ns::from_ms(1000) {
                let (name, by) = (quoted(&file.name), duration(by.abs()));
                trace.caveats.push(format!("{name} was moved by {by} to make its collectives fit the others'. Check that the files are of one run."));
            }
        }
    }
}

fn collective_ends(trace: &Trace, file: FileId) -> HashMap<&'static str, Vec<Ns>> {
    let mut ends: HashMap<_, Vec<_>> = HashMap::default();
    let mut operations = HashMap::default();
    let gpu = trace.gpus.iter().find(|gpu| trace.files.len() > 1 && trace.process_of(gpu).file == file);
    let collectives =
        gpu.into_iter().flat_map(|gpu| gpu.work.iter()).filter(|work| work.category == Category::Collective);
    for work in collectives.take(4 * SAMPLE) {
        let operation =
            *operations.entry(work.name).or_insert_with(|| kernels::operation(&trace.work_names[work.name]));
        ends.entry(operation.unwrap_or(kernels::UNKNOWN_OPERATION)).or_default().push(work.span.end);
    }
    ends
}

/// What to add to `own` to make it fit `reference`. Either capture may have begun some collectives before the other.
fn offset(reference: &[Ns], own: &[Ns]) -> Option<Ns> {
    let most = reference.len().min(own.len()).min(SAMPLE) / 2;
    let skips = (0..=most).flat_map(|skip| [(skip, 0), (0, skip)]);
    let fits: Vec<_> = skips.filter_map(|(a, b)| fit(&reference[a..], &own[b..])).collect();
    let best = fits.iter().map(|(spread, _)| *spread).min().filter(|spread| *spread <= TIGHT_FIT)?;
    // Regular steps fit almost as well a whole step off; then the clocks are most likely the closer.
    let good = fits.into_iter().filter(|(spread, _)| *spread <= best + best + Ns::from_us(1));
    good.map(|(_, by)| by).min_by_key(|by| by.abs())
}

/// The offset's ninth-decile deviation, and its median.
fn fit(reference: &[Ns], own: &[Ns]) -> Option<(Ns, Ns)> {
    let mut deltas: Vec<_> = reference.iter().zip(own).take(SAMPLE).map(|(a, b)| *a - *b).collect();
    let count = Some(deltas.len()).filter(|count| *count >= FEWEST_PAIRS)?;
    let median = *deltas.select_nth_unstable(count / 2).1;
    deltas.iter_mut().for_each(|delta| *delta = (*delta - median).abs());
    Some((*deltas.select_nth_unstable(count * 9 / 10).1, median))
}
