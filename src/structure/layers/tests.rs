//! Each test reads the roles of the typical layer, in order.

use crate::testing::decoder::{ATTENTION, Decoder, GEMM, Kernel, NORM, Slot};
use crate::testing::{ALL_REDUCE, report_of};

fn kernels<const N: usize>(names: [&'static str; N]) -> [Kernel; N] {
    names.map(|name| Kernel::new(name, 10))
}

#[track_caller]
fn assert_layer(decoder: &Decoder, expected: &str) {
    let report = decoder.report();
    let layers = &report.analysis.layers.get().unwrap().phases[0];
    let roles: Vec<_> = layers.kernels.iter().map(|kernel| kernel.role.title()).collect();
    assert_eq!((layers.count, roles.join(" ").as_str()), (decoder.layers, expected));
}

#[test]
fn one_gemm_kernel_has_four_roles_by_its_place() {
    assert_layer(&Decoder::default(), "qkv attention output Norm gate_up Activation down Norm");
}

#[test]
fn split_projections_and_their_helpers_keep_one_role() {
    let decoder = Decoder::default()
        .with(Slot::Qkv, kernels([GEMM, GEMM, GEMM, NORM]))
        .with(Slot::Output, kernels([GEMM, "cublasLt::splitKreduce_kernel<32, 16>", ALL_REDUCE]))
        .with(Slot::Down, kernels([GEMM, GEMM]));
    assert_layer(
        &decoder,
        "qkv qkv qkv Norm attention output output Collective Norm gate_up Activation gate_up down Norm",
    );
}

#[test]
fn an_expert_layer_has_a_router_and_experts() {
    let decoder = Decoder::default()
        .with(Slot::GateUp, kernels([GEMM, "vllm::moe::topkGatingSoftmax", "fused_moe_kernel"]))
        .with(Slot::Down, kernels(["fused_moe_kernel"]));
    assert_layer(&decoder, "qkv attention output Norm router router experts Activation experts Norm");
}

#[test]
fn cross_attention_makes_no_second_layer() {
    let decoder = Decoder::default().with(Slot::Output, kernels([GEMM, NORM, GEMM, ATTENTION, GEMM]));
    assert_layer(&decoder, "qkv attention output Norm qkv attention output Norm gate_up Activation down Norm");
}

#[test]
fn a_fused_activation_and_a_head_with_no_norm_are_known_by_their_place() {
    let decoder = Decoder::default().with(Slot::Activation, []).with(Slot::LastNorm, []);
    assert_layer(&decoder, "qkv attention output Norm gate_up down Norm");
    let rows = decoder.report().to_json()["metrics"]["layers"]["rows"].take();
    let head = rows.as_array().unwrap().iter().find(|row| row["role"] == "head").unwrap();
    assert_eq!((&head["time_ns"], &head["in_layer"]), (&100_000.into(), &false.into()));
}

#[test]
fn a_model_with_no_attention_has_layers_but_no_roles() {
    let decoder = Decoder { layers: 12, ..Decoder::default() }.with(Slot::Attention, kernels(["my_scan"]));
    assert_layer(&decoder, "Other GEMM Norm GEMM Activation GEMM Norm GEMM");
}

#[test]
fn a_loop_of_one_kernel_has_no_layers() {
    let export = crate::testing::Export::new();
    for round in 0..40 {
        export.launch(round * 10, 100 + round * 50..150 + round * 50, GEMM);
    }
    assert!(!report_of(export.input()).analysis.layers.is_present());
}
