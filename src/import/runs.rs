//! Works out from their contents which files are one run, which repeat others, and which are another run.
//!
//! 1. A file is a repeat if each of its GPUs is recorded in another file too: the same process and device, with the
//!    very same events. A merged trace gives way to its ranks' own files, and a cut-down export to the full one.
//! 2. The rest are taken in order of time. A file joins a run that it works beside, or whose process it goes on from.
//! 3. Otherwise it still joins a run in which its place is free, since the clocks of two machines may differ by more
//!    than a capture lasts. If its rank is taken, or its machine was there at another time, it begins a new run.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::limits;
use super::shard::Shard;
use super::stages::{self, Recorded};
use crate::text::{duration, quoted};
use crate::trace::{Category, Gpu, Ns, Process, Span, TraceFormat};

/// One of the runs among the dropped files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundRun {
    /// Names its files, between backticks.
    pub files: String,
    pub is_open: bool,
}

pub struct SortedFiles {
    /// Those of the open run, in their old order.
    pub shards: Vec<Shard>,
    /// The earliest comes first.
    pub runs: Vec<FoundRun>,
    pub caveats: Vec<String>,
}

/// Opens the run at `wanted`, or else the latest.
#[inline(never)]
pub fn sort_out(mut shards: Vec<Shard>, wanted: Option<usize>) -> SortedFiles {
    if shards.len() < 2 {
        return SortedFiles { shards, runs: Vec::new(), caveats: Vec::new() };
    }
    let mut caveats = drop_repeats(&mut shards);
    let files: Vec<_> = shards.iter().enumerate().filter_map(|(index, shard)| TimedFile::of(index, shard)).collect();
    let groups = group(files);
    if groups.len() < 2 {
        return SortedFiles { shards, runs: Vec::new(), caveats };
    }
    let open = wanted.unwrap_or(usize::MAX).min(groups.len() - 1);
    let runs: Vec<_> = groups
        .iter()
        .enumerate()
        .map(|(index, run)| FoundRun { files: name_of(run), is_open: index == open })
        .collect();
    let span = groups[open].iter().map(|file| file.span).reduce(Span::hull).unwrap_or_default();
    let mut is_kept = vec![true; shards.len()];
    for (run, found) in groups.iter().zip(&runs).filter(|(_, found)| !found.is_open) {
        caveats.push(other_run_caveat(found, run[0].span.start - span.start));
        for file in run {
            is_kept[file.index] = false;
        }
    }
    let shards = shards.into_iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|(shard, _)| shard).collect();
    SortedFiles { shards, runs, caveats }
}

fn name_of(run: &[TimedFile]) -> String {
    let first =
        run.iter().min_by_key(|file| file.index).map(|file| quoted(&file.shard.file().name)).unwrap_or_default();
    if run.len() > 1 { format!("{first} and {} more", run.len() - 1) } else { first }
}

fn other_run_caveat(run: &FoundRun, later_by: Ns) -> String {
    let when = match later_by.0 {
        0 => String::new(),
        ..0 => format!(", {} earlier", duration(later_by.abs())),
        1.. => format!(", {} later", duration(later_by)),
    };
    format!("Left out as another run{when}: {}. To compare the two, give that one as the baseline.", run.files)
}

fn gpus_of(shard: &Shard) -> impl Iterator<Item = RecordedGpu<'_>> + Clone {
    let gpus = shard.trace.gpus.iter().filter(|gpu| !gpu.work.is_empty());
    gpus.map(move |gpu| RecordedGpu { shard, process: shard.trace.process_of(gpu), gpu })
}

#[derive(Clone, Copy)]
struct RecordedGpu<'a> {
    shard: &'a Shard,
    process: &'a Process,
    gpu: &'a Gpu,
}

impl RecordedGpu<'_> {
    /// A merged trace keeps neither ranks nor hosts, so only a difference counts.
    fn may_be(self, other: Self) -> bool {
        let ranks = self.process.rank.zip(other.process.rank);
        let hosts = host_of(self.shard).zip(host_of(other.shard));
        self.process.pid == other.process.pid
            && self.gpu.device == other.gpu.device
            && ranks.is_none_or(|(one, other)| one == other)
            && hosts.is_none_or(|(one, other)| one == other)
    }

    /// No two recordings agree to the nanosecond on the first, the middle and the last of their events.
    fn is_part_of(self, whole: Self) -> bool {
        let work = &self.gpu.work;
        let shift = epoch_of(self.shard) - epoch_of(whole.shard);
        let is_there = |index: usize| {
            let span = work[index].span;
            whole.gpu.work.iter().any(|other| other.span == span || other.span == span.shifted(shift))
        };
        self.may_be(whole)
            && work.len() <= whole.gpu.work.len()
            && [0, work.len() / 2, work.len() - 1].into_iter().all(is_there)
    }
}

fn epoch_of(shard: &Shard) -> Ns {
    shard.file().epoch.unwrap_or_default()
}

fn host_of(shard: &Shard) -> Option<&str> {
    shard.file().host.as_deref()
}

/// Gives a caveat for each file that goes.
fn drop_repeats(shards: &mut Vec<Shard>) -> Vec<String> {
    let mut order: Vec<_> = (0..shards.len()).collect();
    order.sort_by_key(|index| Reverse((gpus_of(&shards[*index]).count(), *index)));
    let mut is_repeat = vec![false; shards.len()];
    for index in order {
        let others = shards.iter().enumerate().filter(|(other, _)| *other != index && !is_repeat[*other]);
        let others: Vec<_> = others.flat_map(|(_, shard)| gpus_of(shard)).collect();
        let mut gpus = gpus_of(&shards[index]).peekable();
        is_repeat[index] = gpus.peek().is_some() && gpus.all(|gpu| others.iter().any(|whole| gpu.is_part_of(*whole)));
    }
    let mut caveats = Vec::new();
    for (shard, is_repeat) in std::mem::take(shards).into_iter().zip(is_repeat) {
        if is_repeat {
            caveats.push(format!("{} repeats another file and was left out.", quoted(&shard.file().name)));
        } else {
            shards.push(shard);
        }
    }
    caveats
}

/// A file with GPU work.
struct TimedFile<'a> {
    index: usize,
    shard: &'a Shard,
    /// From its first GPU work to its last, by the wall clock.
    span: Span,
    has_collectives: bool,
}

impl<'a> TimedFile<'a> {
    fn of(index: usize, shard: &'a Shard) -> Option<Self> {
        let typical = gpus_of(shard).next()?.gpu.work[0].span;
        let mut file = Self { index, shard, span: typical, has_collectives: false };
        for gpu in &shard.trace.gpus {
            gpu.work.iter().for_each(|work| {
                // An event with an impossible time is dropped only later.
                if (work.span.start - typical.start).abs() < Ns(limits::TIME_NS) {
                    file.span = file.span.hull(work.span);
                }
                file.has_collectives |= work.category == Category::Collective;
            });
        }
        // Some exports hold wall-clock times themselves.
        if typical.start < Ns(limits::TIME_NS) || shard.file().format == TraceFormat::Pytorch {
            file.span = file.span.shifted(epoch_of(shard));
        }
        Some(file)
    }

    fn same_gpus(&self, other: &Self) -> impl Iterator<Item = [RecordedGpu<'a>; 2]> + use<'a> {
        let others = gpus_of(other.shard);
        gpus_of(self.shard)
            .flat_map(move |one| others.clone().filter(move |other| one.may_be(*other)).map(move |other| [one, other]))
    }

    /// Whether both claim one process. Containers give all their processes the same ids, so files that exchange data
    /// may be ranks all the same, unless they name one machine.
    fn is_twin_of(&self, other: &Self) -> bool {
        let may_be_ranks = self.has_collectives && other.has_collectives && host_of(self.shard).is_none();
        !may_be_ranks && self.same_gpus(other).next().is_some()
    }

    fn goes_on_from(&self, earlier: &Self) -> bool {
        let recorded = |gpu: RecordedGpu<'a>| Recorded { trace: &gpu.shard.trace, process: gpu.process };
        self.same_gpus(earlier).any(|[later, earlier]| stages::goes_on(recorded(earlier), recorded(later)))
    }

    fn takes_the_place_of(&self, other: &Self) -> bool {
        let hosts = host_of(self.shard).zip(host_of(other.shard));
        let are_ranks = self.has_collectives && other.has_collectives;
        let clashes = |one: RecordedGpu, other: RecordedGpu| match (one.process.rank.zip(other.process.rank), hosts) {
            (Some((one, other)), _) => one == other,
            (None, Some((one, other))) => one == other || !are_ranks,
            (None, None) => one.gpu.device == other.gpu.device,
        };
        gpus_of(self.shard).any(|one| gpus_of(other.shard).any(|other| clashes(one, other)))
    }

    fn belongs_to(&self, run: &[Self]) -> bool {
        let mut beside = run.iter().filter(|other| other.span.overlaps(self.span)).peekable();
        if beside.peek().is_some() {
            return !beside.any(|other| self.is_twin_of(other));
        }
        run.iter().any(|other| self.goes_on_from(other)) || !run.iter().any(|other| self.takes_the_place_of(other))
    }
}

fn group(mut files: Vec<TimedFile>) -> Vec<Vec<TimedFile>> {
    files.sort_by_key(|file| file.span.start);
    let mut runs: Vec<Vec<TimedFile>> = Vec::new();
    for file in files {
        match runs.iter_mut().rfind(|run| file.belongs_to(run)) {
            Some(run) => run.push(file),
            None => runs.push(vec![file]),
        }
    }
    runs
}
