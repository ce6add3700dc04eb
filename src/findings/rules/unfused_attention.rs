//! Attention runs as two GEMMs around a softmax, so its scores go through memory several times.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::findings::savings::{Sampled, Savings};
use crate::replay::Share;
use crate::report::layers::LayerRole;
use crate::structure::layers::{ModelPass, PassKernel};
use crate::text::{counted, duration, percent};
use crate::trace::Ns;

pub const RULE: Rule = Rule {
    id: "unfused-attention",
    nature: Nature::Loss,
    takes_from: &["hot-kernel", "fusion", "slow-kernel"],
    find,
    facts: &[],
};

/// A fused kernel does the arithmetic of the two GEMMs. It writes no scores and skips what a causal mask hides, but its
/// tensor cores wait for the softmax.
const OF_THE_GEMMS: Share = Share { least: 0.4, likely: 0.8, most: 1.4 };

fn find(input: &RuleInput) -> Option<Draft> {
    let passes = input.structure.samples.phases.iter().flat_map(|sample| &sample.typical);
    let attention = passes.filter_map(first_attention).next()?;
    let savings = Savings::of(input, share_after);
    let time = |is_gemm: bool| -> Ns {
        attention.iter().filter(|kernel| kernel.is_gemm() == is_gemm).map(|kernel| kernel.time).sum()
    };
    let between = attention.iter().filter(|kernel| !kernel.is_gemm());
    let evidence = vec![
        format!(
            "In each layer, two GEMMs of {} together stand around {} of {}. That is {} of kernel time.",
            duration(time(true)),
            counted(between.clone().count() as u64, "kernel"),
            duration(time(false)),
            percent(100.0 * savings.changed_share())
        ),
        format!(
            "The longest of those is {}. They pass over the scores, which a fused kernel never writes to memory.",
            input.quoted_name(between.max_by_key(|kernel| kernel.time)?)
        ),
    ];
    Some(Draft {
        title: "Attention runs unfused, as two GEMMs around a softmax".into(),
        lost: savings.lost(input),
        fix: Some(savings.fix("With fused attention")),
        place: attention.first()?.span.hull(attention.last()?.span),
        evidence,
        ..Draft::default()
    })
}

/// The kernels of a step's first attention, if that is unfused.
fn first_attention(pass: &ModelPass) -> Option<&[PassKernel]> {
    let mut runs = pass.kernels.chunk_by(|a, b| a.role == b.role);
    runs.find(|run| run[0].role == LayerRole::Attention && run[0].layer.is_some()).filter(|run| run[0].is_gemm())
}

fn share_after(sampled: &Sampled) -> Option<Share> {
    if sampled.kernel.role != LayerRole::Attention || first_attention(sampled.pass).is_none() {
        return None;
    }
    Some(if sampled.kernel.is_gemm() { OF_THE_GEMMS } else { Share::exactly(0.0) })
}

#[cfg(test)]
mod tests {
    use crate::testing::decoder::{Decoder, GEMM, Kernel, Slot};

    // GPU  qkv [scores 100][scale 200][softmax 500][values 100] output …
    #[test]
    fn the_passes_over_the_scores_go_and_the_gemms_shrink() {
        let names = [(GEMM, 100), ("elementwise_kernel<Mul>", 200), ("softmax_warp_forward", 500), (GEMM, 100)];
        let decoder = Decoder::default().with(Slot::Attention, names.map(|(name, time)| Kernel::new(name, time)));
        // The other roles run in the same GEMM kernel, and keep their time.
        let saved = decoder.saved_us("unfused-attention", "two GEMMs around a softmax");
        assert!((saved - 4.0 * (700.0 + 0.2 * 200.0)).abs() < 0.1, "{saved}");
    }

    #[test]
    fn a_routers_softmax_is_no_attention() {
        let names = [GEMM, "softmax_warp_forward", "sbtopk::gatherTopK", GEMM];
        let decoder = Decoder::default().with(Slot::Attention, names.map(|name| Kernel::new(name, 100)));
        assert!(!decoder.report().finding_ids().contains(&"unfused-attention"));
    }
}
