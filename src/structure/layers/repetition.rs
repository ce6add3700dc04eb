//! Finds the layers of a model that is no transformer, by counting how often each kernel runs in a step.
//!
//! In a model of N like layers, most time goes to kernels that run a multiple of N times. The largest such N is the
//! number of layers, and a kernel that runs exactly N times marks where each begins.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::pass::PassKernel;
use crate::report::tally::Tally;
use crate::trace::{Ns, WorkName};

/// Fewer repeats may be chance.
const FEWEST_LAYERS: u64 = 4;
/// The rest may go to what runs once, such as the embedding and the head.
const SHARE_IN_LAYERS: f64 = 0.7;
/// A layer projects in and out again. With fewer GEMMs, what repeats is some other loop.
const FEWEST_GEMMS: usize = 2;

/// Gives the number of layers.
pub fn assign(kernels: &mut [PassKernel]) -> u32 {
    let mut tallies: HashMap<WorkName, Tally> = HashMap::default();
    for kernel in &*kernels {
        tallies.entry(kernel.name).or_default().add(kernel.time);
    }
    let total: Ns = tallies.values().map(|tally| tally.total_ns).sum();
    let explains_the_step = |count: &u64| {
        // The last norm, or the head, may be one more run of a kernel of the layers.
        let repeated = tallies.values().filter(|tally| tally.count >= *count && tally.count % count <= 1);
        repeated.map(|tally| tally.total_ns).sum::<Ns>().share_of(total) >= SHARE_IN_LAYERS
    };
    let counts: BTreeSet<_> =
        tallies.values().map(|tally| tally.count).filter(|count| *count >= FEWEST_LAYERS).collect();
    for count in counts.into_iter().rev().filter(explains_the_step) {
        let marker = kernels.iter().map(|kernel| kernel.name).find(|name| tallies[name].count == count);
        if marker.is_some_and(|marker| number_from(marker, kernels)) {
            return count as u32;
        }
    }
    0
}

/// Numbers the layers if `marker` cuts the kernels into runs of one length.
fn number_from(marker: WorkName, kernels: &mut [PassKernel]) -> bool {
    let starts: Vec<_> = (0..kernels.len()).filter(|index| kernels[*index].name == marker).collect();
    let [first, second, ..] = starts[..] else { return false };
    let gemms = kernels[first..second].iter().filter(|kernel| kernel.is_gemm()).count();
    if gemms < FEWEST_GEMMS || starts.windows(2).any(|pair| pair[1] - pair[0] != second - first) {
        return false;
    }
    for (layer, run) in kernels[first..].chunks_mut(second - first).take(starts.len()).enumerate() {
        for kernel in run {
            kernel.layer = Some(layer as u32);
        }
    }
    true
}
