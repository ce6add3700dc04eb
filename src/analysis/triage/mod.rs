//! Three lists to act on: where hot kernels come from, what could overlap, and what could fuse.

mod fusion;
mod origins;
pub mod overlap;

use crate::report::kernels::Kernels;
use crate::report::section::Section;
use crate::report::triage::Triage;
use crate::structure::scope::Scope;

/// What could overlap is left to `Details`.
pub fn analyse(scope: Scope, kernels: Option<&Kernels>) -> Section<Triage> {
    let Some(kernels) = kernels else { return Section::absent("No kernel ran in the window.") };
    Section::Present(Triage {
        origins: origins::trace_back(scope, kernels),
        overlap: Vec::new(),
        fusions: fusion::candidates(scope, kernels),
    })
}
