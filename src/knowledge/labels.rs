//! Reads the text of ranges: step labels, counters, phase words.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Pattern;
use crate::trace::{Batch, Phase};

#[derive(Clone, Copy)]
pub struct StepLabel {
    pub batch: Batch,
    pub source: LabelSource,
    pub pass: Pass,
}

/// Who writes a label, which says how far it can be trusted to mark one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LabelSource {
    #[default]
    Engine,
    /// A script or the profiler, around a whole iteration, on whichever threads that runs.
    Script,
    /// A bare word such as `decode`, which may stand around one step, a whole loop or a part of a layer.
    Word,
}

/// The part that a label plays in a round of speculative decoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    #[default]
    Whole,
    /// The draft model proposes tokens.
    Propose,
    /// The target model checks them.
    Verify,
    /// The draft model catches up with what the target model computed.
    CatchUp,
    /// The draft model runs, to propose or to catch up.
    Draft,
}

#[derive(Deserialize)]
struct Table {
    label: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    /// Text that the label must hold. It is cheaper to look for than the pattern.
    marker: String,
    pattern: Pattern,
    phase: Option<Phase>,
    #[serde(default)]
    source: LabelSource,
    #[serde(default)]
    pass: Pass,
    #[cfg(test)]
    examples: Vec<tests::Example>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| super::table(include_str!("data/steps.toml")));

/// No label of a script is longer, and every longer label of an engine holds a number.
const LONGEST_PLAIN_LABEL: usize = 32;

/// What a label says of its step, if it is a step's.
pub fn step(label: &str) -> Option<StepLabel> {
    step_or_word(label).filter(|read| read.source != LabelSource::Word)
}

/// The same, and also for a bare word that may or may not mark a step.
pub fn step_or_word(label: &str) -> Option<StepLabel> {
    // This spares most other labels the patterns.
    let is_short = label.len() <= LONGEST_PLAIN_LABEL;
    if !is_short && !label.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let may_match = |row: &&Row| (is_short || row.source == LabelSource::Engine) && label.contains(&row.marker);
    let mut rows = TABLE.label.iter().filter(may_match);
    let (row, found) = rows.find_map(|row| Some((row, row.pattern.0.captures(label)?)))?;
    let number = |group| found.name(group).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let sum = |groups: &[&'static str]| groups.iter().filter_map(|group| number(group)).reduce(u32::saturating_add);
    let prefill = number("prefill").unwrap_or(0) > 0;
    let decode = number("decode").unwrap_or(0) > 0;
    let phase = row.phase.unwrap_or(match (prefill, decode) {
        (true, true) => Phase::Mixed,
        (true, false) => Phase::Prefill,
        (false, true) => Phase::Decode,
        (false, false) => Phase::Unknown,
    });
    let tokens_known = !prefill || number("prefill_tokens").is_some();
    let batch = Batch {
        phase,
        batch_size: sum(&["prefill", "decode", "requests", "more_requests"]),
        tokens: if tokens_known { sum(&["prefill_tokens", "decode_tokens"]) } else { None },
    };
    Some(StepLabel { batch, source: row.source, pass: row.pass })
}

/// Drops the `, seq = 5, op_id = 7` that PyTorch appends to NVTX labels, which would make millions of them unique.
pub fn without_ids(label: &str) -> Cow<'_, str> {
    // Searching for one byte costs far less than for several, and this runs on every range.
    if !label.as_bytes().contains(&b'=') {
        return label.into();
    }
    let mut fields = label.split(',');
    let name = Cow::from(fields.next().unwrap_or(label));
    let kept = fields.take_while(|field| !field.starts_with(" input_op_ids = ")).filter(|field| !is_id_field(field));
    kept.fold(name, |text, field| text + "," + field)
}

fn is_id_field(field: &str) -> bool {
    let Some((key, value)) = field.split_once('=') else { return false };
    let Some(value) = value.strip_prefix(' ') else { return false };
    let is_number = value.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    is_number && (key.ends_with("id ") || key.ends_with("seq "))
}

/// The name under which a range is totalled: `iter_12` and `iter_13` are both `iter_#`.
pub fn grouped(label: &str) -> Cow<'_, str> {
    const COUNTED: [&str; 9] = ["step", "iter", "iteration", "epoch", "request", "req", "token", "id", "seq"];
    let mut text = String::new();
    let mut rest = label;
    while let Some(start) = rest.find(|letter: char| letter.is_ascii_digit()) {
        let end =
            rest[start..].find(|letter: char| !letter.is_ascii_digit()).map_or(rest.len(), |length| start + length);
        let before = rest[..start].trim_end_matches([' ', '_', '#', ':', '-', '=', '[', '(']);
        let is_counter = words(before).last().is_some_and(|word| COUNTED.contains(&word.as_str()));
        if is_counter {
            text.push_str(rest[..start].trim_end_matches('#'));
            text.push('#');
        } else {
            text.push_str(&rest[..end]);
        }
        rest = &rest[end..];
    }
    if text.is_empty() { label.into() } else { (text + rest).into() }
}

/// Lower-case words, split at punctuation and at capitals.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for letter in text.chars() {
        let continues = previous.is_alphabetic() && !(previous.is_lowercase() && letter.is_uppercase());
        if letter.is_alphabetic() {
            match words.last_mut() {
                Some(word) if continues => word.push(letter.to_ascii_lowercase()),
                _ => words.push(letter.to_ascii_lowercase().into()),
            }
        }
        previous = letter;
    }
    words
}

/// The serving phase that a range's name speaks of. Only whole words count: `DecoderLayer` is no decode.
pub fn phase_word(label: &str) -> Option<&'static str> {
    if let Some(step) = step(label)
        && step.batch.phase != Phase::Unknown
    {
        return Some(step.batch.phase.name());
    }
    let words = words(label);
    let has = |choices: &[&str]| words.iter().any(|word| choices.contains(&word.as_str()));
    if has(&["sample", "sampling", "sampler"]) {
        Some("sampling")
    } else if has(&["prefill"]) {
        Some("prefill")
    } else if has(&["decode", "decoding"]) {
        Some("decode")
    } else {
        None
    }
}

/// A Python frame without its folders. Any other label stays as it is.
pub fn short_frame(label: &str) -> &str {
    label.find(".py(").and_then(|end| label[..end].rfind('/')).map_or(label, |slash| &label[slash + 1..])
}

/// Whether a Python frame is a line that someone could change, rather than the plumbing below it.
pub fn is_own_code(frame: &str) -> bool {
    const PLUMBING: [&str; 8] =
        ["torch/", "triton/", "flashinfer/", "aiter/", "nvtx/", "tvm_ffi/", "contextlib.py", "functools.py"];
    frame.contains(".py(") && !PLUMBING.iter().any(|start| frame.trim_start_matches("…/").starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    pub struct Example {
        label: String,
        #[serde(flatten)]
        batch: Batch,
    }

    #[test]
    fn every_step_label_reads_as_its_example_says() {
        for row in &TABLE.label {
            for example in &row.examples {
                assert!(row.pattern.0.is_match(&example.label), "{}", example.label);
                let read = step_or_word(&example.label).unwrap();
                assert_eq!(
                    (read.batch, read.source, read.pass),
                    (example.batch, row.source, row.pass),
                    "{}",
                    example.label
                );
            }
        }
        for label in ["Optimizer.step#SGD.step", "DecoderLayer_3", "decoder_3", "decode_layer_3", "DECODE_LOOP_BODY"] {
            assert!(step_or_word(label).is_none(), "{label}");
        }
        assert!(step("decode").is_none());
    }

    #[test]
    fn counters_are_grouped_away_and_sizes_are_not() {
        assert_eq!(without_ids("aten::to, seq = 46241, op_id = 993862"), "aten::to");
        assert_eq!(
            without_ids("aten::mm, op_id = 3, sizes = [[2, 4]], input_op_ids = [(1,0)]"),
            "aten::mm, sizes = [[2, 4]]"
        );
        assert_eq!(grouped("ProfilerStep#4"), "ProfilerStep#");
        assert_eq!(
            grouped("[Executor] _forward_step 7: 1 ctx reqs, 3 gen reqs"),
            "[Executor] _forward_step #: 1 ctx reqs, 3 gen reqs"
        );
        for label in ["step[DECODE bs=16]", "layer_3", "grid 4"] {
            assert_eq!(grouped(label), label);
        }
    }

    #[test]
    fn phase_words_are_whole_words() {
        assert_eq!(phase_word("sample_tokens"), Some("sampling"));
        assert_eq!(phase_word("runDecodeStep"), Some("decode"));
        assert_eq!(phase_word("execute_context_0(0)_generation_4(4)"), Some("decode"));
        for label in ["tokenize", "DecoderLayer", "cuda context init"] {
            assert_eq!(phase_word(label), None, "{label}");
        }
    }
}
