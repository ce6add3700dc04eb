//! The model's modules, as a tree of their classes.

use serde::{Deserialize, Serialize};

use super::text::RangeName;
use super::visit::visit_fields;
use crate::trace::{Category, Ns, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModuleTree {
    /// Depth first: each node is followed by those inside it, the largest first.
    pub nodes: Vec<ModuleNode>,
    /// The time of all kernels and of copies within a GPU, summed over GPUs.
    pub gpu_time_ns: Ns,
}

visit_fields! { ModuleTree: nodes, gpu_time_ns }

/// All modules of one class that are called from the same chain of classes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModuleNode {
    pub class: RangeName,
    /// 0 for one that no module calls.
    pub depth: usize,
    /// How many different modules these are, in the process that has the most: 36 for a model's 36 layers.
    pub instances: u64,
    pub calls: u64,
    /// The GPU time of all that was launched inside, summed over GPUs.
    pub time_ns: Ns,
    /// The part of it that no module inside launched.
    pub self_ns: Ns,
    /// The category with the most of its time.
    pub category: Option<Category>,
    /// Its first call, on the host.
    pub place: Span,
}

visit_fields! { ModuleNode: class, depth, instances, calls, time_ns, self_ns, category, place }
