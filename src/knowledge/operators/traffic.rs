//! Operators that cost what they read and write.

use super::formula::OperatorCost;
use super::inputs::{Inputs, broadcast, product};
use crate::trace::ElementType;

pub fn pointwise(operands: usize, result: Option<ElementType>, inputs: Inputs) -> Option<OperatorCost> {
    let mut sizes = Vec::new();
    let mut read = 0.0;
    let mut widest = None;
    // A float wins over any integer, as in PyTorch's promotion of types.
    let rank = |element: &ElementType| (!element.is_integer(), element.bytes());
    for tensor in (0..operands).filter_map(|place| inputs.tensor(place)) {
        sizes = broadcast(&sizes, &tensor.sizes)?;
        read += inputs.bytes(tensor)?;
        widest = widest.into_iter().chain(inputs.element(tensor)).max_by_key(rank);
    }
    let written = product(&sizes) * result.unwrap_or(widest?).bytes() as f64;
    Some(OperatorCost { bytes: Some(read + written), precision: widest, ..OperatorCost::default() })
}

pub fn moves(reads: &[usize], writes: &[usize], inputs: Inputs) -> Option<OperatorCost> {
    let places = || reads.iter().chain(writes);
    let first = inputs.all.get(*places().next()?)?.tensors().first()?;
    let bytes = places().map(|place| inputs.bytes_at(*place)).sum();
    Some(OperatorCost { bytes, precision: inputs.element(first), ..OperatorCost::default() })
}

/// The inputs are the table and the index.
pub fn lookup(inputs: Inputs) -> Option<OperatorCost> {
    let table = inputs.tensor(0)?;
    let row_bytes = product(table.sizes.get(1..)?) * inputs.element_bytes(table)?;
    let bytes = 2.0 * product(&inputs.tensor(1)?.sizes) * row_bytes;
    Some(OperatorCost { bytes: Some(bytes), precision: inputs.element(table), ..OperatorCost::default() })
}
