//! Requests that come whether or not the earlier ones are answered: when they arrive, and how long they are.

mod lengths;
mod log;
mod log_files;
mod requests;

pub use self::lengths::{LengthBounds, LengthSpread};
pub use self::log::RequestLog;
pub use self::log_files::read_log;
pub use self::requests::{ArrivalPattern, LengthSource, REQUESTS_IN_A_ROUND, SimulatedRequest, Traffic};
