//! The Plan workspace, and the button in Analyze that leads to it.

mod floor;
mod form;
mod history;
mod pane;
mod results;
mod state;
mod toolbar;
mod workspace;

pub use self::floor::{FLOOR_ZONE, floor_page, open_config};
pub use self::state::Planner;
pub use self::toolbar::{actions, switch};
pub use self::workspace::workspace;
