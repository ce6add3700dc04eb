use crate::compare::compare;
use crate::report::comparison::{BudgetPart, Comparison, FindingChange, Verdict};
use crate::sample::Simulation;
use crate::testing::{Export, GEMM, report_of, simulate};
use crate::trace::{Category, Ns};

fn against_healthy(scenario: Simulation) -> Comparison {
    compare(&[simulate(&Simulation::default())], &simulate(&Simulation { seed: 99, ..scenario })).unwrap()
}

#[test]
fn another_capture_of_the_same_run_is_the_same_at_any_length() {
    for steps in [25, 40, 130] {
        assert_eq!(against_healthy(Simulation { steps, ..Simulation::default() }).verdict, Verdict::Same);
    }
}

#[test]
fn a_run_against_itself_is_the_same_however_uneven_its_steps() {
    let uneven = Simulation { slow_step: Some((3, 1.7)), ..Simulation::default() };
    for scenario in [Simulation::default(), uneven] {
        let report = simulate(&scenario);
        assert_eq!(compare(std::slice::from_ref(&report), &report).unwrap().verdict, Verdict::Same);
    }
}

#[test]
fn another_mix_of_steps_is_no_change() {
    assert_eq!(against_healthy(Simulation { prefill_every: 3, ..Simulation::default() }).verdict, Verdict::Same);
}

#[test]
fn five_percent_more_in_one_category_is_slower_and_pinned_on_it() {
    let cases = [
        (Simulation { gemm_factor: 1.05, ..Simulation::default() }, Category::Gemm),
        (Simulation { attention_factor: 1.05, ..Simulation::default() }, Category::Attention),
    ];
    for (scenario, category) in cases {
        let comparison = against_healthy(scenario);
        assert_eq!(comparison.verdict, Verdict::Slower, "{}", comparison.summary);
        let main = comparison.parts.iter().max_by_key(|part| part.change()).unwrap();
        assert_eq!(main.part, BudgetPart::Work(category));
        assert!((main.after_ns.share_of(main.before_ns) - 1.05).abs() < 0.004);
        assert_eq!(comparison.kernels[0].category, category);
    }
}

#[test]
fn the_parts_add_up_to_the_step() {
    let only_decode = Simulation { prefill_every: 1000, ..Simulation::default() };
    let after = simulate(&Simulation { transfer_us: 2.0, gemm_factor: 0.8, ..only_decode.clone() });
    let comparison = compare(&[simulate(&only_decode)], &after).unwrap();
    let step = comparison.overall.unwrap();
    let change: Ns = comparison.parts.iter().map(|part| part.change()).sum();
    assert_eq!(comparison.verdict, Verdict::Faster);
    // Each weighted part is rounded to a nanosecond.
    assert!((change - (step.after_ns - step.before_ns)).abs() < Ns(20));
}

#[test]
fn new_kernels_and_findings_are_named() {
    let comparison = against_healthy(Simulation {
        glue_kernels: 25,
        output_us: 3000.0,
        waits_for_tokens: true,
        ..Simulation::default()
    });
    assert!(
        comparison.kernels.iter().any(|kernel| kernel.before.is_none() && kernel.kernel.contains("CUDAFunctor_add"))
    );
    let is_new = |finding: &FindingChange| finding.id == "blocking-sync" && finding.before_pct.is_none();
    assert!(comparison.findings.iter().any(is_new), "{:#?}", comparison.findings);
}

#[test]
fn runs_without_like_steps_are_inconclusive() {
    let [short, long] = [10, 1000].map(|length| report_of(Export::new().launch(0, 5..5 + length, GEMM).input()));
    assert_eq!(compare(&[short], &long).unwrap().verdict, Verdict::Inconclusive);
    let other_batch = Simulation { batch_sizes: vec![200], prefill_every: 1000, ..Simulation::default() };
    assert_eq!(against_healthy(other_batch).verdict, Verdict::Inconclusive);
}
