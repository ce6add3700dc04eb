//! One rule for each file.

mod blocking_sync;
mod exposed_collective;
mod exposed_copy;
mod fusion;
mod graph_miss;
mod host_gap;
mod hot_kernel;
mod late_rank;
mod launch_bound;
mod prefill_stall;
mod step_outlier;

use super::rule::Rule;

pub const RULES: &[Rule] = &[
    blocking_sync::RULE,
    exposed_collective::RULE,
    exposed_copy::RULE,
    fusion::RULE,
    graph_miss::RULE,
    host_gap::RULE,
    hot_kernel::RULE,
    late_rank::RULE,
    launch_bound::RULE,
    prefill_stall::RULE,
    step_outlier::RULE,
];
