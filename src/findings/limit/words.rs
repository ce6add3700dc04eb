//! Says what a step must read or compute, and how near the limit it comes.

use super::{StepLimit, tokens_at_ridge};
use crate::findings::input::RuleInput;
use crate::report::layers::LayerRole;
use crate::report::roofline::{RoofSide, RooflinePoint, Subject};
use crate::text::{bytes, capitalised, count, counted, duration, percent, significant};
use crate::trace::{Ns, Phase};
use crate::view::rounded;

/// From this share of a step, attention is named beside the weights.
const LARGE_ATTENTION: f64 = 0.2;

const FAR_FROM_THE_LIMIT: f64 = 0.5;

/// The sums over some roles, for one step.
#[derive(Default)]
struct StepCost {
    flops: f64,
    bytes: f64,
    stored_bytes: f64,
    time: Ns,
    floor: Ns,
}

impl StepCost {
    fn efficiency(&self) -> String {
        format!("{:.0}%", self.floor.pct_of(self.time))
    }

    fn bytes_per_s(&self) -> f64 {
        self.bytes / self.time.seconds()
    }
}

fn is_attention(point: &RooflinePoint) -> bool {
    matches!(point.subject, Subject::Role { role: LayerRole::Attention, .. })
}

impl StepLimit<'_> {
    fn cost(&self, is_wanted: impl Fn(&RooflinePoint) -> bool) -> Option<StepCost> {
        let mut sum = StepCost::default();
        for point in self.points.iter().filter(|point| is_wanted(point)) {
            let runs = point.runs / self.layers.steps as f64;
            sum.flops += runs * point.cost.flops;
            sum.bytes += runs * point.cost.bytes;
            sum.stored_bytes += runs * point.cost.stored_bytes;
            sum.time += point.time_ns.scaled(runs);
            sum.floor += point.floor_ns.scaled(runs);
        }
        if sum.time > Ns::ZERO { Some(sum) } else { None }
    }

    fn attention_share(&self) -> f64 {
        self.time_of(|role| role == LayerRole::Attention).share_of(self.layers.step_ns())
    }

    fn reads_much_cache(&self) -> bool {
        self.layers.phase == Phase::Decode && self.attention_share() >= LARGE_ATTENTION
    }

    pub(super) fn title(&self, input: &RuleInput) -> String {
        let subject = match self.layers.phase {
            // An inferred phase only says that like steps repeat.
            _ if input.structure.steps_are_inferred => "Each step".into(),
            Phase::Prefill | Phase::Decode => capitalised(self.layers.phase.name()),
            Phase::Mixed => "A mixed step".into(),
            Phase::Unknown => "Each step".into(),
        };
        let and_cache = if self.reads_much_cache() { " and the KV cache" } else { "" };
        let Some(gemms) = self.cost(|point| !is_attention(point)) else {
            return match self.bound {
                RoofSide::Memory => format!("{subject} is bound by reading the weights{and_cache}"),
                RoofSide::Compute => format!("{subject} is bound by the arithmetic of its GEMMs"),
            };
        };
        let only = if gemms.floor.share_of(gemms.time) < FAR_FROM_THE_LIMIT { "only " } else { "" };
        let share = gemms.efficiency();
        let weights = bytes(gemms.stored_bytes);
        match self.bound {
            RoofSide::Memory if self.reads_much_cache() => {
                format!("{subject} is bound by reading the KV cache and {weights} of weights")
            }
            RoofSide::Memory => {
                format!("{subject} is bound by reading {weights} of weights, at {only}{share} of the GPU's bandwidth")
            }
            RoofSide::Compute => format!("{subject} is bound by arithmetic, at {only}{share} of the GPU's peak"),
        }
    }

    pub(super) fn evidence(&self, input: &RuleInput) -> Vec<String> {
        let step = self.layers.step_ns();
        let tokens = self.layers.tokens.map(|tokens| format!(" on {}", counted(tokens.into(), "token")));
        let mut evidence = vec![format!(
            "A typical step runs {} layers{} in {} of kernels. GEMMs on the weights take {} of that, and attention {}.",
            self.layers.count,
            tokens.unwrap_or_default(),
            duration(step),
            percent(self.time_of(LayerRole::has_weights).pct_of(step)),
            percent(100.0 * self.attention_share())
        )];
        match self.cost(|point| !is_attention(point)) {
            Some(weights) => {
                evidence.push(self.weights_evidence(&weights));
                evidence.extend(self.cache_evidence(&weights));
            }
            None => evidence.extend(self.ridge_evidence(input)),
        }
        evidence
    }

    fn weights_evidence(&self, weights: &StepCost) -> String {
        let work = match self.bound {
            RoofSide::Memory => {
                format!(
                    "move {} of weights and activations at {}/s",
                    bytes(weights.bytes),
                    bytes(weights.bytes_per_s())
                )
            }
            RoofSide::Compute => format!(
                "do {} TFLOP at {} TFLOP/s",
                significant(weights.flops / 1e12),
                significant(weights.flops / 1e12 / weights.time.seconds())
            ),
        };
        let is_expected = self.points.iter().any(|point| point.cost.is_expected);
        format!(
            "The GEMMs {work}, which is {} of the GPU's limit{}. At the limit they would take {} and not {}.",
            weights.efficiency(),
            if is_expected { " if tokens choose their experts evenly" } else { "" },
            duration(weights.floor),
            duration(weights.time)
        )
    }

    fn cache_evidence(&self, weights: &StepCost) -> Option<String> {
        if self.layers.phase != Phase::Decode {
            return None;
        }
        if let Some(cache) = self.cost(is_attention) {
            return Some(format!(
                "Attention reads {} of KV cache at {}/s, which is {} of the limit.",
                bytes(cache.stored_bytes),
                bytes(cache.bytes_per_s()),
                cache.efficiency()
            ));
        }
        let time = self.time_of(|role| role == LayerRole::Attention);
        self.reads_much_cache().then(|| {
            format!(
                "The trace does not give the requests' context. At the rate of the GEMMs, attention's {} would read \
                 about {} of KV cache.",
                duration(time),
                bytes(weights.bytes_per_s() * time.seconds())
            )
        })
    }

    fn ridge_evidence(&self, input: &RuleInput) -> Option<String> {
        let ridge = tokens_at_ridge(self.operands, &self.ceilings)?;
        let has_model = input.analysis.setup.get()?.model.is_some();
        Some(format!(
            "On this GPU, a GEMM takes longer to read its weights than to multiply them up to about {} tokens. To see \
             how near the limit it runs, {} under Layers.",
            count(rounded(ridge, 2) as u64),
            if has_model { "check what was assumed" } else { "give the model" }
        ))
    }
}
