//! What the host's threads were doing while a GPU waited for them.

use serde::{Deserialize, Serialize};

use super::idle::HostThread;
use super::text::{OwnWords, RangeName};
use super::visit::{holds_no_text, visit_fields};
use crate::trace::{GpuId, Ns};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostProfile {
    /// The launchers that cost the most, each followed by the threads that ran Python beside it.
    pub threads: Vec<ThreadProfile>,
    /// Given only where nothing in the trace names the host's work.
    pub suggestion: Option<Suggestion>,
    /// How to capture stacks, where there are none of Python.
    pub remedy: Option<OwnWords>,
}

visit_fields! { HostProfile: threads, suggestion, remedy }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadProfile {
    pub gpu: GpuId,
    pub thread: HostThread,
    /// Whether the GPU waited for this thread. If not, it only ran at the same time.
    pub is_launcher: bool,
    /// The GPU's idle time that is divided up.
    pub idle_ns: Ns,
    pub source: StackSource,
    /// The tree of stacks, each frame before its callees. Narrow frames are left out.
    pub frames: Vec<FrameRow>,
    /// Those with the most time of their own.
    pub functions: Vec<FunctionRow>,
    /// Absent without scheduling events.
    pub states: Option<CpuTimes>,
}

visit_fields! { ThreadProfile: gpu, thread, is_launcher, idle_ns, source, frames, functions, states }

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StackSource {
    PythonSamples,
    PythonFrames,
    NativeSamples,
    Ranges,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrameRow {
    pub depth: usize,
    pub name: RangeName,
    pub total_ns: Ns,
}

visit_fields! { FrameRow: depth, name, total_ns }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionRow {
    /// Absent for the time in which the thread has no stack.
    pub name: Option<RangeName>,
    pub self_ns: Ns,
    pub total_ns: Ns,
}

visit_fields! { FunctionRow: name, self_ns, total_ns }

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CpuTimes {
    pub running_ns: Ns,
    pub preempted_ns: Ns,
    pub asleep_ns: Ns,
    /// Without a CPU, for a reason that the capture does not give.
    pub off_ns: Ns,
    pub unknown_ns: Ns,
}

impl CpuTimes {
    /// Each state's words, and its time.
    pub fn parts(&self) -> [(&'static str, Ns); 5] {
        [
            ("running", self.running_ns),
            ("preempted", self.preempted_ns),
            ("asleep", self.asleep_ns),
            ("asleep or preempted", self.off_ns),
            ("not observed", self.unknown_ns),
        ]
    }

    pub fn total(&self) -> Ns {
        self.parts().into_iter().map(|(_, time)| time).sum()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suggestion {
    pub rhythm: Rhythm,
    pub text: OwnWords,
}

visit_fields! { Suggestion: rhythm, text }

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rhythm {
    /// A few long pauses of like length, after which the run goes on as before.
    RarePauses,
    /// Long pauses, after which other work begins.
    BeforeNewWork,
    /// Many pauses, anywhere between the launches of a step.
    Scattered,
    EveryStep,
}

holds_no_text! { CpuTimes, Rhythm, StackSource }
