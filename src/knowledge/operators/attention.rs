//! Fused attention. Each pair of a query and a key that it may see takes two products: one for the score, and one
//! for the value.

use super::formula::{AttentionPlaces, OperatorCost, RaggedPlaces};
use super::inputs::{Inputs, product};

pub fn dense(places: AttentionPlaces, inputs: Inputs) -> Option<OperatorCost> {
    let queries = inputs.tensor(0)?;
    let keys = inputs.tensor(1)?;
    let values = inputs.tensor(2)?;
    if queries.sizes.len() != 4 || keys.sizes.len() != 4 {
        return None;
    }
    let token_axis = if places.has_heads_first { 2 } else { 1 };
    let [query_count, key_count] = [queries, keys].map(|tensor| tensor.sizes[token_axis] as f64);
    let rows = product(&queries.sizes[..3]);
    let value_width = *values.sizes.last()? as f64;
    let has_window = places.window.and_then(|place| inputs.integer(place)).is_some_and(|left| left >= 0);
    // A causal mask halves the work, so without a record of it there is no figure. Where the lengths differ,
    // libraries disagree on the corner from which the mask starts.
    let keys_per_query = match inputs.integer(places.causal) {
        Some(0) if !has_window => Some(key_count),
        Some(_) if !has_window && query_count == key_count => Some((key_count + 1.0) / 2.0),
        _ => None,
    };
    let bytes = || {
        let result_bytes = rows * value_width * inputs.element_bytes(queries)?;
        Some(inputs.bytes(queries)? + inputs.bytes(keys)? + inputs.bytes(values)? + result_bytes)
    };
    Some(OperatorCost {
        flops: keys_per_query.map(|seen| 2.0 * rows * seen * (queries.sizes[3] as f64 + value_width)),
        bytes: if has_window { None } else { bytes() },
        precision: inputs.element(queries),
        gemm: None,
    })
}

/// The lengths of the sequences lie in GPU memory, and only the longest is recorded. So there is a figure only for a
/// batch of one, whose queries are its last tokens.
pub fn ragged(places: RaggedPlaces, inputs: Inputs) -> Option<OperatorCost> {
    let queries = inputs.tensor(0)?;
    let keys = inputs.tensor(1)?;
    let [query_count, heads, width] = queries.sizes[..] else { return None };
    let [.., key_heads, _] = keys.sizes[..] else { return None };
    let value_width = *inputs.tensor(2)?.sizes.last()?;
    let key_count = u64::try_from(inputs.integer(places.longest_keys)?).ok()?;
    let is_one_sequence = inputs.tensor(places.query_offsets)?.sizes == [2];
    if !is_one_sequence || key_count < query_count || inputs.integer(places.window)? >= 0 {
        return None;
    }
    let is_causal = inputs.integer(places.causal)? != 0;
    let keys_per_query = key_count as f64 - if is_causal { (query_count as f64 - 1.0) / 2.0 } else { 0.0 };
    let rows = product(&[query_count, heads]);
    let both_widths = width as f64 + value_width as f64;
    let bytes = || {
        let cached = product(&[key_count, key_heads]) * inputs.element_bytes(keys)?;
        Some((rows * inputs.element_bytes(queries)? + cached) * both_widths)
    };
    let flops = 2.0 * rows * keys_per_query * both_widths;
    Some(OperatorCost { flops: Some(flops), bytes: bytes(), precision: inputs.element(queries), gemm: None })
}
