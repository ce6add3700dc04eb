//! The best deployment for each of several swept workloads.

use super::trust::{Trust, range};
use super::{Asked, words};
use crate::knowledge::hardware::Device;
use crate::plan::search::Deployment;
use crate::view::*;

/// In the order of `CASE_KEYS`.
const TITLES: [&str; 7] =
    ["Input", "Output", "Cache hits, %", "Images", "Acceptance, %", "TTFT limit, ms", "TPOT limit, ms"];

pub fn key(index: usize) -> String {
    format!("pick_both&pick_prefill&pick_decode&case={index}")
}

/// None where nothing is swept.
pub fn block<'a>(asked: Asked<'a>, best: &dyn Fn(Asked<'a>) -> Option<(&'a Device, Deployment)>) -> Option<Block> {
    let cases = &asked.study.cases;
    let (first, last) = (cases.first()?, cases.get(1).and(cases.last())?);
    let rows = cases.iter().enumerate().map(|(index, case)| {
        let asked = Asked { case, ..asked };
        (index, case, best(asked).map(|(device, own)| (asked.on(device), own)))
    });
    let mut table =
        table("Workloads", "The best for each swept workload. The rest of the page is about the picked one.", rows);
    for (column, title) in
        TITLES.into_iter().enumerate().filter(|(column, _)| first.typed[*column] != last.typed[*column])
    {
        table = table.column(title, |row| row.1.typed[column].map(|value| Unit::Id.of(value)));
    }
    let table = table
        .column("GPU", |row| row.2.map(|(search, _)| &*search.device.name))
        .column("Basis", |row| row.2.map(|(search, own)| Trust::of(search, &own).basis))
        .column("Deployment", |row| {
            row.2.map_or("Nothing meets the limits".into(), |(_, own)| words::deployment(asked.study, &own))
        })
        .column("Tokens/s per GPU", |row| Unit::Estimate.of(row.2.map(|(_, own)| own.tokens_per_gpu_s())))
        .column("Likely range", |row| {
            row.2.and_then(|(search, own)| {
                range(Trust::of(search, &own).throughput, Unit::Estimate, own.tokens_per_gpu_s())
            })
        })
        .column("TTFT", |row| row.2.map(|(_, own)| own.ttft))
        .column("TPOT", |row| row.2.map(|(_, own)| own.tpot))
        .column("Per million", |row| {
            Unit::Dollars.of(row.2.and_then(|(search, own)| words::usd_per_million(search, &own)))
        });
    Some(table.picks("Pick", |row| key(row.0)).csv("workloads").block())
}
