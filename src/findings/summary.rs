//! The words that a report opens on: its first finding, or why there is none.

use super::input::RuleInput;
use super::rule::HIGH_SHARE;
use crate::report::analysis::Analysis;
use crate::report::capture::Capture;
use crate::report::finding::{Finding, LIMITS, Severity};
use crate::report::idle::Cause;
use crate::text::{duration, percent};
use crate::trace::Ns;

#[inline(never)]
pub fn summarise(input: &RuleInput, findings: &[Finding]) -> String {
    if let Some(reason) = why_nothing_can_be_said(input.analysis) {
        return reason.into();
    }
    if let Some(start_up) = input.start_up {
        let evidence = start_up.evidence();
        return format!("This capture holds only start-up: {evidence}. To see what slows serving, capture under load.");
    }
    let unexplained = largest_unexplained_loss(input.analysis, findings);
    let unexplained_share = unexplained.time.share_of(input.window.duration());
    let state = match findings.first() {
        Some(first) if first.severity == Severity::High => return headline(first, input),
        _ if unexplained_share >= HIGH_SHARE => {
            let share = percent(100.0 * unexplained_share);
            format!("No single cause stands out, but {share} of the window {}.", unexplained.predicate)
        }
        Some(_) => format!("No severe stall: {}.", computing(input)),
        None => format!("No significant stall was found: {}.", computing(input)),
    };
    let leads = |first: &Finding| first.severity == Severity::Medium || LIMITS.contains(&first.id.as_str());
    match findings.first() {
        Some(first) if leads(first) && unexplained_share < HIGH_SHARE => format!("{} {state}", headline(first, input)),
        Some(first) => format!("{state} The most to win: {}", headline(first, input)),
        None => state,
    }
}

fn headline(finding: &Finding, input: &RuleInput) -> String {
    if let Some(gain) = &finding.gain {
        return format!("{}. {gain}", finding.title);
    }
    let impact = finding.impact().unwrap_or_default();
    if impact == Ns::ZERO {
        return format!("{}.", finding.title);
    }
    let share = percent(impact.pct_of(input.unprofiled_window()));
    format!("{}. Up to {} is at stake, {share} of the window.", finding.title, duration(impact))
}

fn computing(input: &RuleInput) -> String {
    let analysis = input.analysis;
    let subject = if analysis.gpus.len() > 1 { "the GPUs compute" } else { "the GPU computes" };
    let share = percent(analysis.mean_budget().compute_ns.pct_of(input.unprofiled_window()).min(100.0));
    match input.replay {
        Some(_) => format!("without the profiler, {subject} for about {share} of the time"),
        None => format!("{subject} for {share} of the window"),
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

fn largest_unexplained_loss(analysis: &Analysis, findings: &[Finding]) -> UnexplainedLoss {
    let idle = |cause| analysis.idle.get().map_or(Ns::ZERO, |idle| idle.of(cause).total_ns);
    let loss = |total, predicate| UnexplainedLoss { time: analysis.per_gpu(total), predicate };
    let by_profiler: Ns = analysis.replay.rows(|replay| &replay.gpus).iter().map(|gpu| gpu.idle_ns).sum();
    let late_host = idle(Cause::LateLaunch) + idle(Cause::Sync) + idle(Cause::HostWork) - by_profiler;
    let explained: Ns = findings.iter().filter_map(Finding::impact).sum();
    let late_host = late_host - explained.scaled(analysis.gpus.len() as f64);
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
        loss(late_host, "is idle while the host is late, for several reasons"),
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
