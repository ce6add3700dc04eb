//! What the host was doing while the GPUs were idle.

use crate::report::Report;
use crate::view::Block;

pub fn page(_: &Report) -> Vec<Block> {
    Vec::new()
}
