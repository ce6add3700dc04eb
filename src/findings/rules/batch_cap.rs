//! The batch is held at its limit while requests wait, and the KV cache has room for them.

use crate::findings::input::RuleInput;
use crate::findings::input::backlog::{Backlog, FULL_CACHE};
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::advice::Goal;
use crate::knowledge::engines::Engine;

pub const RULE: Rule = Rule { id: "batch-cap", nature: Nature::Loss, takes_from: &[], find, facts: &[] };

/// A request that ends leaves its place empty for a step or two, so a full batch is a little under its limit.
const AT_LIMIT: f64 = 0.95;
/// The model of a step is not trusted beyond this growth.
const MOST_GROWTH: f64 = 8.0;
/// vLLM does not print a limit that it chose itself. It takes one of these, by the GPU's memory.
const VLLM_DEFAULTS: [u32; 2] = [256, 1024];

fn find(input: &RuleInput) -> Option<Draft> {
    let backlog = Backlog::of(input)?;
    let limit = input.adviser.server.batch_limit().or_else(|| default_limit(input, &backlog))?;
    if backlog.is_cache_full() || backlog.running.min(backlog.batch) < AT_LIMIT * limit {
        return None;
    }
    let room = backlog.running * FULL_CACHE / backlog.cache_used;
    let wanted = backlog.demand().min(room).min(MOST_GROWTH * limit).round();
    let gain = backlog.gain_at(input, wanted)?;
    let mut evidence = vec![backlog.log_evidence(input.window)];
    if room < backlog.demand() {
        evidence.push(format!("The cache has room for about {room:.0} such requests."));
    }
    evidence.push(gain.evidence);
    Some(Draft {
        title: format!("The batch is held at its limit of {limit} requests while {:.0} more wait", backlog.waiting),
        lost: gain.saved,
        modelled: Some(gain.modelled),
        place: backlog.place(),
        evidence,
        advice: input.adviser.advise_towards(RULE.id, &[], Goal::Grow { from: limit, to: wanted }),
        ..Draft::default()
    })
}

fn default_limit(input: &RuleInput, backlog: &Backlog) -> Option<f64> {
    let most = backlog
        .readings
        .iter()
        .map(|reading| reading.running)
        .max()?
        .max(input.adviser.server.sizes.most_requests.unwrap_or(0));
    if input.adviser.engine == Some(Engine::Vllm) && VLLM_DEFAULTS.contains(&most) { Some(most.into()) } else { None }
}

#[cfg(test)]
mod tests {
    use crate::findings::input::tests::{load_line, serving};
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::report_of;

    const COMMAND: &str = "vllm serve m --max-num-seqs 8";

    // batch    8 8 8 8 8
    // waiting  24
    #[test]
    fn the_same_tokens_take_less_time_in_larger_batches() {
        let finding = finding(&findings_of(&serving(8, COMMAND, &load_line("11:59:55", 8, 24, 10))), "batch-cap");
        // With four times the requests, 5 steps do the work of 20. Of attention's 1 ms, 5 µs hardly grow.
        let step_ms = 9.0 + 4.0 * 0.995 + 2f64.sqrt() * 0.005;
        assert!((finding.impact_ms.unwrap() - (200.0 - 5.0 * step_ms)).abs() < 0.02, "{finding:?}");
        assert!(finding.evidence.concat().contains("from 800 to about 2,500 tokens/s"), "{finding:?}");
        assert_eq!(finding.recommendation[0], "Raise `--max-num-seqs`. It is 8 now; try 32.");
    }

    #[test]
    fn the_batch_grows_only_as_far_as_the_cache_has_room() {
        let finding = finding(&findings_of(&serving(8, COMMAND, &load_line("11:59:55", 8, 24, 45))), "batch-cap");
        assert!(finding.recommendation[0].ends_with("try 16."));
    }

    #[test]
    fn it_is_silent_unless_requests_wait_at_the_limit_in_this_capture() {
        let queue = load_line("11:59:55", 8, 24, 10);
        let cases = [
            (8, COMMAND, load_line("11:59:55", 8, 0, 10)),
            (8, COMMAND, load_line("11:59:40", 8, 24, 10)),
            (8, COMMAND, load_line("11:59:50", 8, 24, 10) + &load_line("11:59:58", 8, 0, 10)),
            (8, COMMAND, String::new()),
            (8, "vllm serve m --max-num-seqs 64", queue.clone()),
            (2, COMMAND, queue),
        ];
        for (batch, command, output) in cases {
            let report = report_of(serving(batch, command, &output).input());
            assert!(!report.finding_ids().iter().any(|id| ["batch-cap", "kv-pressure"].contains(id)), "{output}");
        }
    }

    #[test]
    fn no_text_of_the_log_or_the_command_is_saved() {
        let settings = "Initializing a V1 LLM engine (v0.30.0+secret) with config: secret=1, kv_cache_dtype=secret\n";
        let output = settings.to_owned() + &load_line("11:59:55", 8, 24, 10);
        let report =
            report_of(serving(8, "vllm serve secret --max-num-seqs 8 --cudagraph-mode secret", &output).input());
        let server = report.analysis.capture.get().unwrap().server.as_ref().unwrap();
        assert_eq!((server.version.as_deref(), server.readings.len()), (Some("0.30.0"), 1));
        assert!(!report.to_json().to_string().contains("secret"));
    }
}
