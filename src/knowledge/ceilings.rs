//! The most that a recorded GPU can do: from its file where that tells, and otherwise from its data sheet.

use super::gemm_names::{GemmName, Operands};
use super::hardware::{Device, Vendor};
use super::precision::NumberFormat;
use super::units::{BytesPerSecond, FlopsPerSecond};
use crate::trace::{ComputeCapability, ElementType, Hardware};

/// A GPU whose memory is further than this from a data sheet's is another variant, or a partition.
const MEMORY_TOLERANCE: f64 = 0.12;

/// What one SM of NVIDIA's does in a clock cycle, in FLOPs.
#[derive(Clone, Copy)]
pub struct Generation {
    /// The compute capability from which the row holds, as 80 for 8.0.
    pub number: u32,
    /// Dense, in 16 bits.
    pub tensor: f64,
    pub fp32: f64,
}

const GENERATIONS: [Generation; 6] = [
    Generation { number: 70, tensor: 1024.0, fp32: 128.0 },
    Generation { number: 80, tensor: 2048.0, fp32: 128.0 },
    Generation { number: 86, tensor: 1024.0, fp32: 256.0 },
    Generation { number: 90, tensor: 4096.0, fp32: 256.0 },
    Generation { number: 100, tensor: 8192.0, fp32: 256.0 },
    Generation { number: 120, tensor: 1024.0, fp32: 256.0 },
];

/// ROCm may leave a GPU without a name. Its architecture and its memory tell these apart.
const AMD_DEVICES: [(&str, &str); 2] = [("gfx942", "mi300x"), ("gfx942", "mi325x")];

#[derive(Clone, Copy, Default)]
pub struct Ceilings {
    pub device: Option<&'static Device>,
    pub bandwidth: Option<BytesPerSecond>,
    pub is_bandwidth_recorded: bool,
    /// In 16 bits.
    pub tensor: Option<FlopsPerSecond>,
    /// Only NVIDIA's GPUs with tensor cores have one.
    pub generation: Option<Generation>,
    pub sm_count: Option<u32>,
}

impl Ceilings {
    /// `chosen` is the user's word for what the GPU is, which overrules the file.
    pub fn of(hardware: Option<&Hardware>, chosen: Option<&'static Device>) -> Self {
        let found = hardware.and_then(device_of);
        let is_overruled = chosen.is_some_and(|chosen| found.is_some_and(|found| found.id != chosen.id));
        let device = chosen.or(found);
        let recorded = match hardware.and_then(|hardware| hardware.memory_bytes_per_s) {
            Some(rate @ 1..) if !is_overruled => Some(rate),
            _ => None,
        };
        let generation =
            hardware.filter(|hardware| !hardware.is_amd()).and_then(|hardware| generation(hardware.capability?));
        let sm_count = hardware.and_then(|hardware| hardware.sm_count);
        let from_clock = || {
            let cycles_per_s = f64::from(sm_count?) * hardware?.peak_clock_hz? as f64;
            if cycles_per_s > 0.0 { Some(FlopsPerSecond(generation?.tensor * cycles_per_s)) } else { None }
        };
        Self {
            device,
            bandwidth: recorded.map(|rate| BytesPerSecond(rate as f64)).or(device.map(Device::bandwidth)),
            is_bandwidth_recorded: recorded.is_some(),
            tensor: device.map(|device| device.peak(NumberFormat::Bf16)).or_else(from_clock),
            generation,
            sm_count,
        }
    }

    pub fn peak(&self, operands: Operands) -> Option<FlopsPerSecond> {
        match operands {
            Operands::Fp32 => Some(self.tensor? * self.generation?.fp32 / self.generation?.tensor),
            Operands::Tf32 => Some(self.tensor? / 2.0),
            Operands::Tensor(format) if format.halvings() > 0 => Some(self.device?.peak(format)),
            Operands::Tensor(_) | Operands::Packed => self.tensor,
        }
    }

    /// The peak for values of a recorded type. Only the kernel's name tells whether FP32 is rounded for the tensor
    /// cores.
    pub fn peak_of(&self, element: ElementType, kernel: &str) -> Option<FlopsPerSecond> {
        match Operands::of(element)? {
            Operands::Fp32 => self.peak(GemmName::read(kernel).operands?),
            operands => self.peak(operands),
        }
    }

    /// The FLOPs for each byte from which arithmetic takes longer than memory.
    pub fn ridge(&self, operands: Operands) -> Option<f64> {
        Some(self.peak(operands)?.0 / self.bandwidth?.0)
    }

    pub fn multiplies_natively(&self, format: NumberFormat) -> bool {
        self.device.is_some_and(|device| device.native_rate(format).is_some())
    }
}

fn generation(capability: ComputeCapability) -> Option<Generation> {
    let number = capability.major.saturating_mul(10).saturating_add(capability.minor);
    GENERATIONS.into_iter().rfind(|generation| generation.number <= number)
}

fn device_of(hardware: &Hardware) -> Option<&'static Device> {
    let fits = |device: &&Device| {
        hardware.memory_bytes.is_none_or(|bytes| (bytes as f64 / device.memory().0 - 1.0).abs() <= MEMORY_TOLERANCE)
    };
    let Some(named) = hardware.name.as_deref().and_then(Device::reported_as) else {
        hardware.memory_bytes?;
        let of_architecture = AMD_DEVICES.iter().filter(|(name, _)| hardware.amd_architecture.as_deref() == Some(name));
        return of_architecture.filter_map(|(_, id)| Device::find(id)).find(fits);
    };
    // A name may leave out the memory, which is all that tells some variants apart.
    let is_variant = |device: &&Device| {
        device.vendor == Vendor::Nvidia && named.reported_as.iter().all(|word| device.reported_as.contains(word))
    };
    [named].into_iter().chain(Device::all().iter().filter(is_variant)).find(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hardware(name: &str, memory_gib: u64) -> Hardware {
        Hardware { name: Some(name.into()), memory_bytes: Some(memory_gib << 30), ..Hardware::default() }
    }

    fn id(hardware: &Hardware) -> Option<&'static str> {
        Ceilings::of(Some(hardware), None).device.map(|device| device.id.as_str())
    }

    #[test]
    fn memory_tells_variants_and_partitions_apart() {
        assert_eq!(id(&hardware("NVIDIA A100-SXM4-80GB", 79)), Some("a100_sxm"));
        assert_eq!(id(&hardware("NVIDIA A100", 39)), Some("a100_sxm_40"));
        assert_eq!(id(&hardware("NVIDIA H100 80GB HBM3 MIG 1g.10gb", 10)), None);
        assert_eq!(id(&Hardware { amd_architecture: Some("gfx942".into()), ..hardware("", 192) }), Some("mi300x"));
    }

    #[test]
    fn a_gpu_with_no_data_sheet_gets_its_rates_from_the_file() {
        let t4 = Hardware {
            capability: Some(ComputeCapability { major: 7, minor: 5 }),
            sm_count: Some(40),
            peak_clock_hz: Some(1_590_000_000),
            memory_bytes_per_s: Some(320_000_000_000),
            ..hardware("Tesla T4", 15)
        };
        let ceilings = Ceilings::of(Some(&t4), None);
        // NVIDIA gives 65 TFLOP/s in 16 bits, and 8.1 in FP32.
        assert_eq!((ceilings.tensor.unwrap().0 / 1e12).round(), 65.0);
        assert_eq!((ceilings.peak(Operands::Fp32).unwrap().0 / 1e11).round(), 81.0);
        assert_eq!(ceilings.bandwidth, Some(BytesPerSecond(320e9)));
    }
}
