//! The best deployment for each of several swept workloads.

use super::trust::{Trust, rate_range};
use super::{picks, summary, words};
use crate::plan::search::{Deployment, Search};
use crate::plan::study::{CaseField, WorkloadCase};
use crate::view::{Block, Unit, table};

/// The best deployment for a workload, and the search that found it.
#[derive(Clone, Copy)]
pub struct Winner<'a> {
    pub search: Search<'a>,
    pub deployment: Deployment,
}

struct CaseRow<'a> {
    index: usize,
    case: &'a WorkloadCase,
    winner: Option<Winner<'a>>,
}

fn title(field: CaseField) -> &'static str {
    match field {
        CaseField::Rate => "Requests/s",
        CaseField::Input => "Input",
        CaseField::Output => "Output",
        CaseField::PrefixHit => "Cache hits, %",
        CaseField::Images => "Images",
        CaseField::Acceptance => "Acceptance, %",
        CaseField::Ttft => "TTFT limit, ms",
        CaseField::Tpot => "TPOT limit, ms",
    }
}

fn column_key(field: CaseField) -> &'static str {
    match field {
        CaseField::Rate => "requests_per_s",
        CaseField::Input => "input",
        CaseField::Output => "output",
        CaseField::PrefixHit => "cache_hits",
        CaseField::Images => "images",
        CaseField::Acceptance => "acceptance",
        CaseField::Ttft => "ttft_limit_ms",
        CaseField::Tpot => "tpot_limit_ms",
    }
}

/// Returns `None` where nothing is swept.
pub fn block<'a>(search: Search<'a>, winner: &dyn Fn(Search<'a>) -> Option<Winner<'a>>) -> Option<Block> {
    let study = search.study;
    let [first, .., last] = &study.cases[..] else { return None };
    let row = |(index, case)| CaseRow { index, case, winner: winner(Search { case, ..search }) };
    let about = "The best for each swept workload. The rest of the page is about the picked one.";
    let mut table = table("Workloads", about, study.cases.iter().enumerate().map(row));
    // Cases are a product of lists, so the first and the last differ in every list that is swept.
    for (field, first_value) in first.typed {
        if first_value != last.typed[field] {
            table = table.keyed(column_key(field), title(field), |row| Unit::Id.of(row.case.typed[field]));
        }
    }
    let table = table
        .keyed("gpu", "GPU", |row| row.winner.map(|best| &*best.search.device.name))
        .keyed("basis", "Basis", |row| row.winner.map(|best| Trust::of(best.search, &best.deployment).basis))
        .keyed("deployment", "Deployment", |row| match row.winner {
            Some(best) => words::deployment(study, &best.deployment),
            None => "Nothing meets the limits".into(),
        })
        .keyed("tokens_per_s_per_gpu", "Tokens/s per GPU", |row| {
            Unit::Estimate.of(row.winner.map(|best| best.deployment.tokens_per_gpu_s()))
        })
        .keyed("likely_range", "Likely range", |row| {
            row.winner.and_then(|best| rate_range(best.search, &best.deployment))
        })
        .keyed("ttft", &words::latency_name(study, "TTFT"), |row| row.winner.map(|best| best.deployment.ttft))
        .keyed("tpot", &words::latency_name(study, "TPOT"), |row| row.winner.map(|best| best.deployment.tpot))
        .keyed("per_million", "Per million", |row| {
            Unit::Dollars.of(row.winner.and_then(|best| summary::usd_per_million_tokens(best.search, &best.deployment)))
        });
    Some(table.picks("Pick", |row| picks::case(row.index).to_query()).csv("workloads").block())
}
