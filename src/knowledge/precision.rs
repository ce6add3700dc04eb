//! Number formats of weights and of the KV cache.

use serde::Deserialize;

use super::units::Bytes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// FP16 too: it has the same size and rate.
    #[default]
    Bf16,
    Fp8,
    Int8,
    Fp4,
    /// Weights only, widened before each multiplication.
    W8a16,
    W4a16,
}

impl Format {
    pub const ALL: [Self; 6] = [Self::Bf16, Self::Fp8, Self::Int8, Self::Fp4, Self::W8a16, Self::W4a16];

    pub fn key(self) -> &'static str {
        ["bf16", "fp8", "int8", "fp4", "w8a16", "w4a16"][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["BF16", "FP8", "INT8", "FP4", "W8A16", "W4A16"][self as usize]
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.key() == key)
    }

    /// Of one value. Four-bit formats carry scales: a byte for 16 values in NVFP4, about half that in the others.
    pub fn size(self) -> Bytes {
        Bytes([2.0, 1.0, 1.0, 0.5625, 1.0, 0.53125][self as usize])
    }

    /// From 16 bits to the width of its arithmetic.
    pub fn halvings(self) -> i32 {
        [0, 1, 1, 2, 0, 0][self as usize]
    }

    pub fn is_four_bit(self) -> bool {
        matches!(self, Self::Fp4 | Self::W4a16)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Precision {
    pub weights: Format,
    pub kv: Format,
}
