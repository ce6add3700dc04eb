//! The edits that a replay can make.

use super::cost::Outlook;
use crate::structure::pace::StepKind;
use crate::trace::{Category, GpuId, Span, WorkName};

/// One edit. Those of several fixes can be played together.
#[derive(Clone, Debug)]
pub enum Change {
    /// Steps of these kinds replay as one CUDA graph: no launching, and hardly a gap between their kernels.
    Graphs(Vec<StepKind>),
    /// The host's work other than launching kernel by kernel is gone, or runs beside the GPU's.
    NoHostWork,
    /// A sync that drains the queue waits for the work of the sync before it, so the GPU has the next work queued.
    DeferSyncs,
    /// Copies are pinned and run on a stream of their own. They still take their time on the copy engine.
    HideCopies,
    /// No rank's GPU work makes the others wait.
    EvenRanks,
    /// All that the host does takes this share of its time.
    Host(f64),
    /// The transfer of each collective takes this share of its time.
    Link(f64),
    Kernels(Vec<WorkName>, Share),
    Category(Category, f64),
    /// The compute that starts in a stretch on one GPU takes this share of its time.
    Stretch(GpuId, Span, f64),
    /// What the threads that feed a GPU did in these stretches is gone, with the waiting of any call that ends in one.
    SkipHostTime(GpuId, Vec<Span>),
    /// The same for stretches that probably go with a fix. At the slow end of its range, they stay.
    MaySkipHostTime(GpuId, Vec<Span>),
    /// These stretches, in which a GPU ran something else than the program, are gone.
    SkipGpuTime(GpuId, Vec<Span>),
    /// All compute on one GPU takes this share of its time.
    Compute(GpuId, Share),
}

/// The share of its time that something takes after a fix, where it is not known how well the fix works.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub least: f64,
    pub likely: f64,
    pub most: f64,
}

impl Share {
    pub fn exactly(share: f64) -> Self {
        Self { least: share, likely: share, most: share }
    }

    pub(super) fn at(self, bound: Outlook) -> f64 {
        match bound {
            Outlook::Fast => self.least,
            Outlook::Likely => self.likely,
            Outlook::Slow => self.most,
        }
    }
}
