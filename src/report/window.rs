//! The stretch of time that a report covers.

use serde::{Deserialize, Serialize};

use super::text::OwnWords;
use super::visit::visit_fields;
use crate::trace::Span;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    #[serde(flatten)]
    pub span: Span,
    pub reason: OwnWords,
    /// From the first GPU activity to the last.
    #[serde(default)]
    pub capture: Span,
}

visit_fields! { Window: span, reason, capture }
