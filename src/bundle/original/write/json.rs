//! Pieces that every section is built from.

use serde_json::Value;

use crate::report::section::Section;

/// How many rows the original tool lists in most sections.
pub const LISTED_ROWS: usize = 50;

/// The keys of both objects. Where they share one, it has the second's value.
pub fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

/// Says why a section is absent, and what would supply it.
pub fn notes<T>(section: &Section<T>) -> Vec<&str> {
    let Section::Absent(absence) = section else { return Vec::new() };
    let mut notes = vec![absence.reason.as_str()];
    notes.extend(absence.remedy.as_deref());
    notes
}

pub fn list<T>(items: impl IntoIterator<Item = T>, row: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(row).collect()
}

pub fn ns_to_us(ns: f64) -> f64 {
    ns / 1e3
}

pub fn to_gb(bytes: f64) -> f64 {
    bytes / 1e9
}
