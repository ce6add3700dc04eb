//! How one replica of a model is spread over GPUs.

use std::fmt;

use crate::knowledge::models::{Attention, Model};

/// Attention runs on `dp` groups of `tp` GPUs. The experts use those same GPUs, as `ep` groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    pub tp: u32,
    pub dp: u32,
    pub ep: u32,
    pub pp: u32,
}

impl Layout {
    pub const fn tensor(tp: u32) -> Self {
        Self { tp, dp: 1, ep: 1, pp: 1 }
    }

    /// What engines commonly run, in powers of two: tensor parallelism, and for expert models also expert parallelism
    /// under either tensor- or data-parallel attention.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn usual(model: &Model, most_gpus: u32, stages: &[u32]) -> Vec<Self> {
        let mut layouts = Vec::new();
        for pp in stages.iter().copied() {
            for size in (0..7).map(|power| 1 << power).filter(|size| size * pp <= most_gpus) {
                let tensor = Self { pp, ..Self::tensor(size) };
                if size <= 16 {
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

    /// The batches in flight at once: one for each attention group and pipeline stage.
    pub fn lanes(self) -> f64 {
        f64::from(self.dp * self.pp)
    }

    /// Why no engine would run the model this way: the dimension at fault, and a sentence.
    pub fn objection(self, model: &Model) -> Option<(&'static str, String)> {
        let Self { tp, dp, ep, pp } = self;
        let experts = model.moe.map_or(1, |moe| moe.experts);
        Some(match model.attention {
            _ if !model.heads.is_multiple_of(tp) => {
                ("tp", format!("TP {tp} does not divide the {} attention heads.", model.heads))
            }
            Attention::Grouped { kv_heads, .. } if !kv_heads.is_multiple_of(tp) && !tp.is_multiple_of(kv_heads) => {
                ("tp", format!("TP {tp} neither divides the {kv_heads} KV heads nor is a multiple of them."))
            }
            _ if ep > 1 && model.moe.is_none() => ("ep", "EP needs a model with experts.".into()),
            _ if !experts.is_multiple_of(ep) => ("ep", format!("EP {ep} does not divide the {experts} experts.")),
            _ if !(tp * dp).is_multiple_of(ep) => {
                ("ep", format!("EP {ep} does not divide TP × DP, which is {}.", tp * dp))
            }
            _ if pp > model.layers => ("pp", format!("PP {pp} is more than the {} layers.", model.layers)),
            _ => return None,
        })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "TP{}", self.tp)?;
        let others = [("DP", self.dp), ("EP", self.ep), ("PP", self.pp)];
        others.iter().filter(|(_, size)| *size > 1).try_for_each(|(name, size)| write!(out, " {name}{size}"))
    }
}
