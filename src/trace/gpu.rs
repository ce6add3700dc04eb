//! What ran on a GPU, and what was sampled from it.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use super::{Column, Correlation, HardwareId, Ns, ProcessId, Span, StreamId, ThreadId, WorkName};

/// One (file, process, device).
#[derive(Default)]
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

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub span: Span,
    pub name: WorkName,
    pub launch: Link,
    pub stream: StreamId,
    pub category: Category,
    pub origin: Origin,
}

/// Whether work was launched by itself or as part of a graph replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Single,
    /// The replay's first kernel, or the row for the whole of it.
    FirstOfGraph,
    RestOfGraph,
}

const _: () = assert!(size_of::<Work>() <= 32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Unknown,
    /// Only while importing.
    Pending(Correlation),
    Call {
        thread: ThreadId,
        index: u32,
    },
}

/// A call of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallId {
    pub thread: ThreadId,
    pub index: u32,
}

impl Work {
    pub fn call_id(&self) -> Option<CallId> {
        match self.launch {
            Link::Call { thread, index } => Some(CallId { thread, index }),
            Link::Unknown | Link::Pending(_) => None,
        }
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
    pub const ALL: [Self; 14] = {
        use Category::*;
        [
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
            Graph,
            Collective,
            Copy,
        ]
    };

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

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub span: Span,
    pub bytes: Option<u64>,
    pub stream: StreamId,
    pub route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Route {
    pub direction: Direction,
    pub from: MemoryKind,
    pub to: MemoryKind,
}

impl Route {
    pub const MEMSET: Self = Self { direction: Direction::Memset, from: MemoryKind::Unknown, to: MemoryKind::Unknown };

    pub fn is_pageable(self) -> bool {
        self.from == MemoryKind::Pageable || self.to == MemoryKind::Pageable
    }

    pub fn memory(self) -> Option<String> {
        let known = self.from != MemoryKind::Unknown || self.to != MemoryKind::Unknown;
        known.then(|| format!("{:?} to {:?}", self.from, self.to).to_lowercase())
    }

    pub fn event_name(self) -> String {
        match self.direction {
            Direction::Memset | Direction::Memcpy => format!("{:?}", self.direction),
            direction => format!("Memcpy {direction:?}"),
        }
    }

    pub fn name(self) -> String {
        self.memory().map_or_else(|| self.event_name(), |memory| format!("{} ({memory})", self.event_name()))
    }
}

/// Host, Device, Array or Peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Direction {
    H2D,
    D2H,
    H2A,
    A2H,
    A2A,
    A2D,
    D2A,
    D2D,
    H2H,
    P2P,
    /// A copy of unknown direction.
    Memcpy,
    Memset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    Pageable,
    Pinned,
    Device,
    Array,
    Managed,
    Unknown,
}

/// A physical device, which several processes may share.
#[derive(Default)]
pub struct Hardware {
    pub name: Option<String>,
    pub memory_bytes: Option<u64>,
    pub memory_bytes_per_s: Option<u64>,
    pub counters: Vec<Counter>,
}

impl Hardware {
    pub fn counter(&self, channel: Channel) -> Option<&Counter> {
        self.counters.iter().find(|counter| counter.channel == channel && !counter.samples.is_empty())
    }
}

/// The sum of the profiler's metrics that measure one thing.
pub struct Counter {
    pub channel: Channel,
    pub source_id: i64,
    pub metric_names: Vec<String>,
    pub is_percent: bool,
    pub samples: Column<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    NvlinkRx,
    NvlinkTx,
    NvlinkRxProtocol,
    NvlinkTxProtocol,
    SmActive,
    TensorActive,
    Dram,
    Flops,
    DramBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    #[serde(rename = "time_ns")]
    pub time: Ns,
    pub value: f64,
}
