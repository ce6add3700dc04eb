//! Gives a generic kernel the category of the code that launched it.
//!
//! Of the operators, frames and annotations around the launch, the innermost whose name says something decides. Two
//! things keep a name from reaching too far. A module whose name says nothing hides all that is outside it. And a
//! range that launches whole layers is no norm or sampler, though `generate` calls its loop `_sample`.

use crate::knowledge::context::{self, Generic, Purpose};
use crate::trace::{Category, Gpu, Id, Innermost, Label, Names, Ns, Origin, Process, Ranges, Trace, Work};

/// A sampler may run the head, and a GEMM may be two kernels.
const MOST_HEAVY_IN_LIGHT_CODE: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Nothing,
    Hides,
    Is(Purpose),
}

/// A range that is not passed over.
#[derive(Clone, Copy)]
struct Caller {
    start: Ns,
    purpose: Option<Purpose>,
}

/// `generic` is indexed by the names of work.
pub fn categorise(trace: &mut Trace, generic: &[Option<Generic>]) {
    let meanings = meanings(&trace.labels);
    if !meanings.iter().any(|meaning| matches!(meaning, Meaning::Is(_))) {
        return;
    }
    for gpu in &mut trace.gpus {
        let process = &trace.processes[gpu.process.index()];
        let by_thread = callers(gpu, process, &meanings);
        if by_thread.iter().flatten().all(Innermost::is_empty) {
            continue;
        }
        gpu.work.update(|work| {
            // The code around a replay says nothing of the single kernels in the graph.
            if work.origin == Origin::Single
                && matches!(work.category, Category::Glue | Category::Other)
                && let Some(kernel) = generic[work.name.index()]
                && let Some(call) = work.call_id()
            {
                let moment = process.call(call).span.middle();
                let around = by_thread[call.thread.index()].iter().filter_map(|layer| layer.at(moment));
                let purpose = around.max_by_key(|caller| caller.start).and_then(|caller| caller.purpose);
                if let Some(purpose) = purpose.filter(|purpose| purpose.claims(kernel)) {
                    work.category = purpose.category;
                }
            }
        });
    }
}

fn meanings(labels: &Names<Label>) -> Vec<Meaning> {
    let meaning = |label| match context::purpose(label) {
        Some(purpose) => Meaning::Is(purpose),
        None if context::module_class(label).is_some() => Meaning::Hides,
        None => Meaning::Nothing,
    };
    labels.iter().map(|(_, label)| meaning(label)).collect()
}

/// For each thread, its annotations, frames and operators. Where two begin together, the later layer is the inner.
fn callers(gpu: &Gpu, process: &Process, meanings: &[Meaning]) -> Vec<[Innermost<Caller>; 3]> {
    let heavy_launches = std::cell::LazyCell::new(|| heavy_launches(gpu, process));
    let of_layer = |thread: usize, layer: &Ranges| {
        Innermost::of(layer.iter(), |range, _| {
            let purpose = match meanings[range.name.index()] {
                Meaning::Nothing => return None,
                Meaning::Hides => None,
                Meaning::Is(purpose) if purpose.is_light() => {
                    let before = |moment| heavy_launches[thread].partition_point(|launch| *launch < moment);
                    (before(range.span.end) - before(range.span.start) <= MOST_HEAVY_IN_LIGHT_CODE).then_some(purpose)
                }
                Meaning::Is(purpose) => Some(purpose),
            };
            Some(Caller { start: range.span.start, purpose })
        })
    };
    let threads = process.threads.iter().enumerate();
    threads
        .map(|(index, thread)| {
            [&thread.annotations, &thread.python, &thread.operators].map(|layer| of_layer(index, layer))
        })
        .collect()
}

/// For each thread, the moments at which it launched heavy kernels, in order.
fn heavy_launches(gpu: &Gpu, process: &Process) -> Vec<Vec<Ns>> {
    let mut by_thread = vec![Vec::new(); process.threads.len()];
    gpu.work.iter().for_each(|work| {
        let times = weight(work);
        if times > 0
            && let Some(call) = work.call_id()
        {
            by_thread[call.thread.index()].extend(std::iter::repeat_n(process.call(call).span.middle(), times));
        }
    });
    for moments in &mut by_thread {
        moments.sort_unstable();
    }
    by_thread
}

/// A graph may hold anything, so its launch alone is too much for light code.
fn weight(work: &Work) -> usize {
    match work.origin {
        Origin::FirstOfGraph => MOST_HEAVY_IN_LIGHT_CODE + 1,
        Origin::RestOfGraph => 0,
        Origin::Single => matches!(work.category, Category::Gemm | Category::Attention | Category::Moe).into(),
    }
}
