//! Video diffusion transformers: a second operator list for the same roofline. The text encoder and the VAE are left out.

use std::ops::Range;

use serde_json::Value;

use super::constants::{Constant, Preset};
use super::step::links::Pattern;
use super::step::memory::Memory;
use super::step::pricing::{Operator, Pricer, VALUE};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Matrix;
use crate::knowledge::models::config::Config;
use crate::knowledge::precision::Format;
use crate::knowledge::units::{Flops, Seconds};
use crate::trace::Category;

/// The VAE shrinks each side by 8 and time by 4, and a patch of 2 by 2 latents is one token.
pub const PIXELS_PER_TOKEN_SIDE: f64 = 16.0;
pub const FRAMES_PER_LATENT: f64 = 4.0;
const LATENT_VALUES_PER_TOKEN: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Design {
    /// Video tokens attend to each other, then to the prompt. Wan 2.2 keeps two such networks, and runs one in a step.
    CrossAttention { networks: u32 },
    /// Video and prompt tokens attend together. The first blocks have separate weights for each.
    Joint { dual_blocks: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VideoModel {
    pub id: &'static str,
    pub name: &'static str,
    pub blocks: u32,
    pub heads: u32,
    pub head_size: u32,
    pub ffn: u32,
    pub design: Design,
}

const fn wan(id: &'static str, name: &'static str, [blocks, heads, ffn, networks]: [u32; 4]) -> VideoModel {
    VideoModel { id, name, blocks, heads, head_size: 128, ffn, design: Design::CrossAttention { networks } }
}

/// The dimensions are those of each publisher's config.json.
pub const VIDEO_MODELS: [VideoModel; 4] = [
    wan("wan2.2-a14b", "Wan 2.2 A14B", [40, 40, 13824, 2]),
    wan("wan2.1-14b", "Wan 2.1 14B", [40, 40, 13824, 1]),
    wan("wan2.1-1.3b", "Wan 2.1 1.3B", [30, 12, 8960, 1]),
    VideoModel {
        id: "hunyuanvideo",
        name: "HunyuanVideo",
        blocks: 60,
        heads: 24,
        head_size: 128,
        ffn: 12288,
        design: Design::Joint { dual_blocks: 20 },
    },
];

impl VideoModel {
    /// None if the file is not of a known video transformer.
    pub fn from_config(value: &Value) -> Option<Result<Self, String>> {
        let config = Config(value);
        let is_wan = match config.text("_class_name") {
            "WanTransformer3DModel" => true,
            "HunyuanVideoTransformer3DModel" => false,
            _ => return None,
        };
        let read = || {
            if config.size(&["out_channels"])? != 16 {
                return Err("its latents do not have the 16 channels of the supported VAEs".into());
            }
            let (heads, head_size) = (config.count(&["num_attention_heads"])?, config.count(&["attention_head_dim"])?);
            let first = config.count(&["num_layers"])?;
            let (blocks, ffn, design) = if is_wan {
                (first, config.size(&["ffn_dim"])?, Design::CrossAttention { networks: 1 })
            } else {
                let ratio = value["mlp_ratio"].as_f64().unwrap_or(4.0).clamp(1.0, 16.0);
                let ffn = (ratio * f64::from(heads * head_size)) as u32;
                (first + config.count(&["num_single_layers"])?, ffn, Design::Joint { dual_blocks: first })
            };
            Ok(Self { id: "config", name: "Your video model", blocks, heads, head_size, ffn, design })
        };
        Some(read())
    }

    fn hidden(&self) -> f64 {
        f64::from(self.heads * self.head_size)
    }

    pub fn parameters(&self) -> f64 {
        let (square, mlp, blocks) =
            (self.hidden().powi(2), 2.0 * self.hidden() * f64::from(self.ffn), f64::from(self.blocks));
        match self.design {
            Design::CrossAttention { networks } => f64::from(networks) * blocks * (8.0 * square + mlp),
            Design::Joint { dual_blocks } => {
                // Each stream of a dual block has six modulation matrices, and a single block has three.
                let dual = f64::from(dual_blocks);
                dual * 2.0 * (10.0 * square + mlp) + (blocks - dual) * (7.0 * square + mlp)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guidance {
    Off,
    /// The passes with and without the prompt run as one batch.
    Batched,
    /// Each runs on its own group of GPUs.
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
    pub format: Format,
    pub attention_format: Format,
    pub ulysses: u32,
    pub guidance: Guidance,
    pub cache: StepCache,
}

impl Video {
    /// MLPerf's: 720 by 1280, 81 frames, and 20 steps with guidance.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn benchmark(format: Format, ulysses: u32) -> Self {
        Self {
            model: VIDEO_MODELS[0],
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

    pub fn cached_steps(&self) -> u32 {
        let window = self.cache.steps.len() as u32;
        window - window.div_ceil(self.cache.interval.max(1))
    }

    /// Of one denoising step, on one GPU.
    pub fn operators(&self, pricer: &Pricer, is_cached: bool) -> Vec<Operator> {
        let (hidden, ffn, ways) = (self.model.hidden(), f64::from(self.model.ffn), f64::from(self.ulysses));
        let is_joint = matches!(self.model.design, Design::Joint { .. });
        let length = self.tokens() + if is_joint { self.prompt_tokens } else { 0.0 };
        let rows = self.sequences() * length / ways;
        let linear =
            |name, inputs: f64, outputs: f64| pricer.matmul(name, rows, Matrix::new(inputs, outputs), self.format);
        let attend = |name, keys: f64| {
            let bytes = VALUE * 2.0 * hidden * (rows + self.sequences() * keys / ways);
            pricer.kernel(name, Category::Attention, self.attention_format, Flops(4.0 * rows * keys * hidden), bytes)
        };
        let mut block = vec![
            pricer
                .elementwise("Norm, modulation and residual", Category::Norm, 4.0 * rows * hidden)
                .times(if is_joint { 2.0 } else { 3.0 }),
            linear("QKV projection", hidden, 3.0 * hidden),
            pricer.elementwise("QK norm and rotary embedding", Category::Rope, 4.0 * rows * hidden),
            attend("Self-attention", length),
            linear("Output projection", hidden, hidden),
            linear("Up projection", hidden, ffn),
            pricer.elementwise("Activation", Category::Activation, 2.0 * rows * ffn),
            linear("Down projection", ffn, hidden),
        ];
        if !is_joint {
            let (prompt_rows, matrix) = (self.sequences() * self.prompt_tokens, Matrix::new(hidden, 2.0 * hidden));
            block.push(linear("Cross-attention, query and output", hidden, hidden).times(2.0));
            block.push(pricer.matmul("Cross-attention, key and value", prompt_rows, matrix, self.format));
            block.push(attend("Cross-attention", self.prompt_tokens));
        }
        if self.ulysses > 1 {
            block.push(
                pricer
                    .collective("Ulysses all-to-all", Pattern::AllToAll, self.ulysses, VALUE * rows * hidden)
                    .times(4.0),
            );
        }
        let blocks = f64::from(self.model.blocks) - if is_cached { self.cache.blocks.len() as f64 } else { 0.0 };
        let mut operators = vec![linear("Patch embedding and output", LATENT_VALUES_PER_TOKEN, hidden).times(2.0)];
        operators.extend(block.into_iter().filter(|_| blocks > 0.0).map(|operator| operator.times(blocks)));
        if is_cached {
            operators.push(pricer.elementwise("Cached residual", Category::Glue, 3.0 * rows * hidden));
        }
        if self.gpus() > 1 {
            let size = VALUE * rows * LATENT_VALUES_PER_TOKEN * f64::from(self.gpus());
            operators.push(pricer.collective("Latent gather", Pattern::AllGather, self.gpus(), size));
        }
        let scale = pricer.constants[Constant::VideoTime];
        operators.into_iter().map(|own| Operator { time: (own.time * scale).max(own.floor), ..own }).collect()
    }

    pub fn step_time(&self, pricer: &Pricer, is_cached: bool) -> Seconds {
        self.operators(pricer, is_cached).iter().map(|operator| operator.time).sum()
    }

    /// Of all steps.
    pub fn time(&self, pricer: &Pricer) -> Seconds {
        let cached = f64::from(self.cached_steps());
        self.step_time(pricer, false) * (f64::from(self.steps) - cached) + self.step_time(pricer, true) * cached
    }

    /// Ulysses splits the tokens, and every GPU holds all the weights.
    pub fn memory(&self, device: &Device, reserved: f64) -> Memory {
        let (capacity, hidden) = (device.memory(), self.model.hidden());
        let column = VALUE * self.sequences() * self.tokens() / f64::from(self.ulysses);
        Memory {
            capacity,
            weights: self.format.size() * self.model.parameters(),
            cache: column * if self.cached_steps() > 0 { hidden } else { 0.0 },
            activations: column * (4.0 * hidden + 2.0 * f64::from(self.model.ffn)),
            reserved: capacity * reserved,
        }
    }
}
