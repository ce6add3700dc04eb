//! The ways in which one kernel was launched.

use crate::knowledge::occupancy::occupancy;
use crate::report::kernels::ShapeRow;
use crate::stats::ranked;
use crate::trace::{GpuId, Id, Ns, ShapeId, Span, Trace, Work, WorkName};

/// One GEMM kernel often serves all four of a layer's products, and the head.
const LISTED_SHAPES: usize = 6;

/// The runs of one name, indexed by their shapes' ids.
#[derive(Clone, Default)]
pub struct ShapeSums(Vec<OfShape>);

#[derive(Clone, Copy, Default)]
struct OfShape {
    count: u64,
    time: Ns,
    first: Span,
    first_gpu: GpuId,
}

impl ShapeSums {
    #[inline(always)]
    pub fn add(&mut self, gpu: GpuId, work: &Work) {
        if self.0.len() <= work.shape.index() {
            self.0.resize(work.shape.index() + 1, OfShape::default());
        }
        let sums = &mut self.0[work.shape.index()];
        if sums.count == 0 {
            sums.first = work.span;
            sums.first_gpu = gpu;
        }
        sums.count += 1;
        sums.time += work.span.duration();
    }

    /// Those with the most time.
    pub fn rows(&self, trace: &Trace, name: WorkName) -> Vec<ShapeRow> {
        let that_ran = self.0.iter().enumerate().filter(|(_, sums)| sums.count > 0);
        let rows = that_ran.filter_map(|(index, sums)| {
            let shape = *trace.shapes.get(name, ShapeId::from_index(index))?;
            let hardware = trace.hardware_of(trace.gpu(sums.first_gpu));
            Some(ShapeRow {
                shape,
                count: sums.count,
                time_ns: sums.time,
                occupancy: hardware.and_then(|hardware| occupancy(&shape, hardware)),
                sm_count: hardware.and_then(|hardware| hardware.sm_count),
                place: sums.first,
            })
        });
        ranked(rows, LISTED_SHAPES, |row| row.time_ns, |row| row.shape)
    }
}
