//! What a capture has and lacks.

use serde::{Deserialize, Serialize};

use super::text::{FileName, OwnWords, Sentence, VendorName};
use super::visit::{holds_no_text, visit_fields};
use crate::knowledge::engines::log::LoadReading;
use crate::knowledge::engines::settings::SettingSource;
use crate::trace::{Diagnostic, GpuId, Ns, TraceFormat};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capture {
    pub files: Vec<FileRow>,
    pub contents: Vec<ContentRow>,
    pub skipped: Vec<SkippedRow>,
    pub diagnostics: Vec<Diagnostic>,
    pub missing_ranks: Option<OwnWords>,
    /// Counts launches in the window, but not those made while a graph was being captured.
    pub launches_without_work: u64,
    pub graph_launches_without_work: u64,
    pub has_python_stacks: bool,
    /// The profiler's own time in the window, on the thread that has the most.
    pub profiler_overhead_ns: Ns,
    /// A command that would record what is lacking.
    pub command: OwnWords,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerFacts>,
}

visit_fields! {
    Capture: files, contents, skipped, diagnostics, missing_ranks, launches_without_work, graph_launches_without_work,
    has_python_stacks, profiler_overhead_ns, command, server
}

/// Typed facts from the engine's log, its command and its environment. None of their text is here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerFacts {
    pub version: Option<OwnWords>,
    pub settings: Vec<SettingRow>,
    /// Those that describe the window, thinned out where there are many.
    pub readings: Vec<LoadReading>,
}

visit_fields! { ServerFacts: version, settings, readings }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettingRow {
    pub name: OwnWords,
    pub value: OwnWords,
    pub source: SettingSource,
}

visit_fields! { SettingRow: name, value, source }
holds_no_text! { LoadReading, SettingSource }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileRow {
    pub name: FileName,
    pub format: TraceFormat,
    pub version: Option<VendorName>,
    pub gpus: Vec<GpuId>,
    pub clock_correction_ns: Ns,
    pub losses: Vec<Sentence>,
}

visit_fields! { FileRow: name, format, version, gpus, clock_correction_ns, losses }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContentRow {
    pub what: EventKind,
    /// Counts the whole capture, not only the window.
    pub count: u64,
    /// The flag that records it.
    pub needs: OwnWords,
}

visit_fields! { ContentRow: what, count, needs }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SkippedRow {
    pub what: OwnWords,
    pub count: u64,
    pub loses_data: bool,
}

visit_fields! { SkippedRow: what, count, loses_data }

/// The saved names are part of the format, so they stay when the page rewords its titles.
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

holds_no_text! { EventKind }

impl Capture {
    /// Whether the whole capture holds a kernel or a whole graph, in the window or not.
    pub fn has_kernels(&self) -> bool {
        self.contents.iter().any(|row| row.count > 0 && matches!(row.what, EventKind::Kernels | EventKind::WholeGraphs))
    }
}
