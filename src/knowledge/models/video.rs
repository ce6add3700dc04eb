//! The shapes of video diffusion transformers.

use serde_json::Value;

use super::fields::ConfigFields;

/// The latents of both supported VAEs have this many channels.
const LATENT_CHANNELS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VideoDesign {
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
    pub design: VideoDesign,
}

const WAN_2_1: VideoModel = VideoModel {
    id: "wan2.1-14b",
    name: "Wan 2.1 14B",
    blocks: 40,
    heads: 40,
    head_size: 128,
    ffn: 13824,
    design: VideoDesign::CrossAttention { networks: 1 },
};

pub const WAN_2_2: VideoModel = VideoModel {
    id: "wan2.2-a14b",
    name: "Wan 2.2 A14B",
    design: VideoDesign::CrossAttention { networks: 2 },
    ..WAN_2_1
};

/// The dimensions are those of each publisher's config.json.
pub const VIDEO_MODELS: [VideoModel; 4] = [
    WAN_2_2,
    WAN_2_1,
    VideoModel { id: "wan2.1-1.3b", name: "Wan 2.1 1.3B", blocks: 30, heads: 12, ffn: 8960, ..WAN_2_1 },
    VideoModel {
        id: "hunyuanvideo",
        name: "HunyuanVideo",
        blocks: 60,
        heads: 24,
        head_size: 128,
        ffn: 12288,
        design: VideoDesign::Joint { dual_blocks: 20 },
    },
];

#[derive(Clone, Copy)]
enum Family {
    Wan,
    Hunyuan,
}

impl VideoModel {
    /// Returns `None` if the config is not that of a known video transformer.
    pub fn from_config(json: &Value) -> Option<Result<Self, String>> {
        let config = ConfigFields(json);
        let family = match config.text("_class_name") {
            "WanTransformer3DModel" => Family::Wan,
            "HunyuanVideoTransformer3DModel" => Family::Hunyuan,
            _ => return None,
        };
        Some(Self::read(config, family))
    }

    fn read(config: ConfigFields, family: Family) -> Result<Self, String> {
        if config.size(&["out_channels"])? != LATENT_CHANNELS {
            return Err(format!("its latents do not have the {LATENT_CHANNELS} channels of the supported VAEs"));
        }
        let heads = config.count(&["num_attention_heads"])?;
        let head_size = config.count(&["attention_head_dim"])?;
        let layers = config.count(&["num_layers"])?;
        let common = Self { id: "config", name: "Your video model", heads, head_size, ..WAN_2_1 };
        Ok(match family {
            Family::Wan => Self { blocks: layers, ffn: config.size(&["ffn_dim"])?, ..common },
            Family::Hunyuan => {
                let mlp_ratio = config.get("mlp_ratio").as_f64().unwrap_or(4.0).clamp(1.0, 16.0);
                Self {
                    blocks: layers + config.count(&["num_single_layers"])?,
                    ffn: (mlp_ratio * common.hidden()) as u32,
                    design: VideoDesign::Joint { dual_blocks: layers },
                    ..common
                }
            }
        })
    }

    /// A config describes one network, and does not say whether the pipeline has a second.
    pub fn with_networks(self, networks: u32) -> Self {
        match self.design {
            VideoDesign::CrossAttention { .. } => Self { design: VideoDesign::CrossAttention { networks }, ..self },
            VideoDesign::Joint { .. } => self,
        }
    }

    pub fn hidden(&self) -> f64 {
        f64::from(self.heads * self.head_size)
    }

    pub fn parameters(&self) -> f64 {
        let square = self.hidden().powi(2);
        let mlp = 2.0 * self.hidden() * f64::from(self.ffn);
        let blocks = f64::from(self.blocks);
        match self.design {
            // Self-attention and cross-attention have four square matrices each.
            VideoDesign::CrossAttention { networks } => f64::from(networks) * blocks * (8.0 * square + mlp),
            VideoDesign::Joint { dual_blocks } => {
                // Beside those four, each stream of a dual block has six for modulation, and a single block has three.
                let dual = f64::from(dual_blocks);
                dual * 2.0 * (10.0 * square + mlp) + (blocks - dual) * (7.0 * square + mlp)
            }
        }
    }
}
