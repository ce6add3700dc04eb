//! What ran on a GPU.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::hardware::Sample;
use super::ids::{CallId, Correlation, HardwareId, Id, ProcessId, ShapeId, StreamId, ThreadId, WorkName};
use super::time::{Ns, Span};
use super::transfer::Transfer;

/// One device, as one process of one file uses it.
#[derive(Default, Serialize, Deserialize)]
pub struct Gpu {
    pub label: String,
    pub process: ProcessId,
    /// The CUDA ordinal, as its process sees it.
    pub device: i64,
    pub hardware: Option<HardwareId>,
    /// Kernels, whole graphs, copies and memsets, by start.
    pub work: Column<Work>,
    /// The longest item of `work`, which bounds the search for what runs at a moment.
    pub longest: Ns,
    /// The profiler's number for each `StreamId`.
    pub streams: Vec<i64>,
    /// The copies and memsets of `work` again, with their sizes, by start.
    pub transfers: Column<Transfer>,
    /// Bytes allocated, after each change.
    pub memory: Column<Sample>,
}

impl Gpu {
    pub fn span(&self) -> Option<Span> {
        let last = self.work.last()?.span;
        // Work that began before the last may outlast it.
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

/// One kernel, whole graph, copy or memset.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Work {
    pub span: Span,
    pub name: WorkName,
    pub launch: Link,
    pub shape: ShapeId,
    pub stream: StreamId,
    pub category: Category,
    pub origin: Origin,
}

/// Whether work was launched by itself or as part of a graph replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Single,
    /// The replay's first kernel, or the row for the whole of it.
    FirstOfGraph,
    RestOfGraph,
}

// A large trace holds tens of millions of these, and all must fit in WebAssembly's 4 GB.
const _: () = assert!(size_of::<Work>() <= 32);

/// The way from GPU work to the call that launched it. As an enum it would take eight bytes and not six, so the two
/// highest numbers of threads stand for its other states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C, packed(2))]
pub struct Link {
    thread: u16,
    /// The call's place in its thread, or the correlation id of a pending link.
    number: u32,
}

impl Link {
    /// A process has no more threads than this.
    pub const MOST_THREADS: usize = Self::PENDING as usize;
    pub const UNKNOWN: Self = Self { thread: u16::MAX, number: 0 };
    const PENDING: u16 = u16::MAX - 1;

    /// The call has not been looked up yet, which is never so in an imported trace. The id waits here because a
    /// column of its own would take more memory for each kernel, and would have to be sorted along with the work.
    #[inline]
    pub fn pending(correlation: Correlation) -> Self {
        Self { thread: Self::PENDING, number: correlation.0 }
    }

    #[inline]
    pub fn to(call: CallId) -> Self {
        Self { thread: call.thread.index() as u16, number: call.index }
    }

    #[inline]
    pub fn pending_correlation(self) -> Option<Correlation> {
        (self.thread == Self::PENDING).then_some(Correlation(self.number))
    }
}

impl Work {
    #[inline]
    pub fn call_id(&self) -> Option<CallId> {
        let Link { thread, number } = self.launch;
        (thread < Link::PENDING).then(|| CallId { thread: ThreadId::from_index(thread.into()), index: number })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Gemm,
    Attention,
    Moe,
    Norm,
    Rope,
    Activation,
    KvCache,
    Sampling,
    Quantisation,
    Glue,
    Other,
    /// One replay of a CUDA graph whose kernels were not recorded.
    Graph,
    Collective,
    Copy,
}

impl Category {
    pub const ALL: [Self; 14] = [
        Self::Gemm,
        Self::Attention,
        Self::Moe,
        Self::Norm,
        Self::Rope,
        Self::Activation,
        Self::KvCache,
        Self::Sampling,
        Self::Quantisation,
        Self::Glue,
        Self::Other,
        Self::Graph,
        Self::Collective,
        Self::Copy,
    ];

    pub fn is_kernel(self) -> bool {
        !matches!(self, Self::Graph | Self::Copy)
    }

    pub fn is_compute(self) -> bool {
        !matches!(self, Self::Collective | Self::Copy)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Gemm => "GEMM",
            Self::Attention => "Attention",
            Self::Moe => "MoE",
            Self::Norm => "Norm",
            Self::Rope => "RoPE",
            Self::Activation => "Activation",
            Self::KvCache => "KV cache",
            Self::Sampling => "Sampling",
            Self::Quantisation => "Quantisation",
            Self::Glue => "Glue",
            Self::Other => "Other",
            Self::Graph => "Whole graph",
            Self::Collective => "Collective",
            Self::Copy => "Copy",
        }
    }
}
