//! A small simulator of tensor-parallel serving. It writes the page's sample trace, and the faults that tests plant.

mod export;
mod rank;
mod simulate;
mod simulation;

#[cfg(test)]
pub use self::export::{HOPPER, PUSH_POP_RANGE, SCHEMA, SHAPE_COLUMNS, THREAD_BITS, add_shape_columns, shape_values};
pub use self::simulation::Simulation;
use crate::error::Error;
use crate::import::Input;

impl Simulation {
    /// As an Nsight Systems export, so that it takes the same path as a real one.
    pub fn input(&self) -> Result<Input, Error> {
        let bytes = export::write(self, &simulate::run(self))
            .map_err(|error| Error::new(format!("The sample could not be made: {error}.")))?;
        Ok(Input::from_bytes("synthetic-sample.sqlite", bytes))
    }
}
