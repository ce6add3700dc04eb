//! Makes one run of the files that were read.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::merge::merge;
use super::privacy::{Paths, kernel_without_identities, label_without_identities, without_folders, without_identities};
use super::shard::Shard;
use super::{clocks, gpu_clock, link, stages};
use crate::text::{listed, quoted};
use crate::trace::{FileId, Gpu, Id, Process, ProcessId, Span, Trace};

/// No more files than this are named as not overlapping the others.
const MOST_DISJOINT_FILES: usize = 4;

/// The share of the work that linking is taken to be.
const LINKING: f64 = 0.7;

/// `left_out` holds a caveat for each file that gave no shard. `progress` is told the share that is done.
pub fn assemble(mut shards: Vec<Shard>, left_out: Vec<String>, progress: &dyn Fn(f64)) -> Trace {
    // The origin comes first: it shows which times are impossible, and those events must go before any are linked.
    let clock_caveats = clocks::set_origin(&mut shards);
    let count = shards.len() as f64;
    for (index, shard) in shards.iter_mut().enumerate() {
        prepare(shard, &|done| progress(LINKING * (index as f64 + done) / count));
    }
    let mut trace = merge(shards);
    trace.caveats.extend(left_out);
    trace.caveats.extend(clock_caveats);
    progress(0.8);
    order_gpus(&mut trace);
    gpu_clock::correct(&mut trace);
    stages::join(&mut trace);
    clocks::align_by_collectives(&mut trace);
    progress(0.9);
    label_gpus(&mut trace);
    note_disjoint_files(&mut trace);
    anonymise(&mut trace);
    trace.caveats.dedup();
    trace
}

/// The part of the work that needs no other file.
fn prepare(shard: &mut Shard, progress: &dyn Fn(f64)) {
    shard.trace.gpus.retain(|gpu| !gpu.work.is_empty());
    link::sort_and_link(shard, progress);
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
#[inline(never)]
fn anonymise(trace: &mut Trace) {
    let identities: BTreeSet<_> = trace.files.iter().flat_map(|file| file.identities.iter().cloned()).collect();
    // Reverse order puts `node1.example.org` before `node1`, so that it goes whole.
    let identities: Vec<_> = identities.into_iter().rev().collect();
    let clean = |text: &str, paths| without_identities(&without_folders(text, paths), &identities).into_owned();
    let index = IdentityIndex::of(&identities);
    trace.labels.rewrite(|label| {
        let label = without_folders(label, Paths::Evident);
        label_without_identities(&label, &index.candidates(&label))
    });
    trace.work_names.rewrite(|name| {
        let name = without_folders(name, Paths::Evident);
        kernel_without_identities(&name, &index.candidates(&name))
    });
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

/// Finds the names that a text may hold. A run of many hosts has too many labels to try every name on each.
struct IdentityIndex<'a> {
    identities: &'a [String],
    /// Places in `identities`, each under that word of the name which the fewest other names have.
    by_word: HashMap<&'a str, Vec<usize>>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl<'a> IdentityIndex<'a> {
    fn of(identities: &'a [String]) -> Self {
        let mut counts = HashMap::<&str, usize>::default();
        identities.iter().flat_map(|name| words(name)).for_each(|word| *counts.entry(word).or_default() += 1);
        let mut by_word = HashMap::<_, Vec<_>>::default();
        for (place, name) in identities.iter().enumerate() {
            by_word.entry(words(name).min_by_key(|word| counts[word]).unwrap_or_default()).or_default().push(place);
        }
        Self { identities, by_word }
    }

    /// They keep their order. A name that has no word is always among them.
    fn candidates(&self, text: &str) -> Vec<String> {
        let places: BTreeSet<_> = words(text).chain([""]).filter_map(|word| self.by_word.get(word)).flatten().collect();
        places.into_iter().map(|place| self.identities[*place].clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_held_only_against_the_names_that_share_their_rarest_word_with_it() {
        let names: Vec<_> = (0..640).map(|host| format!("node-{host}.example.org")).chain(["+++".into()]).collect();
        let index = IdentityIndex::of(&names);
        assert_eq!(index.candidates("send to node-17.example.org:8000"), ["node-17.example.org", "+++"]);
        assert_eq!(index.candidates("node example"), ["+++"]);
    }
}
