//! What a kernel's name shows of its place in a layer.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use enum_map::{Enum, EnumMap};
use serde::Deserialize;

use super::kernels::Needle;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// It adds up the partial results of the GEMM before it.
    Helper,
    Norm,
    /// It looks rows up, as the first kernel of a pass through the model does.
    Embedding,
    /// A norm whose grid has one block for each token.
    BlockPerToken,
    Activation,
    Softmax,
    /// It picks experts, or sorts tokens by their experts.
    Routing,
    /// Among the kernels of an expert layer, one that multiplies.
    ExpertMatmul,
    Sort,
    Concatenation,
    /// It belongs to the backward pass of training.
    Backward,
    Fp8Cache,
    /// It reads or writes a KV cache of 16 bits.
    WideCache,
}

pub type Signs = EnumMap<Sign, bool>;

static TABLE: LazyLock<BTreeMap<Sign, Vec<Needle>>> =
    LazyLock::new(|| super::table(include_str!("data/kernel_signs.toml")));

pub fn signs(name: &str) -> Signs {
    let name = name.to_lowercase();
    EnumMap::from_fn(|sign| TABLE.get(&sign).into_iter().flatten().any(|needle| name.contains(&needle.text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sign_has_patterns_that_catch_their_examples() {
        assert_eq!(TABLE.len(), Signs::default().len());
        for needle in TABLE.values().flatten() {
            assert!(needle.example.to_lowercase().contains(&needle.text), "{}", needle.example);
        }
    }
}
