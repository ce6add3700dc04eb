//! The words around a report's answer, which the page and the files of a bundle share.

use crate::report::Report;
use crate::report::comparison::{Comparison, Verdict};
use crate::report::finding::Finding;
use crate::text::{capitalised, counted, duration, percent};

/// What a finding is worth.
pub struct Stake {
    /// "saves about 1.2 ms of 8.0 ms" or, where no fix was replayed, "up to 1.2 ms".
    pub time: String,
    pub share: String,
    /// What the share is of.
    pub whole: &'static str,
}

pub fn stake(report: &Report, finding: &Finding) -> Option<Stake> {
    let impact = finding.impact()?;
    let run = report.analysis.unprofiled_window(report.window.span);
    Some(Stake {
        time: match finding.gain {
            Some(_) => format!("saves about {} of {}", duration(impact), duration(run)),
            None => format!("up to {}", duration(impact)),
        },
        share: percent(impact.pct_of(run)),
        whole: if report.analysis.replay.is_present() { "the unprofiled run" } else { "the window" },
    })
}

pub fn verdict_title(comparison: &Comparison) -> String {
    if comparison.verdict == Verdict::Inconclusive && comparison.is_trade() {
        "A trade-off".into()
    } else {
        capitalised(comparison.verdict.name())
    }
}

/// Such as "4 × NVIDIA H100".
pub fn hardware(report: &Report) -> Option<String> {
    let gpus = &report.analysis.gpus;
    let first = gpus.first()?;
    Some(match &first.name {
        Some(name) if gpus.iter().all(|gpu| gpu.name == first.name) => format!("{} × {name}", gpus.len()),
        _ => counted(gpus.len() as u64, "GPU"),
    })
}

/// What a reader must know about the trace as a whole, in a sentence each.
pub fn notices(report: &Report) -> Vec<&'static str> {
    let mut notices = Vec::new();
    if report.trace.redacted {
        notices.push("This report is redacted: names of kernels, ranges and files are placeholders.");
    }
    if report.trace.synthetic {
        notices.push("The trace is synthetic: a simulator wrote it.");
    }
    if report.trace.partial {
        notices.push("The trace is partial: events are missing.");
    }
    notices
}

/// The first sentence, and the rest. A full stop inside a name ends no sentence.
pub fn split_first_sentence(text: &str) -> (&str, &str) {
    let is_outside_names = |at: &usize| text[..*at].matches('`').count().is_multiple_of(2);
    match text.match_indices(". ").map(|(at, _)| at).find(is_outside_names) {
        Some(stop) => (&text[..=stop], text[stop + 1..].trim_start()),
        None => (text, ""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::section::Section;
    use crate::sample::Simulation;
    use crate::testing::simulate;
    use crate::trace::{Ns, span};

    #[test]
    fn a_headline_ends_at_its_first_full_stop_outside_a_name() {
        assert_eq!(split_first_sentence("In `a. b` for 1.5 ms. Then. More."), ("In `a. b` for 1.5 ms.", "Then. More."));
        assert_eq!(split_first_sentence("One sentence."), ("One sentence.", ""));
    }

    #[test]
    fn a_stake_is_of_the_unprofiled_run_and_an_old_report_keeps_its_words() {
        let mut report = simulate(&Simulation::sample());
        let mut finding = Finding { impact_ms: Some(2.0), gain: Some("Faster.".into()), ..report.findings[0].clone() };
        report.window.span = span(0, 10_000_000);
        let Section::Present(replay) = &mut report.analysis.replay else { panic!("no replay") };
        replay.window.likely_ns = Ns::from_ms(8);
        let words = |stake: Stake| format!("{}, {} of {}", stake.time, stake.share, stake.whole);
        assert_eq!(
            words(stake(&report, &finding).unwrap()),
            "saves about 2.00 ms of 8.00 ms, 25.0% of the unprofiled run"
        );
        finding.gain = None;
        report.analysis.replay = Section::default();
        assert_eq!(words(stake(&report, &finding).unwrap()), "up to 2.00 ms, 20.0% of the window");
    }
}
