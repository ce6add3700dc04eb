//! The arithmetic and the memory traffic that an operator needs, from the shapes of its inputs.
//!
//! A multiplication and an addition are two FLOPs. Bytes are the least that the operator must move: each input read
//! once and each output written once. A formula gives nothing where the shapes do not fit it.

mod attention;
mod formula;
mod inputs;
mod products;
pub mod shape_text;
mod table;
#[cfg(test)]
mod tests;
mod traffic;

use self::formula::Formula;
pub use self::formula::{GemmSize, OperatorCost, OperatorKind};
use self::inputs::Inputs;
use crate::trace::{ElementType, OperatorInput};

pub fn kind(operator: &str) -> OperatorKind {
    table::formula(operator).map_or(OperatorKind::Unknown, Formula::kind)
}

/// `assumed` is the type of any tensor whose own type was not recorded.
pub fn cost(operator: &str, inputs: &[OperatorInput], assumed: Option<ElementType>) -> OperatorCost {
    let inputs = Inputs { all: inputs, assumed };
    let worked_out = table::formula(operator).and_then(|formula| match formula {
        Formula::Gemm(places) => products::gemm(places, inputs),
        Formula::PackedGemm => products::packed_gemm(inputs),
        Formula::Convolution(places) => products::convolution(places, inputs),
        Formula::Attention(places) => attention::dense(places, inputs),
        Formula::RaggedAttention(places) => attention::ragged(places, inputs),
        Formula::Pointwise { operands, result } => traffic::pointwise(operands, result, inputs),
        Formula::Moves { reads, writes } => traffic::moves(reads, writes, inputs),
        Formula::Lookup => traffic::lookup(inputs),
        Formula::Collective { .. } | Formula::OpaqueAttention => None,
    });
    let first_type = || inputs.element(inputs.all.iter().flat_map(OperatorInput::tensors).next()?);
    worked_out.unwrap_or_else(|| OperatorCost { precision: first_type(), ..OperatorCost::default() })
}

/// A collective's size as NCCL counts it: one rank's share for all-gather and reduce-scatter, else the whole buffer.
pub fn message_bytes(operator: &str, inputs: &[OperatorInput], assumed: Option<ElementType>) -> Option<u64> {
    let Formula::Collective { message } = table::formula(operator)? else { return None };
    let bytes = Inputs { all: inputs, assumed }.bytes_at(message)? as u64;
    (bytes > 0).then_some(bytes)
}

/// Whether the operator's formula reads inputs that are no tensors.
pub fn reads_values(operator: &str) -> bool {
    matches!(kind(operator), OperatorKind::Attention | OperatorKind::Convolution)
}

/// Whether the operator only makes a view or reserves memory. Most operators in a trace are these.
pub fn launches_nothing(operator: &str) -> bool {
    operator.strip_prefix("aten::").is_some_and(|name| table::VIEWS.contains(&name))
}
