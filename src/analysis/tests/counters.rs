//! NVLink, and the counters of single kernels.

use serde_json::json;

use crate::testing::{ALL_REDUCE, Export, GEMM, column, metrics_of};

/// One sample every 10 µs for a millisecond. The 20 from 400 to 600 µs have `value`, and the others are zero.
fn pulse(value: i64) -> impl Iterator<Item = (i64, i64)> {
    (5..1000).step_by(10).map(move |time| (time, if (400..600).contains(&time) { value } else { 0 }))
}

#[test]
fn nvlink_sums_requests_and_responses_and_pools_nothing_else() {
    let export = Export::new();
    export.launch(0, 1..400, GEMM).launch(2, 400..600, ALL_REDUCE).launch(4, 600..1000, GEMM);
    export.metric(1, "NVLink TX Requests User Data [Throughput %]", pulse(50));
    export.metric(2, "NVLink TX Responses User Data [Throughput %]", pulse(30));
    export.metric(3, "NVLink TX Requests Protocol Data [Throughput %]", pulse(9));
    export.metric(4, "NVLink RX Requests User Data [Throughput %]", pulse(0));
    export.metric(5, "Tensor Active [Throughput %]", pulse(1));
    export.metric(6, "DRAM Read Bandwidth [Throughput %]", pulse(7));
    let metrics = metrics_of(export.input());

    let rows = &metrics["nvlink_during_nccl"]["rows"];
    assert_eq!(column(rows, "avg_metric_during_nccl"), json!([0.0, 80.0]));
    let sent = &rows[1];
    assert_eq!(sent["avg_metric_outside_nccl"], 0.0);
    assert_eq!(sent["samples_during_nccl"], 20);
    assert!(sent["nccl_activity_correlation"].as_f64().unwrap() > 0.9999);
    // Percentages hold no count of operations.
    assert_eq!(metrics["roofline"]["present"], false);
}

#[test]
fn a_roofline_comes_from_counters_of_operations_and_bytes() {
    let export = Export::new();
    let constant = |value| (15..110).step_by(10).map(move |time| (time, value));
    export.launch(0, 10..110, GEMM);
    export.metric(1, "FLOP count", constant(40_000_000));
    export.metric(2, "DRAM bytes", constant(2_000_000));
    let metrics = metrics_of(export.input());
    let row = &metrics["roofline"]["rows"][0];
    // 4e7 operations and 2e6 bytes every 10 µs.
    assert_eq!(row["achieved_tflops"].as_f64().unwrap().round(), 4.0);
    assert_eq!(row["arithmetic_intensity"].as_f64().unwrap().round(), 20.0);
}
