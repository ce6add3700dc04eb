//! The two parts of a report that are kept as JSON, because their shape is not ours.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::visit::{TextKind, TextVisitor, VisitText};

/// The `schema` section, which describes the export in the original tool's keys.
///
/// Only `path` and `tables` hold words of the user's. The rest names tables and columns that the importer looks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ExportSchema(pub Value);

impl Deref for ExportSchema {
    type Target = Value;
    fn deref(&self) -> &Value {
        &self.0
    }
}

impl VisitText for ExportSchema {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        if let Some(Value::String(path)) = self.0.get_mut("path") {
            visitor.text(TextKind::File, path);
        }
        // Users add tables of their own to exports.
        if let Some(tables) = self.0.get_mut("tables") {
            visitor.foreign_json(tables);
        }
    }
}

/// The `metrics` of a report of the original tool, as it wrote them.
#[derive(Clone, Debug)]
pub struct OriginalMetrics(pub Value);

impl Deref for OriginalMetrics {
    type Target = Value;
    fn deref(&self) -> &Value {
        &self.0
    }
}

impl VisitText for OriginalMetrics {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        visitor.foreign_json(&mut self.0);
    }
}
