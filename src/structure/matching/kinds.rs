//! Which operation a collective kernel runs. NCCL's SendRecv kernel serves several, and only the host tells them apart.

use crate::knowledge::kernels::{self, ALL_TO_ALL, GATHER, SCATTER, SEND_RECV, UNKNOWN_OPERATION};
use crate::structure::ownership::Owner;
use crate::trace::{Label, Ns, Span, Trace, WorkId, WorkName};

/// Two GPUs that send each other two messages may as well be passing keys and values round a ring.
const FEWEST_RANKS_TO_TELL: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CollectiveKind {
    pub operation: &'static str,
    pub backend: &'static str,
    /// The size of the group, where the kernel was compiled for one.
    pub ranks: Option<u32>,
}

pub(super) fn classify(trace: &Trace, kernel: WorkName, host_call: Option<Label>) -> CollectiveKind {
    let name = &trace.work_names[kernel];
    let by_host = host_call.and_then(|call| kernels::operation(&trace.labels[call]));
    let operation = match (kernels::operation(name), by_host) {
        (Some(SEND_RECV), Some(operation @ (ALL_TO_ALL | GATHER | SCATTER))) => operation,
        (by_kernel, _) => by_kernel.or(by_host).unwrap_or(UNKNOWN_OPERATION),
    };
    CollectiveKind { operation, backend: kernels::backend(name), ranks: kernels::group_size(name) }
}

/// Whether a SendRecv kernel that ran on `ranks` GPUs is an all-to-all written as a group of sends and receives: one of
/// each for every rank, itself included.
pub(super) fn is_grouped_all_to_all(trace: &Trace, work: WorkId, ranks: u32) -> bool {
    let Some(owner) = Owner::of(trace.process_of(trace.gpu(work.gpu)), trace.work(work)) else { return false };
    if ranks < FEWEST_RANKS_TO_TELL {
        return owner.annotations().any(|range| kernels::operation(&trace.labels[range.name]) == Some(ALL_TO_ALL));
    }
    let ranges = &owner.thread.annotations;
    let before_launch = ranges.starting_in(Span::new(Ns::MIN, owner.call.span.start + Ns(1)));
    let names = before_launch.rev().filter_map(|index| ranges.get(index)).map(|range| &trace.labels[range.name]);
    let calls =
        names.skip_while(|name| *name == "ncclGroupEnd").take_while(|name| ["ncclSend", "ncclRecv"].contains(name));
    let sends = calls.clone().filter(|name| *name == "ncclSend").count();
    sends == ranks as usize && calls.count() == 2 * sends
}
