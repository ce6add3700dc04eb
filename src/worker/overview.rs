//! The part of a report that the page always has at hand.

use serde::{Deserialize, Serialize};

use crate::pages::Page;
use crate::report::comparison::Verdict;
use crate::report::finding::Severity;
use crate::report::window::Window;
use crate::report::{Report, TraceInfo};
use crate::text::{counted, duration, percent};
use crate::trace::Span;
use crate::view::Block;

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
            id: finding.id.to_string(),
            severity: finding.severity,
            title: finding.title.to_string(),
            impact: finding.impact().map(|impact| (duration(impact), percent(impact.pct_of(window)))),
            evidence: finding.evidence.iter().map(|text| text.as_str().into()).collect(),
            recommendation: finding.recommendation.iter().map(|text| text.as_str().into()).collect(),
            place: finding.place(),
        });
        let blocks = match analysis.capture.get().filter(|_| analysis.kernels.get().is_none()) {
            Some(capture) => {
                vec![Block::Heading("How to capture GPU work".into()), Block::Command(capture.command.to_string())]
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
            summary: report.summary.to_string(),
            warnings: report.warnings.iter().map(|text| text.as_str().into()).collect(),
            blocks,
            findings: findings.collect(),
            verdict: report.comparison.as_ref().map(|comparison| (comparison.verdict, comparison.summary.to_string())),
            kernel_limit: report.kernel_limit,
            advice_as_of: report.advice_as_of.as_deref().map(Into::into),
            has_events,
        }
    }
}
