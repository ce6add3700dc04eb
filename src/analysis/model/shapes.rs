//! Prices a role by the shapes that its operators were called with. That needs no model, and goes before one.

use crate::knowledge::ceilings::Ceilings;
use crate::knowledge::kernel_types;
use crate::knowledge::operators::{self, OperatorCost};
use crate::report::layers::{Cost, LayerRole};
use crate::structure::layers::PassKernel;
use crate::structure::ownership::Owner;
use crate::trace::{Category, Origin, Span, Trace};

struct RecordedCall<'a> {
    span: Span,
    kernel: &'a str,
    cost: OperatorCost,
}

/// The sizes of a role's GEMMs, as if they were one.
pub struct RecordedMatrix {
    pub rows: u64,
    pub inputs: u64,
    pub outputs: u64,
}

/// Absent unless every kernel that does the role's arithmetic has an operator with shapes.
fn calls<'a>(trace: &'a Trace, kernels: &[PassKernel], role: LayerRole) -> Option<Vec<RecordedCall<'a>>> {
    let mut calls: Vec<RecordedCall> = Vec::new();
    let does_arithmetic = |kernel: &&PassKernel| kernel.is_gemm() || kernel.category == Category::Attention;
    for kernel in kernels.iter().filter(|kernel| kernel.role == role).filter(does_arithmetic) {
        // The operator that replays a graph is not the one that its kernels came from.
        let work = trace.work(kernel.id);
        if work.origin != Origin::Single {
            return None;
        }
        let owner = Owner::of(trace.process_of(trace.gpu(kernel.id.gpu)), work)?;
        let range = owner.thread.shaped_operators.around(owner.call.span.middle()).next()?;
        if calls.last().is_none_or(|last| last.span != range.span) {
            let signature = trace.signatures.get(&range.name)?;
            let kernel = &trace.work_names[kernel.name];
            let cost = operators::cost(
                &trace.labels[signature.operator],
                &signature.inputs,
                kernel_types::element_type(kernel),
            );
            calls.push(RecordedCall { span: range.span, kernel, cost });
        }
    }
    Some(calls)
}

pub fn cost(trace: &Trace, kernels: &[PassKernel], role: LayerRole, ceilings: &Ceilings) -> Option<Cost> {
    let calls = calls(trace, kernels, role)?;
    let first = calls.first()?;
    let element = first.cost.precision?;
    let mut sum =
        Cost { peak_flops_per_s: ceilings.peak_of(element, first.kernel).map(|peak| peak.0), ..Cost::default() };
    for RecordedCall { cost, .. } in &calls {
        let bytes = cost.bytes?;
        sum.flops += cost.flops?;
        sum.bytes += bytes;
        if let Some(gemm) = cost.gemm
            && role.has_weights()
        {
            // Packed weights are narrower than the type that they are multiplied in.
            sum.stored_bytes += (gemm.k as f64 * gemm.n as f64 * element.bytes() as f64).min(bytes);
        }
    }
    Some(sum)
}

pub fn matrix(trace: &Trace, kernels: &[PassKernel], role: LayerRole) -> Option<RecordedMatrix> {
    let gemms: Vec<_> = calls(trace, kernels, role)?.iter().map(|call| call.cost.gemm).collect::<Option<_>>()?;
    let first = gemms.first()?;
    let outputs = gemms.iter().map(|gemm| gemm.n).fold(0, u64::saturating_add);
    Some(RecordedMatrix { rows: first.m, inputs: first.k, outputs })
}
