//! The one sentence that a report opens on.

use super::HIGH;
use crate::report::analysis::Analysis;
use crate::report::finding::{Finding, HOT_KERNEL, Severity};
use crate::report::idle::Cause;
use crate::report::window::Window;
use crate::text::{duration, percent};
use crate::trace::Ns;

pub fn summarise(analysis: &Analysis, window: &Window, findings: &[Finding]) -> String {
    let length = window.span.duration();
    if analysis.kernels.get().is_none() {
        let has_kernels = analysis.capture.get().is_some_and(|capture| capture.has_kernels());
        return match (analysis.gpus.is_empty(), has_kernels) {
            (true, _) => "No GPU work was recorded in this capture, so it cannot show what is slow.",
            (false, false) => "No kernels were recorded in this capture, only copies, so it cannot show what is slow.",
            (false, true) => "No kernel starts in this window, so there is no data to judge.",
        }
        .into();
    }
    if analysis.idle_is_unknown() {
        return "CUDA graphs were launched but their work was not recorded, so this capture cannot show how busy the GPU was.".into();
    }
    let computing = format!(
        "{} for {} of the window",
        if analysis.gpus.len() > 1 { "the GPUs compute" } else { "the GPU computes" },
        percent(analysis.mean_budget().compute_ns.pct_of(length))
    );
    let stall = findings.iter().find(|finding| finding.id != HOT_KERNEL);
    let cost = |finding: &Finding| {
        let impact = finding.impact().unwrap_or_default();
        format!("up to {} ({} of the window)", duration(impact), percent(impact.pct_of(length)))
    };
    let (unexplained, why) = unexplained(analysis);
    match stall {
        Some(stall) if stall.severity == Severity::High => format!("{}, at a cost of {}.", stall.title, cost(stall)),
        _ if unexplained.share_of(length) >= HIGH => {
            format!("No single cause stands out, but {} of the window {why}.", percent(unexplained.pct_of(length)))
        }
        Some(stall) if stall.severity == Severity::Medium => {
            format!("No severe stall: {computing}, and the largest loss is {}.", cost(stall))
        }
        _ => format!("No significant stall was found: {computing}."),
    }
}

/// The largest loss that no rule can speak for, as the mean over GPUs.
fn unexplained(analysis: &Analysis) -> (Ns, &'static str) {
    let idle = |cause| analysis.idle.get().map_or(Ns::ZERO, |idle| idle.of(cause).total_ns);
    let collectives = analysis.collectives.get().map_or(Ns::ZERO, |collectives| {
        let by_ranks: Ns =
            collectives.ranks.iter().map(|rank| rank.lateness.by_host_ns + rank.lateness.by_gpu_ns).sum();
        collectives.totals().exposed_ns - collectives.totals().exposed_transfer_ns - by_ranks
    });
    let parts = [
        (collectives, "goes to collectives, which only the traces of all ranks can split into transfer and waiting"),
        (idle(Cause::Unknown), "is idle before work whose launch was not recorded"),
        (
            idle(Cause::Dependency) + idle(Cause::Dispatch),
            "is idle with work already queued, behind dependencies or dispatch",
        ),
        (idle(Cause::Edge), "is idle before a GPU's first work or after its last"),
        (
            idle(Cause::LateLaunch) + idle(Cause::Sync) + idle(Cause::HostWork),
            "is idle while the host is late, for several reasons",
        ),
    ];
    parts.into_iter().max().map(|(total, why)| (analysis.per_gpu(total), why)).unwrap_or_default()
}
