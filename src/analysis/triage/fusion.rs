//! Runs of small kernels that come back again and again.

use foldhash::HashMap;

use crate::knowledge::fusions;
use crate::report::kernels::Kernels;
use crate::report::triage::FusionRow;
use crate::stats::ranked;
use crate::structure::scope::Scope;
use crate::trace::{Category, FirstClaim, Id, Ns, Span, WorkName};

/// By the median. Kernels known to be elementwise may be larger than those of unknown kind.
const SMALL: Ns = Ns::from_us(50);

const SMALL_UNKNOWN: Ns = Ns::from_us(10);

const LONGEST_RUN: usize = 32;

const FEWEST_REPEATS: u64 = 8;

/// Bounds memory on a trace whose runs never repeat.
const MOST_PATTERNS: usize = 20_000;

/// The kernels of one stream since its last large one.
#[derive(Clone, Default)]
struct Run {
    names: Vec<WorkName>,
    span: Span,
    time: Ns,
    longest: Ns,
}

type Patterns = HashMap<Vec<WorkName>, FusionRow>;

impl Run {
    #[inline]
    fn close(&mut self, patterns: &mut Patterns) {
        if self.names.len() > 1 {
            if !patterns.contains_key(&self.names) && patterns.len() < MOST_PATTERNS {
                let blank = FusionRow {
                    kernels: Vec::new(),
                    count: 0,
                    time_ns: Ns::ZERO,
                    saving_ns: Ns::ZERO,
                    known: Vec::new(),
                    first: self.span,
                };
                patterns.insert(self.names.clone(), blank);
            }
            if let Some(row) = patterns.get_mut(&self.names) {
                row.count += 1;
                row.time_ns += self.time;
                row.saving_ns += self.time - self.longest;
            }
        }
        self.names.clear();
        (self.time, self.longest) = (Ns::ZERO, Ns::ZERO);
    }
}

pub fn candidates(scope: Scope, kernels: &Kernels) -> Vec<FusionRow> {
    use Category::*;
    let trace = scope.trace;
    let is_small = |category, median: f64| match category {
        Norm | Rope | Activation | KvCache | Quantisation | Glue => median <= SMALL.as_f64(),
        Other => median <= SMALL_UNKNOWN.as_f64(),
        _ => false,
    };
    let small =
        kernels.rows.iter().filter(|row| row.durations.p50_ns.is_some_and(|median| is_small(row.category, median)));
    let small: foldhash::HashSet<_> = small.map(|row| row.name.as_str()).collect();
    let small: Vec<_> = trace.work_names.iter().map(|(_, name)| small.contains(name)).collect();
    let mut patterns = Patterns::default();
    for gpu in &trace.gpus {
        let (mut runs, mut first) = (vec![Run::default(); gpu.streams.len()], FirstClaim::default());
        scope.work(gpu).for_each(|work| {
            let run = &mut runs[work.stream.index()];
            // Only time that nothing else fills could be won.
            let own = first.claim(work.span).duration();
            if !small[work.name.index()] || run.names.len() == LONGEST_RUN {
                run.close(&mut patterns);
            }
            if small[work.name.index()] {
                run.span = if run.names.is_empty() { work.span } else { run.span.hull(work.span) };
                run.names.push(work.name);
                (run.time, run.longest) = (run.time + own, run.longest.max(own));
            }
        });
        runs.iter_mut().for_each(|run| run.close(&mut patterns));
    }
    let repeated = patterns.into_iter().filter(|(_, row)| row.count >= FEWEST_REPEATS * trace.gpus.len() as u64);
    let top = ranked(repeated, 20, |(_, row)| row.saving_ns, |(_, row)| row.first);
    let named = top.into_iter().map(|(names, row)| {
        let kernels: Vec<String> = names.iter().map(|name| trace.work_names[*name].into()).collect();
        FusionRow {
            known: fusions::within(&kernels).iter().map(|fusion| fusion.name.as_str().into()).collect(),
            kernels: kernels.into_iter().map(Into::into).collect(),
            ..row
        }
    });
    named.collect()
}
