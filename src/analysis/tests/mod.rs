//! Traces small enough to work out by hand, each in a shape that other tools get wrong. Times are in microseconds.

mod collectives;
mod counters;
mod host;
mod kernels;
mod matching;
mod memory;
mod ranges;
mod steps;
mod window;
