//! Copies that no compute hides.

use super::{Draft, RuleInput, facts};
use crate::knowledge::advice::Fact;
use crate::report::copies::{RouteRow, bytes_per_s};
use crate::text::{bytes, counted, percent};
use crate::trace::Ns;

pub fn find(case: &RuleInput) -> Option<Draft> {
    let mut routes: Vec<_> = case.analysis.copies.get()?.routes.iter().collect();
    routes.sort_by_key(|row| std::cmp::Reverse(row.exposed_ns));
    let lost: Ns = case.analysis.gpus.iter().map(|gpu| gpu.budget.exposed_copy_ns).sum();
    let main = *routes.first()?;
    routes.retain(|row| row.exposed_ns.share_of(lost) >= 0.1);
    let describe = |row: &&RouteRow| {
        let size = row.bytes.zip(bytes_per_s(row.bytes, row.tally.total_ns));
        let size =
            size.map(|(size, rate)| format!(", {} at {}/s", bytes(size as f64), bytes(rate))).unwrap_or_default();
        format!(
            "{} is {}: {}{size}.",
            percent(row.exposed_ns.pct_of(lost)),
            row.route.name(),
            counted(row.tally.count, "copy")
        )
    };
    let total = format!("Only a copy or memset ran for {}.", case.weigh(lost));
    Some(Draft {
        title: if main.route.is_pageable() {
            "Copies through pageable memory are not hidden behind compute"
        } else {
            "Copies are not hidden behind compute"
        }
        .into(),
        lost,
        place: main.longest.padded(main.longest.duration()),
        evidence: [total].into_iter().chain(routes.iter().map(describe)).collect(),
        facts: facts([(Fact::Pageable, routes.iter().any(|row| row.route.is_pageable()))]),
        ..Draft::default()
    })
}
