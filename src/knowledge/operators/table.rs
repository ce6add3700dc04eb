//! Which formula each operator has. The places of inputs follow the operators' schemas.

use super::formula::{AttentionPlaces, ConvolutionPlaces, Formula, GemmPlaces, RaggedPlaces};
use crate::trace::ElementType;

pub const VIEWS: [&str; 22] = [
    "view",
    "_unsafe_view",
    "_reshape_alias",
    "as_strided",
    "t",
    "transpose",
    "permute",
    "slice",
    "select",
    "narrow",
    "split",
    "split_with_sizes",
    "chunk",
    "squeeze",
    "unsqueeze",
    "expand",
    "detach",
    "alias",
    "empty",
    "empty_like",
    "empty_strided",
    "resize_",
];

const PRODUCT: GemmPlaces =
    GemmPlaces { left: 0, right: 1, is_transposed: false, bias: None, output: None, holds_fp4: false };
const LINEAR: GemmPlaces = GemmPlaces { is_transposed: true, ..PRODUCT };
const INTO_FIRST: GemmPlaces = GemmPlaces { output: Some(0), left: 1, right: 2, ..PRODUCT };

pub fn formula(operator: &str) -> Option<Formula> {
    match operator.strip_prefix("aten::") {
        // An operator that works in place moves as much as the one that does not.
        Some(name) => of_pytorch(name.strip_suffix('_').unwrap_or(name)),
        None => of_engine(operator).or_else(|| of_collective(operator)),
    }
}

const fn moves(reads: &'static [usize], writes: &'static [usize]) -> Formula {
    Formula::Moves { reads, writes }
}

fn of_pytorch(name: &str) -> Option<Formula> {
    let heads_first = |causal| Formula::Attention(AttentionPlaces { has_heads_first: true, causal, window: None });
    let tokens_first = |causal, window| Formula::Attention(AttentionPlaces { has_heads_first: false, causal, window });
    let convolution = |stride, padding, dilation, transposed| {
        Formula::Convolution(ConvolutionPlaces { stride, padding, dilation, transposed })
    };
    Some(match name {
        "mm" | "bmm" | "matmul" | "mv" | "_int_mm" | "_scaled_mm" => Formula::Gemm(PRODUCT),
        "addmm" | "baddbmm" | "addmv" | "_addmm_activation" => {
            Formula::Gemm(GemmPlaces { bias: Some(0), left: 1, right: 2, ..PRODUCT })
        }
        "linear" => Formula::Gemm(GemmPlaces { bias: Some(2), ..LINEAR }),

        "_scaled_dot_product_flash_attention" => heads_first(4),
        "scaled_dot_product_attention" => heads_first(5),
        "_scaled_dot_product_efficient_attention" | "_scaled_dot_product_cudnn_attention" => heads_first(6),
        "_cudnn_attention_forward" => heads_first(10),
        "_flash_attention_forward" => tokens_first(8, Some(11)),
        "_efficient_attention_forward" => tokens_first(9, None),

        "cudnn_convolution" => convolution(3, 2, 4, None),
        "miopen_convolution" | "miopen_depthwise_convolution" => convolution(4, 3, 5, None),
        "_conv_depthwise2d" => convolution(4, 5, 6, None),
        "convolution" | "_convolution" => convolution(3, 4, 5, Some(6)),

        "neg" | "abs" | "exp" | "log" | "sqrt" | "rsqrt" | "reciprocal" | "sin" | "cos" | "tanh" | "sigmoid"
        | "silu" | "gelu" | "relu" | "clamp" | "clamp_min" | "clamp_max" | "bitwise_not" => {
            Formula::Pointwise { operands: 1, result: None }
        }
        "add" | "sub" | "rsub" | "mul" | "div" | "pow" | "maximum" | "minimum" | "masked_fill" | "bitwise_and"
        | "bitwise_or" | "threshold_backward" => Formula::Pointwise { operands: 2, result: None },
        "where" | "addcmul" | "addcdiv" | "lerp" => Formula::Pointwise { operands: 3, result: None },
        "eq" | "ne" | "lt" | "le" | "gt" | "ge" => Formula::Pointwise { operands: 2, result: Some(ElementType::Int8) },

        "copy" => moves(&[1], &[0]),
        "fill" | "exponential" | "uniform" | "normal" => moves(&[], &[0]),
        "sum" | "mean" | "amax" | "amin" | "argmax" | "argmin" | "all" | "any" => moves(&[0], &[]),
        "cat" | "cumsum" | "_softmax" | "_log_softmax" | "native_layer_norm" | "native_group_norm"
        | "_fused_rms_norm" | "native_batch_norm" | "cudnn_batch_norm" | "miopen_batch_norm" => moves(&[0], &[0]),
        "embedding" => Formula::Lookup,
        _ => return None,
    })
}

/// vLLM's, SGLang's, and those of the libraries that they call.
fn of_engine(operator: &str) -> Option<Formula> {
    let ragged = |query_offsets, longest_keys, causal| {
        Formula::RaggedAttention(RaggedPlaces { query_offsets, longest_keys, causal, window: causal + 1 })
    };
    Some(match operator {
        "_C::cutlass_scaled_mm" | "_C::cutlass_scaled_mm_azp" | "sgl_kernel::dsv3_fused_a_gemm" => {
            Formula::Gemm(INTO_FIRST)
        }
        "_C::cutlass_scaled_fp4_mm" | "sgl_kernel::cutlass_scaled_fp4_mm" => {
            Formula::Gemm(GemmPlaces { is_transposed: true, holds_fp4: true, ..INTO_FIRST })
        }
        "sgl_kernel::dsv3_router_gemm" => Formula::Gemm(GemmPlaces { is_transposed: true, ..INTO_FIRST }),
        "sgl_kernel::fp8_scaled_mm" | "sgl_kernel::fp8_blockwise_scaled_mm" => Formula::Gemm(PRODUCT),
        "vllm::rocm_unquantized_gemm" | "vllm::rocm_unquantized_gemm_impl" => {
            Formula::Gemm(GemmPlaces { bias: Some(2), ..LINEAR })
        }
        "vllm::w8a8_triton_block_scaled_mm_func" | "aiter::gemm_a8w8_blockscale" => Formula::Gemm(LINEAR),
        "vllm::fp8_gemm_nt_op" => Formula::Gemm(GemmPlaces { right: 2, output: Some(4), ..LINEAR }),
        "_rocm_C::wvSplitK" | "_rocm_C::LLMM1" => Formula::Gemm(GemmPlaces { left: 1, right: 0, ..LINEAR }),
        "_C::gptq_marlin_gemm"
        | "_C::marlin_gemm"
        | "_C::gptq_gemm"
        | "_C::awq_gemm"
        | "_C::machete_mm"
        | "sgl_kernel::gptq_marlin_gemm" => Formula::PackedGemm,

        "flash_attn::_flash_attn_forward" => {
            Formula::Attention(AttentionPlaces { has_heads_first: false, causal: 5, window: Some(6) })
        }
        "flash_attn::_flash_attn_varlen_forward" => ragged(3, 6, 9),
        "_vllm_fa2_C::varlen_fwd" => ragged(4, 11, 15),
        "_vllm_fa3_C::fwd" => ragged(7, 13, 24),
        "vllm::unified_attention"
        | "vllm::unified_attention_with_output"
        | "vllm::unified_mla_attention_with_output"
        | "sglang::unified_attention_with_output"
        | "sgl_kernel::fwd"
        | "_C::paged_attention_v1"
        | "_C::paged_attention_v2"
        | "_rocm_C::paged_attention" => Formula::OpaqueAttention,

        "_C::rms_norm" | "sgl_kernel::rmsnorm" | "sgl_kernel::gemma_rmsnorm" => moves(&[1, 2], &[0]),
        "_C::fused_add_rms_norm" | "sgl_kernel::fused_add_rmsnorm" | "sgl_kernel::gemma_fused_add_rmsnorm" => {
            moves(&[0, 1, 2], &[0, 1])
        }
        "_C::silu_and_mul"
        | "_C::gelu_and_mul"
        | "_C::gelu_tanh_and_mul"
        | "_C::swigluoai_and_mul"
        | "sgl_kernel::silu_and_mul"
        | "sgl_kernel::gelu_and_mul"
        | "sgl_kernel::gelu_tanh_and_mul"
        | "_C::static_scaled_fp8_quant"
        | "_C::dynamic_per_token_scaled_fp8_quant" => moves(&[1], &[0]),
        "_C::rotary_embedding" | "sgl_kernel::rotary_embedding" => moves(&[1, 2], &[1, 2]),
        "_C_cache_ops::reshape_and_cache" | "_C_cache_ops::reshape_and_cache_flash" => moves(&[0, 1], &[0, 1]),
        _ => return None,
    })
}

fn of_collective(operator: &str) -> Option<Formula> {
    let message = match operator {
        "vllm::all_reduce"
        | "vllm::all_gather"
        | "sglang::inplace_all_reduce"
        | "sglang::outplace_all_reduce"
        | "symm_mem::multimem_all_reduce_"
        | "symm_mem::one_shot_all_reduce"
        | "symm_mem::two_shot_all_reduce_"
        | "c10d::allreduce_"
        | "c10d::_reduce_scatter_base_"
        | "_c10d_functional::all_reduce"
        | "_c10d_functional::all_reduce_"
        | "_c10d_functional::all_gather_into_tensor" => 0,
        "_C_custom_ar::all_reduce"
        | "sgl_kernel::all_reduce"
        | "c10d::_allgather_base_"
        | "sglang::reg_all_gather_into_tensor" => 1,
        _ => return None,
    };
    Some(Formula::Collective { message })
}
