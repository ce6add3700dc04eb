//! How much faster than a fallback a proper GEMM kernel would be.
//!
//! For each weight, a GEMM on M rows does 2·M FLOPs and reads that weight once, and the slower of the two sets its
//! time. The other two sizes cancel out of a ratio of such times. So a speed-up needs only M, which the step's tokens
//! or the kernel's grid give, and the rates that each kind of kernel reaches. A thin GEMM gains little from faster
//! arithmetic.

use super::savings::Sampled;
use crate::knowledge::ceilings::{Ceilings, Generation};
use crate::knowledge::gemm_names::Operands;
use crate::knowledge::precision::NumberFormat;
use crate::replay::Share;
use crate::report::layers::LayerRole;

const BF16: Operands = Operands::Tensor(NumberFormat::Bf16);
/// A load of 16 bytes holds this many values of 16 bits.
const FULL_ALIGNMENT: u32 = 8;
/// These generations multiply with instructions that older kernels do not have.
const NEW_INSTRUCTIONS: std::ops::Range<u32> = 90..120;
/// The GEMMs of unfused attention have a head's size as their smallest, which is about this.
const HEAD_SIZE: f64 = 64.0;
/// CUTLASS may fold this many columns of blocks into one, so that its grid overstates the rows.
const MOST_SWIZZLE: f64 = 8.0;
const MANY_ROWS: f64 = 4096.0;

/// Each `Share` below is ordered by the time that is left after the fix, so `least` is the most hopeful.
///
/// The share of the tensor cores' peak that a library's own choice of kernel reaches.
const GOOD_ARITHMETIC: Share = Share { least: 0.92, likely: 0.78, most: 0.6 };
const GOOD_BANDWIDTH: f64 = 0.85;
/// The share of the ordinary cores' peak that an FP32 GEMM reaches.
const FP32_ARITHMETIC: Share = Share { least: 0.75, likely: 0.8, most: 0.85 };
/// A kernel that loads one value at a time is bound by its load instructions, at about this many FLOPs for each SM and
/// clock cycle, whatever the tensor cores could do.
const UNALIGNED_FLOPS: Share = Share { least: 300.0, likely: 450.0, most: 675.0 };
const UNALIGNED_BANDWIDTH: Share = Share { least: 0.4, likely: 0.55, most: GOOD_BANDWIDTH };
/// The same for a kernel with the instructions of Ampere or older.
const OLDER_FLOPS: Share = Share { least: 1600.0, likely: 2000.0, most: 2500.0 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    Fp32,
    Unaligned,
    OlderGeneration,
}

/// What a kernel reaches, as shares of the tensor cores' peak and of the bandwidth.
#[derive(Clone, Copy)]
struct Rates {
    arithmetic: f64,
    bandwidth: f64,
    bytes_per_weight: f64,
}

impl Rates {
    /// In units of the time that one byte takes at the full bandwidth.
    fn time_per_weight(self, rows: f64, ridge: f64) -> f64 {
        (2.0 * rows / (ridge * self.arithmetic)).max(self.bytes_per_weight / self.bandwidth)
    }
}

impl Fallback {
    pub fn of(sampled: &Sampled, generation: Generation) -> Option<Self> {
        let gemm = sampled.gemm;
        match gemm.operands? {
            Operands::Fp32 => Some(Self::Fp32),
            BF16 if gemm.alignment.is_some_and(|values| values < FULL_ALIGNMENT) => Some(Self::Unaligned),
            BF16 if NEW_INSTRUCTIONS.contains(&generation.number) && gemm.generation? < NEW_INSTRUCTIONS.start => {
                Some(Self::OlderGeneration)
            }
            Operands::Tf32 | Operands::Tensor(_) | Operands::Packed => None,
        }
    }

    /// The share of its time that the kernel's work would take in a proper kernel of 16 bits.
    pub fn share_after(self, sampled: &Sampled, ceilings: &Ceilings) -> Option<Share> {
        let generation = ceilings.generation?;
        let ridge = ceilings.ridge(BF16)?;
        let alignment = f64::from(sampled.gemm.alignment.unwrap_or(1).max(1));
        let share = |bound: fn(Share) -> f64, rows: f64| {
            let good = Rates { arithmetic: bound(GOOD_ARITHMETIC), bandwidth: GOOD_BANDWIDTH, bytes_per_weight: 2.0 };
            let now = match self {
                Self::Fp32 => Rates {
                    arithmetic: bound(FP32_ARITHMETIC) * generation.fp32 / generation.tensor,
                    bytes_per_weight: 4.0,
                    ..good
                },
                Self::Unaligned => Rates {
                    arithmetic: (alignment * bound(UNALIGNED_FLOPS)).min(bound(OLDER_FLOPS)) / generation.tensor,
                    bandwidth: bound(UNALIGNED_BANDWIDTH),
                    ..good
                },
                Self::OlderGeneration => Rates { arithmetic: bound(OLDER_FLOPS) / generation.tensor, ..good },
            };
            (good.time_per_weight(rows, ridge) / now.time_per_weight(rows, ridge)).min(1.0)
        };
        let (hopeful, likely, wary) =
            (|share: Share| share.least, |share: Share| share.likely, |share: Share| share.most);
        let share = match rows(sampled) {
            Some(rows) => Share {
                least: share(hopeful, rows.likely),
                likely: share(likely, rows.likely),
                most: share(wary, rows.fewest),
            },
            // Libraries choose an older kernel on purpose for thin GEMMs, so it is no fault unless the size is known.
            None if self == Self::OlderGeneration => return None,
            None => Share {
                least: share(hopeful, MANY_ROWS),
                likely: (share(likely, MANY_ROWS) * share(likely, 1.0)).sqrt(),
                most: share(wary, 1.0),
            },
        };
        Some(sampled.beyond_start(share))
    }
}

/// The shorter side of a GEMM's result.
struct Rows {
    likely: f64,
    fewest: f64,
}

fn rows(sampled: &Sampled) -> Option<Rows> {
    let exactly = |rows| Some(Rows { likely: rows, fewest: rows });
    if sampled.gemm.is_gemv {
        return exactly(1.0);
    }
    if sampled.kernel.role == LayerRole::Attention {
        return exactly(HEAD_SIZE);
    }
    let by_grid = sampled.shape.zip(sampled.gemm.tile).map(|(shape, tile)| {
        (f64::from(shape.grid.x) * f64::from(tile.rows)).min(f64::from(shape.grid.y) * f64::from(tile.columns))
    });
    // An engine's head works on one token of each request.
    let tokens = match sampled.kernel.role {
        LayerRole::Head => sampled.pass.batch.batch_size.or(sampled.tokens),
        LayerRole::Qkv | LayerRole::Output | LayerRole::GateUp | LayerRole::Down | LayerRole::Router => sampled.tokens,
        LayerRole::Attention | LayerRole::Experts | LayerRole::Plain(_) => None,
    };
    match (tokens, by_grid) {
        (Some(tokens), _) => exactly(f64::from(tokens).min(by_grid.unwrap_or(f64::MAX))),
        (None, Some(rows)) if sampled.gemm.alignment.is_some() => {
            Some(Rows { likely: rows, fewest: rows / MOST_SWIZZLE })
        }
        (None, rows) => exactly(rows?),
    }
}
