//! What the code around a launch says about its kernel: an operator, a module, a Python function or a range.
//!
//! A library's generic kernels serve any purpose. The same multiplication is part of a norm, of RoPE or of the sampler,
//! and only its caller tells which.

use std::sync::LazyLock;

use serde::Deserialize;

use super::kernels::Needle;
use super::labels::short_frame;
use super::operators::{self, OperatorKind};
use crate::trace::Category;

/// A longer label is prose or data, and no name of a function.
const LONGEST_NAME: usize = 200;

#[derive(Deserialize)]
struct Table {
    context: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    category: Category,
    words: Vec<Needle>,
    #[serde(default)]
    files: Vec<Needle>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| super::table(include_str!("data/context.toml")));

/// What some code is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Purpose {
    pub category: Category,
    /// An operator does one thing. A module or a function may do much else around it.
    pub is_operator: bool,
}

/// What a kernel's name leaves open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generic {
    Softmax,
    /// It sorts, or picks the largest values.
    Selection,
    Plain,
    /// No rule knows the name.
    Unknown,
}

impl Generic {
    /// `category` is the one that the name gives.
    pub fn of(kernel: &str, category: Category) -> Option<Self> {
        let has = |parts: &[&str]| parts.iter().any(|part| kernel.contains(part));
        match category {
            Category::Other => Some(Self::Unknown),
            Category::Glue if has(&["SoftMax", "softmax", "soft_max"]) => Some(Self::Softmax),
            Category::Glue if has(&["Sort", "sort", "topk"]) => Some(Self::Selection),
            Category::Glue => Some(Self::Plain),
            _ => None,
        }
    }
}

impl Purpose {
    /// Whether it is a small part of a model. Code that launches whole layers is none, whatever its name.
    pub fn is_light(self) -> bool {
        !matches!(self.category, Category::Gemm | Category::Attention | Category::Moe)
    }

    /// Whether a generic kernel takes this category. The copies and casts around attention or a GEMM stay glue.
    pub fn claims(self, kernel: Generic) -> bool {
        match kernel {
            _ if self.is_light() => true,
            Generic::Softmax => self.category != Category::Gemm,
            Generic::Selection => self.category == Category::Moe,
            Generic::Unknown => self.is_operator,
            Generic::Plain => false,
        }
    }
}

/// The class in a frame such as `nn.Module: Qwen3DecoderLayer_35`, whose number tells the instances apart.
pub fn module_class(frame: &str) -> Option<&str> {
    let instance = frame.strip_prefix("nn.Module: ")?;
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    Some(instance.rsplit_once('_').filter(|(_, number)| is_number(number)).map_or(instance, |(class, _)| class))
}

pub fn purpose(label: &str) -> Option<Purpose> {
    // Under `emit_nvtx`, an operator's sizes follow its name.
    let label = label.split_once(", ").map_or(label, |(name, _)| name);
    if label.len() > LONGEST_NAME {
        return None;
    }
    let of_code = |category| Purpose { category, is_operator: false };
    if let Some((file, function)) = short_frame(label).split_once(".py(") {
        let by_file = || TABLE.context.iter().find(|rule| rule.files.iter().any(|known| file.ends_with(&known.text)));
        return by_words(function).or_else(|| Some(by_file()?.category)).map(of_code);
    }
    let is_operator = label.contains("::") && !label.contains(' ');
    if !is_operator {
        return by_words(module_class(label).unwrap_or(label)).map(of_code);
    }
    let category = match operators::kind(label) {
        OperatorKind::Gemm | OperatorKind::Convolution => Category::Gemm,
        OperatorKind::Attention => Category::Attention,
        OperatorKind::Traffic | OperatorKind::Collective | OperatorKind::Unknown => by_words(label)?,
    };
    Some(Purpose { category, is_operator })
}

fn by_words(name: &str) -> Option<Category> {
    let words = spaced_words(name);
    let rule = TABLE.context.iter().find(|rule| rule.words.iter().any(|known| words.contains(&known.text)))?;
    Some(rule.category)
}

/// In lower case, with a space before and after each word: `Qwen2RotaryEmbedding` is ` qwen rotary embedding `.
fn spaced_words(name: &str) -> String {
    let mut words = String::from(" ");
    let mut previous = ' ';
    let mut letters = name.chars().chain([' ']).peekable();
    while let Some(letter) = letters.next() {
        // The last of several capitals begins a word too, as in `RMSNorm`.
        let is_by_small_letter = previous.is_ascii_lowercase() || letters.peek().is_some_and(char::is_ascii_lowercase);
        let ends_word = !letter.is_ascii_alphabetic() || (letter.is_ascii_uppercase() && is_by_small_letter);
        if ends_word && !words.ends_with(' ') {
            words.push(' ');
        }
        if letter.is_ascii_alphabetic() {
            words.push(letter.to_ascii_lowercase());
        }
        previous = letter;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_catches_its_example() {
        for rule in &TABLE.context {
            for Needle { text, example } in rule.words.iter().chain(&rule.files) {
                assert!(spaced_words(example).contains(text) || example.contains(&format!("{text}.py")), "{text}");
                assert_eq!(purpose(example).map(|purpose| purpose.category), Some(rule.category), "{example}");
            }
        }
    }

    #[test]
    fn only_whole_words_of_the_function_count() {
        let labels = [
            "aten::normal_",
            "aten::upsample_nearest2d",
            "torch/cuda/__init__.py(560): get_device_properties",
            "torch/nn/utils/clip_grad.py(20): clip_grad_norm_",
            "transformers/models/qwen2_moe/modeling_qwen2_moe.py(90): forward",
        ];
        for label in labels {
            assert_eq!(purpose(label), None, "{label}");
        }
    }
}
