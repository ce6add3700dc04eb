//! Where host threads wait or pause, and how much GPU idle time that really cost.

use foldhash::HashMap;

use crate::knowledge::calls;
use crate::report::barriers::ProcessBarriers;
use crate::report::barriers::{BarrierKind, BarrierRow, Barriers, CallRow, LAUNCHER_GAP};
use crate::report::idle::{ActivityKind, Cause};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::structure::gaps::Gaps;
use crate::structure::scope::Scope;
use crate::trace::{CallKind, Id, Label, Ns, Thread, Trace};

const LISTED: usize = 200;

type Totals = HashMap<(BarrierKind, Option<Label>), (Tally, Ns)>;

pub fn analyse(scope: Scope, gaps: &[Gaps]) -> Section<Barriers> {
    let trace = scope.trace;
    let (mut overall, mut processes) = (Totals::default(), Vec::new());
    let mut calls = HashMap::<Label, Tally>::default();
    for (index, process) in trace.processes.iter().enumerate() {
        let mut totals = Totals::default();
        let launches = |thread: &Thread| thread.calls.iter().any(|call| call.has_work);
        let drives_gpu = process.threads.iter().any(launches);
        for thread in &process.threads {
            add_calls(scope, thread, &mut totals, &mut calls);
            // Background threads sleep all the time, and hold nothing up.
            if launches(thread) || !drives_gpu && trace.gpus.is_empty() && thread.tid == process.pid {
                add_waits(scope, thread, &mut totals);
            }
        }
        scope
            .gpus()
            .filter(|(_, gpu)| gpu.process.index() == index)
            .for_each(|(id, _)| charge(trace, &gaps[id.index()], &mut totals));
        for (key, (tally, idle)) in &totals {
            let sum = overall.entry(*key).or_default();
            sum.0.merge(*tally);
            sum.1 += *idle;
        }
        processes
            .extend((!totals.is_empty()).then(|| ProcessBarriers { pid: process.pid, rows: rows(trace, &totals) }));
    }
    if calls.is_empty() && overall.is_empty() {
        return Section::lacking(
            "No CUDA API call or host wait was recorded in the window.",
            "Capture with `nsys profile -t cuda,osrt`.",
        );
    }
    processes.sort_by_key(|process| process.pid);
    let call_time_ns = calls.values().map(|tally| tally.total_ns).sum();
    let calls = calls.into_iter().map(|(name, tally)| CallRow { api: trace.labels[name].into(), tally });
    let calls = ranked(calls, LISTED, |row| row.tally.total_ns, |row| row.api.clone());
    Section::Present(Barriers { rows: rows(trace, &overall), processes, calls, call_time_ns })
}

fn add_calls(scope: Scope, thread: &Thread, totals: &mut Totals, calls: &mut HashMap<Label, Tally>) {
    let (mut last_launch, mut blocked, mut pauses) = (None, Ns::ZERO, Tally::default());
    thread.calls.iter().for_each(|call| {
        let Some(time) = scope.host_time(call.span) else { return };
        calls.entry(call.name).or_default().add(time);
        if call.kind.blocks() {
            let kind = if call.kind == CallKind::Sync { BarrierKind::SyncApi } else { BarrierKind::BlockingMemcpy };
            totals.entry((kind, Some(call.name))).or_default().0.add(time);
            blocked += time;
        } else if call.kind.launches() {
            // Time in blocking calls is counted under them.
            let pause = last_launch.map(|end| call.span.start - end - blocked);
            pause.filter(|pause| *pause >= LAUNCHER_GAP).into_iter().for_each(|pause| pauses.add(pause));
            (last_launch, blocked) = (Some(call.span.end), Ns::ZERO);
        }
    });
    if pauses.count > 0 {
        totals.entry((BarrierKind::CpuLauncherGap, None)).or_default().0.merge(pauses);
    }
}

fn add_waits(scope: Scope, thread: &Thread, totals: &mut Totals) {
    let mut near = 0;
    for wait in thread.waits.iter() {
        near = thread.calls.partition_point_near(near, |call| call.span.start <= wait.span.start);
        // The driver sleeps inside sync calls, which are counted already.
        let is_in_call = near > 0 && thread.calls[near - 1].span.encloses(wait.span);
        if let Some(time) = scope.host_time(wait.span).filter(|_| !is_in_call) {
            totals.entry((BarrierKind::HostWait, Some(wait.name))).or_default().0.add(time);
        }
    }
}

/// Gives each gap that the host caused to one barrier at most.
fn charge(trace: &Trace, gaps: &Gaps, totals: &mut Totals) {
    let is_pause =
        |cause: Cause, length: Ns| cause == Cause::HostWork || cause == Cause::LateLaunch && length >= LAUNCHER_GAP;
    let mut paused: Ns =
        gaps.all.iter().filter(|gap| is_pause(gap.cause, gap.span.duration())).map(|gap| gap.span.duration()).sum();
    for ((cause, blame), (tally, _)) in &gaps.by_blame {
        let kind = match (blame.activity, blame.name.map(|name| calls::kind(&trace.labels[name]))) {
            _ if *cause == Cause::LateLaunch => continue,
            (ActivityKind::OsWait, _) => BarrierKind::HostWait,
            (ActivityKind::Call, Some(CallKind::Sync)) => BarrierKind::SyncApi,
            (ActivityKind::Call, Some(CallKind::BlockingCopy | CallKind::AsyncCopy)) => BarrierKind::BlockingMemcpy,
            _ => continue,
        };
        if let Some((_, idle)) = totals.get_mut(&(kind, blame.name)) {
            *idle += tally.total_ns;
            paused -= if *cause == Cause::HostWork { tally.total_ns } else { Ns::ZERO };
        }
    }
    if let Some((_, idle)) = totals.get_mut(&(BarrierKind::CpuLauncherGap, None)) {
        *idle += paused;
    }
}

fn rows(trace: &Trace, totals: &Totals) -> Vec<BarrierRow> {
    let rows = totals.iter().map(|((kind, name), (tally, idle))| BarrierRow {
        kind: *kind,
        api: name.map_or("cpu_launcher_gap", |name| &trace.labels[name]).into(),
        tally: *tally,
        idle_ns: (!trace.gpus.is_empty()).then_some(*idle),
    });
    ranked(rows, LISTED, |row| row.tally.total_ns, |row| (row.kind, row.api.clone()))
}
