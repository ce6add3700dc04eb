//! How many of a kernel's blocks an SM of NVIDIA's holds at a time, by the rules of CUDA's occupancy calculator.

use serde::{Deserialize, Serialize};

use crate::trace::{ComputeCapability, Hardware, LaunchShape};

const WARP_THREADS: u64 = 32;
/// A warp gets its registers in units of this many.
const REGISTER_UNIT: u64 = 256;
/// An SM's registers are split among this many schedulers, and a warp's all lie with one.
const SCHEDULERS: u64 = 4;
/// From Ampere on, the driver takes this much shared memory for each block.
const RESERVED_SHARED_BYTES: u64 = 1024;
const AMPERE: u32 = 8;

/// What keeps an SM from holding one more block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OccupancyLimit {
    Warps,
    SharedMemory,
    Registers,
    Blocks,
}

impl OccupancyLimit {
    pub fn title(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::SharedMemory => "shared memory",
            Self::Registers => "registers",
            Self::Blocks => "blocks",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occupancy {
    pub blocks_per_sm: u64,
    /// The warps of those blocks, as a share of the most that an SM holds.
    pub pct: f64,
    pub limit: OccupancyLimit,
    /// How many times over the grid fills the GPU.
    pub waves: f64,
}

/// `None` where the trace lacks a figure that it rests on, as any of ROCm's lacks the registers.
pub fn occupancy(shape: &LaunchShape, hardware: &Hardware) -> Option<Occupancy> {
    if hardware.is_amd() {
        return None;
    }
    let sm = hardware.sm_limits;
    let capability = hardware.capability?;
    let block_warps = shape.block.count().div_ceil(WARP_THREADS);
    let sm_warps = u64::from(sm.threads?) / WARP_THREADS;
    let warp_registers = (u64::from(shape.registers_per_thread?) * WARP_THREADS).next_multiple_of(REGISTER_UNIT);
    let warps_by_registers = (u64::from(sm.registers?) / SCHEDULERS).checked_div(warp_registers)? * SCHEDULERS;
    let shared_bytes = allocated_shared_bytes(shape.shared_bytes?.into(), capability);
    let limits = [
        (sm_warps.checked_div(block_warps)?, OccupancyLimit::Warps),
        (u64::from(sm.shared_bytes?).checked_div(shared_bytes).unwrap_or(u64::MAX), OccupancyLimit::SharedMemory),
        (warps_by_registers / block_warps, OccupancyLimit::Registers),
        (sm.blocks.unwrap_or(most_blocks(capability)).into(), OccupancyLimit::Blocks),
    ];
    // A kernel that ran did fit, so an answer of none means that the figures are wrong.
    let (blocks_per_sm, limit) = limits.into_iter().min().filter(|(blocks, _)| *blocks > 0)?;
    Some(Occupancy {
        blocks_per_sm,
        pct: 100.0 * (blocks_per_sm * block_warps) as f64 / sm_warps as f64,
        limit,
        waves: shape.grid.count() as f64 / blocks_per_sm as f64 / f64::from(hardware.sm_count?),
    })
}

fn allocated_shared_bytes(asked: u64, capability: ComputeCapability) -> u64 {
    const OLD_UNIT: u64 = 256;
    const UNIT: u64 = 128;
    if capability.major < AMPERE {
        asked.next_multiple_of(OLD_UNIT)
    } else {
        (asked + RESERVED_SHARED_BYTES).next_multiple_of(UNIT)
    }
}

/// PyTorch does not record this limit.
fn most_blocks(capability: ComputeCapability) -> u32 {
    match (capability.major, capability.minor) {
        (7, 5) | (8, 6 | 7) => 16,
        (8, 9) | (12, _) => 24,
        _ => 32,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::SmLimits;

    fn a100() -> Hardware {
        let [threads, registers, shared_bytes] = [2048, 65_536, 167_936].map(Some);
        Hardware {
            sm_count: Some(108),
            capability: Some(ComputeCapability { major: 8, minor: 0 }),
            sm_limits: SmLimits { threads, registers, shared_bytes, ..SmLimits::default() },
            ..Hardware::default()
        }
    }

    fn shape(threads: u32, registers: u16, shared_bytes: u32) -> LaunchShape {
        LaunchShape {
            registers_per_thread: Some(registers),
            shared_bytes: Some(shared_bytes),
            ..LaunchShape::new(432, threads)
        }
    }

    #[test]
    fn each_resource_can_be_the_limit() {
        let cases = [
            // 122 registers round up to 4,096 a warp, so 16 of the 64 warps fit.
            (shape(128, 122, 12_544), 4, 25.0, OccupancyLimit::Registers),
            // 40 registers would allow 51 warps, but each scheduler holds only 12 whole ones.
            (shape(32 * 17, 40, 0), 2, 53.125, OccupancyLimit::Registers),
            // Two blocks of 82 KiB would just fit, if not for the driver's KiB.
            (shape(256, 32, 82 << 10), 1, 12.5, OccupancyLimit::SharedMemory),
            (shape(1024, 32, 0), 2, 100.0, OccupancyLimit::Warps),
            (shape(32, 16, 0), 32, 50.0, OccupancyLimit::Blocks),
        ];
        for (shape, blocks_per_sm, pct, limit) in cases {
            let waves = 4.0 / blocks_per_sm as f64;
            assert_eq!(occupancy(&shape, &a100()), Some(Occupancy { blocks_per_sm, pct, limit, waves }));
        }
    }

    #[test]
    fn missing_or_impossible_figures_give_no_answer() {
        assert_eq!(occupancy(&LaunchShape::new(432, 128), &a100()), None);
        assert_eq!(occupancy(&shape(1024, 255, 0), &a100()), None);
        assert_eq!(occupancy(&shape(128, 32, 0), &Hardware::default()), None);
    }
}
