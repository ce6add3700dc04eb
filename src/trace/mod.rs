//! The model of a run, which both importers fill and every analysis reads.

mod batch;
mod column;
mod gpu;
mod host;
mod ids;
mod intervals;
mod items;
mod quality;
mod time;

pub use batch::{Batch, Phase};
pub use column::Column;
pub use gpu::*;
pub use host::*;
pub use ids::*;
pub use intervals::{FirstClaim, Intervals};
pub use quality::{Defect, Defects};
use serde::{Deserialize, Serialize};
pub use time::*;

#[derive(Default)]
pub struct Trace {
    pub files: Vec<TraceFile>,
    pub processes: Vec<Process>,
    /// Those with work, the GPUs of one process side by side.
    pub gpus: Vec<Gpu>,
    pub hardware: Vec<Hardware>,
    pub work_names: Names<WorkName>,
    pub labels: Names<Label>,
    /// What each name of a copy stands for.
    pub routes: foldhash::HashMap<WorkName, Route>,
    pub defects: Defects,
    /// What the reader should know about how the files were read.
    pub caveats: Vec<String>,
}

impl Trace {
    pub fn gpu_ids(&self) -> impl Iterator<Item = GpuId> + Clone + use<> {
        (0..self.gpus.len()).map(GpuId::from_index)
    }

    pub fn gpu(&self, id: GpuId) -> &Gpu {
        &self.gpus[id.index()]
    }

    pub fn work(&self, id: WorkId) -> &Work {
        &self.gpu(id.gpu).work[id.index as usize]
    }

    pub fn process_of(&self, gpu: &Gpu) -> &Process {
        &self.processes[gpu.process.index()]
    }

    pub fn hardware_of(&self, gpu: &Gpu) -> Option<&Hardware> {
        gpu.hardware.map(|id| &self.hardware[id.index()])
    }

    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.processes.iter().flat_map(|process| &process.threads)
    }

    /// From the first GPU activity on any GPU to the last.
    pub fn gpu_span(&self) -> Option<Span> {
        self.gpus.iter().filter_map(Gpu::span).reduce(Span::hull)
    }

    pub fn host_span(&self) -> Option<Span> {
        self.threads().filter_map(Thread::span).reduce(Span::hull)
    }

    pub fn is_partial(&self) -> bool {
        self.files.iter().any(|file| !file.losses.is_empty())
    }
}

impl Gpu {
    pub fn span(&self) -> Option<Span> {
        let last = self.work.last()?.span;
        let running = self.work.partition_point(|work| work.span.start < last.start - self.longest);
        let end = self.work.slice(running..self.work.len()).map(|work| work.span.end).max()?;
        Some(Span::new(self.work[0].span.start, end))
    }

    /// The indices of the work that starts in `span`.
    pub fn starting_in(&self, span: Span) -> std::ops::Range<usize> {
        let before = |moment| self.work.partition_point(|work| work.span.start < moment);
        before(span.start)..before(span.end)
    }

    /// The indices of all work that overlaps `span`, and of some that ends before it.
    pub fn touching(&self, span: Span) -> std::ops::Range<usize> {
        self.starting_in(Span::new(span.start - self.longest, span.end))
    }
}

impl Thread {
    pub fn span(&self) -> Option<Span> {
        let ranges = self.layers().into_iter().flat_map(|layer| layer.iter().map(|range| range.span));
        self.calls.iter().map(|call| call.span).chain(ranges).reduce(Span::hull)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TraceFormat {
    #[default]
    Nsight,
    Pytorch,
}

#[derive(Default)]
pub struct TraceFile {
    pub name: String,
    pub format: TraceFormat,
    pub version: Option<String>,
    /// Written by our simulator.
    pub is_synthetic: bool,
    /// The moment that the file's times count from, since 1970.
    pub epoch: Option<Ns>,
    /// How far the file's clock was moved to make its collectives end with those of the others.
    pub clock_correction: Ns,
    pub world_size: Option<u32>,
    /// The profiled command. It picks advice, and is never exported.
    pub command: Vec<String>,
    /// User and host names, to be removed from other text. Never exported.
    pub identities: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// What a cut or damaged file no longer holds.
    pub losses: Vec<String>,
    /// The `schema` section of report.json.
    pub schema: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: DiagnosticSeverity,
    pub text: String,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiagnosticSeverity {
    Error,
    Warning,
    Info,
}
