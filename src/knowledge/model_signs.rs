//! Tells a built-in model from a repository's name or a folder's, or from the classes in a trace's frames.

use super::models::Model;
use super::precision::NumberFormat;

/// Words that a name may hold or lack with no change of shape.
const FILLERS: [&str; 5] = ["meta", "instruct", "chat", "hf", "v0.1"];

/// The families of which every published size is built in. With any other, a layer count could name the wrong model.
struct Family {
    /// The start of its classes' names, and the name of its source file.
    class: &'static str,
    file: &'static str,
    id_prefix: &'static str,
    has_experts: bool,
}

/// The first that a trace shows wins, since a later one's code may be borrowed by an earlier one.
const FAMILIES: [Family; 4] = [
    Family { class: "Qwen3Moe", file: "qwen3_moe.py", id_prefix: "qwen3-", has_experts: true },
    Family { class: "GptOss", file: "gpt_oss.py", id_prefix: "gpt-oss-", has_experts: true },
    Family { class: "Mixtral", file: "mixtral.py", id_prefix: "mixtral-", has_experts: true },
    Family { class: "Qwen3Decoder", file: "qwen3.py", id_prefix: "qwen3-", has_experts: false },
];

const FORMATS: [(&str, NumberFormat); 8] = [
    ("fp8", NumberFormat::Fp8),
    ("nvfp4", NumberFormat::Fp4),
    ("fp4", NumberFormat::Fp4),
    ("awq", NumberFormat::W4a16),
    ("w4a16", NumberFormat::W4a16),
    ("int4", NumberFormat::W4a16),
    ("w8a16", NumberFormat::W8a16),
    ("bf16", NumberFormat::Bf16),
];

#[derive(Clone, Copy)]
pub struct NamedModel {
    pub model: &'static Model,
    /// The format that the name adds.
    pub format: Option<NumberFormat>,
    /// Whether the name adds nothing else. Otherwise it may be another model that is only named after this one.
    pub is_exact: bool,
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(['-', '_']).map(str::to_lowercase);
    words.filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str())).collect()
}

/// `path` is a repository, a folder, or a folder of Hugging Face's cache. The longest match wins.
pub fn named_in(path: &str) -> Option<NamedModel> {
    let names = path.split('/').flat_map(|folder| folder.split("--")).map(words);
    let mut best: Option<(usize, NamedModel)> = None;
    for name in names.filter(|name| name.len() > 1) {
        for model in Model::all() {
            let known = words(model.hub.rsplit('/').next().unwrap_or_default());
            let Some(added) = name.strip_prefix(&known[..]) else { continue };
            let format_of = |word: &String| FORMATS.iter().find(|(key, _)| key == word).map(|(_, format)| *format);
            let format = added.iter().find_map(format_of);
            let is_exact = added.iter().all(|word| format_of(word).is_some());
            if best.is_none_or(|(length, _)| length < known.len()) {
                best = Some((known.len(), NamedModel { model, format, is_exact }));
            }
        }
    }
    best.map(|(_, named)| named)
}

/// The models of the family whose code runs in these Python frames.
pub fn family_in<'a>(frames: impl Iterator<Item = &'a str>) -> Vec<&'static Model> {
    let shown_by = |frame: &str| {
        let class = frame.strip_prefix("nn.Module: ").unwrap_or_default();
        let file = frame.split_once("/models/").and_then(|(_, rest)| rest.split_once('(')).map_or("", |(file, _)| file);
        let file = file.rsplit("/modeling_").next().unwrap_or(file);
        FAMILIES.iter().position(|family| class.starts_with(family.class) || file == family.file)
    };
    let Some(family) = frames.filter_map(shown_by).min().map(|index| &FAMILIES[index]) else { return Vec::new() };
    let is_member = |model: &&Model| {
        model.id.starts_with(family.id_prefix) && model.moe.is_some() == family.has_experts && model.vision.is_none()
    };
    Model::all().iter().filter(is_member).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_in_a_repository_or_a_folder() {
        let read = |path| named_in(path).map(|named| (named.model.id.as_str(), named.format, named.is_exact));
        assert_eq!(read("Qwen/Qwen3-8B"), Some(("qwen3-8b", None, true)));
        assert_eq!(
            read("/data/hub/models--Qwen--Qwen3-32B-FP8/snapshots/ab12"),
            Some(("qwen3-32b", Some(NumberFormat::Fp8), true))
        );
        assert_eq!(read("meta-llama/Meta-Llama-3.1-70B-Instruct"), Some(("llama-3.1-70b", None, true)));
        assert_eq!(read("deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"), Some(("deepseek-r1", None, false)));
        assert_eq!(read("Qwen/Qwen3-80B"), None);
        assert_eq!(read("--max-num-seqs"), None);
    }

    #[test]
    fn frames_name_a_family() {
        let ids =
            |frames: &[&str]| -> Vec<_> { family_in(frames.iter().copied()).iter().map(|model| &model.id).collect() };
        assert_eq!(ids(&["vllm/model_executor/models/gpt_oss.py(12): forward"]), ["gpt-oss-20b", "gpt-oss-120b"]);
        assert_eq!(ids(&["nn.Module: MixtralDecoderLayer_3"]), ["mixtral-8x7b", "mixtral-8x22b"]);
        assert!(ids(&["vllm/model_executor/models/llama.py(12): forward", "nn.Module: Linear_1"]).is_empty());
    }
}
