//! What the host's threads were doing while a GPU waited for them.
//!
//! A thread's stack is read at some thousands of moments, evenly spread over that idle time. For a sampled thread the
//! moments are those of its samples. Each stands for an equal share, so the cost does not grow with the trace.

mod rhythm;
#[cfg(test)]
mod tests;
mod tree;

use std::cmp::Reverse;

use self::tree::StackTree;
use crate::report::host::{CpuTimes, HostProfile, StackSource, ThreadProfile};
use crate::report::idle::HostThread;
use crate::report::section::Section;
use crate::structure::Structure;
use crate::structure::activity::{self, TellingRanges};
use crate::structure::gaps::{Gaps, ThreadDelay};
use crate::structure::scope::Scope;
use crate::trace::{CpuState, GpuId, Id, Label, Ns, Ranges, StackSamples, Thread, TraceFormat};

const MOST_LAUNCHERS: usize = 8;
/// Of the threads that run beside the costliest launcher.
const MOST_BYSTANDERS: usize = 3;
const MOMENTS: i64 = 4000;
/// No more of a thread's samples than this are checked for whether the GPU was idle.
const MOST_SAMPLES: usize = 50_000;
/// A thread that causes less than this share of the costliest one's idle time is left out.
const LISTED_SHARE: f64 = 0.02;

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<HostProfile> {
    let mut launchers = Vec::new();
    for (gpu, gaps) in scope.trace.gpu_ids().zip(&structure.gaps) {
        launchers.extend(gaps.by_thread().into_iter().map(|delay| Launcher { scope, gpu, gaps, delay }));
    }
    launchers.sort_by_key(|launcher| Reverse(launcher.delay.idle));
    let Some(longest) = launchers.first().map(|launcher| launcher.delay.idle) else {
        return Section::absent("No GPU was seen waiting for the host in the window.");
    };
    launchers.retain(|launcher| launcher.delay.idle.share_of(longest) >= LISTED_SHARE);
    let telling = TellingRanges::new(scope.trace);
    let mut threads = Vec::new();
    for (place, launcher) in launchers.iter().take(MOST_LAUNCHERS).enumerate() {
        let moments = launcher.moments();
        threads.push(launcher.profile(launcher.thread(), &moments, &telling));
        if place == 0 {
            threads.extend(launcher.bystanders().map(|thread| launcher.profile(thread, &moments, &telling)));
        }
    }
    let has_python =
        threads.iter().any(|row| matches!(row.source, StackSource::PythonSamples | StackSource::PythonFrames));
    let remedy = match scope.advised_format() {
        TraceFormat::Nsight => {
            "For Python stacks, capture with `--python-sampling=true --cpuctxsw=process-tree -t \
             cuda,nvtx,osrt,python-gil`, and export with `--include-json=true`."
        }
        TraceFormat::Pytorch => "For Python stacks, capture with `with_stack=True`.",
    };
    Section::Present(HostProfile {
        threads,
        suggestion: rhythm::suggest(scope.trace, structure),
        remedy: (!has_python).then(|| remedy.into()),
    })
}

/// A thread for which a GPU waited.
struct Launcher<'a> {
    scope: Scope<'a>,
    gpu: GpuId,
    gaps: &'a Gaps,
    delay: ThreadDelay,
}

impl<'a> Launcher<'a> {
    fn threads(&self) -> &'a [Thread] {
        &self.scope.trace.process_of(self.scope.trace.gpu(self.gpu)).threads
    }

    fn thread(&self) -> &'a Thread {
        &self.threads()[self.delay.thread.index()]
    }

    /// The other threads that run Python, those with the most events first.
    fn bystanders(&self) -> impl Iterator<Item = &'a Thread> {
        let events = |thread: &Thread| thread.python_samples.all.len() + thread.python.len();
        let launchers: Vec<_> =
            self.gaps.by_thread().iter().map(|delay| self.threads()[delay.thread.index()].tid).collect();
        let others = self.threads().iter().filter(|thread| !thread.is_profilers && !launchers.contains(&thread.tid));
        let mut others: Vec<_> = others.filter(|thread| events(thread) > 0).collect();
        others.sort_by_key(|thread| Reverse((thread.gil_holds.len(), events(thread))));
        others.into_iter().take(MOST_BYSTANDERS)
    }

    /// The middles of equal parts of the idle time.
    fn moments(&self) -> Vec<Ns> {
        let part = Ns((self.delay.idle.0 / MOMENTS).max(1));
        let mut moments = Vec::new();
        let mut until_next = Ns(part.0 / 2);
        self.gaps.all.iter().filter(|gap| gap.thread == Some(self.delay.thread)).for_each(|gap| {
            while until_next < gap.span.duration() {
                moments.push(gap.span.start + until_next);
                until_next += part;
            }
            until_next -= gap.span.duration();
        });
        moments
    }

    fn is_late_at(&self, moment: Ns) -> bool {
        let gap = self.gaps.all.get(self.gaps.all.partition_point(|gap| gap.span.end <= moment));
        gap.is_some_and(|gap| gap.span.holds(moment) && gap.thread == Some(self.delay.thread))
    }

    fn profile(&self, thread: &Thread, moments: &[Ns], telling: &TellingRanges) -> ThreadProfile {
        let (source, tree) = if let Some(tree) = self.sampled(thread, &thread.python_samples) {
            (StackSource::PythonSamples, tree)
        } else if !thread.python.is_empty() {
            (StackSource::PythonFrames, self.traced(thread, moments, telling))
        } else if let Some(tree) = self.sampled(thread, &thread.native_samples) {
            (StackSource::NativeSamples, tree)
        } else {
            (StackSource::Ranges, self.traced(thread, moments, telling))
        };
        ThreadProfile {
            gpu: self.gpu,
            thread: HostThread::of(self.scope.trace, thread),
            is_launcher: thread.tid == self.thread().tid,
            idle_ns: self.delay.idle,
            source,
            frames: tree.frames(),
            functions: tree.functions(self.delay.idle),
            states: self.states(thread, moments),
        }
    }

    /// Gives `None` if no sample fell into the idle time.
    fn sampled(&self, thread: &Thread, samples: &StackSamples) -> Option<StackTree<'a>> {
        let checked: Vec<_> = samples.spread_over(self.scope.window, MOST_SAMPLES).collect();
        let in_gaps: Vec<_> = checked.iter().filter(|sample| self.is_late_at(sample.time)).collect();
        if in_gaps.is_empty() {
            return None;
        }
        // Samples that are far too few for the idle time leave the rest of it without a stack.
        let stride = samples.indices_in(self.scope.window).len() as f64 / checked.len() as f64;
        let is_dense = samples.reach().scaled(stride * in_gaps.len() as f64) >= self.delay.idle;
        let covered = if is_dense { self.delay.idle } else { samples.period.scaled(stride * in_gaps.len() as f64) };
        let mut tree = StackTree::new(self.scope.trace, covered, in_gaps.len());
        for sample in in_gaps {
            let mut stack: Vec<_> = self.scope.trace.stacks.frames(sample.stack).collect();
            stack.reverse();
            stack.extend(below_the_code(thread, sample.time));
            tree.add(&stack);
        }
        Some(tree)
    }

    fn traced(&self, thread: &Thread, moments: &[Ns], telling: &TellingRanges) -> StackTree<'a> {
        let mut tree = StackTree::new(self.scope.trace, self.delay.idle, moments.len());
        for &moment in moments {
            let annotations = thread.annotations.around(moment).filter(|range| telling.include(thread, range));
            let mut ranges: Vec<_> = thread.operators.around(moment).chain(thread.python.around(moment)).collect();
            // PyTorch's frames already say what an annotation would, and do not nest with it.
            if thread.python.is_empty() {
                ranges.extend(annotations);
            }
            ranges.reverse();
            ranges.sort_by_key(|range| (range.span.start, Reverse(range.span.end)));
            let mut stack: Vec<_> = ranges.iter().map(|range| range.name).collect();
            stack.extend(activity::callers(self.scope.trace, thread, moment).into_iter().rev());
            stack.extend(below_the_code(thread, moment));
            tree.add(&stack);
        }
        tree
    }

    fn states(&self, thread: &Thread, moments: &[Ns]) -> Option<CpuTimes> {
        if thread.switches.is_empty() {
            return None;
        }
        let states: Vec<_> = moments.iter().map(|moment| thread.state_at(*moment)).collect();
        let time_in = |wanted| {
            let count = states.iter().filter(|state| **state == wanted).count();
            self.delay.idle.scaled(count as f64).per(states.len() as u64)
        };
        Some(CpuTimes {
            running_ns: time_in(CpuState::Running),
            preempted_ns: time_in(CpuState::Preempted),
            asleep_ns: time_in(CpuState::Asleep),
            off_ns: time_in(CpuState::Off),
            unknown_ns: time_in(CpuState::Unknown),
        })
    }
}

/// The CUDA call that is under way, and then what holds the thread up inside or outside it.
fn below_the_code(thread: &Thread, moment: Ns) -> impl Iterator<Item = Label> {
    let last_call = thread.calls.partition_point(|call| call.span.start <= moment).checked_sub(1);
    let call = last_call.map(|index| &thread.calls[index]).filter(|call| call.span.holds(moment));
    let layers: [&Ranges; 6] =
        [&thread.overhead, &thread.loading, &thread.full_queue, &thread.gil_waits, &thread.waits, &thread.os_calls];
    let holdup = layers.into_iter().find_map(|layer| layer.around(moment).next());
    call.map(|call| call.name).into_iter().chain(holdup.map(|range| range.name))
}
