//! What would make a step faster that already runs near a limit of the GPU.

use super::{StepLimit, tokens_at_ridge};
use crate::analysis::model::KERNEL_START;
use crate::findings::input::RuleInput;
use crate::findings::savings::{Sampled, Savings};
use crate::knowledge::advice::Fact;
use crate::knowledge::gemm_names::Operands;
use crate::knowledge::precision::NumberFormat;
use crate::replay::Share;
use crate::report::layers::LayerRole;
use crate::report::roofline::{RoofSide, RooflinePoint};
use crate::text::{count, duration, significant};
use crate::trace::{Ns, Phase};

const FP8_WEIGHTS: Fact = Fact("fp8_weights");
const FP4_WEIGHTS: Fact = Fact("fp4_weights");
const PACKED_WEIGHTS: Fact = Fact("packed_weights");
const FP8_CACHE: Fact = Fact("fp8_cache");
const BETTER_KERNELS: Fact = Fact("better_kernels");
const SMALL_BATCH: Fact = Fact("small_batch");
pub const FACTS: &[Fact] = &[FP8_WEIGHTS, FP4_WEIGHTS, PACKED_WEIGHTS, FP8_CACHE, BETTER_KERNELS, SMALL_BATCH];

/// Half the bytes, or twice the arithmetic rate. Narrow kernels come less near their limit, and read scales too.
const HALF_THE_BITS: Share = Share { least: 0.5, likely: 0.57, most: 0.75 };
/// Each GEMM's input has to be quantised first.
const QUANTISING: Ns = Ns(1500);
/// Half the bytes, but the kernel has to widen them. On an H200, FlashAttention 3 went from 115 to 88 µs.
const HALF_THE_CACHE: Share = Share { least: 0.55, likely: 0.75, most: 0.95 };
/// A decode attention kernel takes about this long on an empty cache.
const ATTENTION_START: Ns = Ns::from_us(8);
/// A lever that saves less of the kernel time is not worth a check of accuracy.
const WORTH_PULLING: f64 = 0.02;

pub struct Lever {
    pub premise: &'static str,
    pub fact: Fact,
    pub savings: Savings,
}

impl StepLimit<'_> {
    pub(super) fn levers(&self, input: &RuleInput) -> Vec<Lever> {
        let levers = [self.narrower_weights(input), self.narrower_cache(input), self.better_kernels(input)]
            .into_iter()
            .flatten();
        levers.filter(|lever| lever.savings.saved_share() >= WORTH_PULLING).collect()
    }

    fn narrower_weights(&self, input: &RuleInput) -> Option<Lever> {
        let Operands::Tensor(format) = self.operands else { return None };
        let has = |format| self.ceilings.multiplies_natively(format);
        let (premise, fact) = match format {
            NumberFormat::Bf16 if has(NumberFormat::Fp8) => ("With FP8 weights", FP8_WEIGHTS),
            NumberFormat::Bf16 if self.bound == RoofSide::Memory => ("With weights of 8 bits", PACKED_WEIGHTS),
            NumberFormat::Fp8 if has(NumberFormat::Fp4) => ("With FP4 weights", FP4_WEIGHTS),
            _ => return None,
        };
        let ridge = tokens_at_ridge(self.operands, &self.ceilings);
        let share_after = |sampled: &Sampled| {
            // Checkpoints leave the head and the router wide.
            let is_quantised = matches!(
                sampled.kernel.role,
                LayerRole::Qkv | LayerRole::Output | LayerRole::GateUp | LayerRole::Down | LayerRole::Experts
            );
            let is_as_wide = sampled.gemm.operands.is_none_or(|operands| operands == self.operands);
            // Weights that are widened before use save bytes, but no arithmetic.
            let gains = fact != PACKED_WEIGHTS || sampled.tokens.map(|tokens| 2.0 * f64::from(tokens)) <= ridge;
            if !(is_quantised && is_as_wide && gains) {
                return None;
            }
            let quantising = QUANTISING.share_of(sampled.kernel.time);
            Some(sampled.beyond_start(HALF_THE_BITS).map(|share| share + quantising))
        };
        Some(Lever { premise, fact, savings: Savings::of(input, share_after) })
    }

    fn narrower_cache(&self, input: &RuleInput) -> Option<Lever> {
        if input.analysis.setup.get()?.cache.is_some_and(|cache| cache.value != NumberFormat::Bf16) {
            return None;
        }
        let savings = Savings::of(input, |sampled| {
            let reads_cache = sampled.phase == Phase::Decode && sampled.kernel.role == LayerRole::Attention;
            reads_cache.then(|| sampled.beyond(ATTENTION_START, HALF_THE_CACHE))
        });
        Some(Lever { premise: "With an FP8 KV cache", fact: FP8_CACHE, savings })
    }

    /// The best like work shows that its rate is within reach, but not that it is for these sizes.
    fn better_kernels(&self, input: &RuleInput) -> Option<Lever> {
        let savings = Savings::of(input, |sampled| {
            let role = sampled.kernel.role;
            let is_it = |point: &&&RooflinePoint| point.subject.role_in(sampled.phase) == Some(role);
            if !role.has_weights() || sampled.tokens != self.layers.tokens {
                return None;
            }
            let point = self.points.iter().find(is_it)?;
            let best = point.best_ns.share_of(point.time_ns);
            Some(Share { least: best, likely: best.sqrt(), most: 1.0 })
        });
        Some(Lever { premise: "With GEMMs nearer to the best rate in this trace", fact: BETTER_KERNELS, savings })
    }

    /// Twice the tokens must stay well below the ridge, or the GEMMs would grow too.
    fn has_room_for_more(&self) -> Option<u32> {
        let tokens = self.layers.tokens?;
        let has_room = 4.0 * f64::from(tokens) <= tokens_at_ridge(self.operands, &self.ceilings)?;
        (has_room && self.bound == RoofSide::Memory && self.layers.phase != Phase::Prefill).then_some(tokens)
    }

    pub(super) fn batch_fact(&self) -> Option<Fact> {
        self.has_room_for_more().map(|_| SMALL_BATCH)
    }

    /// Dense weights are read once whatever the batch. All else beyond its kernels' starts may double.
    pub(super) fn larger_batch(&self) -> Option<String> {
        let tokens = self.has_room_for_more()?;
        let grows = self.layers.parts.iter().filter(|part| !part.role.has_weights() || part.role == LayerRole::Experts);
        let added: Ns = grows
            .map(|part| {
                (part.time_ns - KERNEL_START.scaled(part.kernel_count)).max(Ns::ZERO).scaled(part.runs_per_step)
            })
            .sum();
        let now = self.layers.step_ns();
        Some(format!(
            "With twice the batch, {} tokens, the kernels of a step would take about {} and not {}. That is {} times \
             the tokens a second, if the host keeps up and the cache has room.",
            count(2 * u64::from(tokens)),
            duration(now + added),
            duration(now),
            significant(2.0 * now.share_of(now + added))
        ))
    }
}
