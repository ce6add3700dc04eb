//! How a scenario records what the user picked from the results, and how that is found again.

use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::scenario::{Edits, Scenario};
use crate::plan::search::{Candidates, Deployment, EngineInstance, Mode, Role, Search};
use crate::view::{Pick, Point};

pub fn key_for(role: Role) -> Key {
    match role {
        Role::Both => Key::PickBoth,
        Role::Prefill => Key::PickPrefill,
        Role::Decode => Key::PickDecode,
    }
}

pub fn no_instance() -> Edits {
    Edits::resetting(&[Key::PickBoth, Key::PickPrefill, Key::PickDecode])
}

pub fn no_deployment() -> Edits {
    no_instance().and(Edits::resetting(&[Key::PickMode]))
}

pub fn case(index: usize) -> Edits {
    no_instance().and_set(Key::Case, index)
}

/// The picked one of so many swept cases, or else the first.
pub fn case_index(form: &FormReader, cases: usize) -> usize {
    form.text(Key::Case).parse().ok().filter(|index| *index < cases).unwrap_or(0)
}

/// A picked prefill instance keeps a picked decode one as its partner, and the other way round.
pub fn instance(instance: &EngineInstance) -> Edits {
    let rivals: &[Key] = match instance.role {
        Role::Both => &[Key::PickPrefill, Key::PickDecode],
        Role::Prefill | Role::Decode => &[Key::PickBoth],
    };
    Edits::resetting(rivals).and_set(key_for(instance.role), instance.id())
}

pub fn deployment(deployment: &Deployment) -> Edits {
    let decode = &deployment.decode.instance;
    match &deployment.prefill {
        Some(prefill) => instance(&prefill.instance)
            .and_set(Key::PickDecode, decode.id())
            .and_set(Key::PickMode, deployment.mode.key()),
        None => instance(decode),
    }
}

/// A point of a chart that makes the edits when it is clicked.
pub fn point(x: f64, y: f64, label: String, edits: &Edits) -> Point {
    let pick = Pick { key: edits.to_query(), verb: String::new() };
    Point { label: Some(label), pick: Some(pick), ..crate::view::point(x, y) }
}

/// The deployment that the scenario picks. Where only a prefill or a decode row is picked, it gets its best partner.
pub fn picked_deployment(
    search: Search,
    scenario: &Scenario,
    found: &Candidates,
    modes: &[Mode],
) -> Option<Deployment> {
    let picked = |role| {
        let id = scenario.get(key_for(role))?;
        found.with_role(role).find(|instance| instance.id() == id)
    };
    if let Some(instance) = picked(Role::Both) {
        return Some(search.aggregated(instance));
    }
    let mode = picked_split_mode(scenario, modes)?;
    let prefill = picked(Role::Prefill);
    let decode = picked(Role::Decode);
    let anchor = prefill.or(decode)?;
    let pairs: Vec<_> = found
        .with_role(if prefill.is_some() { Role::Decode } else { Role::Prefill })
        .filter(|partner| partner.setup.precision == anchor.setup.precision)
        .filter_map(|partner| search.split(mode, prefill.unwrap_or(partner), decode.unwrap_or(partner)))
        .collect();
    // The best pair is inside the limits, and is wholly measured or wholly predicted. Failing that, any pair inside
    // the limits will do, and failing that, the one that breaks the fewest.
    let is_alike = |pair: &&Deployment| if anchor.is_measured { pair.is_measured() } else { pair.is_predicted() };
    let nearest = || pairs.iter().min_by_key(|pair| (search.breaches(pair).count(), -pair.tokens_per_gpu_s() as i64));
    search.best(pairs.iter().filter(is_alike)).or_else(|| search.best(&pairs)).or_else(nearest).copied()
}

fn picked_split_mode(scenario: &Scenario, modes: &[Mode]) -> Option<Mode> {
    let split_modes = || modes.iter().copied().filter(|mode| mode.is_split());
    split_modes().find(|mode| Some(mode.key()) == scenario.get(Key::PickMode)).or_else(|| split_modes().next())
}
