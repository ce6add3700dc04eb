//! Charts as SVG, for files that have no script.

mod bars;
mod drawing;
mod plot;
mod strip;

pub use self::bars::draw as bars;
pub use self::drawing::{Drawing, Pen, SvgSpot, escape};
pub use self::plot::draw as plot;
pub use self::strip::{Strip, StripLabel, StripLane, StripRun};
