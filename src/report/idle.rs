//! Why the GPUs were idle, and what the host was doing then.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::text::RangeName;
use crate::knowledge::labels;
use crate::text::quoted;
use crate::trace::{GpuId, Ns, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Call,
    OsWait,
    Profiler,
    Range,
    Untraced,
}

/// A `ActivityIds` with its names spelled out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct HostActivity {
    pub activity: ActivityKind,
    pub name: Option<RangeName>,
    pub range: Option<RangeName>,
}

impl HostActivity {
    /// Without the range around it.
    pub fn subject(&self) -> String {
        let name = self.name.as_deref().map(|name| quoted(labels::short_frame(name))).unwrap_or_default();
        match self.activity {
            ActivityKind::Call | ActivityKind::Range => name,
            ActivityKind::OsWait => format!("a sleep in {name}"),
            ActivityKind::Profiler => format!("the profiler's own work ({name})"),
            ActivityKind::Untraced => "untraced code".into(),
        }
    }

    pub fn describe(&self) -> String {
        self.range
            .as_ref()
            .map_or_else(|| self.subject(), |range| format!("{} inside {}", self.subject(), quoted(range)))
    }
}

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

impl Cause {
    pub const BY_HOST: [Self; 3] = [Self::LateLaunch, Self::HostWork, Self::Sync];
    pub const COUNT: usize = 8;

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CauseRow {
    pub gpu: GpuId,
    pub cause: Cause,
    pub gaps: Tally,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActivityRow {
    pub cause: Cause,
    pub doing: HostActivity,
    pub gaps: Tally,
    pub worst: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GapRow {
    pub gpu: GpuId,
    pub span: Span,
    pub cause: Option<Cause>,
    pub doing: Option<HostActivity>,
}

impl Idle {
    /// Over all GPUs.
    pub fn of(&self, cause: Cause) -> Tally {
        self.causes.iter().filter(|row| row.cause == cause).map(|row| row.gaps).sum()
    }
}
