//! Every record that was skipped or repaired is counted, and the user sees the counts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Defect {
    BadTime,
    ZeroTime,
    NoDevice,
    MalformedEvent,
    LostName,
    UnclosedRange,
    UnmatchedEnd,
    DuplicateCall,
    TooManyThreads,
    UnreadablePayload,
    UnmappedCounter,
    TooManyShapes,
}

impl Defect {
    pub fn describe(self) -> &'static str {
        match self {
            Self::BadTime => "Events left out because their times are missing or impossible",
            Self::ZeroTime => "GPU events left out because the profiler gave them no time",
            Self::NoDevice => "GPU events left out because they name no device",
            Self::MalformedEvent => "Events left out because their JSON is malformed",
            Self::LostName => "Events kept without a name because the string table lacks it",
            Self::UnclosedRange => "Ranges that were never closed, taken to last until the capture ends",
            Self::UnmatchedEnd => "Range ends left out because nothing began them",
            Self::DuplicateCall => "API calls recorded twice, counted once",
            Self::TooManyThreads => "Host events left out because their process has more than 65,534 threads",
            Self::UnreadablePayload => "NCCL payloads that could not be decoded",
            Self::TooManyShapes => "Operators kept without their shapes because the file has too many different ones",
            Self::UnmappedCounter => "Counter sources that match no GPU with work",
        }
    }

    /// Whether totals can be too low because of it.
    pub fn loses_data(self) -> bool {
        matches!(self, Self::BadTime | Self::ZeroTime | Self::NoDevice | Self::MalformedEvent | Self::TooManyThreads)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Defects(BTreeMap<Defect, u64>);

impl Defects {
    #[cold]
    pub fn count(&mut self, defect: Defect, times: u64) {
        if times > 0 {
            *self.0.entry(defect).or_default() += times;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Defect, u64)> {
        self.0.iter().map(|(defect, count)| (*defect, *count))
    }
}
