//! Kernels, graphs and copies, and the busy time that they make up.

use serde_json::json;

use crate::testing::{Export, GEMM, column, metrics_of, report_of};
use crate::trace::LaunchShape;

#[test]
fn correlation_ids_are_joined_inside_their_process() {
    let export = Export::new();
    export.range(0..5, "a").launch(1, 10..20, GEMM);
    export.rank(1).range(0..9, "b").launch(7, 10..40, GEMM);
    let metrics = metrics_of(export.input());
    assert_eq!(column(&metrics["launch_latency"]["rows"], "latency_us"), json!([8.0, 2.0]));
    assert_eq!(metrics["nvtx_kernel_time"]["coverage_pct"], 100.0);
    assert_eq!(column(&metrics["nvtx_kernel_time"]["ranges"], "total_kernel_time_ns"), json!([30_000, 10_000]));
}

#[test]
fn a_kernels_share_is_of_its_own_gpu() {
    let export = Export::new();
    for rank in 0..4 {
        export.rank(rank).launch(0, 10..110, GEMM);
    }
    let metrics = metrics_of(export.input());
    assert_eq!(column(&metrics["top_kernels"]["kernels"], "pct_total_kernel_time"), json!(vec![100.0; 4]));
    let report = report_of(export.input());
    assert_eq!(report.finding_ids(), ["hot-kernel"]);
    // Tuning is taken to save 15% of the 100 µs, which the GPUs spend side by side.
    assert_eq!(report.findings[0].impact_ms, Some(0.015));
}

#[test]
fn kernels_that_overlap_on_one_stream_are_both_kept_and_counted_once() {
    let metrics = metrics_of(Export::new().launch(0, 10..40, GEMM).launch(2, 30..60, GEMM).input());
    let gpu = &metrics["gpus"][0];
    assert_eq!(gpu["kernel_time_ns"], 60_000);
    assert_eq!(gpu["busy_ns"], 50_000);
    assert_eq!(gpu["idle_ns"], 0);
}

#[test]
fn copies_have_cuptis_directions_and_count_as_busy() {
    let export = Export::new();
    export.launch(0, 10..20, GEMM).copy(20..60, 400_000, [8, 2, 2]).copy(60..80, 20_000, [1, 0, 2]);
    let metrics = metrics_of(export.input());
    let copies = &metrics["copy_engine"]["events"];
    assert_eq!(column(copies, "direction"), json!(["D2D", "H2D"]));
    assert_eq!(copies[1]["memory"], "pageable to device");
    // 400 kB in 40 µs.
    assert_eq!(copies[0]["gb_per_s"].as_f64().unwrap().round(), 10.0);
    assert_eq!(metrics["gpus"][0]["exposed_copy_ns"], 60_000);
    assert_eq!(metrics["gpus"][0]["idle_ns"], 0);
}

#[test]
fn a_graph_is_one_launch_with_one_latency() {
    let export = Export::new();
    export.range(0..6, "replay").call(1..5, "cudaGraphLaunch_v10000");
    export.kernel(10..20, GEMM).kernel(20..30, GEMM).kernel(30..40, GEMM);
    export.launch(7, 40..50, GEMM);
    let metrics = metrics_of(export.input());
    assert_eq!(metrics["launch_storm"]["total_launches"], 2);
    assert_eq!(metrics["launch_latency"]["onto_idle_gpu"]["max_us"], 5.0);
    assert_eq!(metrics["launch_latency"]["queued"]["max_us"], 32.0);
    assert_eq!(metrics["nvtx_kernel_time"]["ranges"][0]["kernel_count"], 3);
}

#[test]
fn a_whole_graph_is_busy_and_an_unrecorded_one_withholds_idle_time() {
    let export = Export::new();
    export.launch(0, 10..20, GEMM).launch(990, 1000..1010, GEMM).call(15..18, "cudaGraphLaunch_v10000");
    assert!(metrics_of(export.input())["gpu_idle"]["devices"][0]["idle_ms"].is_null());
    assert!(report_of(export.input()).warns("--cuda-graph-trace=node"));

    export.graph(20..1000);
    assert_eq!(metrics_of(export.input())["gpus"][0]["busy_ns"], 1_000_000);
}

#[test]
fn a_kernel_lists_its_shapes_with_their_occupancy() {
    let shape = |blocks| LaunchShape {
        registers_per_thread: Some(128),
        shared_bytes: Some(0),
        ..LaunchShape::new(blocks, 256)
    };
    let export = Export::new();
    export.device("NVIDIA H100", 80, 3).launch(0, 10..20, GEMM).shaped(shape(66));
    export.launch(2, 20..50, GEMM).shaped(shape(660)).launch(4, 50..60, GEMM).shaped(shape(66));
    let report = report_of(export.input());
    let rows = report.analysis.kernels.get().unwrap().rows[0].shapes.iter();
    let rows = rows.map(|row| (row.shape.grid.x, row.count, row.blocks_for_each_sm()));
    assert_eq!(Vec::from_iter(rows), [(660, 1, Some(5.0)), (66, 2, Some(0.5))]);
    // A block takes half of an SM's registers, so 16 of its 64 warps run, and the 132 SMs hold 264 blocks.
    let listed = &report.to_json()["metrics"]["top_kernels"]["kernels"][0];
    assert_eq!([&listed["occupancy_pct"], &listed["waves"]], [25.0, 2.5]);
    assert_eq!([&listed["grid"], &listed["occupancy_limit"]], ["660", "registers"]);
}
