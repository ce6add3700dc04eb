//! Each formula against figures worked out by hand.

use super::{GemmSize, cost, message_bytes};
use crate::trace::ElementType::{Bf16, Fp8, Fp16, Fp32, Int8, Int32, Int64};
use crate::trace::OperatorInput::Other;
use crate::trace::{ElementType, OperatorInput, Tensor};

fn of(element: ElementType, sizes: &[u64]) -> OperatorInput {
    let tensor = Tensor { sizes: sizes.to_vec(), stored_elements: sizes.iter().product(), element: Some(element) };
    OperatorInput::Tensor(tensor)
}

fn bf16(sizes: &[u64]) -> OperatorInput {
    of(Bf16, sizes)
}

fn numbers(values: &[i64]) -> OperatorInput {
    OperatorInput::Integers(values.to_vec())
}

/// A long list of inputs, of which only some are given.
fn placed<const N: usize>(given: [(usize, OperatorInput); N]) -> Vec<OperatorInput> {
    let mut inputs = vec![Other; 40];
    for (place, input) in given {
        inputs[place] = input;
    }
    inputs
}

#[track_caller]
fn check(operator: &str, inputs: &[OperatorInput], flops: impl Into<Option<u64>>, bytes: impl Into<Option<u64>>) {
    let found = cost(operator, inputs, None);
    let as_float = |whole: Option<u64>| whole.map(|whole| whole as f64);
    assert_eq!((found.flops, found.bytes), (as_float(flops.into()), as_float(bytes.into())), "{operator}");
}

#[test]
fn products_count_two_flops_for_each_of_m_n_and_k() {
    // 2×3 by 3×5 is 60 FLOPs. It reads 6 and 15 values, and writes 10.
    check("aten::mm", &[bf16(&[2, 3]), bf16(&[3, 5])], 60, 2 * 31);
    check("aten::addmm", &[bf16(&[5]), bf16(&[2, 3]), bf16(&[3, 5]), Other, Other], 60, 2 * 36);
    check("aten::linear", &[bf16(&[2, 3]), bf16(&[5, 3]), Other], 60, 2 * 31);
    check("aten::bmm", &[bf16(&[7, 2, 3]), bf16(&[7, 3, 5])], 7 * 60, 7 * 2 * 31);
    check("aten::baddbmm", &[bf16(&[7, 2, 5]), bf16(&[7, 2, 3]), bf16(&[7, 3, 5])], 7 * 60, 7 * 2 * 41);
    check("aten::matmul", &[bf16(&[4, 1, 2, 3]), bf16(&[7, 3, 5])], 28 * 60, 2 * (24 + 105 + 280));
    check("aten::mv", &[of(Fp32, &[2, 3]), of(Fp32, &[3])], 12, 4 * 11);
    check("aten::_scaled_mm", &[of(Fp8, &[2, 3]), of(Fp8, &[3, 5])], 60, 21 + 2 * 10);
    check("aten::_int_mm", &[of(Int8, &[2, 3]), of(Int8, &[3, 5])], 60, 21 + 4 * 10);
    check("aten::mm", &[bf16(&[2, 3]), bf16(&[4, 5])], None, None);

    let tall = cost("aten::linear", &[bf16(&[7, 2, 3]), bf16(&[5, 3])], None).gemm;
    assert_eq!(tall, Some(GemmSize { batch: 1, m: 14, n: 5, k: 3 }));
}

#[test]
fn the_engines_own_products_are_found_in_their_places() {
    check("_C::cutlass_scaled_mm", &[bf16(&[2, 5]), of(Int8, &[2, 3]), of(Int8, &[3, 5])], 60, 21 + 2 * 10);
    // Three bytes hold a K of six.
    check("_C::cutlass_scaled_fp4_mm", &[bf16(&[2, 5]), of(Int8, &[2, 3]), of(Int8, &[5, 3])], 120, 21 + 2 * 10);
    check("_rocm_C::wvSplitK", &[bf16(&[5, 3]), bf16(&[2, 3])], 60, 2 * 31);
    check("vllm::fp8_gemm_nt_op", &[of(Fp8, &[2, 3]), Other, of(Fp8, &[5, 3]), Other, bf16(&[2, 5])], 60, 41);

    // K is 256 and N is 64, in 4 bits: 8,192 bytes, with a scale for each 128 of K.
    let marlin = [of(Fp16, &[2, 256]), Other, of(Int32, &[16, 128]), of(Fp16, &[2, 64]), of(Int32, &[132])];
    check("_C::gptq_marlin_gemm", &marlin, 2 * 2 * 64 * 256, 1024 + 8192 + 256 + 256);
    let awq = [of(Fp16, &[2, 256]), of(Int32, &[256, 8]), of(Fp16, &[2, 64]), of(Int32, &[2, 8])];
    check("_C::awq_gemm", &awq, 2 * 2 * 64 * 256, 1024 + 8192 + 256 + 256);
    check("_C::awq_gemm", &[of(Fp16, &[2, 256]), of(Int32, &[256, 11]), of(Fp16, &[2, 64])], None, None);
}

#[test]
fn attention_counts_the_keys_that_each_query_sees() {
    // Four heads of width 8 on 10 tokens, with two heads of keys. A pair takes 32 FLOPs, and 55 of 100 are causal.
    let bytes = 2 * (320 + 160 + 160 + 320);
    let flash = |causal| [bf16(&[1, 4, 10, 8]), bf16(&[1, 2, 10, 8]), bf16(&[1, 2, 10, 8]), Other, causal];
    check("aten::_scaled_dot_product_flash_attention", &flash(numbers(&[0])), 4 * 100 * 32, bytes);
    check("aten::_scaled_dot_product_flash_attention", &flash(numbers(&[1])), 4 * 55 * 32, bytes);
    check("aten::_scaled_dot_product_flash_attention", &flash(Other), None, bytes);
    let keys = || bf16(&[1, 10, 2, 8]);
    let inner = placed([(0, bf16(&[1, 10, 4, 8])), (1, keys()), (2, keys()), (8, numbers(&[1]))]);
    check("aten::_flash_attention_forward", &inner, 4 * 55 * 32, bytes);
}

#[test]
fn paged_attention_is_known_only_for_one_sequence() {
    let paged = |sequences: u64, window| {
        let cache = || of(Fp8, &[900, 16, 2, 8]);
        let offsets = of(Int32, &[sequences + 1]);
        let [keys, causal, window] = [100, 1, window].map(|value| numbers(&[value]));
        placed([
            (0, bf16(&[3, 4, 8])),
            (1, cache()),
            (2, cache()),
            (7, offsets),
            (13, keys),
            (24, causal),
            (25, window),
        ])
    };
    // The three queries see 98, 99 and 100 keys. Only those 100 of the cache are read.
    check("_vllm_fa3_C::fwd", &paged(1, -1), 4 * 297 * 32, 2 * 2 * 96 + 2 * 100 * 16);
    check("_vllm_fa3_C::fwd", &paged(3, -1), None, None);
    check("_vllm_fa3_C::fwd", &paged(1, 63), None, None);
}

#[test]
fn a_convolution_counts_its_filters_at_each_position() {
    // ResNet's first layer, which is known to take 118,013,952 multiplications for one picture.
    let [picture, filters] = [of(Fp32, &[1, 3, 224, 224]), of(Fp32, &[64, 3, 7, 7])];
    let bytes = 4 * (3 * 224 * 224 + 64 * 147 + 64 * 112 * 112);
    let cudnn = [picture.clone(), filters.clone(), numbers(&[3, 3]), numbers(&[2, 2]), numbers(&[1, 1])];
    check("aten::cudnn_convolution", &cudnn, 2 * 118_013_952, bytes);
    let miopen = [picture.clone(), filters.clone(), Other, numbers(&[3]), numbers(&[2]), numbers(&[1])];
    check("aten::miopen_convolution", &miopen, 2 * 118_013_952, bytes);
    check("aten::cudnn_convolution", &[picture, filters], None, None);
}

#[test]
fn other_operators_cost_what_they_move() {
    check("aten::mul", &[of(Fp32, &[4, 1]), bf16(&[10])], None, 16 + 20 + 4 * 40);
    check("aten::add_", &[bf16(&[40]), bf16(&[40]), Other], None, 3 * 80);
    // The last input is the `out` argument, which is only written.
    check("aten::add", &[bf16(&[40]), bf16(&[40]), Other, bf16(&[40])], None, 3 * 80);
    check("aten::le", &[of(Int64, &[40]), Other], None, 320 + 40);
    check("aten::copy_", &[of(Fp32, &[40]), bf16(&[40])], None, 160 + 80);
    check("aten::fill_", &[bf16(&[40])], None, 80);
    check("aten::mean", &[of(Fp32, &[4, 10])], None, 160);
    check("aten::embedding", &[bf16(&[50_000, 10]), of(Int64, &[4])], None, 2 * 80);
    check("_C::rms_norm", &[bf16(&[4, 10]), bf16(&[4, 10]), bf16(&[10])], None, 2 * 80 + 20);
    check("_C::fused_add_rms_norm", &[bf16(&[4, 10]), bf16(&[4, 10]), bf16(&[10])], None, 4 * 80 + 20);
    check("_C::silu_and_mul", &[bf16(&[4, 10]), bf16(&[4, 20])], None, 3 * 80);
    check("mine::unheard_of", &[bf16(&[4, 10])], None, None);
}

#[test]
fn a_message_is_one_ranks_share_where_the_ranks_hold_parts() {
    assert_eq!(message_bytes("vllm::all_reduce", &[bf16(&[8, 100])], None), Some(1600));
    assert_eq!(message_bytes("c10d::_allgather_base_", &[bf16(&[8, 100]), bf16(&[100])], None), Some(200));
    assert_eq!(message_bytes("c10d::_reduce_scatter_base_", &[bf16(&[100]), bf16(&[8, 100])], None), Some(200));
    assert_eq!(message_bytes("_C_custom_ar::all_reduce", &[bf16(&[100])], None), None);
}
