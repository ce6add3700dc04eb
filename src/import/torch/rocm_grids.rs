//! Corrects the grids of kernels that HIP launched in the manner of OpenCL, as rocBLAS and hipBLASLt do. Such a call
//! gives its grid in threads and not in blocks, and the profiler copies that to the kernel.

use foldhash::HashSet;

use super::arguments::launch_shape;
use super::record::KinetoEvent;
use crate::trace::{Correlation, Extent, LaunchShape, Trace};

#[derive(Default)]
pub struct GridsInThreads(HashSet<Launch>);

#[derive(PartialEq, Eq, Hash)]
struct Launch {
    correlation: Correlation,
    grid: Extent,
}

impl GridsInThreads {
    pub fn note_call(&mut self, call: &KinetoEvent) {
        if matches!(call.name.bytes(), b"hipExtModuleLaunchKernel" | b"hipHccModuleLaunchKernel")
            && let Some(shape) = launch_shape(&call.args)
            && let Some(id) = call.args.correlation.int()
        {
            self.0.insert(Launch { correlation: Correlation(id as u32), grid: shape.grid });
        }
    }

    pub fn correct(&self, trace: &mut Trace) {
        if self.0.is_empty() {
            return;
        }
        for work in trace.gpus.iter_mut().flat_map(|gpu| gpu.work.iter_mut()) {
            if let Some(&shape) = trace.shapes.get(work.name, work.shape)
                && let Some(correlation) = work.launch.pending_correlation()
                && self.0.contains(&Launch { correlation, grid: shape.grid })
            {
                let LaunchShape { grid, block, .. } = shape;
                let grid =
                    Extent { x: grid.x.div_ceil(block.x), y: grid.y.div_ceil(block.y), z: grid.z.div_ceil(block.z) };
                work.shape = trace.shapes.intern(work.name, LaunchShape { grid, ..shape });
            }
        }
    }
}
