//! Three lists to act on: where hot kernels come from, what could overlap, and what could fuse.

mod fusion;
mod origins;
mod overlap;

use crate::report::copies::Copies;
use crate::report::kernels::Kernels;
use crate::report::section::Section;
use crate::report::triage::Triage;
use crate::structure::Structure;
use crate::structure::scope::Scope;

pub fn analyse(
    scope: Scope,
    structure: &Structure,
    kernels: Option<&Kernels>,
    copies: Option<&Copies>,
) -> Section<Triage> {
    let Some(kernels) = kernels else { return Section::absent("No kernel ran in the window.") };
    Section::Present(Triage {
        origins: origins::trace_back(scope, kernels),
        overlap: overlap::candidates(scope, structure, copies),
        fusions: fusion::candidates(scope, kernels),
    })
}
