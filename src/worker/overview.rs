//! The part of a report that the page always has at hand.

use enum_map::EnumMap;
use serde::{Deserialize, Serialize};

use crate::pages::Page;
use crate::pages::answer::{Stake, hardware, split_first_sentence, stake, verdict_title};
use crate::pages::replay::{PaceRow, paces, range_of};
use crate::report::comparison::Verdict;
use crate::report::finding::{Finding, Severity};
use crate::report::setup::RunSetup;
use crate::report::window::Window;
use crate::report::{Report, TraceInfo};
use crate::text::duration;
use crate::trace::{Span, TraceFormat};
use crate::view::{Block, Unavailable};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub trace: TraceInfo,
    /// That of the first file.
    pub format: Option<TraceFormat>,
    pub window: Window,
    /// Such as "4 × NVIDIA H100".
    pub hardware: Option<String>,
    pub setup: RunSetup,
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
    empty_pages: Vec<EmptyPage>,
}

/// A page that could only say why it has nothing to show.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct EmptyPage {
    page: Page,
    absence: Unavailable,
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
    pub title: String,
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
            format: report.analysis.capture.rows(|capture| &capture.files).first().map(|file| file.format),
            window: report.window.clone(),
            hardware: hardware(report),
            setup: report.analysis.setup.get().cloned().unwrap_or_default(),
            headline: headline.into(),
            rest_of_summary: rest_of_summary.into(),
            paces: paces.iter().map(PaceView::of).collect(),
            warnings: report.warnings.iter().map(ToString::to_string).collect(),
            blocks: opening_blocks(report),
            findings: report.findings.iter().map(|finding| FindingView::of(report, finding)).collect(),
            comparison: comparison.map(|comparison| VerdictView {
                verdict: comparison.verdict,
                title: verdict_title(comparison),
                summary: comparison.summary.to_string(),
            }),
            kernel_limit: report.kernel_limit,
            advice_as_of: report.advice_as_of.as_deref().map(Into::into),
            has_events,
            empty_pages: EnumMap::from_fn(|page| EmptyPage::of(page, report)).into_values().flatten().collect(),
        }
    }

    pub fn absence_of(&self, page: Page) -> Option<Unavailable> {
        self.empty_pages.iter().find(|empty| empty.page == page).map(|empty| empty.absence.clone())
    }
}

impl EmptyPage {
    fn of(page: Page, report: &Report) -> Option<Self> {
        let mut first_absence = None;
        for block in page.blocks(report) {
            match block {
                Block::Absent(absence) => first_absence = first_absence.or(Some(absence)),
                Block::Heading(_) | Block::Text(_) => {}
                Block::Table(table) if table.rows.is_empty() => {}
                _ => return None,
            }
        }
        Some(Self { page, absence: first_absence? })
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
        if capture.has_kernels() {
            let reason = "No kernel ran in this window, though the capture has some.".into();
            let remedy = Some("Choose another window, or select a busier range on the timeline.".into());
            return vec![Block::Absent(Unavailable { reason, remedy })];
        }
        return vec![Block::Heading("How to capture GPU work".into()), Block::Command(capture.command.to_string())];
    }
    Page::Budget.blocks(report).into_iter().take(1).collect()
}
