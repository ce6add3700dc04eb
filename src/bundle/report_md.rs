//! report.md: the original tool's sections under its headings and in its order, with ours between them.

use enum_map::EnumMap;
use serde_json::Value;

use super::metric_sections as original;
use crate::pages::Page;
use crate::pages::answer::{Stake, stake};
use crate::pages::replay::{PaceRow, paces, range_of};
use crate::report::Report;
use crate::report::finding::Finding;
use crate::text::{capitalised, duration};
use crate::view::Block;
use crate::view::markdown::{Document, name, prose};

/// A page that is written as a section, with its tables cut to a number of rows.
struct PageSection {
    heading: &'static str,
    page: Page,
    most_rows: usize,
}

const BUDGET: PageSection = PageSection { heading: "Where the time goes", page: Page::Budget, most_rows: 64 };
const REPLAY: PageSection = PageSection { heading: "The run without the profiler", page: Page::Replay, most_rows: 12 };
const STEPS: PageSection = PageSection { heading: "Steps", page: Page::Steps, most_rows: 12 };
const RANGES: PageSection = PageSection { heading: "NVTX ranges", page: Page::Ranges, most_rows: 30 };
const LAST_PAGES: [PageSection; 6] = [
    PageSection { heading: "What the host was doing", page: Page::Host, most_rows: 10 },
    PageSection { heading: "Collectives: transfer and waiting", page: Page::Collectives, most_rows: 20 },
    PageSection { heading: "Launch latency", page: Page::Launches, most_rows: 5 },
    PageSection { heading: "Copies and memory", page: Page::Memory, most_rows: 10 },
    PageSection { heading: "Triage", page: Page::Triage, most_rows: 15 },
    PageSection { heading: "Capture quality", page: Page::Capture, most_rows: 15 },
];
const COMPARISON_ROWS: usize = 20;

impl PageSection {
    fn write(&self, document: &mut Document, pages: &EnumMap<Page, Vec<Block>>) {
        document.heading(self.heading);
        document.blocks(&pages[self.page], self.most_rows);
    }
}

pub fn write(report: &Report, metrics: &Value, pages: &EnumMap<Page, Vec<Block>>) -> String {
    let mut document = Document::default();
    opening(&mut document, report);
    findings(&mut document, report);
    if let Some(comparison) = &report.comparison {
        document.heading("Comparison");
        document.paragraph(&format!("**{}.** {}", capitalised(comparison.verdict.name()), prose(&comparison.summary)));
        document.blocks(&pages[Page::Compare], COMPARISON_ROWS);
    }
    BUDGET.write(&mut document, pages);
    REPLAY.write(&mut document, pages);
    STEPS.write(&mut document, pages);
    original::suspects(&mut document, metrics);
    original::collectives(&mut document, metrics);
    original::kernels(&mut document, metrics);
    original::processes(&mut document, metrics);
    original::launches_and_syncs(&mut document, metrics);
    original::idle(&mut document, metrics);
    RANGES.write(&mut document, pages);
    original::ranges_by_process(&mut document, metrics);
    for section in LAST_PAGES {
        section.write(&mut document, pages);
    }
    assumptions(&mut document, report);
    document.finish()
}

fn opening(document: &mut Document, report: &Report) {
    document.paragraph("# Nsight Systems LLM Hotspot Report");
    let mut trace = name(&report.trace.path);
    if report.trace.synthetic {
        trace += " (synthetic)";
    }
    if report.trace.partial {
        trace += " (partial)";
    }
    let facts = [
        format!("- Generated at: {}", name(&report.generated_at)),
        format!("- Trace: {trace}"),
        format!("- Tool: {}", name(&format!("{} {}", report.tool.name, report.tool.version))),
        format!("- Window: {}. {}", duration(report.window.span.duration()), prose(&report.window.reason)),
    ];
    document.paragraph(&facts.join("\n"));
    document.paragraph(&prose(&report.summary));
    if let Some(replay) = report.analysis.replay.get() {
        let paces = paces(replay, report.window.span.duration());
        document.bullets(&paces.iter().map(pace_sentence).collect::<Vec<_>>());
    }
    if !report.warnings.is_empty() {
        document.heading("Warnings");
        document.bullets(&report.warnings);
    }
}

fn pace_sentence(pace: &PaceRow) -> String {
    let rate = |period| pace.rate_in_words(period).map(|rate| format!(", {rate}")).unwrap_or_default();
    format!(
        "{}: {} as recorded{}. Without the profiler, an estimated {} ({}){}.",
        pace.title,
        duration(pace.recorded),
        rate(pace.recorded),
        duration(pace.unprofiled.likely_ns),
        range_of(pace.unprofiled),
        rate(pace.unprofiled.likely_ns)
    )
}

fn findings(document: &mut Document, report: &Report) {
    document.heading("What to do next");
    for finding in &report.findings {
        document.paragraph(&finding_item(report, finding));
    }
    if report.findings.is_empty() {
        document.paragraph(if report.analysis.kernels.is_present() {
            "No finding reaches 1% of the window."
        } else {
            "Capture again: the command is under Capture quality."
        });
    }
}

fn finding_item(report: &Report, finding: &Finding) -> String {
    let mut title = format!("- **{}**: {}", finding.severity.name(), prose(&finding.title));
    if let Some(Stake { time, share, whole }) = stake(report, finding) {
        title += &format!(" ({time}, {share} of {whole})");
    }
    let nested = |sentence: &str| format!("    - {}", prose(sentence));
    let mut lines = vec![title];
    lines.extend(finding.gain.iter().chain(&finding.next_limit).map(|sentence| format!("  - {}", prose(sentence))));
    lines.push("  - Evidence".into());
    lines.extend(finding.evidence.iter().map(|sentence| nested(sentence)));
    lines.push("  - Recommendation".into());
    lines.extend(finding.recommendation.iter().map(|sentence| nested(sentence)));
    lines.join("\n")
}

fn assumptions(document: &mut Document, report: &Report) {
    let origin = match &report.advice_as_of {
        Some(month) => format!("Engine flags are those of {month}; check them against your release."),
        None => "The figures are nsys-llm-explainer's own.".into(),
    };
    let impact = if report.analysis.replay.is_present() {
        "A finding's impact is the time that its fix saves when the run is replayed without the profiler."
    } else {
        "A finding's impact is the most exposed time that fixing it could recover, as the mean over GPUs."
    };
    document.heading("Derivation & assumptions");
    document.bullets(&[
        "Wall times are unions of intervals on one GPU; a total of durations can exceed them, since kernels overlap.",
        "Kernels are joined to launches by process and correlation id, and belong to the ranges around the launch.",
        "A collective's transfer is its shortest kernel on any rank; the rest is waiting.",
        impact,
        origin.as_str(),
    ]);
}
