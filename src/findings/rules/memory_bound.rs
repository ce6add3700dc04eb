//! A busy step that is bound by reading the weights and the KV cache.

use crate::findings::limit::{self, StepLimit};
use crate::findings::rule::{Nature, Rule};
use crate::report::finding::MEMORY_BOUND;
use crate::report::roofline::RoofSide;

pub const RULE: Rule = Rule {
    id: MEMORY_BOUND,
    nature: Nature::Limit,
    takes_from: &[],
    find: |input| StepLimit::of(input).filter(|limit| limit.bound == RoofSide::Memory).map(|limit| limit.draft(input)),
    facts: limit::FACTS,
};

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::report::finding::Severity;
    use crate::testing::decoder::{ATTENTION, Decoder, Kernel, Slot};

    // Each of the 36 layers has 192.9 million weights, and the head 622.3 million. Their GEMMs take 36 × 108 + 300 µs.
    #[test]
    fn a_healthy_decode_is_told_what_it_reads_and_what_fp8_gives() {
        let decoder = Decoder::qwen3_8b();
        let saved = decoder.saved_us("memory-bound", "reading 15.1 GB of weights, at 75% of the GPU's bandwidth");
        // Each of a layer's four GEMMs keeps 3 µs and 57% of the rest, and gains 1.5 µs of quantising.
        assert!((saved - 36.0 * (0.43 * (108.0 - 12.0) - 6.0)).abs() < 0.5, "{saved}");
        let report = decoder.report();
        assert_eq!((report.finding_ids()[0], report.findings[0].severity), ("memory-bound", Severity::Medium));
    }

    // The kernels take 36 × 140 + 306 = 5,346 µs, and the host launches a step every 5,500.
    #[test]
    fn the_limit_after_a_lever_that_needs_a_faster_host_is_not_the_host() {
        let export = Decoder { launch_period_us: Some(5500), ..Decoder::qwen3_8b() }.export();
        let lever = finding(&findings_of(&export), "memory-bound");
        assert!(lever.gain.unwrap().contains("If the host keeps up as well"));
        assert!(lever.next_limit.unwrap().contains("GPU compute is the limit"));
    }

    #[test]
    fn a_long_context_makes_the_cache_the_lever() {
        let decoder = Decoder::qwen3_8b().with(Slot::Attention, [Kernel::new(ATTENTION, 408)]);
        let saved = decoder.saved_us("memory-bound", "the KV cache");
        assert!((saved - 36.0 * 0.25 * 400.0).abs() < 0.5, "{saved}");
    }

    #[test]
    fn a_step_of_short_kernels_is_not_bound_by_memory() {
        let short = [Kernel::new("nvjet_tst_short", 4)];
        let slots = [Slot::Qkv, Slot::Output, Slot::GateUp, Slot::Down, Slot::Head];
        let decoder = slots.into_iter().fold(Decoder::default(), |decoder, slot| decoder.with(slot, short));
        let report = decoder.with(Slot::Attention, [Kernel::new(ATTENTION, 4)]).report();
        assert!(!report.finding_ids().contains(&"memory-bound"));
    }
}
