//! Adds up stacks that each stand for an equal share of some time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::knowledge::{calls, host_code, labels};
use crate::report::host::{FrameRow, FunctionRow};
use crate::stats::ranked;
use crate::trace::{Id, Label, Names, Ns, Trace};

const MOST_FRAMES: usize = 300;
/// A narrower frame could not be seen.
const NARROWEST_SHARE: f64 = 0.004;
const MOST_FUNCTIONS: usize = 25;
/// A deeper stack loses its outer frames.
const DEEPEST_STACK: usize = 160;
const ROOT: usize = 0;

#[derive(Default)]
struct TreeNode {
    count: usize,
    /// Places in `nodes`, by name.
    callees: BTreeMap<Label, usize>,
}

#[derive(Clone, Copy, Default)]
struct FunctionCounts {
    own: usize,
    total: usize,
    /// The number of the last stack that counted, so that a recursive function counts once in each.
    last_stack: usize,
}

pub struct StackTree<'a> {
    trace: &'a Trace,
    time: Ns,
    stack_count: usize,
    /// The names as they are shown. Several of the trace's may become one.
    names: Names<Label>,
    shown_names: HashMap<Label, Label>,
    nodes: Vec<TreeNode>,
    /// Laid out like `names`.
    functions: Vec<FunctionCounts>,
}

impl<'a> StackTree<'a> {
    /// For `stack_count` stacks, which together stand for `time`.
    pub fn new(trace: &'a Trace, time: Ns, stack_count: usize) -> Self {
        let nodes = vec![TreeNode::default()];
        Self {
            trace,
            time,
            stack_count,
            names: Names::default(),
            shown_names: HashMap::default(),
            nodes,
            functions: Vec::new(),
        }
    }

    /// Takes the outermost frame first.
    pub fn add(&mut self, stack: &[Label]) {
        let stack = &stack[stack.len().saturating_sub(DEEPEST_STACK)..];
        self.nodes[ROOT].count += 1;
        let number = self.nodes[ROOT].count;
        let mut node = ROOT;
        for (depth, label) in stack.iter().enumerate() {
            let name = self.shown_name(*label);
            let next_free = self.nodes.len();
            node = *self.nodes[node].callees.entry(name).or_insert(next_free);
            if node == next_free {
                self.nodes.push(TreeNode::default());
            }
            self.nodes[node].count += 1;
            let function = &mut self.functions[name.index()];
            function.own += usize::from(depth + 1 == stack.len());
            function.total += usize::from(function.last_stack != number);
            function.last_stack = number;
        }
    }

    fn shown_name(&mut self, label: Label) -> Label {
        *self.shown_names.entry(label).or_insert_with(|| {
            let text = calls::plain_name(&self.trace.labels[label]);
            // In `step.py(12)` the number is a line, and no counter.
            let text =
                if text.contains(".py(") { text.into() } else { host_code::without_address(&labels::grouped(text)) };
            let name = self.names.intern(&text);
            self.functions.resize(self.names.len(), FunctionCounts::default());
            name
        })
    }

    fn time_of(&self, count: usize) -> Ns {
        self.time.scaled(count as f64).per(self.stack_count as u64)
    }

    /// The widest frames, each before its callees, and the wider callee first.
    pub fn frames(&self) -> Vec<FrameRow> {
        let mut counts: Vec<_> = self.nodes.iter().skip(1).map(|node| node.count).collect();
        counts.sort_by_key(|count| Reverse(*count));
        let too_narrow = counts.get(MOST_FRAMES).copied().unwrap_or(0);
        let too_narrow = too_narrow.max((NARROWEST_SHARE * self.stack_count as f64) as usize);
        let mut rows = Vec::new();
        self.list_callees(ROOT, 0, too_narrow, &mut rows);
        rows
    }

    fn list_callees(&self, node: usize, depth: usize, too_narrow: usize, rows: &mut Vec<FrameRow>) {
        let mut callees = Vec::from_iter(&self.nodes[node].callees);
        callees.retain(|(_, callee)| self.nodes[**callee].count > too_narrow);
        callees.sort_by_key(|(_, callee)| Reverse(self.nodes[**callee].count));
        for (name, callee) in callees {
            let total_ns = self.time_of(self.nodes[*callee].count);
            rows.push(FrameRow { depth, name: self.names[*name].into(), total_ns });
            self.list_callees(*callee, depth + 1, too_narrow, rows);
        }
    }

    /// `whole` may be more than the stacks stand for. The rest has no stack.
    pub fn functions(&self, whole: Ns) -> Vec<FunctionRow> {
        let named = self.names.iter().zip(&self.functions).map(|((_, name), counts)| FunctionRow {
            name: Some(name.into()),
            self_ns: self.time_of(counts.own),
            total_ns: self.time_of(counts.total),
        });
        let unnamed = whole - self.time_of(self.functions.iter().map(|counts| counts.own).sum());
        let rows = named.chain([FunctionRow { name: None, self_ns: unnamed, total_ns: unnamed }]);
        ranked(rows.filter(|row| row.self_ns > Ns::ZERO), MOST_FUNCTIONS, |row| row.self_ns, |row| row.name.clone())
    }
}
