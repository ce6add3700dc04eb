//! Predicts, sizes and prices LLM deployments.
//!
//! `step` prices one forward pass, `serving` turns steps into requests, `search` tries layouts and loads, and `views`
//! describes the result. `form` and `study` turn what the user typed, a `Scenario`, into their inputs.

mod constants;
pub mod export;
pub mod files;
#[cfg(not(target_arch = "wasm32"))]
mod fit;
#[cfg(not(target_arch = "wasm32"))]
mod forecast;
pub mod form;
mod launch;
mod layout;
mod profile;
pub mod scenario;
mod search;
mod serving;
#[cfg(not(target_arch = "wasm32"))]
mod sheet;
mod step;
mod study;
#[cfg(test)]
mod tests;
mod video;
pub mod views;

#[cfg(not(target_arch = "wasm32"))]
pub use {
    fit::{Fit, fit},
    forecast::{Forecast, forecast},
};

use crate::knowledge::engines::Engine;

fn engine_key(engine: Engine) -> &'static str {
    ["vllm", "sglang", "trtllm"][engine as usize]
}

fn engine_from_key(key: &str) -> Option<Engine> {
    Engine::ALL.into_iter().find(|engine| engine_key(*engine) == key)
}
