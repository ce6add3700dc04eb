//! NVTX ranges and annotations: their host time, and the GPU time of what was launched inside them.

use foldhash::HashMap;

use super::phase_map::PhaseMap;
use crate::knowledge::labels;
use crate::report::ranges::ProcessRanges;
use crate::report::ranges::{Launched, PhaseRow, RangeInstance, RangeReport, RangeRow, RangeTotals, UNMAPPED};
use crate::report::section::Section;
use crate::stats::{Longest, ranked};
use crate::structure::scope::Scope;
use crate::trace::{Category, FirstClaim, Id, Label, Names, Ns, ProcessId, Range, Span, Thread, Trace, TraceFormat};

/// What a label counts towards: its group, and its phase by the map and by words.
#[derive(Clone, Copy)]
struct Meaning<'a> {
    group: Label,
    phases: [Option<&'a str>; 2],
}

struct Meanings<'a> {
    trace: &'a Trace,
    map: Option<&'a PhaseMap>,
    known: Vec<Option<Meaning<'a>>>,
    groups: Names<Label>,
}

impl<'a> Meanings<'a> {
    fn of(&mut self, label: Label) -> Meaning<'a> {
        *self.known[label.index()].get_or_insert_with(|| {
            let text = &self.trace.labels[label];
            Meaning {
                group: self.groups.intern(&labels::grouped(text)),
                phases: [self.map.and_then(|map| map.phase(text)), labels::phase_word(text)],
            }
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    count: u64,
    host: Ns,
    host_self: Ns,
    gpu: Launched,
    gpu_self: Ns,
}

#[derive(Default)]
struct Ledger<'a> {
    groups: HashMap<Label, Sums>,
    /// Host and GPU time.
    phases: [HashMap<Option<&'a str>, (Ns, Ns)>; 2],
    all: Launched,
    covered: Launched,
}

pub fn analyse(scope: Scope, map: Option<&PhaseMap>) -> Section<RangeReport> {
    let trace = scope.trace;
    let mut meanings = Meanings { trace, map, known: vec![None; trace.labels.len()], groups: Names::default() };
    let (mut overall, mut processes, mut longest) = (Ledger::default(), Vec::new(), Longest::new(50));
    for (index, process) in trace.processes.iter().enumerate() {
        let mut ledger = Ledger::default();
        let launched = launched_by_call(scope, ProcessId::from_index(index), &mut ledger.all);
        for (thread, launched) in
            process.threads.iter().zip(launched).filter(|(thread, _)| !thread.annotations.is_empty())
        {
            ledger.add_self_times(scope, thread, &launched, &mut meanings);
            ledger.add_inclusive_times(scope, thread, launched, &mut meanings);
            for range in thread.annotations.iter() {
                let instance = || RangeInstance {
                    name: trace.labels[range.name].into(),
                    span: range.span,
                    pid: Some(process.pid),
                    tid: Some(thread.tid),
                };
                scope.host_time(range.span).into_iter().for_each(|time| longest.offer(time, instance));
            }
        }
        overall.merge(&ledger);
        processes.extend(
            (!ledger.groups.is_empty())
                .then(|| ProcessRanges { pid: process.pid, totals: ledger.totals(&meanings, 50) }),
        );
    }
    if overall.groups.is_empty() {
        let remedy = match scope.advised_format() == TraceFormat::Pytorch {
            true => "Mark the code with `torch.profiler.record_function`.",
            false => {
                "Capture with `-t cuda,nvtx`, and mark the code with `torch.cuda.nvtx.range` or the engine's own NVTX switch."
            }
        };
        return Section::lacking("No NVTX range or annotation was recorded in the window.", remedy);
    }
    processes.sort_by_key(|process| process.pid);
    Section::Present(RangeReport { overall: overall.totals(&meanings, 200), processes, longest: longest.finish() })
}

/// For each call of each thread that has ranges.
fn launched_by_call(scope: Scope, id: ProcessId, all: &mut Launched) -> Vec<Vec<Launched>> {
    let per_call =
        |thread: &Thread| vec![Launched::default(); if thread.annotations.is_empty() { 0 } else { thread.calls.len() }];
    let mut launched: Vec<_> = scope.trace.processes[id.index()].threads.iter().map(per_call).collect();
    for gpu in scope.trace.gpus.iter().filter(|gpu| gpu.process == id) {
        scope.work(gpu).filter(|work| work.category != Category::Copy).for_each(|work| {
            let one = Launched { count: 1, time_ns: work.span.duration() };
            all.add(one);
            if let Some(sum) =
                work.call_id().and_then(|call| launched[call.thread.index()].get_mut(call.index as usize))
            {
                sum.add(one);
            }
        });
    }
    launched
}

/// The open ranges of a thread, innermost last, each with the phases that it has or inherits.
#[derive(Default)]
struct Open<'a>(Vec<(Ns, Meaning<'a>)>);

impl<'a> Open<'a> {
    fn enter(&mut self, range: &Range, mut meaning: Meaning<'a>) {
        if let Some((_, outer)) = self.innermost(range.span.start + Ns(1)) {
            meaning.phases = [0, 1].map(|way| meaning.phases[way].or(outer.phases[way]));
        }
        self.0.push((range.span.end, meaning));
    }

    /// Of those that last until `end`. Later questions must not be about earlier times.
    fn innermost(&mut self, end: Ns) -> Option<(Ns, Meaning<'a>)> {
        while self.0.pop_if(|(own, _)| *own < end).is_some() {}
        self.0.last().copied()
    }
}

impl<'a> Ledger<'a> {
    fn credit(&mut self, meaning: Meaning<'a>, host: Ns, gpu: Ns) {
        if host + gpu > Ns::ZERO {
            let sums = self.groups.entry(meaning.group).or_default();
            (sums.host_self, sums.gpu_self) = (sums.host_self + host, sums.gpu_self + gpu);
            for (phases, phase) in self.phases.iter_mut().zip(meaning.phases) {
                let times = phases.entry(phase).or_default();
                *times = (times.0 + host, times.1 + gpu);
            }
        }
    }

    /// Each instant and each launch goes to the innermost range alone, so these times add up.
    fn add_self_times(&mut self, scope: Scope, thread: &Thread, launched: &[Launched], meanings: &mut Meanings<'a>) {
        let (mut open, mut cursor) = (Open::default(), Ns::MIN);
        for next in thread.annotations.iter().map(Some).chain([None]) {
            let until = next.map_or(Ns::MAX, |range| range.span.start);
            while let Some((end, meaning)) = open.innermost(cursor + Ns(1)).filter(|_| cursor < until) {
                self.credit(meaning, Span::new(cursor, end.min(until)).clip(scope.events).duration(), Ns::ZERO);
                cursor = end.min(until);
            }
            cursor = until;
            next.into_iter().for_each(|range| open.enter(range, meanings.of(range.name)));
        }
        let (mut open, mut ranges) = (Open::default(), thread.annotations.iter().peekable());
        for (call, launched) in thread.calls.iter().zip(launched).filter(|(_, launched)| launched.count > 0) {
            while let Some(range) = ranges.next_if(|range| range.span.start <= call.span.start) {
                open.enter(range, meanings.of(range.name));
            }
            if let Some((_, meaning)) = open.innermost(call.span.end) {
                self.credit(meaning, Ns::ZERO, launched.time_ns);
                self.covered.add(*launched);
            }
        }
    }

    /// A range inside another of its own name adds nothing, or recursion would count twice.
    fn add_inclusive_times(
        &mut self,
        scope: Scope,
        thread: &Thread,
        mut running: Vec<Launched>,
        meanings: &mut Meanings,
    ) {
        let mut sum = Launched::default();
        running.push(sum);
        running.iter_mut().for_each(|call| {
            let own = std::mem::replace(call, sum);
            sum.add(own);
        });
        let (mut claimed, mut first) = (HashMap::<Label, (FirstClaim, usize)>::default(), 0);
        for range in thread.annotations.iter() {
            first = thread.calls.partition_point_near(first, |call| call.span.start < range.span.start);
            let group = meanings.of(range.name).group;
            let (time, calls) = claimed.entry(group).or_default();
            let from = first.max(*calls);
            let to = thread.calls.partition_point_near(first, |call| call.span.end <= range.span.end).max(from);
            *calls = to;
            let (own, is_in_window) = (time.claim(range.span), scope.host_time(range.span).is_some());
            let gpu = Launched {
                count: running[to].count - running[from].count,
                time_ns: running[to].time_ns - running[from].time_ns,
            };
            if is_in_window || gpu.count > 0 {
                let sums = self.groups.entry(group).or_default();
                sums.count += 1;
                sums.host += own.clip(scope.events).duration();
                sums.gpu.add(gpu);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        for (group, more) in &other.groups {
            let sums = self.groups.entry(*group).or_default();
            sums.gpu.add(more.gpu);
            *sums = Sums {
                count: sums.count + more.count,
                host: sums.host + more.host,
                host_self: sums.host_self + more.host_self,
                gpu: sums.gpu,
                gpu_self: sums.gpu_self + more.gpu_self,
            };
        }
        for (own, theirs) in self.phases.iter_mut().zip(&other.phases) {
            for (phase, (host, gpu)) in theirs {
                let times = own.entry(*phase).or_default();
                *times = (times.0 + *host, times.1 + *gpu);
            }
        }
        self.all.add(other.all);
        self.covered.add(other.covered);
    }

    fn totals(&self, meanings: &Meanings, most: usize) -> RangeTotals {
        let top = ranked(
            &self.groups,
            most,
            |(_, sums)| sums.host.max(sums.gpu.time_ns),
            |(group, _)| &meanings.groups[**group],
        );
        let has_gpu = self.all.count > 0;
        let rows = top.into_iter().map(|(group, sums)| RangeRow {
            name: meanings.groups[*group].into(),
            count: sums.count,
            host_ns: sums.host,
            host_self_ns: Some(sums.host_self),
            gpu: has_gpu.then_some(sums.gpu),
            gpu_self_ns: has_gpu.then_some(sums.gpu_self),
        });
        let [mapped, worded_phases] = self.phases.each_ref().map(|phases| {
            let rows = phases.iter().map(|(phase, (host, gpu))| PhaseRow {
                phase: phase.unwrap_or(UNMAPPED).into(),
                host_ns: *host,
                gpu_ns: *gpu,
            });
            ranked(
                rows,
                usize::MAX,
                |row| if row.phase == UNMAPPED { Ns::MIN } else { row.host_ns },
                |row| row.phase.clone(),
            )
        });
        let rows = ranked(rows, most, |row| row.host_ns, |row| row.name.clone());
        RangeTotals { rows, all: self.all, covered: self.covered, phases: meanings.map.map(|_| mapped), worded_phases }
    }
}
