//! The timeline's colours, and the rectangles that carry them to the page.

use enum_map::Enum;
use serde::{Deserialize, Serialize};

use crate::report::replay::PathCause;
use crate::text::capitalised;
use crate::trace::{Category, Id, Label, Phase};
use crate::view::Tone;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Enum)]
pub enum Paint {
    Work(Category),
    Step(Phase),
    /// A collective waits for a late rank.
    Wait,
    /// The GPU is idle because the host is late.
    Starved,
    #[default]
    Idle,
    LaunchCall,
    BlockingCall,
    OtherCall,
    Counter,
    Range(RangeShade),
    Path(PathCause),
    /// The critical path passes to another rank.
    Hop,
}

/// Ranges take one of a few shades by their name, so that neighbours mostly differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum RangeShade {
    First,
    Second,
    Third,
    Fourth,
}

impl Paint {
    #[inline]
    pub(super) fn of_range(name: Label) -> Self {
        Self::Range(match name.index() % 4 {
            0 => RangeShade::First,
            1 => RangeShade::Second,
            2 => RangeShade::Third,
            _ => RangeShade::Fourth,
        })
    }

    /// What the legend calls it. A range or a counter is named by its caption or its lane.
    pub fn title(self) -> Option<String> {
        Some(match self {
            Self::Work(category) => category.title().into(),
            Self::Step(Phase::Unknown) => "Step".into(),
            Self::Step(phase) => format!("{} step", capitalised(phase.name())),
            Self::Wait => "Waiting in or behind a collective".into(),
            Self::Starved => "Idle: the host is late".into(),
            Self::LaunchCall => "Launch call".into(),
            Self::BlockingCall => "Blocking call".into(),
            Self::Path(cause) => cause.title().into(),
            Self::Idle | Self::OtherCall | Self::Counter | Self::Range(_) | Self::Hop => return None,
        })
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Work(category) => category.into(),
            Self::Step(phase) => phase.into(),
            Self::Wait => "wait".into(),
            Self::Starved => "starved".into(),
            Self::Idle => "idle".into(),
            Self::LaunchCall => "launch".into(),
            Self::BlockingCall => "sync".into(),
            Self::OtherCall => "call".into(),
            Self::Counter => "counter".into(),
            Self::Path(cause) => cause.into(),
            Self::Hop => "ink".into(),
            Self::Range(shade) => Tone(format!("range-{}", shade.into_usize())),
        }
    }
}

/// In pixels from the top left corner of the view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "PackedRect", from = "PackedRect")]
pub struct Rect {
    pub paint: Paint,
    pub x: i16,
    pub y: i16,
    pub width: i16,
    pub height: i16,
}

/// A rectangle as plain numbers, so that thousands of them cross to the page as one array. Its paint comes first.
pub type PackedRect = [i16; 5];

impl From<Rect> for PackedRect {
    fn from(rect: Rect) -> Self {
        [rect.paint.into_usize() as i16, rect.x, rect.y, rect.width, rect.height]
    }
}

impl From<PackedRect> for Rect {
    fn from([paint, x, y, width, height]: PackedRect) -> Self {
        Self { paint: Paint::from_usize(paint as usize), x, y, width, height }
    }
}
