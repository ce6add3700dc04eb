//! Picks the changes to recommend: the flags of the detected engine and version, with a value to try, and none that is
//! already in use.

mod table;
#[cfg(test)]
mod tests;
mod values;

use self::table::{Aim, Audience, Rename, Row, TABLE};
pub use self::values::Goal;
use super::engines::Engine;
use super::engines::server::{ServerState, words_of};
use super::engines::settings::{SettingSource, SettingValue};
use super::hardware::Vendor;
use crate::trace::{Trace, TraceFormat};

/// A row that names one of these is for NVIDIA's GPUs only.
const NVIDIA_TOOLS: [&str; 5] = ["nvidia-smi", "`ncu", "`nsys", "Nsight", "nvidia-cuda-mps"];

/// Something that the trace shows, under the name by which a row's `when` asks for it. Each rule declares its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact(pub &'static str);

/// The facts whose condition is true.
pub fn holding(candidates: impl IntoIterator<Item = (Fact, bool)>) -> Vec<Fact> {
    candidates.into_iter().filter(|(_, holds)| *holds).map(|(fact, _)| fact).collect()
}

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
    pub server: ServerState,
    vendor: Vendor,
    /// The profiled command, with `-` for `_`, since engines accept both.
    words: Vec<String>,
}

/// Which of a renamed flag's spellings the engine takes.
enum Spelling {
    Today,
    Older,
    Unknown,
}

impl Adviser {
    pub fn of(trace: &Trace, engine: Option<Engine>) -> Self {
        let command = trace.files.iter().flat_map(|file| &file.command);
        Self { server: ServerState::of(trace, engine), vendor: vendor_of(trace), ..Self::new(engine, command) }
    }

    pub fn new<'a>(engine: Option<Engine>, command: impl Iterator<Item = &'a String>) -> Self {
        let command = command.map(String::as_str).collect::<Vec<_>>().join(" ");
        let words = words_of(&command).map(|word| word.replace('_', "-")).collect();
        Self { engine, server: ServerState::of_command(&command), vendor: Vendor::Nvidia, words }
    }

    /// Whether the engine's own flags are visible, rather than only a wrapper script's name.
    pub fn knows_command(&self) -> bool {
        self.has_flags() || self.server.has_logged_settings
    }

    fn has_flags(&self) -> bool {
        self.words.iter().any(|word| word.starts_with("--"))
    }

    /// For settings inside a JSON argument.
    pub fn mentions(&self, setting: &str) -> bool {
        self.words.iter().any(|word| word.contains(&setting.replace('_', "-")))
    }

    fn is_on_command(&self, flag: &str) -> bool {
        self.words.contains(&flag.replace('_', "-"))
    }

    /// Takes a flag, a setting inside a JSON argument, or a variable of the environment.
    pub fn is_in_use(&self, flag: &str) -> bool {
        let settings = &self.server.settings;
        self.spellings(flag).any(|name| match settings.get(name) {
            _ if name.starts_with('-') => self.is_on_command(name) || settings.is_on(name),
            Some(SettingValue::Off) => false,
            Some(SettingValue::Number(number)) => number > 0.0,
            _ => settings.is_on(name) || self.mentions(name),
        })
    }

    /// Whether the user set it. An engine also sets things by itself, and those cannot be dropped, so its log counts
    /// only where the command does not show all of the user's flags.
    fn is_given(&self, flag: &str) -> bool {
        let settings = &self.server.settings;
        let hides_flags = !self.has_flags() || self.is_on_command("--config");
        let is_set = |name: &str| settings.is_on(name) || settings.number(name) > Some(0.0);
        let sources = [SettingSource::Command, SettingSource::Environment];
        let is_users = |name: &str| sources.iter().any(|source| settings.stated_by(name, *source).is_some());
        self.spellings(flag).any(|name| self.is_on_command(name) || (hides_flags || is_users(name)) && is_set(name))
    }

    fn renames(&self) -> impl Iterator<Item = &'static Rename> {
        TABLE.rename.iter().filter(|rename| Some(rename.engine) == self.engine)
    }

    fn spellings<'a>(&self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let older = self.renames().find(|rename| rename.flag() == flag).map(|rename| rename.older.as_str());
        [flag].into_iter().chain(older)
    }

    /// The advice of every row that needs no goal.
    pub fn advise(&self, finding: &str, facts: &[Fact]) -> Vec<String> {
        let rows = self.rows(finding, facts).filter(|row| row.aim != Some(Aim::Goal));
        rows.filter_map(|row| self.text_of(row, None)).collect()
    }

    /// The advice of the rows whose value only the rule can work out.
    pub fn advise_towards(&self, finding: &str, facts: &[Fact], goal: Goal) -> Vec<String> {
        let rows = self.rows(finding, facts).filter(|row| row.aim == Some(Aim::Goal));
        rows.filter_map(|row| self.text_of(row, Some(goal))).collect()
    }

    fn rows(&self, finding: &str, facts: &[Fact]) -> impl Iterator<Item = &'static Row> {
        TABLE.advice.iter().filter(move |row| row.finding == finding && self.applies(row, facts))
    }

    fn applies(&self, row: &Row, facts: &[Fact]) -> bool {
        let audience = self.engine.map_or(Audience::None, Audience::Users);
        let version = self.server.version;
        row.engine.is_none_or(|engine| engine == audience)
            && row.vendor.is_none_or(|vendor| vendor == self.vendor)
            && row.since.is_none_or(|since| version.is_none_or(|version| version >= since))
            && row.before.is_none_or(|before| version.is_some_and(|version| version < before))
            && row.when.iter().all(|name| facts.iter().any(|Fact(stated)| stated == name))
            && row.if_flag.as_ref().is_none_or(|flag| self.is_given(flag))
            && !row.unless_flags.iter().any(|flag| self.is_in_use(flag))
    }

    /// Gives nothing where the row turns out not to help.
    fn text_of(&self, row: &Row, goal: Option<Goal>) -> Option<String> {
        let present = row.flag.as_ref().and_then(|flag| self.present_value(flag));
        let wanted = match row.aim {
            Some(aim) => Some(values::to_try(aim, present, self.server.sizes, goal)?),
            None => None,
        };
        let figures = match (present, wanted) {
            (Some(present), Some(wanted)) => format!(" It is {present} now; try {wanted}."),
            (Some(present), None) => format!(" It is {present} now."),
            (None, Some(wanted)) => format!(" Try {wanted}."),
            (None, None) => String::new(),
        };
        self.with_own_tools(self.respelt(format!("{}{figures}", row.text)))
    }

    /// The command's value goes first: the log may give one rank's share of it.
    fn present_value(&self, flag: &str) -> Option<f64> {
        let settings = &self.server.settings;
        let given = |name| settings.stated_by(name, SettingSource::Command).and_then(SettingValue::number);
        self.spellings(flag).find_map(|name| given(name).or_else(|| settings.number(name)))
    }

    fn respelt(&self, mut text: String) -> String {
        for rename in self.renames() {
            let today = format!("`{}`", rename.today);
            if !text.contains(&today) {
                continue;
            }
            match self.spelling(rename) {
                Spelling::Today => {}
                Spelling::Older => text = text.replace(&today, &format!("`{}`", rename.older)),
                Spelling::Unknown => {
                    text = text.replacen(&today, &format!("{today} (`{}` before {})", rename.older, rename.since), 1);
                }
            }
        }
        text
    }

    /// SGLang does not print its version, but it prints the name of every setting that it has.
    fn spelling(&self, rename: &Rename) -> Spelling {
        let is_known = |name| self.server.settings.get(name).is_some();
        match self.server.version {
            _ if self.is_on_command(&rename.older) => Spelling::Older,
            Some(version) if version < rename.since => Spelling::Older,
            Some(_) => Spelling::Today,
            None if is_known(rename.flag()) => Spelling::Today,
            None if is_known(&rename.older) => Spelling::Older,
            None => Spelling::Unknown,
        }
    }

    fn with_own_tools(&self, mut text: String) -> Option<String> {
        if self.vendor == Vendor::Amd {
            for tool in &TABLE.tool {
                text = text.replace(&tool.nvidia, &tool.amd);
            }
        }
        let is_foreign = self.vendor != Vendor::Nvidia && NVIDIA_TOOLS.iter().any(|tool| text.contains(tool));
        if is_foreign { None } else { Some(text) }
    }
}

/// Goes by the runtime's calls, since PyTorch's traces often leave the device without a name.
fn vendor_of(trace: &Trace) -> Vendor {
    if trace.files.iter().all(|file| file.format == TraceFormat::Nsight) {
        return Vendor::Nvidia;
    }
    let first_calls = trace.threads().filter_map(|thread| thread.calls.iter().next());
    let calls = first_calls.map(|call| &trace.labels[call.name]);
    let devices = trace.hardware.iter().filter_map(|hardware| hardware.name.as_deref());
    let vendor = |name: &str| {
        if name.starts_with("hip") || name.starts_with("AMD") {
            Some(Vendor::Amd)
        } else if name.starts_with("cu") || name.starts_with("NVIDIA") {
            Some(Vendor::Nvidia)
        } else {
            None
        }
    };
    let mut vendors = devices.filter_map(vendor).chain(calls.filter_map(vendor));
    vendors.next().unwrap_or(Vendor::Custom)
}
