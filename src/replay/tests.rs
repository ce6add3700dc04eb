//! Small runs whose replays can be worked out by hand. Times are in microseconds.
//! In the drawings `#` is compute, `=` transfer, `~` waiting, `.` idle and `L` a launch.

use super::{Change, Replay};
use crate::import::{Input, Quiet};
use crate::report::Report;
use crate::report::replay::{CostSource, PathCause};
use crate::run::{Options, Run};
use crate::testing::{ALL_REDUCE, Export, GEMM, file, torch};
use crate::trace::{Category, GpuId, Id, Ns, span};

const DECODE: &str = "execute_context_0(0)_generation_4(4)";
const SYNC_TABLES: &str = "
    CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (deviceId, streamId, correlationId, globalPid, syncType, eventId);
    CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT (deviceId, streamId, correlationId, globalPid, eventId);";
/// The process and the id of the call that was added last.
const LAST_CALL: &str = "(SELECT max(correlationId) FROM CUPTI_ACTIVITY_KIND_RUNTIME), 100 << 24";

fn analysed(input: Input) -> (Report, Option<Replay>) {
    let (report, workings) = Run::open(&[input]).unwrap().analyse(&Options::default(), &Quiet).unwrap();
    (report, workings.unwrap().replay)
}

#[track_caller]
fn replayed(export: &Export) -> Replay {
    let (report, replay) = analysed(export.input());
    replay.unwrap_or_else(|| panic!("{:?}", report.analysis.replay))
}

fn step_us(replay: &Replay, changes: &[Change]) -> f64 {
    replay.predict(changes).step.unwrap().likely_ns.us()
}

fn length_us(replay: &Replay, changes: &[Change]) -> f64 {
    replay.predict(changes).window.likely_ns.us()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, within: f64) {
    assert!((found - expected).abs() <= within, "{found} is not within {within} of {expected}");
}

fn refusal(export: &Export) -> String {
    let (report, replay) = analysed(export.input());
    assert!(replay.is_none() && report.findings.iter().all(|finding| finding.step_after_ms.is_none()));
    assert!(report.warns("no gain is predicted"));
    report.analysis.replay.as_result().unwrap_err().reason.to_string()
}

// GPU   ######....######....
// host  L         L
fn host_bound() -> Export {
    let export = Export::new();
    for start in (1..=21).map(|step| step * 1000) {
        export.range(start - 2..start, DECODE).launch(start - 1, start..start + 600, GEMM);
    }
    export
}

#[test]
fn an_unedited_replay_gives_back_the_recording() {
    let (report, _) = analysed(host_bound().input());
    let replay = report.to_json()["metrics"]["replay"].take();
    assert_eq!((replay["error_pct"].as_f64(), replay["recorded_step_ms"].as_f64()), (Some(0.0), Some(1.0)));
    // A launch of 1 µs shows no tracer, so there is nothing to take out.
    assert_eq!(replay["step_ms"]["likely"], 1.0);
}

#[test]
fn a_gain_stops_at_the_next_limit_and_gains_combine() {
    let replay = replayed(&host_bound());
    let (faster_gemm, faster_host) = (Change::Category(Category::Gemm, 0.5), Change::Host(0.25));
    assert_eq!(step_us(&replay, std::slice::from_ref(&faster_gemm)), 1000.0);
    // Each queued kernel follows the last after the assumed microsecond.
    assert_eq!(step_us(&replay, std::slice::from_ref(&faster_host)), 600.0 + 1.0);
    assert_eq!(step_us(&replay, &[faster_gemm, faster_host.clone()]), 300.0 + 1.0);
    assert_eq!(replay.limit(&[]).unwrap().cause, PathCause::HostWork);
    assert_eq!(replay.limit(&[faster_host]).unwrap().cause, PathCause::Compute);
}

// GPU   ......############......############
// host  [graph][  sync   ][graph][  sync   ]
#[test]
fn the_idle_time_of_a_traced_graph_launch_is_the_profilers() {
    let export = Export::new();
    for start in (0..21).map(|step| step * 6510) {
        export.range(start..start + 1501, DECODE).call(start..start + 1500, "cudaGraphLaunch_v10000");
        for kernel in 0..10 {
            let start = start + 1500 + kernel * 500;
            export.kernel(start..start + 500, &format!("{GEMM}_{kernel}"));
        }
        export.call(start + 1502..start + 6505, "cudaStreamSynchronize_v3020");
    }
    let (report, replay) = analysed(export.input());
    // Of the 1,500 µs, an untraced launch keeps 30. Two calls and a range are assumed to cost up to 9 µs.
    assert_near(step_us(&replay.unwrap(), &[]), 6510.0 - 1470.0 - 4.5, 4.5);
    assert_eq!(report.finding_ids(), [""; 0]);
    let share = report.analysis.replay.get().unwrap().gpus[0];
    assert_near(share.idle_ns.us(), 20.0 * 1474.5, 20.0 * 4.5);
}

#[test]
fn a_slow_tracer_is_gauged_by_its_launches() {
    let export = Export::new();
    for start in (0..101).map(|kernel| kernel * 100) {
        export.call(start..start + 13, "cudaLaunchKernel_v7000").kernel(start + 14..start + 19, GEMM);
    }
    // A launch takes 10 µs more than it needs to, so each call costs 13.5 µs.
    assert_eq!(length_us(&replayed(&export), &[]), 100.0 * (100.0 - 13.5) + 5.0);
}

#[test]
fn operators_and_frames_cost_what_their_wrappers_take() {
    let mut events = Vec::new();
    for start in (0..101).map(|kernel| 1000 + kernel * 100) {
        events.push(torch::event("cpu_op", "aten::t", start + 10, 6, ""));
        events.push(torch::event("cpu_op", "aten::as_strided", start + 11, 2, ""));
        events.push(torch::event("python_function", "model.py(1): forward", start + 30, 3, ""));
        events.push(torch::event("python_function", "model.py(9): shape", start + 31, 2, ""));
        events.push(torch::launch(GEMM, start, 5));
    }
    let (report, replay) = analysed(file(torch::trace(events)));
    // Between two launches lie two operators of 6 − 2 µs each, and two frames of 3 − 2 µs.
    assert_eq!(length_us(&replay.unwrap(), &[]), 100.0 * (100.0 - 2.0 * 4.0 - 2.0 * 1.0) + 5.0);
    let costs = &report.analysis.replay.get().unwrap().costs;
    let python = costs.iter().find(|row| row.source == CostSource::PythonFrames).unwrap();
    assert_eq!(python.window_gain.likely_ns, Ns::from_us(100 * 2));
}

#[test]
fn a_flush_is_the_profilers_and_loading_is_not() {
    let saved_us = |stall: &str| {
        let launches = [1000, 1100, 9000, 9100].map(|start| torch::launch(GEMM, start, 50));
        let stall = torch::event("overhead", stall, 2000, 5000, "");
        let (report, replay) = analysed(file(torch::trace(launches.into_iter().chain([stall]))));
        report.window.span.duration().us() - length_us(&replay.unwrap(), &[])
    };
    // Besides the stall, three calls are assumed to cost 4 µs each.
    assert_eq!(saved_us("Activity Buffer Request"), 5000.0 + 12.0);
    assert_eq!(saved_us("Lazy Function Loading"), 12.0);
    assert_eq!(saved_us("Command Buffer Full"), 12.0);
}

// GPU   ####......####......
// host  L   R  S  L   R  S       R records an event, and S waits for one
fn waiting_for_event(steps_back: i64) -> Replay {
    let export = Export::new();
    export.sql(SYNC_TABLES);
    for step in 0..21 {
        let start = 1000 + step * 1000;
        export.range(start - 2..start, DECODE).launch(start - 1, start..start + 400, GEMM);
        export.call(start + 10..start + 11, "cudaEventRecord_v3020");
        export.sql(&format!("INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT VALUES (0, 7, {LAST_CALL}, {})", step % 2));
        export.call(start + 600..start + 601, "cudaEventSynchronize_v3020");
        let event = (step + steps_back) % 2;
        export.sql(&format!("INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (0, -1, {LAST_CALL}, 1, {event})"));
    }
    replayed(&export)
}

#[test]
fn a_sync_that_did_not_wait_in_the_recording_still_waits_for_its_event() {
    let slower = [Change::Category(Category::Gemm, 2.0)];
    // On this step's event, the kernel's 800 µs and the host's 400 µs after the sync follow each other.
    assert_near(step_us(&waiting_for_event(0), &slower), 800.0 + 400.0, 1.0);
    // On the last step's event they overlap, and the host's 1,000 µs stay the limit.
    assert_eq!(step_us(&waiting_for_event(1), &slower), 1000.0);
}

// stream 7  ######..######..
// stream 8  ......oo......oo
#[test]
fn a_stream_waits_for_the_event_that_kineto_names() {
    let kernel = |name, stream, id: i64, start, length| {
        let args = format!(r#""device": 0, "stream": {stream}, "correlation": {id}"#);
        [
            torch::event("cuda_runtime", "cudaLaunchKernel", 1000 + id, 0, &args),
            torch::event("kernel", name, start, length, &args),
        ]
    };
    let call = |name, id: i64| torch::event("cuda_runtime", name, 1000 + id, 0, &format!(r#""correlation": {id}"#));
    let wait = r#""cuda_sync_kind": "Stream Wait Event", "wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2,
        "stream": 8, "correlation": 4, "device": 0"#;
    let mut events = Vec::from(kernel(GEMM, 7, 1, 1002, 600));
    events.push(call("cudaEventRecord", 2));
    // This kernel is launched before the wait but after the event, so the other stream need not wait for it.
    events.extend(kernel("rms_norm_kernel", 7, 3, 1602, 1));
    events.extend([call("cudaStreamWaitEvent", 4), torch::event("cuda_sync", "Stream Wait Event", 1004, 0, wait)]);
    events.extend(kernel("other", 8, 5, 1603, 5000));
    let replay = analysed(file(torch::trace(events))).1.unwrap();
    assert_eq!(length_us(&replay, &[Change::Category(Category::Gemm, 2.0)]), 1200.0 + 1.0 + 5000.0);
    assert_eq!(length_us(&replay, &[Change::Category(Category::Norm, 1000.0)]), 600.0 + 1.0 + 5000.0);
}

// GPU   ####################
// host  LLLL[L..][L..][L..]
#[test]
fn launches_that_wait_for_room_in_the_queue_are_not_slow_launches() {
    let export = Export::new();
    for kernel in 0..1000 {
        // From the 300th on, each launch returns when the kernel that lies 300 ahead of it ends.
        let room_at = 1000 + (kernel - 299) * 100;
        let call = if kernel < 300 { kernel * 3..kernel * 3 + 2 } else { room_at - 99..room_at };
        export.call(call, "cudaLaunchKernel_v7000").kernel(1000 + kernel * 100..1100 + kernel * 100, GEMM);
    }
    let replay = replayed(&export);
    assert_near(length_us(&replay, &[]), 100_000.0, 1.0);
    assert_near(length_us(&replay, &[Change::Category(Category::Gemm, 0.5)]), 50_000.0, 1.0);
}

// GPU 0  #####~~~~=#####~~~~=
// GPU 1  #########=#########=
#[test]
fn a_collective_waits_for_its_last_rank_and_the_path_follows_it() {
    let export = Export::new();
    for (rank, compute, name) in [(0, 500, "rms_norm_kernel"), (1, 900, GEMM)] {
        export.rank(rank);
        for round in 0..20 {
            let start = 100 + round * 1000;
            export.launch(round * 4, start..start + compute, name);
            export.launch(round * 4 + 2, start + compute..start + 1000, ALL_REDUCE);
        }
    }
    let replay = replayed(&export);
    assert_eq!(length_us(&replay, &[Change::Category(Category::Norm, 0.5)]), 20.0 * 1000.0);
    assert_eq!(length_us(&replay, &[Change::Category(Category::Gemm, 0.5)]), 20.0 * (500.0 + 100.0));
    assert_eq!(length_us(&replay, &[Change::Link(0.5)]), 20.0 * (900.0 + 50.0));
    let path = replay.recorded_path();
    assert!(path.iter().filter(|piece| piece.cause == PathCause::Compute).all(|piece| piece.gpu.index() == 1));
    let totals = replay.path_totals(&[]);
    assert_eq!((totals[PathCause::Compute].us(), totals[PathCause::Collective].us()), (20.0 * 900.0, 20.0 * 100.0));
}

// host 0  [meet.....]L[meet.....]L      GPU 0  ..........##..........##
// host 1  [work..][m]L[work..][m]L      GPU 1  ..........##..........##
fn hosts_that_meet(range: &str) -> Replay {
    let export = Export::new();
    for (rank, arrival) in [(0, 100), (1, 900)] {
        export.rank(rank);
        for start in (1..=21).map(|step| step * 1000) {
            export.range(start + arrival..start + 950, range);
            export.range(start + 998..start + 1000, DECODE).launch(start + 999, start + 1000..start + 1050, GEMM);
        }
    }
    replayed(&export)
}

#[test]
fn a_host_that_waits_for_another_gets_faster_with_it() {
    let work = (1..=21).map(|step| span(step * 1_000_000 + 100_000, step * 1_000_000 + 700_000));
    let faster = [Change::SkipHostTime(GpuId::from_index(1), work.collect())];
    let replay = hosts_that_meet("gloo:broadcast");
    assert_eq!(step_us(&replay, &[]), 1000.0);
    assert_eq!(step_us(&replay, &faster), 1000.0 - 600.0);
    let on_late_host = replay.recorded_path().into_iter().filter(|piece| piece.gpu.index() == 1);
    assert!(on_late_host.map(|piece| piece.span.duration()).sum::<Ns>() >= Ns::from_us(19 * 900));
    // Any other range is work, and the first host's steps stay as they were.
    assert_eq!(step_us(&hosts_that_meet("schedule"), &faster), (1000.0 + 400.0) / 2.0);
}

#[test]
fn a_large_run_is_replayed_in_part_and_its_rare_stall_is_not_missed() {
    let export = Export::new();
    let mut start = 1000;
    for step in 0..600 {
        start += if step == 411 { 300_000 } else { 1000 };
        export.range(start - 3..start, DECODE).call(start - 2..start - 1, "cudaGraphLaunch_v10000");
        export.kernel(start..start + 10, GEMM).sql(
            "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
             WITH RECURSIVE later(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM later WHERE n < 99)
             SELECT start + n * 10000, end + n * 10000, deviceId, streamId, correlationId, globalPid, demangledName
             FROM later, (SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY rowid DESC LIMIT 1)",
        );
    }
    let (report, replay) = analysed(export.input());
    let summary = report.analysis.replay.get().unwrap();
    assert!(summary.replayed_pct < 100.0 && summary.error_pct == 0.0, "{summary:?}");
    assert_near(
        report.findings.iter().find(|finding| finding.id == "host-gap").unwrap().impact_ms.unwrap(),
        299.0,
        1.0,
    );
    assert_near(step_us(&replay.unwrap(), &[Change::NoHostWork]), 1000.0, 5.0);
}

#[test]
fn with_events_missing_nothing_is_predicted() {
    let without_launches = host_bound();
    without_launches.sql("DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE correlationId % 3 = 0");
    assert!(refusal(&without_launches).contains("no launch was recorded for 7 pieces"));
    let without_work = host_bound();
    without_work.sql("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE correlationId IN (4, 5, 6)");
    assert!(refusal(&without_work).contains("3 launches was not recorded"));
}
