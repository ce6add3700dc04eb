//! The part of a report that the page always has at hand.

use serde::{Deserialize, Serialize};

use crate::pages::Page;
use crate::pages::answer::{Stake, split_first_sentence, stake};
use crate::pages::replay::{PaceRow, paces, range_of};
use crate::report::comparison::Verdict;
use crate::report::finding::{Finding, Severity};
use crate::report::window::Window;
use crate::report::{Report, TraceInfo};
use crate::text::{counted, duration};
use crate::trace::Span;
use crate::view::Block;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub trace: TraceInfo,
    pub window: Window,
    /// Such as "4 × NVIDIA H100".
    pub hardware: Option<String>,
    /// The summary's first sentence.
    pub headline: String,
    pub rest_of_summary: String,
    /// Empty where the run was not replayed.
    pub paces: Vec<PaceView>,
    pub warnings: Vec<String>,
    /// The time budget or, without kernels, how to capture them.
    pub blocks: Vec<Block>,
    pub findings: Vec<FindingView>,
    pub comparison: Option<VerdictView>,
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
    pub impact: Option<ImpactView>,
    pub gain: Option<String>,
    pub next_limit: Option<String>,
    pub evidence: Vec<String>,
    pub recommendation: Vec<String>,
    pub place: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImpactView {
    pub time: String,
    pub share: String,
    /// What the share is of.
    pub whole: String,
}

/// The recorded and the unprofiled time of one kind of step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PaceView {
    pub title: String,
    pub recorded: String,
    pub recorded_rate: Option<String>,
    pub unprofiled: String,
    pub range: String,
    pub unprofiled_rate: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerdictView {
    pub verdict: Verdict,
    pub summary: String,
}

impl Overview {
    pub(super) fn of(report: &Report, has_events: bool) -> Self {
        let window = report.window.span.duration();
        let (headline, rest_of_summary) = split_first_sentence(&report.summary);
        let paces = report.analysis.replay.get().map(|replay| paces(replay, window)).unwrap_or_default();
        let comparison = report.comparison.as_ref();
        Self {
            trace: report.trace.clone(),
            window: report.window.clone(),
            hardware: describe_hardware(report),
            headline: headline.into(),
            rest_of_summary: rest_of_summary.into(),
            paces: paces.iter().map(PaceView::of).collect(),
            warnings: report.warnings.iter().map(ToString::to_string).collect(),
            blocks: opening_blocks(report),
            findings: report.findings.iter().map(|finding| FindingView::of(report, finding)).collect(),
            comparison: comparison
                .map(|comparison| VerdictView { verdict: comparison.verdict, summary: comparison.summary.to_string() }),
            kernel_limit: report.kernel_limit,
            advice_as_of: report.advice_as_of.as_deref().map(Into::into),
            has_events,
        }
    }
}

impl FindingView {
    fn of(report: &Report, finding: &Finding) -> Self {
        Self {
            id: finding.id.to_string(),
            severity: finding.severity,
            title: finding.title.to_string(),
            impact: stake(report, finding).map(|Stake { time, share, whole }| ImpactView {
                time,
                share,
                whole: whole.into(),
            }),
            gain: finding.gain.as_ref().map(ToString::to_string),
            next_limit: finding.next_limit.as_ref().map(ToString::to_string),
            evidence: finding.evidence.iter().map(ToString::to_string).collect(),
            recommendation: finding.recommendation.iter().map(ToString::to_string).collect(),
            place: finding.place(),
        }
    }
}

impl PaceView {
    fn of(pace: &PaceRow) -> Self {
        Self {
            title: pace.title.clone(),
            recorded: duration(pace.recorded),
            recorded_rate: pace.rate_in_words(pace.recorded),
            unprofiled: duration(pace.unprofiled.likely_ns),
            range: range_of(pace.unprofiled),
            unprofiled_rate: pace.rate_in_words(pace.unprofiled.likely_ns),
        }
    }
}

fn opening_blocks(report: &Report) -> Vec<Block> {
    if report.analysis.kernels.get().is_none()
        && let Some(capture) = report.analysis.capture.get()
    {
        return vec![Block::Heading("How to capture GPU work".into()), Block::Command(capture.command.to_string())];
    }
    Page::Budget.blocks(report).into_iter().take(1).collect()
}

fn describe_hardware(report: &Report) -> Option<String> {
    let gpus = &report.analysis.gpus;
    let first = gpus.first()?;
    Some(match &first.name {
        Some(name) if gpus.iter().all(|gpu| gpu.name == first.name) => format!("{} × {name}", gpus.len()),
        _ => counted(gpus.len() as u64, "GPU"),
    })
}
