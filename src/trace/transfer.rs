//! Copies and memsets, and where their bytes go.

use enum_map::{Enum, EnumMap};
use serde::{Deserialize, Serialize};

use super::ids::StreamId;
use super::time::Span;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub span: Span,
    pub bytes: Option<u64>,
    pub stream: StreamId,
    pub route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
pub struct Route {
    pub direction: Direction,
    pub from: MemoryKind,
    pub to: MemoryKind,
}

impl Route {
    pub const MEMSET: Self = Self { direction: Direction::Memset, from: MemoryKind::Unknown, to: MemoryKind::Unknown };

    pub fn is_pageable(self) -> bool {
        self.from == MemoryKind::Pageable || self.to == MemoryKind::Pageable
    }

    /// Such as `pageable to device`, unless neither end is known.
    pub fn memory(self) -> Option<String> {
        if self.from == MemoryKind::Unknown && self.to == MemoryKind::Unknown {
            return None;
        }
        Some(format!("{:?} to {:?}", self.from, self.to).to_lowercase())
    }

    pub fn event_name(self) -> String {
        match self.direction {
            Direction::Memset | Direction::Memcpy => format!("{:?}", self.direction),
            direction => format!("Memcpy {direction:?}"),
        }
    }

    /// Whether `text` is what `name` or `event_name` gives for some route.
    pub fn is_name(text: &str) -> bool {
        let mut routes = EnumMap::<Self, ()>::default().into_iter().map(|(route, ())| route);
        text.starts_with("Mem") && routes.any(|route| route.name() == text)
    }

    pub fn name(self) -> String {
        match self.memory() {
            Some(memory) => format!("{} ({memory})", self.event_name()),
            None => self.event_name(),
        }
    }
}

/// The letters stand for host, device, array and peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
pub enum Direction {
    H2D,
    D2H,
    H2A,
    A2H,
    A2A,
    A2D,
    D2A,
    D2D,
    H2H,
    P2P,
    /// A copy of unknown direction.
    Memcpy,
    Memset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    Pageable,
    Pinned,
    Device,
    Array,
    Managed,
    Unknown,
}
