//! What a kernel's surroundings say of it.

use super::trace_of;
use crate::import::Input;
use crate::testing::torch::{event, launch, trace};
use crate::testing::{Export, GEMM, file, report_of};
use crate::trace::Category::{self, Attention, Gemm, Glue, KvCache, Norm, Other, Rope, Sampling};
use crate::trace::Ns;

const MUL: &str = "void at::native::vectorized_elementwise_kernel<4, MulFunctor<float>>(int)";
const SOFTMAX: &str = "void at::native::cunn_SoftMaxForward<4, float>(float*)";
const SORT: &str = "void at_cuda_detail::cub::DeviceSegmentedRadixSortKernel<P>(float*)";
const ARGMAX: &str = "void at::native::reduce_kernel<512, 1, ReduceOp<float, ArgMaxOps<float>>>(R)";

fn categories(input: Input) -> Vec<Category> {
    let trace = trace_of(&[input]);
    let kernels = trace.gpus[0].work.iter().filter(|work| work.category.is_kernel());
    kernels.map(|work| work.category).collect()
}

/// The frame holds the launches of the kernels that start from `first` to `last`.
fn frame(name: &str, first: i64, last: i64) -> String {
    event("python_function", name, first - 7, last - first + 6, "")
}

#[test]
fn one_kernel_takes_the_purpose_of_each_caller() {
    let events = [
        frame("nn.Module: LlamaRMSNorm_0", 100, 100),
        launch(MUL, 100, 4),
        frame("nn.Module: LlamaAttention_0", 200, 600),
        frame("modeling_llama.py(68): apply_rotary_pos_emb", 300, 300),
        launch(MUL, 300, 9),
        launch(MUL, 400, 2),
        launch(SOFTMAX, 500, 5),
        launch("mystery", 600, 5),
        event("cpu_op", "aten::mm", 690, 10, ""),
        launch("mystery", 700, 6),
    ];
    assert_eq!(categories(file(trace(events.clone()))), [Norm, Rope, Glue, Attention, Other, Gemm]);

    let report = report_of(file(trace(events)));
    let kernels = report.analysis.kernels.get().unwrap();
    let time = |category| kernels.categories.iter().find(|row| row.category == category).unwrap().tally.total_ns;
    assert_eq!([Norm, Rope, Glue].map(time), [4, 9, 2].map(Ns::from_us));
    assert_eq!((kernels.rows[0].name.as_str(), kernels.rows[0].category), (MUL, Rope));
}

#[test]
fn a_loop_that_runs_the_model_is_no_sampler() {
    let export = Export::new();
    export.range(0..50, "sampling").range(40..45, "sample");
    for (index, name) in (0..).zip([MUL, GEMM, GEMM, GEMM, MUL]) {
        export.launch(1 + 10 * index, 100 + 10 * index..110 + 10 * index, name);
    }
    assert_eq!(categories(export.input()), [Glue, Gemm, Gemm, Gemm, Sampling]);
}

#[test]
fn what_lies_between_the_head_and_the_choice_of_a_token_is_sampling() {
    let run = |names: &[&str]| {
        let export = Export::new();
        for (index, name) in (1..).zip(names) {
            let time = 10 * index..10 * index + 5;
            match *name {
                "download" => export.call(index..index + 1, "cudaMemcpyAsync").copy(time, 4, [2, 2, 1]),
                _ => export.launch(index, time, name),
            };
        }
        categories(export.input())
    };
    assert_eq!(run(&[SOFTMAX, GEMM, SORT, SOFTMAX, ARGMAX, MUL]), [Glue, Gemm, Sampling, Sampling, Sampling, Glue]);
    assert_eq!(run(&[GEMM, ARGMAX, "download", MUL, ARGMAX]), [Gemm, Sampling, Glue, Sampling]);
    assert_eq!(run(&[GEMM, MUL, "mystery", ARGMAX]), [Gemm, Glue, Other, Sampling]);
    assert_eq!(run(&[GEMM, MUL, "reshape_and_cache_kernel", ARGMAX]), [Gemm, Glue, KvCache, Sampling]);
}

#[test]
fn a_custom_all_reduce_gets_its_size_from_its_operator() {
    let message = |groups: &str| {
        let args = r#""Input Dims": [[500, 1000], []], "Input type": ["c10::BFloat16", ""]"#;
        let events = [event("cpu_op", "vllm::all_reduce", 90, 20, args), launch("multimem_all_reduce_kernel", 100, 10)];
        let header = format!(r#""distributedInfo": {{"rank": 0, "world_size": 8, "pg_config": [{groups}]}}"#);
        let report = report_of(file(format!("{{{header}, {}", &trace(events)[1..])));
        report.analysis.collectives.get().unwrap().messages[0].clone()
    };
    let row = message(r#"{"pg_size": 8}, {"pg_size": 1}, {"pg_size": 8}"#);
    assert_eq!((row.bytes, row.ranks), (1_000_000, Some(8)));
    // 1 MB in 10 µs is 100 GB/s, and each byte crosses the links 2 × 7/8 times.
    assert_eq!(row.bus_bytes_per_s().map(f64::round), Some(175e9));
    assert_eq!(message(r#"{"pg_size": 8}, {"pg_size": 4}"#).ranks, None);
}
