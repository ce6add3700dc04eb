//! The time of one operator, from its arithmetic and its memory traffic.

use enum_map::EnumMap;

use super::operator::{Bound, Operator};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::{Device, Vendor};
use crate::knowledge::models::Matrix;
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::{Bytes, Flops, Seconds};
use crate::plan::constants::{Constant, Constants};
use crate::plan::engine;
use crate::trace::Category;

/// Activations are kept in 16 bits.
pub const ACTIVATION_SIZE: Bytes = Bytes(2.0);
/// Recurrent states are kept in FP32.
pub const STATE_SIZE: Bytes = Bytes(4.0);
/// This is an H100's figure. The fitted shares of the peak rate apply to it as they stand.
const USUAL_WATTS_PER_TFLOPS: f64 = 0.7;

#[derive(Clone, Copy)]
pub struct Pricer<'a> {
    pub device: &'a Device,
    pub engine: Engine,
    pub constants: &'a Constants,
    /// What the vendor's kernels reach, as a share of what NVIDIA's do.
    vendor_share: f64,
    /// The share of the peak rate that is left before any kernel's losses.
    sustained_share: EnumMap<NumberFormat, f64>,
    /// The fixed cost of each kernel.
    kernel_cost: Seconds,
}

fn sustained_share(device: &Device, format: NumberFormat, constants: &Constants) -> f64 {
    let halvings = if device.native_rate(format).is_some() { format.halvings() } else { 0 };
    // A part with few watts for its peak rate lowers its clock under load.
    let tflops_at_16_bits = device.peak(format).0 / 1e12 / 2f64.powi(halvings);
    let power = device.watts.map_or(1.0, |watts| watts / tflops_at_16_bits / USUAL_WATTS_PER_TFLOPS);
    power.min(1.0).powf(constants[Constant::PowerLimit]) * constants[Constant::NarrowFormat].powi(halvings)
}

impl<'a> Pricer<'a> {
    pub fn new(device: &'a Device, engine: Engine, constants: &'a Constants) -> Self {
        let vendor_share = match device.vendor {
            Vendor::Nvidia | Vendor::Custom => 1.0,
            Vendor::Amd | Vendor::Ascend => constants[Constant::OtherVendor],
        };
        Self {
            device,
            engine,
            constants,
            vendor_share,
            sustained_share: EnumMap::from_fn(|format| sustained_share(device, format, constants)),
            kernel_cost: Seconds::from_us(constants[engine::traits(engine).kernel_cost]),
        }
    }

    /// One run of a kernel.
    pub fn kernel(
        &self,
        name: &'static str,
        category: Category,
        format: NumberFormat,
        flops: Flops,
        bytes: Bytes,
    ) -> Operator {
        let (compute_share, memory_share) = match category {
            Category::Attention => (Constant::AttentionCompute, Constant::CacheBandwidth),
            Category::Moe => (Constant::ExpertCompute, Constant::ExpertBandwidth),
            _ => (Constant::MatrixCompute, Constant::Bandwidth),
        };
        let least_compute = flops / self.device.peak(format);
        let least_memory = bytes / self.device.bandwidth();
        let compute =
            least_compute / (self.constants[compute_share] * self.sustained_share[format] * self.vendor_share);
        let widening = if self.device.native_rate(format).is_some() { 1.0 } else { self.constants[Constant::Widening] };
        let memory = least_memory / (self.constants[memory_share] * widening * self.vendor_share);
        // Near the ridge neither term hides wholly behind the other, so the corner of the roofline is rounded.
        let work = Seconds((compute.0 * compute.0 + memory.0 * memory.0).sqrt());
        let bound = if self.kernel_cost > work {
            Bound::Latency
        } else if compute > memory {
            Bound::Compute
        } else {
            Bound::Memory
        };
        let floor = least_compute.max(least_memory);
        Operator {
            name,
            category: Some(category),
            count: 1.0,
            flops,
            bytes,
            floor,
            time: work + self.kernel_cost,
            bound,
        }
    }

    pub fn matmul(&self, name: &'static str, tokens: f64, matrix: Matrix, format: NumberFormat) -> Operator {
        let bytes = format.size() * matrix.size() + ACTIVATION_SIZE * tokens * (matrix.inputs + matrix.outputs);
        self.kernel(name, Category::Gemm, format, Flops(2.0 * tokens * matrix.size()), bytes)
    }

    /// A kernel whose arithmetic is nothing beside its reads and writes.
    pub fn elementwise(&self, name: &'static str, category: Category, values: f64) -> Operator {
        self.kernel(name, category, NumberFormat::Bf16, Flops(0.0), ACTIVATION_SIZE * values)
    }
}
