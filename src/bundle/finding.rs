//! One finding by itself, to paste into a message or to save as a picture.

use std::borrow::Cow;

use super::redact::redacted;
use super::strip::{self, CaptionedStrip};
use crate::error::Error;
use crate::pages::answer::{Stake, hardware, notices, stake};
use crate::report::Report;
use crate::report::finding::Finding;
use crate::text::{capitalised, quoted};
use crate::view::markdown::{Document, escape, prose};
use crate::view::svg::{Drawing, Pen, SvgSpot};
use crate::view::theme::Palette;

pub const EVIDENCE: &str = "Evidence";
pub const ADVICE: &str = "What to change";

const BODY: Pen = Pen { size_px: 13.0, colour: "ink", ..Pen::NOTE };
const STRONG: Pen = Pen { is_bold: true, ..BODY };
const TITLE: Pen = Pen { size_px: 18.0, ..STRONG };
const GAP_PX: f64 = 12.0;

/// `index` counts the report's findings from 0.
pub fn markdown(report: &Report, index: usize, redact: bool) -> Result<String, Error> {
    let report = as_shared(report, redact)?;
    let mut document = Document::default();
    write(&mut document, &report, at(&report, index)?, "");
    document.paragraph(&prose(&origin(&report)));
    Ok(document.finish())
}

/// An SVG file with the finding's words and, if the report has it, its place on the timeline.
pub fn picture(report: &Report, index: usize, redact: bool) -> Result<String, Error> {
    let report = as_shared(report, redact)?;
    let finding = at(&report, index)?;
    let mut drawing = Drawing::new(Palette::Light);
    drawing.paragraph(0.0, &finding.title, TITLE);
    drawing.paragraph(0.0, &weight(&report, finding), Pen { colour: finding.severity.name(), ..STRONG });
    for sentence in finding.gain.iter().chain(&finding.next_limit) {
        drawing.paragraph(0.0, sentence, BODY);
    }
    if let Some(CaptionedStrip { strip, caption }) = strip::of_finding(&report, index) {
        drawing.bottom += GAP_PX;
        strip.draw(&mut drawing);
        drawing.paragraph(0.0, &caption, Pen::NOTE);
    }
    draw_list(&mut drawing, EVIDENCE, finding.evidence.iter().map(|line| line.as_str()).collect());
    draw_list(&mut drawing, ADVICE, finding.recommendation.iter().map(|line| line.as_str()).collect());
    drawing.bottom += GAP_PX;
    drawing.paragraph(0.0, &origin(&report), Pen::NOTE);
    Ok(drawing.file(&finding.title.replace('`', "")))
}

fn draw_list(drawing: &mut Drawing, title: &str, sentences: Vec<&str>) {
    if sentences.is_empty() {
        return;
    }
    drawing.bottom += GAP_PX;
    drawing.paragraph(0.0, title, STRONG);
    for sentence in sentences {
        drawing.text(SvgSpot { x: 0.0, y: drawing.bottom + BODY.line_px() / 2.0 }, "•", BODY);
        drawing.paragraph(GAP_PX, sentence, BODY);
    }
}

fn as_shared(report: &Report, redact: bool) -> Result<Cow<'_, Report>, Error> {
    Ok(if redact { Cow::Owned(redacted(report)?) } else { Cow::Borrowed(report) })
}

fn at(report: &Report, index: usize) -> Result<&Finding, Error> {
    report.findings.get(index).ok_or_else(|| Error::new("The report no longer has that finding."))
}

/// `number` goes before the title.
pub(super) fn write(document: &mut Document, report: &Report, finding: &Finding, number: &str) {
    document.paragraph(&format!("### {number}{}", prose(&finding.title)));
    let mut sentences = vec![format!("**{}**", escape(&weight(report, finding)))];
    sentences.extend(finding.gain.iter().chain(&finding.next_limit).map(|sentence| prose(sentence)));
    document.paragraph(&sentences.join(" "));
    if !finding.evidence.is_empty() {
        document.paragraph(&format!("{EVIDENCE}:"));
        document.bullets(&finding.evidence);
    }
    if !finding.recommendation.is_empty() {
        document.paragraph(&format!("{ADVICE}:"));
        document.bullets(&finding.recommendation);
    }
}

/// Such as "High: saves about 2.00 ms of 8.00 ms, 25.0% of the unprofiled run."
fn weight(report: &Report, finding: &Finding) -> String {
    let severity = capitalised(finding.severity.name());
    match stake(report, finding) {
        Some(Stake { time, share, whole }) => format!("{severity}: {time}, {share} of {whole}."),
        None => format!("{severity}."),
    }
}

fn origin(report: &Report) -> String {
    let on_hardware = hardware(report).map(|hardware| format!(", on {hardware}")).unwrap_or_default();
    let mut sentences = vec![format!("Found by Stallscope in {}{on_hardware}.", quoted(&report.trace.path))];
    sentences.extend(notices(report).into_iter().map(String::from));
    sentences.join(" ")
}
