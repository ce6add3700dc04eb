//! Makes one run of the files that were read.

use std::collections::BTreeSet;

use super::privacy::Paths;
use super::{clocks, link, privacy};
use crate::text::{listed, quoted};
use crate::trace::{Gpu, Id, Process, ProcessId, Span, Trace};

pub fn assemble(trace: &mut Trace) {
    clocks::set_origin(trace);
    trace.gpus.retain(|gpu| !gpu.work.is_empty());
    order_processes(trace);
    order_gpus(trace);
    link::sort_and_link(trace);
    drop_repeated_files(trace);
    clocks::align_by_collectives(trace);
    label_gpus(trace);
    note_disjoint_files(trace);
    anonymise(trace);
    trace.caveats.dedup();
}

/// Ties in lists go by this order, so it must not be that of the rows.
fn order_processes(trace: &mut Trace) {
    let mut numbered: Vec<_> = std::mem::take(&mut trace.processes).into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, process)| (process.file, process.pid));
    let mut new_ids = vec![ProcessId::default(); numbered.len()];
    for (old, mut process) in numbered {
        new_ids[old] = ProcessId::from_index(trace.processes.len());
        process.threads.sort_by_key(|thread| thread.tid);
        trace.processes.push(process);
    }
    trace.gpus.iter_mut().for_each(|gpu| gpu.process = new_ids[gpu.process.index()]);
}

/// By rank, then by device, whatever order the files and rows came in.
fn order_gpus(trace: &mut Trace) {
    let mut lowest = vec![i64::MAX; trace.processes.len()];
    trace.gpus.iter().for_each(|gpu| lowest[gpu.process.index()] = lowest[gpu.process.index()].min(gpu.device));
    trace.gpus.sort_by_key(|gpu| {
        let process = &trace.processes[gpu.process.index()];
        (process.rank, process.file, lowest[gpu.process.index()], process.pid, gpu.process, gpu.device)
    });
}

/// The same capture twice, say zipped and unzipped, would pass for two ranks in perfect step.
fn drop_repeated_files(trace: &mut Trace) {
    let mut seen = BTreeSet::new();
    let mut repeats = BTreeSet::new();
    trace.gpus.retain(|gpu| {
        let process = &trace.processes[gpu.process.index()];
        let is_new = seen.insert((process.rank, process.pid, gpu.device, gpu.work.len(), gpu.span()));
        repeats.extend((!is_new).then_some(process.file));
        is_new
    });
    for file in repeats {
        trace.processes.iter_mut().filter(|process| process.file == file).for_each(|process| process.threads.clear());
        trace
            .caveats
            .push(format!("{} repeats another file and was left out.", quoted(&trace.files[file.index()].name)));
    }
}

fn label_gpus(trace: &mut Trace) {
    let ways: [fn(&Gpu, &Process) -> Option<String>; 4] = [
        |gpu, _| Some(format!("GPU {}", gpu.device)),
        |gpu, process| Some(format!("GPU {} (rank {})", gpu.device, process.rank?)),
        |gpu, process| Some(format!("GPU {} (pid {})", gpu.device, process.pid)),
        |gpu, process| Some(format!("GPU {} (file {}, pid {})", gpu.device, process.file.index() + 1, process.pid)),
    ];
    let attempt = |way: &fn(&Gpu, &Process) -> Option<String>| {
        let labels: Vec<_> = trace.gpus.iter().map(|gpu| way(gpu, trace.process_of(gpu))).collect::<Option<_>>()?;
        (labels.iter().collect::<BTreeSet<_>>().len() == labels.len()).then_some(labels)
    };
    let numbered =
        || trace.gpus.iter().enumerate().map(|(index, gpu)| format!("GPU {} (#{index})", gpu.device)).collect();
    let labels = ways.iter().find_map(attempt).unwrap_or_else(numbered);
    trace.gpus.iter_mut().zip(labels).for_each(|(gpu, label)| gpu.label = label);
}

fn note_disjoint_files(trace: &mut Trace) {
    let span = |index: usize| {
        let own = trace.gpus.iter().filter(|gpu| trace.process_of(gpu).file.index() == index);
        own.filter_map(Gpu::span).reduce(Span::hull).map(|span| (index, span))
    };
    let spans: Vec<_> = (0..trace.files.len()).filter_map(span).collect();
    let is_alone =
        |(index, span): &&(usize, Span)| spans.iter().all(|(other, theirs)| other == index || !span.overlaps(*theirs));
    let alone: Vec<_> =
        spans.iter().filter(is_alone).take(4).map(|(index, _)| quoted(&trace.files[*index].name)).collect();
    if spans.len() > 1 && !alone.is_empty() {
        trace.caveats.push(format!(
            "No other file has GPU work at the same time as {}, so these may be different runs and the idle time between them means nothing. To compare runs, open one and add the other under Compare.",
            listed(&alone)
        ));
    }
}

fn anonymise(trace: &mut Trace) {
    let identities: BTreeSet<_> = trace.files.iter().flat_map(|file| file.identities.iter().cloned()).collect();
    // The longest first, so that `node1.example.org` goes whole.
    let identities: Vec<_> = identities.into_iter().rev().collect();
    let clean = |text: &str, paths| {
        privacy::without_identities(&privacy::without_folders(text, paths), &identities).into_owned()
    };
    trace.labels.rewrite(|label| Some(clean(label, Paths::Evident)).filter(|new| new != label));
    trace
        .work_names
        .rewrite(|name| Some(privacy::without_folders(name, Paths::Evident).into_owned()).filter(|new| new != name));
    trace.caveats.iter_mut().for_each(|caveat| *caveat = clean(caveat, Paths::Evident));
    for file in &mut trace.files {
        file.name = clean(&file.name, Paths::All);
        file.diagnostics.iter_mut().for_each(|diagnostic| diagnostic.text = clean(&diagnostic.text, Paths::All));
    }
}
