//! The type in which a kernel computes, as far as its name says.

use crate::trace::ElementType;

/// Each in lower case. Narrow types come first, since a name also gives the wider type in which sums are kept.
const SIGNS: [(ElementType, &[&str]); 7] = [
    (ElementType::Fp4, &["e2m1", "nvfp4"]),
    (ElementType::Fp8, &["e4m3", "e5m2", "float8", "_f8bs_", "_f8b8s_"]),
    (ElementType::Int8, &["_i8i8_", "igemm", "_i16832", "_i8816"]),
    (ElementType::Bf16, &["bf16", "bfloat16", "_bbs_", "_b_bs_"]),
    (ElementType::Fp16, &["half", "fp16", "_f16", "hgemm", "_h16816", "_h1688", "_h884", "_hhs_"]),
    (ElementType::Fp64, &["dgemm", "f64", "<double"]),
    (ElementType::Fp32, &["sgemm", "scudnn", "f32", "_s1688gemm", "<float", " float"]),
];

pub fn element_type(kernel: &str) -> Option<ElementType> {
    if let Some(rest) = kernel.strip_prefix("nvjet_") {
        return nvjet_type(rest);
    }
    // The arguments hold scales and epsilons, which are floats whatever the data is.
    let name = without_arguments(kernel).to_lowercase();
    // PyTorch copies by size alone, and cuDNN's generated kernels say `f16` of both 16-bit types.
    if name.contains("opaquetype") || name.starts_with("cudnn_generated") {
        return None;
    }
    SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| name.contains(sign))).map(|(element, _)| *element)
}

/// For a kernel of PyTorch's that copies values by their size alone, a type of that size.
pub fn copied_as(kernel: &str) -> Option<ElementType> {
    let (_, argument) = kernel.split_once("OpaqueType<")?;
    match argument.trim_start_matches("(unsigned int)").split(['u', '>']).next()? {
        "1" => Some(ElementType::Int8),
        "2" => Some(ElementType::Int16),
        "4" => Some(ElementType::Int32),
        "8" => Some(ElementType::Int64),
        _ => None,
    }
}

fn without_arguments(kernel: &str) -> &str {
    kernel.rfind(">(").map_or(kernel, |end| &kernel[..end])
}

/// cuBLAS gives a letter for each of the inputs, the sums and the result: `tst` in `nvjet_sm90_tst_64x8`.
fn nvjet_type(rest: &str) -> Option<ElementType> {
    match rest.split('_').find(|part| !part.starts_with("sm"))?.chars().next()? {
        't' => Some(ElementType::Bf16),
        'h' => Some(ElementType::Fp16),
        'q' | 'r' => Some(ElementType::Fp8),
        's' => Some(ElementType::Fp32),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inputs_decide_and_not_the_sums() {
        let cases = [
            ("nvjet_sm90_tst_64x8_64x16_4x1_v_bz_TNT", Some(ElementType::Bf16)),
            ("nvjet_hsh_128x128_64x6_2x1_v_bz_TNT", Some(ElementType::Fp16)),
            ("sm90_xmma_gemm_e4m3bf16_e4m3f32_f32_tn_n_tilesize128x128x128", Some(ElementType::Fp8)),
            ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x256x8", Some(ElementType::Fp32)),
            ("sm80_xmma_gemm_f16f16_f16f32_f32_tn_n_tilesize64x256x8", Some(ElementType::Fp16)),
            ("Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT256x32x64", Some(ElementType::Bf16)),
            ("void at::native::reduce_kernel<512, 1, ReduceOp<float, MeanOps>>(R)", Some(ElementType::Fp32)),
            ("void vllm::rms_norm_kernel<T>(T *, float, int)", None),
        ];
        for (name, expected) in cases {
            assert_eq!(element_type(name), expected, "{name}");
        }
    }
}
