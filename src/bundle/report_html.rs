//! report.html: the answer, the findings with their pictures, and the key charts, in one file that runs nothing and
//! loads nothing.

use enum_map::EnumMap;

use super::finding::{ADVICE, EVIDENCE};
use super::strip::{self, CaptionedStrip};
use crate::pages::Page;
use crate::pages::answer::{hardware, notices, split_first_sentence, stake, verdict_title};
use crate::pages::replay::{paces, range_of};
use crate::report::Report;
use crate::report::finding::Finding;
use crate::text::{duration, quoted};
use crate::view::html::{self, bullets, paragraph, prose};
use crate::view::svg::{Drawing, escape};
use crate::view::theme::{self, Palette};
use crate::view::{Bars, Block, Plot, table};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
const STYLE: &str = include_str!("report_html.css");

const MOST_ROWS: usize = 12;

/// The part of a page that is worth sending: its first charts and tables.
struct Excerpt {
    page: Page,
    charts: usize,
    tables: usize,
    /// Of each switch.
    views: usize,
    /// Whether its notes come along, because they qualify its charts.
    has_notes: bool,
}

const COMPARISON: Excerpt = Excerpt { page: Page::Compare, charts: 5, tables: 4, views: 1, has_notes: true };
const BUDGET: Excerpt = Excerpt { page: Page::Budget, charts: 1, tables: 0, views: 1, has_notes: false };
const DETAILS: [Excerpt; 7] = [
    Excerpt { page: Page::Steps, charts: 2, tables: 1, views: 1, has_notes: true },
    Excerpt { page: Page::Replay, charts: 1, tables: 0, views: 1, has_notes: false },
    Excerpt { page: Page::Kernels, charts: 1, tables: 0, views: 1, has_notes: false },
    Excerpt { page: Page::Layers, charts: 2, tables: 0, views: 2, has_notes: false },
    Excerpt { page: Page::Roofline, charts: 1, tables: 1, views: 1, has_notes: true },
    Excerpt { page: Page::Operators, charts: 1, tables: 0, views: 1, has_notes: false },
    Excerpt { page: Page::Collectives, charts: 1, tables: 0, views: 1, has_notes: true },
];

impl Excerpt {
    /// A page without data gives nothing, not even its notes.
    fn write(&self, pages: &EnumMap<Page, Vec<Block>>) -> String {
        let (mut charts, mut tables) = (self.charts, self.tables);
        let mut written = String::new();
        for block in pages[self.page].iter().flat_map(|block| with_named_charts(block, self.views)) {
            let room = match block {
                Block::Bars(_) | Block::Plot(_) => &mut charts,
                Block::Table(_) => &mut tables,
                Block::Text(_) if self.has_notes => {
                    written += &html::block(&block, MOST_ROWS);
                    continue;
                }
                _ => continue,
            };
            let shown = if *room > 0 { html::block(&block, MOST_ROWS) } else { continue };
            *room -= usize::from(!shown.is_empty());
            written += &shown;
        }
        if charts == self.charts && tables == self.tables { String::new() } else { written }
    }
}

/// A file has no switch, so alternatives follow each other, and a chart's title says which one it is.
fn with_named_charts(block: &Block, most_views: usize) -> Vec<Block> {
    let Block::Choice(options) = block else { return vec![block.clone()] };
    let mut blocks = Vec::new();
    for option in options.iter().take(most_views) {
        for mut block in option.blocks.iter().cloned() {
            if let Block::Bars(Bars { title, .. }) | Block::Plot(Plot { title, .. }) = &mut block
                && !title.starts_with(&option.name)
            {
                *title += &format!(": {}", option.name.to_lowercase());
            }
            blocks.push(block);
        }
    }
    blocks
}

pub fn write(report: &Report, pages: &EnumMap<Page, Vec<Block>>) -> String {
    let mut body = opening(report) + &BUDGET.write(pages);
    if report.comparison.is_some() {
        body += &section("Against the baseline", &COMPARISON.write(pages));
    }
    let cards: String =
        report.findings.iter().enumerate().map(|(index, found)| finding(report, found, index)).collect();
    body += &section("What to do next", &cards);
    body += &section("The run in charts", &DETAILS.iter().map(|excerpt| excerpt.write(pages)).collect::<String>());
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Stallscope: {}</title>
<style>
{}{STYLE}</style>
</head>
<body>
<main>
{body}{}</main>
</body>
</html>
"#,
        escape(&report.trace.path),
        theme::variables(),
        closing(report)
    )
}

fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("<h2>{title}</h2>\n{body}") }
}

fn opening(report: &Report) -> String {
    let mut facts = vec!["Stallscope report".to_owned(), quoted(&report.trace.path)];
    facts.extend(hardware(report));
    facts.push(format!("a window of {}", duration(report.window.span.duration())));
    let (headline, rest) = split_first_sentence(&report.summary);
    let mut html = format!(
        "<header>\n{}<h1>{}</h1>\n{}{}</header>\n",
        paragraph("facts", &facts.join(" · ")),
        prose(headline),
        paragraph("lead", rest),
        paragraph("about", &notices(report).join(" "))
    );
    if let Some(comparison) = &report.comparison {
        html += &format!(
            "<section class=\"card verdict {}\">\n<h3>Against the baseline: <em>{}</em></h3>\n{}</section>\n",
            comparison.verdict.name(),
            verdict_title(comparison).to_lowercase(),
            paragraph("lead", &comparison.summary)
        );
    }
    if !report.warnings.is_empty() {
        html += &format!("<aside class=\"card warnings\">\n{}</aside>\n", bullets(&report.warnings));
    }
    html + &pace(report).unwrap_or_default()
}

fn pace(report: &Report) -> Option<String> {
    let rows = paces(report.analysis.replay.get()?, report.window.span.duration());
    let about = "A profiler slows the host. The time without it is an estimate, and the findings rest on that.";
    let times = table("How long it takes", about, rows)
        .column("", |row| row.title.clone())
        .column("Recorded", |row| row.recorded)
        .column("Without the profiler", |row| row.unprofiled.likely_ns)
        .column("Range", |row| range_of(row.unprofiled))
        .column("Tokens/s recorded", |row| row.rate(row.recorded))
        .column("Tokens/s without it", |row| row.rate(row.unprofiled.likely_ns));
    Some(html::block(&times.block(), MOST_ROWS))
}

fn finding(report: &Report, finding: &Finding, index: usize) -> String {
    let severity = finding.severity.name();
    let impact = stake(report, finding).map(|stake| {
        format!("<div class=\"impact\"><strong>{}</strong>{}</div>", escape(&stake.share), escape(&stake.time))
    });
    let gain = finding.gain.as_ref().map(|gain| {
        let next_limit = prose(finding.next_limit.as_deref().unwrap_or_default());
        format!("<p class=\"gain\"><strong>{}</strong> {next_limit}</p>\n", prose(gain))
    });
    let picture = strip::of_finding(report, index).map(|CaptionedStrip { strip, caption }| {
        let mut drawing = Drawing::new(Palette::Themed);
        strip.draw(&mut drawing);
        let svg = drawing.element("The finding's place on the timeline");
        format!("<figure>{svg}<figcaption>{}</figcaption></figure>\n", escape(&caption))
    });
    format!(
        "<article class=\"card finding {severity}\">\n\
         <header><h3>{}. {} <span class=\"severity\">{severity}</span></h3>{}</header>\n{}{}\
         <div class=\"halves\">\n<div><h4>{EVIDENCE}</h4>\n{}</div>\n<div><h4>{ADVICE}</h4>\n{}</div>\n</div>\n\
         </article>\n",
        index + 1,
        prose(&finding.title),
        impact.unwrap_or_default(),
        gain.unwrap_or_default(),
        picture.unwrap_or_default(),
        bullets(&finding.evidence),
        bullets(&finding.recommendation)
    )
}

fn closing(report: &Report) -> String {
    let day = report.generated_at.split('T').next().unwrap_or_default();
    let mut sentences = vec![format!("Made on {day} by {} {}.", report.tool.name, report.tool.version)];
    if let Some(month) = report.advice_as_of.as_ref()
        && report.trace.engine.is_some()
    {
        sentences.push(format!("Engine flags are those of {month}; check them against your release."));
    }
    sentences.push("For every table, open the bundle's `report.json` in Stallscope.".into());
    let window = paragraph("about", &report.window.reason);
    format!("<footer>\n{window}{}</footer>\n", paragraph("about", &sentences.join(" ")))
}
