//! Number formats of weights and of the KV cache.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use super::units::Bytes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Enum)]
#[serde(rename_all = "snake_case")]
pub enum NumberFormat {
    /// This stands for FP16 too, which has the same size and rate.
    #[default]
    Bf16,
    Fp8,
    Int8,
    Fp4,
    /// In these two, only the weights are narrow. They are widened before each multiplication.
    W8a16,
    W4a16,
}

impl NumberFormat {
    pub const ALL: [Self; 6] = [Self::Bf16, Self::Fp8, Self::Int8, Self::Fp4, Self::W8a16, Self::W4a16];

    /// How links and tables spell it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::Fp8 => "fp8",
            Self::Int8 => "int8",
            Self::Fp4 => "fp4",
            Self::W8a16 => "w8a16",
            Self::W4a16 => "w4a16",
        }
    }

    pub fn name(self) -> String {
        self.key().to_uppercase()
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.key() == key)
    }

    /// The size of one value. Four-bit formats add scales: a byte for 16 values in NVFP4, and for about 32 otherwise.
    pub fn size(self) -> Bytes {
        Bytes(match self {
            Self::Bf16 => 2.0,
            Self::Fp8 | Self::Int8 | Self::W8a16 => 1.0,
            Self::Fp4 => 0.5 + 1.0 / 16.0,
            Self::W4a16 => 0.5 + 1.0 / 32.0,
        })
    }

    /// How often 16 bits are halved to give the width of its arithmetic.
    pub fn halvings(self) -> i32 {
        match self {
            Self::Bf16 | Self::W8a16 | Self::W4a16 => 0,
            Self::Fp8 | Self::Int8 => 1,
            Self::Fp4 => 2,
        }
    }

    pub fn is_four_bit(self) -> bool {
        matches!(self, Self::Fp4 | Self::W4a16)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Precision {
    pub weights: NumberFormat,
    pub kv: NumberFormat,
}
