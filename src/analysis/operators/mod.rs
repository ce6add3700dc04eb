//! What the framework's operators and modules cost on the GPU.

mod calls;
mod counted;
pub mod modules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::calls::{GpuOperators, SignatureSums};
use crate::knowledge::operators::{self, OperatorCost, shape_text};
use crate::report::operators::{InputShapes, OperatorRow, Operators};
use crate::report::section::Section;
use crate::stats::ranked;
use crate::structure::scope::Scope;
use crate::trace::{GpuId, Ns, Signature, Trace, TraceFormat};

/// The GPUs share this many rows, which bounds the size of a report.
const MOST_ROWS: usize = 2400;
const MOST_SHAPES: usize = 300;
const FEWEST_SHAPES: usize = 10;

const EAGER_REMEDY: &str = "Record a few steps without CUDA graphs: `--enforce-eager` in vLLM, or \
    `--disable-cuda-graph` in SGLang.";

#[inline(never)]
pub fn analyse(scope: Scope) -> Section<Operators> {
    let trace = scope.trace;
    if trace.signatures.is_empty() {
        return Section::lacking("The trace does not record the shapes of operators.", shapes_remedy(scope));
    }
    let mut answer = Operators::default();
    let mut by_shape = BTreeMap::<_, Vec<OperatorRow>>::new();
    for gpu in trace.gpu_ids() {
        let found = GpuOperators::of(scope, gpu);
        answer.gpu_time_ns += found.gpu_time;
        answer.in_graphs_ns += found.in_graphs;
        for sums in found.signatures {
            answer.in_operators_ns += sums.time;
            let row = row(trace, gpu, &sums);
            // Signatures that differ only in strides or in plain values share a row.
            let rows = by_shape.entry((row.name.clone(), row.shapes.text.clone(), row.precision)).or_default();
            match rows.last_mut() {
                Some(known) if known.gpu == gpu => known.add(&row),
                _ => rows.push(row),
            }
        }
    }
    if by_shape.is_empty() {
        return Section::lacking("No operator with recorded shapes launched GPU work in the window.", EAGER_REMEDY);
    }
    answer.distinct = by_shape.len() as u64;
    let listed = (MOST_ROWS / trace.gpus.len()).clamp(FEWEST_SHAPES, MOST_SHAPES);
    let time = |rows: &Vec<OperatorRow>| rows.iter().map(|row| row.time_ns).sum::<Ns>();
    answer.rows = ranked(by_shape.into_values(), listed, time, |rows| rows[0].place).concat();
    Section::Present(answer)
}

fn shapes_remedy(scope: Scope) -> &'static str {
    match scope.advised_format() {
        TraceFormat::Pytorch => "Profile with `record_shapes=True`.",
        TraceFormat::Nsight => {
            "Use PyTorch's profiler with `record_shapes=True`, or give Nsight Systems `--pytorch=autograd-shapes-nvtx`."
        }
    }
}

fn row(trace: &Trace, gpu: GpuId, sums: &SignatureSums) -> OperatorRow {
    let Signature { operator, inputs } = sums.signature;
    let name = &trace.labels[*operator];
    let OperatorCost { flops, bytes, precision, gemm } = sums.cost;
    let total = |of_one: Option<f64>| Some(of_one? * sums.calls as f64).filter(|total| total.is_finite());
    OperatorRow {
        name: name.into(),
        shapes: InputShapes { text: shape_text::full(inputs).into(), brief: shape_text::brief(inputs).into(), gemm },
        gpu,
        kind: operators::kind(name),
        precision,
        count: sums.calls,
        time_ns: sums.time,
        flops: if sums.does_its_work { total(flops) } else { None },
        bytes: if sums.does_its_work { total(bytes) } else { None },
        kernel: trace.work_names[sums.main.name].into(),
        category: sums.main.category,
        place: sums.main.span,
    }
}
