//! Traces small enough to work out by hand, each in a shape that other tools get wrong.

use serde_json::json;

use crate::sample::Simulation;
use crate::testing::*;
use crate::trace::Ns;
use crate::{Options, WindowChoice};

#[test]
fn correlation_ids_are_joined_inside_their_process() {
    let export = Export::new();
    export.range(0..5, "a").launch(1, 10..20, GEMM).rank(1).range(0..9, "b").launch(7, 10..40, GEMM);
    let metrics = metrics_of(export.input());
    assert_eq!(column(&metrics["launch_latency"]["rows"], "latency_us"), json!([8.0, 2.0]));
    assert_eq!(metrics["nvtx_kernel_time"]["coverage_pct"], 100.0);
    assert_eq!(column(&metrics["nvtx_kernel_time"]["ranges"], "total_kernel_time_ns"), json!([30_000, 10_000]));
}

#[test]
fn a_kernels_share_is_of_its_own_gpu() {
    let export = Export::new();
    (0..4).for_each(|rank| _ = export.rank(rank).launch(0, 10..110, GEMM));
    let report = report_of(export.input());
    let metrics = &report.to_json()["metrics"];
    assert_eq!(
        column(&metrics["top_kernels"]["kernels"], "pct_total_kernel_time"),
        json!([100.0, 100.0, 100.0, 100.0])
    );
    assert_eq!((report.finding_ids(), report.findings[0].impact_ms), (vec!["hot-kernel"], Some(0.1)));
}

// GPU 0  ##[20 ~~~~~~~~ 80 == 100)
// GPU 1  [10 ######### 80)[80 == 100)
#[test]
fn the_late_rank_has_the_shortest_kernel_and_overlap_stays_on_one_gpu() {
    for name in [ALL_REDUCE, "void vllm::cross_device_reduce_1stage<half, 2>(int)", "ncclDevKernel_SendRecv"] {
        let export = Export::new();
        export.launch(0, 10..20, GEMM).range(2..5, "ncclAllReduce").launch(3, 20..100, name);
        export.rank(1).launch(0, 10..80, GEMM).launch(3, 80..100, name);
        let metrics = metrics_of(export.input());
        let (collectives, operation) = (&metrics["collectives"], &metrics["nccl"]["ops"][0]);
        assert_eq!((&collectives["instances"], &collectives["transfer_ns"]), (&json!(1), &json!(20_000)), "{name}");
        assert_eq!(column(&collectives["ranks"], "wait_ns"), json!([60_000, 0]));
        assert_eq!(column(&collectives["ranks"], "late_because"), json!([null, "GPU"]));
        assert_eq!(operation["straggler"], "pid:101");
        assert_eq!([&operation["total_time_ms"], &operation["compute_overlap_ms"]], [0.1, 0.0]);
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
    for rank in 0..2 {
        export.rank(rank);
        // The first one connects the ranks, and takes 5 s.
        for (index, time) in [10..5_000_000, 5_000_100..5_000_200, 5_000_300..5_000_400].into_iter().enumerate() {
            let at = 2 * index as i64;
            export
                .range_with(at..at + 1, "ncclAllReduce", Some(r#"{"Message size [bytes]": 1000000}"#))
                .launch(at, time, ALL_REDUCE);
        }
    }
    let report = report_of(export.input());
    let message = &report.to_json()["metrics"]["collectives"]["messages"][0];
    // 1 MB in 100 µs, times 2(n-1)/n.
    assert_eq!((&message["median_ns"], message["bus_gb_per_s"].as_f64().unwrap().round()), (&json!(100_000), 10.0));
    assert!(report.findings[0].evidence.concat().contains("setting up connections"));
}

#[test]
fn start_up_is_left_out_unless_the_whole_capture_is_asked_for() {
    let export = Export::new();
    export.launch(0, 10..20, GEMM);
    (0..100)
        .for_each(|index| _ = export.launch(9_000_000 + index, 9_000_200 + 100 * index..9_000_300 + 100 * index, GEMM));
    let steady = report_of(export.input());
    assert_eq!((steady.window.span.duration(), steady.analysis.gpus[0].budget.idle_ns), (Ns::from_ms(10), Ns::ZERO));
    assert!(steady.window.reason.contains("first 9.00 s"), "{}", steady.window.reason);
    let all = report_with(&[export.input()], &Options { window: WindowChoice::All, ..Options::default() });
    assert_eq!(all.analysis.gpus[0].budget.idle_ns, Ns::from_us(9_000_180));
}

#[test]
fn an_empty_window_is_no_data() {
    let input = Export::new().launch(0, 10..20, GEMM).launch(900, 910..920, GEMM).input();
    let window = WindowChoice::Range { start_ns: 100_000, end_ns: 800_000 };
    let report = report_with(&[input], &Options { window, ..Options::default() });
    assert!(report.findings.is_empty() && report.summary.contains("no data"));
}

#[test]
fn nvlink_sums_requests_and_responses_and_pools_nothing_else() {
    let export = Export::new();
    let during = |value| (0..100).map(move |index| (index * 10 + 5, if (40..60).contains(&index) { value } else { 0 }));
    export.launch(0, 1..400, GEMM).launch(2, 400..600, ALL_REDUCE).launch(4, 600..1000, GEMM);
    export.metric(1, "NVLink TX Requests User Data [Throughput %]", during(50));
    export.metric(2, "NVLink TX Responses User Data [Throughput %]", during(30));
    export.metric(3, "NVLink TX Requests Protocol Data [Throughput %]", during(9));
    export.metric(4, "NVLink RX Requests User Data [Throughput %]", during(0));
    export.metric(5, "Tensor Active [Throughput %]", during(1)).metric(
        6,
        "DRAM Read Bandwidth [Throughput %]",
        during(7),
    );
    let metrics = metrics_of(export.input());
    let rows = &metrics["nvlink_during_nccl"]["rows"];
    assert_eq!(column(rows, "avg_metric_during_nccl"), json!([0.0, 80.0]));
    assert_eq!([&rows[1]["avg_metric_outside_nccl"], &rows[1]["samples_during_nccl"]], [&json!(0.0), &json!(20)]);
    assert!(rows[1]["nccl_activity_correlation"].as_f64().unwrap() > 0.9999);
    // Percentages hold no count of operations.
    assert_eq!(metrics["roofline"]["present"], false);
}

#[test]
fn a_roofline_comes_from_counters_of_operations_and_bytes() {
    let export = Export::new();
    let each = |value| (1..=10).map(move |index| (index * 10 + 5, value));
    export.launch(0, 10..110, GEMM).metric(1, "FLOP count", each(40_000_000)).metric(2, "DRAM bytes", each(2_000_000));
    let row = &metrics_of(export.input())["roofline"]["rows"][0];
    // 4e7 operations every 10 µs.
    assert_eq!(["achieved_tflops", "arithmetic_intensity"].map(|key| row[key].as_f64().unwrap().round()), [4.0, 20.0]);
}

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
    assert_eq!(
        (column(ranges, "gpu_time_ms"), column(ranges, "gpu_self_time_ms")),
        (json!([0.035, 0.03]), json!([0.005, 0.03]))
    );
    assert_eq!(
        metrics["nvtx_phases"]["phases"],
        json!([{ "phase": "generate", "total_time_ms": 0.1, "pct_of_nvtx_total": 100.0 }])
    );
}

#[test]
fn coverage_counts_ranges_beyond_those_listed() {
    let export = Export::new();
    (0..300).for_each(|at| {
        _ = export.range(10 * at..10 * at + 3, &format!("block {at}")).launch(
            10 * at + 1,
            10 * at + 5..10 * at + 9,
            GEMM,
        )
    });
    assert_eq!(metrics_of(export.input())["nvtx_kernel_time"]["coverage_pct"], 100.0);
}

#[test]
fn copies_have_cuptis_directions_and_count_as_busy() {
    let export = Export::new();
    export.launch(0, 10..20, GEMM).copy(20..60, 400_000, [8, 2, 2]).copy(60..80, 20_000, [1, 0, 2]);
    let metrics = metrics_of(export.input());
    assert_eq!(column(&metrics["copy_engine"]["events"], "direction"), json!(["D2D", "H2D"]));
    assert_eq!(metrics["copy_engine"]["events"][1]["memory"], "pageable to device");
    assert_eq!(metrics["copy_engine"]["events"][0]["gb_per_s"].as_f64().unwrap().round(), 10.0);
    assert_eq!([&metrics["gpus"][0]["exposed_copy_ns"], &metrics["gpus"][0]["idle_ns"]], [60_000, 0]);
}

// GPU   [10 ########## 5000)...[5030 ## 5040)
// host  [4 ...sync... 5002)  launch at 5020
#[test]
fn a_sync_costs_only_the_idle_time_that_it_causes() {
    let export = Export::new();
    export
        .launch(0, 10..5000, GEMM)
        .call(2..3, "cudaStreamWaitEvent_v3020")
        .call(4..5002, "cudaStreamSynchronize_v3020");
    export.launch(5020, 5030..5040, GEMM);
    // A thread that launches nothing sleeps throughout.
    export.sql("CREATE TABLE OSRT_API (start, end, globalTid, name); INSERT INTO OSRT_API VALUES (0, 5000000, (100 << 24) + 9, 'poll')");
    let barriers = &metrics_of(export.input())["barriers"]["barriers"];
    assert_eq!(column(barriers, "api_name"), json!(["cudaStreamSynchronize_v3020"]));
    assert_eq!([&barriers[0]["total_time_ms"], &barriers[0]["gpu_idle_caused_ms"]], [4.998, 0.03]);
}

#[test]
fn an_async_copy_that_blocks_on_pageable_memory_is_a_barrier() {
    let export = Export::new();
    export.launch(0, 10..500, GEMM).call(5..512, "cudaMemcpyAsync_v3020").copy(500..510, 8, [2, 2, 0]);
    assert_eq!(metrics_of(export.input())["barriers"]["barriers"][0]["barrier_kind"], "blocking_memcpy");
}

#[test]
fn a_graph_is_one_launch_with_one_latency() {
    let export = Export::new();
    export
        .range(0..6, "replay")
        .call(1..5, "cudaGraphLaunch_v10000")
        .kernel(10..20, GEMM)
        .kernel(20..30, GEMM)
        .kernel(30..40, GEMM);
    let metrics = metrics_of(export.launch(7, 40..50, GEMM).input());
    assert_eq!(metrics["launch_storm"]["total_launches"], 2);
    assert_eq!(["onto_idle_gpu", "queued"].map(|key| &metrics["launch_latency"][key]["max_us"]), [5.0, 32.0]);
    assert_eq!(metrics["nvtx_kernel_time"]["ranges"][0]["kernel_count"], 3);
}

#[test]
fn a_whole_graph_is_busy_and_an_unrecorded_one_withholds_idle_time() {
    let export = Export::new();
    export.launch(0, 10..20, GEMM).launch(990, 1000..1010, GEMM).call(15..18, "cudaGraphLaunch_v10000");
    let blind = report_of(export.input());
    assert!(
        blind.to_json()["metrics"]["gpu_idle"]["devices"][0]["idle_ms"].is_null()
            && blind.warns("--cuda-graph-trace=node")
    );
    assert_eq!(metrics_of(export.graph(20..1000).input())["gpus"][0]["busy_ns"], 1_000_000);
}

#[test]
fn kernels_that_overlap_on_one_stream_are_both_kept_and_counted_once() {
    let gpu = &metrics_of(Export::new().launch(0, 10..40, GEMM).launch(2, 30..60, GEMM).input())["gpus"][0];
    assert_eq!([&gpu["kernel_time_ns"], &gpu["busy_ns"], &gpu["idle_ns"]], [60_000, 50_000, 0]);
}

#[test]
fn steps_are_the_same_with_labels_and_without() {
    let [labelled, inferred] = [true, false].map(|has_labels| {
        simulate(&Simulation { has_labels, ..Simulation::default() }).to_json()["metrics"]["steps"].take()
    });
    assert_eq!([&labelled["inferred"], &inferred["inferred"]], [false, true]);
    // 8 layers of 12 kernels, the head and the sampler; 40 steps on 2 GPUs.
    assert_eq!(column(&labelled["rows"], "kernel_count"), json!(vec![98; 80]));
    for key in ["phase", "kernel_count", "start_ns", "period_ns"] {
        assert_eq!(column(&inferred["rows"], key), column(&labelled["rows"], key), "{key}");
    }
}

#[test]
fn steps_are_found_where_every_kernel_runs_in_every_layer() {
    let (export, mut time) = (Export::new(), 0);
    for _ in 0..4 {
        time += 500;
        for name in ["rms_norm_kernel", GEMM, GEMM].repeat(6).into_iter().chain(["rms_norm_kernel", GEMM]) {
            export.launch(time, time + 5..time + 15, name);
            time += 10;
        }
    }
    let rows = &metrics_of(export.input())["steps"]["rows"];
    assert_eq!(column(rows, "start_ns"), json!([505_000, 1_205_000, 1_905_000, 2_605_000]));
}

#[test]
fn steps_that_lost_their_gpu_events_are_dropped_and_reported() {
    let export = Export::new();
    for step in 0..4 {
        export.range(step * 1000..step * 1000 + 50, "execute_context_0(0)_generation_8(8)");
        for at in (0..10).map(|index| step * 1000 + 2 * index) {
            if step == 0 && at < 16 {
                export.call(at..at + 1, "cudaLaunchKernel")
            } else {
                export.launch(at, at + 100..at + 102, GEMM)
            };
        }
    }
    let report = report_of(export.input());
    let steps = report.analysis.steps.get().unwrap();
    assert_eq!((steps.count, steps.groups[0].tokens_per_s), (3, Some(8000.0)));
    assert!(report.warns("8 launch calls have no recorded kernel"));
}
