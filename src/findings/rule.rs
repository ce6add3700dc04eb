//! What a rule is, and what it gives back.

use super::gain::ModelledGain;
use super::input::RuleInput;
use crate::knowledge::advice::Fact;
use crate::replay::Change;
use crate::report::finding::Severity;
use crate::trace::{Ns, Span};

/// A finding is high from this share of the window.
pub const HIGH_SHARE: f64 = 0.15;
pub const MEDIUM_SHARE: f64 = 0.05;

pub struct Rule {
    /// The finding's `id` in report.json, and its key in advice.toml.
    pub id: &'static str,
    pub nature: Nature,
    /// The more general rules, whose fixes may save the same time as this one's. That time counts here.
    pub takes_from: &'static [&'static str],
    pub find: fn(&RuleInput) -> Option<Draft>,
    /// The facts that its drafts may state. A test holds advice.toml against them.
    #[cfg_attr(not(test), expect(dead_code))]
    pub facts: &'static [Fact],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// Time that a fix would give back.
    Loss,
    /// The same, where the recorded loss also lies in that of the rules in `takes_from`.
    PartOfLoss,
    /// Work that has to be done, of which only a part can be won. It is never high.
    HonestWork,
    /// What bounds a run that has no high finding. It is listed even where nothing can be won, and is never high.
    Limit,
}

/// A finding before it is weighed and advised on.
#[derive(Default)]
pub struct Draft {
    pub title: String,
    /// The recorded time that a fix would save, summed over GPUs. It counts only where the fix cannot be replayed.
    pub lost: Ns,
    /// Absent where a fix changes something else than the time of the run.
    pub fix: Option<Fix>,
    /// For a fix that a replay cannot play, but whose gain the rule can work out.
    pub modelled: Option<ModelledGain>,
    pub place: Span,
    pub evidence: Vec<String>,
    pub facts: Vec<Fact>,
    /// Advice that the table cannot hold. It goes ahead of the table's.
    pub advice: Vec<String>,
}

pub struct Fix {
    /// What the prediction assumes, as the words before a colon: "As CUDA graphs".
    pub premise: String,
    pub changes: Vec<Change>,
}

impl Fix {
    pub fn new(premise: impl Into<String>, change: Change) -> Self {
        Self { premise: premise.into(), changes: vec![change] }
    }
}

pub fn severity_of(share_of_window: f64) -> Severity {
    match share_of_window {
        HIGH_SHARE.. => Severity::High,
        MEDIUM_SHARE.. => Severity::Medium,
        _ => Severity::Low,
    }
}
