//! Totals and percentiles for each kernel: overall, per process and per GPU.

use enum_map::EnumMap;

use super::budget::WorkCounts;
use super::duration_counts::{DurationCount, DurationCounter, percentiles};
use super::kernel_shapes::ShapeSums;
use crate::report::kernels::{
    CategoryRow, Durations, GpuDurations, KernelRow, Kernels, MOST_KERNELS, ProcessKernels, Sizes, SmallShares, TINY,
    TinyRow,
};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::structure::blocked::Blocking;
use crate::structure::scope::Scope;
use crate::trace::{Category, Column, FirstClaim, GpuId, Id, Ns, ProcessId, Span, Trace, WorkName, ratio};

const LISTED_TINY_KERNELS: usize = 10;

/// The sums of one name over all GPUs.
#[derive(Clone, Default)]
struct KernelSums {
    /// A generic kernel has the category of whatever launched it.
    by_category: EnumMap<Category, CategorySums>,
    shapes: ShapeSums,
    /// Its part of the wall time in compute.
    wall_time: Ns,
    longest: Span,
}

#[derive(Clone, Copy, Default)]
struct CategorySums {
    tally: Tally,
    blocked: Ns,
}

impl KernelSums {
    fn time(&self) -> Ns {
        self.by_category.values().map(|sums| sums.tally.total_ns).sum()
    }

    /// The one with the most time, once the kernel has run.
    fn category(&self) -> Option<Category> {
        let that_ran = self.by_category.iter().filter(|(_, sums)| sums.tally.count > 0);
        that_ran.max_by_key(|(_, sums)| sums.tally.total_ns).map(|(category, _)| category)
    }
}

/// One GPU's kernels and whole graphs.
struct GpuRuns {
    gpu: GpuId,
    process: ProcessId,
    /// For each name.
    durations: Vec<Vec<DurationCount>>,
    /// For each name, its time behind collectives.
    blocked: Vec<Ns>,
    counts: WorkCounts,
}

impl GpuRuns {
    /// Also fills `sums`.
    fn collect(scope: Scope, id: GpuId, sums: &mut [KernelSums], counter: &mut DurationCounter) -> Self {
        let gpu = scope.trace.gpu(id);
        let kernels = scope.work(gpu).filter(|work| work.category != Category::Copy);
        let mut durations: Vec<_> = sums.iter().map(|_| Column::default()).collect();
        let mut claims = FirstClaim::default();
        let mut blocking = Blocking::default();
        let mut blocked = vec![Ns::ZERO; sums.len()];
        let mut counts = WorkCounts::default();
        kernels.for_each(|work| {
            counts.add(work);
            durations[work.name.index()].push(work.span.duration());
            let sums = &mut sums[work.name.index()];
            if work.span.duration() > sums.longest.duration() {
                sums.longest = work.span;
            }
            sums.by_category[work.category].tally.add(work.span.duration());
            sums.shapes.add(id, work);
            let running = blocking.running_part(work);
            if running.start > work.span.start {
                let time = running.start - work.span.start;
                sums.by_category[work.category].blocked += time;
                blocked[work.name.index()] += time;
                counts.add_blocked(time);
            }
            if work.category.is_compute() {
                sums.wall_time += claims.claim(running).clip(scope.window).duration();
            }
        });
        let durations = durations.into_iter().map(|durations| counter.count(&durations)).collect();
        Self { gpu: id, process: gpu.process, durations, blocked, counts }
    }

    fn of(&self, name: WorkName) -> &[DurationCount] {
        &self.durations[name.index()]
    }
}

/// Also counts the work of each GPU.
#[inline(never)]
pub fn analyse(scope: Scope) -> (Section<Kernels>, Vec<WorkCounts>) {
    let trace = scope.trace;
    let mut sums = vec![KernelSums::default(); trace.work_names.len()];
    let mut counter = DurationCounter::new();
    let mut gpus = Vec::new();
    for id in trace.gpu_ids() {
        gpus.push(GpuRuns::collect(scope, id, &mut sums, &mut counter));
    }
    (summarise(trace, &gpus, &sums), gpus.into_iter().map(|runs| runs.counts).collect())
}

fn summarise(trace: &Trace, gpus: &[GpuRuns], sums: &[KernelSums]) -> Section<Kernels> {
    let kernels = names_by_time(trace, sums, Category::is_kernel);
    let graphs = names_by_time(trace, sums, |category| category == Category::Graph);
    if kernels.is_empty() && graphs.is_empty() {
        return Section::lacking(
            "No kernel ran in the window.",
            "Capture says what the trace lacks, and how to record it.",
        );
    }

    let rows_of = |names: &[WorkName]| -> Vec<KernelRow> {
        names.iter().take(MOST_KERNELS).map(|name| kernel_row(trace, gpus, *name, &sums[name.index()])).collect()
    };
    let overall = sizes(trace, gpus, &kernels);
    let mut processes = Vec::new();
    for of_process in by_process(gpus) {
        let is_only_process = of_process.len() == gpus.len();
        processes.push(ProcessKernels {
            pid: Some(trace.processes[of_process[0].process.index()].pid),
            gpus: of_process.iter().map(|runs| runs.gpu).collect(),
            sizes: if is_only_process { overall.clone() } else { sizes(trace, of_process, &kernels) },
        });
    }
    Section::Present(Kernels {
        distinct: kernels.len() as u64,
        sizes: overall,
        rows: rows_of(&kernels),
        categories: category_rows(sums),
        processes,
        graphs: rows_of(&graphs),
    })
}

/// The names that ran and are of a wanted category, those with the most time first.
fn names_by_time(trace: &Trace, sums: &[KernelSums], is_wanted: fn(Category) -> bool) -> Vec<WorkName> {
    let wanted = trace.work_names.iter().zip(sums).filter(|(_, sums)| sums.category().is_some_and(is_wanted));
    let timed = wanted.map(|((name, _), sums)| (name, sums.time()));
    let largest_first = ranked(timed, usize::MAX, |(_, time)| *time, |(name, _)| &trace.work_names[*name]);
    largest_first.into_iter().map(|(name, _)| name).collect()
}

/// A trace keeps the GPUs of one process side by side.
fn by_process(gpus: &[GpuRuns]) -> impl Iterator<Item = &[GpuRuns]> {
    gpus.chunk_by(|left, right| left.process == right.process)
}

fn kernel_row(trace: &Trace, gpus: &[GpuRuns], name: WorkName, sums: &KernelSums) -> KernelRow {
    let per_gpu = durations_per_set(gpus.chunks(1), name);
    let purposes = category_rows(std::slice::from_ref(sums));
    KernelRow {
        name: trace.work_names[name].into(),
        category: sums.category().unwrap_or(Category::Other),
        durations: if let [only] = per_gpu.as_slice() { only.durations } else { durations(gpus, &[name]) },
        own_ns: sums.wall_time,
        longest: sums.longest,
        processes: durations_per_set(by_process(gpus).filter(|gpus| gpus.len() > 1), name),
        gpus: per_gpu,
        purposes: if purposes.len() > 1 { purposes } else { Vec::new() },
        shapes: sums.shapes.rows(trace, name),
    }
}

/// One row for each set of GPUs on which the kernel ran, under the id of the set's first GPU.
fn durations_per_set<'a>(sets: impl Iterator<Item = &'a [GpuRuns]>, name: WorkName) -> Vec<GpuDurations> {
    let rows = sets.map(|gpus| GpuDurations { gpu: gpus[0].gpu, durations: durations(gpus, &[name]) });
    rows.filter(|row| row.durations.tally.count > 0).collect()
}

/// Over all runs of these names on these GPUs.
fn durations(gpus: &[GpuRuns], names: &[WorkName]) -> Durations {
    let mut counts: Vec<_> = gpus.iter().flat_map(|gpu| names.iter().flat_map(|name| gpu.of(*name))).copied().collect();
    let Some([min, p50, p90, p99]) = percentiles(&mut counts, [0.0, 0.5, 0.9, 0.99]) else {
        return Durations::default();
    };
    let tally = counts.iter().map(DurationCount::tally).sum();
    let blocked_ns = gpus.iter().flat_map(|gpu| names.iter().map(|name| gpu.blocked[name.index()])).sum();
    Durations { tally, min_ns: Ns::rounded(min), p50_ns: Some(p50), p90_ns: Some(p90), p99_ns: Some(p99), blocked_ns }
}

fn category_rows(sums: &[KernelSums]) -> Vec<CategoryRow> {
    let mut rows = EnumMap::from_fn(|category| CategoryRow { category, tally: Tally::default(), blocked_ns: Ns::ZERO });
    for (category, of_name) in sums.iter().flat_map(|of_name| &of_name.by_category) {
        rows[category].tally.merge(of_name.tally);
        rows[category].blocked_ns += of_name.blocked;
    }
    ranked(rows.into_values().filter(|row| row.tally.count > 0), usize::MAX, CategoryRow::running_ns, |row| {
        row.category
    })
}

#[derive(Default)]
struct SmallCounts {
    under_5_us: u64,
    under_10_us: u64,
    under_20_us: u64,
}

impl SmallCounts {
    fn add(&mut self, DurationCount { duration, count }: DurationCount) {
        let if_under = |limit_us| if duration < Ns::from_us(limit_us) { count } else { 0 };
        self.under_5_us += if_under(5);
        self.under_10_us += if_under(10);
        self.under_20_us += if_under(20);
    }

    fn shares_of(&self, all: u64) -> SmallShares {
        let pct = |count: u64| 100.0 * ratio(count as f64, all as f64);
        SmallShares {
            under_5_us_pct: pct(self.under_5_us),
            under_10_us_pct: pct(self.under_10_us),
            under_20_us_pct: pct(self.under_20_us),
        }
    }
}

fn sizes(trace: &Trace, gpus: &[GpuRuns], names: &[WorkName]) -> Sizes {
    let mut small = SmallCounts::default();
    let mut tiny_rows = Vec::new();
    for &name in names {
        let mut tiny = Tally::default();
        for counted in gpus.iter().flat_map(|gpu| gpu.of(name)) {
            small.add(*counted);
            if counted.duration <= TINY {
                tiny.merge(counted.tally());
            }
        }
        if tiny.count > 0 {
            tiny_rows.push(TinyRow { name: trace.work_names[name].into(), tally: tiny });
        }
    }
    let durations = durations(gpus, names);
    Sizes {
        durations,
        small: small.shares_of(durations.tally.count),
        tiny: ranked(tiny_rows, LISTED_TINY_KERNELS, |row| row.tally.count, |row| row.name.clone()),
    }
}
