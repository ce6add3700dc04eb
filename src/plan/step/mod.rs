//! The operator-level roofline: a model, a device, a layout, a precision and a batch give operators and their times.

mod attention;
mod batch;
mod experts;
mod forward_pass;
mod layers;
mod links;
mod memory;
mod operator;
mod pricing;
mod replica;

pub use self::batch::StepBatch;
pub use self::links::Exchange;
pub use self::memory::Memory;
pub use self::operator::{Bound, Operator, total_floor, total_time, total_time_where};
pub use self::pricing::{ACTIVATION_SIZE, Pricer};
pub use self::replica::{Correction, Replica, StepCorrection};
