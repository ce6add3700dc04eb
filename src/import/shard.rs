//! What one file holds, before it joins the others.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::source::Input;
use crate::trace::{Defect, FileId, Id, Message, Ns, Process, ProcessId, Span, Thread, Trace, TraceFile};

/// Stands for the end of an annotation that was still open when the capture ended.
pub const STILL_OPEN: Ns = Ns::MAX;

#[derive(Serialize, Deserialize)]
pub struct Shard {
    /// A trace of exactly one file, with names, ids and defects of its own.
    pub trace: Trace,
    /// An Nsight export, unpacked, for the SQL console.
    #[serde(skip)]
    pub database: Option<Input>,
    /// Linking turns these into `Process::messages`.
    pub nccl_calls: HashMap<ThreadKey, Vec<NcclCall>>,
}

/// Names a thread in a way that outlasts the sorting of its process's threads.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ThreadKey {
    pub process: ProcessId,
    pub tid: i64,
}

/// A host-side call of NCCL, with what it says of the kernel that it leads to.
#[derive(Serialize, Deserialize)]
pub struct NcclCall {
    pub span: Span,
    pub message: Message,
}

impl Shard {
    pub fn new(file: TraceFile) -> Self {
        Self { trace: Trace { files: vec![file], ..Trace::default() }, database: None, nccl_calls: HashMap::default() }
    }

    pub fn file_id(&self) -> FileId {
        FileId::from_index(0)
    }

    pub fn file(&self) -> &TraceFile {
        &self.trace.files[0]
    }

    pub fn file_mut(&mut self) -> &mut TraceFile {
        &mut self.trace.files[0]
    }

    /// Lets each annotation that is `STILL_OPEN` last until the last host event of its process.
    pub fn close_open_ranges(&mut self) {
        for process in &mut self.trace.processes {
            let annotations = process.threads.iter().flat_map(|thread| thread.annotations.iter());
            let open_count = annotations.filter(|range| range.span.end == STILL_OPEN).count();
            if open_count == 0 {
                continue;
            }
            self.trace.defects.count(Defect::UnclosedRange, open_count as u64);
            let end = last_moment(process);
            for range in process.threads.iter_mut().flat_map(|thread| thread.annotations.0.iter_mut()) {
                if range.span.end == STILL_OPEN {
                    range.span.end = end;
                }
            }
        }
    }
}

fn last_moment(process: &Process) -> Ns {
    let call_ends = process.threads.iter().flat_map(|thread| thread.calls.iter()).map(|call| call.span.end);
    let ranges = process.threads.iter().flat_map(Thread::layers).flat_map(|layer| layer.iter());
    let range_edges = ranges.flat_map(|range| [range.span.start, range.span.end]);
    call_ends.chain(range_edges).filter(|moment| *moment != STILL_OPEN).max().unwrap_or_default()
}
