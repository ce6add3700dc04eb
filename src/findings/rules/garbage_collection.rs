//! Python's collector stops the host.
//!
//! It takes a range, a frame or a sampled function that names the collector. Pauses that only have its rhythm stay with
//! `host-gap`, which says what they suggest.

use crate::findings::host_loss::stalls::{LabelSet, Stalls, describe_thread};
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::host_code;
use crate::text::counted;

pub const RULE: Rule = Rule {
    id: "garbage-collection",
    nature: Nature::PartOfLoss,
    takes_from: &[
        "host-gap",
        "launch-bound",
        "blocking-sync",
        "graph-miss",
        "step-outlier",
        "underloaded",
        "gil-contention",
        "compilation",
    ],
    find,
    facts: &[],
};

fn find(input: &RuleInput) -> Option<Draft> {
    let trace = input.trace;
    let names = LabelSet::of(trace, host_code::collects_garbage);
    let mut elsewhere = None;
    // The collector holds the GIL, so on whichever thread it runs, it stops them all.
    let stalls = Stalls::of_launchers(input, |gpu, launcher| {
        let mut stalls = Vec::new();
        for thread in &trace.process_of(trace.gpu(gpu)).threads {
            let of_thread = names.stalls_of(trace, thread);
            if thread.tid != launcher.tid && !of_thread.is_empty() {
                elsewhere = Some(describe_thread(trace, thread));
            }
            stalls.extend(of_thread);
        }
        stalls
    })?;
    let mut evidence = vec![
        format!("{} took {}.", counted(stalls.on_host.count, "collection"), stalls.lengths(input)),
        format!("The trace names them: {}.", stalls.main_names(trace)?),
    ];
    if let Some(thread) = elsewhere {
        evidence
            .push(format!("The collector also runs on {thread}. It holds the GIL there, which stops the launcher."));
    }
    let title = "Python's garbage collector stops the host, and the GPU waits".into();
    Some(stalls.draft(input, title, "Without those collections", evidence))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::findings_of;
    use crate::testing::{Export, GEMM};

    // GPU   ##########.........##########
    // host  L    L    [   GC  ]L    L
    fn run(pause: &str) -> Export {
        let export = Export::new();
        let mut start = 0;
        for step in 0..20 {
            if step % 8 == 7 {
                export.range(start..start + 30_000, pause);
                start += 30_000;
            }
            export.launch(start, start + 1..start + 1001, GEMM);
            start += 1000;
        }
        export
    }

    #[test]
    fn named_collections_take_their_time_from_the_host_gap() {
        let findings = findings_of(&run("Python GC"));
        // A queued kernel starts 1 µs after the one before it.
        assert_eq!(
            (findings[0].id.as_str(), findings[0].impact_ms),
            ("garbage-collection", Some(2.0 * 29_999.0 / 1000.0))
        );
        assert!(findings[0].recommendation.concat().contains("gc.freeze()"));
        assert!(!findings.iter().any(|other| other.id == "host-gap"));
    }

    #[test]
    fn other_pauses_are_not_the_collectors() {
        let findings = findings_of(&run("collect_outputs"));
        assert_eq!(findings[0].id, "host-gap");
        assert!(!findings.iter().any(|other| other.id == "garbage-collection"));
    }
}
