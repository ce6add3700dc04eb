//! Measurements from NVIDIA Dynamo's SLA profiler. Only latencies and throughputs are taken: its own cost figures count
//! the GPUs twice.

mod curve;
mod import;
mod measurements;
pub mod npz;

pub use self::measurements::{Lengths, Measurement, Profile};
