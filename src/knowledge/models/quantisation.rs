//! The number formats of a checkpoint, from its `quantization_config` or from NVIDIA's `hf_quant_config.json`.

use serde_json::{Value, json};

use super::fields::ConfigFields;
use crate::knowledge::precision::NumberFormat;
use crate::text::quoted;

/// Each tool has its own name for the list of modules that it left in 16 bits.
const EXCLUSION_KEYS: [&str; 4] = ["ignore", "exclude_modules", "modules_to_not_convert", "ignored_layers"];
/// A link keeps only what was concluded, under this key, because the lists of modules are too long for it.
const SUMMARY_KEY: &str = "formats";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quantisation {
    pub weights: NumberFormat,
    /// This is set where the checkpoint keeps its attention wider than its feed-forward layers.
    pub attention: Option<NumberFormat>,
    /// The checkpoint has scales for an FP8 cache, which makes engines use one.
    pub has_fp8_cache: bool,
}

/// Modules that are quantised alike.
struct ModuleGroup<'a> {
    format: NumberFormat,
    modules: Vec<&'a str>,
}

impl Quantisation {
    /// The error is a clause that says what is wrong.
    pub fn read(json: &Value, layers: u32) -> Result<Self, String> {
        if let Some(summary) = json.get(SUMMARY_KEY).map(ConfigFields) {
            let format = |key| NumberFormat::from_key(summary.text(key));
            let weights = format("weights").ok_or("its formats were edited")?;
            return Ok(Self { weights, attention: format("attention"), has_fp8_cache: false });
        }
        let mut groups = module_groups(json)?;
        groups.sort_by(|a, b| a.format.size().0.total_cmp(&b.format.size().0));
        let mut formats = match &groups[..] {
            [narrow, .., wide] if narrow.format != wide.format => Self::of_mixed(&groups, narrow.format, wide.format)?,
            [only, ..] => Self { weights: only.format, ..Self::default() },
            [] => Self { weights: format_of_method(json)?, ..Self::default() },
        };
        if leaves_out_attention(json, layers) {
            formats.attention = Some(NumberFormat::Bf16);
        }
        let scheme = &json["kv_cache_scheme"];
        formats.has_fp8_cache = scheme["num_bits"] == 8 || scheme == "FP8" || json["kv_cache_quant_algo"] == "FP8";
        Ok(formats)
    }

    /// The one mixture that can be priced has narrow feed-forward layers, and wider attention.
    fn of_mixed(groups: &[ModuleGroup], narrow: NumberFormat, wide: NumberFormat) -> Result<Self, String> {
        let is_in_place = |group: &ModuleGroup| {
            let is_attention = |module: &&str| module.contains("attn");
            if group.format == narrow {
                !group.modules.iter().any(is_attention)
            } else {
                group.format == wide && group.modules.iter().all(is_attention)
            }
        };
        if !groups.iter().all(is_in_place) {
            return Err(format!("its mixture of {} and {} layers is not supported", narrow.name(), wide.name()));
        }
        Ok(Self { weights: narrow, attention: Some(wide), has_fp8_cache: false })
    }

    /// A `quantization_config` that `read` takes the same weight formats from.
    pub fn summary(self) -> Value {
        json!({ SUMMARY_KEY: { "weights": self.weights.key(), "attention": self.attention.map(NumberFormat::key) } })
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// NVIDIA's mixed checkpoints list each module, and compressed-tensors lists groups of them.
fn module_groups(json: &Value) -> Result<Vec<ModuleGroup<'_>>, String> {
    let mut groups = Vec::new();
    for (module, settings) in json["quantized_layers"].as_object().into_iter().flatten() {
        groups.push(ModuleGroup { format: format_of_method(settings)?, modules: vec![module] });
    }
    if groups.is_empty() {
        for group in json["config_groups"].as_object().into_iter().flat_map(|groups| groups.values()) {
            let format = format_of_group(group).map_or_else(|| format_of_method(json), Ok)?;
            groups.push(ModuleGroup { format, modules: texts(&group["targets"]).collect() });
        }
    }
    Ok(groups)
}

fn format_of_group(group: &Value) -> Option<NumberFormat> {
    let is_float = group["weights"]["type"] == "float";
    let has_narrow_activations = group["input_activations"].is_object();
    match group["weights"]["num_bits"].as_u64()? {
        4 if has_narrow_activations && is_float => Some(NumberFormat::Fp4),
        4 => Some(NumberFormat::W4a16),
        8 if has_narrow_activations && is_float => Some(NumberFormat::Fp8),
        8 if has_narrow_activations => Some(NumberFormat::Int8),
        8 => Some(NumberFormat::W8a16),
        _ => None,
    }
}

fn format_of_method(json: &Value) -> Result<NumberFormat, String> {
    let method = ["quant_algo", "quant_method"].map(|key| ConfigFields(json).text(key)).join(" ").to_lowercase();
    match json["bits"].as_u64() {
        _ if method.contains("w4a16") => Ok(NumberFormat::W4a16),
        _ if method.contains("fp4") => Ok(NumberFormat::Fp4),
        _ if method.contains("fp8") => Ok(NumberFormat::Fp8),
        Some(4) => Ok(NumberFormat::W4a16),
        Some(8) => Ok(NumberFormat::W8a16),
        _ => Err(format!("the quantisation {} is not supported", quoted(method.trim()))),
    }
}

/// Whether the language model's attention is excluded by a pattern, or layer by layer in most of them.
fn leaves_out_attention(json: &Value, layers: u32) -> bool {
    let is_whole_attention = |module: &&str| {
        let is_of_another_network = ["vis", "audio", "mtp"].iter().any(|word| module.contains(word));
        let name = module.trim_end_matches(['.', '*', '$']);
        !is_of_another_network && (name.ends_with("self_attn") || name.ends_with("self_attn.q_proj"))
    };
    let modules: Vec<_> = EXCLUSION_KEYS.iter().flat_map(|key| texts(&json[key])).filter(is_whole_attention).collect();
    let names_no_layer = |module: &&str| !module.contains(|letter: char| letter.is_ascii_digit());
    modules.iter().any(names_no_layer) || 2 * modules.len() > layers as usize
}
