//! Runs of small kernels that come back again and again, and so could be fused into one.

use foldhash::{HashMap, HashSet};

use crate::knowledge::fusions;
use crate::report::kernels::{KernelRow, Kernels};
use crate::report::text::KernelName;
use crate::report::triage::FusionRow;
use crate::stats::ranked;
use crate::structure::scope::Scope;
use crate::trace::{Category, FirstClaim, Id, Ns, Span, Trace, Work, WorkName};

/// A kernel is small up to this median. One that is known to be elementwise may be larger than one of unknown kind.
const SMALL_ELEMENTWISE: Ns = Ns::from_us(50);
const SMALL_UNKNOWN: Ns = Ns::from_us(10);

const MOST_KERNELS_IN_RUN: usize = 32;

const FEWEST_REPEATS_PER_GPU: u64 = 8;

/// This bounds the memory taken by a trace whose runs never repeat.
const MOST_PATTERNS: usize = 20_000;

const LISTED_PATTERNS: usize = 20;

/// The small kernels of one stream since its last large one.
#[derive(Clone, Default)]
struct SmallRun {
    names: Vec<WorkName>,
    span: Span,
    time: Ns,
    longest: Ns,
}

/// All runs of one sequence of names.
struct PatternSums {
    count: u64,
    time: Ns,
    saving: Ns,
    first: Span,
}

type Patterns = HashMap<Vec<WorkName>, PatternSums>;

impl SmallRun {
    #[inline]
    fn push(&mut self, work: &Work, time: Ns) {
        self.span = if self.names.is_empty() { work.span } else { self.span.hull(work.span) };
        self.names.push(work.name);
        self.time += time;
        self.longest = self.longest.max(time);
    }

    /// Counts the run, and empties it for the next.
    #[inline]
    fn close(&mut self, patterns: &mut Patterns) {
        if self.names.len() > 1 {
            let saving = self.time - self.longest;
            if let Some(sums) = patterns.get_mut(&self.names) {
                sums.count += 1;
                sums.time += self.time;
                sums.saving += saving;
            } else if patterns.len() < MOST_PATTERNS {
                let sums = PatternSums { count: 1, time: self.time, saving, first: self.span };
                patterns.insert(self.names.clone(), sums);
            }
        }
        self.names.clear();
        self.time = Ns::ZERO;
        self.longest = Ns::ZERO;
    }
}

#[inline(never)]
pub fn candidates(scope: Scope, kernels: &Kernels) -> Vec<FusionRow> {
    let trace = scope.trace;
    let small_names: HashSet<_> =
        kernels.rows.iter().filter(|row| is_small(row)).map(|row| row.name.as_str()).collect();
    let is_small_name: Vec<_> = trace.work_names.iter().map(|(_, name)| small_names.contains(name)).collect();
    let patterns = find_patterns(scope, &is_small_name);

    let fewest_repeats = FEWEST_REPEATS_PER_GPU * trace.gpus.len() as u64;
    let repeated = patterns.iter().filter(|(_, sums)| sums.count >= fewest_repeats);
    let best = ranked(repeated, LISTED_PATTERNS, |(_, sums)| sums.saving, |(_, sums)| sums.first);
    best.into_iter().map(|(names, sums)| fusion_row(trace, names, sums)).collect()
}

fn is_small(row: &KernelRow) -> bool {
    let limit = match row.category {
        Category::Norm
        | Category::Rope
        | Category::Activation
        | Category::KvCache
        | Category::Quantisation
        | Category::Glue => SMALL_ELEMENTWISE,
        Category::Other => SMALL_UNKNOWN,
        Category::Gemm
        | Category::Attention
        | Category::Moe
        | Category::Sampling
        | Category::Graph
        | Category::Collective
        | Category::Copy => return false,
    };
    row.durations.p50_ns.is_some_and(|median| median <= limit.as_f64())
}

fn find_patterns(scope: Scope, is_small_name: &[bool]) -> Patterns {
    let mut patterns = Patterns::default();
    for gpu in &scope.trace.gpus {
        let mut run_of_stream = vec![SmallRun::default(); gpu.streams.len()];
        let mut claims = FirstClaim::default();
        scope.work(gpu).for_each(|work| {
            // Only time that no earlier work fills could be won.
            let time = claims.claim(work.span).duration();
            let is_small = is_small_name[work.name.index()];
            let run = &mut run_of_stream[work.stream.index()];
            if !is_small || run.names.len() == MOST_KERNELS_IN_RUN {
                run.close(&mut patterns);
            }
            if is_small {
                run.push(work, time);
            }
        });
        for run in &mut run_of_stream {
            run.close(&mut patterns);
        }
    }
    patterns
}

fn fusion_row(trace: &Trace, names: &[WorkName], sums: &PatternSums) -> FusionRow {
    let kernels: Vec<KernelName> = names.iter().map(|name| trace.work_names[*name].into()).collect();
    FusionRow {
        known: fusions::within(&kernels).iter().map(|fusion| fusion.name.as_str().into()).collect(),
        kernels,
        count: sums.count,
        time_ns: sums.time,
        saving_ns: sums.saving,
        first: sums.first,
    }
}
