//! Where host threads wait or pause, and how much GPU idle time that really cost.

use foldhash::HashMap;

use crate::knowledge::calls;
use crate::report::barriers::{BarrierKind, BarrierRow, Barriers, CallRow, LAUNCHER_GAP, ProcessBarriers};
use crate::report::idle::{ActivityKind, Cause};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::structure::Structure;
use crate::structure::activity::ActivityIds;
use crate::structure::gaps::{Gap, Gaps};
use crate::structure::scope::Scope;
use crate::trace::{CallKind, Id, Label, Ns, Process, Thread, Trace};

const LISTED_ROWS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Barrier {
    kind: BarrierKind,
    /// The call in which the thread waits. A pause between launches has none.
    call: Option<Label>,
}

impl Barrier {
    const LAUNCHER_PAUSE: Self = Self { kind: BarrierKind::CpuLauncherGap, call: None };
}

#[derive(Default)]
struct BarrierCost {
    on_host: Tally,
    gpu_idle: Ns,
}

#[derive(Default)]
struct BarrierCosts {
    by_barrier: HashMap<Barrier, BarrierCost>,
}

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<Barriers> {
    let trace = scope.trace;
    let mut overall = BarrierCosts::default();
    let mut processes = Vec::new();
    let mut all_calls = HashMap::<Label, Tally>::default();
    for (index, process) in trace.processes.iter().enumerate() {
        let mut costs = BarrierCosts::default();
        for thread in &process.threads {
            costs.add_calls(scope, thread, &mut all_calls);
            if can_hold_up_work(trace, process, thread) {
                costs.add_sleeps(scope, thread);
            }
        }
        for (gpu, gaps) in trace.gpus.iter().zip(&structure.gaps) {
            if gpu.process.index() == index {
                costs.charge_gaps(trace, gaps);
            }
        }
        if !costs.by_barrier.is_empty() {
            overall.merge(&costs);
            processes.push(ProcessBarriers { pid: process.pid, rows: costs.rows(trace) });
        }
    }
    if all_calls.is_empty() && overall.by_barrier.is_empty() {
        return Section::lacking(
            "No CUDA API call or host wait was recorded in the window.",
            "Capture with `nsys profile -t cuda,osrt`.",
        );
    }
    processes.sort_by_key(|process| process.pid);
    let call_rows = all_calls.iter().map(|(name, tally)| CallRow { api: trace.labels[*name].into(), tally: *tally });
    Section::Present(Barriers {
        rows: overall.rows(trace),
        processes,
        calls: ranked(call_rows, LISTED_ROWS, |row| row.tally.total_ns, |row| row.api.clone()),
        call_time_ns: all_calls.values().map(|tally| tally.total_ns).sum(),
    })
}

/// Background threads sleep all the time and hold nothing up, so only the threads that launch work count. In a trace
/// with no GPU work at all, the main thread does.
fn can_hold_up_work(trace: &Trace, process: &Process, thread: &Thread) -> bool {
    let launches = |thread: &Thread| thread.calls.iter().any(|call| call.has_work);
    let is_main_thread = thread.tid == process.pid;
    launches(thread) || (trace.gpus.is_empty() && is_main_thread && !process.threads.iter().any(launches))
}

impl BarrierCosts {
    fn on_host(&mut self, barrier: Barrier) -> &mut Tally {
        &mut self.by_barrier.entry(barrier).or_default().on_host
    }

    /// Every call is also added to `all_calls`, which saves a second pass.
    fn add_calls(&mut self, scope: Scope, thread: &Thread, all_calls: &mut HashMap<Label, Tally>) {
        let mut pauses = Tally::default();
        let mut last_launch_end = None;
        let mut blocked_since_launch = Ns::ZERO;
        thread.calls.iter().for_each(|call| {
            let Some(time) = scope.host_time(call.span) else { return };
            all_calls.entry(call.name).or_default().add(time);
            if call.kind.blocks() {
                let kind = if call.kind == CallKind::Sync { BarrierKind::SyncApi } else { BarrierKind::BlockingMemcpy };
                self.on_host(Barrier { kind, call: Some(call.name) }).add(time);
                blocked_since_launch += time;
            } else if call.kind.launches() {
                if let Some(end) = last_launch_end {
                    // Time in blocking calls is counted under those calls.
                    let pause = call.span.start - end - blocked_since_launch;
                    if pause >= LAUNCHER_GAP {
                        pauses.add(pause);
                    }
                }
                last_launch_end = Some(call.span.end);
                blocked_since_launch = Ns::ZERO;
            }
        });
        if pauses.count > 0 {
            self.on_host(Barrier::LAUNCHER_PAUSE).merge(pauses);
        }
    }

    fn add_sleeps(&mut self, scope: Scope, thread: &Thread) {
        let mut calls_begun = 0;
        for sleep in thread.waits.iter() {
            calls_begun = thread.calls.partition_point_near(calls_begun, |call| call.span.start <= sleep.span.start);
            // The driver sleeps inside sync calls, which are counted already.
            let is_in_call = calls_begun > 0 && thread.calls[calls_begun - 1].span.encloses(sleep.span);
            if !is_in_call && let Some(time) = scope.host_time(sleep.span) {
                self.on_host(Barrier { kind: BarrierKind::HostWait, call: Some(sleep.name) }).add(time);
            }
        }
    }

    /// Charges each gap that the host caused to one barrier at most: to the call or sleep that it was in, and otherwise
    /// to the pauses between launches.
    fn charge_gaps(&mut self, trace: &Trace, gaps: &Gaps) {
        let mut in_pauses: Ns = gaps.all.iter().filter(|gap| is_pause(gap)).map(|gap| gap.span.duration()).sum();
        for ((cause, activity), totals) in &gaps.by_activity {
            if *cause != Cause::LateLaunch
                && let Some(barrier) = barrier_of(trace, *activity)
                && let Some(cost) = self.by_barrier.get_mut(&barrier)
            {
                cost.gpu_idle += totals.tally.total_ns;
                if *cause == Cause::HostWork {
                    in_pauses -= totals.tally.total_ns;
                }
            }
        }
        if let Some(cost) = self.by_barrier.get_mut(&Barrier::LAUNCHER_PAUSE) {
            cost.gpu_idle += in_pauses;
        }
    }

    fn merge(&mut self, other: &Self) {
        for (barrier, cost) in &other.by_barrier {
            let sum = self.by_barrier.entry(*barrier).or_default();
            sum.on_host.merge(cost.on_host);
            sum.gpu_idle += cost.gpu_idle;
        }
    }

    fn rows(&self, trace: &Trace) -> Vec<BarrierRow> {
        let has_gpus = !trace.gpus.is_empty();
        let rows = self.by_barrier.iter().map(|(barrier, cost)| BarrierRow {
            kind: barrier.kind,
            api: barrier.call.map_or("cpu_launcher_gap", |name| &trace.labels[name]).into(),
            tally: cost.on_host,
            idle_ns: has_gpus.then_some(cost.gpu_idle),
        });
        ranked(rows, LISTED_ROWS, |row| row.tally.total_ns, |row| (row.kind, row.api.clone()))
    }
}

fn is_pause(gap: &Gap) -> bool {
    gap.cause == Cause::HostWork || (gap.cause == Cause::LateLaunch && gap.span.duration() >= LAUNCHER_GAP)
}

fn barrier_of(trace: &Trace, activity: ActivityIds) -> Option<Barrier> {
    let kind = match activity.kind {
        ActivityKind::OsWait => BarrierKind::HostWait,
        ActivityKind::Call => match calls::kind(&trace.labels[activity.name?]) {
            CallKind::Sync => BarrierKind::SyncApi,
            // The name of an async copy does not show that it blocked on pageable memory.
            CallKind::BlockingCopy | CallKind::AsyncCopy => BarrierKind::BlockingMemcpy,
            _ => return None,
        },
        ActivityKind::Profiler | ActivityKind::Range | ActivityKind::Untraced => return None,
    };
    Some(Barrier { kind, call: activity.name })
}
