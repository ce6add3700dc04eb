//! What a page shows, as data. The browser draws it, and the same blocks become Markdown, CSV, HTML and SVG.

mod blocks;
mod builder;
mod cells;
mod charts;
pub mod csv;
pub mod flame;
pub mod frame;
pub mod html;
pub mod markdown;
pub mod point_names;
pub mod scale;
pub mod stacks;
pub mod svg;
mod tables;
pub mod theme;

pub use self::blocks::{Alternative, Block, Tile, Unavailable, tile, unfolded};
pub use self::builder::{TableOf, table};
pub use self::cells::{Cell, MOST_NAME_CHARS, Tone, Unit, rounded};
pub use self::charts::{
    Axis, AxisLimit, Bar, Bars, LegendEntry, Mark, Part, Plot, Point, Series, axis, bar, bars, distinct, part, point,
    series,
};
pub use self::tables::{Pick, Row, Table};
