//! Copies and memsets, by direction and kind of memory.

use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::visit::visit_fields;
use crate::trace::{GpuId, Ns, Route, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Copies {
    pub routes: Vec<RouteRow>,
    pub longest: Vec<CopyRow>,
}

visit_fields! { Copies: routes, longest }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteRow {
    pub route: Route,
    pub tally: Tally,
    /// Absent when the profiler left out the size of any.
    pub bytes: Option<u64>,
    /// Summed over GPUs.
    pub exposed_ns: Ns,
    pub longest: Span,
}

visit_fields! { RouteRow: route, tally, bytes, exposed_ns, longest }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyRow {
    pub gpu: Option<GpuId>,
    pub stream: Option<i64>,
    pub route: Route,
    pub bytes: Option<u64>,
    pub span: Span,
}

visit_fields! { CopyRow: gpu, stream, route, bytes, span }

pub fn bytes_per_s(bytes: Option<u64>, time: Ns) -> Option<f64> {
    if time > Ns::ZERO { Some(bytes? as f64 / time.seconds()) } else { None }
}
