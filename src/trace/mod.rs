//! The model of a run, which both importers fill and every analysis reads.

mod batch;
mod column;
mod file;
mod gpu;
mod hardware;
mod host;
mod ids;
mod innermost;
mod intervals;
mod items;
pub mod json_as_text;
mod launch_shape;
mod quality;
mod samples;
mod signature;
mod sync;
mod time;
mod transfer;

use serde::{Deserialize, Serialize};

pub use self::batch::{Batch, Phase};
pub use self::column::Column;
pub use self::file::{Diagnostic, DiagnosticSeverity, TraceFile, TraceFormat};
pub use self::gpu::{Category, Gpu, Link, Origin, Work};
pub use self::hardware::{Channel, ComputeCapability, Counter, CounterUnit, Hardware, Sample, SmLimits};
pub use self::host::{Call, CallKind, Message, Process, Range, Ranges, Thread, covers_most};
pub use self::ids::{
    CallId, Correlation, FileId, GpuId, HardwareId, Id, Label, Names, ProcessId, ShapeId, StreamId, ThreadId, WorkId,
    WorkName,
};
pub use self::innermost::Innermost;
pub use self::intervals::{FirstClaim, Intervals};
pub use self::items::Items;
pub use self::launch_shape::{Extent, LaunchShape, LaunchShapes};
pub use self::quality::{Defect, Defects};
pub use self::samples::{CpuState, CpuSwitch, StackFrame, StackId, StackSample, StackSamples, Stacks};
pub use self::signature::{ElementType, OperatorInput, Signature, Tensor};
pub use self::sync::{SyncRecord, SyncTarget};
#[cfg(test)]
pub use self::time::span;
pub use self::time::{Ns, Span, ratio};
pub use self::transfer::{Direction, MemoryKind, Route, Transfer};

#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    pub files: Vec<TraceFile>,
    pub processes: Vec<Process>,
    /// Only GPUs that have work. Those of one process lie side by side.
    pub gpus: Vec<Gpu>,
    pub hardware: Vec<Hardware>,
    pub work_names: Names<WorkName>,
    pub labels: Names<Label>,
    pub stacks: Stacks,
    /// What each name of a copy stands for.
    pub routes: foldhash::HashMap<WorkName, Route>,
    pub shapes: LaunchShapes,
    /// What each label in `Thread::shaped_operators` stands for.
    pub signatures: foldhash::HashMap<Label, Signature>,
    pub defects: Defects,
    /// What the reader should know about how the files were read.
    pub caveats: Vec<String>,
    /// Only a stretch of the capture was read, since all of it would not fit in memory.
    pub is_stretch: bool,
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

    pub fn launch_shape(&self, work: &Work) -> Option<&LaunchShape> {
        self.shapes.get(work.name, work.shape)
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

    /// Whether a file was cut short or damaged, so that events are missing.
    pub fn is_partial(&self) -> bool {
        self.files.iter().any(|file| !file.losses.is_empty())
    }
}
