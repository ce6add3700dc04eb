//! Copies that no compute hides.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::replay::Change;
use crate::report::copies::{RouteRow, bytes_per_s};
use crate::text::{bytes, counted, percent};
use crate::trace::{Category, Ns, StreamId, Transfer};

pub const RULE: Rule = Rule {
    id: "exposed-copy",
    nature: Nature::Loss,
    takes_from: &["blocking-sync", "host-gap"],
    find,
    facts: &[PAGEABLE, ON_COMPUTE_STREAM, ON_OWN_STREAMS],
};

const PAGEABLE: Fact = Fact("pageable");
const ON_COMPUTE_STREAM: Fact = Fact("on_compute_stream");
const ON_OWN_STREAMS: Fact = Fact("on_own_streams");
/// A route is named from this share of the exposed time.
const NAMED_SHARE: f64 = 0.1;
/// A route has one stream if that carries this share of its time.
const ONE_STREAM_SHARE: f64 = 0.75;
/// The streams of compute are told from this many pieces of work on either side of the longest copy.
const NEIGHBOURS: usize = 4096;

fn find(input: &RuleInput) -> Option<Draft> {
    let lost: Ns = input.analysis.gpus.iter().map(|gpu| gpu.budget.exposed_copy_ns).sum();
    let mut routes: Vec<_> = input.analysis.copies.get()?.routes.iter().collect();
    routes.sort_by_key(|row| Reverse(row.exposed_ns));
    let main = *routes.first()?;
    routes.retain(|row| row.exposed_ns.share_of(lost) >= NAMED_SHARE);
    let mut evidence = vec![format!("Only a copy or memset ran for {}.", input.with_share(lost))];
    evidence.extend(routes.iter().map(|row| describe(row, lost)));
    let subject = if main.route.is_pageable() { "Copies through pageable memory" } else { "Copies" };
    let has_own_streams = has_own_streams(input, main);
    Some(Draft {
        title: format!("{subject} are not hidden behind compute"),
        lost,
        fix: Some(fix(input, lost, has_own_streams)),
        place: main.longest.padded(main.longest.duration()),
        evidence,
        facts: holding([
            (PAGEABLE, routes.iter().any(|row| row.route.is_pageable())),
            (ON_COMPUTE_STREAM, !has_own_streams),
            (ON_OWN_STREAMS, has_own_streams),
        ]),
        ..Draft::default()
    })
}

/// Whether the copies of a route are spread over several streams, or use one on which nothing computes.
fn has_own_streams(input: &RuleInput, row: &RouteRow) -> bool {
    let is_longest = |copy: &Transfer| copy.route == row.route && copy.span.overlaps(row.longest);
    let Some(gpu) = input.trace.gpus.iter().find(|gpu| gpu.transfers.iter().any(is_longest)) else { return false };
    let mut times = BTreeMap::<StreamId, Ns>::new();
    for copy in gpu.transfers.iter().filter(|copy| copy.route == row.route && copy.span.overlaps(input.window)) {
        *times.entry(copy.stream).or_default() += copy.span.duration();
    }
    let Some((stream, time)) = times.iter().max_by_key(|(_, time)| **time) else { return false };
    let middle = gpu.starting_in(row.longest).start;
    let mut near = gpu.work.slice(middle.saturating_sub(NEIGHBOURS)..(middle + NEIGHBOURS).min(gpu.work.len()));
    time.share_of(times.values().copied().sum()) < ONE_STREAM_SHARE
        || !near.any(|work| work.category.is_compute() && work.stream == *stream)
}

/// Copies can be hidden only behind as much compute as there is. Beyond that the link is the limit, and only copying
/// less helps.
fn fix(input: &RuleInput, exposed: Ns, has_own_streams: bool) -> Fix {
    let exposed = input.analysis.per_gpu(exposed);
    let hidden = input.replay.map_or(exposed, |replay| replay.gain_after(&[], &[Change::HideCopies]).gain.likely_ns);
    if hidden.share_of(exposed) >= 0.5 || exposed < input.analysis.mean_budget().compute_ns {
        let premise = if has_own_streams {
            "With the copies hidden behind compute"
        } else {
            "With the copies pinned and on a stream of their own"
        };
        Fix::new(premise, Change::HideCopies)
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
        // Each copy takes 0.3 ms, and the first has no compute before it to hide behind.
        assert!((19.0 * 0.3..=20.0 * 0.3).contains(&finding.impact_ms.unwrap()), "{finding:?}");
        assert!(finding.title.contains("pageable") && finding.evidence[1].contains("60.0 MB at 10.0 GB/s"));
    }

    #[test]
    fn a_second_stream_is_advised_only_to_copies_without_one() {
        let advice = |stream: &str| {
            let export = Export::new();
            for start in (0..20).map(|round| 100 + round * 1000) {
                export.call(start - 9..start - 8, "cudaMemcpyAsync_v3020");
                export.copy(start..start + 300, 3_000_000, PAGEABLE_UPLOAD);
                export.launch(start - 5, start + 300..start + 1000, GEMM);
            }
            export.sql(&format!("UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET streamId = {stream}"));
            let findings = findings_of(&export);
            finding(&findings, "exposed-copy").recommendation.concat()
        };
        assert!(advice("streamId").contains("a second stream"));
        assert!(!advice("streamId + 1").contains("a second stream"));
    }
}
