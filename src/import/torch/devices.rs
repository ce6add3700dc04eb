//! Reads the properties of the devices that a trace lists beside its events.

use serde_json::Value;

use crate::import::builder::ShardBuilder;
use crate::trace::{ComputeCapability, Hardware, SmLimits};

/// NVIDIA's warps have 32 threads, and the wavefronts of AMD's data-centre GPUs have this many.
const WAVEFRONT_THREADS: u32 = 64;

pub fn attach(builder: &mut ShardBuilder, devices: &Value) {
    let Some(devices) = devices.as_array() else { return };
    for id in builder.trace().gpu_ids() {
        let ordinal = builder.gpu_mut(id).device;
        let by_id = devices.iter().find(|device| device["id"] == ordinal);
        if let Some(device) = by_id.or_else(|| only_kind(devices)) {
            builder.gpu_mut(id).hardware = Some(builder.add_hardware(hardware(device)));
        }
    }
}

/// ROCm numbers a kernel's device among all of the machine's processors, CPUs included, so that number need not be in
/// the list. Where all devices are alike, it does not matter which it is.
fn only_kind(devices: &[Value]) -> Option<&Value> {
    let first = devices.first()?;
    let is_alike = |device: &Value| ["name", "numSms", "totalGlobalMem"].iter().all(|key| device[key] == first[key]);
    devices.iter().all(is_alike).then_some(first)
}

fn hardware(device: &Value) -> Hardware {
    let count = |key: &str| u32::try_from(device[key].as_u64()?).ok().filter(|count| *count > 0);
    let minor = count("computeMinor").unwrap_or(0);
    let capability = count("computeMajor").map(|major| ComputeCapability { major, minor });
    let amd_shared_bytes = count("maxSharedMemoryPerMultiProcessor");
    let name = device["name"].as_str().filter(|name| !name.is_empty());
    let is_amd = amd_shared_bytes.is_some()
        || count("warpSize") == Some(WAVEFRONT_THREADS)
        || name.is_some_and(|name| name.starts_with("AMD"));
    Hardware {
        name: name.map(str::to_owned),
        memory_bytes: device["totalGlobalMem"].as_u64(),
        sm_count: count("numSms"),
        capability,
        amd_architecture: is_amd.then(|| amd_architecture(capability)),
        sm_limits: SmLimits {
            threads_per_warp: count("warpSize"),
            threads: count("maxThreadsPerMultiprocessor"),
            blocks: None,
            registers: count("regsPerMultiprocessor"),
            shared_bytes: count("sharedMemPerMultiprocessor").or(amd_shared_bytes),
        },
        ..Hardware::default()
    }
}

/// The capability leaves out the architecture's last digit. Two families were sold with only one.
fn amd_architecture(capability: Option<ComputeCapability>) -> String {
    match capability {
        Some(ComputeCapability { major: 9, minor: 4 }) => "gfx942".into(),
        Some(ComputeCapability { major: 9, minor: 5 }) => "gfx950".into(),
        Some(ComputeCapability { major, minor }) => format!("gfx{major}{minor}x"),
        None => "gfx".into(),
    }
}
