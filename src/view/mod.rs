//! What a page shows, as data. The browser draws it, and the same blocks become Markdown and CSV.

mod blocks;
mod builder;
mod cells;
mod charts;
pub mod csv;
pub mod flame;
pub mod markdown;
mod tables;

pub use self::blocks::{Alternative, Block, Tile, Unavailable, tile};
pub use self::builder::{TableOf, table};
pub use self::cells::{Cell, MOST_NAME_CHARS, Tone, Unit, rounded};
pub use self::charts::{
    Axis, AxisLimit, Bar, Bars, Mark, Part, Plot, Point, Series, axis, bar, bars, part, point, series,
};
pub use self::tables::{Pick, Row, Table};
