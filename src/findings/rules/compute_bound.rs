//! A busy step that is bound by the arithmetic of its GEMMs.

use crate::findings::limit::{self, StepLimit};
use crate::findings::rule::{Nature, Rule};
use crate::report::finding::COMPUTE_BOUND;
use crate::report::roofline::RoofSide;

pub const RULE: Rule = Rule {
    id: COMPUTE_BOUND,
    nature: Nature::Limit,
    takes_from: &[],
    find: |input| StepLimit::of(input).filter(|limit| limit.bound == RoofSide::Compute).map(|limit| limit.draft(input)),
    facts: limit::FACTS,
};

#[cfg(test)]
mod tests {
    use crate::testing::decoder::Decoder;

    // An H200 does 989 TFLOP/s and reads 4.8 TB/s. In 16 bits, those are level at 206 tokens.
    #[test]
    fn the_tokens_of_a_step_choose_the_side_of_the_ridge() {
        let first = |tokens| Decoder { tokens, ..Decoder::default() }.report().findings[0].id.to_string();
        assert_eq!([first(200), first(210)], ["memory-bound", "compute-bound"]);
    }
}
