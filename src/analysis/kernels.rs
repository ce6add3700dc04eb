//! Totals and percentiles for each kernel: overall, per process and per GPU.

use crate::report::kernels::{
    CategoryRow, Durations, KernelRow, Kernels, MOST_KERNELS, ProcessKernels, Sizes, TINY, TinyRow,
};
use crate::report::kernels::{GpuDurations, SmallShares};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::{for_each_value as each, joint_percentiles, ranked};
use crate::structure::scope::Scope;
use crate::trace::{Category, FirstClaim, Gpu, GpuId, Id, Ns, Span, Trace, WorkName, ratio};

impl Durations {
    fn of(lists: &[&[Ns]]) -> Self {
        let (mut tally, mut least) = (Tally::default(), Ns::MAX);
        for list in lists {
            each(list, |value| {
                tally.add(value);
                least = least.min(value);
            });
        }
        let [p50_ns, p90_ns, p99_ns] =
            joint_percentiles(lists, [0.5, 0.9, 0.99]).map_or([None; 3], |found| found.map(Some));
        Self { tally, min_ns: least.min(tally.max_ns), p50_ns, p90_ns, p99_ns }
    }
}

/// One GPU's durations, side by side for each name.
struct Sorted {
    durations: Vec<Ns>,
    /// Where each name's begin, and one more for the end.
    offsets: Vec<usize>,
}

#[derive(Clone, Default)]
struct Totals {
    category: Option<Category>,
    tally: Tally,
    own: Ns,
    longest: Span,
}

impl Sorted {
    fn new(scope: Scope, gpu: &Gpu, totals: &mut [Totals]) -> Self {
        let work = scope.work(gpu).filter(|work| work.category != Category::Copy);
        let mut offsets = vec![0; totals.len() + 1];
        let mut first = FirstClaim::default();
        work.clone().for_each(|work| {
            offsets[work.name.index() + 1] += 1;
            let totals = &mut totals[work.name.index()];
            totals.category = Some(work.category);
            totals.longest = if work.span.duration() > totals.tally.max_ns { work.span } else { totals.longest };
            totals.tally.add(work.span.duration());
            if work.category.is_compute() {
                totals.own += first.claim(work.span).clip(scope.window).duration();
            }
        });
        (1..offsets.len()).for_each(|index| offsets[index] += offsets[index - 1]);
        let (mut durations, mut next) = (vec![Ns::ZERO; offsets[totals.len()]], offsets.clone());
        work.for_each(|work| {
            durations[next[work.name.index()]] = work.span.duration();
            next[work.name.index()] += 1;
        });
        Self { durations, offsets }
    }

    fn of(&self, name: WorkName) -> &[Ns] {
        &self.durations[self.offsets[name.index()]..self.offsets[name.index() + 1]]
    }
}

fn gather<'a>(gpus: &'a [Sorted], names: &[WorkName]) -> Vec<&'a [Ns]> {
    gpus.iter().flat_map(|gpu| names.iter().map(|name| gpu.of(*name))).collect()
}

pub fn analyse(scope: Scope) -> Section<Kernels> {
    let trace = scope.trace;
    let mut totals = vec![Totals::default(); trace.work_names.len()];
    let sorted: Vec<_> = trace.gpus.iter().map(|gpu| Sorted::new(scope, gpu, &mut totals)).collect();
    let named = |is_kernel: bool| {
        let names = trace.work_names.iter().map(|(name, _)| name);
        let names = names
            .filter(|name| totals[name.index()].category.is_some_and(|category| category.is_kernel() == is_kernel));
        ranked(names, usize::MAX, |name| totals[name.index()].tally.total_ns, |name| &trace.work_names[*name])
    };
    let (names, graphs) = (named(true), named(false));
    if names.is_empty() && graphs.is_empty() {
        return Section::lacking(
            "No kernel ran in the window.",
            "Capture says what the trace lacks, and how to record it.",
        );
    }
    let ids: Vec<_> = trace.gpu_ids().collect();
    let processes: Vec<_> = ids.chunk_by(|a, b| trace.gpu(*a).process == trace.gpu(*b).process).collect();
    let range = |gpus: &[GpuId]| gpus[0].index()..gpus[0].index() + gpus.len();
    let row = |name: &WorkName| {
        let over = |gpus: &[GpuId]| GpuDurations {
            gpu: gpus[0],
            durations: Durations::of(&gather(&sorted[range(gpus)], &[*name])),
        };
        let ran = |row: &GpuDurations| row.durations.tally.count > 0;
        let gpus: Vec<_> = ids.chunks(1).map(over).filter(ran).collect();
        let totals = &totals[name.index()];
        KernelRow {
            name: trace.work_names[*name].into(),
            category: totals.category.unwrap_or(Category::Other),
            durations: if let [only] = gpus[..] { only.durations } else { over(&ids).durations },
            own_ns: totals.own,
            longest: totals.longest,
            processes: processes.iter().filter(|gpus| gpus.len() > 1).copied().map(over).filter(ran).collect(),
            gpus,
        }
    };
    let rows = names.iter().take(MOST_KERNELS).map(row).collect();
    let graph_rows = graphs.iter().take(MOST_KERNELS).map(row).collect();
    let overall = sizes(trace, &sorted, &names);
    let process = |gpus: &&[GpuId]| ProcessKernels {
        pid: Some(trace.process_of(trace.gpu(gpus[0])).pid),
        gpus: gpus.to_vec(),
        sizes: if gpus.len() == ids.len() { overall.clone() } else { sizes(trace, &sorted[range(gpus)], &names) },
    };
    let processes = processes.iter().map(process).collect();
    let category = |category| CategoryRow {
        category,
        tally: totals.iter().filter(|totals| totals.category == Some(category)).map(|totals| totals.tally).sum(),
    };
    let categories = Category::ALL.map(category).into_iter().filter(|row| row.tally.count > 0);
    let categories = ranked(categories, usize::MAX, |row| row.tally.total_ns, |row| row.category);
    Section::Present(Kernels {
        distinct: names.len() as u64,
        sizes: overall,
        rows,
        categories,
        processes,
        graphs: graph_rows,
    })
}

fn sizes(trace: &Trace, gpus: &[Sorted], names: &[WorkName]) -> Sizes {
    let mut under = [0u64; 3];
    let tiny = names.iter().filter_map(|name| {
        let mut tally = Tally::default();
        let mut count = |duration: Ns| {
            under[0] += u64::from(duration < Ns::from_us(5));
            under[1] += u64::from(duration < Ns::from_us(10));
            under[2] += u64::from(duration < Ns::from_us(20));
            if duration <= TINY {
                tally.add(duration);
            }
        };
        gpus.iter().for_each(|gpu| each(gpu.of(*name), &mut count));
        (tally.count > 0).then(|| TinyRow { name: trace.work_names[*name].into(), tally })
    });
    let tiny = ranked(tiny, 10, |row| Ns(row.tally.count as i64), |row| row.name.clone());
    let durations = Durations::of(&gather(gpus, names));
    let [under_5_us_pct, under_10_us_pct, under_20_us_pct] =
        under.map(|count| 100.0 * ratio(count as f64, durations.tally.count as f64));
    Sizes { durations, small: SmallShares { under_5_us_pct, under_10_us_pct, under_20_us_pct }, tiny }
}
