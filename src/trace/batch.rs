//! What a step works on.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Prefill,
    Mixed,
    Decode,
    #[default]
    Unknown,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Prefill, Self::Mixed, Self::Decode, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::Mixed => "mixed",
            Self::Decode => "decode",
            Self::Unknown => "unknown",
        }
    }
}

/// The requests of one step, as far as its label tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub phase: Phase,
    pub batch_size: Option<u32>,
    pub tokens: Option<u32>,
}
