//! Picks the changes to recommend: the detected engine's own flags, and none that is already in use.

use std::sync::LazyLock;

use serde::Deserialize;

use super::engines::Engine;

/// Something that the trace shows, on which advice depends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Allreduce,
    Attention,
    BetweenSteps,
    CommandUnknown,
    Gemm,
    Moe,
    NoGraphs,
    NoMixedSteps,
    /// No step was launched before the one ahead of it had finished.
    NoOverlap,
    NotCompiled,
    NotPrefill,
    Pageable,
    PlainNccl,
    Prefill,
    PythonStacks,
    RanksWait,
    UnfusedAllreduce,
    Untraced,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Audience {
    None,
    #[serde(untagged)]
    Users(Engine),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    finding: String,
    engine: Option<Audience>,
    #[serde(default)]
    when: Vec<Fact>,
    if_flag: Option<String>,
    #[serde(default)]
    unless_flags: Vec<String>,
    /// A numeric setting that the text says to move; its present value is added when the command has one.
    flag: Option<String>,
    text: String,
}

#[derive(Deserialize)]
struct Table {
    as_of: String,
    advice: Vec<Row>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| super::table(include_str!("data/advice.toml")));

/// The month in which the flags were current.
pub fn as_of() -> &'static str {
    &TABLE.as_of
}

pub struct Adviser {
    pub engine: Option<Engine>,
    words: Vec<String>,
}

impl Adviser {
    pub fn new<'a>(engine: Option<Engine>, command: impl Iterator<Item = &'a String>) -> Self {
        // A command run through `bash -c` arrives as one argument.
        let words = command.flat_map(|word| word.split([' ', '=', '\n'])).filter(|word| !word.is_empty());
        Self { engine, words: words.map(|word| word.replace('_', "-")).collect() }
    }

    /// Whether the engine's own flags are visible, rather than only a wrapper script's name.
    pub fn knows_command(&self) -> bool {
        self.words.iter().any(|word| word.starts_with("--"))
    }

    /// For settings inside a JSON argument.
    pub fn mentions(&self, setting: &str) -> bool {
        self.words.iter().any(|word| word.contains(&setting.replace('_', "-")))
    }

    fn position(&self, flag: &str) -> Option<usize> {
        let flag = flag.replace('_', "-");
        self.words.iter().position(|word| *word == flag)
    }

    pub fn advise(&self, finding: &str, facts: &[Fact]) -> Vec<String> {
        let audience = self.engine.map_or(Audience::None, Audience::Users);
        let applies = |row: &&Row| {
            row.finding == finding
                && row.engine.is_none_or(|engine| engine == audience)
                && row.when.iter().all(|fact| facts.contains(fact))
                && row.if_flag.as_ref().is_none_or(|flag| self.position(flag).is_some())
                && row
                    .unless_flags
                    .iter()
                    .all(|flag| self.position(flag).is_none() && (flag.starts_with('-') || !self.mentions(flag)))
        };
        TABLE.advice.iter().filter(applies).map(|row| self.with_value(row)).collect()
    }

    fn with_value(&self, row: &Row) -> String {
        let value = row.flag.as_ref().and_then(|flag| self.words.get(self.position(flag)? + 1)?.parse::<i64>().ok());
        value.map_or_else(|| row.text.clone(), |value| format!("{} It is {value} now.", row.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::RULES;

    fn adviser(engine: Option<Engine>, command: &str) -> Adviser {
        Adviser::new(engine, [command.to_owned()].iter())
    }

    #[test]
    fn every_rule_has_advice_for_every_engine() {
        for engine in Engine::ALL.map(Some).into_iter().chain([None]) {
            for rule in RULES {
                assert!(!adviser(engine, "").advise(rule.id, &[Fact::NotPrefill]).is_empty(), "{} {engine:?}", rule.id);
            }
        }
        assert!(TABLE.advice.iter().all(|row| RULES.iter().any(|rule| rule.id == row.finding)));
    }

    #[test]
    fn a_flag_in_use_is_not_recommended() {
        let advice = |command| adviser(Some(Engine::Sglang), command).advise("late-rank", &[Fact::Moe]).concat();
        assert!(advice("sglang.launch_server --tp 8").contains("--enable-eplb"));
        assert!(!advice("sglang.launch_server --enable_eplb").contains("--enable-eplb"));
    }

    #[test]
    fn a_setting_to_move_is_given_with_its_value() {
        let advice =
            adviser(Some(Engine::Vllm), "vllm serve m --max-num-batched-tokens=8192").advise("prefill-stall", &[]);
        assert!(advice[0].ends_with("It is 8192 now."));
    }
}
