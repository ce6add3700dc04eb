//! Gives one GPU's work to the calls of operators.
//!
//! Operators nest: `linear` calls `matmul`, which calls `mm`, which launches the kernel. Work goes to the innermost
//! operator around its launch, so no time is counted twice. An outer operator may launch a small kernel of its own as
//! well. It keeps that kernel's time, but the FLOPs and bytes of its shapes belong to the one that did the work.

use foldhash::{HashMap, HashSet};

use super::counted;
use crate::knowledge::kernel_types;
use crate::knowledge::operators::{self, OperatorCost, OperatorKind};
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Category, GpuId, Label, Ns, Origin, Signature, ThreadId, Trace, Work};

pub struct GpuOperators<'a> {
    /// By their first calls.
    pub signatures: Vec<SignatureSums<'a>>,
    pub gpu_time: Ns,
    pub in_graphs: Ns,
}

pub struct SignatureSums<'a> {
    pub signature: &'a Signature,
    /// Of one call.
    pub cost: OperatorCost,
    pub calls: u64,
    pub time: Ns,
    /// The longest work of the first call.
    pub main: &'a Work,
    /// Whether the time is that of the work which `cost` describes, in every call.
    pub does_its_work: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallKey {
    thread: ThreadId,
    start: Ns,
    signature: Label,
}

struct OperatorCall<'a> {
    key: CallKey,
    time: Ns,
    main: &'a Work,
    has_heavy_kernel: bool,
}

impl<'a> GpuOperators<'a> {
    pub fn of(scope: Scope<'a>, id: GpuId) -> Self {
        let trace = scope.trace;
        let gpu = trace.gpu(id);
        let process = trace.process_of(gpu);
        let mut found = Self { signatures: Vec::new(), gpu_time: Ns::ZERO, in_graphs: Ns::ZERO };
        let mut calls: Vec<OperatorCall> = Vec::new();
        let mut call_indices = HashMap::default();
        let mut delegating = HashSet::default();
        counted::for_each(scope, gpu, |work, time| {
            found.gpu_time += time;
            if work.origin != Origin::Single {
                found.in_graphs += time;
                return;
            }
            let Some(owner) = Owner::of(process, work) else { return };
            let around = owner.thread.shaped_operators.around(owner.call.span.middle());
            let mut keys =
                around.map(|range| CallKey { thread: owner.id.thread, start: range.span.start, signature: range.name });
            let Some(key) = keys.next() else { return };
            let index = *call_indices.entry(key).or_insert_with(|| {
                calls.push(OperatorCall { key, time: Ns::ZERO, main: work, has_heavy_kernel: false });
                calls.len() - 1
            });
            calls[index].add(work, time);
            if is_heavy(work) {
                // An operator may call itself with the same inputs, and within the clock's resolution.
                delegating.extend(keys.filter(|outer| *outer != key));
            }
        });
        found.add_calls(trace, &calls, &delegating);
        found
    }

    fn add_calls(&mut self, trace: &'a Trace, calls: &[OperatorCall<'a>], delegating: &HashSet<CallKey>) {
        let mut indices = HashMap::default();
        for call in calls {
            let Some(signature) = trace.signatures.get(&call.key.signature) else { continue };
            let index = *indices.entry(call.key.signature).or_insert_with(|| {
                self.signatures.push(SignatureSums::new(trace, signature, call.main));
                self.signatures.len() - 1
            });
            let sums = &mut self.signatures[index];
            sums.calls += 1;
            sums.time += call.time;
            let needs_heavy_kernel = operators::kind(&trace.labels[signature.operator]) != OperatorKind::Traffic;
            sums.does_its_work &= !delegating.contains(&call.key) && (call.has_heavy_kernel || !needs_heavy_kernel);
        }
    }
}

impl<'a> OperatorCall<'a> {
    fn add(&mut self, work: &'a Work, time: Ns) {
        self.time += time;
        self.has_heavy_kernel |= is_heavy(work);
        if work.span.duration() > self.main.span.duration() {
            self.main = work;
        }
    }
}

impl<'a> SignatureSums<'a> {
    fn new(trace: &Trace, signature: &'a Signature, main: &'a Work) -> Self {
        let kernel = &trace.work_names[main.name];
        let cost_with = |assumed| operators::cost(&trace.labels[signature.operator], &signature.inputs, assumed);
        let mut cost = cost_with(kernel_types::element_type(kernel));
        cost.bytes = cost.bytes.or_else(|| cost_with(kernel_types::copied_as(kernel)).bytes);
        Self { signature, cost, calls: 0, time: Ns::ZERO, main, does_its_work: true }
    }
}

/// Whether the kernel may be the one that does an operator's arithmetic.
fn is_heavy(work: &Work) -> bool {
    matches!(work.category, Category::Gemm | Category::Attention | Category::Moe | Category::Other)
}
