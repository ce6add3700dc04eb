//! Another process takes turns on the GPU.
//!
//! A GPU runs one process at a time, in slices of a millisecond or two. The other process is not in the trace, but its
//! slices are. One that begins inside a kernel makes that kernel look long, and one that begins between two keeps
//! queued work waiting. Three things tell such stalls from slow kernels and from waits for an event: they are about
//! equally long, they fall at changing places in the step, and a slice of the program's own work lies between any two.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::replay::Change;
use crate::stats::median;
use crate::structure::steps::Step;
use crate::text::{count, counted, duration};
use crate::trace::{Gpu, GpuId, Ns, Span, Trace, Work};

pub const RULE: Rule = Rule {
    id: "shared-gpu",
    nature: Nature::Loss,
    takes_from: &["hot-kernel", "fusion", "step-outlier", "late-rank"],
    find,
    facts: &[],
};

/// The driver's time slices lie between these two.
const SHORTEST_SLICE: Ns = Ns::from_us(500);
const LONGEST_SLICE: Ns = Ns::from_ms(10);
/// A kernel was interrupted if it took this many times as long as it does at its quickest.
const INTERRUPTED_FACTOR: f64 = 3.0;
/// The kernels of one stream may overlap by this much.
const EARLY_START: Ns = Ns::from_us(20);
/// Stalls are alike if they lie within this share of their median.
const ALIKE_WITHIN: f64 = 0.35;
const ALIKE_SHARE: f64 = 0.7;
const FEWEST_STEPS: usize = 8;
const FEWEST_PLACES: usize = 3;
/// The signs are looked for in this many steps, so that a GPU which is not shared costs no pass over all its work.
const EXAMINED_STEPS: usize = 64;

struct Stall {
    span: Span,
    /// The position in its step of the work that it holds up.
    place: usize,
    is_in_kernel: bool,
}

struct SharedGpu {
    gpu: GpuId,
    stalls: Vec<Stall>,
}

fn find(input: &RuleInput) -> Option<Draft> {
    let shared: Vec<_> = input.steps_by_gpu().filter_map(|(gpu, steps)| shared(input.trace, gpu, steps)).collect();
    let worst = shared.iter().max_by_key(|shared| total(&shared.stalls))?;
    let lost = shared.iter().map(|shared| total(&shared.stalls)).sum();
    let slice = median(worst.stalls.iter().map(|stall| stall.span.duration()))?;
    let in_kernels = worst.stalls.iter().filter(|stall| stall.is_in_kernel).count() as u64;
    let label = input.analysis.label(worst.gpu);
    let evidence = vec![
        format!(
            "{label} stops running this program {}, for about {} each time: {}.",
            counted(worst.stalls.len() as u64, "time"),
            duration(slice),
            input.with_share(lost)
        ),
        format!(
            "{} of the stalls fall inside a kernel that is far quicker in other steps, so the kernel tables count them \
             as its time. In the other {}, work was queued and did not start.",
            count(in_kernels),
            count(worst.stalls.len() as u64 - in_kernels)
        ),
        "Stalls of one length at changing places in the step are how time slices look. The other process is not in \
         the trace."
            .into(),
    ];
    let skip =
        |shared: &SharedGpu| Change::SkipGpuTime(shared.gpu, shared.stalls.iter().map(|stall| stall.span).collect());
    Some(Draft {
        title: format!("Another process seems to take turns on {label}"),
        lost,
        fix: Some(Fix { premise: "With the GPU to itself".into(), changes: shared.iter().map(skip).collect() }),
        place: worst.stalls[worst.stalls.len() / 2].span.padded(slice.scaled(4.0)),
        evidence,
        ..Draft::default()
    })
}

fn total(stalls: &[Stall]) -> Ns {
    stalls.iter().map(|stall| stall.span.duration()).sum()
}

fn shared(trace: &Trace, id: GpuId, steps: &[Step]) -> Option<SharedGpu> {
    let gpu = trace.gpu(id);
    let steps = commonest_steps(gpu, steps);
    // Streams that run side by side change the order of their kernels, and a place then means nothing.
    let model = *steps.get(steps.len() / 2)?;
    let names = |step| work_of(gpu, step).map(|work| work.name);
    let comparable = steps.iter().copied().filter(|step| names(step).eq(names(model)));
    let examined: Vec<_> =
        steps.iter().copied().take(EXAMINED_STEPS).filter(|step| names(step).eq(names(model))).collect();
    if examined.len() < FEWEST_STEPS {
        return None;
    }
    let mut quickest = vec![Ns::MAX; gpu.starting_in(examined[0].span).len()];
    for step in &examined {
        for (least, work) in quickest.iter_mut().zip(work_of(gpu, step)) {
            *least = work.span.duration().min(*least);
        }
    }
    let stalls_in = |steps: &[&Step]| -> Vec<Stall> {
        steps.iter().flat_map(|step| stalls_of_step(trace, gpu, step, &quickest)).collect()
    };
    if !look_like_slices(&stalls_in(&examined), examined.len()) {
        return None;
    }
    Some(SharedGpu { gpu: id, stalls: stalls_in(&Vec::from_iter(comparable)) })
}

fn work_of<'a>(gpu: &'a Gpu, step: &Step) -> impl Iterator<Item = &'a Work> + use<'a> {
    gpu.work.slice(gpu.starting_in(step.span))
}

/// The largest set of steps that do the same work, so that their kernels can be compared place by place.
fn commonest_steps<'a>(gpu: &Gpu, steps: &'a [Step]) -> Vec<&'a Step> {
    let mut alike = HashMap::<_, Vec<&Step>>::default();
    let mut near = 0;
    for step in steps {
        let batch = step.batch;
        alike
            .entry((batch.phase, batch.batch_size, batch.tokens, step.work_indices(gpu, &mut near).len()))
            .or_default()
            .push(step);
    }
    alike.into_values().max_by_key(|steps| (steps.len(), steps[0].span)).unwrap_or_default()
}

fn stalls_of_step(trace: &Trace, gpu: &Gpu, step: &Step, quickest: &[Ns]) -> Vec<Stall> {
    let process = trace.process_of(gpu);
    let first = gpu.starting_in(step.span).start;
    let mut busy_until = first.checked_sub(1).map_or(step.span.start, |before| gpu.work[before].span.end);
    let mut stalls = Vec::new();
    for (place, (work, quickest)) in work_of(gpu, step).zip(quickest).enumerate() {
        if let Some(call) = work.call_id() {
            let span = Span::new(busy_until.max(process.call(call).span.end), work.span.start);
            stalls.push(Stall { span, place, is_in_kernel: false });
        }
        // A collective waits for other ranks, and a kernel beside other work of the program shares the GPU with that.
        let is_alone = work.span.start >= busy_until - EARLY_START
            && gpu.work.get(first + place + 1).is_none_or(|next| next.span.start >= work.span.end - EARLY_START);
        if work.category.is_compute() && is_alone && work.span.duration() > quickest.scaled(INTERRUPTED_FACTOR) {
            let span = Span::new(work.span.start + *quickest, work.span.end);
            stalls.push(Stall { span, place, is_in_kernel: true });
        }
        stalls.retain(|stall| (SHORTEST_SLICE..LONGEST_SLICE).contains(&stall.span.duration()));
        busy_until = busy_until.max(work.span.end);
    }
    // With no room for a slice of the program's own between them, these are the kernels of a heavier step.
    let work_time = step.span.duration() - total(&stalls);
    if stalls.len() as f64 > 2.0 + work_time.share_of(SHORTEST_SLICE) {
        stalls.clear();
    }
    stalls
}

fn look_like_slices(stalls: &[Stall], steps: usize) -> bool {
    let Some(usual) = median(stalls.iter().map(|stall| stall.span.duration())) else { return false };
    let is_alike = |stall: &&Stall| (stall.span.duration() - usual).abs().share_of(usual) <= ALIKE_WITHIN;
    let alike = stalls.iter().filter(is_alike);
    let places: BTreeSet<_> = alike.clone().map(|stall| stall.place).collect();
    stalls.len() * 2 >= steps
        && places.len() >= FEWEST_PLACES
        && alike.count() as f64 >= ALIKE_SHARE * stalls.len() as f64
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{decode_label, finding, findings_of};
    use crate::testing::{Export, GEMM};

    /// Twenty queued steps of ten kernels of 200 µs. `stall` gives the place in each step that takes 2 ms longer.
    fn stalled(stall: impl Fn(i64) -> i64) -> Export {
        let export = Export::new();
        let mut start = 1000;
        for step in 0..20 {
            export.range(step * 30..step * 30 + 25, &decode_label(8));
            for place in 0..10 {
                let end = start + if place == stall(step) { 2200 } else { 200 };
                export.launch(step * 30 + place * 2, start..end, &format!("{GEMM}_{place}"));
                start = end;
            }
        }
        export
    }

    // step 1  ###____#######
    // step 2  ######____####
    #[test]
    fn stalls_of_one_length_at_changing_places_are_another_process() {
        let finding = finding(&findings_of(&stalled(|step| step % 7)), "shared-gpu");
        assert_eq!(finding.impact_ms, Some(20.0 * 2.0));
        assert_eq!(finding.step_after_ms.unwrap().likely, 10.0 * 0.2);
    }

    #[test]
    fn a_long_kernel_that_changes_places_is_no_stall() {
        let export = stalled(|step| step % 7);
        export.sql(
            "INSERT INTO StringIds VALUES (9999, 'long_kernel');
             UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET demangledName = 9999 WHERE end - start > 1000000",
        );
        assert!(findings_of(&export).iter().all(|finding| finding.id != "shared-gpu"));
    }

    #[test]
    fn a_kernel_that_is_slow_in_every_step_is_no_stall() {
        assert!(findings_of(&stalled(|_| 4)).iter().all(|finding| finding.id != "shared-gpu"));
    }
}
