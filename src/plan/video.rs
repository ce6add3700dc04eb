//! Video diffusion transformers: a second list of operators for the same roofline. The text encoder and the VAE are
//! left out.

use std::ops::Range;

use serde::Deserialize;

use super::constants::Constant;
use super::fitted::Preset;
use super::step::{ACTIVATION_SIZE, Exchange, Memory, Operator, Pricer, total_time};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Matrix;
use crate::knowledge::models::video::{VideoDesign, VideoModel};
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::{Flops, Seconds};
use crate::trace::Category;

/// The VAE shrinks each side by 8 and time by 4, and a patch of 2 by 2 latents is one token.
const PIXELS_PER_TOKEN_SIDE: f64 = 16.0;
const FRAMES_PER_LATENT: f64 = 4.0;
const LATENT_VALUES_PER_TOKEN: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guidance {
    Off,
    /// The passes with and without the prompt run as one batch.
    Batched,
    /// Each of the two passes has a group of GPUs to itself.
    Parallel,
}

/// Inside `steps`, only every `interval`-th step runs `blocks`. The others add a saved residual.
#[derive(Clone, Debug, Default)]
pub struct StepCache {
    pub interval: u32,
    pub steps: Range<u32>,
    pub blocks: Range<u32>,
}

/// The engine sets only a kernel's fixed cost, which is nothing beside kernels this large.
pub fn pricer(device: &Device) -> Pricer<'_> {
    Pricer::new(device, Engine::Trtllm, Preset::Serving.constants())
}

#[derive(Clone, Debug)]
pub struct Video {
    pub model: VideoModel,
    pub batch: f64,
    pub width: f64,
    pub height: f64,
    pub frames: f64,
    pub prompt_tokens: f64,
    pub steps: u32,
    pub format: NumberFormat,
    pub attention_format: NumberFormat,
    /// The GPUs that the tokens of a sequence are split over.
    pub ulysses: u32,
    pub guidance: Guidance,
    pub cache: StepCache,
}

impl Video {
    /// The video that MLPerf asks for.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn benchmark(format: NumberFormat, ulysses: u32) -> Self {
        Self {
            model: crate::knowledge::models::video::WAN_2_2,
            batch: 1.0,
            width: 1280.0,
            height: 720.0,
            frames: 81.0,
            prompt_tokens: 512.0,
            steps: 20,
            format,
            attention_format: format,
            ulysses,
            guidance: Guidance::Batched,
            cache: StepCache::default(),
        }
    }

    pub fn tokens(&self) -> f64 {
        let latent_frames = ((self.frames - 1.0) / FRAMES_PER_LATENT).floor() + 1.0;
        latent_frames * (self.width / PIXELS_PER_TOKEN_SIDE).ceil() * (self.height / PIXELS_PER_TOKEN_SIDE).ceil()
    }

    pub fn gpus(&self) -> u32 {
        self.ulysses * if self.guidance == Guidance::Parallel { 2 } else { 1 }
    }

    /// The sequences that each GPU has a part of.
    fn sequences(&self) -> f64 {
        self.batch * if self.guidance == Guidance::Batched { 2.0 } else { 1.0 }
    }

    /// The tokens that attend to each other.
    fn sequence_length(&self) -> f64 {
        match self.model.design {
            VideoDesign::CrossAttention { .. } => self.tokens(),
            VideoDesign::Joint { .. } => self.tokens() + self.prompt_tokens,
        }
    }

    /// The tokens that each GPU works on.
    fn rows(&self) -> f64 {
        self.sequences() * self.sequence_length() / f64::from(self.ulysses)
    }

    pub fn cached_steps(&self) -> u32 {
        let window = self.cache.steps.len() as u32;
        window - window.div_ceil(self.cache.interval.max(1))
    }

    fn linear(&self, pricer: &Pricer, name: &'static str, inputs: f64, outputs: f64) -> Operator {
        pricer.matmul(name, self.rows(), Matrix::new(inputs, outputs), self.format)
    }

    fn attention(&self, pricer: &Pricer, name: &'static str, keys: f64) -> Operator {
        let hidden = self.model.hidden();
        let key_rows = self.sequences() * keys / f64::from(self.ulysses);
        let bytes = ACTIVATION_SIZE * 2.0 * hidden * (self.rows() + key_rows);
        let flops = Flops(4.0 * self.rows() * keys * hidden);
        pricer.kernel(name, Category::Attention, self.attention_format, flops, bytes)
    }

    /// The operators of one transformer block.
    fn block(&self, pricer: &Pricer) -> Vec<Operator> {
        let hidden = self.model.hidden();
        let ffn = f64::from(self.model.ffn);
        let rows = self.rows();
        let has_cross_attention = matches!(self.model.design, VideoDesign::CrossAttention { .. });
        let norms = if has_cross_attention { 3.0 } else { 2.0 };
        let mut operators = vec![
            pricer.elementwise("Norm, modulation and residual", Category::Norm, 4.0 * rows * hidden).times(norms),
            self.linear(pricer, "QKV projection", hidden, 3.0 * hidden),
            pricer.elementwise("QK norm and rotary embedding", Category::Rope, 4.0 * rows * hidden),
            self.attention(pricer, "Self-attention", self.sequence_length()),
            self.linear(pricer, "Output projection", hidden, hidden),
            self.linear(pricer, "Up projection", hidden, ffn),
            pricer.elementwise("Activation", Category::Activation, 2.0 * rows * ffn),
            self.linear(pricer, "Down projection", ffn, hidden),
        ];
        if has_cross_attention {
            let prompt_rows = self.sequences() * self.prompt_tokens;
            let key_and_value = Matrix::new(hidden, 2.0 * hidden);
            operators.extend([
                self.linear(pricer, "Cross-attention, query and output", hidden, hidden).times(2.0),
                pricer.matmul("Cross-attention, key and value", prompt_rows, key_and_value, self.format),
                self.attention(pricer, "Cross-attention", self.prompt_tokens),
            ]);
        }
        if self.ulysses > 1 {
            // Queries, keys and values are exchanged before attention, and its output after.
            let size = ACTIVATION_SIZE * rows * hidden;
            operators.push(pricer.collective("Ulysses all-to-all", Exchange::AllToAll, self.ulysses, size).times(4.0));
        }
        operators
    }

    /// The operators of one denoising step, on one GPU.
    pub fn operators(&self, pricer: &Pricer, is_cached: bool) -> Vec<Operator> {
        let hidden = self.model.hidden();
        let skipped_blocks = if is_cached { self.cache.blocks.len() as f64 } else { 0.0 };
        let blocks = f64::from(self.model.blocks) - skipped_blocks;
        let ends = self.linear(pricer, "Patch embedding and output", LATENT_VALUES_PER_TOKEN, hidden).times(2.0);
        let mut operators = vec![ends];
        if blocks > 0.0 {
            operators.extend(self.block(pricer).into_iter().map(|operator| operator.times(blocks)));
        }
        if is_cached {
            operators.push(pricer.elementwise("Cached residual", Category::Glue, 3.0 * self.rows() * hidden));
        }
        if self.gpus() > 1 {
            let size = ACTIVATION_SIZE * self.rows() * LATENT_VALUES_PER_TOKEN * f64::from(self.gpus());
            operators.push(pricer.collective("Latent gather", Exchange::AllGather, self.gpus(), size));
        }
        for operator in &mut operators {
            operator.time = (operator.time * pricer.constants[Constant::VideoTime]).max(operator.floor);
        }
        operators
    }

    pub fn step_time(&self, pricer: &Pricer, is_cached: bool) -> Seconds {
        total_time(&self.operators(pricer, is_cached))
    }

    /// The time of all steps.
    pub fn time(&self, pricer: &Pricer) -> Seconds {
        let cached = f64::from(self.cached_steps());
        self.step_time(pricer, false) * (f64::from(self.steps) - cached) + self.step_time(pricer, true) * cached
    }

    /// Ulysses splits the tokens, and every GPU holds all the weights.
    pub fn memory(&self, device: &Device, reserved: f64) -> Memory {
        let capacity = device.memory();
        let hidden = self.model.hidden();
        let per_channel = ACTIVATION_SIZE * self.sequences() * self.tokens() / f64::from(self.ulysses);
        Memory {
            capacity,
            weights: self.format.size() * self.model.parameters(),
            cache: per_channel * if self.cached_steps() > 0 { hidden } else { 0.0 },
            activations: per_channel * (4.0 * hidden + 2.0 * f64::from(self.model.ffn)),
            reserved: capacity * reserved,
        }
    }
}
