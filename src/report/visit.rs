//! Visits every piece of text in a report, so that redaction cannot miss one.
//!
//! `VisitText` is not implemented for `String` or `serde_json::Value`, and `visit_fields!` must name every field of a
//! struct. A new field therefore compiles only once it is visited, and has a type that says what kind of text it is.

use serde_json::Value;

use crate::knowledge::engines::Engine;
use crate::trace::{
    Batch, Category, Diagnostic, DiagnosticSeverity, GpuId, Ns, Phase, Route, Sample, Span, TraceFormat,
};

/// Where a piece of text comes from. The types in text.rs describe each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    Kernel,
    Range,
    Call,
    Phase,
    File,
    SourceLine,
    /// A message of the profiler.
    Diagnostic,
    Vendor,
    Sentence,
    OwnWords,
}

pub trait TextVisitor {
    fn text(&mut self, kind: TextKind, text: &mut String);

    /// JSON whose shape others chose. Any key or value of it may be a name.
    fn foreign_json(&mut self, json: &mut Value);
}

pub trait VisitText {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor);
}

/// Implements `VisitText` for a struct, given all of its fields in the order in which they are declared.
macro_rules! visit_fields {
    ($name:ident: $($field:ident),+) => {
        impl $crate::report::visit::VisitText for $name {
            fn visit_text(&mut self, visitor: &mut dyn $crate::report::visit::TextVisitor) {
                let Self { $($field),+ } = self;
                $($crate::report::visit::VisitText::visit_text($field, visitor);)+
            }
        }
    };
}

/// Implements `VisitText` for types that hold no text. They must be `Copy`, which nothing that owns a string can be.
macro_rules! holds_no_text {
    ($($name:ty),+) => {$(
        impl $crate::report::visit::VisitText for $name
        where
            Self: Copy,
        {
            fn visit_text(&mut self, _: &mut dyn $crate::report::visit::TextVisitor) {}
        }
    )+};
}

pub(super) use {holds_no_text, visit_fields};

holds_no_text! { bool, u32, u64, usize, i64, f64 }
holds_no_text! { Batch, Category, DiagnosticSeverity, Engine, GpuId, Ns, Phase, Route, Sample, Span, TraceFormat }

impl VisitText for Diagnostic {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        let Self { severity, text, count } = self;
        severity.visit_text(visitor);
        visitor.text(TextKind::Diagnostic, text);
        count.visit_text(visitor);
    }
}

impl<T: VisitText> VisitText for Option<T> {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        if let Some(value) = self {
            value.visit_text(visitor);
        }
    }
}

impl<T: VisitText> VisitText for Vec<T> {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        for item in self {
            item.visit_text(visitor);
        }
    }
}
