//! How files that are dropped together become one run.

use super::containers::gzip;
use super::trace_of;
use crate::import::Input;
use crate::testing::torch::{event, launch, of_rank, steady, trace};
use crate::testing::{ALL_REDUCE, GEMM};
use crate::trace::{Id, Names, Ns};

fn named(name: &str, bytes: impl Into<Vec<u8>>) -> Input {
    Input::from_bytes(name, bytes.into())
}

fn texts<I: Id>(names: &Names<I>) -> Vec<&str> {
    names.iter().map(|(_, text)| text).collect()
}

#[test]
fn a_file_that_is_left_out_leaves_nothing_behind() {
    let no_events = named("ids.json", "[1,2,3]");
    // Neither event is whole, but reading them meets a name, a process and defects.
    let never_ended = r#"{"ph": "B", "cat": "cpu_op", "name": "stray", "pid": 9, "tid": 9, "ts": 1}"#;
    let backwards = event("cuda_runtime", "cudaMalloc", 5, -1, "");
    let only_bad_events = named("bad.json", trace([never_ended.into(), backwards]));
    let run = trace_of(&[no_events, only_bad_events, named("trace.json", steady(3))]);
    assert_eq!(run.files.len(), 1);
    assert_eq!(run.defects.iter().count(), 0);
    assert_eq!(texts(&run.labels), ["cudaLaunchKernel"]);
    assert_eq!(texts(&run.work_names), [GEMM]);
    // Kineto writes a kernel's device as its pid.
    assert_eq!(Vec::from_iter(run.processes.iter().map(|process| process.pid)), [0, 4242]);
    assert_eq!(run.caveats.len(), 2);
    assert!(run.caveats[0].starts_with("Left out: `bad.json`") && run.caveats[1].starts_with("Left out: `ids.json`"));
}

#[test]
fn merged_files_keep_their_own_names_and_launches() {
    let first = of_rank(0, 2, [launch("a", 100, 10), launch("b", 120, 10)]);
    let range = event("user_annotation", "step", 90, 50, "");
    let second = of_rank(1, 2, [range, launch("c", 100, 10), launch("a", 100, 10), launch("b", 130, 10)]);
    let run = trace_of(&[named("0.json", first), named("1.json", second)]);
    assert_eq!(texts(&run.work_names), ["a", "b", "c"]);
    assert_eq!(texts(&run.labels), ["cudaLaunchKernel", "step"]);
    let gpu = &run.gpus[1];
    // Work of one span is in the order of the run's names, not of its file's.
    assert_eq!(Vec::from_iter(gpu.work.iter().map(|work| &run.work_names[work.name])), ["a", "c", "b"]);
    let process = run.process_of(gpu);
    assert_eq!(run.files[process.file.index()].name, "1.json");
    let call = process.call(gpu.work[2].call_id().unwrap());
    assert_eq!(&run.labels[call.name], "cudaLaunchKernel");
    // The launch is 5 µs before its kernel, and times count from the range.
    assert_eq!(call.span.start, Ns::from_us(130 - 5 - 90));
}

#[test]
fn the_same_capture_twice_counts_once() {
    let run = trace_of(&[named("a.json", steady(3)), named("b.json.gz", gzip(steady(3).as_bytes()))]);
    assert_eq!(run.gpus.len(), 1);
    assert_eq!(run.threads().map(|thread| thread.calls.len()).sum::<usize>(), 3);
    assert_eq!(run.caveats, ["`b.json.gz` repeats another file and was left out."]);
}

#[test]
fn two_ranks_in_perfect_step_are_no_repeat() {
    let rank = |number| named(&format!("{number}.json"), of_rank(number, 2, [launch(GEMM, 100, 10)]));
    let run = trace_of(&[rank(0), rank(1)]);
    assert_eq!(run.gpus.len(), 2);
    assert!(run.caveats.is_empty());
}

/// How far the second of two ranks is moved, when its `count` kernels end `lag_us(index)` after the first's.
fn correction(kernel: &str, count: i64, lag_us: fn(i64) -> i64) -> Ns {
    // The steps grow, so that no pairing but the right one fits.
    let start = |index: i64| 1000 + 1000 * index + 130 * index * index;
    let first = of_rank(0, 2, (0..count).map(|index| launch(ALL_REDUCE, start(index), 40)));
    let second = of_rank(1, 2, (0..count).map(|index| launch(kernel, start(index) + lag_us(index), 40)));
    let run = trace_of(&[named("0.json", first), named("1.json", second)]);
    assert_eq!(run.files[0].clock_correction, Ns::ZERO);
    run.files[1].clock_correction
}

#[test]
fn a_clock_is_moved_only_on_good_evidence() {
    assert_eq!(correction(ALL_REDUCE, 8, |_| 11), Ns::from_us(-11));
    assert_eq!(correction(ALL_REDUCE, 20, |_| 10), Ns::ZERO, "ranks of one machine differ by this much");
    assert_eq!(correction(ALL_REDUCE, 7, |_| 300), Ns::ZERO, "seven pairs are too few");
    assert_eq!(correction(ALL_REDUCE, 20, |index| 300 + index % 2 * 100), Ns::ZERO, "the lag is not steady");
    assert_eq!(correction("ncclDevKernel_AllGather_RING_LL", 20, |_| 300), Ns::ZERO, "the operations differ");
    assert_eq!(correction(GEMM, 20, |_| 300), Ns::ZERO, "other kernels need not end together");
}

/// A rank on `host` whose ten all-reduces in communicator `group` end `lag_us` late.
fn rank_on(rank: u32, host: &str, group: &str, lag_us: i64) -> Input {
    let events = (0..10).flat_map(|index| {
        let start = 1000 + 1000 * index + 130 * index * index + lag_us;
        let args =
            format!(r#""correlation": {index}, "Collective name": "allreduce", "Process Group Name": "{group}""#);
        [event("cuda_runtime", "cudaLaunchKernel", start - 5, 2, &args), event("kernel", ALL_REDUCE, start, 40, &args)]
    });
    named(&format!("{rank}.json"), format!(r#"{{"host_name": "{host}", {}"#, &of_rank(rank, 4, events)[1..]))
}

#[test]
fn only_a_machine_that_shares_a_communicator_is_moved_and_as_a_whole() {
    let moved_us = |others: &[Input]| {
        let run = trace_of(&[&[rank_on(0, "north", "a", 0)], others].concat());
        Vec::from_iter(run.files.iter().map(|file| file.clock_correction.0 / 1000))
    };
    assert_eq!(moved_us(&[rank_on(1, "south", "a", 400)]), [0, -400]);
    assert_eq!(moved_us(&[rank_on(1, "north", "a", 400)]), [0, 0]);
    assert_eq!(moved_us(&[rank_on(1, "south", "b", 400)]), [0, 0]);
    assert_eq!(moved_us(&[rank_on(1, "south", "b", 700), rank_on(2, "south", "a", 400)]), [0, -400, -400]);
    assert_eq!(moved_us(&[rank_on(1, "south", "b", 700), rank_on(2, "west", "b", 400)]), [0, 0, 300]);
}

#[test]
fn a_host_name_goes_and_a_phase_stays() {
    let labels = |host: &str, range: &str| {
        let events = trace([event("user_annotation", range, 90, 50, ""), launch(GEMM, 100, 10)]);
        let run = trace_of(&[named("t.json", format!(r#"{{"host_name": "{host}", {}"#, &events[1..]))]);
        texts(&run.labels)[0].to_owned()
    };
    assert_eq!(labels("decode", "decode"), "decode");
    assert_eq!(labels("north7.example.org", "decode on north7"), "decode on [removed]");
}

#[test]
fn each_gpu_of_a_merged_file_goes_to_the_process_that_launched_it_among_hundreds() {
    // All processes use the same ids. Process p launches at 20 p µs into each step, and its kernel starts 5 µs later.
    let events = (0..300).flat_map(|process| (0..3).map(move |step| (process, step))).map(|(process, step)| {
        let start = 10_000 * step + 20 * process + 100;
        let args = format!(r#""correlation": {step}, "device": {process}, "stream": 7"#);
        let call = event("cuda_runtime", "cudaLaunchKernel", start, 2, &args);
        format!(
            "{},{}",
            call.replace("4242", &(5000 + process).to_string()),
            event("kernel", GEMM, start + 5, 9, &args)
        )
    });
    let run = trace_of(&[named("merged.json", trace(events))]);
    assert!(run.gpus.iter().map(|gpu| (gpu.device, run.process_of(gpu).pid)).eq((0..300).map(|at| (at, 5000 + at))));
}
