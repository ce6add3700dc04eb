//! How one replica of a model is spread over GPUs.

use std::fmt;

use super::key::Key;
use crate::knowledge::models::{Attention, Model};

/// Engines are not run with more tensor parallelism than this.
pub const MOST_USUAL_TP: u32 = 16;
/// Nor are they run with more groups of data-parallel attention than this.
pub const MOST_USUAL_DP: u32 = 64;

/// Each of `pp` pipeline stages runs attention on `dp` groups of `tp` GPUs. The experts use those same GPUs, as `ep`
/// groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuLayout {
    pub tp: u32,
    pub dp: u32,
    pub ep: u32,
    pub pp: u32,
}

/// Why a layout cannot be used.
pub struct Objection {
    /// The field that is at fault.
    pub key: Key,
    pub sentence: String,
}

/// Counts 1, 2, 4 and so on, up to and including `most`.
pub fn powers_of_two(most: u32) -> impl Iterator<Item = u32> {
    (0..u32::BITS).map(|power| 1 << power).take_while(move |value| *value <= most)
}

impl GpuLayout {
    pub const fn tensor(tp: u32) -> Self {
        Self { tp, dp: 1, ep: 1, pp: 1 }
    }

    /// What engines commonly run, in powers of two: tensor parallelism, and for expert models also expert parallelism
    /// under either tensor- or data-parallel attention.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn usual(model: &Model, most_gpus: u32, stage_counts: &[u32]) -> Vec<Self> {
        let mut layouts = Vec::new();
        for &pp in stage_counts {
            for size in powers_of_two(MOST_USUAL_DP).filter(|size| size * pp <= most_gpus) {
                let tensor = Self { pp, ..Self::tensor(size) };
                if size <= MOST_USUAL_TP {
                    layouts.extend([tensor, Self { ep: size, ..tensor }]);
                }
                layouts.push(Self { tp: 1, dp: size, ep: size, pp });
            }
        }
        layouts.dedup();
        layouts.retain(|layout| layout.objection(model).is_none());
        layouts
    }

    pub fn gpus(self) -> u32 {
        self.stage_gpus() * self.pp
    }

    pub fn stage_gpus(self) -> u32 {
        self.tp * self.dp
    }

    /// The GPUs that each expert is split over.
    pub fn expert_tp(self) -> u32 {
        self.stage_gpus() / self.ep
    }

    /// How many batches are in flight at once. Each attention group of each pipeline stage is a lane with its own.
    pub fn lanes(self) -> f64 {
        f64::from(self.dp * self.pp)
    }

    /// Why no engine would run the model this way.
    pub fn objection(self, model: &Model) -> Option<Objection> {
        let Self { tp, dp, ep, pp } = self;
        let object = |key, sentence| Some(Objection { key, sentence });
        if !model.heads.is_multiple_of(tp) {
            return object(Key::Tp, format!("TP {tp} does not divide the {} attention heads.", model.heads));
        }
        if let Attention::Grouped { kv_heads, .. } = model.attention
            && !kv_heads.is_multiple_of(tp)
            && !tp.is_multiple_of(kv_heads)
        {
            let sentence = format!("TP {tp} neither divides the {kv_heads} KV heads nor is a multiple of them.");
            return object(Key::Tp, sentence);
        }
        if ep > 1 && model.moe.is_none() {
            return object(Key::Ep, "EP needs a model with experts.".into());
        }
        let experts = model.moe.map_or(1, |moe| moe.experts);
        if !experts.is_multiple_of(ep) {
            return object(Key::Ep, format!("EP {ep} does not divide the {experts} experts."));
        }
        if !(tp * dp).is_multiple_of(ep) {
            return object(Key::Ep, format!("EP {ep} does not divide TP × DP, which is {}.", tp * dp));
        }
        if pp > model.layers {
            return object(Key::Pp, format!("PP {pp} is more than the {} layers.", model.layers));
        }
        None
    }
}

impl fmt::Display for GpuLayout {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "TP{}", self.tp)?;
        for (name, ways) in [("DP", self.dp), ("EP", self.ep), ("PP", self.pp)] {
            if ways > 1 {
                write!(out, " {name}{ways}")?;
            }
        }
        Ok(())
    }
}
