//! What an operator was called with.

use serde::{Deserialize, Serialize};

use super::ids::Label;

/// One operator with one set of inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub operator: Label,
    pub inputs: Vec<OperatorInput>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OperatorInput {
    Tensor(Tensor),
    Tensors(Vec<Tensor>),
    /// A whole number, a truth value, or a list of either.
    Integers(Vec<i64>),
    /// Anything else, and what was left out or not recorded.
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    pub sizes: Vec<u64>,
    /// Fewer than the sizes say where the tensor is expanded, and so repeats itself.
    pub stored_elements: u64,
    /// NVTX labels do not give it.
    pub element: Option<ElementType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ElementType {
    Fp64,
    Fp32,
    Bf16,
    Fp16,
    Fp8,
    /// Two values to a byte.
    Fp4,
    Int64,
    Int32,
    Int16,
    /// Signed or not, and truth values too.
    Int8,
}

impl ElementType {
    /// The size of one of a tensor's elements, which for FP4 is a pair of values.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Fp64 | Self::Int64 => 8,
            Self::Fp32 | Self::Int32 => 4,
            Self::Bf16 | Self::Fp16 | Self::Int16 => 2,
            Self::Fp8 | Self::Fp4 | Self::Int8 => 1,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int64 | Self::Int32 | Self::Int16 | Self::Int8)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Fp64 => "FP64",
            Self::Fp32 => "FP32",
            Self::Bf16 => "BF16",
            Self::Fp16 => "FP16",
            Self::Fp8 => "FP8",
            Self::Fp4 => "FP4",
            Self::Int64 => "INT64",
            Self::Int32 => "INT32",
            Self::Int16 => "INT16",
            Self::Int8 => "INT8",
        }
    }
}

impl OperatorInput {
    pub fn tensors(&self) -> &[Tensor] {
        match self {
            Self::Tensor(tensor) => std::slice::from_ref(tensor),
            Self::Tensors(tensors) => tensors,
            Self::Integers(_) | Self::Other => &[],
        }
    }
}
