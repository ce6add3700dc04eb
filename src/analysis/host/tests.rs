use crate::import::{ImportChoice, Imported, Quiet, import_alone};
use crate::report::Report;
use crate::report::host::{HostProfile, Rhythm, StackSource};
use crate::testing::torch::{event, launch, trace};
use crate::testing::{Export, GEMM, file, report_of, report_with};
use crate::trace::Ns;

const THREAD: i64 = (100 << 24) + 1;

/// Eleven kernels of 2 ms, one every 10 ms. The ten gaps take 80 ms.
fn gaps_of_8_ms() -> Export {
    let export = Export::new();
    for start in (0..11).map(|round| round * 10_000) {
        export.launch(start, start + 1..start + 2001, GEMM);
    }
    export
}

/// A table `tick` with the moments `t` from 0 to 100 ms, `every` ns apart, and their place `phase` in the 10 ms.
fn ticks(every: i64) -> String {
    format!(
        "CREATE TEMP TABLE tick AS WITH RECURSIVE n(t) AS (SELECT {every} / 2 UNION ALL SELECT t + {every} FROM n
         WHERE t + {every} < 100000000) SELECT t, t % 10000000 AS phase FROM n;"
    )
}

/// `main` calls `launch` while the GPU works, then `parse` for 6 ms and a lambda for 2.
fn python_sampled(every: i64) -> Export {
    let export = gaps_of_8_ms();
    export.sql(&ticks(every)).sql(&format!(
        r#"INSERT INTO StringIds VALUES (900, '/srv/ada lovelace/app.py'), (901, 'main'), (902, 'launch'),
           (903, 'parse'), (904, '&lt;lambda&gt;');
           INSERT INTO NVTX_EVENTS (start, eventType, globalTid, jsonText) SELECT t, 34, {THREAD},
           '{{"Python Periodic Sampling":{{"Frames":[{{"Function":' || (902 + (phase > 2e6) + (phase > 8e6)) ||
           ',"File":900,"Line":7}},{{"Function":901,"File":900,"Line":1}}]}}}}' FROM tick"#
    ));
    export
}

fn host(report: &Report) -> &HostProfile {
    report.analysis.host.get().unwrap()
}

/// The first thread's frames, as "depth name milliseconds".
fn frames(report: &Report) -> Vec<String> {
    let frames = host(report).threads[0].frames.iter();
    frames.map(|frame| format!("{} {} {:.0}", frame.depth, frame.name, frame.total_ns.ms())).collect()
}

#[test]
fn only_python_samples_in_idle_time_count_and_they_lose_their_folders() {
    let report = report_of(python_sampled(1_000_000).input());
    assert_eq!(frames(&report), ["0 …/app.py(1): main 80", "1 …/app.py(7): parse 60", "1 …/app.py(7): <lambda> 20"]);
    assert!(report.findings[0].title.contains("`app.py(7): parse`"));
    assert!(!report.to_json().to_string().contains("lovelace"));
    assert!(host(&report).suggestion.is_none() && host(&report).remedy.is_none());
}

#[test]
fn thinned_samples_keep_their_shares() {
    let Ok(Imported::Trace { trace: run, .. }) =
        import_alone(&[python_sampled(5000).input()], ImportChoice::default(), &Quiet)
    else {
        panic!("no trace")
    };
    let kept: usize = run.threads().map(|thread| thread.python_samples.all.len()).sum();
    assert!((1000..=2000).contains(&kept), "{kept} of 20,000");
    let report = report_of(python_sampled(5000).input());
    assert!((host(&report).threads[0].frames[1].total_ns.ms() - 60.0).abs() < 1.0);
}

#[test]
fn each_files_samples_keep_their_stacks() {
    let other = python_sampled(1_000_000);
    other.sql(
        "UPDATE StringIds SET value = 'decode' WHERE id = 903;
         UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET deviceId = 1",
    );
    let report = report_with(&[python_sampled(1_000_000).input(), other.input()], &Default::default());
    let widest: Vec<_> = host(&report).threads.iter().map(|thread| thread.frames[1].name.as_str()).collect();
    assert_eq!(widest, ["…/app.py(7): parse", "…/app.py(7): decode"]);
}

#[test]
fn call_chains_name_functions_or_else_libraries() {
    let export = gaps_of_8_ms();
    export.sql(&ticks(1_000_000)).sql(&format!(
        "INSERT INTO StringIds VALUES (900, '/home/ada/libc.so.6'), (901, '0x7f00'), (902, 'qsort'), (903, '[Broken]');
         CREATE TABLE COMPOSITE_EVENTS AS SELECT rowid AS id, t AS start, {THREAD} AS globalTid, 1 AS cpuCycles
         FROM tick;
         CREATE TABLE SAMPLING_CALLCHAINS AS SELECT id, column1 AS symbol, 900 AS module, column2 AS unresolved,
         column3 AS specialEntry, column4 AS stackDepth FROM COMPOSITE_EVENTS,
         (VALUES (902, 0, NULL, 0), (901, 1, NULL, 1), (901, 1, NULL, 2), (903, 0, 1, 3)) ORDER BY id"
    ));
    let report = report_of(export.input());
    assert_eq!(host(&report).threads[0].source, StackSource::NativeSamples);
    assert_eq!(frames(&report), ["0 [libc.so.6] 80", "1 qsort 80"]);
    assert!(report.findings[0].title.contains("`qsort`"));
}

#[test]
fn switches_divide_the_gaps_into_running_preempted_and_asleep() {
    let export = gaps_of_8_ms();
    export.sql("CREATE TABLE SCHED_EVENTS (start, isSchedIn, globalTid, threadState)");
    for start in (0..10).map(|round| round * 10_000_000 + 1000) {
        export.sql(&format!(
            "INSERT INTO SCHED_EVENTS VALUES ({start}, 1, {THREAD}, 1), ({start} + 3e6, 0, {THREAD}, 1),
             ({start} + 7e6, 1, {THREAD}, 1), ({start} + 8e6, 0, {THREAD}, 2), ({start}, 0, 12345, 2)"
        ));
    }
    let report = report_of(export.input());
    let states = host(&report).threads[0].states.unwrap();
    assert_eq!([states.running_ns, states.preempted_ns, states.asleep_ns], [20, 40, 20].map(Ns::from_ms));
    assert!(report.findings[0].recommendation.concat().contains("had no CPU"));
}

#[test]
fn a_range_that_another_thread_ends_is_not_blamed() {
    let blamed = |ending_thread: i64| {
        let export = gaps_of_8_ms();
        export.sql(&format!(
            "ALTER TABLE NVTX_EVENTS ADD endGlobalTid; INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid,
             endGlobalTid) VALUES (0, 200000000, 60, 'answer', {THREAD}, {ending_thread})"
        ));
        report_of(export.input()).analysis.idle.get().unwrap().culprits[0].doing.describe()
    };
    assert_eq!(blamed(THREAD), "`answer`");
    assert_eq!(blamed(THREAD + 1), "untraced code");
}

#[test]
fn a_culprit_keeps_its_whole_share_under_labels_that_vary() {
    let mut events = Vec::new();
    for round in 0..100 {
        let start = 100 + round * 4000;
        events.push(event("user_annotation", &format!("user {round}"), start + 1000, 2999, ""));
        events.extend([launch(GEMM, start, 1000), event("cpu_op", "aten::slow", start + 1001, 2990, "")]);
    }
    let report = report_of(file(trace(events)));
    let [only] = &report.analysis.idle.get().unwrap().culprits[..] else { panic!("one row was expected") };
    assert_eq!((only.doing.describe().as_str(), only.gaps.total_ns), ("`aten::slow`", Ns::from_ms(99 * 3)));
    assert_eq!(only.doing.thread.as_ref().unwrap().tid, 7);
}

/// Thirty labelled steps of 1 ms, each after the pause that `pause_us` gives it.
fn paused(pause_us: impl Fn(i64) -> i64) -> Report {
    let export = Export::new();
    let mut end = 0;
    for step in 0..30 {
        let start = end + pause_us(step);
        export.range(end..start + 2, "step[DECODE bs=4]").launch(start, start + 1..start + 1001, GEMM);
        end = start + 1000;
    }
    report_of(export.input())
}

#[test]
fn a_steps_label_is_no_activity_and_the_rhythm_is_only_a_suggestion() {
    let rare = paused(|step| if step % 10 == 9 { 50_000 } else { 0 });
    assert_eq!(rare.analysis.idle.get().unwrap().culprits[0].doing.describe(), "untraced code");
    assert_eq!(host(&rare).suggestion.as_ref().unwrap().rhythm, Rhythm::RarePauses);
    assert_eq!(rare.findings[0].id, "host-gap");
    assert!(rare.findings[0].evidence.concat().contains("3 pauses of about 50.0 ms, 10 steps apart"));
    assert!(rare.findings[0].recommendation.concat().contains("--python-sampling=true"));

    assert_eq!(host(&paused(|_| 3000)).suggestion.as_ref().unwrap().rhythm, Rhythm::EveryStep);
    assert!(host(&paused(|step| if step % 10 == 9 { step * 3000 } else { 0 })).suggestion.is_none());
}

/// Each gap holds a call of 7 ms, which `main` makes through `load` and a function without a symbol.
fn with_call_chains(calls: &str, chains: &str, name: &str, first_id: i64) -> Report {
    let export = gaps_of_8_ms();
    export.sql(&format!(
        "INSERT INTO StringIds VALUES (900, '{name}'), (901, '/home/ada/lib.so'), (902, 'load'), (903, 'main');
         CREATE TABLE IF NOT EXISTS {calls} (start, end, globalTid, nameId);
         ALTER TABLE {calls} ADD callchainId;
         CREATE TABLE {chains} (id, symbol, module, unresolved, stackDepth);"
    ));
    for round in 0..10 {
        let start = round * 10_000_000 + 2_500_000;
        export.sql(&format!(
            "INSERT INTO {calls} (start, end, globalTid, nameId, callchainId)
             VALUES ({start}, {start} + 7000000, {THREAD}, 900, {first_id} + {round});
             INSERT INTO {chains} VALUES ({round} + 1, 900, 901, 0, 0), ({round} + 1, 901, 901, 1, 1),
             ({round} + 1, 902, 901, 0, 2), ({round} + 1, 903, 901, 0, 3)"
        ));
    }
    report_of(export.input())
}

#[test]
fn a_slow_call_is_shown_under_its_native_callers() {
    for (calls, chains, name, first_id) in [
        ("OSRT_API", "OSRT_CALLCHAINS", "fread", 1),
        ("CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA_CALLCHAINS", "cudaMemGetInfo", 1),
        ("CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA_CALLCHAINS", "cudaMemGetInfo", 0),
    ] {
        let report = with_call_chains(calls, chains, name, first_id);
        assert_eq!(frames(&report), ["0 main 70".into(), "1 load 70".into(), format!("2 {name} 70")]);
        assert!(report.findings[0].evidence.concat().contains("is called from `load`, from `main`."), "{name}");
    }
}
