//! Which kernels are taken for one collective, where the GPUs form more than one group.

use std::ops::Range;

use crate::report::collectives::{Collectives, RankRow};
use crate::testing::{ALL_REDUCE, Export, report_of};
use crate::trace::Ns;

const SEND_RECV: &str = "ncclDevKernel_SendRecv";

/// Runs the kernels, each given by its rank and time, in three rounds that are 100 µs apart.
fn in_rounds(name: &str, kernels: &[(i64, Range<i64>)]) -> Export {
    let export = Export::new();
    for of_rank in kernels.chunk_by(|(left, _), (right, _)| left == right) {
        let (rank, _) = of_rank[0];
        export.rank(rank);
        for offset in [0, 100, 200] {
            for (_, time) in of_rank {
                export.launch(offset + time.start - 5, offset + time.start..offset + time.end, name);
            }
        }
    }
    export
}

fn collectives_of(export: &Export) -> Collectives {
    report_of(export.input()).analysis.collectives.get().unwrap().clone()
}

fn microseconds_per_rank(collectives: &Collectives, time: impl Fn(&RankRow) -> Ns) -> Vec<i64> {
    collectives.ranks.iter().map(|rank| time(rank).us() as i64).collect()
}

fn waits(collectives: &Collectives) -> Vec<i64> {
    microseconds_per_rank(collectives, |rank| rank.totals.wait_ns)
}

fn waits_caused(collectives: &Collectives) -> Vec<i64> {
    microseconds_per_rank(collectives, |rank| rank.lateness.caused_wait_ns)
}

// GPU 0  [10 ~~ 20 == 30)
// GPU 1        [20 == 30)
// GPU 2                    [40 ~~~~~ 65 = 70)
// GPU 3                             [65 = 70)
#[test]
fn two_tensor_parallel_groups_are_told_apart_by_their_timing() {
    let export = in_rounds(ALL_REDUCE, &[(0, 10..30), (1, 20..30), (2, 40..70), (3, 65..70)]);
    let collectives = collectives_of(&export);
    assert_eq!(collectives.instances, 3 * 2);
    assert_eq!(collectives.transfer_ns, Ns::from_us(3 * (10 + 5)));
    assert_eq!(waits(&collectives), [3 * 10, 0, 3 * 25, 0]);
    assert_eq!(waits_caused(&collectives), [0, 3 * 10, 0, 3 * 25]);
}

// GPU 0  [10 ~~~~~~~~ 30 == 50)        communicator 1
// GPU 1              [30 == 50)        communicator 1
// GPU 2  [10 ~~ 20 =========== 60)     communicator 2
// GPU 3        [20 =========== 60)     communicator 2
#[test]
fn two_groups_that_run_at_once_are_told_apart_by_their_communicators() {
    let collectives_with = |communicators: [u32; 4]| {
        let export = Export::new();
        for ((rank, time), id) in (0..).zip([10..50, 30..50, 10..60, 20..60]).zip(communicators) {
            let payload = format!(r#"{{"NCCL communicator ID": {id}}}"#);
            export.rank(rank).range_with(0..1, "ncclAllReduce", Some(&payload)).launch(0, time, ALL_REDUCE);
        }
        collectives_of(&export)
    };
    let apart = collectives_with([1, 1, 2, 2]);
    assert_eq!(apart.instances, 2);
    assert_eq!(waits(&apart), [40 - 20, 0, 50 - 40, 0]);

    // In one communicator, all wait for GPU 1 and its kernel of 20 µs.
    let together = collectives_with([1, 1, 1, 1]);
    assert_eq!(together.instances, 1);
    assert_eq!(waits(&together), [40 - 20, 0, 50 - 20, 40 - 20]);
}

// GPU 0, stream 7  [10 ~~ 20 == 30)
// GPU 0, stream 8                    [40 ~~~~~ 65 = 70)
// GPU 1                  [20 == 30)
// GPU 2                                       [65 = 70)
#[test]
fn a_gpu_in_two_groups_is_matched_by_stream() {
    let export = in_rounds(ALL_REDUCE, &[(0, 10..30), (0, 40..70), (1, 20..30), (2, 65..70)]);
    // On one stream, only half of GPU 0's kernels pair up with either neighbour, which is too few.
    assert_eq!(collectives_of(&export).instances, 0);

    export.sql("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET streamId = 8 WHERE deviceId = 0 AND start % 100000 = 40000");
    let collectives = collectives_of(&export);
    assert_eq!(collectives.instances, 3 * 2);
    assert_eq!(waits(&collectives), [3 * (10 + 25), 0, 0]);
    assert_eq!(waits_caused(&collectives), [0, 3 * 10, 3 * 25]);
}

// GPU 0  [10 ~~ 19 == 30)
// GPU 1         [20 == 31)  [40 ~~~~ 62 = 70)
// GPU 2                             [62 = last_end)
fn pipeline_of_three(last_end: i64) -> Collectives {
    let export = in_rounds(SEND_RECV, &[(0, 10..30), (1, 20..31), (1, 40..70), (2, 62..last_end)]);
    collectives_of(&export)
}

#[test]
fn the_middle_stage_of_a_pipeline_is_paired_with_each_neighbour() {
    let collectives = pipeline_of_three(70);
    assert_eq!(collectives.instances, 3 * 2);
    assert_eq!(collectives.transfer_ns, Ns::from_us(3 * (11 + 8)));
    assert_eq!(waits(&collectives), [3 * (20 - 11), 3 * (30 - 8), 0]);
    assert_eq!(waits_caused(&collectives), [0, 3 * (20 - 11), 3 * (30 - 8)]);
}

#[test]
fn a_send_and_a_receive_that_do_not_end_together_are_no_pair() {
    // The ends are 10 µs apart, and a quarter of the shorter kernel is 4.5 µs.
    let collectives = pipeline_of_three(80);
    assert_eq!(collectives.instances, 3);
    assert_eq!(Vec::from_iter(collectives.ranks.iter().map(|rank| rank.totals.unmatched)), [0, 3, 3]);
}
