//! The workloads and latency limits that the form sweeps. Each is a different question, and is searched alone.

use enum_map::{Enum, EnumMap};

use super::lists::{combinations, refuse_longest};
use super::setups::Setup;
use crate::knowledge::models::Model;
use crate::knowledge::units::Seconds;
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::workload::Workload;

const MOST_CASES: usize = 24;

/// A field whose every value makes a case of its own.
#[derive(Clone, Copy, Debug, Enum)]
pub enum CaseField {
    Rate,
    Input,
    Output,
    PrefixHit,
    Images,
    Acceptance,
    Ttft,
    Tpot,
}

impl CaseField {
    pub fn key(self) -> Key {
        match self {
            Self::Rate => Key::Rate,
            Self::Input => Key::Input,
            Self::Output => Key::Output,
            Self::PrefixHit => Key::PrefixHit,
            Self::Images => Key::Images,
            Self::Acceptance => Key::Acceptance,
            Self::Ttft => Key::Ttft,
            Self::Tpot => Key::Tpot,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct WorkloadCase {
    /// Its drafts and token budget are not set yet, since a setup chooses them.
    pub workload: Workload,
    pub ttft_limit: Option<Seconds>,
    pub tpot_limit: Option<Seconds>,
    /// The values that it was made from, in the form's units.
    pub typed: EnumMap<CaseField, Option<f64>>,
}

impl WorkloadCase {
    pub fn workload_under(&self, setup: &Setup) -> Workload {
        Workload { token_budget: setup.token_budget, drafts: setup.drafts, ..self.workload }
    }

    pub fn admits(&self, ttft: Seconds, tpot: Seconds) -> bool {
        self.ttft_limit.is_none_or(|limit| ttft <= limit) && self.tpot_limit.is_none_or(|limit| tpot <= limit)
    }
}

pub fn read_cases(form: &mut FormReader, model: Option<&Model>) -> Vec<WorkloadCase> {
    let lists = EnumMap::from_fn(|field: CaseField| form.numbers(field.key()));
    let width = form.number(Key::ImageWidth);
    let height = form.number(Key::ImageHeight);
    let reserved = form.number(Key::Reserved) / 100.0;
    let tokens_per_image = model.and_then(|model| model.vision).map_or(0.0, |vision| vision.tokens(width, height));
    if let Some(model) = model
        && model.vision.is_none()
        && lists[CaseField::Images].iter().any(|images| *images > 0.0)
    {
        form.refuse(Key::Images, format!("{} has no image encoder that is known here.", model.name));
    }
    let count = combinations(&lists).len();
    if count > MOST_CASES {
        let keys: Vec<_> = lists.iter().map(|(field, _)| field.key()).collect();
        refuse_longest(form, &keys, &format!("The lists make {count} workloads, and {MOST_CASES} is the most."));
    }
    combinations(&lists).take(MOST_CASES).map(|typed| case(typed, tokens_per_image, reserved)).collect()
}

fn case(typed: EnumMap<CaseField, Option<f64>>, tokens_per_image: f64, reserved: f64) -> WorkloadCase {
    let value = |field| typed[field].unwrap_or_default();
    let images = value(CaseField::Images);
    let workload = Workload {
        images,
        tokens_per_image,
        prefix_hit: value(CaseField::PrefixHit) / 100.0,
        acceptance: value(CaseField::Acceptance) / 100.0,
        reserved,
        ..Workload::plain(value(CaseField::Input) + images * tokens_per_image, value(CaseField::Output))
    };
    WorkloadCase {
        workload,
        ttft_limit: typed[CaseField::Ttft].map(Seconds::from_ms),
        tpot_limit: typed[CaseField::Tpot].map(Seconds::from_ms),
        typed,
    }
}
