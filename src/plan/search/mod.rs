//! The one search: every setup at a ladder of loads, then the deployments that can be built of those instances.
//!
//! `instance` and `deployment` define the results. `loads` finds instances, `sizing` counts out their replicas,
//! `limits` holds deployments against the form's limits, and `candidates` runs all three. With an arrival
//! rate, `under_traffic` takes the place of `loads` and `sizing`.

mod candidates;
mod deployment;
mod frontier;
mod instance;
mod limits;
mod loads;
mod scope;
mod sizing;
mod under_traffic;

pub use self::candidates::Candidates;
pub use self::deployment::{Deployment, Mode, Pool};
pub use self::frontier::{Tradeoff, frontier, frontier_by_size};
pub use self::instance::EngineInstance;
pub use self::limits::{Breach, Limit};
pub use self::scope::Search;
pub use self::under_traffic::TrafficSearch;
pub use super::serving::Role;
