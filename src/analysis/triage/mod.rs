//! Three lists to act on: where hot kernels come from, what could overlap, and what could fuse.

mod fusion;
mod origins;
mod overlap;

use serde::{Deserialize, Serialize};

pub use self::fusion::FusionRow;
pub use self::origins::OriginRow;
pub use self::overlap::OverlapRow;
use super::collectives::Detail;
use super::copies::Copies;
use super::kernels::Kernels;
use super::section::Section;
use super::window::Scope;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Triage {
    pub origins: Vec<OriginRow>,
    pub overlap: Vec<OverlapRow>,
    pub fusions: Vec<FusionRow>,
}

pub fn analyse(
    scope: Scope,
    kernels: Option<&Kernels>,
    copies: Option<&Copies>,
    collectives: &Detail,
) -> Section<Triage> {
    let Some(kernels) = kernels else { return Section::absent("No kernel ran in the window.") };
    Section::Present(Triage {
        origins: origins::trace_back(scope, kernels),
        overlap: overlap::candidates(scope, copies, collectives),
        fusions: fusion::candidates(scope, kernels),
    })
}
