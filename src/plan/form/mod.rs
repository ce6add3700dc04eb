//! The fields that a view has, and the reading of what was typed in them.

mod fields;
mod numbers;
mod reader;

pub use self::fields::{Field, FieldChoice, FieldGroup, groups};
pub use self::reader::{FormReader, Problem};
