//! Code is compiled, tuned or loaded when it is first used.
//!
//! Four things show it, and a stall may have several:
//!
//! 1. A frame, range or sampled function of a compiler or a tuner.
//! 2. CUDA's own record that it loaded or compiled code.
//! 3. A call that loads a module, with the silence before it, in which the thread produced that module.
//! 4. A long gap before a kernel's first launch, which no later launch of it has, inside a step in which CUDA loads
//!    code. Only the loading proves that the kernel is new to the process, and not merely to the capture.

use foldhash::{HashMap, HashSet};

use crate::findings::host_loss::stalls::{GENERAL_RULES, LabelSet, Stall, Stalls};
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::knowledge::{calls, host_code};
use crate::report::idle::LONG_GAP;
use crate::structure::steps::Step;
use crate::text::{counted, duration};
use crate::trace::{Gpu, GpuId, Id, Ns, Span, Thread, WorkName};

pub const RULE: Rule =
    Rule { id: "compilation", nature: Nature::PartOfLoss, takes_from: GENERAL_RULES, find, facts: &[WARM_UP, RECURS] };

/// It is over once the capture's first steps are.
const WARM_UP: Fact = Fact("warm_up");
const RECURS: Fact = Fact("recurs");
/// An engine's first steps are a prefill and a decode.
const FIRST_STEPS: usize = 2;
const WARM_UP_SHARE: f64 = 0.8;
/// A kernel's operator may copy or clear memory this many times before it launches.
const MOST_COPIES_BEFORE: usize = 4;

/// What each kind of evidence found, over all GPUs.
#[derive(Default)]
struct Signs {
    loading: Ns,
    silent_loads: u64,
    first_launches: u64,
    before_first_launches: Ns,
    total: Ns,
    in_first_steps: Ns,
}

fn find(input: &RuleInput) -> Option<Draft> {
    let compilers = LabelSet::of(input.trace, host_code::compiles);
    let loaders = LabelSet::of(input.trace, calls::loads_code);
    let mut signs = Signs::default();
    let stalls = Stalls::of_launchers(input, |gpu, thread| {
        let mut stalls = compilers.stalls_of(input.trace, thread);
        signs.loading += thread.loading.time_within(input.window);
        stalls.extend(thread.loading.iter().map(|range| Stall { span: range.span, name: None }));
        stalls.extend(module_loads(thread, &loaders, input.window, &mut signs));
        stalls.extend(first_launches(input, gpu, thread, &mut signs));
        let later_steps = input.structure.steps[gpu.index()].get(FIRST_STEPS).map_or(Ns::MAX, |step| step.span.start);
        signs.total += time_in(&stalls, input.window);
        signs.in_first_steps += time_in(&stalls, input.window.clip(Span::new(Ns::MIN, later_steps)));
        stalls
    })?;
    let is_warm_up = signs.in_first_steps.share_of(signs.total) >= WARM_UP_SHARE;
    let mut evidence = vec![format!("Compiling, tuning and loading took the host {}.", stalls.lengths(input))];
    evidence.extend(stalls.main_names(input.trace).map(|names| format!("Of that time, the trace names {names}.")));
    evidence.extend(signs.describe(input));
    let title = if is_warm_up {
        evidence.push("This is the warm-up of the first steps. A warm run does not have it.".into());
        "Warm-up: kernels are loaded, tuned or compiled on their first use"
    } else {
        "Kernels are compiled or loaded in the middle of the run, and the GPU waits"
    };
    Some(Draft {
        facts: holding([(WARM_UP, is_warm_up), (RECURS, !is_warm_up)]),
        ..stalls.draft(input, title.into(), "With all code compiled and loaded beforehand", evidence)
    })
}

impl Signs {
    fn describe(&self, input: &RuleInput) -> Vec<String> {
        let mut evidence = Vec::new();
        if self.silent_loads > 0 {
            evidence.push(format!(
                "{} the thread made no CUDA call for {} or more, and then loaded a new module. That is how compiling a \
                 kernel, or reading it from a cache, looks from outside.",
                counted(self.silent_loads, "time"),
                duration(LONG_GAP)
            ));
        }
        if self.first_launches > 0 {
            evidence.push(format!(
                "The first launch of a kernel ends {} of {} in all. No later launch of those kernels has one.",
                counted(self.first_launches, "long gap"),
                input.per_gpu(self.before_first_launches)
            ));
        }
        if self.loading > Ns::ZERO {
            evidence.push(format!("CUDA itself records {} of module loading.", input.per_gpu(self.loading)));
        }
        evidence
    }
}

fn time_in(stalls: &[Stall], during: Span) -> Ns {
    stalls.iter().map(|stall| stall.span.clip(during).duration()).sum()
}

fn module_loads(thread: &Thread, loaders: &LabelSet, window: Span, signs: &mut Signs) -> Vec<Stall> {
    let mut stalls = Vec::new();
    if loaders.is_empty() {
        return stalls;
    }
    let mut silent_since = None;
    thread.calls.iter().for_each(|call| {
        if loaders.has(call.name) && call.span.overlaps(window) {
            let silence = Span::new(silent_since.unwrap_or(call.span.start), call.span.start);
            let is_long = silence.duration() >= LONG_GAP;
            signs.silent_loads += u64::from(is_long);
            let span = if is_long { silence.hull(call.span) } else { call.span };
            stalls.push(Stall { span, name: None });
        }
        silent_since = silent_since.max(Some(call.span.end));
    });
    stalls
}

/// A long gap, and the kernel for which it was spent.
struct GapBeforeKernel {
    span: Span,
    index: usize,
    name: WorkName,
}

fn first_launches(input: &RuleInput, id: GpuId, thread: &Thread, signs: &mut Signs) -> Vec<Stall> {
    if thread.loading.is_empty() {
        return Vec::new();
    }
    let gpu = input.trace.gpu(id);
    let threads = &input.trace.process_of(gpu).threads;
    let mut gaps = Vec::new();
    let mut gap_counts = HashMap::<WorkName, usize>::default();
    for gap in input.structure.gaps[id.index()].long_by_host() {
        let Some(before) = kernel_after(gpu, gap.span) else { continue };
        *gap_counts.entry(before.name).or_default() += 1;
        let is_own = gap.thread.is_some_and(|late| threads[late.index()].tid == thread.tid);
        if is_own && is_cold(gap.span, thread, &input.structure.steps[id.index()]) {
            gaps.push(before);
        }
    }
    gaps.retain(|gap| gap_counts[&gap.name] == 1);
    let mut stalls = Vec::new();
    let mut seen = HashSet::default();
    let mut looked_until = 0;
    for gap in gaps {
        seen.extend(gpu.work.slice(looked_until..gap.index).map(|work| work.name));
        looked_until = gap.index;
        if !seen.contains(&gap.name) {
            signs.first_launches += 1;
            signs.before_first_launches += gap.span.duration();
            stalls.push(Stall { span: gap.span, name: None });
        }
    }
    stalls
}

fn kernel_after(gpu: &Gpu, span: Span) -> Option<GapBeforeKernel> {
    let mut following = gpu.starting_in(Span::new(span.end, Ns::MAX)).take(MOST_COPIES_BEFORE + 1);
    let index = following.find(|index| gpu.work[*index].category.is_kernel())?;
    Some(GapBeforeKernel { span, index, name: gpu.work[index].name })
}

/// Whether code is loaded in the gap or in its step. Before a step's first work, the host may just lack a request.
fn is_cold(gap: Span, thread: &Thread, steps: &[Step]) -> bool {
    let begun = &steps[..steps.partition_point(|step| step.span.start <= gap.end)];
    match begun.last() {
        Some(step) if step.span.start == gap.end || thread.waits.covering_most(gap).next().is_some() => false,
        Some(step) if step.period().holds(gap.end) => thread.loading.time_within(step.period()) > Ns::ZERO,
        _ => thread.loading.time_within(gap) > Ns::ZERO && thread.waits.covering_most(gap).next().is_none(),
    }
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding, findings_of};
    use crate::report::finding::Finding;
    use crate::testing::torch::{event, launch, trace};
    use crate::testing::{Export, GEMM, file, report_of};

    // GPU   ######..........######
    // host  L  L   silence [load]L
    fn after_silences(call: &str) -> Vec<Finding> {
        let export = Export::new();
        let mut start = 0;
        for step in 0..30 {
            if step % 10 == 9 {
                export.call(start..start, "cudaStreamIsCapturing").call(start + 49_800..start + 50_000, call);
                start += 50_000;
            }
            export.range(start..start + 2, &decode_label(4)).launch(start, start + 1..start + 1001, GEMM);
            start += 1000;
        }
        findings_of(&export)
    }

    #[test]
    fn the_silence_before_a_module_is_loaded_is_its_compilation() {
        let findings = after_silences("cuModuleLoadData");
        // A queued kernel starts 1 µs after the one before it.
        assert_eq!((findings[0].id.as_str(), findings[0].impact_ms), ("compilation", Some(3.0 * 49_999.0 / 1000.0)));
        assert!(findings[0].title.contains("middle of the run"));
        assert_eq!(after_silences("cudaGetDevice")[0].id, "host-gap");
    }

    /// Ten steps of two kernels. The second kernel comes 8 ms late in the steps that `is_late` picks.
    fn two_kernels(is_late: impl Fn(i64) -> bool, extra: String) -> Vec<Finding> {
        let mut events = vec![extra];
        let mut start = 100;
        for step in 0..10 {
            let second = start + 1000 + if is_late(step) { 8000 } else { 0 };
            events.push(event("user_annotation", &decode_label(4), start - 6, second - start + 5, ""));
            events.extend([launch("norm", start, 1000), launch(GEMM, second, 1000)]);
            start = second + 1000;
        }
        report_of(file(trace(events))).findings
    }

    #[test]
    fn a_gap_before_a_first_launch_is_warm_up_only_if_code_is_loaded_and_it_never_returns() {
        let loading = || event("overhead", "Lazy Function Loading", 9000, 50, "");
        let warm_up = finding(&two_kernels(|step| step == 0, loading()), "compilation");
        assert!(warm_up.title.starts_with("Warm-up"));
        assert!(warm_up.evidence.concat().contains("1 long gap of 8.00 ms"), "{:?}", warm_up.evidence);
        let nothing = event("cpu_op", "aten::empty", 0, 1, "");
        for findings in [two_kernels(|step| step == 0, nothing), two_kernels(|_| true, loading())] {
            assert!(!findings.iter().any(|finding| finding.id == "compilation"));
        }
    }

    #[test]
    fn a_compilers_frame_is_named() {
        let frame = event("python_function", "triton/compiler/compiler.py(9): compile", 11_100, 7900, "");
        let findings = two_kernels(|step| step == 5, frame);
        assert_eq!(findings[0].id, "compilation");
        assert!(findings[0].evidence.concat().contains("`compiler.py(9): compile`"));
    }
}
