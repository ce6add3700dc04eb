//! Replaces the names in a report with placeholders, for sharing outside a company.
//!
//! A first pass replaces every field that is a name, and remembers how a sentence would quote it. A second pass
//! rewrites the quotes in sentences, so that a finding and a table call one kernel by one placeholder.
//!
//! A placeholder is a hash of the name, so it is the same in every report and redacted runs can still be compared.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::error::Error;
use crate::knowledge::kernel_names::{comparison_key, short_name};
use crate::knowledge::{labels, public_names};
use crate::report::Report;
use crate::report::ranges::UNMAPPED;
use crate::report::visit::{TextKind, TextVisitor, VisitText};
use crate::text::{pieces, quoted};
use crate::trace::Route;

pub fn redacted(report: &Report) -> Result<Report, Error> {
    let mut report = report.clone();
    if report.trace.redacted {
        return Ok(report);
    }
    if report.is_imported() {
        return Err(Error::new(
            "Names in a report of nsys-llm-explainer cannot be redacted safely, as its text does not mark them. \
             Drop the trace itself.",
        ));
    }
    let mut names = NameHider::default();
    report.visit_text(&mut names);
    report.visit_text(&mut QuoteHider { placeholders: names.placeholders });
    report.trace.redacted = true;
    Ok(report)
}

#[derive(Default)]
struct NameHider {
    /// The placeholder for each way in which a sentence may quote a name. Where two names share one, the first has it.
    placeholders: BTreeMap<String, String>,
}

impl TextVisitor for NameHider {
    fn text(&mut self, kind: TextKind, name: &mut String) {
        let hidden = match kind {
            TextKind::Kernel => placeholder("kernel", &comparison_key(name)),
            TextKind::Range => placeholder("range", name),
            TextKind::Call if public_names::is_system_call(name) => return,
            TextKind::Call => placeholder("call", name),
            TextKind::Phase => placeholder("phase", name),
            TextKind::File => placeholder("file", name),
            TextKind::SourceLine => placeholder("source", name),
            TextKind::Diagnostic => placeholder("diagnostic", name),
            TextKind::Vendor | TextKind::Sentence | TextKind::OwnWords => return,
        };
        if is_public(name) {
            return;
        }
        for form in [name.as_str(), &short_name(name), &labels::grouped(name), labels::short_frame(name)] {
            self.placeholders.entry(quoted(form)).or_insert_with(|| hidden.clone());
        }
        *name = hidden;
    }

    fn foreign_json(&mut self, json: &mut Value) {
        *json = json!({});
    }
}

struct QuoteHider {
    placeholders: BTreeMap<String, String>,
}

impl QuoteHider {
    /// A quoted name that no field holds is hidden too, unless it is one of our own flags.
    fn hide(&self, name: &str) -> String {
        let quote = format!("`{name}`");
        match self.placeholders.get(&quote) {
            Some(hidden) => quoted(hidden),
            None if public_names::is_our_quote(name) || is_public(name) => quote,
            None => quoted(&placeholder("name", name)),
        }
    }
}

impl TextVisitor for QuoteHider {
    fn text(&mut self, kind: TextKind, text: &mut String) {
        if kind == TextKind::Sentence {
            *text = pieces(text)
                .map(|piece| if piece.is_quoted { self.hide(piece.text) } else { piece.text.into() })
                .collect();
        }
    }

    fn foreign_json(&mut self, _: &mut Value) {}
}

/// Hashes with FNV-1a, which unlike the standard hasher is the same in every release.
fn placeholder(prefix: &str, name: &str) -> String {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    /// Ten hexadecimal digits.
    const KEPT_BITS: u32 = 40;
    let hash = name.bytes().fold(OFFSET_BASIS, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(PRIME));
    format!("{prefix}_{:010x}", hash >> (u64::BITS - KEPT_BITS))
}

/// Whether a name is one of our own words or a vendor's, and so tells nothing about the user's code.
fn is_public(name: &str) -> bool {
    const PHASES: [&str; 5] = ["prefill", "decode", "mixed", "sampling", UNMAPPED];
    PHASES.contains(&name) || Route::is_name(name) || public_names::is_api_call(name)
}
