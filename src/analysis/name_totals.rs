//! The running total of one kernel name, for tables that are indexed by name.

use crate::trace::{Category, Ns, Work};

#[derive(Clone, Copy)]
pub struct NameTotals {
    pub count: u64,
    pub time: Ns,
    pub category: Category,
}

impl NameTotals {
    pub const NEVER_RAN: Self = Self { count: 0, time: Ns::ZERO, category: Category::Other };

    #[inline]
    pub fn add(&mut self, work: &Work) {
        self.count += 1;
        self.time += work.span.duration();
        self.category = work.category;
    }
}
