//! Takes the size of a collective from the shapes of its operator. Only NCCL states its sizes itself, and engines
//! mostly use kernels of their own.

use crate::knowledge::{kernel_types, operators};
use crate::trace::{Category, Id, Message, Origin, Trace};

pub fn add_sizes(trace: &mut Trace) {
    if trace.signatures.is_empty() {
        return;
    }
    let element_types: Vec<_> = trace.work_names.iter().map(|(_, name)| kernel_types::element_type(name)).collect();
    for gpu in &trace.gpus {
        let process = &mut trace.processes[gpu.process.index()];
        let ranks = trace.files[process.file.index()].only_group_size;
        let collectives = gpu.work.iter().filter(|work| work.category == Category::Collective);
        for work in collectives.filter(|work| work.origin == Origin::Single) {
            let Some(id) = work.call_id() else { continue };
            let call = *process.call(id);
            let around = process.threads[id.thread.index()].shaped_operators.around(call.span.middle());
            let bytes = around.filter_map(|range| trace.signatures.get(&range.name)).find_map(|signature| {
                let operator = &trace.labels[signature.operator];
                operators::message_bytes(operator, &signature.inputs, element_types[work.name.index()])
            });
            if let Some(correlation) = call.correlation
                && bytes.is_some()
            {
                process.messages.entry(correlation).or_insert(Message { bytes, ranks, ..Message::default() });
            }
        }
    }
}
