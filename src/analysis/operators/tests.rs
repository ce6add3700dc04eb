//! Operators and modules, from traces of a few calls.

use serde_json::json;

use crate::bundle::redacted;
use crate::report::operators::GemmSize;
use crate::testing::torch::{event, launch, trace};
use crate::testing::{Export, GEMM, column, file, metrics_of, report_of};

const FILL: &str = "void at::native::vectorized_elementwise_kernel<4, FillFunctor<float>>(int)";

fn operator(name: &str, start: i64, length: i64, sizes: &str, types: &str) -> String {
    event("cpu_op", name, start, length, &format!(r#""Input Dims": {sizes}, "Input type": {types}"#))
}

/// A linear layer of 2×10⁹ FLOPs, with a kernel of 100 µs and one of 25 µs. The outer operator launches a fill.
fn linear(at: i64) -> [String; 6] {
    let types = r#"["float", "float"]"#;
    [
        operator("aten::linear", at, 300, "[[500, 2000], [1000, 2000]]", types),
        launch(FILL, at + 10, 3),
        operator("aten::t", at + 12, 2, "[[1000, 2000]]", r#"["float"]"#),
        operator("aten::mm", at + 20, 200, "[[500, 2000], [2000, 1000]]", types),
        launch(GEMM, at + 30, 100),
        launch("void cublasLt::splitKreduce_kernel<32>(P)", at + 130, 25),
    ]
}

#[test]
fn nested_operators_count_time_and_flops_once() {
    let report = report_of(file(trace([linear(1000), linear(2000)].concat())));
    let rows = &report.to_json()["metrics"]["operators"]["rows"];
    assert_eq!(column(rows, "name"), json!(["aten::mm", "aten::linear"]));
    assert_eq!(rows[0]["shapes"], "[[500, 2000], [2000, 1000]]");
    assert_eq!(column(rows, "count"), json!([2, 2]));
    assert_eq!(column(rows, "time_ns"), json!([250_000, 6000]));
    assert_eq!(column(rows, "flops"), json!([4e9, null]));
    assert_eq!(column(rows, "bytes"), json!([2.0 * 4.0 * 3.5e6, null]));
    assert!((rows[0]["tflops_per_s"].as_f64().unwrap() - 16.0).abs() < 1e-9);
    assert!((rows[0]["tb_per_s"].as_f64().unwrap() - 0.112).abs() < 1e-9);
    let row = &report.analysis.operators.get().unwrap().rows[0];
    assert_eq!((row.kernel.as_str(), row.shapes.gemm), (GEMM, Some(GemmSize { batch: 1, m: 500, n: 1000, k: 2000 })));
}

#[test]
fn an_expanded_tensor_is_read_once() {
    let args = r#""Input Dims": [[8, 100], [8, 100]], "Input type": ["float", "float"],
        "Input Strides": [[100, 1], [0, 1]]"#;
    let metrics = metrics_of(file(trace([event("cpu_op", "aten::copy_", 90, 20, args), launch(FILL, 100, 5)])));
    assert_eq!(metrics["operators"]["rows"][0]["bytes"], 3200.0 + 400.0);
}

#[test]
fn a_list_of_tensors_has_the_size_of_element_that_its_kernel_copies() {
    let cat = operator("aten::cat", 90, 20, "[[[4, 10], [4, 15]], []]", r#"["TensorList", "Scalar"]"#);
    let metrics = metrics_of(file(trace([cat, launch("CatArrayBatchedCopy<OpaqueType<2u>, unsigned int>", 100, 5)])));
    let row = &metrics["operators"]["rows"][0];
    assert_eq!((&row["bytes"], &row["precision"]), (&json!(2.0 * 2.0 * 100.0), &json!(null)));
}

#[test]
fn an_nvtx_label_gives_the_sizes_and_the_kernel_the_type() {
    let export = Export::new();
    for rank in 0..2 {
        let label =
            format!("aten::mm, seq = 3, op_id = {rank}, sizes = [[2, 3], [3, 5]], input_op_ids = [(1,0), (2,0)]");
        export.rank(rank).range(0..5, &label).launch(1, 10..20, "nvjet_tst_64x8_64x16_4x1_v_bz_TNT");
    }
    let rows = &metrics_of(export.input())["operators"]["rows"];
    assert_eq!(column(rows, "name"), json!(["aten::mm"]));
    assert_eq!([&rows[0]["flops"], &rows[0]["bytes"]], [2.0 * 60.0, 2.0 * 62.0]);
    assert_eq!(rows[0]["precision"], "bf16");
}

#[test]
fn sizes_beyond_any_tensor_give_a_report_that_can_be_saved() {
    let huge = format!("[{}]", ["18446744073709551615"; 20].join(", "));
    let odd = operator("aten::bmm", 90, 20, &format!("[{huge}, {huge}, -1, [[]]]"), r#"["float", 7]"#);
    let metrics = metrics_of(file(trace([odd, launch(GEMM, 100, 0)])));
    assert_eq!(metrics["operators"]["rows"][0]["tflops_per_s"], json!(null));
}

/// A model of two layers. Each has a kernel of its own of 10 µs, and two norms of 3 µs.
fn model() -> Vec<String> {
    let module =
        |name: String, start, length| event("python_function", &format!("nn.Module: {name}"), start, length, "");
    let mut events = vec![module("Secret_Model_0".into(), 0, 900), launch(GEMM, 1000, 7)];
    for layer in 0..2 {
        let at = 100 + 300 * layer;
        events.extend([module(format!("Block_{layer}"), at, 250), launch(GEMM, at + 10, 10)]);
        for norm in 0..2 {
            let at = at + 50 + 50 * norm;
            events.extend([module(format!("Scale_{}", 2 * layer + norm), at, 20), launch(FILL, at + 10, 3)]);
        }
    }
    events
}

#[test]
fn modules_form_a_tree_of_classes_with_their_instances() {
    let report = report_of(file(trace(model())));
    let tree = report.analysis.modules.get().unwrap();
    let nodes = tree.nodes.iter().map(|node| (node.class.as_str(), node.depth, node.instances, node.time_ns.us()));
    assert_eq!(Vec::from_iter(nodes), [("Secret_Model", 0, 1, 32.0), ("Block", 1, 2, 32.0), ("Scale", 2, 4, 12.0)]);
    assert_eq!((tree.nodes[1].self_ns.us(), tree.gpu_time_ns.us()), (20.0, 39.0));
}

#[test]
fn redaction_hides_shapes_and_modules() {
    let report = report_of(file(trace([model(), linear(2000).to_vec()].concat())));
    let secrets = ["Secret_Model", "[500, 2000]", "500×2000", r#""k":2000"#];
    let [plain, hidden] = [&report, &redacted(&report).unwrap()].map(|report| report.to_json().to_string());
    for secret in secrets {
        assert!(plain.contains(secret) && !hidden.contains(secret), "{secret}");
    }
}
