//! Kernels that start early, and only wait behind a collective.
//!
//! With programmatic dependent launch, a kernel starts before the one ahead of it in its stream has ended, and spins
//! until it has. Behind a collective that waits for a late rank, a norm of 3 µs can so be recorded as 4 ms.

use crate::trace::{Category, Id, Ns, Span, Work};

/// Follows one GPU's work, which must come in order of its starts.
pub struct Blocking {
    /// When the collectives seen so far end, for each stream that had one.
    collective_ends: Vec<Ns>,
    /// The latest of those. It spares most kernels the look at their stream.
    last_end: Ns,
}

impl Default for Blocking {
    fn default() -> Self {
        Self { collective_ends: Vec::new(), last_end: Ns::MIN }
    }
}

impl Blocking {
    /// The part of the work's span in which it runs. All before that, it is blocked.
    #[inline(always)]
    pub fn running_part(&mut self, work: &Work) -> Span {
        if work.category == Category::Collective {
            self.add_collective(work);
        } else if work.span.start < self.last_end
            && work.category.is_kernel()
            && let Some(&release) = self.collective_ends.get(work.stream.index())
            // A kernel that ends first did not wait for the collective.
            && (work.span.start..=work.span.end).contains(&release)
        {
            return Span::new(release, work.span.end);
        }
        work.span
    }

    fn add_collective(&mut self, work: &Work) {
        let stream = work.stream.index();
        if self.collective_ends.len() <= stream {
            self.collective_ends.resize(stream + 1, Ns::MIN);
        }
        self.collective_ends[stream] = self.collective_ends[stream].max(work.span.end);
        self.last_end = self.last_end.max(work.span.end);
    }
}
