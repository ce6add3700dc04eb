//! The host and GPU time of ranges.

use serde_json::json;

use crate::Options;
use crate::testing::{Export, GEMM, column, metrics_of, report_with};

// decode  [0                    100)
// layer      [10 40)    [50 80)
#[test]
fn nested_ranges_have_self_and_inclusive_time() {
    let export = Export::new();
    export.range(0..100, "decode").range(10..40, "layer, op_id = 7").range(50..80, "layer, op_id = 8");
    export.launch(20, 200..210, GEMM).launch(60, 210..230, GEMM).launch(90, 230..235, GEMM);
    let options = Options { phase_map: r#"{"generate": "decode"}"#.into(), ..Options::default() };
    let metrics = &report_with(&[export.input()], &options).to_json()["metrics"];
    let ranges = &metrics["nvtx"]["ranges"];
    assert_eq!(column(ranges, "range_name"), json!(["decode", "layer"]));
    assert_eq!(column(ranges, "self_time_ms"), json!([0.04, 0.06]));
    assert_eq!(column(ranges, "gpu_time_ms"), json!([0.035, 0.03]));
    assert_eq!(column(ranges, "gpu_self_time_ms"), json!([0.005, 0.03]));
    assert_eq!(
        metrics["nvtx_phases"]["phases"],
        json!([{ "phase": "generate", "total_time_ms": 0.1, "pct_of_nvtx_total": 100.0 }])
    );
}

#[test]
fn coverage_counts_ranges_beyond_those_listed() {
    let export = Export::new();
    for block in 0..300 {
        let start = 10 * block;
        export.range(start..start + 3, &format!("block {block}")).launch(start + 1, start + 5..start + 9, GEMM);
    }
    assert_eq!(metrics_of(export.input())["nvtx_kernel_time"]["coverage_pct"], 100.0);
}
