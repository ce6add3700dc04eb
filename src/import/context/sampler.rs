//! Finds the sampler's generic kernels where no code around them was recorded.
//!
//! A sampler turns the head's logits into tokens. So the sorts, scans and softmaxes between a GEMM and a kernel that
//! picks a token are the sampler's, if nothing else runs between the two. An unknown kernel there may be the
//! head itself, so it ends the search too.

use std::ops::Range;

use crate::trace::{Category, Direction, Gpu, Route, Trace, WorkName};

/// No sampler runs more generic kernels in a row.
const LONGEST_RUN: usize = 200;

pub fn categorise(trace: &mut Trace) {
    for gpu in &mut trace.gpus {
        for index in runs_before_sampling(gpu, &trace.routes).into_iter().flatten() {
            let work = &mut gpu.work[index];
            if work.category != Category::Copy {
                work.category = Category::Sampling;
            }
        }
    }
}

fn runs_before_sampling(gpu: &Gpu, routes: &foldhash::HashMap<WorkName, Route>) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    // Where the present run of generic kernels began, while it may still be a sampler's.
    let mut start = None;
    gpu.work.iter().enumerate().for_each(|(index, work)| match work.category {
        Category::Gemm => start = Some(index + 1),
        Category::Glue => {}
        Category::Sampling => {
            if let Some(start) = start.as_mut() {
                if (1..=LONGEST_RUN).contains(&(index - *start)) {
                    runs.push(*start..index);
                }
                *start = index + 1;
            }
        }
        // With tensor parallelism, the ranks gather their logits first.
        Category::Collective => start = start.and(Some(index + 1)),
        // A copy to or from the host lies between steps: the tokens go out, or the next inputs come in.
        Category::Copy => {
            let crosses = |route: &Route| matches!(route.direction, Direction::H2D | Direction::D2H);
            if start.is_some() && routes.get(&work.name).is_some_and(crosses) {
                start = None;
            }
        }
        _ => start = None,
    });
    runs
}
