//! Whether the run had more ranks than the files hold.

use crate::trace::{Id, Trace};

/// The options by which engines take their tensor-parallel size.
const PARALLEL_SIZE_FLAGS: [&str; 6] =
    ["--tensor-parallel-size", "-tp", "--tp", "--tp-size", "--tp_size", "--tensor_parallel_size"];

#[derive(Clone, Copy)]
pub enum MissingRanks {
    /// A file states the size of the run.
    Stated { ranks: u64 },
    /// The size follows from a communicator, from the command, or from processes whose GPU work was not recorded.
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
        let messages = trace.processes.iter().flat_map(|process| process.messages.values());
        let by_communicator = messages.filter_map(|message| message.ranks).max().map_or(0, u64::from);
        let by_command = trace.files.iter().filter_map(|file| parallel_size(&file.command)).max().unwrap_or(0);
        let implied = by_communicator.max(by_command).max(present + unrecorded_processes(trace));
        (implied > present).then_some(Self::Implied { ranks: implied })
    }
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
