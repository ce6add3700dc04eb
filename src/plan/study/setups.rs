//! The ways to start a replica that the form sweeps. They are rival answers to one question.

use enum_map::{Enum, EnumMap};

use super::lists::{combinations, refuse_longest};
use crate::knowledge::models::Model;
use crate::knowledge::precision::{NumberFormat, Precision};
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::layout::{GpuLayout, MOST_USUAL_DP, MOST_USUAL_TP, Objection, powers_of_two};

/// These two keep the longest search to a few seconds.
const MOST_SETUPS: usize = 400;
const MOST_SETUPS_IN_ALL_CASES: usize = 2000;
/// Setups beyond this are not even counted, since they could fill the memory.
const MOST_COUNTED_SETUPS: usize = 100 * MOST_SETUPS;
const MOST_USUAL_PP: u32 = 4;

const SETUP_KEYS: [Key; 8] = [Key::Weights, Key::Kv, Key::TokenBudget, Key::Drafts, Key::Tp, Key::Dp, Key::Ep, Key::Pp];

/// How one replica is started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    pub layout: GpuLayout,
    pub precision: Precision,
    pub token_budget: f64,
    pub drafts: f64,
}

#[derive(Clone, Copy, Enum)]
enum Dimension {
    Tp,
    Dp,
    Ep,
    Pp,
}

impl Dimension {
    fn key(self) -> Key {
        match self {
            Self::Tp => Key::Tp,
            Self::Dp => Key::Dp,
            Self::Ep => Key::Ep,
            Self::Pp => Key::Pp,
        }
    }
}

pub fn read_setups(form: &mut FormReader, model: Option<&Model>, most_gpus: u32, cases: usize) -> Vec<Setup> {
    let mut weight_formats: Vec<NumberFormat> = form.choices(Key::Weights);
    let kv_formats: Vec<NumberFormat> = form.choices(Key::Kv);
    if kv_formats.is_empty() {
        form.refuse(Key::Kv, "Choose at least one.");
    }
    let token_budgets = form.numbers(Key::TokenBudget);
    let draft_counts = form.numbers(Key::Drafts);
    let dimensions = EnumMap::from_fn(|dimension: Dimension| form.numbers(dimension.key()));
    let Some(model) = model else { return Vec::new() };
    if weight_formats.is_empty() {
        weight_formats.push(model.format);
    }
    let layouts = layouts(model, &dimensions, most_gpus).unwrap_or_else(|objection| {
        form.refuse(objection.key, objection.sentence);
        Vec::new()
    });

    let mut setups = Vec::new();
    for precision in
        weight_formats.iter().flat_map(|&weights| kv_formats.iter().map(move |&kv| Precision { weights, kv }))
    {
        for &token_budget in &token_budgets {
            for &drafts in &draft_counts {
                let room = MOST_COUNTED_SETUPS - setups.len();
                setups.extend(layouts.iter().take(room).map(|&layout| Setup {
                    layout,
                    precision,
                    token_budget,
                    drafts,
                }));
            }
        }
    }
    let searches = setups.len() * cases;
    if setups.len() > MOST_SETUPS || searches > MOST_SETUPS_IN_ALL_CASES {
        refuse_longest(form, &SETUP_KEYS, &format!("The lists make {searches} searches, which is too many."));
    }
    setups
}

/// The layouts that can run, from the smallest up. If none can, the error is the most telling objection.
fn layouts(
    model: &Model,
    dimensions: &EnumMap<Dimension, Vec<f64>>,
    most_gpus: u32,
) -> Result<Vec<GpuLayout>, Objection> {
    let mut layouts = Vec::new();
    let mut first_impossible = None;
    let mut first_too_large = None;
    for layout in combinations(dimensions).flat_map(|typed| completions(model, typed)) {
        if let Some(objection) = layout.objection(model) {
            first_impossible.get_or_insert(objection);
        } else if layout.gpus() > most_gpus {
            first_too_large.get_or_insert(layout);
        } else {
            layouts.push(layout);
        }
    }
    if layouts.is_empty() {
        // A layout that is only too large is nearer to what the user meant.
        if let Some(layout) = first_too_large {
            return Err(Objection { key: Key::Gpus, sentence: format!("{layout} takes {} GPUs.", layout.gpus()) });
        }
        if let Some(objection) = first_impossible {
            return Err(objection);
        }
    }
    layouts.sort_by_key(|layout| (layout.gpus(), *layout));
    layouts.dedup();
    Ok(layouts)
}

/// Gives each dimension that was left blank the values that engines commonly run with the others.
fn completions(model: &Model, typed: EnumMap<Dimension, Option<f64>>) -> Vec<GpuLayout> {
    let typed_or = |dimension, usual: Vec<u32>| typed[dimension].map_or(usual, |ways| vec![ways as u32]);
    let has_experts = model.moe.is_some();
    let mut layouts = Vec::new();
    for tp in typed_or(Dimension::Tp, powers_of_two(MOST_USUAL_TP).collect()) {
        let splits_attention = has_experts && (tp == 1 || typed[Dimension::Ep].is_some_and(|ep| ep > f64::from(tp)));
        let most_dp = if splits_attention { MOST_USUAL_DP } else { 1 };
        for dp in typed_or(Dimension::Dp, powers_of_two(most_dp).collect()) {
            let widest_ep = if has_experts { tp * dp } else { 1 };
            // Data-parallel attention is run with the experts spread over all its GPUs, and with no pipeline.
            let usual_ep = if dp > 1 { vec![widest_ep] } else { vec![1, widest_ep] };
            let most_pp = if dp > 1 { 1 } else { MOST_USUAL_PP };
            for ep in typed_or(Dimension::Ep, usual_ep) {
                for pp in typed_or(Dimension::Pp, powers_of_two(most_pp).collect()) {
                    layouts.push(GpuLayout { tp, dp, ep, pp });
                }
            }
        }
    }
    layouts
}
