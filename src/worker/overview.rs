//! The part of a report that the page always has at hand.

use serde::{Deserialize, Serialize};

use crate::analysis::window::Window;
use crate::compare::Verdict;
use crate::findings::Severity;
use crate::report::pages::Page;
use crate::report::view::Block;
use crate::report::{Report, TraceInfo};
use crate::text::{counted, duration, percent};
use crate::trace::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub trace: TraceInfo,
    pub window: Window,
    pub hardware: Option<String>,
    pub summary: String,
    pub warnings: Vec<String>,
    /// The time budget or, without kernels, how to capture them.
    pub blocks: Vec<Block>,
    pub findings: Vec<FindingView>,
    pub verdict: Option<(Verdict, String)>,
    pub kernel_limit: usize,
    pub advice_as_of: Option<String>,
    /// False for a saved report.
    pub has_events: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingView {
    pub id: String,
    pub severity: Severity,
    pub title: String,
    /// As a time, and as a share of the window.
    pub impact: Option<(String, String)>,
    pub evidence: Vec<String>,
    pub recommendation: Vec<String>,
    pub place: Option<Span>,
}

impl Overview {
    pub(super) fn of(report: &Report, has_events: bool) -> Self {
        let (analysis, window) = (&report.analysis, report.window.span.duration());
        let findings = report.findings.iter().map(|finding| FindingView {
            id: finding.id.clone(),
            severity: finding.severity,
            title: finding.title.clone(),
            impact: finding.impact().map(|impact| (duration(impact), percent(impact.pct_of(window)))),
            evidence: finding.evidence.clone(),
            recommendation: finding.recommendation.clone(),
            place: finding.place(),
        });
        let blocks = match analysis.capture.get().filter(|_| analysis.kernels.get().is_none()) {
            Some(capture) => {
                vec![Block::Heading("How to capture GPU work".into()), Block::Command(capture.command.clone())]
            }
            None => Page::Budget.blocks(report).into_iter().take(1).collect(),
        };
        let hardware = analysis.gpus.first().map(|first| match &first.name {
            Some(name) if analysis.gpus.iter().all(|gpu| gpu.name == first.name) => {
                format!("{} × {name}", analysis.gpus.len())
            }
            _ => counted(analysis.gpus.len() as u64, "GPU"),
        });
        Self {
            trace: report.trace.clone(),
            window: report.window.clone(),
            hardware,
            summary: report.summary.clone(),
            warnings: report.warnings.clone(),
            blocks,
            findings: findings.collect(),
            verdict: report.comparison.as_ref().map(|comparison| (comparison.verdict, comparison.summary.clone())),
            kernel_limit: report.kernel_limit,
            advice_as_of: report.advice_as_of.clone(),
            has_events,
        }
    }
}
