//! Each part of the work beside the least time that the GPU needs for it.

use serde::{Deserialize, Serialize};

use super::layers::{Cost, LayerRole};
use super::text::{KernelName, RangeName};
use super::visit::{TextVisitor, VisitText, holds_no_text, visit_fields};
use crate::trace::{Category, Ns, Phase, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RoofSide {
    Memory,
    Compute,
}

holds_no_text! { RoofSide }

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roofline {
    pub bytes_per_s: f64,
    /// Each list is sorted by what there is to win, the most first.
    pub roles: Vec<RooflinePoint>,
    pub operators: Vec<RooflinePoint>,
}

visit_fields! { Roofline: bytes_per_s, roles, operators }

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Role { role: LayerRole, phase: Phase },
    Operator { name: RangeName, shapes: RangeName },
}

impl Subject {
    pub fn role_in(&self, wanted: Phase) -> Option<LayerRole> {
        match self {
            Self::Role { role, phase } if *phase == wanted => Some(*role),
            Self::Role { .. } | Self::Operator { .. } => None,
        }
    }
}

impl VisitText for Subject {
    fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
        match self {
            Self::Role { role: _, phase: _ } => {}
            Self::Operator { name, shapes } => {
                name.visit_text(visitor);
                shapes.visit_text(visitor);
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RooflinePoint {
    pub subject: Subject,
    pub kernel: KernelName,
    pub category: Category,
    /// How often one GPU ran it in the window.
    pub runs: f64,
    /// These three times are those of one run.
    pub time_ns: Ns,
    /// At the data sheet's rates.
    pub floor_ns: Ns,
    /// At the best rate that like work reaches in this trace.
    pub best_ns: Ns,
    pub cost: Cost,
    pub bound: RoofSide,
    pub place: Span,
}

visit_fields! { RooflinePoint: subject, kernel, category, runs, time_ns, floor_ns, best_ns, cost, bound, place }

impl RooflinePoint {
    /// The share of the data sheet's rate that it reaches.
    pub fn efficiency(&self) -> f64 {
        self.floor_ns.share_of(self.time_ns)
    }

    /// Whether other work can be held against its rate.
    pub fn is_yardstick(&self) -> bool {
        /// Shorter work may come out of the L2 cache.
        const SHORTEST: Ns = Ns::from_us(15);
        self.time_ns >= SHORTEST && self.efficiency() <= 1.0 && !self.cost.is_expected
    }

    /// What the window would gain if it ran as well as like work does.
    pub fn to_win(&self) -> Ns {
        (self.time_ns - self.best_ns).scaled(self.runs)
    }

    pub fn above_floor(&self) -> Ns {
        (self.time_ns - self.floor_ns).max(Ns::ZERO).scaled(self.runs)
    }
}
