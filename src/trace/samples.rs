//! What a profiler saw of a thread from outside: its stack now and then, and when it had a CPU.

use serde::{Deserialize, Serialize};

use super::column::Column;
use super::ids::{Id, Label};
use super::time::{Ns, Span};

/// The innermost frame of a stack, which stands for the whole of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackId(u32);

impl Id for StackId {
    fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackFrame {
    pub name: Label,
    /// It always comes earlier in `Stacks`.
    pub caller: Option<StackId>,
}

/// All sampled stacks as one tree, so that a sample takes the same room however deep its stack is.
#[derive(Default, Serialize, Deserialize)]
pub struct Stacks(pub Vec<StackFrame>);

impl Stacks {
    /// Innermost first.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = Label> {
        std::iter::successors(Some(stack), |id| self.0[id.index()].caller).map(|id| self.0[id.index()].name)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StackSample {
    pub time: Ns,
    pub stack: StackId,
}

/// One thread's samples of one kind.
#[derive(Default, Serialize, Deserialize)]
pub struct StackSamples {
    /// By time.
    pub all: Column<StackSample>,
    /// The usual time from one to the next.
    pub period: Ns,
}

impl StackSamples {
    /// No more than `most` of those in `span`, evenly spread.
    pub fn spread_over(&self, span: Span, most: usize) -> impl Iterator<Item = &StackSample> {
        let indices = self.indices_in(span);
        let stride = indices.len().div_ceil(most).max(1);
        indices.step_by(stride).map(|index| &self.all[index])
    }

    pub fn indices_in(&self, span: Span) -> std::ops::Range<usize> {
        let before = |moment| self.all.partition_point(|sample| sample.time < moment);
        before(span.start)..before(span.end)
    }

    /// The longest time for which one sample may stand. A thread is not sampled all the time, nor quite evenly.
    pub fn reach(&self) -> Ns {
        self.period + self.period
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CpuState {
    Running,
    /// It could have run, but the system gave its CPU to another thread.
    Preempted,
    Asleep,
    /// It had no CPU, and the capture does not say why.
    Off,
    Unknown,
}

/// The moment from which a thread is in a state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CpuSwitch {
    pub time: Ns,
    pub state: CpuState,
}
