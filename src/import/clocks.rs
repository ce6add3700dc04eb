//! Puts several files on one time axis: first by the wall clocks that they recorded, then by their collectives.

use foldhash::HashMap;

use super::limits;
use super::shard::Shard;
use super::shift::{shift_file, shift_shard};
use crate::knowledge::kernels;
use crate::text::{duration, quoted};
use crate::trace::{Category, FileId, Id, Label, Ns, Thread, Trace, TraceFormat};

/// Ranks of one machine leave a collective within this of each other, so a smaller offset is no clock error.
const SAME_CLOCK: Ns = Ns::from_us(10);

/// How well the ends of collectives must agree, once shifted, for the shift to be believed.
const TIGHT_FIT: Ns = Ns::from_us(25);

/// A pairing with more spread than this is never almost as good as a tight one.
const LOOSEST_FIT: Ns = Ns(3 * TIGHT_FIT.0);

/// Clocks seldom differ by more than this, so a larger correction gets a caveat.
const SUSPICIOUS_SHIFT: Ns = Ns::from_ms(1000);

/// Fewer pairs of collectives could fit by chance.
const FEWEST_PAIRS: usize = 8;

/// More pairs would only cost time.
const MOST_PAIRS: usize = 1500;

/// Moments further apart than this are not of one run.
const LONGEST_RUN: Ns = Ns(limits::TIME_NS / 2);

struct FileClock {
    /// The wall-clock moment at which the file's times are zero.
    zero: Option<Ns>,
    /// When the file is taken to start, in its own time.
    start: Ns,
}

/// Makes all times count from the earliest start of any file. Returns a caveat for each file that could not be placed.
#[inline(never)]
pub fn set_origin(shards: &mut [Shard]) -> Vec<String> {
    let clocks: Vec<_> = shards.iter().map(clock_of).collect();
    let origin = clocks.iter().filter_map(|clock| Some(clock.zero? + clock.start)).min().unwrap_or_default();
    let mut caveats = Vec::new();
    for (shard, clock) in shards.iter_mut().zip(&clocks) {
        if let Some(zero) = clock.zero
            && zero - origin + clock.start < LONGEST_RUN
        {
            shift_shard(shard, zero - origin);
            continue;
        }
        shift_shard(shard, Ns::ZERO - clock.start);
        if clocks.len() > 1 {
            let name = quoted(&shard.file().name);
            caveats.push(format!(
                "{name} has no wall clock in common with the other files, so it was taken to start with them."
            ));
        }
    }
    caveats
}

/// Nsight's own origin is kept, so that times match its timeline. PyTorch's times count from its first event.
fn clock_of(shard: &Shard) -> FileClock {
    let file = shard.file();
    let typical = typical_moment(&shard.trace);
    match file.format {
        TraceFormat::Nsight if typical < Ns(limits::TIME_NS) => FileClock { zero: file.epoch, start: Ns::ZERO },
        // `nsys export --ts-normalize` writes wall-clock times.
        TraceFormat::Nsight => FileClock { zero: Some(Ns::ZERO), start: first_moment(&shard.trace, typical) },
        TraceFormat::Pytorch => {
            FileClock { zero: Some(file.epoch.unwrap_or_default()), start: first_moment(&shard.trace, typical) }
        }
    }
}

fn work_starts(trace: &Trace) -> impl Iterator<Item = Ns> {
    trace.gpus.iter().flat_map(|gpu| gpu.work.iter().map(|work| work.span.start))
}

/// The start of some event, preferably on a GPU.
fn typical_moment(trace: &Trace) -> Ns {
    let on_host = || trace.threads().find_map(Thread::span).map(|span| span.start);
    work_starts(trace).next().or_else(on_host).unwrap_or_default()
}

/// The earliest start that is near `typical`. One event stamped 0 among wall-clock times must not become the origin.
fn first_moment(trace: &Trace, typical: Ns) -> Ns {
    let calls = trace.threads().flat_map(|thread| thread.calls.iter().map(|call| call.span.start));
    let ranges = trace.threads().flat_map(Thread::layers).flat_map(|layer| layer.iter().map(|range| range.span.start));
    let starts = work_starts(trace).chain(calls).chain(ranges);
    starts.filter(|start| typical - *start < LONGEST_RUN).min().unwrap_or_default()
}

/// The collectives of one operation in one communicator, which is not always recorded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Series {
    communicator: Option<Label>,
    operation: &'static str,
}

/// When the first collectives of each series ended.
type CollectiveEnds = HashMap<Series, Vec<Ns>>;

/// Corrects the clocks of different machines, which differ by more than a collective lasts.
///
/// All ranks leave a collective at almost the same moment. So each machine is compared with those before it, on the
/// series that both ran most often. Their collectives are paired in order. If the ends of the pairs keep a steady
/// distance, that distance is the error of the machine's clock. Ranks that share no communicator can keep any distance.
#[inline(never)]
pub fn align_by_collectives(trace: &mut Trace) {
    if trace.files.len() < 2 {
        return;
    }
    let mut reference = CollectiveEnds::default();
    for files in files_by_machine(trace) {
        let ends: Vec<_> = files.iter().map(|file| collective_ends(trace, *file)).collect();
        let offset = ends.iter().find_map(|ends| clock_offset(&reference, ends));
        let offset = offset.filter(|offset| offset.abs() > SAME_CLOCK);
        if let Some(offset) = offset {
            for file in files {
                correct_clock(trace, file, offset);
            }
        }
        for (series, ends) in ends.into_iter().flatten() {
            let corrected = || ends.into_iter().map(|end| end + offset.unwrap_or_default()).collect();
            reference.entry(series).or_insert_with(corrected);
        }
    }
}

/// A file that does not name its machine counts as one of its own.
fn files_by_machine(trace: &Trace) -> Vec<Vec<FileId>> {
    let mut machines: Vec<Vec<FileId>> = Vec::new();
    let mut by_names = HashMap::default();
    for (index, file) in trace.files.iter().enumerate() {
        let is_named = file.identities.first().is_some_and(|name| !name.is_empty() && !name.starts_with("localhost"));
        let machine =
            if is_named { *by_names.entry(&file.identities).or_insert(machines.len()) } else { machines.len() };
        if machine == machines.len() {
            machines.push(Vec::new());
        }
        machines[machine].push(FileId::from_index(index));
    }
    machines
}

fn correct_clock(trace: &mut Trace, id: FileId, offset: Ns) {
    shift_file(trace, id, offset);
    let file = &mut trace.files[id.index()];
    file.clock_correction = offset;
    if offset.abs() > SUSPICIOUS_SHIFT {
        trace.caveats.push(format!(
            "{} was moved by {} to make its collectives fit the others'. Check that the files are of one run.",
            quoted(&file.name),
            duration(offset.abs())
        ));
    }
}

/// A file has one clock, so its first GPU stands for all.
fn collective_ends(trace: &Trace, file: FileId) -> CollectiveEnds {
    let mut ends = CollectiveEnds::default();
    let Some(gpu) = trace.gpus.iter().find(|gpu| trace.process_of(gpu).file == file) else { return ends };
    let process = trace.process_of(gpu);
    let mut operations = HashMap::default();
    for work in gpu.work.iter().filter(|work| work.category == Category::Collective).take(4 * MOST_PAIRS) {
        let operation =
            *operations.entry(work.name).or_insert_with(|| kernels::operation(&trace.work_names[work.name]));
        // Among several files, two that send and receive need not be each other's partners.
        if operation == Some(kernels::SEND_RECV) && trace.files.len() > 2 {
            continue;
        }
        let correlation = work.call_id().and_then(|call| process.call(call).correlation);
        let communicator = correlation.and_then(|id| process.messages.get(&id)?.communicator);
        let series = Series { communicator, operation: operation.unwrap_or(kernels::UNKNOWN_OPERATION) };
        ends.entry(series).or_default().push(work.span.end);
    }
    ends
}

/// What to add to the times of `other` to make them fit `reference`.
fn clock_offset(reference: &CollectiveEnds, other: &CollectiveEnds) -> Option<Ns> {
    let is_recorded = |series: &&Series| series.communicator.is_some();
    let are_strangers = other.keys().any(|series| is_recorded(&series))
        && reference.keys().any(|series| is_recorded(&series))
        && !other.keys().filter(is_recorded).any(|series| reference.contains_key(series));
    if are_strangers {
        return None;
    }
    let shared = other.iter().filter_map(|(series, ends)| Some((reference.get(series)?, ends)));
    let (reference, other) =
        shared.max_by_key(|(reference, other)| (reference.len().min(other.len()), other.first()))?;
    // Either capture may have begun some collectives before the other.
    let most_skipped = reference.len().min(other.len()).min(MOST_PAIRS) / 2;
    let mut pairings = Vec::new();
    for skipped in 0..=most_skipped {
        pairings.extend(pair_up(&reference[skipped..], other));
        pairings.extend(pair_up(reference, &other[skipped..]));
    }
    let least_spread = pairings.iter().map(|pairing| pairing.spread).min()?;
    if least_spread > TIGHT_FIT {
        return None;
    }
    // Regular steps fit almost as well a whole step off. The smallest offset is then the most likely.
    let good_spread = least_spread + least_spread + Ns::from_us(1);
    let good = pairings.iter().filter(|pairing| pairing.spread <= good_spread);
    good.map(|pairing| pairing.offset).min_by_key(|offset| offset.abs())
}

struct Pairing {
    /// The median distance between the ends of a pair.
    offset: Ns,
    /// Nine pairs in ten lie within this of the offset.
    spread: Ns,
}

fn pair_up(reference: &[Ns], other: &[Ns]) -> Option<Pairing> {
    let count = reference.len().min(other.len()).min(MOST_PAIRS);
    let distance = |index: usize| reference[index] - other[index];
    // Most pairings are far off, which shows without a sort: of two distances that differ much, one is an outlier.
    let differs = |index: &usize| (distance(*index) - distance(index + count / 2)).abs() > LOOSEST_FIT + LOOSEST_FIT;
    if count < FEWEST_PAIRS || (0..count / 2).filter(differs).nth(count - count * 9 / 10).is_some() {
        return None;
    }
    let mut distances: Vec<_> = (0..count).map(distance).collect();
    let (_, &mut offset, _) = distances.select_nth_unstable(count / 2);
    for distance in &mut distances {
        *distance = (*distance - offset).abs();
    }
    let (_, &mut spread, _) = distances.select_nth_unstable(count * 9 / 10);
    Some(Pairing { offset, spread })
}
