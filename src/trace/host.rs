//! What the host's threads did.

use std::cell::Cell;
use std::cmp::Reverse;

use foldhash::HashMap;

use serde::{Deserialize, Serialize};

use super::column::Column;
use super::ids::{CallId, Correlation, FileId, Id, Label};
use super::intervals::FirstClaim;
use super::samples::{CpuState, CpuSwitch, StackSamples};
use super::sync::SyncRecord;
use super::time::{Ns, Span};

#[derive(Default, Serialize, Deserialize)]
pub struct Process {
    pub file: FileId,
    pub pid: i64,
    pub rank: Option<u32>,
    pub threads: Vec<Thread>,
    /// What the host said about the collective that each call launched.
    pub messages: HashMap<Correlation, Message>,
    /// By call.
    pub syncs: Column<SyncRecord>,
}

impl Process {
    pub fn sync_record(&self, call: Correlation) -> Option<&SyncRecord> {
        self.syncs.get(self.syncs.partition_point(|record| record.call < call)).filter(|record| record.call == call)
    }

    #[inline]
    pub fn call(&self, id: CallId) -> &Call {
        &self.threads[id.thread.index()].calls[id.index as usize]
    }

    #[inline]
    pub fn call_mut(&mut self, id: CallId) -> &mut Call {
        &mut self.threads[id.thread.index()].calls[id.index as usize]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Thread {
    pub tid: i64,
    pub name: Option<Label>,
    /// Whether the profiler added it to the process.
    pub is_profilers: bool,
    /// CUDA or HIP calls, by start.
    pub calls: Column<Call>,
    /// NVTX ranges, or PyTorch's user annotations.
    pub annotations: Ranges,
    pub operators: Ranges,
    /// Those operators again whose inputs were recorded, be they `operators` or `annotations`. Each label is a key of
    /// `Trace::signatures`.
    pub shaped_operators: Ranges,
    pub python: Ranges,
    /// Operating-system calls that put the thread to sleep.
    pub waits: Ranges,
    /// The profiler's own work.
    pub overhead: Ranges,
    /// CUDA's own loading and compiling, which a run without the profiler has too.
    pub loading: Ranges,
    /// The time for which a launch waited for room in the GPU's queue.
    pub full_queue: Ranges,
    /// The slow ones of its other operating-system calls.
    pub os_calls: Ranges,
    pub gil_waits: Ranges,
    pub gil_holds: Ranges,
    /// Those of `annotations` again that another thread ended. They follow a request, and not this thread's code.
    pub handed_over: Ranges,
    pub python_samples: StackSamples,
    /// Taken only while it runs on a CPU.
    pub native_samples: StackSamples,
    /// The native stacks of its slow calls, each at the middle of its call.
    pub call_stacks: StackSamples,
    /// By time.
    pub switches: Column<CpuSwitch>,
}

impl Thread {
    pub fn span(&self) -> Option<Span> {
        let ranges = self.layers().into_iter().flat_map(|layer| layer.iter().map(|range| range.span));
        self.calls.iter().map(|call| call.span).chain(ranges).reduce(Span::hull)
    }

    pub fn layers(&self) -> [&Ranges; 12] {
        [
            &self.annotations,
            &self.operators,
            &self.shaped_operators,
            &self.python,
            &self.waits,
            &self.overhead,
            &self.loading,
            &self.full_queue,
            &self.os_calls,
            &self.gil_waits,
            &self.gil_holds,
            &self.handed_over,
        ]
    }

    pub fn layers_mut(&mut self) -> [&mut Ranges; 12] {
        [
            &mut self.annotations,
            &mut self.operators,
            &mut self.shaped_operators,
            &mut self.python,
            &mut self.waits,
            &mut self.overhead,
            &mut self.loading,
            &mut self.full_queue,
            &mut self.os_calls,
            &mut self.gil_waits,
            &mut self.gil_holds,
            &mut self.handed_over,
        ]
    }

    pub fn samples_mut(&mut self) -> [&mut StackSamples; 3] {
        [&mut self.python_samples, &mut self.native_samples, &mut self.call_stacks]
    }

    pub fn is_handed_over(&self, annotation: &Range) -> bool {
        let begun_with_it =
            self.handed_over.starting_in(Span::new(annotation.span.start, annotation.span.start + Ns(1)));
        self.handed_over.0.slice(begun_with_it).take(DEEPEST_WALK).any(|range| range.span == annotation.span)
    }

    /// Where a switch does not say why the thread left its CPU, a call that sleeps or a wait for the GIL does.
    pub fn state_at(&self, moment: Ns) -> CpuState {
        let last = self.switches.partition_point(|switch| switch.time <= moment).checked_sub(1);
        let sleeps = || self.waits.around(moment).chain(self.gil_waits.around(moment)).next().is_some();
        match last.map_or(CpuState::Unknown, |last| self.switches[last].state) {
            CpuState::Off | CpuState::Unknown if sleeps() => CpuState::Asleep,
            state => state,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Call {
    pub span: Span,
    pub name: Label,
    pub correlation: Option<Correlation>,
    pub kind: CallKind,
    /// Whether the trace holds GPU work that this call launched.
    pub has_work: bool,
    /// Whether some of that work is a kernel or a whole graph.
    pub has_kernel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallKind {
    Launch,
    GraphLaunch,
    AsyncCopy,
    BlockingCopy,
    Sync,
    /// Frees GPU memory, and waits for the device before it does.
    Free,
    /// Allocation, module loading, graph building: what a program does before it is warm.
    SetUp,
    BeginCapture,
    EndCapture,
    Other,
}

impl CallKind {
    pub fn launches(self) -> bool {
        matches!(self, Self::Launch | Self::GraphLaunch)
    }

    pub fn blocks(self) -> bool {
        matches!(self, Self::Sync | Self::BlockingCopy)
    }

    /// Whether it returns only once earlier GPU work has ended, be that its purpose or not.
    pub fn waits_for_gpu(self) -> bool {
        self.blocks() || self == Self::Free
    }
}

/// What the host said about one collective.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Message {
    pub operation: Option<Label>,
    /// As NCCL counts it: one rank's share for all-gather and reduce-scatter, else the whole buffer.
    pub bytes: Option<u64>,
    pub communicator: Option<Label>,
    pub ranks: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Range {
    pub span: Span,
    pub name: Label,
    /// How many places back the range lies that was innermost when this one began; 0 for none.
    to_outer: u32,
}

/// Named spans of one thread. They usually nest, but start/end ranges need not: the innermost is the last begun.
#[derive(Default, Serialize, Deserialize)]
pub struct Ranges(pub Column<Range>);

/// Bounds the walk outwards, which ranges that overlap without nesting could make as long as the trace.
const DEEPEST_WALK: usize = 1024;

impl Ranges {
    pub fn push(&mut self, span: Span, name: Label) {
        self.0.push(Range { span, name, to_outer: 0 });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Range> + Clone {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, index: usize) -> Option<&Range> {
        self.0.get(index)
    }

    /// The indices of the ranges that begin in `span`.
    pub fn starting_in(&self, span: Span) -> std::ops::Range<usize> {
        let before = |moment| self.0.partition_point(|range| range.span.start < moment);
        before(span.start)..before(span.end)
    }

    /// How much of `span` any range covers.
    pub fn time_within(&self, span: Span) -> Ns {
        let mut claims = FirstClaim::default();
        let ranges = self.around(span.start).chain(self.0.slice(self.starting_in(span)));
        ranges.map(|range| claims.claim(range.span.clip(span)).duration()).sum()
    }

    /// Sorts the ranges, outer before inner, and links each to the one around it.
    pub fn nest(&mut self) {
        self.0.sort_by_key(|range| (range.span.start, Reverse(range.span.end)));
        struct Open {
            index: usize,
            end: Ns,
        }
        let mut open: Vec<Open> = Vec::new();
        for (index, range) in self.0.iter_mut().enumerate() {
            while open.last().is_some_and(|outer| outer.end <= range.span.start) {
                open.pop();
            }
            range.to_outer = open.last().map_or(0, |outer| (index - outer.index) as u32);
            open.push(Open { index, end: range.span.end });
        }
    }

    /// The ranges open at `moment`, innermost first.
    pub fn around(&self, moment: Ns) -> impl Iterator<Item = &Range> {
        self.open_among_first(self.0.partition_point(|range| range.span.start <= moment), moment)
    }

    fn open_among_first(&self, begun: usize, moment: Ns) -> impl Iterator<Item = &Range> + use<'_> {
        let last_begun = begun.checked_sub(1);
        let outer = |index: &usize| match self.0[*index].to_outer {
            0 => None,
            back => Some(index - back as usize),
        };
        let chain = std::iter::successors(last_begun, outer).take(DEEPEST_WALK);
        chain.map(|index| &self.0[index]).filter(move |range| moment < range.span.end)
    }

    /// The ranges that cover more than half of `span`, innermost first.
    pub fn covering_most(&self, span: Span) -> impl Iterator<Item = &Range> {
        self.around(span.middle()).filter(move |range| covers_most(range.span, span))
    }

    /// The same, for a walk in order of time. `near` keeps the place between calls.
    pub fn covering_most_near(&self, span: Span, near: &Cell<usize>) -> impl Iterator<Item = &Range> + use<'_> {
        let middle = span.middle();
        near.set(self.0.partition_point_near(near.get(), |range| range.span.start <= middle));
        self.open_among_first(near.get(), middle).filter(move |range| covers_most(range.span, span))
    }
}

/// Whether `cover` holds more than half of `span`.
pub fn covers_most(cover: Span, span: Span) -> bool {
    cover.clip(span).duration().0 > span.duration().0 / 2
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::span;

    #[test]
    fn ranges_that_overlap_without_nesting_are_both_open() {
        // 0: [0--------10)
        // 1:      [5---------15)
        // 2:       [6-8)
        let mut ranges = Ranges::default();
        for (name, range) in [(2, span(6, 8)), (0, span(0, 10)), (1, span(5, 15))] {
            ranges.push(range, Label::from_index(name));
        }
        ranges.nest();
        let open = |moment| ranges.around(Ns(moment)).map(|range| range.name.index()).collect::<Vec<_>>();
        assert_eq!(open(7), [2, 1, 0]);
        assert_eq!(open(9), [1, 0]);
        assert_eq!(open(12), [1]);
        assert!(open(15).is_empty());
    }
}
