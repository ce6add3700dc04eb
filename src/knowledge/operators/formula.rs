//! The kinds of formula, and what they give. A number in a formula is the place of an input, from 0.

use serde::{Deserialize, Serialize};

use crate::trace::ElementType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperatorKind {
    Gemm,
    Attention,
    Convolution,
    /// Element-wise operators, norms, reductions and copies, whose arithmetic is too little to count.
    Traffic,
    Collective,
    Unknown,
}

/// `batch` products of an M×K matrix with a K×N one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GemmSize {
    pub batch: u64,
    pub m: u64,
    pub n: u64,
    pub k: u64,
}

/// For one call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OperatorCost {
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    /// The type in which it computes.
    pub precision: Option<ElementType>,
    pub gemm: Option<GemmSize>,
}

#[derive(Clone, Copy)]
pub enum Formula {
    Gemm(GemmPlaces),
    /// Weights of a few bits, packed into integers, with a scale for each group.
    PackedGemm,
    Convolution(ConvolutionPlaces),
    Attention(AttentionPlaces),
    RaggedAttention(RaggedPlaces),
    /// It finds the lengths of its sequences elsewhere than in its inputs.
    OpaqueAttention,
    /// Its first inputs are broadcast against each other. `result` is given where it is not their widest type.
    Pointwise {
        operands: usize,
        result: Option<ElementType>,
    },
    /// It reads some inputs, and writes as many bytes as some hold.
    Moves {
        reads: &'static [usize],
        writes: &'static [usize],
    },
    /// It copies the rows of a table that an index names.
    Lookup,
    Collective {
        message: usize,
    },
}

impl Formula {
    pub fn kind(self) -> OperatorKind {
        match self {
            Self::Gemm(_) | Self::PackedGemm => OperatorKind::Gemm,
            Self::Convolution(_) => OperatorKind::Convolution,
            Self::Attention(_) | Self::RaggedAttention(_) | Self::OpaqueAttention => OperatorKind::Attention,
            Self::Pointwise { .. } | Self::Moves { .. } | Self::Lookup => OperatorKind::Traffic,
            Self::Collective { .. } => OperatorKind::Collective,
        }
    }
}

#[derive(Clone, Copy)]
pub struct GemmPlaces {
    pub left: usize,
    pub right: usize,
    /// Whether the right matrix is N×K, as the weights of a linear layer are.
    pub is_transposed: bool,
    pub bias: Option<usize>,
    pub output: Option<usize>,
    /// Whether its matrices are FP4, though recorded as bytes.
    pub holds_fp4: bool,
}

#[derive(Clone, Copy)]
pub struct ConvolutionPlaces {
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
    pub transposed: Option<usize>,
}

/// The queries, keys and values are the first three inputs.
#[derive(Clone, Copy)]
pub struct AttentionPlaces {
    /// Whether their sizes are batch, heads, tokens, width. If not, tokens come before heads.
    pub has_heads_first: bool,
    pub causal: usize,
    pub window: Option<usize>,
}

/// The same, for sequences that lie end to end or in pages.
#[derive(Clone, Copy)]
pub struct RaggedPlaces {
    /// Where each sequence's queries begin, and then where the last end.
    pub query_offsets: usize,
    pub longest_keys: usize,
    pub causal: usize,
    pub window: usize,
}
