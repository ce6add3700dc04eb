//! Which call, thread, ranges, operator and Python frames own a piece of GPU work.
//!
//! A GPU runs later than its host, so what the host is doing while a kernel runs says nothing about that kernel. Work
//! belongs to the call that launched it, and through that call to whatever surrounds the call on its thread.
//!
//! "Surrounds" has three readings here. They differ only for a call that crosses the edge of a range:
//!
//! - To name the code behind one piece of work, a range must be open at the call's middle (`Owner::operator`,
//!   `Owner::annotations` and `Owner::frames`).
//! - To cut work into steps, a label must be open at the call's start (`Owner::position_among`).
//! - To add up the GPU time of ranges, a range must hold the whole call (`OpenRanges` and `CallsInRanges`).

use crate::trace::{Call, CallId, Id, Items, Ns, Process, Range, Span, Thread, Work};

/// The call that launched a piece of work. All kernels of a graph replay have the same one.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub id: CallId,
    pub thread: &'a Thread,
    pub call: &'a Call,
}

impl<'a> Owner<'a> {
    /// `process` is that of the work's GPU. Work whose launch was not recorded has no owner.
    #[inline(always)]
    pub fn of(process: &'a Process, work: &Work) -> Option<Self> {
        let id = work.call_id()?;
        Some(Self { id, thread: &process.threads[id.thread.index()], call: process.call(id) })
    }

    /// Visits the pieces of work that follow each other and have one owner together, as a graph's kernels do.
    pub fn for_each_run(process: &'a Process, work: Items<'a, Work>, mut visit: impl FnMut(Option<Self>, &'a [Work])) {
        work.for_each_run(|work| work.launch, |run| visit(Self::of(process, &run[0]), run));
    }

    /// The call's place among its thread's calls.
    #[inline(always)]
    pub fn call_index(self) -> usize {
        self.id.index as usize
    }

    /// The innermost framework operator around the call.
    pub fn operator(self) -> Option<&'a Range> {
        self.thread.operators.around(self.call.span.middle()).next()
    }

    /// The NVTX ranges or user annotations around the call, innermost first.
    pub fn annotations(self) -> impl Iterator<Item = &'a Range> {
        self.thread.annotations.around(self.call.span.middle())
    }

    /// The Python frames around the call, innermost first.
    pub fn frames(self) -> impl Iterator<Item = &'a Range> {
        self.thread.python.around(self.call.span.middle())
    }

    /// Which of `items` is open when the call begins. They must be sorted and must not overlap.
    /// `near` keeps the place between calls, since the next piece of work usually has the same answer.
    #[inline(always)]
    pub fn position_among<T>(self, items: &[T], span_of: impl Fn(&T) -> Span, near: &mut usize) -> Option<usize> {
        let start = self.call.span.start;
        let is_open = |index: usize| items.get(index).is_some_and(|item| span_of(item).holds(start));
        if !is_open(*near) {
            *near = items.partition_point(|item| span_of(item).end <= start);
        }
        is_open(*near).then_some(*near)
    }
}

#[derive(Clone, Copy)]
pub struct OpenRange<T> {
    pub end: Ns,
    pub value: T,
}

/// The ranges that are open during a walk along one thread, each with a value of the caller's.
/// A range is forgotten once a question passes its end, so questions must come in order of time.
pub struct OpenRanges<T> {
    innermost_last: Vec<OpenRange<T>>,
}

impl<T> Default for OpenRanges<T> {
    fn default() -> Self {
        Self { innermost_last: Vec::new() }
    }
}

impl<T: Copy> OpenRanges<T> {
    pub fn open(&mut self, range: &Range, value: T) {
        self.innermost_last.push(OpenRange { end: range.span.end, value });
    }

    pub fn innermost_at(&mut self, moment: Ns) -> Option<OpenRange<T>> {
        self.innermost_until(moment + Ns(1))
    }

    /// The range that owns the call's work. Every range that begins no later than the call must have been opened.
    pub fn innermost_around(&mut self, call: &Call) -> Option<OpenRange<T>> {
        self.innermost_until(call.span.end)
    }

    fn innermost_until(&mut self, end: Ns) -> Option<OpenRange<T>> {
        while self.innermost_last.last().is_some_and(|range| range.end < end) {
            self.innermost_last.pop();
        }
        self.innermost_last.last().copied()
    }
}

/// Finds the calls inside each range of one thread. It is fastest when the ranges come in order of their starts.
pub struct CallsInRanges<'a> {
    thread: &'a Thread,
    near: usize,
}

impl<'a> CallsInRanges<'a> {
    pub fn new(thread: &'a Thread) -> Self {
        Self { thread, near: 0 }
    }

    /// The indices of the calls that lie wholly inside `range`. With no such call, the end may precede the start.
    #[inline(always)]
    pub fn inside(&mut self, range: &Range) -> std::ops::Range<usize> {
        let calls = &self.thread.calls;
        self.near = calls.partition_point_near(self.near, |call| call.span.start < range.span.start);
        self.near..calls.partition_point_near(self.near, |call| call.span.end <= range.span.end)
    }
}
