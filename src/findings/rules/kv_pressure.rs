//! Requests wait, or are put out of the batch, because the KV cache is full.

use crate::findings::input::RuleInput;
use crate::findings::input::backlog::{Backlog, FULL_CACHE};
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::advice::Goal;
use crate::knowledge::engines::log::KV_CACHE_TOKENS;
use crate::text::{count, counted};

pub const RULE: Rule = Rule { id: "kv-pressure", nature: Nature::Loss, takes_from: &[], find, facts: &[] };

/// However long the queue is, the gain is that of a cache at most this many times as large.
const MOST_GROWTH: f64 = 3.0;

fn find(input: &RuleInput) -> Option<Draft> {
    let backlog = Backlog::of(input)?;
    let preempted: u64 = backlog.readings.iter().map(|reading| u64::from(reading.preempted)).sum();
    // A preemption frees room, so the cache need not be full at the next reading.
    if !backlog.is_cache_full() && preempted == 0 {
        return None;
    }
    let server = &input.adviser.server;
    let wanted = backlog.demand().min(MOST_GROWTH * backlog.running).round();
    let gain = backlog.gain_at(input, wanted)?;
    let mut evidence = vec![backlog.log_evidence(input.window)];
    if let Some(tokens) = server.settings.number(KV_CACHE_TOKENS) {
        evidence.push(format!("The cache holds {} tokens.", count(tokens as u64)));
    }
    if preempted > 0 {
        evidence
            .push(format!("The log counts {}: such a request is computed again.", counted(preempted, "preemption")));
    }
    evidence.extend(batch_evidence(&backlog));
    evidence.push(gain.evidence);
    if let Some(limit) = server.batch_limit().filter(|limit| *limit < wanted) {
        evidence.push(format!("For that, the limit of {limit} requests a step has to rise too."));
    }
    Some(Draft {
        title: "The KV cache is full, so requests wait outside the batch".into(),
        lost: gain.saved,
        modelled: Some(gain.modelled),
        place: backlog.place(),
        evidence,
        advice: input.adviser.advise_towards(RULE.id, &[], larger_cache(wanted / backlog.running)),
        ..Draft::default()
    })
}

/// Leaves the requests room to grow, and rounds up to a half, since the figure is no more exact.
fn larger_cache(growth: f64) -> Goal {
    Goal::Grow { from: 1.0, to: (2.0 * growth / FULL_CACHE).ceil() / 2.0 }
}

/// A full cache makes the batch rise and fall, so a short capture and the log can see it at different sizes.
fn batch_evidence(backlog: &Backlog) -> Option<String> {
    let sizes = backlog.steps.iter().filter_map(|step| step.batch.batch_size);
    let (smallest, largest) = (sizes.clone().min()?, sizes.max()?);
    if smallest == largest {
        return None;
    }
    Some(format!(
        "The captured steps hold {smallest} to {largest} requests. With the log's, that makes {:.0} on average.",
        backlog.batch
    ))
}

#[cfg(test)]
mod tests {
    use crate::findings::input::tests::{load_line, serving};
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::report_of;

    // batch    16 16 16 16
    // waiting  16, with the cache full
    #[test]
    fn the_waiting_requests_would_share_the_steps() {
        let command = "vllm serve m --kv-cache-memory-bytes 1000 --kv-cache-dtype fp8";
        let finding = finding(&findings_of(&serving(16, command, &load_line("11:59:55", 16, 16, 99))), "kv-pressure");
        // With twice the requests, a step takes 9 + 2 × 1 ms, and 10 steps do the work of 20.
        assert!((finding.impact_ms.unwrap() - (200.0 - 10.0 * 11.0)).abs() < 0.1, "{finding:?}");
        let advice = finding.recommendation.concat();
        assert!(advice.contains("It is 1000 now; try 2500."), "{advice}");
        assert!(!advice.contains("--kv-cache-dtype") && !advice.contains("--gpu-memory-utilization"), "{advice}");
    }

    #[test]
    fn a_full_cache_with_no_queue_and_a_queue_with_room_are_no_pressure() {
        for line in [load_line("11:59:55", 16, 0, 99), load_line("11:59:55", 16, 16, 50)] {
            let report = report_of(serving(16, "vllm serve m", &line).input());
            assert!(!report.finding_ids().contains(&"kv-pressure"), "{line}");
        }
    }
}
