//! The time of one operator, from its arithmetic and its memory traffic.

use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::{Device, Vendor};
use crate::knowledge::models::Matrix;
use crate::knowledge::precision::Format;
use crate::knowledge::units::{Bytes, Flops, Seconds};
use crate::plan::constants::{Constant, Constants};
use crate::trace::Category;

/// Of an activation.
pub const VALUE: Bytes = Bytes(2.0);
/// An H100's, at which the fitted shares of the peak rate apply as they stand.
const USUAL_WATTS_PER_TFLOPS: f64 = 0.7;

/// The largest term of an operator's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    Compute,
    Memory,
    Link,
    /// The fixed cost of a kernel or a collective.
    Latency,
    Host,
}

/// All the runs of one operator in a step, on one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub name: &'static str,
    /// None while the GPU waits.
    pub category: Option<Category>,
    pub count: f64,
    pub flops: Flops,
    /// From memory, or over a link.
    pub bytes: Bytes,
    /// At the data sheet's rates, with no fixed cost.
    pub floor: Seconds,
    pub time: Seconds,
    pub bound: Bound,
}

impl Operator {
    pub fn wait(name: &'static str, time: Seconds, bound: Bound) -> Self {
        Self {
            name,
            category: None,
            count: 0.0,
            flops: Flops(0.0),
            bytes: Bytes(0.0),
            floor: Seconds(0.0),
            time,
            bound,
        }
    }

    pub fn times(self, count: f64) -> Self {
        Self {
            count: self.count * count,
            flops: self.flops * count,
            bytes: self.bytes * count,
            floor: self.floor * count,
            time: self.time * count,
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pricer<'a> {
    pub device: &'a Device,
    pub engine: Engine,
    pub constants: &'a Constants,
    /// What the vendor's kernels reach, against NVIDIA's.
    software: f64,
    /// By format, what is left of the peak rate before any kernel's own losses.
    sustained: [f64; Format::ALL.len()],
}

impl<'a> Pricer<'a> {
    pub fn new(device: &'a Device, engine: Engine, constants: &'a Constants) -> Self {
        let is_other = matches!(device.vendor, Vendor::Amd | Vendor::Ascend);
        let sustained = Format::ALL.map(|format| {
            let is_native = device.native_rate(format).is_some();
            let halvings = if is_native { format.halvings() } else { 0 };
            // A part with few watts for its peak rate lowers its clock under load.
            let tflops = device.peak(format).0 / 1e12 / 2f64.powi(halvings);
            let power = device.watts.map_or(1.0, |watts| watts / tflops / USUAL_WATTS_PER_TFLOPS);
            power.min(1.0).powf(constants[Constant::PowerLimit]) * constants[Constant::NarrowFormat].powi(halvings)
        });
        Self {
            device,
            engine,
            constants,
            sustained,
            software: if is_other { constants[Constant::OtherVendor] } else { 1.0 },
        }
    }

    /// From a constant for each engine, in the order of `Engine::ALL`.
    pub fn by_engine(&self, constants: [Constant; 3]) -> Constant {
        constants[self.engine as usize]
    }

    /// One run of a kernel.
    pub fn kernel(
        &self,
        name: &'static str,
        category: Category,
        format: Format,
        flops: Flops,
        bytes: Bytes,
    ) -> Operator {
        let (compute_share, memory_share) = match category {
            Category::Attention => (Constant::AttentionCompute, Constant::CacheBandwidth),
            Category::Moe => (Constant::ExpertCompute, Constant::ExpertBandwidth),
            _ => (Constant::MatrixCompute, Constant::Bandwidth),
        };
        let (least_compute, least_memory) = (flops / self.device.peak(format), bytes / self.device.bandwidth());
        let compute = least_compute / (self.constants[compute_share] * self.sustained[format as usize] * self.software);
        let widening = if self.device.native_rate(format).is_some() { 1.0 } else { self.constants[Constant::Widening] };
        let memory = least_memory / (self.constants[memory_share] * widening * self.software);
        let fixed = self.by_engine([Constant::VllmKernel, Constant::SglangKernel, Constant::TrtllmKernel]);
        let fixed = Seconds::from_us(self.constants[fixed]);
        // Near the ridge neither term hides wholly behind the other, so the corner of the roofline is rounded.
        let work = Seconds((compute.0 * compute.0 + memory.0 * memory.0).sqrt());
        let bound = match () {
            () if fixed > work => Bound::Latency,
            () if compute > memory => Bound::Compute,
            () => Bound::Memory,
        };
        let floor = least_compute.max(least_memory);
        Operator { name, category: Some(category), count: 1.0, flops, bytes, floor, time: work + fixed, bound }
    }

    pub fn matmul(&self, name: &'static str, tokens: f64, matrix: Matrix, format: Format) -> Operator {
        let bytes = format.size() * matrix.size() + VALUE * tokens * (matrix.inputs + matrix.outputs);
        self.kernel(name, Category::Gemm, format, Flops(2.0 * tokens * matrix.size()), bytes)
    }

    /// A kernel whose arithmetic is nothing beside its reads and writes.
    pub fn elementwise(&self, name: &'static str, category: Category, values: f64) -> Operator {
        self.kernel(name, category, Format::Bf16, Flops(0.0), VALUE * values)
    }
}
