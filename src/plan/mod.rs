//! Predicts, sizes and prices LLM deployments.
//!
//! What the user typed is a `Scenario`. `form` and `study` check it and turn it into the inputs of a search. `step`
//! prices one forward pass, `serving` turns steps into requests, `simulation` plays `traffic` through them, `search`
//! tries layouts and loads, and `views` describes the result.

mod constants;
mod engine;
pub mod export;
pub mod files;
#[cfg(not(target_arch = "wasm32"))]
mod fit;
mod fitted;
#[cfg(not(target_arch = "wasm32"))]
mod forecast;
pub mod form;
pub mod key;
mod launch;
mod layout;
mod profile;
pub mod scenario;
mod search;
mod serving;
#[cfg(not(target_arch = "wasm32"))]
mod sheet;
mod simulation;
mod step;
mod study;
#[cfg(test)]
mod tests;
mod traffic;
mod video;
pub mod views;
mod workload;

#[cfg(not(target_arch = "wasm32"))]
pub use {
    fit::{Fit, fit},
    forecast::{Forecast, forecast},
};
