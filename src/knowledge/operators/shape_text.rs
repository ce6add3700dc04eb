//! Writes the shapes of an operator's inputs.

use crate::text::truncated;
use crate::trace::{OperatorInput, Tensor};

/// An optimiser's operators take lists of hundreds of tensors.
const MOST_CHARS: usize = 400;
const BRIEF_TENSORS: usize = 4;

/// As PyTorch prints them, up to the last tensor.
pub fn full(inputs: &[OperatorInput]) -> String {
    let count = inputs.iter().rposition(|input| !input.tensors().is_empty()).map_or(0, |last| last + 1);
    let tensor = |tensor: &Tensor| format!("{:?}", tensor.sizes);
    let list = |items: Vec<String>| format!("[{}]", items.join(", "));
    let each = inputs[..count].iter().map(|input| match input {
        OperatorInput::Tensor(one) => tensor(one),
        other => list(other.tensors().iter().map(tensor).collect()),
    });
    truncated(&list(each.collect()), MOST_CHARS)
}

pub fn brief(inputs: &[OperatorInput]) -> String {
    let mut tensors = inputs.iter().flat_map(OperatorInput::tensors);
    let crossed = |tensor: &Tensor| tensor.sizes.iter().map(u64::to_string).collect::<Vec<_>>().join("×");
    let mut parts: Vec<_> = tensors.by_ref().take(BRIEF_TENSORS).map(crossed).collect();
    if tensors.next().is_some() {
        parts.push("…".into());
    }
    truncated(&parts.join(", "), MOST_CHARS)
}
