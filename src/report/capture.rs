//! What a capture has and lacks.

use serde::{Deserialize, Serialize};

use super::text::{FileName, OwnWords, Sentence, VendorName};
use crate::trace::{Diagnostic, GpuId, Ns, TraceFormat};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capture {
    pub files: Vec<FileRow>,
    pub contents: Vec<ContentRow>,
    pub skipped: Vec<SkippedRow>,
    pub diagnostics: Vec<Diagnostic>,
    pub missing_ranks: Option<OwnWords>,
    /// In the window, and not while a graph was being captured.
    pub launches_without_work: u64,
    pub graph_launches_without_work: u64,
    pub has_python_stacks: bool,
    /// In the window, on the thread that has the most.
    pub profiler_overhead_ns: Ns,
    /// Would record what is lacking.
    pub command: OwnWords,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileRow {
    pub name: FileName,
    pub format: TraceFormat,
    pub version: Option<VendorName>,
    pub gpus: Vec<GpuId>,
    pub clock_correction_ns: Ns,
    pub losses: Vec<Sentence>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContentRow {
    pub what: EventKind,
    /// In the whole capture.
    pub count: u64,
    /// The flag that records it.
    pub needs: OwnWords,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SkippedRow {
    pub what: OwnWords,
    pub count: u64,
    pub loses_data: bool,
}

/// The saved names are part of the format. `title` may be reworded, and they may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    #[serde(rename = "Kernels")]
    Kernels,
    #[serde(rename = "Copies and memsets")]
    Copies,
    #[serde(rename = "API calls")]
    Calls,
    #[serde(rename = "NVTX ranges and annotations")]
    Annotations,
    #[serde(rename = "Collective message sizes")]
    MessageSizes,
    #[serde(rename = "Host waits")]
    HostWaits,
    #[serde(rename = "Python frames")]
    PythonFrames,
    #[serde(rename = "GPU memory changes")]
    MemoryChanges,
    #[serde(rename = "SM, tensor and DRAM samples")]
    ComputeSamples,
    #[serde(rename = "NVLink samples")]
    NvlinkSamples,
    #[serde(rename = "Graph replays without their kernels")]
    WholeGraphs,
}

impl EventKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Kernels => "Kernels",
            Self::Copies => "Copies and memsets",
            Self::Calls => "API calls",
            Self::Annotations => "NVTX ranges and annotations",
            Self::MessageSizes => "Collective message sizes",
            Self::HostWaits => "Host waits",
            Self::PythonFrames => "Python frames",
            Self::MemoryChanges => "GPU memory changes",
            Self::ComputeSamples => "SM, tensor and DRAM samples",
            Self::NvlinkSamples => "NVLink samples",
            Self::WholeGraphs => "Graph replays without their kernels",
        }
    }
}

impl Capture {
    /// Whether the whole capture holds a kernel or a whole graph, in the window or not.
    pub fn has_kernels(&self) -> bool {
        self.contents.iter().any(|row| row.count > 0 && matches!(row.what, EventKind::Kernels | EventKind::WholeGraphs))
    }
}
