//! What a report keeps of a replay.

use enum_map::EnumMap;

use super::cost::{Outlook, multiplier};
use super::edits::EdgeLengths;
use super::graph::{EdgeKind, NodeId};
use super::outcome::{Outcome, length};
use super::{Replay, estimate};
use crate::report::replay::{
    CostRow, CostSource, PathCause, PathRow, PhaseTimes, ProfilerShare, ReplaySummary, StepTimes,
};
use crate::report::text::OwnWords;
use crate::structure::Structure;
use crate::structure::scope::Scope;
use crate::text::percent;
use crate::trace::{Category, GpuId, Id, Ns, Phase};

/// A part of the critical path is worth a caveat from this share.
const NOTABLE_SHARE: f64 = 0.05;

#[inline(never)]
pub fn summarise(replay: &Replay, scope: Scope, structure: &Structure) -> ReplaySummary {
    let unprofiled = replay.unprofiled();
    let phase_times = |phase: Phase| {
        let times = StepTimes { recorded_ns: replay.recorded.mean(phase)?, unprofiled: unprofiled.phases[phase]? };
        let steps = replay.recorded.count(phase).div_ceil(replay.gpus_with_steps);
        Some(PhaseTimes { phase, steps, mean_tokens: replay.tokens_per_step(phase), times })
    };
    let recorded_ns = replay.recorded.mean_of(|phase| replay.recorded.mean(phase).unwrap_or_default());
    let path = path_rows(replay);
    ReplaySummary {
        error_pct: 100.0 * replay.error(),
        replayed_pct: replayed_pct(replay),
        window: unprofiled.window,
        step: unprofiled.step.map(|unprofiled| StepTimes { recorded_ns, unprofiled }),
        phases: Phase::ALL.into_iter().filter_map(phase_times).collect(),
        costs: cost_rows(replay, scope),
        gpus: profiler_shares(replay, scope, structure, replay.window - unprofiled.window.likely_ns),
        caveats: caveats(replay, structure, &path),
        path,
    }
}

fn replayed_pct(replay: &Replay) -> f64 {
    if replay.segments.len() == 1 {
        return 100.0;
    }
    let lengths = replay.segments.iter().map(|segment| length(&segment.item, |node| segment.item.graph.recorded(node)));
    lengths.sum::<Ns>().pct_of(replay.window).min(100.0)
}

fn path_rows(replay: &Replay) -> Vec<PathRow> {
    let recorded = replay.totals_of_path(&EdgeLengths::none(), true);
    let unprofiled = replay.path_totals(&[]);
    let rows = recorded.into_iter().map(|(cause, recorded_ns)| PathRow {
        cause,
        recorded_ns,
        unprofiled_ns: unprofiled[cause],
    });
    rows.filter(|row| row.recorded_ns + row.unprofiled_ns > Ns::ZERO).collect()
}

fn cost_rows(replay: &Replay, scope: Scope) -> Vec<CostRow> {
    let mut host_times = EnumMap::<CostSource, Ns>::default();
    for segment in &replay.segments {
        for span in &segment.item.graph.host_spans {
            for (source, cost) in span.costs {
                host_times[source] += cost.scaled(segment.weight);
            }
        }
    }
    let processes = scope.trace.gpus.chunk_by(|a, b| a.process == b.process).count() as u64;
    let row = |(source, host_time): (CostSource, Ns)| {
        let gain = |bound| {
            let mut removed = EnumMap::default();
            removed[source] = multiplier(source, bound, replay.is_call_cost_measured);
            replay.unedited.length - Outcome::of(&replay.segments, &EdgeLengths::without_costs(removed)).length
        };
        let is_from_trace = replay.is_call_cost_measured || !matches!(source, CostSource::Calls | CostSource::Ranges);
        CostRow { source, host_ns: host_time.per(processes), window_gain: estimate(gain), is_from_trace }
    };
    host_times.into_iter().filter(|(_, time)| *time > Ns::ZERO).map(row).collect()
}

/// Every GPU's window is shorter by `saved` without the profiler. What its collectives do not lose, its idle time does.
fn profiler_shares(replay: &Replay, scope: Scope, structure: &Structure, saved: Ns) -> Vec<ProfilerShare> {
    let edits = replay.edits(&[], Outlook::Likely);
    let mut less_waiting = vec![Ns::ZERO; scope.trace.gpus.len()];
    for segment in &replay.segments {
        let graph = &segment.item.graph;
        let times = graph.play(|edge| edits.lag(graph, edge));
        let shortening =
            |from: NodeId, to: NodeId| graph.recorded(to) - graph.recorded(from) - (times.of(to) - times.of(from));
        for edge in graph.edges.iter().filter(|edge| matches!(edge.kind, EdgeKind::Arrival { .. })) {
            let gpu = graph.nodes[edge.from.index()].gpu;
            less_waiting[gpu.index()] += shortening(edge.from, edge.to).scaled(segment.weight);
        }
    }
    let saved = saved.max(Ns::ZERO);
    let share = |gpu: GpuId| {
        let budget = structure.exposures[gpu.index()].budget;
        let collective_ns = less_waiting[gpu.index()].clamp(Ns::ZERO, budget.exposed_collective_ns.min(saved));
        ProfilerShare { gpu, idle_ns: (saved - collective_ns).min(budget.idle_ns), collective_ns }
    };
    scope.trace.gpu_ids().map(share).collect()
}

fn caveats(replay: &Replay, structure: &Structure, path: &[PathRow]) -> Vec<OwnWords> {
    let mut caveats = Vec::new();
    let whole: Ns = path.iter().map(|row| row.unprofiled_ns).sum();
    let unexplained: Ns =
        path.iter().filter(|row| row.cause == PathCause::Unexplained).map(|row| row.unprofiled_ns).sum();
    if unexplained.share_of(whole) >= NOTABLE_SHARE {
        caveats.push(format!(
            "{} of the critical path is delay that no recorded dependency explains. Predictions keep it as it is.",
            percent(unexplained.pct_of(whole))
        ));
    }
    let unmatched = unmatched_collective_time(replay).per(structure.steps.len() as u64);
    if unmatched.share_of(replay.window) >= NOTABLE_SHARE {
        caveats.push(
            "Collectives with no partner in these files keep their recorded length, though part of it is waiting that \
             the profiler or a fix would change. Drop the files of all ranks together."
                .into(),
        );
    }
    caveats.into_iter().map(Into::into).collect()
}

/// Summed over GPUs.
fn unmatched_collective_time(replay: &Replay) -> Ns {
    let mut time = Ns::ZERO;
    for segment in &replay.segments {
        for edge in &segment.item.graph.edges {
            if matches!(edge.kind, EdgeKind::Work { category: Category::Collective, .. }) {
                time += edge.lag.scaled(segment.weight);
            }
        }
    }
    time
}
