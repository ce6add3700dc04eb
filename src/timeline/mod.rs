//! Serves the timeline. Events stay here; the page gets rectangles, and their number follows the pixels.

mod chrome;
mod culprit;
mod events;
mod index;
mod inspect;
mod lanes;
pub mod layout;
mod paint;
mod path;
mod pixels;
mod search;
mod spelling;
#[cfg(test)]
mod tests;
mod tile;
mod track;

pub use self::index::{Index, Timeline};
pub use self::inspect::{Anchor, Hit, LaunchArrow};
pub use self::paint::{PackedRect, Paint, Rect};
pub use self::path::DrawnPath;
pub use self::search::{Matches, SearchDirection};
pub use self::tile::{Caption, Viewport};
