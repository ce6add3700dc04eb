//! The launching thread waits for Python's global interpreter lock while another thread of the program holds it.
//!
//! PyTorch releases the lock in every operator, and a thread that computes then keeps it for up to 5 ms.

use foldhash::HashMap;

use crate::findings::host_loss::stalls::{GENERAL_RULES, Stall, Stalls, describe_thread};
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::labels;
use crate::text::{capitalised, counted, percent, quoted};
use crate::trace::{Intervals, Label, Ns, Process, Span, Thread, Trace};

pub const RULE: Rule =
    Rule { id: "gil-contention", nature: Nature::PartOfLoss, takes_from: GENERAL_RULES, find, facts: &[] };

/// The holder's code is judged by this many of its samples.
const MOST_SAMPLES: usize = 5000;

/// A thread that had the lock while a launcher waited for it.
struct Holder<'a> {
    thread: &'a Thread,
    launcher: &'a Thread,
    time: Ns,
}

fn find(input: &RuleInput) -> Option<Draft> {
    let trace = input.trace;
    let mut holders = Vec::new();
    let stalls = Stalls::of_launchers(input, |gpu, launcher| {
        contended_waits(trace.process_of(trace.gpu(gpu)), launcher, input.window, &mut holders)
    })?;
    let held: Ns = holders.iter().map(|holder| holder.time).sum();
    let main = holders.iter().max_by_key(|holder| holder.time)?;
    let mut evidence = vec![
        format!(
            "The launcher, {}, waited for the GIL {}: {}.",
            describe_thread(trace, main.launcher),
            counted(stalls.on_host.count, "time"),
            stalls.lengths(input)
        ),
        format!(
            "{} held the lock for {} of the time that other threads did.",
            capitalised(&describe_thread(trace, main.thread)),
            percent(main.time.pct_of(held))
        ),
    ];
    if let Some(line) = busiest_line(trace, main, input.window) {
        evidence.push(format!("That thread was mostly in {}.", quoted(labels::short_frame(&trace.labels[line]))));
    }
    let title = "Another Python thread holds the GIL, and the launching thread waits for it".into();
    Some(stalls.draft(input, title, "With the GIL free whenever the launcher needs it", evidence))
}

/// The waits that the program's own threads cause. The profiler takes the lock too, to sample.
fn contended_waits<'a>(
    process: &'a Process,
    launcher: &'a Thread,
    window: Span,
    holders: &mut Vec<Holder<'a>>,
) -> Vec<Stall> {
    if launcher.gil_waits.is_empty() {
        return Vec::new();
    }
    let waits: Intervals = launcher.gil_waits.iter().map(|wait| wait.span.clip(window)).collect();
    let mut holds = Vec::new();
    for thread in process.threads.iter().filter(|thread| thread.tid != launcher.tid && !thread.is_profilers) {
        let its_holds: Intervals = thread.gil_holds.iter().map(|hold| hold.span).collect();
        holders.push(Holder { thread, launcher, time: waits.common(&its_holds) });
        holds.extend(its_holds.iter());
    }
    holds.sort();
    let holds = Intervals::from_iter(holds);
    let mut held = holds.cursor();
    let contended = waits.iter().filter(|wait| held.within(*wait).share_of(wait.duration()) > 0.5);
    contended.map(|span| Stall { span, name: None }).collect()
}

/// The holder's line in more than half of its samples during the waits.
fn busiest_line(trace: &Trace, holder: &Holder, window: Span) -> Option<Label> {
    let mut counts = HashMap::<Option<Label>, usize>::default();
    for sample in holder.thread.python_samples.spread_over(window, MOST_SAMPLES) {
        if holder.launcher.gil_waits.around(sample.time).next().is_some() {
            let line = trace.stacks.frames(sample.stack).find(|frame| labels::is_own_code(&trace.labels[*frame]));
            *counts.entry(line).or_default() += 1;
        }
    }
    let total: usize = counts.values().sum();
    counts.into_iter().find(|(_, count)| count * 2 > total)?.0
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::findings_of;
    use crate::testing::{Export, GEMM, report_of};

    const PROCESS: i64 = 100 << 24;

    // GPU       #.....#.....#
    // launcher  L[wait]L[wait]L
    // other      [hold] [hold]
    fn run(holder: &str, domain: i64) -> Export {
        let export = Export::new();
        export.sql(&format!(
            "ALTER TABLE NVTX_EVENTS ADD domainId; CREATE TABLE ThreadNames (nameId, globalTid);
             INSERT INTO StringIds VALUES (1, '{holder}'); INSERT INTO ThreadNames VALUES (1, {PROCESS} + 2)"
        ));
        for start in (0..20).map(|round| round * 6000) {
            export.launch(start, start + 1..start + 1001, GEMM);
            let span = format!("{}000, {}000, 59", start + 1000, start + 6000);
            export.sql(&format!(
                "INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId) VALUES
                 ({span}, 'Waiting for GIL', {PROCESS} + 1, {domain}), ({span}, 'Holding GIL', {PROCESS} + 2, {domain})"
            ));
        }
        export
    }

    #[test]
    fn waits_for_another_threads_hold_are_lost() {
        let report = report_of(run("tokenizer", 2).input());
        let first = &report.findings[0];
        // A queued kernel starts 1 µs after the one before it.
        assert_eq!((first.id.as_str(), first.impact_ms), ("gil-contention", Some(19.0 * 4999.0 / 1000.0)));
        assert!(
            first.evidence.concat().contains("Thread 2 (`tokenizer`) held the lock for 100"),
            "{:?}",
            first.evidence
        );
        assert!(!report.analysis.ranges.is_present(), "the profiler's ranges are not the program's");
    }

    #[test]
    fn neither_the_sampler_nor_a_range_of_the_program_is_contention() {
        for export in [run("NSys PySampling", 2), run("tokenizer", 0)] {
            assert!(!findings_of(&export).iter().any(|finding| finding.id == "gil-contention"));
        }
    }
}
