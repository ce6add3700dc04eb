//! The KV cache grows by concatenation, so every step copies all of it to add one token.
//!
//! RoPE concatenates too, between the same two GEMMs. But it works on the new tokens alone, as the kernels beside it
//! do. A cache's copies are far longer than those, or get longer with each step.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::findings::savings::Savings;
use crate::knowledge::kernel_signs::Sign;
use crate::replay::Share;
use crate::report::layers::LayerRole;
use crate::stats::median;
use crate::structure::layers::{ModelPass, PassKernel};
use crate::text::{duration, percent};
use crate::trace::{Ns, Phase};

pub const RULE: Rule = Rule {
    id: "growing-cache",
    nature: Nature::Loss,
    takes_from: &["hot-kernel", "fusion", "slow-kernel"],
    find,
    facts: &[],
};

/// Times the layer's median small kernel.
const FAR_LONGER: f64 = 4.0;
/// From the first sampled step to the last, while the small kernels stay as they are.
const GROWTH: f64 = 1.3;

/// The two longest concatenations before a layer's attention, which would be those of the keys and the values.
struct Copies {
    /// The shorter of the two.
    time: Ns,
    small_kernel: Ns,
}

impl Copies {
    fn of(pass: &ModelPass) -> Option<Self> {
        let layer = pass.each_layer().nth(pass.layers as usize / 2)?;
        let before_attention = layer.iter().take_while(|kernel| kernel.role != LayerRole::Attention);
        let mut times: Vec<_> =
            before_attention.filter(|kernel| concatenates(kernel)).map(|kernel| kernel.time).collect();
        times.sort();
        let small = layer.iter().filter(|kernel| matches!(kernel.role, LayerRole::Plain(_)) && !concatenates(kernel));
        Some(Self { time: *times.iter().nth_back(1)?, small_kernel: median(small.map(|kernel| kernel.time))? })
    }

    fn ratio(&self) -> f64 {
        self.time.share_of(self.small_kernel)
    }
}

fn concatenates(kernel: &PassKernel) -> bool {
    kernel.signs[Sign::Concatenation]
}

fn find(input: &RuleInput) -> Option<Draft> {
    let sample =
        input.structure.samples.phases.iter().find(|sample| matches!(sample.phase, Phase::Decode | Phase::Unknown))?;
    let has_attention = |pass: &&ModelPass| pass.kernels.iter().any(|kernel| kernel.role == LayerRole::Attention);
    let copies: Vec<_> = sample.typical.iter().filter(has_attention).filter_map(Copies::of).collect();
    let [first, .., last] = &copies[..] else { return None };
    let has_grown = last.ratio() >= GROWTH * first.ratio() && last.time >= first.time.scaled(GROWTH);
    if !has_grown && first.ratio().min(last.ratio()) < FAR_LONGER {
        return None;
    }
    // Writing one token into a cache that is already there takes as long as any small kernel.
    let savings = Savings::of(input, |sampled| {
        let is_copy = concatenates(sampled.kernel) && sampled.kernel.layer.is_some() && sampled.phase == sample.phase;
        is_copy.then(|| sampled.beyond(last.small_kernel, Share { least: 0.0, likely: 0.0, most: 0.3 }))
    });
    let evidence = vec![
        format!(
            "Before attention, each layer runs {} for its keys and its values. That is {} of kernel time.",
            input.quoted_name(&savings.main_kernel()?),
            percent(100.0 * savings.changed_share())
        ),
        format!(
            "One copy takes {} in an early step and {} in a late one. A kernel that works on the new tokens \
             alone takes {}.",
            duration(first.time),
            duration(last.time),
            duration(last.small_kernel)
        ),
    ];
    Some(Draft {
        title: "The KV cache is copied in every step, as it grows by concatenation".into(),
        lost: savings.lost(input),
        fix: Some(savings.fix("With a cache that is written in place")),
        place: savings.place(),
        evidence,
        ..Draft::default()
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::decoder::{ATTENTION, Decoder, Kernel, Slot};

    fn with_copies(time_us: i64) -> Decoder {
        let copy = Kernel::new("at::native::CatArrayBatchedCopy<OpaqueType<2u>>", time_us);
        Decoder::default().with(Slot::Attention, [copy, copy, Kernel::new(ATTENTION, 20)])
    }

    // GPU  qkv [keys 42][values 42] attention …
    #[test]
    fn copies_far_longer_than_the_kernels_beside_them_hold_the_cache() {
        let saved = with_copies(42).saved_us("growing-cache", "grows by concatenation");
        assert!((saved - 4.0 * 2.0 * (42.0 - 2.0)).abs() < 0.1, "{saved}");
    }

    #[test]
    fn the_concatenations_of_rope_are_as_short_as_their_neighbours() {
        assert!(!with_copies(4).report().finding_ids().contains(&"growing-cache"));
    }
}
