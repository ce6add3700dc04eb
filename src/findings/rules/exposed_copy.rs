//! Copies that no compute hides.

use std::cmp::Reverse;

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::replay::Change;
use crate::report::copies::{RouteRow, bytes_per_s};
use crate::text::{bytes, counted, percent};
use crate::trace::{Category, Ns};

pub const RULE: Rule = Rule {
    id: "exposed-copy",
    nature: Nature::Loss,
    takes_from: &["blocking-sync", "host-gap"],
    find,
    facts: &[PAGEABLE],
};

const PAGEABLE: Fact = Fact("pageable");
/// A route is named from this share of the exposed time.
const NAMED_SHARE: f64 = 0.1;

fn find(input: &RuleInput) -> Option<Draft> {
    let lost: Ns = input.analysis.gpus.iter().map(|gpu| gpu.budget.exposed_copy_ns).sum();
    let mut routes: Vec<_> = input.analysis.copies.get()?.routes.iter().collect();
    routes.sort_by_key(|row| Reverse(row.exposed_ns));
    let main = *routes.first()?;
    routes.retain(|row| row.exposed_ns.share_of(lost) >= NAMED_SHARE);
    let mut evidence = vec![format!("Only a copy or memset ran for {}.", input.with_share(lost))];
    evidence.extend(routes.iter().map(|row| describe(row, lost)));
    let subject = if main.route.is_pageable() { "Copies through pageable memory" } else { "Copies" };
    Some(Draft {
        title: format!("{subject} are not hidden behind compute"),
        lost,
        fix: Some(fix(input, lost)),
        place: main.longest.padded(main.longest.duration()),
        evidence,
        facts: holding([(PAGEABLE, routes.iter().any(|row| row.route.is_pageable()))]),
        ..Draft::default()
    })
}

/// Copies can be hidden only behind as much compute as there is. Beyond that the link is the limit, and only copying
/// less helps.
fn fix(input: &RuleInput, exposed: Ns) -> Fix {
    let exposed = input.analysis.per_gpu(exposed);
    let hidden = input.replay.map_or(exposed, |replay| replay.gain_after(&[], &[Change::HideCopies]).likely_ns);
    if hidden.share_of(exposed) >= 0.5 || exposed < input.analysis.mean_budget().compute_ns {
        Fix::new("With the copies pinned and on a stream of their own", Change::HideCopies)
    } else {
        Fix::new("At most, with the data kept on the GPU", Change::Category(Category::Copy, 0.0))
    }
}

fn describe(row: &RouteRow, lost: Ns) -> String {
    let size = match (row.bytes, bytes_per_s(row.bytes, row.tally.total_ns)) {
        (Some(size), Some(rate)) => format!(", {} at {}/s", bytes(size as f64), bytes(rate)),
        _ => String::new(),
    };
    let share = percent(row.exposed_ns.pct_of(lost));
    format!("{share} is {}: {}{size}.", row.route.name(), counted(row.tally.count, "copy"))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{Export, GEMM};

    const PAGEABLE_UPLOAD: [i64; 3] = [1, 0, 2];

    // GPU  ccc#######ccc#######
    #[test]
    fn every_copy_that_runs_alone_is_lost() {
        let export = Export::new();
        for round in 0..20 {
            let start = 100 + round * 1000;
            export.call(round * 4..round * 4 + 1, "cudaMemcpyAsync_v3020");
            export.copy(start..start + 300, 3_000_000, PAGEABLE_UPLOAD);
            export.launch(round * 4 + 2, start + 300..start + 1000, GEMM);
        }
        let finding = finding(&findings_of(&export), "exposed-copy");
        assert_eq!(finding.impact_ms, Some(20.0 * 300.0 / 1000.0));
        assert!(finding.title.contains("pageable") && finding.evidence[1].contains("60.0 MB at 10.0 GB/s"));
    }
}
