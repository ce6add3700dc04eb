//! Joins shards into one trace. Events stay where they lie in memory, and only the ids inside them are rewritten.

use super::link;
use super::shard::Shard;
use crate::trace::{
    FileId, Gpu, HardwareId, Id, Label, LaunchShapes, Names, Process, ProcessId, ShapeId, Signature, StackFrame,
    StackId, Trace, WorkName,
};

/// The first shard becomes the trace as it is. Names are numbered in the order in which the files first use them.
#[inline(never)]
pub fn merge(shards: Vec<Shard>) -> Trace {
    shards.into_iter().map(|shard| shard.trace).reduce(append).unwrap_or_default()
}

fn append(mut trace: Trace, shard: Trace) -> Trace {
    let Trace {
        files,
        mut processes,
        mut gpus,
        hardware,
        work_names,
        labels,
        stacks,
        routes,
        shapes,
        signatures,
        defects,
        caveats,
        is_stretch: _,
    } = shard;
    let work_names = intern_all(&work_names, &mut trace.work_names);
    let new_ids = NewIds {
        file: FileId::from_index(trace.files.len()),
        first_process: trace.processes.len(),
        first_hardware: trace.hardware.len(),
        first_stack: trace.stacks.0.len(),
        shapes: intern_shapes(&shapes, &work_names, &mut trace.shapes),
        work_names,
        labels: intern_all(&labels, &mut trace.labels),
    };
    for process in &mut processes {
        new_ids.apply_to_process(process);
    }
    for gpu in &mut gpus {
        new_ids.apply_to_gpu(gpu);
    }
    for StackFrame { name, caller } in stacks.0 {
        trace.stacks.0.push(StackFrame { name: new_ids.label(name), caller: caller.map(|old| new_ids.stack(old)) });
    }
    for (name, route) in routes {
        trace.routes.entry(new_ids.work_name(name)).or_insert(route);
    }
    for (key, Signature { operator, inputs }) in signatures {
        trace.signatures.insert(new_ids.label(key), Signature { operator: new_ids.label(operator), inputs });
    }
    for (defect, times) in defects.iter() {
        trace.defects.count(defect, times);
    }
    trace.files.extend(files);
    trace.processes.extend(processes);
    trace.gpus.extend(gpus);
    trace.hardware.extend(hardware);
    trace.caveats.extend(caveats);
    trace
}

/// Returns the id in `merged` of each of `names`.
fn intern_all<I: Id>(names: &Names<I>, merged: &mut Names<I>) -> Vec<I> {
    names.iter().map(|(_, text)| merged.intern(text)).collect()
}

/// Returns, for each of the shard's names, the id in `merged` of each of its shapes, the unknown one first.
fn intern_shapes(shapes: &LaunchShapes, new_names: &[WorkName], merged: &mut LaunchShapes) -> Vec<Vec<ShapeId>> {
    let mut new_ids = Vec::new();
    for (old_name, new_name) in new_names.iter().enumerate() {
        let known = shapes.of(WorkName::from_index(old_name)).iter().map(|shape| merged.intern(*new_name, *shape));
        new_ids.push(std::iter::once(ShapeId::UNKNOWN).chain(known).collect());
    }
    new_ids
}

/// What the ids of one shard become in the merged trace.
struct NewIds {
    file: FileId,
    first_process: usize,
    first_hardware: usize,
    first_stack: usize,
    work_names: Vec<WorkName>,
    shapes: Vec<Vec<ShapeId>>,
    labels: Vec<Label>,
}

impl NewIds {
    fn work_name(&self, old: WorkName) -> WorkName {
        self.work_names[old.index()]
    }

    fn label(&self, old: Label) -> Label {
        self.labels[old.index()]
    }

    fn stack(&self, old: StackId) -> StackId {
        StackId::from_index(self.first_stack + old.index())
    }

    fn apply_to_process(&self, process: &mut Process) {
        process.file = self.file;
        for thread in &mut process.threads {
            thread.calls.update(|call| call.name = self.label(call.name));
            thread.name = thread.name.map(|old| self.label(old));
            for samples in thread.samples_mut() {
                samples.all.update(|sample| sample.stack = self.stack(sample.stack));
            }
            for layer in thread.layers_mut() {
                layer.0.update(|range| range.name = self.label(range.name));
            }
        }
        for message in process.messages.values_mut() {
            message.operation = message.operation.map(|old| self.label(old));
            message.communicator = message.communicator.map(|old| self.label(old));
        }
    }

    fn apply_to_gpu(&self, gpu: &mut Gpu) {
        gpu.process = ProcessId::from_index(self.first_process + gpu.process.index());
        gpu.hardware = gpu.hardware.map(|old| HardwareId::from_index(self.first_hardware + old.index()));
        gpu.work.update(|work| {
            work.shape = self.shapes[work.name.index()][work.shape.index()];
            work.name = self.work_name(work.name);
        });
        // Work of one and the same span is ordered by the id of its name.
        if !self.work_names.is_sorted() {
            link::sort_work(gpu);
        }
    }
}
