//! The rows of advice, as data/advice.toml explains them.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::knowledge::engines::Engine;
use crate::knowledge::engines::version::EngineVersion;
use crate::knowledge::hardware::Vendor;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Audience {
    /// A program that is no known engine.
    None,
    #[serde(untagged)]
    Users(Engine),
}

/// How the value to try for a row's `flag` is found.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Aim {
    MoreTokens,
    FewerTokens,
    LargestBatch,
    /// The rule works it out.
    Goal,
    #[serde(untagged)]
    AtLeast(f64),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Row {
    pub finding: String,
    pub engine: Option<Audience>,
    pub vendor: Option<Vendor>,
    pub since: Option<EngineVersion>,
    pub before: Option<EngineVersion>,
    #[serde(default)]
    pub when: Vec<String>,
    pub if_flag: Option<String>,
    #[serde(default)]
    pub unless_flags: Vec<String>,
    /// A numeric setting that the text says to move.
    pub flag: Option<String>,
    pub aim: Option<Aim>,
    pub text: String,
}

/// A flag that an engine has renamed. Rows give today's spelling.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rename {
    pub engine: Engine,
    /// With its value, if it needs one and the older flag did not.
    pub today: String,
    pub older: String,
    pub since: EngineVersion,
}

impl Rename {
    pub fn flag(&self) -> &str {
        self.today.split(' ').next().unwrap_or_default()
    }
}

/// One of NVIDIA's tools as rows word it, and AMD's for the same job.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VendorTool {
    pub nvidia: String,
    pub amd: String,
}

#[derive(Deserialize)]
pub(super) struct Table {
    pub as_of: String,
    pub rename: Vec<Rename>,
    pub tool: Vec<VendorTool>,
    pub advice: Vec<Row>,
}

/// Rows are offered in the order in which they stand. The first file carries the date.
const FILES: [&str; 5] = [
    include_str!("../data/advice.toml"),
    include_str!("../data/host_advice.toml"),
    include_str!("../data/rank_advice.toml"),
    include_str!("../data/device_advice.toml"),
    include_str!("../data/kernel_advice.toml"),
];

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| crate::knowledge::table(&FILES.join("\n")));
