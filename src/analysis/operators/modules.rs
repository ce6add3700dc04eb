//! GPU time for each class of module, as a tree. With Python stacks on, PyTorch wraps each call of a module in a
//! frame that names its class and numbers the instance.

use enum_map::EnumMap;
use foldhash::{HashMap, HashSet};

use super::counted;
use crate::knowledge::context::module_class;
use crate::report::modules::{ModuleNode, ModuleTree};
use crate::report::section::Section;
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Category, Id, Innermost, Label, Ns, Range, Thread};

const LISTED_NODES: usize = 400;
/// A module that calls itself is followed no deeper.
const DEEPEST: usize = 32;

struct Node {
    row: ModuleNode,
    time_by_category: EnumMap<Category, Ns>,
    parent: Option<usize>,
    children: Vec<usize>,
    /// The frames' labels in the process that is being read.
    instances: HashSet<Label>,
}

#[derive(PartialEq, Eq, Hash)]
struct NodeKey<'a> {
    parent: Option<usize>,
    class: &'a str,
}

/// A parent comes before its children.
#[derive(Default)]
struct Tree<'a> {
    nodes: Vec<Node>,
    indices: HashMap<NodeKey<'a>, usize>,
}

#[inline(never)]
pub fn analyse(scope: Scope) -> Section<ModuleTree> {
    let trace = scope.trace;
    let mut tree = Tree::default();
    let mut gpu_time_ns = Ns::ZERO;
    let mut by_process = Vec::new();
    for process in &trace.processes {
        by_process.push(process.threads.iter().map(|thread| tree.add_thread(scope, thread)).collect::<Vec<_>>());
        for node in &mut tree.nodes {
            node.row.instances = node.row.instances.max(node.instances.len() as u64);
            node.instances.clear();
        }
    }
    if tree.nodes.is_empty() {
        return Section::lacking(
            "The trace has no frames of modules in the window.",
            "Use PyTorch's profiler with `with_stack=True`. Compiled code and graph replays call no modules.",
        );
    }
    for gpu in &trace.gpus {
        let process = trace.process_of(gpu);
        let by_thread = &by_process[gpu.process.index()];
        counted::for_each(scope, gpu, |work, time| {
            gpu_time_ns += time;
            if let Some(owner) = Owner::of(process, work)
                && let Some(node) = by_thread[owner.id.thread.index()].at(owner.call.span.middle())
            {
                tree.nodes[node].row.self_ns += time;
                tree.nodes[node].time_by_category[work.category] += time;
            }
        });
    }
    tree.add_up();
    Section::Present(ModuleTree { nodes: tree.listed(), gpu_time_ns })
}

impl<'a> Tree<'a> {
    /// Returns the node that is innermost at each moment. Work in the window may have been launched before it, so all
    /// frames get a node, and only those in the window count as calls.
    fn add_thread(&mut self, scope: Scope<'a>, thread: &Thread) -> Innermost<usize> {
        Innermost::of(thread.python.iter(), |frame, parent| {
            let node = self.node(parent, module_class(&scope.trace.labels[frame.name])?)?;
            if scope.host_time(frame.span).is_some() {
                self.nodes[node].add_call(frame);
            }
            Some(node)
        })
    }

    fn node(&mut self, parent: Option<usize>, class: &'a str) -> Option<usize> {
        let depth = parent.map_or(0, |parent| self.nodes[parent].row.depth + 1);
        if depth == DEEPEST {
            return None;
        }
        let index = *self.indices.entry(NodeKey { parent, class }).or_insert(self.nodes.len());
        if index == self.nodes.len() {
            let row = ModuleNode { class: class.into(), depth, ..ModuleNode::default() };
            self.nodes.push(Node {
                row,
                time_by_category: EnumMap::default(),
                parent,
                children: Vec::new(),
                instances: HashSet::default(),
            });
        }
        Some(index)
    }

    /// Fills in each node's whole time, and its list of those children that ran in the window.
    fn add_up(&mut self) {
        for index in (0..self.nodes.len()).rev() {
            let node = &mut self.nodes[index];
            let times = node.time_by_category;
            node.row.time_ns = times.values().copied().sum();
            let spent = times.iter().filter(|(_, time)| **time > Ns::ZERO);
            node.row.category = spent.max_by_key(|(_, time)| **time).map(|(category, _)| category);
            if let Some(parent) = node.parent
                && node.ran()
            {
                for (category, time) in times {
                    self.nodes[parent].time_by_category[category] += time;
                }
                self.nodes[parent].children.push(index);
            }
        }
    }

    /// The largest nodes, depth first. No node is larger than its parent, so they still form a tree.
    fn listed(&self) -> Vec<ModuleNode> {
        let weight = |index: &usize| (self.nodes[*index].row.time_ns, std::cmp::Reverse(*index));
        let mut weights: Vec<_> = (0..self.nodes.len()).map(|index| weight(&index)).collect();
        weights.sort();
        let lightest = weights[weights.len().saturating_sub(LISTED_NODES)];

        let is_root = |index: &usize| self.nodes[*index].parent.is_none() && self.nodes[*index].ran();
        let mut pending: Vec<_> = (0..self.nodes.len()).filter(is_root).collect();
        pending.sort_by_key(weight);
        let mut rows = Vec::new();
        while let Some(index) = pending.pop() {
            if weight(&index) >= lightest {
                rows.push(self.nodes[index].row.clone());
                let first_child = pending.len();
                pending.extend(&self.nodes[index].children);
                pending[first_child..].sort_by_key(weight);
            }
        }
        rows
    }
}

impl Node {
    fn add_call(&mut self, frame: &Range) {
        if self.row.calls == 0 {
            self.row.place = frame.span;
        }
        self.row.calls += 1;
        self.instances.insert(frame.name);
    }

    fn ran(&self) -> bool {
        self.row.calls > 0 || self.row.time_ns > Ns::ZERO
    }
}
