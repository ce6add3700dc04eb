//! An operator's inputs, by their places.

use crate::trace::{ElementType, OperatorInput, Tensor};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub all: &'a [OperatorInput],
    /// The type of a tensor whose own type was not recorded.
    pub assumed: Option<ElementType>,
}

impl<'a> Inputs<'a> {
    pub fn tensor(self, place: usize) -> Option<&'a Tensor> {
        if let OperatorInput::Tensor(tensor) = self.all.get(place)? { Some(tensor) } else { None }
    }

    pub fn integers(self, place: usize) -> Option<&'a [i64]> {
        if let OperatorInput::Integers(integers) = self.all.get(place)? { Some(integers) } else { None }
    }

    pub fn integer(self, place: usize) -> Option<i64> {
        self.integers(place)?.first().copied()
    }

    pub fn element(self, tensor: &Tensor) -> Option<ElementType> {
        tensor.element.or(self.assumed)
    }

    pub fn element_bytes(self, tensor: &Tensor) -> Option<f64> {
        Some(self.element(tensor)?.bytes() as f64)
    }

    pub fn bytes(self, tensor: &Tensor) -> Option<f64> {
        Some(tensor.stored_elements as f64 * self.element_bytes(tensor)?)
    }

    /// An input that was left out has no bytes.
    pub fn bytes_at(self, place: usize) -> Option<f64> {
        let tensors = self.all.get(place).map_or(&[][..], OperatorInput::tensors);
        tensors.iter().map(|tensor| self.bytes(tensor)).sum()
    }
}

/// As a float, which no file can make overflow into a panic.
pub fn product(sizes: &[u64]) -> f64 {
    sizes.iter().map(|size| *size as f64).product()
}

/// The sizes of the result when two tensors are broadcast, which lines them up at their last dimensions.
pub fn broadcast(left: &[u64], right: &[u64]) -> Option<Vec<u64>> {
    let (longer, shorter) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut sizes = longer.to_vec();
    for (size, other) in sizes.iter_mut().rev().zip(shorter.iter().rev()) {
        if *size == 1 {
            *size = *other;
        } else if size != other && *other != 1 {
            return None;
        }
    }
    Some(sizes)
}
