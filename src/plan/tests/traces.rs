//! A trace's steps beside their floor, and the plan that is calibrated to them.

use serde_json::json;

use super::*;
use crate::plan::views::beside_trace;
use crate::report::Report;
use crate::testing::{file, report_of};

const STEPS_OF_EACH_KIND: usize = 8;

/// A step that runs one GEMM, and then idles for the rest of its period.
struct TracedStep {
    label: &'static str,
    busy_us: u32,
    period_us: u32,
}

fn trace_of(kinds: &[TracedStep]) -> Report {
    let mut events = Vec::new();
    let mut start = 1000;
    for step in kinds.iter().flat_map(|kind| [kind; STEPS_OF_EACH_KIND]) {
        let args = json!({ "correlation": start, "device": 0, "stream": 7 });
        let event = |category, name, start: u32, duration: u32| {
            json!({
                "ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1,
                "ts": start, "dur": duration, "args": args,
            })
        };
        events.extend([
            event("user_annotation", step.label, start - 30, 20),
            event("cuda_runtime", "cudaLaunchKernel", start - 20, 5),
            event("kernel", "sm90_gemm", start, step.busy_us),
        ]);
        start += step.period_us;
    }
    report_of(file(json!({ "traceEvents": events }).to_string()))
}

/// SGLang runs Llama 3.1 8B on an H100. Its prefill waits for the host, and its decode hardly does.
fn roofline_of_a_slow_host() -> Answer {
    let report = trace_of(&[
        TracedStep { label: "step[EXTEND bs=1 toks=600]", busy_us: 30_000, period_us: 90_000 },
        TracedStep { label: "step[DECODE bs=16]", busy_us: 11_000, period_us: 12_000 },
    ]);
    beside_trace(&report, &scenario("model=llama-3.1-8b&device=h100_sxm&context=800")).answer.unwrap()
}

fn calibrated_plan() -> Scenario {
    let fragment = &roofline_of_a_slow_host().actions[0].query;
    changed(&Scenario::from_fragment(fragment).unwrap().unwrap(), "view=step")
}

fn step_ms(scenario: &Scenario) -> f64 {
    number(&rows(scenario, "step_times")[0], "time_ms")
}

#[test]
fn a_measured_category_stands_beside_its_floor() {
    let table = table(&roofline_of_a_slow_host(), "By category");
    let gemm = table.rows.iter().find(|row| row.cells[0].text() == "GEMM").unwrap();
    let ns = |heading| gemm.cells[table.columns.iter().position(|column| column == heading).unwrap()].amount().unwrap();
    assert_eq!(ns("Measured"), 11e6);
    // 7.5 billion weights of two bytes are read at 3,350 GB/s.
    assert_near(ns("Floor"), 15.01e9 / 3350.0, 0.01);
}

#[test]
fn a_plan_from_a_trace_gives_back_its_step_times() {
    let plan = calibrated_plan();
    assert_near(step_ms(&plan), 12.0, 0.005);
    assert_near(step_ms(&changed(&plan, "phase=prefill&concurrency=1")), 90.0, 0.005);
    assert!(answer(&changed(&plan, "model=qwen3-8b")).warnings.concat().contains("not in use"));
}

#[test]
fn a_prompt_long_enough_to_hide_the_launches_is_scaled_by_the_kernels_alone() {
    let long_prefill = changed(&calibrated_plan(), "phase=prefill&concurrency=1&input=6000");
    let uncalibrated_kernels_ms = |input: u32| {
        let operators = rows(&changed(&long_prefill, &format!("calibrated_for&input={input}")), "operators");
        operators.iter().filter(|row| row["category"] != "Idle").map(|row| number(row, "time_ms")).sum::<f64>()
    };
    // The trace's kernels took 30 ms for 600 tokens. Its 60 ms of waiting must not grow with the prompt.
    let growth = uncalibrated_kernels_ms(6000) / uncalibrated_kernels_ms(600);
    assert_near(step_ms(&long_prefill), 30.0 * growth, 0.002);
}

#[test]
fn a_step_under_its_floor_calibrates_nothing() {
    let report = trace_of(&[TracedStep { label: "step[DECODE bs=16]", busy_us: 1000, period_us: 1200 }]);
    let floor = beside_trace(&report, &scenario("model=llama-3.1-8b&device=h100_sxm")).answer.unwrap();
    assert!(floor.actions.is_empty() && floor.warnings[0].contains("faster than its floor"));
}
