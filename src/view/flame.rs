//! A flame graph, as data. It hangs from its root, with each callee below its caller.

use serde::{Deserialize, Serialize};

use super::cells::Tone;
use crate::trace::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flame {
    pub title: String,
    pub about: String,
    /// The first is the root, and spans all the others.
    pub boxes: Vec<FlameBox>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlameBox {
    pub depth: usize,
    /// Its place across the graph. The axis adds up time, and is no timeline.
    pub extent: Span,
    pub short: String,
    pub full: String,
    /// What its colour stands for.
    pub kind: String,
    pub tone: Tone,
}
