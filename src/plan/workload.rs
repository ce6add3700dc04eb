//! The requests that a replica serves.

use super::step::StepBatch;

const USUAL_TOKEN_BUDGET: f64 = 8192.0;
const USUAL_RESERVE: f64 = 0.1;
/// The share of memory that benchmarks leave to the runtime.
#[cfg(not(target_arch = "wasm32"))]
pub const LEAN_RESERVE: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The tokens of a prompt, with those of its images.
    pub input: f64,
    pub output: f64,
    pub images: f64,
    pub tokens_per_image: f64,
    /// The share of a prompt that the prefix cache holds.
    pub prefix_hit: f64,
    /// The speculative tokens that each decode step checks.
    pub drafts: f64,
    /// The chance that a draft token is kept, if those before it were.
    pub acceptance: f64,
    /// The most tokens in one step.
    pub token_budget: f64,
    /// The share of each GPU's memory that is kept for the runtime.
    pub reserved: f64,
}

impl Workload {
    /// Text alone, with no prefix cache and no speculation.
    pub fn plain(input: f64, output: f64) -> Self {
        Self {
            input,
            output,
            token_budget: USUAL_TOKEN_BUDGET,
            reserved: USUAL_RESERVE,
            images: 0.0,
            tokens_per_image: 0.0,
            prefix_hit: 0.0,
            drafts: 0.0,
            acceptance: 0.0,
        }
    }

    /// The tokens of a prompt that must be computed. The last one always is, for its logits.
    pub fn uncached(&self) -> f64 {
        (self.input - (self.input * self.prefix_hit).floor()).max(1.0)
    }

    /// The mean number of tokens that a request gains in a decode step.
    pub fn tokens_per_step(&self) -> f64 {
        (0..=self.drafts as i32).map(|position| self.acceptance.powi(position)).sum()
    }

    /// The output tokens after the first, which the prefill gives.
    pub fn decoded(&self) -> f64 {
        (self.output - 1.0).max(1.0)
    }

    pub fn full_length(&self) -> f64 {
        self.input + self.output
    }

    pub fn mean_context(&self) -> f64 {
        self.input + self.output / 2.0
    }

    pub fn batch(&self, decodes: f64, prompt_tokens: f64) -> StepBatch {
        StepBatch {
            decodes,
            decode_context: self.mean_context(),
            drafts: self.drafts,
            prompt_tokens,
            prompt_length: self.input,
            cached_length: self.input - self.uncached(),
            images_per_prompt: self.images,
            tokens_per_image: self.tokens_per_image,
            tokens_of_all_groups: None,
        }
    }
}
