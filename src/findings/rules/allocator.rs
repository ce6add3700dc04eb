//! Memory is taken from the driver, or given back, step after step.
//!
//! Each such call takes far longer than a launch, and a free first waits for all that the GPU has queued.

use crate::findings::host_loss::stalls::{GENERAL_RULES, LabelSet, Stall, Stalls};
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::knowledge::calls;
use crate::structure::steps::Step;
use crate::text::{count, counted};
use crate::trace::{CallKind, Id, Span, Thread};

pub const RULE: Rule =
    Rule { id: "allocator", nature: Nature::PartOfLoss, takes_from: GENERAL_RULES, find, facts: &[FREES, GROWS, PINS] };

/// Device memory is given back in the loop, and not only taken.
const FREES: Fact = Fact("frees");
const GROWS: Fact = Fact("grows");
/// Host memory is pinned in the loop.
const PINS: Fact = Fact("pins");
/// Allocation in fewer rounds than this is a program's set-up, or its end.
const FEWEST_ROUNDS: usize = 3;

fn find(input: &RuleInput) -> Option<Draft> {
    let names = LabelSet::of(input.trace, calls::allocates_or_frees);
    if names.is_empty() {
        return None;
    }
    let mut most_rounds = 0;
    let mut found = Vec::new();
    let stalls = Stalls::of_launchers(input, |gpu, thread| {
        let stalls = allocations(thread, &names, input.window);
        let rounds = rounds(thread, &stalls, &input.structure.steps[gpu.index()]);
        if rounds < FEWEST_ROUNDS {
            return Vec::new();
        }
        most_rounds = most_rounds.max(rounds);
        found.extend(stalls.iter().filter_map(|stall| stall.name));
        stalls
    })?;
    let called =
        |is_wanted: fn(&str) -> bool| found.iter().filter(|name| is_wanted(&input.trace.labels[**name])).count();
    let frees = called(|name| calls::kind(name) == CallKind::Free || name.contains("MemRelease"));
    let pins = called(|name| name.contains("Host"));
    let unit = if input.steps().next().is_some() { "step" } else { "round" };
    let mut evidence = vec![
        format!(
            "{} to allocate or free memory, in {}, took {}.",
            counted(found.len() as u64, "call"),
            counted(most_rounds as u64, unit),
            stalls.lengths(input)
        ),
        format!("That time is in {}.", stalls.main_names(input.trace)?),
    ];
    if frees > 0 {
        evidence.push(format!(
            "{} of the calls free device memory. Each first waits for the GPU's queue to drain.",
            count(frees as u64)
        ));
    }
    let verb = if frees > 0 { "allocated and freed" } else { "allocated" };
    let title = format!("Memory is {verb} inside the loop, and the GPU waits for it");
    Some(Draft {
        facts: holding([(FREES, frees > 0), (GROWS, frees == 0 && pins < found.len()), (PINS, pins > 0)]),
        ..stalls.draft(input, title, "With the memory allocated once and reused", evidence)
    })
}

fn allocations(thread: &Thread, names: &LabelSet, window: Span) -> Vec<Stall> {
    let mut stalls = Vec::new();
    thread.calls.iter().for_each(|call| {
        if !call.has_work && names.has(call.name) && call.span.overlaps(window) {
            stalls.push(Stall { span: call.span, name: Some(call.name) });
        }
    });
    stalls
}

/// In how many steps the thread allocates. Where there are no steps, a round ends when it frees after a launch.
fn rounds(thread: &Thread, stalls: &[Stall], steps: &[Step]) -> usize {
    if stalls.is_empty() {
        return 0;
    }
    if steps.is_empty() {
        let marks = thread.calls.iter().filter(|call| call.has_kernel || call.kind == CallKind::Free);
        return marks.clone().zip(marks.skip(1)).filter(|(call, next)| call.has_kernel && !next.has_kernel).count();
    }
    let step_of = |stall: &Stall| steps.partition_point(|step| step.span.start <= stall.span.start);
    stalls.chunk_by(|stall, next| step_of(stall) == step_of(next)).count()
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding, findings_of};
    use crate::testing::{Export, GEMM, report_of};

    // GPU   .#####.....#####....
    // host  L[free ][a]L[free ][a]
    fn run(allocates_in: impl Fn(i64) -> bool) -> Export {
        let export = Export::new();
        let mut start = 0;
        for step in 0..20 {
            export.range(start..start + 3, &decode_label(4)).launch(start + 1, start + 2..start + 1000, GEMM);
            if allocates_in(step) {
                export
                    .call(start + 3..start + 1200, "cudaFree_v3020")
                    .call(start + 1200..start + 1500, "cudaMalloc_v3020");
                start += 500;
            }
            start += 1000;
        }
        export
    }

    #[test]
    fn a_free_and_an_allocation_in_every_step_own_their_gaps() {
        let findings = findings_of(&run(|_| true));
        let allocator = finding(&findings, "allocator");
        assert_eq!(findings[0].id, "allocator");
        // Without them the kernels, of 998 µs, are 1 µs apart and not 502.
        assert_eq!(allocator.impact_ms, Some(19.0 * 501.0 / 1000.0));
        assert!(allocator.evidence.concat().contains("`cudaFree`"));
        assert!(allocator.recommendation.concat().contains("empty_cache"));
        assert!(!findings.iter().any(|other| other.id == "blocking-sync"));
    }

    #[test]
    fn allocation_in_two_steps_is_no_loop() {
        assert!(!report_of(run(|step| step < 2).input()).finding_ids().contains(&"allocator"));
    }
}
