//! Fusions that are known to exist.

use std::ops::Deref;
use std::sync::LazyLock;

use serde::Deserialize;

use super::advice::Adviser;
use super::engines::Engine;
use super::kernels::category;
use crate::trace::Category;

#[derive(Deserialize)]
pub struct Fusion {
    pub name: String,
    /// The categories of the two kernels, in the order in which they run.
    pair: [Category; 2],
    /// A word that the first kernel's name must hold.
    first_has: Option<String>,
    /// The switch in vLLM's `pass_config`.
    vllm: Option<String>,
    #[cfg(test)]
    example: [String; 2],
}

#[derive(Deserialize)]
struct Table {
    fusion: Vec<Fusion>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| super::table(include_str!("data/fusions.toml")));

impl Fusion {
    /// How to turn it on, where the engine has a switch for it that is not in use.
    pub fn advice(&self, adviser: &Adviser) -> Option<String> {
        match adviser.engine? {
            Engine::Vllm => {
                let switch = self.vllm.as_ref()?;
                if adviser.is_in_use(switch) { None } else { Some(format!("Set `{switch}` in `pass_config`.")) }
            }
            Engine::Sglang | Engine::Trtllm => None,
        }
    }
}

/// The known fusions of neighbours in a run of kernels.
pub fn within(kernels: &[impl Deref<Target = str>]) -> Vec<&'static Fusion> {
    let categories: Vec<_> = kernels.iter().map(|name| category(name)).collect();
    let occurs = |fusion: &&Fusion| {
        categories.windows(2).zip(kernels).any(|(pair, first)| {
            pair == fusion.pair && fusion.first_has.as_ref().is_none_or(|word| first.to_lowercase().contains(word))
        })
    };
    TABLE.fusion.iter().filter(occurs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fusion_alone_is_found_in_its_example() {
        for fusion in &TABLE.fusion {
            let found: Vec<_> = within(&fusion.example).iter().map(|found| &found.name).collect();
            assert_eq!(found, [&fusion.name]);
        }
    }
}
