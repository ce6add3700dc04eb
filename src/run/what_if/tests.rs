use super::*;
use crate::import::{Input, Quiet};
use crate::report::replay::PathCause;
use crate::run::{Content, Options, Run};
use crate::testing::{ALL_REDUCE, Export, GEMM, file, torch};
use crate::trace::{Ns, Phase};
use crate::view::Table;

const ATTENTION: &str = "flash_fwd_kernel";

fn with_run<T>(input: Input, check: impl FnOnce(WhatIf) -> T) -> T {
    let run = Run::open(&[input]).unwrap();
    let (report, workings) = run.analyse(&Options::default(), &Quiet).unwrap();
    let Content::Trace { trace, .. } = &run.content else { panic!("not a trace") };
    check(WhatIf { trace, report: &report, workings: &workings.unwrap() })
}

/// Twenty decode steps of 8 tokens: a GEMM of 3 ms and attention of 1 ms, all queued before the first begins.
fn busy_steps() -> Input {
    let mut events = Vec::new();
    for step in 0..20 {
        let host = 100 + 10 * step;
        let gpu = 1000 + 4000 * step;
        events.push(torch::event("user_annotation", "step[DECODE bs=8]", host, 9, ""));
        for (launch, name, start, length) in [(host + 1, GEMM, gpu, 3000), (host + 4, ATTENTION, gpu + 3000, 1000)] {
            let id = format!(r#""correlation": {start}"#);
            events.push(torch::event("cuda_runtime", "cudaLaunchKernel", launch, 2, &id));
            events.push(torch::event("kernel", name, start, length, &format!(r#""device": 0, "stream": 7, {id}"#)));
        }
    }
    file(torch::trace(events))
}

fn faster(targets: &[(SpeedTarget, &str)]) -> Supposition {
    let speed_ups =
        targets.iter().map(|(target, by)| SpeedUp { target: *target, factor: SpeedFactor::parse(by).unwrap() });
    Supposition { fixes: Vec::new(), speed_ups: speed_ups.collect() }
}

fn target_named(run: &WhatIf, title: &str) -> Option<SpeedTarget> {
    run.levers().targets.iter().find(|lever| lever.title.starts_with(title)).map(|lever| lever.target)
}

fn first_row(blocks: &[Block]) -> Vec<String> {
    let table: &Table =
        blocks.iter().find_map(|block| if let Block::Table(table) = block { Some(table) } else { None }).unwrap();
    table.rows[0].cells.iter().map(|cell| cell.text()).collect()
}

#[test]
fn speed_ups_combine_and_show_as_step_time_and_tokens() {
    with_run(busy_steps(), |run| {
        let attention = target_named(&run, ATTENTION).unwrap();
        let both = faster(&[(SpeedTarget::Category(Category::Gemm), "2"), (attention, "2x")]);
        // 3 / 2 + 1 / 2 = 2 ms for 8 tokens.
        let expected = ["Decode step", "4.00 ms", "2.00 ms", "-50.0%", "2,000", "4,000"];
        assert_eq!(first_row(&run.blocks(&both).unwrap()), expected);
        let slower = run.play(&faster(&[(attention, "0.5")])).unwrap();
        assert_eq!(slower.prediction.phases[Phase::Decode].unwrap().likely_ns, Ns::from_ms(5));
        assert_eq!(slower.limit.unwrap().cause, PathCause::Compute);
    });
}

#[test]
fn a_faster_host_gains_nothing_while_the_gpu_is_the_limit() {
    with_run(busy_steps(), |run| {
        let row = first_row(&run.blocks(&faster(&[(SpeedTarget::Host, "10")])).unwrap());
        assert_eq!(row[1..4], ["4.00 ms", "4.00 ms", "none"]);
    });
}

#[test]
fn a_ticked_fix_gives_the_step_that_its_finding_states() {
    with_run(crate::sample::Simulation::sample().input().unwrap(), |run| {
        let fixes = run.levers().fixes;
        assert!(!fixes.is_empty());
        for fix in fixes {
            let played = run.play(&Supposition { fixes: vec![fix.finding], ..Supposition::default() }).unwrap();
            assert_eq!(played.prediction.step.map(Into::into), run.report.findings[fix.finding].step_after_ms);
        }
    });
}

// GPU 0  [100 gemm 1100)[1100 all-reduce 2100)
// GPU 1  [100 gemm 1100)[1100 all-reduce 2100)
#[test]
fn without_steps_the_window_is_shown_and_the_link_needs_several_ranks() {
    let export = Export::new();
    for rank in 0..2 {
        export.rank(rank).launch(90, 100..1100, GEMM).launch(92, 1100..2100, ALL_REDUCE);
    }
    with_run(export.input(), |run| {
        let link = target_named(&run, "The link").unwrap();
        assert_eq!(first_row(&run.blocks(&faster(&[(link, "4")])).unwrap())[..3], ["Window", "2.00 ms", "1.25 ms"]);
    });
    with_run(busy_steps(), |run| assert_eq!(target_named(&run, "The link"), None));
}

#[test]
fn bad_factors_and_choices_of_another_report_are_refused() {
    for text in ["", "fast", "0", "-2", "0.09", "1001", "NaN", "inf", "1,5", "2 3"] {
        assert!(SpeedFactor::parse(text).unwrap_err().contains("from 0.1 to 1000"), "{text}");
    }
    assert_eq!(SpeedFactor::parse(" 1.5 × "), Ok(SpeedFactor(1.5)));
    with_run(busy_steps(), |run| {
        assert!(run.blocks(&Supposition { fixes: vec![99], ..Supposition::default() }).is_err());
        assert!(run.blocks(&faster(&[(SpeedTarget::Kernel(WorkName::from_index(99)), "2")])).is_err());
    });
}
