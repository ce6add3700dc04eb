//! Matrix products and convolutions.

use super::formula::{ConvolutionPlaces, GemmPlaces, GemmSize, OperatorCost};
use super::inputs::{Inputs, broadcast, product};
use crate::trace::{ElementType, OperatorInput};

/// The widths in which weights are packed.
const PACKED_BITS: [f64; 4] = [2.0, 3.0, 4.0, 8.0];

impl GemmSize {
    fn results(self) -> f64 {
        product(&[self.batch, self.m, self.n])
    }

    fn flops(self) -> f64 {
        2.0 * self.results() * self.k as f64
    }
}

pub fn gemm(places: GemmPlaces, inputs: Inputs) -> Option<OperatorCost> {
    let left = inputs.tensor(places.left)?;
    let right = inputs.tensor(places.right)?;
    let precision = if places.holds_fp4 { Some(ElementType::Fp4) } else { inputs.element(left) };
    let mut size = gemm_size(&left.sizes, &right.sizes, places.is_transposed)?;
    if precision == Some(ElementType::Fp4) {
        size.k = size.k.saturating_mul(2);
    }
    let bytes = || {
        let output = places.output.and_then(|place| inputs.tensor(place)?.element);
        let result_bytes = size.results() * output.unwrap_or(result_type(precision?)).bytes() as f64;
        let bias_bytes = places.bias.map_or(Some(0.0), |place| inputs.bytes_at(place))?;
        Some(inputs.bytes(left)? + inputs.bytes(right)? + bias_bytes + result_bytes)
    };
    Some(OperatorCost { flops: Some(size.flops()), bytes: bytes(), precision, gemm: Some(size) })
}

/// Narrow floats are multiplied into 16 bits.
fn result_type(input: ElementType) -> ElementType {
    match input {
        ElementType::Fp8 | ElementType::Fp4 => ElementType::Bf16,
        ElementType::Int8 => ElementType::Int32,
        wide => wide,
    }
}

fn gemm_size(left: &[u64], right: &[u64], is_transposed: bool) -> Option<GemmSize> {
    let (&k, left_rows) = left.split_last()?;
    let (right_batch, right_k, n) = match *right {
        [length] => (&[][..], length, 1),
        [ref batch @ .., rows, columns] if is_transposed => (batch, columns, rows),
        [ref batch @ .., rows, columns] => (batch, rows, columns),
        [] => return None,
    };
    if right_k != k {
        return None;
    }
    // Against a single matrix, a batch is one tall matrix.
    if right_batch.is_empty() {
        return Some(GemmSize { batch: 1, m: product(left_rows) as u64, n, k });
    }
    let (&m, left_batch) = left_rows.split_last().unwrap_or((&1, &[]));
    Some(GemmSize { batch: product(&broadcast(left_batch, right_batch)?) as u64, m, n, k })
}

/// Libraries and their releases order these inputs differently, and each packs the weights in a layout of its own.
/// But the activations come first, the weights are the largest matrix of integers, and the scales after them have a
/// column for each output.
pub fn packed_gemm(inputs: Inputs) -> Option<OperatorCost> {
    let tensors: Vec<_> = inputs.all.iter().flat_map(OperatorInput::tensors).collect();
    let left = *tensors.first()?;
    let (&k, left_rows) = left.sizes.split_last()?;
    let integers = (1..tensors.len()).filter(|index| tensors[*index].element == Some(ElementType::Int32));
    let weights = integers.max_by_key(|index| tensors[*index].stored_elements)?;
    let scales = tensors[weights..]
        .iter()
        .find(|tensor| tensor.sizes.len() == 2 && tensor.element.is_some_and(|element| !element.is_integer()))?;
    let size = GemmSize { batch: 1, m: product(left_rows) as u64, n: scales.sizes[1], k };
    let weight_bytes = inputs.bytes(tensors[weights])?;
    if !PACKED_BITS.contains(&(8.0 * weight_bytes / product(&[size.n, size.k]))) {
        return None;
    }
    let result_bytes = size.results() * result_type(left.element?).bytes() as f64;
    let bytes = inputs.bytes(left)? + weight_bytes + inputs.bytes(scales)? + result_bytes;
    Some(OperatorCost { flops: Some(size.flops()), bytes: Some(bytes), precision: left.element, gemm: Some(size) })
}

/// The FLOPs are those of the direct method. Winograd's and the FFT do fewer.
pub fn convolution(places: ConvolutionPlaces, inputs: Inputs) -> Option<OperatorCost> {
    let input = inputs.tensor(0)?;
    let weights = inputs.tensor(1)?;
    let [batch, _channels, ref lengths @ ..] = input.sizes[..] else { return None };
    let [filters, _channels_of_group, ref filter_lengths @ ..] = weights.sizes[..] else { return None };
    let is_transposed = places.transposed.is_some_and(|place| inputs.integer(place) != Some(0));
    if is_transposed || lengths.len() != filter_lengths.len() {
        return None;
    }
    let mut positions = batch as f64;
    for (axis, (length, filter_length)) in lengths.iter().zip(filter_lengths).enumerate() {
        // One number stands for all axes.
        let setting = |place| Some(*inputs.integers(place)?.iter().take(axis + 1).next_back()? as f64);
        let reach = setting(places.dilation)? * (*filter_length as f64 - 1.0) + 1.0;
        let room = *length as f64 + 2.0 * setting(places.padding)? - reach;
        positions *= ((room / setting(places.stride)?.max(1.0)).floor() + 1.0).max(0.0);
    }
    let bytes = || {
        let result_bytes = positions * filters as f64 * inputs.element_bytes(input)?;
        Some(inputs.bytes(input)? + inputs.bytes(weights)? + result_bytes)
    };
    let flops = 2.0 * positions * product(&weights.sizes);
    Some(OperatorCost { flops: Some(flops), bytes: bytes(), precision: inputs.element(input), gemm: None })
}
