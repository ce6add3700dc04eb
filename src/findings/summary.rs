//! The one sentence that a report opens on.

use super::rule::HIGH_SHARE;
use crate::report::analysis::Analysis;
use crate::report::capture::Capture;
use crate::report::finding::{Finding, HOT_KERNEL, Severity};
use crate::report::idle::Cause;
use crate::report::window::Window;
use crate::text::{duration, percent};
use crate::trace::Ns;

pub fn summarise(analysis: &Analysis, window: &Window, findings: &[Finding]) -> String {
    if let Some(reason) = why_nothing_can_be_said(analysis) {
        return reason.into();
    }
    let length = window.span.duration();
    let subject = if analysis.gpus.len() > 1 { "the GPUs compute" } else { "the GPU computes" };
    let computing =
        format!("{subject} for {} of the window", percent(analysis.mean_budget().compute_ns.pct_of(length)));
    let cost = |finding: &Finding| {
        let impact = finding.impact().unwrap_or_default();
        format!("up to {} ({} of the window)", duration(impact), percent(impact.pct_of(length)))
    };
    let unexplained = largest_unexplained_loss(analysis);
    match findings.iter().find(|finding| finding.id != HOT_KERNEL) {
        Some(stall) if stall.severity == Severity::High => format!("{}, at a cost of {}.", stall.title, cost(stall)),
        _ if unexplained.time.share_of(length) >= HIGH_SHARE => {
            let share = percent(unexplained.time.pct_of(length));
            format!("No single cause stands out, but {share} of the window {}.", unexplained.predicate)
        }
        Some(stall) if stall.severity == Severity::Medium => {
            format!("No severe stall: {computing}, and the largest loss is {}.", cost(stall))
        }
        _ => format!("No significant stall was found: {computing}."),
    }
}

fn why_nothing_can_be_said(analysis: &Analysis) -> Option<&'static str> {
    if analysis.kernels.get().is_none() {
        Some(if analysis.gpus.is_empty() {
            "No GPU work was recorded in this capture, so it cannot show what is slow."
        } else if analysis.capture.get().is_some_and(Capture::has_kernels) {
            "No kernel starts in this window, so there is no data to judge."
        } else {
            "No kernels were recorded in this capture, only copies, so it cannot show what is slow."
        })
    } else if analysis.idle_is_unknown() {
        Some(
            "CUDA graphs were launched but their work was not recorded, so this capture cannot show how busy the GPU \
             was.",
        )
    } else {
        None
    }
}

/// Lost time that no rule can speak for.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct UnexplainedLoss {
    /// The mean over GPUs.
    time: Ns,
    /// Completes "So much of the window…".
    predicate: &'static str,
}

fn largest_unexplained_loss(analysis: &Analysis) -> UnexplainedLoss {
    let idle = |cause| analysis.idle.get().map_or(Ns::ZERO, |idle| idle.of(cause).total_ns);
    let loss = |total, predicate| UnexplainedLoss { time: analysis.per_gpu(total), predicate };
    let losses = [
        loss(
            unsplit_collective_time(analysis),
            "goes to collectives, which only the traces of all ranks can split into transfer and waiting",
        ),
        loss(idle(Cause::Unknown), "is idle before work whose launch was not recorded"),
        loss(
            idle(Cause::Dependency) + idle(Cause::Dispatch),
            "is idle with work already queued, behind dependencies or dispatch",
        ),
        loss(idle(Cause::Edge), "is idle before a GPU's first work or after its last"),
        loss(
            idle(Cause::LateLaunch) + idle(Cause::Sync) + idle(Cause::HostWork),
            "is idle while the host is late, for several reasons",
        ),
    ];
    losses.into_iter().max().unwrap_or_default()
}

/// Exposed collective time that is known to be neither transfer nor the wait for a certain rank, summed over GPUs.
fn unsplit_collective_time(analysis: &Analysis) -> Ns {
    let Some(collectives) = analysis.collectives.get() else { return Ns::ZERO };
    let totals = collectives.totals();
    let waiting: Ns = collectives.ranks.iter().map(|rank| rank.lateness.by_host_ns + rank.lateness.by_gpu_ns).sum();
    totals.exposed_ns - totals.exposed_transfer_ns - waiting
}
