//! The simulator plants one fault at a time. In the drawings `#` is compute, `=` transfer, `~` waiting and `.` idle.

use super::input::GENERAL_FACTS;
use super::rules::RULES;
use super::{Diagnosis, rank};
use crate::knowledge::advice::{self, Adviser};
use crate::knowledge::engines::Engine;
use crate::report::Report;
use crate::report::finding::{Finding, Severity};
use crate::report::idle::Cause;
use crate::sample::Simulation;
use crate::testing::{ALL_REDUCE, Export, GEMM, report_of, simulate};
use crate::trace::Ns;

pub fn findings_of(export: &Export) -> Vec<Finding> {
    report_of(export.input()).findings
}

#[track_caller]
pub fn finding(findings: &[Finding], id: &str) -> Finding {
    findings.iter().find(|finding| finding.id == id).unwrap_or_else(|| panic!("no {id} in {findings:#?}")).clone()
}

/// As vLLM labels a decode step.
pub fn decode_label(requests: u32) -> String {
    format!("execute_context_0(0)_generation_{requests}({requests})")
}

fn healthy() -> Simulation {
    Simulation::default()
}

fn eager() -> Simulation {
    Simulation { largest_graph: 0, ..healthy() }
}

#[track_caller]
fn first(report: &Report, id: &str) -> Finding {
    assert_eq!(report.finding_ids().first(), Some(&id), "{:#?}", report.findings);
    let finding = report.findings[0].clone();
    assert!(!finding.evidence.is_empty() && !finding.recommendation.is_empty());
    assert!(report.window.span.encloses(finding.place().unwrap()) && finding.place().unwrap().duration() > Ns::ZERO);
    finding
}

// GPU 0  aabbccddee=aabbccddee=
// GPU 1  aabbccddee=aabbccddee=
#[test]
fn every_rule_is_silent_on_a_healthy_run() {
    let export = Export::new();
    for rank in 0..2 {
        export.rank(rank);
        for step in 0..20 {
            let start = 10_000 + step * 5010;
            export.range(start - 5000..start - 4900, &decode_label(8));
            export.call(start - 4990..start - 4950, "cudaGraphLaunch_v10000");
            for kernel in 0..5 {
                export.kernel(start + kernel * 1000..start + (kernel + 1) * 1000, &format!("{GEMM}_{kernel}"));
            }
            export.kernel(start + 5000..start + 5010, ALL_REDUCE);
        }
    }
    assert_eq!(report_of(export.input()).finding_ids(), [""; 0]);
}

#[test]
fn every_rule_has_advice_for_every_engine() {
    for engine in Engine::ALL.map(Some).into_iter().chain([None]) {
        let adviser = Adviser::new(engine, [].iter());
        for rule in RULES {
            assert!(!adviser.advise(rule.id, rule.facts).is_empty(), "{} {engine:?}", rule.id);
        }
    }
}

#[test]
fn advice_names_only_rules_that_exist_and_facts_that_they_state() {
    for (id, conditions) in advice::conditions() {
        let rule = RULES.iter().find(|rule| rule.id == id).unwrap_or_else(|| panic!("no rule is called {id}"));
        for condition in conditions {
            assert!(rule.facts.iter().chain(&GENERAL_FACTS).any(|fact| fact.0 == condition), "{id}: {condition}");
        }
    }
}

#[test]
fn a_healthy_run_has_no_high_finding_and_says_so() {
    for (ranks, has_labels, seed) in [(1, true, 1), (2, true, 2), (2, false, 3), (8, true, 4)] {
        let report = simulate(&Simulation { launch_us: vec![4.0; ranks], has_labels, seed, ..healthy() });
        assert!(report.findings.iter().all(|finding| finding.severity < Severity::High), "{:#?}", report.findings);
        assert!(report.summary.contains("No s"), "{}", report.summary);
    }
}

// GPU 0  ##~~~~=##~~~~=
// GPU 1  #..#..=#..#..=
#[test]
fn a_slow_host_is_launch_bound_and_owns_the_others_waiting() {
    let report = simulate(&Simulation { launch_us: vec![4.0, 90.0], ..eager() });
    let finding = first(&report, "launch-bound");
    assert!(finding.evidence.concat().contains("The late rank is GPU 1"), "{:#?}", finding.evidence);
    assert!(finding.recommendation.concat().contains("Turn on CUDA graphs"));
    // GPU 0 is hardly ever idle, so more than the mean idle time is GPU 0's waiting.
    assert!(finding.impact().unwrap() > report.analysis.mean_budget().idle_ns.scaled(1.5));
    assert!(!report.finding_ids().contains(&"late-rank"));
}

#[test]
fn graphs_are_not_recommended_to_a_run_that_has_them() {
    let finding = first(&simulate(&Simulation::sample()), "launch-bound");
    assert!(finding.title.contains("in prefill") && !finding.recommendation.concat().contains("Turn on"));
}

// GPU   #####.......#####.......
// host  [sync][ out ][sync][ out ]
#[test]
fn a_sync_owns_the_work_between_steps_that_the_gpu_could_hide_and_the_host_the_rest() {
    let report = simulate(&Simulation { output_us: 3000.0, waits_for_tokens: true, ..healthy() });
    let sync = first(&report, "blocking-sync");
    let host = finding(&report.findings, "host-gap");
    assert!(sync.evidence.concat().contains("process_outputs") && host.title.contains("process_outputs"));
    // 39 pauses of 3 ms, and a few microseconds of launching after each.
    let both = sync.impact_ms.unwrap() + host.impact_ms.unwrap();
    assert!((117.0..118.0).contains(&both), "{both}");
}

#[test]
fn launches_either_side_of_a_millisecond_are_one_finding() {
    for quick_us in [200, 900, 1100] {
        let export = Export::new();
        let mut start = 100;
        for kernel in 0..400 {
            if kernel % 20 == 0 {
                export.range(start - 10..start + 10 * (2 * quick_us + 200) - 20, &decode_label(8));
            }
            export.launch(start - 5, start..start + 20, GEMM);
            start += quick_us + kernel % 2 * 200;
        }
        let findings = findings_of(&export);
        let is_about_host = |finding: &&Finding| ["launch-bound", "host-gap"].contains(&finding.id.as_str());
        let large = findings.iter().filter(is_about_host).filter(|finding| finding.severity > Severity::Low);
        assert_eq!(large.count(), 1, "{quick_us}: {findings:#?}");
    }
}

// GPU   ###..###..###..
// host  [sync] [sync] [sync]
#[test]
fn a_sync_in_every_layer_drains_the_queue() {
    let finding = first(&simulate(&Simulation { layer_sync_us: Some(200.0), ..eager() }), "blocking-sync");
    assert!(finding.title.contains("cudaStreamSynchronize"));
}

// GPU   ##########c.c.....##########c.c.....
// host  L[  copy  ][c] workL[  copy  ][c] work
#[test]
fn syncs_in_a_row_share_the_work_that_could_hide_the_hosts() {
    let export = Export::new();
    for start in (0..21).map(|step| 100 + step * 15_000) {
        export.launch(start - 1, start..start + 10_000, GEMM);
        export.call(start + 5..start + 10_003, "cudaMemcpy_v3020").copy(start + 10_000..start + 10_001, 8, [2, 2, 0]);
        export.call(start + 10_050..start + 10_063, "cudaMemcpy_v3020");
        export.copy(start + 10_060..start + 10_061, 8, [2, 2, 0]);
    }
    let report = report_of(export.input());
    let idle = report.analysis.idle.get().unwrap();
    assert_eq!(idle.of(Cause::HostWork).total_ns, Ns::ZERO);
    assert_eq!(idle.of(Cause::Sync).total_ns, Ns::from_us(20 * (5000 - 2) + 59));
}

// GPU 0  ####~~=####~~=
// GPU 1  ######=######=
#[test]
fn a_slow_gpu_is_the_late_rank() {
    let scenario = Simulation { launch_us: vec![4.0; 4], slow_gpu: Some((2, 1.6)), ..healthy() };
    assert!(first(&simulate(&scenario), "late-rank").title.contains("GPU 2"));
}

// GPU 0  ##====##====
// GPU 1  ##====##====
#[test]
fn a_slow_link_is_an_exposed_collective() {
    let finding = first(&simulate(&Simulation { transfer_us: 150.0, ..healthy() }), "exposed-collective");
    // 16 all-reduces a step: 36 decode steps at 150 µs and 4 prefill steps at 450 µs, give or take 2%.
    assert!((finding.impact_ms.unwrap() / 115.2 - 1.0).abs() < 0.02, "{finding:?}");
}

// GPU  cccc####cccc####
#[test]
fn a_pageable_upload_is_an_exposed_copy() {
    assert!(
        first(&simulate(&Simulation { upload_us: 2000.0, ..healthy() }), "exposed-copy").title.contains("pageable")
    );
}

#[test]
fn long_attention_is_honest_work_and_never_high() {
    let finding = first(&simulate(&Simulation { attention_factor: 12.0, ..healthy() }), "memory-bound");
    assert!(finding.title.contains("KV cache") && finding.severity < Severity::High);
}

// GPU  ####iiiiiiii####iiiiiiii
#[test]
fn a_run_of_small_kernels_could_fuse() {
    first(&simulate(&Simulation { glue_kernels: 25, ..healthy() }), "fusion");
}

// batch 32   ######
// batch 512  #.#.#.#.#.#.
#[test]
fn a_batch_beyond_the_graphs_is_a_graph_miss() {
    let scenario = Simulation {
        batch_sizes: vec![32, 32, 48],
        largest_graph: 32,
        launch_us: vec![70.0; 2],
        prefill_factor: 6.0,
        prefill_every: 100,
        ..healthy()
    };
    let finding = first(&simulate(&scenario), "graph-miss");
    assert!(finding.evidence.concat().contains("up to 32 requests, and missed from 48"));
}

// steps  d d d PPPPPPPPPPPP d d d
#[test]
fn a_long_prefill_stalls_decoding() {
    first(&simulate(&Simulation { prefill_factor: 120.0, ..healthy() }), "prefill-stall");
}

#[test]
fn prefill_stalls_nobody_where_nothing_shows_that_requests_wait() {
    let report = simulate(&Simulation { prefill_factor: 120.0, has_labels: false, ..healthy() });
    assert!(!report.finding_ids().contains(&"prefill-stall"));
}

// steps  d d d d DDDDDDDD d d d
#[test]
fn a_rare_slow_step_is_an_outlier() {
    first(&simulate(&Simulation { slow_step: Some((19, 12.0)), prefill_every: 100, ..healthy() }), "step-outlier");
}

#[test]
fn impacts_never_add_up_to_more_than_the_window() {
    let report = simulate(&Simulation { layer_sync_us: Some(100.0), slow_gpu: Some((1, 1.3)), ..Simulation::sample() });
    let losses = report.findings.iter().filter(|finding| finding.id != "hot-kernel").filter_map(Finding::impact);
    assert!(losses.sum::<Ns>() <= report.window.span.duration());
    assert!(report.findings.is_sorted_by_key(|finding| std::cmp::Reverse(finding.impact())));
}

#[test]
fn a_large_but_unsure_gain_follows_a_sure_one_and_counts_for_no_more() {
    let model = simulate(&Simulation::sample()).findings.remove(0);
    let diagnosis = |(severity, impact_ms)| Diagnosis {
        finding: Finding { severity, impact_ms: Some(impact_ms), evidence: Vec::new(), ..model.clone() },
        changes: Vec::new(),
    };
    let unranked = [(Severity::Medium, 40.0), (Severity::Low, 2.0), (Severity::High, 20.0), (Severity::Medium, 6.0)];
    let mut diagnoses = unranked.map(diagnosis);
    rank(&mut diagnoses);
    assert_eq!(
        diagnoses.each_ref().map(|diagnosis| (diagnosis.finding.severity, diagnosis.finding.impact_ms.unwrap())),
        [(Severity::High, 20.0), (Severity::Medium, 20.0), (Severity::Medium, 6.0), (Severity::Low, 2.0)]
    );
    assert!(diagnoses[1].finding.evidence.concat().contains("It may save 40.0 ms"));
    assert!(diagnoses[2].finding.evidence.is_empty());
}

#[test]
fn one_rank_alone_never_blames_the_link() {
    let export = Export::new();
    for start in (0..20).map(|step| step * 100) {
        export.launch(0, start + 5..start + 15, GEMM).launch(1, start + 15..start + 105, ALL_REDUCE);
    }
    let report = report_of(export.input());
    assert_eq!(report.finding_ids(), ["hot-kernel"]);
    assert!(report.summary.contains("traces of all ranks"), "{}", report.summary);
}
