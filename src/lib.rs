//! Stallscope analyses GPU traces of LLM inference. The product is a web page; this API is the same pipeline, for
//! tests and scripts.
//!
//! ```no_run
//! use stallscope::{Input, Options, Run};
//!
//! let run = Run::open(&[Input::from_path("trace.sqlite".as_ref())?])?;
//! std::fs::write("bundle.zip", run.bundle(&Options::default(), &[])?.zip()?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Much is used only by the page. The WebAssembly build, which has it all, still reports dead code.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, unused_imports))]

mod analysis;
mod bundle;
mod clock;
mod compare;
mod console;
mod error;
mod findings;
mod import;
mod knowledge;
mod pages;
mod plan;
mod replay;
mod report;
mod run;
mod sample;
mod stats;
mod structure;
#[cfg(test)]
mod testing;
mod text;
mod timeline;
mod trace;
#[cfg(target_arch = "wasm32")]
mod ui;
mod view;
#[cfg(target_arch = "wasm32")]
mod worker;

pub use bundle::Bundle;
#[cfg(not(target_arch = "wasm32"))]
pub use compare::gate::{Gate, GateDecision, GateOutcome};
pub use error::Error;
pub use import::Input;
#[cfg(not(target_arch = "wasm32"))]
pub use plan::{Fit, Forecast, fit, forecast};
pub use run::{Options, Run};
pub use structure::window::WindowChoice;
#[cfg(not(target_arch = "wasm32"))]
pub use trace::Phase;

/// The page and its workers run one module. Two would each carry the standard library, serde and SQLite.
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub fn start() {
    if web_sys::window().is_some() { ui::start() } else { worker::serve() }
}
