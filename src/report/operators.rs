//! GPU time, arithmetic and memory traffic for each operator and shape.

use serde::{Deserialize, Serialize};

use super::text::{KernelName, RangeName};
use super::visit::{TextVisitor, VisitText, holds_no_text, visit_fields};
pub use crate::knowledge::operators::{GemmSize, OperatorKind};
use crate::trace::{Category, ElementType, GpuId, Ns, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Operators {
    /// One for each operator, shape and GPU. Those of one operator and shape lie side by side, and the operator and
    /// shape with the most time over all GPUs comes first.
    pub rows: Vec<OperatorRow>,
    /// How many pairs of an operator and a shape ran, listed or not.
    pub distinct: u64,
    /// The time of all kernels and of copies within a GPU, summed over GPUs. The rest are parts of it.
    pub gpu_time_ns: Ns,
    pub in_operators_ns: Ns,
    /// A graph's replay runs no operator.
    pub in_graphs_ns: Ns,
}

visit_fields! { Operators: rows, distinct, gpu_time_ns, in_operators_ns, in_graphs_ns }

impl Operators {
    /// One row for each operator and shape, which names the first of its GPUs.
    pub fn over_all_gpus(&self) -> Vec<OperatorRow> {
        let mut sums: Vec<OperatorRow> = Vec::new();
        for row in &self.rows {
            match sums.last_mut() {
                Some(sum) if sum.gpu < row.gpu && sum.is_like(row) => sum.add(row),
                _ => sums.push(row.clone()),
            }
        }
        sums
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorRow {
    pub name: RangeName,
    pub shapes: InputShapes,
    pub gpu: GpuId,
    pub kind: OperatorKind,
    /// The type in which it computes: as recorded, or else as its kernel's name says.
    pub precision: Option<ElementType>,
    /// The calls that launched work themselves.
    pub count: u64,
    /// That of the work which it launched itself, and not through an operator inside it.
    pub time_ns: Ns,
    /// Of all calls together, as `bytes` is. Both are absent unless they are known for every call.
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    /// The longest kernel of its first call.
    pub kernel: KernelName,
    pub category: Category,
    /// Where that kernel ran.
    pub place: Span,
}

visit_fields! { OperatorRow: name, shapes, gpu, kind, precision, count, time_ns, flops, bytes, kernel, category, place }
holds_no_text! { ElementType, OperatorKind }

impl OperatorRow {
    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && self.shapes.text == other.shapes.text && self.precision == other.precision
    }

    pub fn add(&mut self, other: &Self) {
        let sum = |left: Option<f64>, right: Option<f64>| Some(left? + right?);
        self.count = self.count.saturating_add(other.count);
        self.time_ns += other.time_ns;
        self.flops = sum(self.flops, other.flops);
        self.bytes = sum(self.bytes, other.bytes);
    }

    fn per_second(&self, amount: Option<f64>) -> Option<f64> {
        if self.time_ns > Ns::ZERO { Some(amount? / self.time_ns.seconds()) } else { None }
    }

    pub fn tflops_per_s(&self) -> Option<f64> {
        Some(self.per_second(self.flops)? / 1e12)
    }

    pub fn bytes_per_s(&self) -> Option<f64> {
        self.per_second(self.bytes)
    }

    pub fn tb_per_s(&self) -> Option<f64> {
        Some(self.bytes_per_s()? / 1e12)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputShapes {
    /// As PyTorch prints them, up to the last tensor: `[[6, 4096], [4096, 1024]]`.
    pub text: RangeName,
    /// The tensors alone: `6×4096, 4096×1024`.
    pub brief: RangeName,
    pub gemm: Option<GemmSize>,
}

/// The sizes of a model are as private as its names, so the numbers go whenever the text is replaced.
impl VisitText for InputShapes {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        let Self { text, brief, gemm } = self;
        let before = text.clone();
        text.visit_text(visitor);
        brief.visit_text(visitor);
        if *text != before {
            *gemm = None;
        }
    }
}
