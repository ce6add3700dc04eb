//! An operator of a step, with its cost.

use crate::knowledge::units::{Bytes, Flops, Seconds};
use crate::trace::Category;

/// The largest term of an operator's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    Compute,
    Memory,
    Link,
    /// The fixed cost of a kernel or a collective.
    Latency,
    Host,
}

impl Bound {
    pub const ALL: [Self; 5] = [Self::Compute, Self::Memory, Self::Link, Self::Latency, Self::Host];

    /// What follows "bound by" in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Memory => "memory",
            Self::Link => "the link",
            Self::Latency => "fixed costs",
            Self::Host => "the host",
        }
    }
}

/// All the runs of one operator in a step, on one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub name: &'static str,
    /// A wait has no category.
    pub category: Option<Category>,
    pub count: f64,
    pub flops: Flops,
    /// The bytes that move to or from memory, or over a link.
    pub bytes: Bytes,
    /// The time at the data sheet's rates, with no fixed cost.
    pub floor: Seconds,
    pub time: Seconds,
    pub bound: Bound,
}

impl Operator {
    pub fn wait(name: &'static str, time: Seconds, bound: Bound) -> Self {
        Self {
            name,
            category: None,
            count: 0.0,
            flops: Flops(0.0),
            bytes: Bytes(0.0),
            floor: Seconds::ZERO,
            time,
            bound,
        }
    }

    /// The operator, run `count` times as often.
    pub fn times(self, count: f64) -> Self {
        Self {
            count: self.count * count,
            flops: self.flops * count,
            bytes: self.bytes * count,
            floor: self.floor * count,
            time: self.time * count,
            ..self
        }
    }
}

pub fn total_time(operators: &[Operator]) -> Seconds {
    operators.iter().map(|operator| operator.time).sum()
}

pub fn total_time_where(operators: &[Operator], is_counted: impl Fn(&Operator) -> bool) -> Seconds {
    operators.iter().filter(|operator| is_counted(operator)).map(|operator| operator.time).sum()
}

pub fn total_floor(operators: &[Operator]) -> Seconds {
    operators.iter().map(|operator| operator.floor).sum()
}
