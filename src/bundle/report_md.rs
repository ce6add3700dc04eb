//! report.md: the answer, the findings, and then the tables behind them, topic by topic.

use enum_map::EnumMap;
use serde_json::Value;

use super::{finding, metric_sections as summaries};
use crate::pages::Page;
use crate::pages::answer::{hardware, notices, split_first_sentence, verdict_title};
use crate::pages::replay::{PaceRow, paces, range_of};
use crate::report::Report;
use crate::text::duration;
use crate::view::Block;
use crate::view::markdown::{Document, escape, name, prose};

const FEW_ROWS: usize = 5;
const SOME_ROWS: usize = 12;
const MANY_ROWS: usize = 30;
/// For tables with a row for each GPU.
const GPU_ROWS: usize = 64;

pub fn write(report: &Report, metrics: &Value, pages: &EnumMap<Page, Vec<Block>>) -> String {
    let mut document = Document::default();
    opening(&mut document, report);
    findings(&mut document, report);
    if report.comparison.is_some() {
        document.heading("Comparison");
        document.blocks(&pages[Page::Compare], MANY_ROWS);
    }

    document.heading("Where the time goes");
    document.blocks(&pages[Page::Budget], GPU_ROWS);
    document.blocks(&[summaries::suspects(metrics)], FEW_ROWS);

    document.heading("The run without the profiler");
    document.blocks(&pages[Page::Replay], SOME_ROWS);

    document.heading("Steps");
    document.blocks(&pages[Page::Steps], SOME_ROWS);

    document.heading("Kernels");
    document.blocks(&summaries::kernels(report, metrics), MANY_ROWS);
    document.blocks(&pages[Page::Triage], SOME_ROWS);
    if report.analysis.operators.is_present() {
        document.blocks(&pages[Page::Operators], SOME_ROWS);
    }

    document.heading("Layers and roofline");
    document.blocks(&pages[Page::Layers], MANY_ROWS);
    document.blocks(&pages[Page::Roofline], SOME_ROWS);

    document.heading("The host");
    document.blocks(&summaries::idle(metrics), SOME_ROWS);
    document.blocks(&summaries::launches_and_syncs(metrics), SOME_ROWS);
    document.blocks(&pages[Page::Launches], FEW_ROWS);

    document.heading("The host's code in idle time");
    document.blocks(&pages[Page::Host], SOME_ROWS);

    document.heading("NVTX ranges");
    document.blocks(&pages[Page::Ranges], SOME_ROWS);

    document.heading("Collectives and copies");
    document.blocks(&pages[Page::Collectives], SOME_ROWS);
    if report.analysis.collectives.is_present() {
        document.blocks(&summaries::collectives(metrics), SOME_ROWS);
    }
    document.blocks(&pages[Page::Memory], SOME_ROWS);

    document.heading("Per-process breakdown");
    document.blocks(&summaries::processes(metrics), MANY_ROWS);

    document.heading("Capture quality");
    document.blocks(&pages[Page::Capture], MANY_ROWS);
    assumptions(&mut document, report);
    document.finish()
}

fn opening(document: &mut Document, report: &Report) {
    document.paragraph(&format!("# Stallscope report on {}", name(&report.trace.path)));
    let (headline, rest) = split_first_sentence(&report.summary);
    document.paragraph(format!("**{}** {}", prose(headline), prose(rest)).trim_end());
    if let Some(comparison) = &report.comparison {
        let verdict = verdict_title(comparison);
        document.paragraph(&format!(
            "**Against the baseline: {}.** {}",
            verdict.to_lowercase(),
            prose(&comparison.summary)
        ));
    }
    let mut facts = Vec::new();
    if let Some(replay) = report.analysis.replay.get() {
        facts.extend(paces(replay, report.window.span.duration()).iter().map(|pace| prose(&pace_sentence(pace))));
    }
    facts.extend(hardware(report).map(|hardware| format!("Hardware: {}", escape(&hardware))));
    facts.push(format!("Window: {}. {}", duration(report.window.span.duration()), prose(&report.window.reason)));
    facts.extend(notices(report).into_iter().map(String::from));
    let tool = name(&format!("{} {}", report.tool.name, report.tool.version));
    facts.push(format!("Generated at {} by {tool}", name(&report.generated_at)));
    document.paragraph(&format!("- {}", facts.join("\n- ")));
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
    for (listed, rank) in report.findings.iter().zip(1..) {
        finding::write(document, report, listed, &format!("{rank}. "));
    }
    if report.findings.is_empty() {
        document.paragraph(if report.analysis.kernels.is_present() {
            "No finding reaches 1% of the window."
        } else {
            "Capture again: the command is under Capture quality."
        });
    }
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
