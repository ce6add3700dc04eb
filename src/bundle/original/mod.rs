//! The mapping to and from the keys of nsys-llm-explainer, whose report.json and CSV files scripts rely on.

mod read;
mod write;

pub use self::read::import;
pub use self::write::metrics;
