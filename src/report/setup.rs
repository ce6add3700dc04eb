//! What is taken to have run, and why.

use serde::{Deserialize, Serialize};

use super::text::{RangeName, Sentence, VendorName};
use super::visit::{TextVisitor, VisitText, holds_no_text, visit_fields};
use crate::knowledge::precision::NumberFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    User,
    File,
    DataSheet,
    Command,
    Log,
    Frames,
    Shapes,
    Labels,
    Kernels,
    /// The format that the model is published in.
    Published,
    /// Nothing says otherwise.
    Usual,
}

holds_no_text! { Provenance, NumberFormat }

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Known<T> {
    pub value: T,
    pub source: Provenance,
}

impl Provenance {
    pub fn gives<T>(self, value: Option<T>) -> Option<Known<T>> {
        value.map(|value| Known { value, source: self })
    }
}

impl<T: VisitText> VisitText for Known<T> {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        self.value.visit_text(visitor);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunSetup {
    /// The id of a built-in model. Redaction hides it like any name of the user's.
    pub model: Option<Known<RangeName>>,
    /// The id of a built-in GPU.
    pub device: Option<Known<VendorName>>,
    pub bytes_per_s: Option<Known<f64>>,
    /// On the tensor cores, in 16 bits.
    pub flops_per_s: Option<Known<f64>>,
    /// The GPUs that each layer is split over.
    pub tp: Option<Known<u32>>,
    pub weights: Option<Known<NumberFormat>>,
    pub cache: Option<Known<NumberFormat>>,
    /// The tokens in a typical step of the main phase.
    pub batch: Option<Known<u32>>,
    /// The mean number of tokens that a request of that step has in the cache.
    pub context: Option<Known<u32>>,
    /// Why something is not known, or was not believed.
    pub notes: Vec<Sentence>,
}

visit_fields! { RunSetup: model, device, bytes_per_s, flops_per_s, tp, weights, cache, batch, context, notes }

/// The user's word on what ran, which overrules the trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Corrections {
    /// The id of a built-in model.
    pub model: Option<String>,
    /// The id of a built-in GPU.
    pub device: Option<String>,
    pub tp: Option<u32>,
    pub weights: Option<NumberFormat>,
    pub cache: Option<NumberFormat>,
    /// The tokens in a step, for steps whose labels do not give them.
    pub batch: Option<u32>,
    /// The mean number of tokens that a request has in the cache.
    pub context: Option<u32>,
}
