//! What a rule is, and what it gives back.

use super::input::RuleInput;
use crate::knowledge::advice::Fact;
use crate::report::finding::Severity;
use crate::trace::{Ns, Span};

/// A finding is high from this share of the window.
pub const HIGH_SHARE: f64 = 0.15;
const MEDIUM_SHARE: f64 = 0.05;

pub struct Rule {
    /// The finding's `id` in report.json, and its key in advice.toml.
    pub id: &'static str,
    pub nature: Nature,
    pub find: fn(&RuleInput) -> Option<Draft>,
    /// The facts that its drafts may state. A test holds advice.toml against them.
    #[cfg_attr(not(test), expect(dead_code))]
    pub facts: &'static [Fact],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// Time that a fix would give back.
    Loss,
    /// Work that has to be done, of which only a part can be won. It is never high.
    HonestWork,
}

/// A finding before it is weighed and advised on.
#[derive(Default)]
pub struct Draft {
    pub title: String,
    /// The time at stake, summed over GPUs.
    pub lost: Ns,
    pub place: Span,
    pub evidence: Vec<String>,
    pub facts: Vec<Fact>,
    /// Advice that the table cannot hold. It goes ahead of the table's.
    pub advice: Vec<String>,
}

pub fn severity_of(share_of_window: f64) -> Severity {
    match share_of_window {
        HIGH_SHARE.. => Severity::High,
        MEDIUM_SHARE.. => Severity::Medium,
        _ => Severity::Low,
    }
}
