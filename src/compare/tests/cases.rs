//! Runs that are written step by step, so that each figure is known. Times are in microseconds.

use crate::compare::compare;
use crate::compare::gate::{Gate, GateDecision};
use crate::report::Report;
use crate::report::capture::EventKind;
use crate::report::comparison::{BudgetPart, Comparison, Verdict};
use crate::report::section::Section;
use crate::testing::{GEMM, file, report_with, torch};
use crate::trace::{Category, Ns, Phase};
use crate::{Options, WindowChoice};

#[derive(Clone, Copy)]
struct Planned {
    label: &'static str,
    gemm_us: i64,
    attention_us: i64,
    /// Follows the kernels.
    host_us: i64,
}

/// 8 ms in all.
const DECODE: Planned = Planned { label: "step[DECODE bs=8]", gemm_us: 6_000, attention_us: 1_900, host_us: 100 };
/// 80 ms in all.
const PREFILL: Planned = Planned { label: "step[EXTEND bs=1 toks=2048]", gemm_us: 78_000, ..DECODE };

/// The last step comes twice, so that all the others have a period. Jitter is within 10 µs either way.
fn events(seed: u64, steps: impl IntoIterator<Item = Planned>) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut events = Vec::new();
    let mut start = 1_000;
    let steps = Vec::from_iter(steps);
    for step in steps.iter().chain(steps.last()) {
        let gemm_us = step.gemm_us + random.i64(-10..=10);
        let busy_us = gemm_us + step.attention_us;
        events.push(torch::event("user_annotation", step.label, start - 10, gemm_us + 20, ""));
        events.push(torch::launch(GEMM, start, gemm_us));
        events.push(torch::launch("flash_fwd_kernel", start + gemm_us, step.attention_us));
        events.push(torch::event("user_annotation", "schedule", start + busy_us, step.host_us - 20, ""));
        start += busy_us + step.host_us;
    }
    events
}

fn report(events: Vec<String>) -> Report {
    report_with(&[file(torch::trace(events))], &Options { window: WindowChoice::All, ..Options::default() })
}

fn of_steps(count: usize, before: impl Fn(usize) -> Planned, after: impl Fn(usize) -> Planned) -> Comparison {
    compare(&[report(events(1, (0..count).map(before)))], &report(events(2, (0..count).map(after)))).unwrap()
}

#[track_caller]
fn assert_says(comparison: &Comparison, phrases: &[&str]) {
    for phrase in phrases {
        assert!(comparison.summary.contains(phrase), "{phrase}: {}", comparison.summary);
    }
}

#[track_caller]
fn assert_change(comparison: &Comparison, verdict: Verdict, pct: f64) {
    assert_eq!(comparison.verdict, verdict, "{}", comparison.summary);
    assert!((comparison.overall.unwrap().change_pct - pct).abs() < 0.1, "{}", comparison.summary);
}

fn gate(comparison: &Comparison, limit_pct: f64, phase: Option<Phase>) -> GateDecision {
    Gate { limit_pct, phase }.check(Some(comparison)).decision
}

#[test]
fn a_faster_median_does_not_hide_a_quarter_of_far_slower_steps() {
    let faster = Planned { gemm_us: 5_000, ..DECODE };
    let after = |step| if step % 8 < 2 { Planned { attention_us: 33_900, ..faster } } else { faster };
    let comparison = of_steps(160, |_| DECODE, after);
    // 7 ms, and 32 ms more in one step of four, is 15 ms.
    assert_change(&comparison, Verdict::Slower, 87.5);
    assert_says(&comparison, &["40 of 160 are slow in this run", "none of 160", "mostly Attention, 32.0 ms in each"]);
    let periods = &comparison.phases[0].after_periods;
    assert_eq!([periods.p50_ns, periods.p99_ns].map(|period| period.ms().round()), [7.0, 39.0]);
    let attention = comparison.parts.iter().find(|part| part.part == BudgetPart::Work(Category::Attention)).unwrap();
    assert_eq!(attention.change(), Ns::from_ms(8));
    assert_eq!(comparison.kernels[0].change(), Ns::from_ms(8));
}

#[test]
fn a_stall_in_every_fifth_step_is_slower_and_named() {
    let stalled = |step| if step % 5 == 2 { Planned { host_us: 40_100, ..DECODE } } else { DECODE };
    let comparison = of_steps(150, |_| DECODE, stalled);
    assert_change(&comparison, Verdict::Slower, 100.0);
    assert_says(&comparison, &["30 of 150", "pauses in which the GPU is idle, 40.0 ms", "`schedule`"]);
}

#[test]
fn a_minority_of_somewhat_slower_steps_is_slower() {
    let after = |step| if step % 12 < 4 { Planned { attention_us: 5_500, ..DECODE } } else { DECODE };
    let comparison = of_steps(180, |_| DECODE, after);
    assert_change(&comparison, Verdict::Slower, 15.0);
    assert_says(&comparison, &["60 of 180", "Attention, 3.60 ms"]);
}

#[test]
fn a_few_pauses_are_named_but_decide_nothing_by_themselves() {
    let paused = |step| if step % 10 == 5 { Planned { host_us: 200_100, ..DECODE } } else { DECODE };
    let comparison = of_steps(30, paused, |_| DECODE);
    assert_change(&comparison, Verdict::Inconclusive, 100.0 * (8.0 / 28.0 - 1.0));
    assert_says(&comparison, &["3 of 30 are slow in the baseline, at 208 ms", "To tell, capture about"]);
    // Where the other steps are faster too, the pauses cannot speak against that.
    assert_change(&of_steps(30, paused, |_| Planned { gemm_us: 5_000, ..DECODE }), Verdict::Faster, -75.0);
}

#[test]
fn one_prefill_of_twice_the_length_is_never_the_same() {
    for steps in [20, 1200] {
        let after = |step| if step == 0 { Planned { gemm_us: 158_000, ..PREFILL } } else { DECODE };
        let comparison = of_steps(steps, |step| if step == 0 { PREFILL } else { DECODE }, after);
        assert_eq!(comparison.verdict, Verdict::Inconclusive);
        assert_says(&comparison, &["Prefill moves by +100.0%", "decode is the same", "at least 10 prefill steps"]);
        assert_eq!(gate(&comparison, 3.0, Some(Phase::Prefill)), GateDecision::CannotTell);
    }
}

#[test]
fn a_trade_between_the_phases_shows_both_and_fails_the_gate() {
    // One prefill's 40 ms more are twenty decode steps' 2 ms less.
    let before = |step| if step % 21 == 0 { PREFILL } else { DECODE };
    let after = |step| {
        if step % 21 == 0 { Planned { gemm_us: 118_000, ..PREFILL } } else { Planned { gemm_us: 4_000, ..DECODE } }
    };
    let comparison = of_steps(105, before, after);
    assert_change(&comparison, Verdict::Inconclusive, 0.0);
    assert!(comparison.summary.starts_with("Prefill is slower (+50.0%) and decode is faster (-25.0%)."));
    assert_eq!(gate(&comparison, 3.0, None), GateDecision::Fail);
    assert_eq!(gate(&comparison, 3.0, Some(Phase::Decode)), GateDecision::Pass);
    assert_eq!(gate(&comparison, 3.0, Some(Phase::Mixed)), GateDecision::CannotTell);
}

#[test]
fn steps_of_unknown_phase_match_the_only_kind_in_the_other_run() {
    let unknown = |_| Planned { label: "ProfilerStep#1", gemm_us: 14_000, ..DECODE };
    let comparison = of_steps(30, unknown, |_| DECODE);
    assert_change(&comparison, Verdict::Faster, -50.0);
    assert_eq!(comparison.phases[0].phase, Phase::Decode);
}

#[test]
fn another_kernels_finding_is_no_baseline() {
    let with_finding = |title: &str| {
        let mut report = report(events(1, [Planned { host_us: 4_100, ..DECODE }; 10]));
        report.findings.truncate(1);
        report.findings[0].title = title.into();
        report
    };
    let sides_against = |title: &str| {
        let changes =
            compare(&[with_finding("`first_gemm` is 70% of compute")], &with_finding(title)).unwrap().findings;
        Vec::from_iter(changes.iter().map(|finding| (finding.before_pct.is_some(), finding.after_pct.is_some())))
    };
    assert_eq!(sides_against("`second_gemm` is 70% of compute"), [(true, false), (false, true)]);
    assert_eq!(sides_against("`first_gemm` is 40% of compute"), [(true, true)]);
}

#[test]
fn a_fixed_findings_prediction_stands_beside_the_measurement() {
    let comparison = of_steps(30, |_| Planned { host_us: 4_100, ..DECODE }, |_| DECODE);
    let gain = comparison.predictions.iter().find(|gain| gain.id == "host-gap").unwrap();
    let rounded = [gain.before_ns, gain.predicted.likely_ns, gain.after_ns].map(|period| period.ms().round());
    assert_eq!((gain.is_fixed, rounded), (true, [12.0, 8.0, 8.0]));
    assert_says(&comparison, &["it predicted a step of"]);
}

#[test]
fn a_stall_that_only_gets_a_more_exact_name_is_not_fixed() {
    let stalled = |seed, host_us| report(events(seed, [Planned { host_us, ..DECODE }; 30]));
    let mut after = stalled(2, 3_600);
    assert_eq!(after.findings[0].id, "host-gap");
    after.findings[0].id = "gil-contention".into();
    let comparison = compare(&[stalled(1, 4_100)], &after).unwrap();
    assert_change(&comparison, Verdict::Faster, -100.0 * 0.5 / 12.0);
    assert!(!comparison.predictions[0].is_fixed && !comparison.summary.contains("is gone"), "{}", comparison.summary);
}

#[test]
fn a_finding_that_is_barely_listed_is_neither_new_nor_resolved() {
    let mut barely = report(events(1, [Planned { host_us: 4_100, ..DECODE }; 10]));
    barely.findings.truncate(1);
    barely.findings[0].impact_ms = Some(0.015 * barely.window.span.duration().ms());
    let without = Report { findings: Vec::new(), ..barely.clone() };
    assert!(compare(std::slice::from_ref(&barely), &without).unwrap().findings.is_empty());
    assert!(compare(&[without], &barely).unwrap().findings.is_empty());
}

#[test]
fn a_recording_whose_cost_is_unknown_is_not_said_to_be_taken_out() {
    let mut sampled = report(events(2, [DECODE; 20]));
    let Section::Present(capture) = &mut sampled.analysis.capture else { panic!("no capture") };
    capture.contents.iter_mut().find(|row| row.what == EventKind::ComputeSamples).unwrap().count = 100;
    let comparison = compare(&[report(events(1, [DECODE; 20]))], &sampled).unwrap();
    assert!(comparison.caveats[0].contains("The cost of recording GPU counters is not known"));
}

#[test]
fn captures_that_were_profiled_differently_say_so() {
    let mut with_stacks = events(2, [DECODE; 20]);
    with_stacks.push(torch::event("python_function", "model.py(3): forward", 990, 5_000, ""));
    let comparison = compare(&[report(events(1, [DECODE; 20]))], &report(with_stacks)).unwrap();
    assert_says(&comparison, &["profiled differently"]);
    assert!(comparison.caveats[0].contains("only this run recorded Python stacks"));
    assert!(!of_steps(20, |_| DECODE, |_| DECODE).summary.contains("profiled differently"));
}

#[test]
fn a_slowdown_that_is_only_the_profilers_is_no_verdict() {
    let mut after = report(events(2, [Planned { gemm_us: 5_000, host_us: 2_100, ..DECODE }; 30]));
    let Section::Present(replay) = &mut after.analysis.replay else { panic!("no replay") };
    replay.phases[0].times.unprofiled.likely_ns = Ns::from_ms(7);
    let comparison = compare(&[report(events(1, [DECODE; 30]))], &after).unwrap();
    assert_change(&comparison, Verdict::Inconclusive, 12.5);
    assert_says(&comparison, &["would go the other way"]);
}

#[test]
fn an_early_report_is_judged_by_the_steps_that_it_lists() {
    let stalled = (0..100).map(|step| if step % 5 == 2 { Planned { host_us: 40_100, ..DECODE } } else { DECODE });
    let mut early = report(events(1, stalled));
    let Section::Present(steps) = &mut early.analysis.steps else { panic!("no steps") };
    for group in &mut steps.groups {
        (group.periods, group.with_outliers, group.slow) = (None, None, None);
    }
    assert_change(&compare(&[early], &report(events(2, [DECODE; 100]))).unwrap(), Verdict::Faster, -50.0);
}
