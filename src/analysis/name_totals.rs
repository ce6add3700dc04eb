//! The running total of one kernel name, for tables that are indexed by name.

use crate::trace::{Category, Ns, Work};

#[derive(Clone, Copy)]
pub struct NameTotals {
    pub count: u64,
    pub time: Ns,
    /// One kernel can serve several callers. This is the category with over half of its time, if there is one.
    pub category: Category,
    /// By how much time that category leads the others together.
    lead: Ns,
}

impl NameTotals {
    pub const NEVER_RAN: Self = Self { count: 0, time: Ns::ZERO, category: Category::Other, lead: Ns::ZERO };

    #[inline]
    pub fn add(&mut self, work: &Work) {
        self.count += 1;
        self.time += work.span.duration();
        if work.category == self.category {
            self.lead += work.span.duration();
        } else if work.span.duration() >= self.lead {
            self.category = work.category;
            self.lead = work.span.duration() - self.lead;
        } else {
            self.lead -= work.span.duration();
        }
    }
}
