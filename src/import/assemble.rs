//! Makes one run of the files that were read.

use std::collections::BTreeSet;

use super::merge::merge;
use super::privacy::{Paths, label_without_identities, without_folders, without_identities};
use super::shard::Shard;
use super::{clocks, gpu_clock, link, stages};
use crate::text::{listed, quoted};
use crate::trace::{FileId, Gpu, Id, Process, ProcessId, Span, Trace};

/// No more files than this are named as not overlapping the others.
const MOST_DISJOINT_FILES: usize = 4;

/// `left_out` holds a caveat for each file that gave no shard.
pub fn assemble(mut shards: Vec<Shard>, left_out: Vec<String>) -> Trace {
    // The origin comes first: it shows which times are impossible, and those events must go before any are linked.
    let clock_caveats = clocks::set_origin(&mut shards);
    for shard in &mut shards {
        prepare(shard);
    }
    let mut trace = merge(shards);
    trace.caveats.extend(left_out);
    trace.caveats.extend(clock_caveats);
    order_gpus(&mut trace);
    drop_repeated_files(&mut trace);
    gpu_clock::correct(&mut trace);
    stages::join(&mut trace);
    clocks::align_by_collectives(&mut trace);
    label_gpus(&mut trace);
    note_disjoint_files(&mut trace);
    anonymise(&mut trace);
    trace.caveats.dedup();
    trace
}

/// The part of the work that needs no other file.
fn prepare(shard: &mut Shard) {
    shard.trace.gpus.retain(|gpu| !gpu.work.is_empty());
    link::sort_and_link(shard);
    order_processes(&mut shard.trace);
}

/// Ties in lists go by this order, so it must not depend on that of the file's rows.
fn order_processes(trace: &mut Trace) {
    let mut numbered: Vec<_> = std::mem::take(&mut trace.processes).into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, process)| process.pid);
    let mut new_ids = vec![ProcessId::default(); numbered.len()];
    for (old_index, process) in numbered {
        new_ids[old_index] = ProcessId::from_index(trace.processes.len());
        trace.processes.push(process);
    }
    for gpu in &mut trace.gpus {
        gpu.process = new_ids[gpu.process.index()];
    }
}

/// Orders by rank and then by device, and keeps the GPUs of one process together.
fn order_gpus(trace: &mut Trace) {
    let mut lowest_devices = vec![i64::MAX; trace.processes.len()];
    for gpu in &trace.gpus {
        let lowest = &mut lowest_devices[gpu.process.index()];
        *lowest = gpu.device.min(*lowest);
    }
    trace.gpus.sort_by_key(|gpu| {
        let process = &trace.processes[gpu.process.index()];
        (process.rank, process.file, lowest_devices[gpu.process.index()], process.pid, gpu.process, gpu.device)
    });
}

/// The same capture twice, say zipped and unzipped, would pass for two ranks in perfect step.
fn drop_repeated_files(trace: &mut Trace) {
    let mut fingerprints = BTreeSet::new();
    let mut repeats = BTreeSet::new();
    for gpu in std::mem::take(&mut trace.gpus) {
        let process = trace.process_of(&gpu);
        if fingerprints.insert((process.rank, process.pid, gpu.device, gpu.work.len(), gpu.span())) {
            trace.gpus.push(gpu);
        } else {
            repeats.insert(process.file);
        }
    }
    for file in repeats {
        for process in trace.processes.iter_mut().filter(|process| process.file == file) {
            process.threads.clear();
        }
        let name = quoted(&trace.files[file.index()].name);
        trace.caveats.push(format!("{name} repeats another file and was left out."));
    }
}

/// A way to name a GPU, which may lack what it needs.
type Naming = fn(&Gpu, &Process) -> Option<String>;

/// The shortest comes first.
const NAMINGS: [Naming; 4] = [
    |gpu, _| Some(format!("GPU {}", gpu.device)),
    |gpu, process| Some(format!("GPU {} (rank {})", gpu.device, process.rank?)),
    |gpu, process| Some(format!("GPU {} (pid {})", gpu.device, process.pid)),
    |gpu, process| Some(format!("GPU {} (file {}, pid {})", gpu.device, process.file.index() + 1, process.pid)),
];

fn label_gpus(trace: &mut Trace) {
    let labels = NAMINGS.into_iter().find_map(|naming| distinct_labels(trace, naming));
    for (index, gpu) in trace.gpus.iter_mut().enumerate() {
        gpu.label = match &labels {
            Some(labels) => labels[index].clone(),
            None => format!("GPU {} (#{index})", gpu.device),
        };
    }
}

/// A label for each GPU, if `naming` tells them all apart.
fn distinct_labels(trace: &Trace, naming: Naming) -> Option<Vec<String>> {
    let labels: Vec<_> = trace.gpus.iter().map(|gpu| naming(gpu, trace.process_of(gpu))).collect::<Option<_>>()?;
    let are_distinct = BTreeSet::from_iter(&labels).len() == labels.len();
    are_distinct.then_some(labels)
}

/// From a file's first GPU work to its last.
struct FileSpan {
    file: FileId,
    span: Span,
}

fn file_span(trace: &Trace, file: FileId) -> Option<FileSpan> {
    let gpus = trace.gpus.iter().filter(|gpu| trace.process_of(gpu).file == file);
    let span = gpus.filter_map(Gpu::span).reduce(Span::hull)?;
    Some(FileSpan { file, span })
}

fn note_disjoint_files(trace: &mut Trace) {
    let spans: Vec<_> =
        (0..trace.files.len()).filter_map(|index| file_span(trace, FileId::from_index(index))).collect();
    let disjoint: Vec<_> = spans
        .iter()
        .filter(|one| spans.iter().all(|other| other.file == one.file || !one.span.overlaps(other.span)))
        .take(MOST_DISJOINT_FILES)
        .map(|one| quoted(&trace.files[one.file.index()].name))
        .collect();
    if spans.len() > 1 && !disjoint.is_empty() {
        trace.caveats.push(format!(
            "No other file has GPU work at the same time as {}, so these may be different runs and the idle time \
             between them means nothing. To compare runs, open one and add the other under Compare.",
            listed(&disjoint)
        ));
    }
}

/// Removes folders, and the user and host names that any of the files gives.
fn anonymise(trace: &mut Trace) {
    let identities: BTreeSet<_> = trace.files.iter().flat_map(|file| file.identities.iter().cloned()).collect();
    // Reverse order puts `node1.example.org` before `node1`, so that it goes whole.
    let identities: Vec<_> = identities.into_iter().rev().collect();
    let clean = |text: &str, paths| without_identities(&without_folders(text, paths), &identities).into_owned();
    trace.labels.rewrite(|label| label_without_identities(&without_folders(label, Paths::Evident), &identities));
    trace.work_names.rewrite(|name| without_folders(name, Paths::Evident).into_owned());
    for caveat in &mut trace.caveats {
        *caveat = clean(caveat, Paths::Evident);
    }
    for file in &mut trace.files {
        file.name = clean(&file.name, Paths::All);
        for diagnostic in &mut file.diagnostics {
            diagnostic.text = clean(&diagnostic.text, Paths::All);
        }
    }
}
