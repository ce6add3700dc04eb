//! The waiting, transfer and bandwidth of collectives.

use serde_json::json;

use crate::testing::{ALL_REDUCE, Export, GEMM, column, metrics_of, report_of};

// GPU 0  ##[20 ~~~~~~~~ 80 == 100)
// GPU 1  [10 ######### 80)[80 == 100)
#[test]
fn the_late_rank_has_the_shortest_kernel_and_overlap_stays_on_one_gpu() {
    for name in [ALL_REDUCE, "void vllm::cross_device_reduce_1stage<half, 2>(int)", "ncclDevKernel_SendRecv"] {
        let export = Export::new();
        export.launch(0, 10..20, GEMM).range(2..5, "ncclAllReduce").launch(3, 20..100, name);
        export.rank(1).launch(0, 10..80, GEMM).launch(3, 80..100, name);
        let metrics = metrics_of(export.input());

        let collectives = &metrics["collectives"];
        assert_eq!(collectives["instances"], 1, "{name}");
        assert_eq!(collectives["transfer_ns"], 20_000, "{name}");
        assert_eq!(column(&collectives["ranks"], "wait_ns"), json!([60_000, 0]));
        assert_eq!(column(&collectives["ranks"], "late_because"), json!([null, "GPU"]));

        let operation = &metrics["nccl"]["ops"][0];
        assert_eq!(operation["straggler"], "pid:101");
        assert_eq!(operation["total_time_ms"], 0.1);
        assert_eq!(operation["compute_overlap_ms"], 0.0);
    }
}

#[test]
fn host_side_nccl_ranges_are_no_collectives() {
    let export = Export::new();
    export.range(0..900, "ncclGroupStart").range(900..950, "broadcast_weights").launch(1, 10..20, GEMM);
    assert_eq!(metrics_of(export.input())["nccl"]["present"], false);
}

#[test]
fn bus_bandwidth_goes_by_the_median_transfer() {
    let export = Export::new();
    let payload = Some(r#"{"Message size [bytes]": 1000000}"#);
    for rank in 0..2 {
        export.rank(rank);
        // The first one connects the ranks, and takes 5 s.
        for (at, time) in [(0, 10..5_000_000), (2, 5_000_100..5_000_200), (4, 5_000_300..5_000_400)] {
            export.range_with(at..at + 1, "ncclAllReduce", payload).launch(at, time, ALL_REDUCE);
        }
    }
    let metrics = metrics_of(export.input());
    let message = &metrics["collectives"]["messages"][0];
    assert_eq!(message["median_ns"], 100_000);
    // 1 MB in 100 µs, times 2(n-1)/n.
    assert_eq!(message["bus_gb_per_s"].as_f64().unwrap().round(), 10.0);
    let report = report_of(export.input());
    assert!(report.findings[0].evidence.iter().any(|line| line.contains("setting up connections")));
}
