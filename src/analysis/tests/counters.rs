//! NVLink, and the counters of single kernels.

use serde_json::json;

use crate::testing::{ALL_REDUCE, Export, GEMM, column, metrics_of, report_of};
use crate::trace::CounterUnit;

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

#[test]
fn every_counter_is_kept_for_the_gpu_and_for_each_kernel() {
    let export = Export::new();
    export.launch(0, 1..400, GEMM).call(2..3, "cudaMemcpyAsync").copy(400..600, 8, [1, 1, 2]).launch(
        4,
        600..1000,
        GEMM,
    );
    let constant = |value| (5..1000).step_by(10).map(move |time| (time, value));
    export.metric(1, "PCIe RX Throughput", pulse(75));
    export.metric(2, "GPC Clock Frequency [MHz]", constant(1_410_000_000));
    export.metric(3, "Compute Warps in Flight [Avg]", constant(5000));
    export.metric(4, "Compute Warps in Flight [Throughput %]", constant(30));
    export.metric(5, "Pixel Warps in Flight [Throughput %]", constant(0));
    export.metric(6, "L2 Misses", constant(900));
    let analysis = report_of(export.input()).analysis;

    let rows = analysis.gpu_counters.get().unwrap();
    let overall = rows.iter().map(|row| (row.overall.name.as_str(), row.overall.unit, row.overall.mean));
    let expected = [
        ("PCIe to the GPU", CounterUnit::Percent, 15.0),
        ("SM clock", CounterUnit::Hertz, 1.41e9),
        ("Compute Warps in Flight", CounterUnit::Percent, 30.0),
        ("L2 Misses", CounterUnit::Plain, 900.0),
    ];
    assert_eq!(Vec::from_iter(overall), expected);
    assert_eq!((rows[0].mean_in_copies, rows[0].mean_in_kernels), (Some(75.0), Some(0.0)));
    let of_kernel = analysis.counters.get().unwrap()[0].others.iter().map(|counter| counter.mean);
    assert_eq!(Vec::from_iter(of_kernel), [0.0, 1.41e9, 30.0, 900.0]);
}

#[test]
fn a_long_capture_keeps_only_some_samples_of_its_lesser_counters() {
    let export = Export::new();
    export.launch(0, 1..1000, GEMM);
    let constant = |value| (10..=900).step_by(10).map(move |time| (time, value));
    export.metric(1, "SMs Active [Throughput %]", constant(80)).metric(2, "SM Issue [Throughput %]", constant(20));
    // The last row's number stands for the table's length: 2.5 million for each metric, so one in three is kept.
    export.sql("UPDATE GPU_METRICS SET rowid = 5000000 WHERE rowid = 180");
    let analysis = report_of(export.input()).analysis;
    let rows = analysis.gpu_counters.get().unwrap().iter().map(|row| (row.samples, row.overall.mean));
    assert_eq!(Vec::from_iter(rows), [(90, 80.0), (30, 20.0)]);
}
