//! What the profiler recorded about a call that waits for the GPU, or makes a stream wait.

use serde::{Deserialize, Serialize};

use super::ids::Correlation;

/// Devices and streams go by the profiler's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyncRecord {
    pub call: Correlation,
    pub device: i64,
    /// The stream that is made to wait. Without one, the calling thread waits.
    pub waiting_stream: Option<i64>,
    pub target: SyncTarget,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SyncTarget {
    Device,
    Stream(i64),
    /// All that a stream held when the call `record` put an event into it.
    Event {
        device: i64,
        stream: i64,
        record: Correlation,
    },
}
