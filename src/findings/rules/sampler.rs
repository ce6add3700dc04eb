//! Picking the next tokens takes a large part of a step, mostly because it sorts the whole vocabulary.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::findings::savings::Savings;
use crate::knowledge::advice::{Fact, holding};
use crate::knowledge::kernel_signs::Sign;
use crate::replay::Share;
use crate::report::layers::LayerRole;
use crate::structure::layers::PassKernel;
use crate::text::{counted, duration, percent};
use crate::trace::{Ns, Span};

pub const RULE: Rule = Rule {
    id: "sampler",
    nature: Nature::Loss,
    takes_from: &["hot-kernel", "fusion", "slow-kernel"],
    find,
    facts: &[SORTS],
};

const SORTS: Fact = Fact("sorts");
/// A sort makes one pass over the logits for each of its digits, and then a scan and a scatter follow. Sampling by
/// rejection needs a softmax and a few passes.
const WITHOUT_A_SORT: Share = Share { least: 0.1, likely: 0.25, most: 0.5 };
/// Each kernel of a chain passes over the logits again. No trace says how many of them could go, so this is a
/// yardstick.
const FUSED: Share = Share { least: 0.25, likely: 0.5, most: 0.9 };
/// A sampler without a sort is a finding only from this share of kernel time, and with this many long kernels.
const LARGE_SHARE: f64 = 0.1;
const LONG_CHAIN: usize = 4;
/// A kernel that takes less of the sampler's time does not pass over the logits.
const LONG_KERNEL_SHARE: f64 = 0.05;

fn find(input: &RuleInput) -> Option<Draft> {
    let passes = input.structure.samples.phases.iter().filter_map(|sample| sample.typical.first());
    let mut samplers =
        passes.map(|pass| pass.kernels.iter().filter(|kernel| kernel.role == LayerRole::SAMPLING).collect::<Vec<_>>());
    let kernels = samplers.find(|kernels| !kernels.is_empty())?;
    let time_of = |is_wanted: &dyn Fn(&PassKernel) -> bool| -> Ns {
        kernels.iter().filter(|kernel| is_wanted(kernel)).map(|kernel| kernel.time).sum()
    };
    let time = time_of(&|_| true);
    let sorting = time_of(&|kernel| kernel.signs[Sign::Sort]);
    // `topk` also ends with a sort, but only of the few logits that it has picked.
    let sorts = sorting.share_of(time) >= LONG_KERNEL_SHARE;
    let share = if sorts { WITHOUT_A_SORT } else { FUSED };
    let savings = Savings::of(input, |sampled| (sampled.kernel.role == LayerRole::SAMPLING).then_some(share));
    let long_kernels = kernels.iter().filter(|kernel| kernel.time.share_of(time) >= LONG_KERNEL_SHARE).count();
    if !sorts && (savings.changed_share() < LARGE_SHARE || long_kernels < LONG_CHAIN) {
        return None;
    }
    let mut evidence = vec![format!(
        "In a typical step, sampling takes {} in {}. The costliest is {}.",
        duration(time),
        counted(kernels.len() as u64, "kernel"),
        input.quoted_name(&savings.main_kernel()?)
    )];
    if sorts {
        evidence.push(format!(
            "Sorting the logits, as top-p and top-k do in plain PyTorch, takes {} of that.",
            duration(sorting)
        ));
    }
    let how = if sorts { " by a sort" } else { "" };
    Some(Draft {
        title: format!("Sampling{how} takes {} of kernel time", percent(100.0 * savings.changed_share())),
        lost: savings.lost(input),
        fix: Some(savings.fix(if sorts {
            "With a sampler that does not sort"
        } else {
            "If sampling took half the time"
        })),
        place: kernels.iter().map(|kernel| kernel.span).reduce(Span::hull)?,
        evidence,
        facts: holding([(SORTS, sorts)]),
        ..Draft::default()
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::decoder::{ARGMAX, Decoder, Kernel, Slot};

    // GPU  … head [sort 600][scan 190][argmax 10]
    #[test]
    fn all_between_the_head_and_the_pick_is_the_samplers() {
        let names =
            [("cub::DeviceRadixSortOnesweepKernel", 600), ("tensor_kernel_scan_innermost_dim", 190), (ARGMAX, 10)];
        let decoder = Decoder::default().with(Slot::Sampling, names.map(|(name, time)| Kernel::new(name, time)));
        // The rest of the step takes 4 × 140 + 2 + 100 µs.
        let saved = decoder.saved_us("sampler", "Sampling by a sort takes 54.7% of kernel time");
        assert!((saved - 0.75 * 800.0).abs() < 0.1, "{saved}");
    }

    // GPU  … head [count 100][gather 100][sort 4][argmax 10]
    #[test]
    fn putting_the_best_few_logits_in_order_is_no_sort_of_the_vocabulary() {
        let names = [
            ("at::native::mbtopk::computeBlockDigitCounts", 100),
            ("at::native::mbtopk::gatherTopK", 100),
            ("at::native::radixSortKVInPlace", 4),
            (ARGMAX, 10),
        ];
        let decoder = Decoder::default().with(Slot::Sampling, names.map(|(name, time)| Kernel::new(name, time)));
        assert!(!decoder.report().finding_ids().contains(&"sampler"));
    }

    #[test]
    fn one_long_argmax_cannot_be_fused_with_anything() {
        let decoder = Decoder::default().with(Slot::Sampling, [Kernel::new(ARGMAX, 300)]);
        assert!(!decoder.report().finding_ids().contains(&"sampler"));
    }
}
