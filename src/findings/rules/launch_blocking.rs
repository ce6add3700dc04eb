//! Every launch waits until its kernel has ended, as under `CUDA_LAUNCH_BLOCKING=1`.
//!
//! A short kernel may end inside its launch call by chance. That nearly all long ones do, and that each call returns
//! just after its kernel, has no other cause.

use crate::findings::host_loss::stalls::{GENERAL_RULES, Stall, Stalls};
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::knowledge::advice::{Fact, holding};
use crate::report::idle::Cause;
use crate::structure::gap_cause::CLOCK_SLACK;
use crate::structure::ownership::Owner;
use crate::text::{count, percent};
use crate::trace::{CallKind, Gpu, Id, Ns, Span, Trace, Work, ratio};

pub const RULE: Rule =
    Rule { id: "launch-blocking", nature: Nature::PartOfLoss, takes_from: GENERAL_RULES, find, facts: &[CUDA, HIP] };

const CUDA: Fact = Fact("cuda");
const HIP: Fact = Fact("hip");

/// A launch that does not block returns sooner than this after its kernel starts.
const LONG_KERNEL: Ns = Ns::from_us(20);
const FEWEST_LONG_KERNELS: u64 = 10;
const BLOCKED_SHARE: f64 = 0.9;
/// The setting holds for a whole process, so this many of a GPU's kernels tell.
const MOST_SAMPLES: usize = 4000;

#[derive(Clone, Copy, Default)]
struct LongKernels {
    seen: u64,
    inside_launch: u64,
}

impl LongKernels {
    fn of(trace: &Trace, gpu: &Gpu, window: Span) -> Self {
        let indices = gpu.starting_in(window);
        // An odd stride does not fall in step with a layer of an even number of kernels.
        let stride = (indices.len() / MOST_SAMPLES) | 1;
        let mut kernels = Self::default();
        for work in indices.step_by(stride).map(|index| &gpu.work[index]) {
            if work.span.duration() >= LONG_KERNEL
                && let Some(launch) = launch_of(trace, gpu, work)
            {
                kernels.seen += 1;
                kernels.inside_launch += u64::from(launch.call.span.padded(CLOCK_SLACK).encloses(work.span));
            }
        }
        kernels
    }

    fn share(self) -> f64 {
        ratio(self.inside_launch as f64, self.seen as f64)
    }

    fn are_blocked(self) -> bool {
        self.seen >= FEWEST_LONG_KERNELS && self.share() >= BLOCKED_SHARE
    }
}

fn launch_of<'a>(trace: &'a Trace, gpu: &Gpu, work: &Work) -> Option<Owner<'a>> {
    Owner::of(trace.process_of(gpu), work).filter(|owner| owner.call.kind == CallKind::Launch)
}

fn find(input: &RuleInput) -> Option<Draft> {
    let trace = input.trace;
    let per_gpu: Vec<_> = trace.gpus.iter().map(|gpu| LongKernels::of(trace, gpu, input.window)).collect();
    let kernels = *per_gpu.iter().find(|kernels| kernels.are_blocked())?;
    let mut is_hip = false;
    let mut stalls = Stalls::of_launchers(input, |id, thread| {
        let mut stalls = Vec::new();
        let gpu = trace.gpu(id);
        if per_gpu[id.index()].are_blocked() {
            for work in gpu.work.slice(gpu.starting_in(input.window)) {
                if let Some(launch) = launch_of(trace, gpu, work).filter(|launch| launch.thread.tid == thread.tid) {
                    is_hip = trace.labels[launch.call.name].starts_with("hip");
                    stalls.push(Stall { span: Span::new(work.span.start, launch.call.span.end), name: None });
                }
            }
        }
        stalls
    })?;
    // The host's time inside the launches could all have gone to getting ahead of the GPU.
    let blocked_gaps = input.structure.gaps.iter().zip(&per_gpu).filter(|(_, kernels)| kernels.are_blocked());
    let late: Ns = blocked_gaps.map(|(gaps, _)| gaps.by_cause[Cause::LateLaunch].total_ns).sum();
    stalls.idle = late.min(stalls.on_host.total_ns).max(stalls.idle);
    let evidence = vec![format!(
        "{} of the {} long kernels that were checked start and end inside their own launch call. The host waits there \
         for {}, and only then prepares the next launch.",
        percent(100.0 * kernels.share()),
        count(kernels.seen),
        input.per_gpu(stalls.on_host.total_ns)
    )];
    let title = "Launches block: the host waits for each kernel before it issues the next".into();
    Some(Draft {
        facts: holding([(CUDA, !is_hip), (HIP, is_hip)]),
        ..stalls.draft(input, title, "With launches that return at once", evidence)
    })
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::findings_of;
    use crate::testing::{Export, GEMM};

    // GPU   .####...####...
    // host  [    ] [    ]
    fn run(call_us: i64) -> Export {
        let export = Export::new();
        for start in (0..40).map(|round| round * 150) {
            export.call(start..start + call_us, "cudaLaunchKernel_v7000").kernel(start + 3..start + 103, GEMM);
        }
        export
    }

    #[test]
    fn kernels_inside_their_launches_lose_the_time_between_them() {
        let findings = findings_of(&run(105));
        // A queued kernel starts 1 µs after the one before it.
        assert_eq!((findings[0].id.as_str(), findings[0].impact_ms), ("launch-blocking", Some(39.0 * 49.0 / 1000.0)));
        assert!(findings[0].recommendation.concat().contains("CUDA_LAUNCH_BLOCKING"));
        assert!(!findings.iter().any(|other| other.id == "launch-bound"));
    }

    #[test]
    fn a_slow_host_with_quick_launches_is_not_blocked() {
        assert!(!findings_of(&run(3)).iter().any(|finding| finding.id == "launch-blocking"));
    }
}
