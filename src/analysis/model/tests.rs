//! Qwen3 8B has 36 layers, a hidden size of 4,096, a feed-forward width of 12,288, and 32 heads of 128 with 8 for keys.

use crate::knowledge::precision::NumberFormat;
use crate::report::Report;
use crate::report::layers::{LayerRole, RolePart};
use crate::report::setup::{Corrections, Provenance, RunSetup};
use crate::run::Options;
use crate::testing::decoder::{Decoder, GEMM, Kernel, Slot};
use crate::testing::{ALL_REDUCE, report_with};

fn part(report: &Report, role: LayerRole) -> &RolePart {
    report.analysis.layers.get().unwrap().phases[0].parts.iter().find(|part| part.role == role).unwrap()
}

fn setup(report: &Report) -> &RunSetup {
    report.analysis.setup.get().unwrap()
}

fn corrected(decoder: &Decoder, assumed: Corrections) -> Report {
    report_with(&[decoder.export().input()], &Options { assumed, ..Options::default() })
}

#[test]
fn each_role_gets_its_flops_and_bytes_from_the_model_on_the_command_line() {
    let report = Decoder { tokens: 8, ..Decoder::qwen3_8b() }.report();
    assert_eq!(
        setup(&report).model.as_ref().map(|model| (model.value.as_str(), model.source)),
        Some(("qwen3-8b", Provenance::Command))
    );
    let sizes =
        [(LayerRole::Qkv, 4096.0, 6144.0), (LayerRole::Output, 4096.0, 4096.0), (LayerRole::GateUp, 4096.0, 24_576.0)];
    for (role, inputs, outputs) in
        sizes.into_iter().chain([(LayerRole::Down, 12_288.0, 4096.0), (LayerRole::Head, 4096.0, 151_936.0)])
    {
        let cost = part(&report, role).cost.unwrap();
        assert_eq!(
            (cost.flops, cost.bytes),
            (16.0 * inputs * outputs, 2.0 * inputs * outputs + 16.0 * (inputs + outputs))
        );
    }
    assert_eq!(part(&report, LayerRole::Attention).cost, None);
}

#[test]
fn a_detailed_label_gives_attention_its_context() {
    let label = "execute_4_context_0(sq0sk0sqsq0sqsk0)_generation_4(sq4sk8000sqsq4sqsk8000)";
    let report = Decoder { label: Some(label.into()), ..Decoder::qwen3_8b() }.report();
    assert_eq!(setup(&report).context.map(|context| context.value), Some(2000));
    let cost = part(&report, LayerRole::Attention).cost.unwrap();
    assert_eq!((cost.flops, cost.stored_bytes), (4.0 * 8000.0 * 4096.0, 8000.0 * 2.0 * 1024.0 * 2.0));
}

#[test]
fn a_name_whose_layers_do_not_fit_is_not_believed() {
    let report = Decoder { layers: 28, ..Decoder::qwen3_8b() }.report();
    assert!(setup(&report).model.is_none() && setup(&report).notes[0].contains("has 36 layers, but a step shows 28"));
    assert!(!report.analysis.roofline.is_present());
}

#[test]
fn a_rate_above_the_hardware_withdraws_all_rates() {
    // 201 MB in 20 µs would be 10 TB/s.
    let report = Decoder::qwen3_8b().with(Slot::GateUp, [Kernel::new(GEMM, 20)]).report();
    assert!(setup(&report).notes[0].contains("gate_up would run at"));
    assert_eq!(part(&report, LayerRole::Qkv).cost, None);
}

#[test]
fn a_layer_with_a_collective_is_split_as_the_command_says() {
    let split = |command| {
        let decoder = Decoder { command, ..Decoder::qwen3_8b() };
        decoder.with(Slot::Down, [Kernel::new(GEMM, 30), Kernel::new(ALL_REDUCE, 5)]).report()
    };
    let report = split("vllm serve Qwen/Qwen3-8B --tensor-parallel-size 4");
    assert_eq!(part(&report, LayerRole::GateUp).cost.unwrap().stored_bytes, 2.0 * 4096.0 * 6144.0);
    let unknown = split("vllm serve Qwen/Qwen3-8B");
    assert!(setup(&unknown).tp.is_none() && part(&unknown, LayerRole::GateUp).cost.is_none());
}

#[test]
fn the_users_word_overrules_the_trace() {
    let assumed = Corrections {
        model: Some("qwen3-8b".into()),
        weights: Some(NumberFormat::Fp8),
        cache: Some(NumberFormat::Fp8),
        context: Some(1000),
        ..Corrections::default()
    };
    let report = corrected(
        &Decoder { layers: 36, tokens: 2, ..Decoder::default() }.with(Slot::Head, [Kernel::new(GEMM, 300)]),
        assumed,
    );
    assert_eq!(part(&report, LayerRole::Down).cost.unwrap().stored_bytes, 4096.0 * 12_288.0);
    assert_eq!(part(&report, LayerRole::Attention).cost.unwrap().stored_bytes, 2.0 * 1000.0 * 2048.0);
}

// With 128 experts and 8 for each token, 16 tokens use 128 × (1 − (15/16)^16) = 82.4 of them.
#[test]
fn experts_are_priced_by_how_many_the_tokens_are_expected_to_use() {
    let decoder = Decoder { layers: 48, tokens: 16, command: "vllm serve Qwen/Qwen3-30B-A3B", ..Decoder::qwen3_8b() }
        .with(Slot::GateUp, [Kernel::new(GEMM, 5), Kernel::new("fused_moe_kernel", 150)])
        .with(Slot::Down, [Kernel::new("fused_moe_kernel", 80)]);
    let cost = part(&decoder.report(), LayerRole::Experts).cost.unwrap();
    let one_expert = 3.0 * 2048.0 * 768.0;
    assert_eq!((cost.stored_bytes / (2.0 * one_expert) * 10.0).round(), 824.0);
    assert_eq!((cost.flops, cost.is_expected), (2.0 * 16.0 * 8.0 * one_expert, true));
}

// The head reads 1,245 MB in 300 µs, the best rate. At that rate, down's 100.7 MB take 24.3 µs, and 3 µs to start.
#[test]
fn the_roofline_ranks_by_what_like_work_shows_can_be_won() {
    let report = Decoder::qwen3_8b().with(Slot::Down, [Kernel::new(GEMM, 40)]).report();
    let first = &report.analysis.roofline.get().unwrap().roles[0];
    assert_eq!(first.subject.role_in(crate::trace::Phase::Decode), Some(LayerRole::Down));
    assert_eq!([first.floor_ns, first.best_ns].map(|time| (10.0 * time.us()).round()), [210.0, 273.0]);
    assert_eq!(first.runs, 6.0 * 36.0);
}

#[test]
fn redaction_hides_the_model() {
    let report = crate::bundle::redacted(&Decoder { layers: 28, ..Decoder::qwen3_8b() }.report()).unwrap();
    let named = crate::bundle::redacted(&Decoder::qwen3_8b().report()).unwrap();
    for report in [report, named] {
        assert!(!report.to_json().to_string().to_lowercase().contains("qwen"));
    }
}
