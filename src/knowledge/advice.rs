//! Picks the changes to recommend: the detected engine's own flags, and none that is already in use.

use std::sync::LazyLock;

use serde::Deserialize;

use super::engines::Engine;
use crate::trace::Trace;

/// Something that the trace shows, under the name by which a row's `when` asks for it. Each rule declares its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact(pub &'static str);

/// The facts whose condition is true.
pub fn holding(candidates: impl IntoIterator<Item = (Fact, bool)>) -> Vec<Fact> {
    candidates.into_iter().filter(|(_, holds)| *holds).map(|(fact, _)| fact).collect()
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Audience {
    /// A program that is no known engine.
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
    when: Vec<String>,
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

/// Rows are offered in the order in which they stand. The first file carries the date.
const FILES: [&str; 3] =
    [include_str!("data/advice.toml"), include_str!("data/host_advice.toml"), include_str!("data/rank_advice.toml")];

static TABLE: LazyLock<Table> = LazyLock::new(|| super::table(&FILES.join("\n")));

/// The month in which the flags were current.
pub fn as_of() -> &'static str {
    &TABLE.as_of
}

/// Each row's finding, and the facts that it asks for.
#[cfg(test)]
pub fn conditions() -> impl Iterator<Item = (&'static str, &'static [String])> {
    TABLE.advice.iter().map(|row| (row.finding.as_str(), &row.when[..]))
}

pub struct Adviser {
    pub engine: Option<Engine>,
    /// The profiled command, with `-` for `_`, since engines accept both.
    words: Vec<String>,
}

impl Adviser {
    pub fn of(trace: &Trace, engine: Option<Engine>) -> Self {
        Self::new(engine, trace.files.iter().flat_map(|file| &file.command))
    }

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

    /// An entry of `unless_flags` is a flag, or a setting inside a JSON argument.
    fn is_in_use(&self, flag: &str) -> bool {
        if flag.starts_with('-') { self.position(flag).is_some() } else { self.mentions(flag) }
    }

    pub fn advise(&self, finding: &str, facts: &[Fact]) -> Vec<String> {
        let rows = TABLE.advice.iter().filter(|row| row.finding == finding && self.applies(row, facts));
        rows.map(|row| self.text_of(row)).collect()
    }

    fn applies(&self, row: &Row, facts: &[Fact]) -> bool {
        let audience = self.engine.map_or(Audience::None, Audience::Users);
        row.engine.is_none_or(|engine| engine == audience)
            && row.when.iter().all(|name| facts.iter().any(|Fact(stated)| stated == name))
            && row.if_flag.as_ref().is_none_or(|flag| self.position(flag).is_some())
            && !row.unless_flags.iter().any(|flag| self.is_in_use(flag))
    }

    fn text_of(&self, row: &Row) -> String {
        match row.flag.as_ref().and_then(|flag| self.number_after(flag)) {
            Some(value) => format!("{} It is {value} now.", row.text),
            None => row.text.clone(),
        }
    }

    fn number_after(&self, flag: &str) -> Option<i64> {
        self.words.get(self.position(flag)? + 1)?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adviser(engine: Option<Engine>, command: &str) -> Adviser {
        Adviser::new(engine, [command.to_owned()].iter())
    }

    #[test]
    fn a_flag_in_use_is_not_recommended() {
        let advice = |command| adviser(Some(Engine::Sglang), command).advise("late-rank", &[Fact("moe")]).concat();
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
