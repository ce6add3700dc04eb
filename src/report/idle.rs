//! Why the GPUs were idle, and what the host was doing then.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::text::RangeName;
use super::visit::{holds_no_text, visit_fields};
use crate::knowledge::{calls, labels};
use crate::text::quoted;
use crate::trace::{GpuId, Ns, Span, Thread, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Call,
    OsWait,
    Profiler,
    Range,
    Untraced,
}

holds_no_text! { ActivityKind }

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct HostThread {
    pub tid: i64,
    pub name: Option<RangeName>,
}

visit_fields! { HostThread: tid, name }

impl HostThread {
    pub fn of(trace: &Trace, thread: &Thread) -> Self {
        Self { tid: thread.tid, name: thread.name.map(|name| trace.labels[name].into()) }
    }

    /// For a cell: "17681 (python3)".
    pub fn label(&self) -> String {
        self.name.as_ref().map_or_else(|| self.tid.to_string(), |name| format!("{} ({name})", self.tid))
    }

    /// For a sentence: "thread 17681 (`python3`)".
    pub fn describe(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({})", quoted(name)));
        format!("thread {}{}", self.tid, name.unwrap_or_default())
    }
}

/// What a host thread was doing, and the range that it was inside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct HostActivity {
    pub activity: ActivityKind,
    pub name: Option<RangeName>,
    pub range: Option<RangeName>,
    #[serde(default)]
    pub thread: Option<HostThread>,
}

visit_fields! { HostActivity: activity, name, range, thread }

impl HostActivity {
    /// Names the activity alone, without the range around it.
    pub fn subject(&self) -> String {
        let name = self.name.as_deref().map(|name| quoted(labels::short_frame(name))).unwrap_or_default();
        match self.activity {
            ActivityKind::Range if self.name.as_deref() == Some(calls::GIL_WAIT) => "a wait for the GIL".into(),
            ActivityKind::Call | ActivityKind::Range => name,
            ActivityKind::OsWait => format!("a sleep in {name}"),
            ActivityKind::Profiler => format!("the profiler's own work ({name})"),
            ActivityKind::Untraced => "untraced code".into(),
        }
    }

    pub fn describe(&self) -> String {
        match &self.range {
            Some(range) => format!("{} inside {}", self.subject(), quoted(range)),
            None => self.subject(),
        }
    }
}

/// From this length, a gap that the host causes counts as `HostWork` and not as `LateLaunch`.
pub const LONG_GAP: Ns = Ns::from_ms(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    LateLaunch,
    HostWork,
    Sync,
    Dispatch,
    Dependency,
    UnrecordedGraph,
    Edge,
    Unknown,
}

holds_no_text! { Cause }

impl Cause {
    pub const BY_HOST: [Self; 3] = [Self::LateLaunch, Self::HostWork, Self::Sync];

    pub fn is_host(self) -> bool {
        Self::BY_HOST.contains(&self)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::LateLaunch => "Host launches late (short gaps)",
            Self::HostWork => "Host busy elsewhere (long gaps)",
            Self::Sync => "Sync drained the queue",
            Self::Dispatch => "Queued: dispatch delay",
            Self::Dependency => "Queued: waits on a dependency",
            Self::UnrecordedGraph => "Graph launched but not recorded",
            Self::Edge => "Before its first or after its last work",
            Self::Unknown => "Launch not recorded",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Idle {
    pub causes: Vec<CauseRow>,
    /// What the host was doing in the gaps that it caused, over all GPUs.
    pub culprits: Vec<ActivityRow>,
    pub gaps: Vec<GapRow>,
}

visit_fields! { Idle: causes, culprits, gaps }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CauseRow {
    pub gpu: GpuId,
    pub cause: Cause,
    pub gaps: Tally,
}

visit_fields! { CauseRow: gpu, cause, gaps }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActivityRow {
    pub cause: Cause,
    pub doing: HostActivity,
    pub gaps: Tally,
    pub worst: Span,
    /// How many threads did this beside the one in `doing`, which cost the most.
    #[serde(default)]
    pub more_threads: usize,
}

visit_fields! { ActivityRow: cause, doing, gaps, worst, more_threads }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GapRow {
    pub gpu: GpuId,
    pub span: Span,
    pub cause: Option<Cause>,
    pub doing: Option<HostActivity>,
}

visit_fields! { GapRow: gpu, span, cause, doing }

impl Idle {
    /// The gaps of one cause, over all GPUs.
    pub fn of(&self, cause: Cause) -> Tally {
        self.causes.iter().filter(|row| row.cause == cause).map(|row| row.gaps).sum()
    }
}
