//! Whether the run had more ranks than the files hold.

use std::collections::BTreeSet;

use crate::knowledge::kernels;
use crate::report::collectives::RankCoverage;
use crate::trace::{Id, Trace};

/// The options by which engines take their tensor-parallel size.
const PARALLEL_SIZE_FLAGS: [&str; 6] =
    ["--tensor-parallel-size", "-tp", "--tp", "--tp-size", "--tp_size", "--tensor_parallel_size"];

/// Among fewer collectives than this, one wait for an unseen rank, or one setting up of connections, would pass for the
/// speed of the link.
const FEWEST_INSTANCES_TO_ASSUME: usize = 10;

#[derive(Clone, Copy)]
pub enum MissingRanks {
    /// A file states the size of the run.
    Stated { ranks: u64 },
    /// The size follows from a group's size, from a rank's number, or from processes whose GPU work was not recorded.
    Implied { ranks: u64 },
}

impl MissingRanks {
    pub fn of(trace: &Trace) -> Option<Self> {
        let present = trace.gpus.len() as u64;
        if present == 0 {
            return None;
        }
        let stated = trace.files.iter().filter_map(|file| file.world_size).max().map_or(0, u64::from);
        if stated > present {
            return Some(Self::Stated { ranks: stated });
        }
        let by_rank = trace.processes.iter().filter_map(|process| process.rank).max().map_or(0, u64::from) + 1;
        let implied = largest_group(trace).max(by_rank).max(present + unrecorded_processes(trace));
        (implied > present).then_some(Self::Implied { ranks: implied })
    }
}

/// What is known of whether the trace has every rank.
pub fn coverage(trace: &Trace, instances: usize) -> RankCoverage {
    if MissingRanks::of(trace).is_some() || trace.is_partial() {
        RankCoverage::Missing
    } else if trace.files.iter().any(|file| file.world_size.is_some()) || largest_group(trace) > 1 {
        RankCoverage::Complete
    } else if instances < FEWEST_INSTANCES_TO_ASSUME && are_loose_files(trace) {
        RankCoverage::Doubtful
    } else {
        RankCoverage::Assumed
    }
}

/// Whether each GPU has a file of its own, and not even their device numbers suggest that the set is whole.
fn are_loose_files(trace: &Trace) -> bool {
    let files: BTreeSet<_> = trace.gpus.iter().map(|gpu| trace.process_of(gpu).file.index()).collect();
    let devices: BTreeSet<_> = trace.gpus.iter().map(|gpu| gpu.device).collect();
    files.len() == trace.gpus.len() && !devices.into_iter().eq(0..files.len() as i64)
}

/// The most ranks that a communicator, a collective kernel's name or the command states.
fn largest_group(trace: &Trace) -> u64 {
    let messages = trace.processes.iter().flat_map(|process| process.messages.values());
    let by_communicator = messages.filter_map(|message| message.ranks).max();
    let by_kernel = trace.work_names.iter().filter_map(|(_, name)| kernels::group_size(name)).max();
    let by_command = trace.files.iter().filter_map(|file| parallel_size(&file.command)).max();
    by_communicator.max(by_kernel).map(u64::from).max(by_command).unwrap_or(0)
}

/// How many processes launch kernels but have no GPU work in the trace.
fn unrecorded_processes(trace: &Trace) -> u64 {
    let mut count = 0;
    for (index, process) in trace.processes.iter().enumerate() {
        let has_gpu = trace.gpus.iter().any(|gpu| gpu.process.index() == index);
        let mut calls = process.threads.iter().flat_map(|thread| thread.calls.iter());
        if !has_gpu && calls.any(|call| call.kind.launches()) {
            count += 1;
        }
    }
    count
}

fn parallel_size(command: &[String]) -> Option<u64> {
    let words = command.iter().flat_map(|word| word.split([' ', '=']));
    let mut from_flag = words.skip_while(|word| !PARALLEL_SIZE_FLAGS.contains(word));
    from_flag.nth(1)?.parse().ok()
}
