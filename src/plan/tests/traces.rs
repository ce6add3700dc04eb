//! The plan that is calibrated to a trace's steps.

use serde_json::json;

use super::*;
use crate::plan::key::Key;
use crate::plan::views::beside_trace;
use crate::report::Report;
use crate::report::replay::Estimate;
use crate::report::section::Section;
use crate::report::steps::CategoryTime;
use crate::testing::{file, report_of};
use crate::trace::{Category, Ns};

const STEPS_OF_EACH_KIND: usize = 8;

/// A step that runs one GEMM, and then idles for the rest of its period.
struct TracedStep {
    label: &'static str,
    busy_us: u32,
    period_us: u32,
}

fn trace_of(kinds: &[TracedStep]) -> Report {
    trace_of_steps(kinds.iter().flat_map(|kind| [kind; STEPS_OF_EACH_KIND]))
}

fn trace_of_steps<'a>(steps: impl Iterator<Item = &'a TracedStep>) -> Report {
    let mut events = Vec::new();
    let mut start = 1000;
    for step in steps {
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
fn answer_for_a_slow_host() -> Answer {
    let report = trace_of(&[
        TracedStep { label: "step[EXTEND bs=1 toks=600]", busy_us: 30_000, period_us: 90_000 },
        TracedStep { label: "step[DECODE bs=16]", busy_us: 11_000, period_us: 12_000 },
    ]);
    beside_trace(&report, &scenario("model=llama-3.1-8b&device=h100_sxm&context=800")).answer.unwrap()
}

fn calibrated_plan() -> Scenario {
    let fragment = &answer_for_a_slow_host().actions[0].query;
    changed(&Scenario::from_fragment(fragment).unwrap().unwrap(), "view=step")
}

fn step_ms(scenario: &Scenario) -> f64 {
    number(&rows(scenario, "step_times")[0], "time_ms")
}

#[test]
fn a_plan_from_a_trace_gives_back_its_step_times() {
    let plan = calibrated_plan();
    assert_near(step_ms(&plan), 12.0, 0.005);
    assert_near(step_ms(&changed(&plan, "phase=prefill&concurrency=1")), 90.0, 0.005);
    assert!(answer(&changed(&plan, "model=qwen3-8b")).warnings.concat().contains("not in use"));
}

fn plan_from(report: &Report, fields: &str) -> Scenario {
    let answer = beside_trace(report, &scenario(fields)).answer.unwrap();
    changed(&Scenario::from_fragment(&answer.actions[0].query).unwrap().unwrap(), "view=step")
}

const LLAMA: &str = "model=llama-3.1-8b&device=h100_sxm&context=800";

#[test]
fn a_slow_host_is_reproduced_under_every_engine() {
    let labels = [
        ("vllm", "execute_context_1(600)_generation_0(0)", "execute_context_0(0)_generation_16(16)"),
        ("sglang", "step[EXTEND bs=1 toks=600]", "step[DECODE bs=16]"),
        (
            "trtllm",
            "[Executor] _forward_step 1: 1 ctx reqs, 600 ctx tokens, 0 gen reqs",
            "[Executor] _forward_step 2: 0 ctx reqs, 0 ctx tokens, 16 gen reqs",
        ),
    ];
    for (engine, prefill, decode) in labels {
        let report = trace_of(&[
            TracedStep { label: prefill, busy_us: 20_000, period_us: 84_500 },
            TracedStep { label: decode, busy_us: 8_000, period_us: 20_000 },
        ]);
        let plan = plan_from(&report, LLAMA);
        assert_eq!(plan.get(Key::Engine), Some(engine));
        assert_near(step_ms(&plan), 20.0, 0.005);
        assert_near(step_ms(&changed(&plan, "phase=prefill&concurrency=1")), 84.5, 0.005);
        // The host hides the work of a second 16 requests, so only their scheduling is added.
        assert_near(step_ms(&changed(&plan, "concurrency=32")), 20.0, 0.03);
    }
}

#[test]
fn a_plan_has_the_step_without_the_profiler() {
    let mut report = trace_of(&[TracedStep { label: "step[DECODE bs=16]", busy_us: 8_000, period_us: 20_000 }]);
    let mut replay = report.analysis.replay.get().unwrap().clone();
    replay.phases[0].times.unprofiled = Estimate::exactly(Ns::from_us(12_000));
    report.analysis.replay = Section::Present(replay);
    assert_near(step_ms(&plan_from(&report, LLAMA)), 12.0, 0.005);
    let said = beside_trace(&report, &scenario(LLAMA)).answer.unwrap().warnings.concat();
    assert!(said.contains("a step of 12.0 ms (decode, batch 16; 20.0 ms under the profiler)"), "{said}");
}

#[test]
fn a_faster_gpu_does_not_cure_a_slow_host() {
    let on_b200 = changed(&calibrated_plan(), "device=b200_sxm&phase=prefill&concurrency=1");
    assert_near(number(&row_where(&rows(&on_b200, "step_times"), "gpu", "B200"), "time_ms"), 90.0, 0.005);
}

#[test]
fn attention_tells_a_context_that_the_labels_do_not() {
    let context = |attention_us: i64| {
        let mut report = trace_of(&[TracedStep { label: "step[DECODE bs=16]", busy_us: 14_000, period_us: 14_100 }]);
        let mut steps = report.analysis.steps.get().unwrap().clone();
        let time = Ns::from_us(attention_us);
        steps.groups[0].typical.compute.push(CategoryTime { category: Category::Attention, time });
        report.analysis.steps = Section::Present(steps);
        let plan = plan_from(&report, "model=llama-3.1-8b&device=h100_sxm");
        let [input, output] = [Key::Input, Key::Output].map(|key| plan.get(key).unwrap().parse::<f64>().unwrap());
        input + output / 2.0
    };
    // A token's cache is 131 kB, so at 80% of 3.35 TB/s, 6 ms read 7,700 tokens for each of 16 requests.
    assert_near(context(6000), 7700.0, 0.05);
    // The 32 kernels' fixed costs are over 0.1 ms, so this is too little to tell anything.
    assert_eq!(context(100), 1000.0);
}

#[test]
fn prompts_of_mixed_lengths_are_calibrated_on_a_step_that_ran() {
    let short = TracedStep { label: "step[EXTEND bs=1 toks=600]", busy_us: 30_000, period_us: 30_100 };
    let long = TracedStep { label: "step[EXTEND bs=1 toks=6000]", busy_us: 300_000, period_us: 300_100 };
    let report = trace_of_steps([&short, &short, &long, &short].into_iter().cycle().take(16));
    assert_near(step_ms(&changed(&plan_from(&report, LLAMA), "phase=prefill&input=600")), 30.1, 0.005);
}

#[test]
fn a_trace_keeps_what_was_typed_in_the_open_plan() {
    let typed = scenario("model=qwen3-8b&tp=4&price.l4=0.5&vendors=nvidia&rate=20&input=3000&tpot=50");
    let merged = typed.with_trace(&calibrated_plan());
    let kept = [Key::Price("l4"), Key::Vendors, Key::Rate, Key::Input, Key::Tpot, Key::Concurrency, Key::Gpus];
    assert_eq!(kept.map(|key| merged.get(key)), kept.map(|key| typed.get(key)));
    assert_eq!([Key::Model, Key::Tp].map(|key| merged.get(key)), [Some("llama-3.1-8b"), Some("1")]);
    assert_eq!(Scenario::default().with_trace(&calibrated_plan()), calibrated_plan());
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
