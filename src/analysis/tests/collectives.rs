//! The waiting, transfer and bandwidth of collectives.

use serde_json::json;

use crate::report::Report;
use crate::report::collectives::{MessageRow, RankCoverage};
use crate::run::Options;
use crate::testing::{ALL_REDUCE, Export, GEMM, column, file, metrics_of, report_of, report_with, torch};
use crate::trace::{Category, Ns};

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

const NORM: &str = "rms_norm_kernel";

// GPU 0  ##[~~~~~~~~ =)##     the norm starts 10 µs into the all-reduce
//            [norm.......)
// GPU 1  ###########[=)[norm)
fn with_an_early_norm() -> Export {
    let export = Export::new();
    for (rank, arrival, norm) in [(0, 100, 110), (1, 800, 900)] {
        export.rank(rank);
        for round in 0..10 {
            let (at, start) = (round * 10, 1000 + round * 1000);
            export.range(at..at + 9, "step[DECODE bs=4]").launch(at + 1, start..start + arrival, GEMM);
            export.launch(at + 3, start + arrival..start + 900, ALL_REDUCE);
            export.launch(at + 5, start + norm..start + 1000, NORM);
        }
    }
    export
}

#[test]
fn a_kernel_behind_a_collective_of_its_stream_is_waiting() {
    let report = report_of(with_an_early_norm().input());
    let blocked = Ns::from_us(10 * (900 - 110));
    let metrics = &report.to_json()["metrics"];
    assert_eq!(column(&metrics["gpus"], "blocked_ns"), json!([blocked, 0]));
    assert_eq!(column(&metrics["gpus"], "compute_ns"), json!([10 * 990_000, 10 * 900_000]));
    assert_eq!(column(&metrics["collectives"]["ranks"], "late_because"), json!([null, "GPU"]));

    let analysis = &report.analysis;
    let totals = analysis.collectives.get().unwrap().totals();
    assert_eq!((totals.overlap_ns, totals.blocked_ns), (Ns::ZERO, blocked));
    assert_eq!(analysis.concurrency.get().unwrap().compute_and_collective_ns, Ns::ZERO);

    let kernels = analysis.kernels.get().unwrap();
    let norm = kernels.rows.iter().find(|row| row.name == NORM).unwrap();
    assert_eq!((norm.own_ns, norm.durations.blocked_ns), (Ns::from_us(20 * 100), blocked));
    let norms = kernels.categories.iter().find(|row| row.category == Category::Norm).unwrap();
    assert_eq!(norms.running_ns(), Ns::from_us(20 * 100));

    let step = &analysis.steps.get().unwrap().groups[0].typical;
    assert_eq!(step.budget.compute_ns, Ns::from_us((200 + 900) / 2));
    let norm_in_step = step.compute.iter().find(|part| part.category == Category::Norm).unwrap();
    assert_eq!(norm_in_step.time, Ns::from_us(100));
    assert_eq!(step.exposed_wait_ns, Ns::from_us(800 / 2));
}

#[test]
fn a_kernel_on_another_stream_hides_the_collective() {
    let export = with_an_early_norm();
    export.sql("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET streamId = 8 WHERE start % 1000000 = 110000");
    let report = report_of(export.input());
    assert_eq!(report.analysis.gpus[0].blocked_ns, Ns::ZERO);
    assert_eq!(report.analysis.collectives.get().unwrap().totals().overlap_ns, Ns::from_us(10 * (900 - 110)));
}

/// Rank 1 arrives 400 µs after rank 0, and the transfer takes 300 µs.
fn add_rounds(export: &Export, rank: i64, rounds: i64, name: &str) {
    for round in 0..rounds {
        let (start, arrival) = (1000 + round * 1000, 300 + 400 * rank);
        export.launch(round * 4, start..start + arrival, GEMM).launch(
            round * 4 + 2,
            start + arrival..start + 1000,
            name,
        );
    }
}

fn two_ranks(name: &str) -> Report {
    let export = Export::new();
    for rank in 0..2 {
        add_rounds(export.rank(rank), rank, 20, name);
    }
    report_of(export.input())
}

#[track_caller]
fn assert_blames_neither_link_nor_rank(report: &Report, coverage: RankCoverage) {
    let collectives = report.analysis.collectives.get().unwrap();
    assert!(collectives.instances > 0 && !collectives.totals().is_split());
    assert_eq!(collectives.coverage, Some(coverage));
    assert!(collectives.caveat().unwrap().contains("no transfer time and no late rank"));
    assert!(collectives.operations[0].straggler().is_none());
    assert!(!report.finding_ids().iter().any(|id| ["late-rank", "exposed-collective"].contains(id)));
}

#[test]
fn a_kernel_compiled_for_more_ranks_shows_that_some_are_missing() {
    let subset = two_ranks("void vllm::cross_device_reduce_1stage<half, 4>(int)");
    assert_blames_neither_link_nor_rank(&subset, RankCoverage::Missing);
    assert!(subset.warns("The run has 4 ranks"));

    let whole = two_ranks("void vllm::cross_device_reduce_1stage<half, 2>(int)");
    assert_eq!(whole.finding_ids()[..2], ["late-rank", "exposed-collective"]);
    assert_eq!(whole.analysis.collectives.get().unwrap().caveat(), None);
}

#[test]
fn findings_say_when_the_number_of_ranks_is_assumed() {
    for finding in &two_ranks(ALL_REDUCE).findings[..2] {
        assert!(finding.evidence.concat().contains("2 GPUs are assumed to be all"), "{finding:?}");
    }
}

#[test]
fn loose_files_that_share_few_collectives_may_lack_ranks() {
    let inputs = [0, 1].map(|rank| {
        let export = Export::new();
        add_rounds(&export, rank, 2, ALL_REDUCE);
        export.sql(&format!("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = globalPid + ({rank} << 24)"));
        export.sql(&format!("UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET globalTid = globalTid + ({rank} << 24)"));
        export.input()
    });
    assert_blames_neither_link_nor_rank(&report_with(&inputs, &Options::default()), RankCoverage::Doubtful);
}

/// The one row of messages, for a kernel of 100 µs that follows these host calls of 1 MB on each of four ranks.
fn message_after(calls: &[&str], kernel: &str) -> MessageRow {
    let export = Export::new();
    for rank in 0..4 {
        export.rank(rank);
        for (at, call) in (0..).step_by(2).zip(calls) {
            export.range_with(at..at + 1, call, Some(r#"{"Message size [bytes]": 1000000}"#));
        }
        export.range(50..60, "ncclGroupEnd").launch(55, 100..200, kernel);
    }
    let report = report_of(export.input());
    let [message] = &report.analysis.collectives.get().unwrap().messages[..] else { panic!("{calls:?}") };
    message.clone()
}

#[test]
fn the_hosts_call_names_what_a_send_and_receive_kernel_does() {
    const SEND_RECV: &str = "ncclDevKernel_SendRecv";
    // In all of these but the last, a rank's link carries 1 MB for each of three others in 100 µs.
    let cases = [
        (vec!["ncclAlltoAll"], SEND_RECV, "alltoall", 4, 30.0),
        (["ncclSend", "ncclRecv"].repeat(4), SEND_RECV, "alltoall", 4, 30.0),
        (vec!["ncclGather"], SEND_RECV, "gather", 1, 30.0),
        (vec!["ncclScatter"], SEND_RECV, "scatter", 1, 30.0),
        (vec!["ncclBroadcast"; 4], "ncclDevKernel_AllGatherV_RING_LL", "allgatherv", 4, 30.0),
        (vec!["ncclSend", "ncclRecv"], SEND_RECV, "sendrecv", 1, 10.0),
    ];
    for (calls, kernel, operation, megabytes, gb_per_s) in cases {
        let message = message_after(&calls, kernel);
        assert_eq!((message.operation.as_str(), message.bytes), (operation, megabytes * 1_000_000));
        assert_eq!((message.bus_bytes_per_s().unwrap() / 1e9).round(), gb_per_s, "{calls:?}");
    }
}

#[test]
fn pytorch_states_the_whole_buffer_of_an_all_to_all_and_of_a_scatter() {
    for (call, operation, bytes) in [("all_to_allv", "alltoall", 4_000_000), ("scatter", "scatter", 1_000_000)] {
        let args = format!(
            r#""device": 0, "stream": 7, "correlation": 1, "Collective name": "{call}", "In msg nelems": 1000000,
               "dtype": "Float", "Group size": 4"#
        );
        let launch = torch::event("cuda_runtime", "cudaLaunchKernel", 0, 2, r#""correlation": 1"#);
        let kernel = torch::event("kernel", "ncclDevKernel_SendRecv", 10, 100, &args);
        let report = report_of(file(torch::trace([launch, kernel])));
        let message = &report.analysis.collectives.get().unwrap().messages[0];
        assert_eq!((message.operation.as_str(), message.bytes), (operation, bytes));
        assert_eq!((message.bus_bytes_per_s().unwrap() / 1e9).round(), 30.0);
    }
}
