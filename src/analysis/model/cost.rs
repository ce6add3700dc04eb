//! The FLOPs and bytes that each role of a layer needs on one GPU.
//!
//! A GEMM of M tokens by a K×N matrix takes 2·M·N·K FLOPs. It reads the matrix and its input once, and writes its
//! result. Attention takes 2 FLOPs for each value of a key and of a value in each pair, and reads the cache once.

use crate::knowledge::ceilings::Ceilings;
use crate::knowledge::gemm_names::{GemmName, Operands};
use crate::knowledge::models::{Attention, Matrix, Model};
use crate::knowledge::precision::NumberFormat;
use crate::report::layers::{Cost, LayerRole};
use crate::report::setup::{Known, Provenance};
use crate::trace::Phase;

const FP32_BYTES: f64 = 4.0;

/// What a typical step works on.
pub struct StepLoad {
    pub phase: Phase,
    pub requests: Option<u32>,
    pub tokens: Option<Known<u32>>,
    pub attended: Option<Known<Attended>>,
}

#[derive(Clone, Copy, Default)]
pub struct Attended {
    /// Over all requests, with the step's own.
    pub cached_tokens: f64,
    /// The pairs of a query and a key that a causal mask leaves.
    pub pairs: f64,
}

pub struct RolePricer {
    pub model: Option<&'static Model>,
    pub tp: Option<u32>,
    pub weights: Option<Known<NumberFormat>>,
    pub cache: NumberFormat,
    /// Whether the experts also get the tokens of other ranks, whose number is not known.
    pub has_foreign_tokens: bool,
    pub ceilings: Ceilings,
}

/// How a GEMM holds its values.
#[derive(Clone, Copy)]
struct Widths {
    operands: Operands,
    weight_bytes: f64,
    activation_bytes: f64,
}

impl RolePricer {
    /// `kernel` is the role's longest.
    pub fn cost(&self, role: LayerRole, kernel: &str, workload: &StepLoad) -> Option<Cost> {
        let model = self.model?;
        let tp = self.tp?;
        let tokens = f64::from(workload.tokens?.value);
        let gemm = |matrix, rows| Some(self.gemm(matrix, rows, self.widths(role, kernel, model)?));
        // Latent and recurrent layers spread their projections over several GEMMs, in ways that differ by engine.
        let is_plain = matches!(model.attention, Attention::Grouped { .. }) && model.recurrent.is_none();
        match role {
            LayerRole::Qkv if is_plain => gemm(model.projections(tp).next()?.matrix, tokens),
            LayerRole::Output if is_plain => gemm(model.projections(tp).last()?.matrix, tokens),
            LayerRole::GateUp if model.dense_layers() > 0 => gemm(model.feed_forward(model.ffn, tp).up, tokens),
            LayerRole::Down if model.dense_layers() > 0 => gemm(model.feed_forward(model.ffn, tp).down, tokens),
            LayerRole::Router => gemm(Matrix::new(model.hidden, model.moe?.experts), tokens),
            LayerRole::Experts if !self.has_foreign_tokens => {
                self.experts(model, tp, tokens, self.widths(role, kernel, model)?)
            }
            // Engines compute logits only for each request's last token.
            LayerRole::Head => {
                gemm(Matrix::new(model.hidden, f64::from(model.vocabulary) / f64::from(tp)), workload.requests?.into())
            }
            LayerRole::Attention if model.recurrent.is_none() && model.indexer.is_none() => {
                self.attention(model, tp, workload)
            }
            _ => None,
        }
    }

    /// The kernel's name goes before what is known of the model, since checkpoints leave some matrices wide.
    fn widths(&self, role: LayerRole, kernel: &str, model: &Model) -> Option<Widths> {
        let named = GemmName::read(kernel).operands;
        let of_model = |format| match role {
            LayerRole::Head | LayerRole::Router => NumberFormat::Bf16,
            LayerRole::Experts => format,
            _ => model.format_outside_experts(format),
        };
        let format = match (named, self.weights) {
            (_, Some(Known { value, source: Provenance::User })) => of_model(value),
            (Some(operands @ (Operands::Fp32 | Operands::Tf32)), _) => {
                return Some(Widths { operands, weight_bytes: FP32_BYTES, activation_bytes: FP32_BYTES });
            }
            (Some(Operands::Tensor(format)), _) => format,
            (Some(Operands::Packed), weights) => weights.filter(|weights| weights.value != NumberFormat::Bf16)?.value,
            (None, weights) => of_model(weights?.value),
        };
        Some(Widths {
            operands: if named == Some(Operands::Packed) { Operands::Packed } else { Operands::Tensor(format) },
            weight_bytes: format.size().0,
            activation_bytes: NumberFormat::Bf16.size().0,
        })
    }

    fn gemm(&self, matrix: Matrix, rows: f64, widths: Widths) -> Cost {
        let stored_bytes = matrix.size() * widths.weight_bytes;
        Cost {
            flops: 2.0 * rows * matrix.size(),
            bytes: stored_bytes + rows * (matrix.inputs + matrix.outputs) * widths.activation_bytes,
            stored_bytes,
            peak_flops_per_s: self.ceilings.peak(widths.operands).map(|peak| peak.0),
            is_expected: false,
        }
    }

    /// Each token is taken to choose its experts evenly and by itself. A GPU holds its share of all experts' weights,
    /// whether each expert is split or the experts are dealt out.
    fn experts(&self, model: &Model, tp: u32, tokens: f64, widths: Widths) -> Option<Cost> {
        let moe = model.moe?;
        let experts = f64::from(moe.experts);
        let used = experts * (1.0 - (1.0 - f64::from(moe.active) / experts).powf(tokens));
        let pair = model.feed_forward(moe.ffn, tp);
        let [up, down] = [pair.up, pair.down].map(|matrix| self.gemm(matrix, tokens * f64::from(moe.active), widths));
        let one_expert = up.stored_bytes + down.stored_bytes;
        Some(Cost {
            flops: up.flops + down.flops,
            bytes: used * one_expert + 2.0 * tokens * f64::from(model.hidden) * widths.activation_bytes,
            stored_bytes: used * one_expert,
            is_expected: true,
            ..up
        })
    }

    /// The mean over layers, of which those with a sliding window see only the latest tokens.
    fn attention(&self, model: &Model, tp: u32, workload: &StepLoad) -> Option<Cost> {
        let attended = workload.attended?.value;
        let tokens = f64::from(workload.tokens?.value);
        let requests = workload.requests.map_or(tokens, f64::from);
        let over_layers = |full: f64, each: f64| match model.window {
            Some(window) => {
                let share = f64::from(window.layers) / f64::from(model.layers);
                (1.0 - share) * full + share * full.min(each * f64::from(window.tokens))
            }
            None => full,
        };
        let key_and_value = match model.attention {
            Attention::Grouped { head_size, .. } => 2 * head_size,
            // Decoding works on the compressed cache, where prefill expands it first.
            Attention::Latent { kv_rank, rope_size, .. } if tokens <= requests => 2 * kv_rank + rope_size,
            Attention::Latent { .. } => return None,
        };
        let per_token = f64::from(model.heads) / f64::from(tp) * f64::from(key_and_value);
        let stored_bytes = over_layers(attended.cached_tokens, requests) * model.kv_width(tp) * self.cache.size().0;
        Some(Cost {
            flops: 2.0 * over_layers(attended.pairs, tokens) * per_token,
            bytes: stored_bytes + tokens * per_token * NumberFormat::Bf16.size().0,
            stored_bytes,
            peak_flops_per_s: self.ceilings.peak(Operands::Tensor(self.cache)).map(|peak| peak.0),
            is_expected: false,
        })
    }
}
