//! Reads the names of GEMM kernels, in which libraries spell out types, tile, alignment and generation.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::kernel_types;
use super::precision::NumberFormat;
use crate::trace::ElementType;

/// The values that a GEMM multiplies, and the units that it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// FP32 on the ordinary cores.
    Fp32,
    /// FP32 in memory, rounded for the tensor cores.
    Tf32,
    Tensor(NumberFormat),
    /// Quantised weights whose width the name does not tell.
    Packed,
}

impl Operands {
    pub fn of(element: ElementType) -> Option<Self> {
        match element {
            ElementType::Fp32 => Some(Self::Fp32),
            ElementType::Bf16 | ElementType::Fp16 => Some(Self::Tensor(NumberFormat::Bf16)),
            ElementType::Fp8 => Some(Self::Tensor(NumberFormat::Fp8)),
            ElementType::Fp4 => Some(Self::Tensor(NumberFormat::Fp4)),
            ElementType::Int8 => Some(Self::Tensor(NumberFormat::Int8)),
            ElementType::Fp64 | ElementType::Int64 | ElementType::Int32 | ElementType::Int16 => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GemmName {
    pub operands: Option<Operands>,
    /// It multiplies a matrix by one vector.
    pub is_gemv: bool,
    /// How many values it can load at once.
    pub alignment: Option<u32>,
    /// The compute capability that it was written for, as 80 for 8.0.
    pub generation: Option<u32>,
    /// The part of the result that one block computes.
    pub tile: Option<GemmTile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GemmTile {
    pub rows: u32,
    pub columns: u32,
}

const PACKED: [&str; 8] = ["marlin", "machete", "awq", "gptq", "mul_mat_vec_q", "mul_mat_q", "xmxfp4", "mxe2m1"];
/// Among kernels on FP32 values, the first kind uses the tensor cores and the second does not.
const ROUNDING: [&str; 3] = ["tf32", "tensorop", "nvjet_"];
const PLAIN_FP32: [&str; 3] = ["sgemm", "gemv", "_ffma_"];

const ARCHITECTURES: [(&str, u32); 3] = [("volta_", 70), ("turing_", 75), ("ampere_", 80)];

fn pattern(text: &str) -> Option<Regex> {
    Regex::new(text).ok()
}

static ALIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(r"_align(\d+)"));
static GENERATION: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(r"(?:^sm|_sm|cutlass_)(\d{2,3})_"));
static TILE: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(r"(?:_|tilesize)(\d{2,3})x(\d{2,3})[_x]"));

impl GemmName {
    pub fn read(name: &str) -> Self {
        let element = kernel_types::element_type(name);
        let name = name.to_lowercase();
        let number =
            |pattern: &Option<Regex>, group| pattern.as_ref()?.captures(&name)?.get(group)?.as_str().parse().ok();
        let is_gemv = name.contains("gemv");
        let has = |texts: &[&str]| texts.iter().any(|text| name.contains(text));
        let operands = match element {
            _ if has(&PACKED) => Some(Operands::Packed),
            Some(ElementType::Fp32) if has(&ROUNDING) => Some(Operands::Tf32),
            Some(ElementType::Fp32) if !has(&PLAIN_FP32) => None,
            element => element.and_then(Operands::of),
        };
        let architecture = ARCHITECTURES.iter().find(|(prefix, _)| name.starts_with(prefix));
        Self {
            operands,
            is_gemv,
            alignment: number(&ALIGNMENT, 1),
            generation: architecture.map(|(_, generation)| *generation).or_else(|| number(&GENERATION, 1)),
            tile: number(&TILE, 1).zip(number(&TILE, 2)).map(|(rows, columns)| GemmTile { rows, columns }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operands_are_the_narrowest_type_in_the_name() {
        let bf16 = Some(Operands::Tensor(NumberFormat::Bf16));
        let cases = [
            ("ampere_sgemm_128x64_tn", Some(Operands::Fp32)),
            ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x256x8_stage3_ffma_aligna4", Some(Operands::Fp32)),
            ("sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32", Some(Operands::Tf32)),
            ("cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_tn_align4>", Some(Operands::Tf32)),
            ("gemv2T_kernel_val<int, int, float, float, float, 128>", Some(Operands::Fp32)),
            ("gemv2T_kernel_val<int, int, __nv_bfloat16, __nv_bfloat16, float, 128>", bf16),
            ("gemv2T_kernel_val<int, int, double, double, double, 128>", None),
            ("ampere_fp16_sgemm_fp16_128x32_tn", bf16),
            ("nvjet_sm90_tst_192x8_64x8_2x1_v_bz_TNT", bf16),
            ("nvjet_qqtst_128x128_128x6_2x1_v_bz_TNT", Some(Operands::Tensor(NumberFormat::Fp8))),
            ("bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x16x256u2", Some(Operands::Packed)),
            ("my_gemm", None),
        ];
        for (name, operands) in cases {
            assert_eq!(GemmName::read(name).operands, operands, "{name}");
        }
    }

    #[test]
    fn a_name_gives_its_tile_alignment_and_generation() {
        let read = GemmName::read("cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_256x64_tn_align2>(P)");
        let tile = Some(GemmTile { rows: 256, columns: 64 });
        assert_eq!((read.tile, read.alignment, read.generation), (tile, Some(2), Some(75)));
        let read = GemmName::read("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize256x64x8_ffma_aligna4_alignc4");
        assert_eq!((read.tile, read.alignment, read.generation), (tile, None, Some(80)));
        assert_eq!(GemmName::read("volta_h884gemm_128x128_ldg8_nn").generation, Some(70));
    }
}
