//! Runs a search.

use super::deployment::{Deployment, Mode};
use super::frontier::frontier_by_size;
use super::instance::EngineInstance;
use super::scope::Search;
use crate::plan::serving::Role;

/// What a search found. Every instance fits in memory, but a deployment may break limits.
#[derive(Default)]
pub struct Candidates {
    pub instances: Vec<EngineInstance>,
    pub deployments: Vec<Deployment>,
}

impl Candidates {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &EngineInstance> {
        self.instances.iter().filter(move |instance| instance.role == role)
    }
}

impl Search<'_> {
    pub fn run(&self, modes: &[Mode]) -> Candidates {
        let mut found = Candidates::default();
        if let Some(under_traffic) = self.under_traffic() {
            found.deployments = under_traffic.deployments(modes);
            return found;
        }
        if modes.contains(&Mode::Aggregated) {
            found.instances = self.instances(Role::Both);
            found.deployments.extend(found.instances.iter().map(|instance| self.aggregated(instance)));
        }
        let split_modes: Vec<_> = modes.iter().copied().filter(|mode| mode.is_split()).collect();
        if !split_modes.is_empty() {
            self.add_split(&split_modes, &mut found);
        }
        found
    }

    fn add_split(&self, modes: &[Mode], found: &mut Candidates) {
        let prefills = self.instances(Role::Prefill);
        let decodes = self.instances(Role::Decode);
        let has_measured = |instances: &[EngineInstance]| instances.iter().any(|instance| instance.is_measured);
        let are_both_measured = has_measured(&prefills) && has_measured(&decodes);
        let best_decodes = frontier_by_size(&decodes);
        for prefill in frontier_by_size(&prefills) {
            for decode in best_decodes.iter().filter(|decode| can_pair(prefill, decode, are_both_measured)) {
                found.deployments.extend(modes.iter().filter_map(|mode| self.split(*mode, prefill, decode)));
            }
        }
        found.instances.extend(prefills.into_iter().chain(decodes));
    }
}

/// A measurement is paired with a prediction only where the profile lacks one of the two roles.
fn can_pair(prefill: &EngineInstance, decode: &EngineInstance, are_both_roles_measured: bool) -> bool {
    if prefill.is_measured == decode.is_measured {
        prefill.setup.precision == decode.setup.precision
    } else {
        !are_both_roles_measured
    }
}
