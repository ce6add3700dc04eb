//! The launching thread waits for Python's global interpreter lock while another thread of the program holds it.
//!
//! PyTorch releases the lock in every operator, and a thread that computes then keeps it for up to 5 ms.
//!
//! A wait costs more than its own length. The lock changes hands through calls to the system, and the launcher wakes on
//! a core that has gone cold. So the fix also takes out what the way to a launch took beyond its waits, down to the
//! pace of the launches that no wait disturbed. The slow end of the prediction takes out the waits alone.

use foldhash::HashMap;

use crate::findings::host_loss::stalls::{GENERAL_RULES, Stall, Stalls, describe_thread};
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::labels;
use crate::replay::Change;
use crate::stats::median;
use crate::structure::pace;
use crate::text::{capitalised, counted, percent, quoted};
use crate::trace::{Intervals, Label, Ns, Process, Span, Thread, Trace};

pub const RULE: Rule =
    Rule { id: "gil-contention", nature: Nature::PartOfLoss, takes_from: GENERAL_RULES, find, facts: &[] };

/// The holder's code is judged by this many of its samples.
const MOST_SAMPLES: usize = 5000;
/// Handing the lock over and waking cost no more than this for each wait. Anything beyond is the launcher's own work.
const MOST_AFTER_A_WAIT: Ns = Ns::from_us(500);
/// Fewer undisturbed launches do not show a pace.
const FEWEST_UNDISTURBED: usize = 20;

/// A thread that had the lock while a launcher waited for it.
struct Holder<'a> {
    thread: &'a Thread,
    launcher: &'a Thread,
    time: Ns,
}

fn find(input: &RuleInput) -> Option<Draft> {
    let trace = input.trace;
    let mut holders = Vec::new();
    let mut aftermaths = Vec::new();
    let stalls = Stalls::of_launchers(input, |gpu, launcher| {
        let waits = contended_waits(trace.process_of(trace.gpu(gpu)), launcher, input.window, &mut holders);
        if !waits.is_empty() {
            aftermaths.push((gpu, aftermath(launcher, &waits, input.window)));
        }
        waits.into_iter().map(|span| Stall { span, name: None }).collect()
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
    if aftermaths.iter().any(|(_, spans)| !spans.is_empty()) {
        evidence.push(
            "The launcher is also slow after each wait. The prediction gives it the pace of its undisturbed launches, \
             and the slow end of the range takes out the waits alone."
                .into(),
        );
    }
    let title = "Another Python thread holds the GIL, and the launching thread waits for it".into();
    let mut draft = stalls.draft(input, title, "With the GIL free whenever the launcher needs it", evidence);
    let changes = aftermaths.into_iter().map(|(gpu, spans)| Change::MaySkipHostTime(gpu, spans));
    draft.fix.as_mut()?.changes.extend(changes);
    Some(draft)
}

/// The waits that the program's own threads cause. The profiler takes the lock too, to sample.
fn contended_waits<'a>(
    process: &'a Process,
    launcher: &'a Thread,
    window: Span,
    holders: &mut Vec<Holder<'a>>,
) -> Vec<Span> {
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
    waits.iter().filter(|wait| held.within(*wait).share_of(wait.duration()) > 0.5).collect()
}

/// Stretches that hold as much of the launcher's time outside `waits` as those cost it. `waits` are in order.
fn aftermath(launcher: &Thread, waits: &[Span], window: Span) -> Vec<Span> {
    let is_undisturbed = |way: &Span| launcher.gil_waits.time_within(*way) == Ns::ZERO;
    let undisturbed: Vec<_> = pace::ways_to_launches(launcher, window).filter(is_undisturbed).collect();
    if undisturbed.len() < FEWEST_UNDISTURBED {
        return Vec::new();
    }
    let usual = median(undisturbed.into_iter().map(Span::duration)).unwrap_or_default();
    let mut spans = Vec::new();
    for way in pace::ways_to_launches(launcher, window) {
        let before = |moment| waits.partition_point(|wait| wait.end <= moment);
        let inside = &waits[before(way.start)..before(way.end).max(before(way.start))];
        let waited: Ns = inside.iter().map(|wait| wait.clip(way).duration()).sum();
        let lost = (way.duration() - waited - usual).min(MOST_AFTER_A_WAIT.scaled(inside.len() as f64));
        if lost > Ns::ZERO {
            // The waits go anyway, so the stretch grows by each one that it reaches.
            let mut end = way.start + lost;
            for wait in inside {
                if wait.start < end {
                    end += wait.clip(way).duration();
                }
            }
            spans.push(Span::new(way.start, end));
        }
    }
    spans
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
    use crate::findings::tests::{decode_label, finding, findings_of};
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

    // launcher  LL[wait]..LL[wait]..LL
    #[test]
    fn the_launcher_is_taken_to_regain_its_undisturbed_pace() {
        let step_after = |slow_us: i64| {
            let export = Export::new();
            export.sql("ALTER TABLE NVTX_EVENTS ADD domainId");
            let period = 50 + 1000 + slow_us;
            for start in (1..=30).map(|step| step * period) {
                export.sql(&format!(
                    "INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId) VALUES
                     ({0}000, {1}000, 59, 'Waiting for GIL', {PROCESS} + 1, 2),
                     ({0}000, {1}000, 59, 'Holding GIL', {PROCESS} + 2, 2),
                     ({2}000, {3}000, 59, '{4}', {PROCESS} + 1, 0)",
                    start + 60,
                    start + 1060,
                    start - 1,
                    start + 55,
                    decode_label(1)
                ));
                export.launch(start, start + 1..start + 6, GEMM).launch(start + 50, start + 51..start + 56, GEMM);
            }
            finding(&findings_of(&export), "gil-contention").step_after_ms.unwrap()
        };
        let near = step_after(300);
        assert!((near.likely - 2.0 * 0.050).abs() < 0.001 && near.high >= 0.050 + 0.300, "{near:?}");
        // Of 3 ms between two launches, most is the launcher's own work.
        assert!((step_after(3000).likely - (0.050 + 3.0 - 0.5)).abs() < 0.001);
    }

    #[test]
    fn neither_the_sampler_nor_a_range_of_the_program_is_contention() {
        for export in [run("NSys PySampling", 2), run("tokenizer", 0)] {
            assert!(!findings_of(&export).iter().any(|finding| finding.id == "gil-contention"));
        }
    }
}
