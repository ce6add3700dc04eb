//! Finds pipeline stages that take turns, and so leave each other idle.
//!
//! With one batch in flight, every stage but one is stalled at any moment. Its GPU is idle, or spins in a receive. That
//! looks like a slow host on the first stage and like a slow neighbour on the others, but it is neither.
//!
//! 1. GPUs that are joined by collectives form a group. It may be a pipeline if all of them hand work over, by sends
//!    and receives, in nearly every step.
//! 2. A GPU is stalled in its idle gaps and in its exposed handovers. Gaps between late launches are the stage's own
//!    slowness, and count as work.
//! 3. A GPU's bubbles are the times in which it is stalled while another of the group works.
//! 4. In a full pipeline the slowest stage never stalls. So the bubbles of the busiest GPU are what more batches would
//!    win, and the group is listed if those are a large share of its working time.

use std::collections::BTreeMap;

use super::gaps::Gaps;
use super::matching::{CollectiveKind, Matching, Member};
use super::steps::{Periods, Step};
use super::sweep::Exposure;
use crate::knowledge::kernels::{ALL_REDUCE, BROADCAST, SEND_RECV};
use crate::report::idle::Cause;
use crate::stats::median_count;
use crate::trace::{GpuId, Id, Intervals, Ns, Span, ratio};

/// Two equal stages with one batch stall for half of the time. Ranks that work side by side, and are now and then
/// late for each other, stay well below this.
const LEAST_BUBBLE_SHARE: f64 = 0.25;
/// A stage hands over in every step, but the capture may cut some. A worker that only sends its KV cache does not.
const LEAST_SHARE_OF_STEPS: f64 = 0.8;
/// Fewer handovers than this show no pattern.
const FEWEST_HANDOVERS: usize = 3;

/// A pipeline that is far from full.
pub struct Pipeline {
    pub gpus: Vec<StageGpu>,
    /// A stage may have several tensor-parallel GPUs.
    pub stage_count: usize,
    /// The time in which any stage works.
    pub active: Ns,
    /// The bubbles of the GPU that has the least of them.
    pub least_bubbles: Ns,
}

pub struct StageGpu {
    pub gpu: GpuId,
    pub working: Ns,
    /// The stalls that are mostly bubbles, each of them whole.
    pub stalls: Vec<Span>,
}

impl Pipeline {
    pub fn has(&self, gpu: GpuId) -> bool {
        self.gpus.iter().any(|stage| stage.gpu == gpu)
    }
}

/// Besides sends and receives, the last stage may broadcast the sampled tokens to the others.
pub fn hands_over(kind: &CollectiveKind) -> bool {
    [SEND_RECV, BROADCAST].contains(&kind.operation)
}

/// Each slice has one entry for each GPU.
pub struct PipelineFinder<'a> {
    pub window: Span,
    pub matching: &'a Matching,
    pub exposures: &'a [Exposure],
    pub gaps: &'a [Gaps],
    pub steps: &'a [Vec<Step>],
}

impl PipelineFinder<'_> {
    #[inline(never)]
    pub fn find(&self) -> Vec<Pipeline> {
        if self.matching.kinds.iter().all(|kind| kind.operation != SEND_RECV) {
            return Vec::new();
        }
        let is_candidate = |group: &Vec<GpuId>| group.len() > 1 && group.iter().all(|gpu| self.hands_over(*gpu));
        self.groups().into_iter().filter(is_candidate).filter_map(|group| self.measure(&group)).collect()
    }

    fn groups(&self) -> Vec<Vec<GpuId>> {
        // Each GPU starts as a group of its own, and a merged group keeps one of the two numbers.
        let mut group_of = Vec::from_iter(0..self.steps.len());
        for (gpu, members) in self.matching.members.iter().enumerate() {
            for instance in members.iter().filter_map(|member| self.matching.instance_of(member)) {
                let (kept, merged) = (group_of[gpu], group_of[instance.late.gpu.index()]);
                if kept != merged {
                    group_of.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
                }
            }
        }
        let mut groups = BTreeMap::<usize, Vec<GpuId>>::new();
        for (gpu, group) in group_of.into_iter().enumerate() {
            groups.entry(group).or_default().push(GpuId::from_index(gpu));
        }
        groups.into_values().collect()
    }

    fn members_of(&self, gpu: GpuId, operation: &str) -> impl Iterator<Item = &Member> {
        let members = self.matching.members[gpu.index()].iter();
        members.filter(move |member| self.matching.kind(member.kind).operation == operation)
    }

    fn hands_over(&self, gpu: GpuId) -> bool {
        let steps = &self.steps[gpu.index()];
        let mut periods = Periods::of(steps);
        let mut steps_with_handover: Vec<_> =
            self.members_of(gpu, SEND_RECV).filter_map(|member| periods.step_at(member.span.start)).collect();
        steps_with_handover.dedup();
        self.members_of(gpu, SEND_RECV).count() >= FEWEST_HANDOVERS
            && steps_with_handover.len() as f64 >= (LEAST_SHARE_OF_STEPS * steps.len() as f64).floor()
    }

    fn measure(&self, group: &[GpuId]) -> Option<Pipeline> {
        let working: Vec<_> = group.iter().map(|gpu| without([self.window], &self.stalls(*gpu))).collect();
        let active = union(working.concat());
        let active_time = total(&active);
        let least_bubbles = active_time - working.iter().map(|spans| total(spans)).max()?;
        let stage_count = ratio(group.len() as f64, self.gpus_per_stage(group)).round() as usize;
        if stage_count < 2 || least_bubbles.share_of(active_time) < LEAST_BUBBLE_SHARE {
            return None;
        }
        let gpus = group.iter().zip(&working).map(|(gpu, spans)| {
            let mut stalls = without([self.window], spans);
            stalls.retain(|stall| total(&without([*stall], &active)).share_of(stall.duration()) < 0.5);
            StageGpu { gpu: *gpu, working: total(spans), stalls }
        });
        Some(Pipeline { gpus: gpus.collect(), stage_count, active: active_time, least_bubbles })
    }

    /// The GPUs of a stage all-reduce in every layer, so the usual all-reduce tells how many they are.
    fn gpus_per_stage(&self, group: &[GpuId]) -> f64 {
        let instances = self.members_of(group[0], ALL_REDUCE).filter_map(|member| self.matching.instance_of(member));
        let sizes: Vec<_> = instances.map(|instance| u64::from(instance.ranks)).collect();
        // One all-reduce in a step, or fewer, is bookkeeping among the stages.
        if sizes.len() <= self.members_of(group[0], SEND_RECV).count() {
            return 1.0;
        }
        median_count(sizes).unwrap_or(1) as f64
    }

    fn stalls(&self, gpu: GpuId) -> Vec<Span> {
        let members = self.matching.members[gpu.index()].iter();
        let handovers: Intervals =
            members.filter(|member| hands_over(&self.matching.kind(member.kind))).map(|member| member.span).collect();
        let exposed: Vec<_> = self.exposures[gpu.index()].collective.iter().collect();
        let hidden = without(handovers.iter(), &exposed);
        let mut stalls = without(handovers.iter(), &hidden);

        // An unrecorded graph is work, however idle it looks.
        let gaps = self.gaps[gpu.index()].all.iter();
        let stalled = gaps.filter(|gap| ![Cause::LateLaunch, Cause::UnrecordedGraph].contains(&gap.cause));
        stalls.extend(stalled.map(|gap| gap.span));
        union(stalls)
    }
}

fn total(spans: &[Span]) -> Ns {
    spans.iter().map(|span| span.duration()).sum()
}

fn union(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort();
    Intervals::from_iter(spans).iter().collect()
}

/// What is left of `spans` outside `holes`. Both are in order, and without overlaps.
fn without(spans: impl IntoIterator<Item = Span>, holes: &[Span]) -> Vec<Span> {
    let mut left = Vec::new();
    for span in spans {
        let mut start = span.start;
        let later = &holes[holes.partition_point(|hole| hole.end <= span.start)..];
        for hole in later.iter().take_while(|hole| hole.start < span.end) {
            if start < hole.start {
                left.push(Span::new(start, hole.start));
            }
            start = hole.end;
        }
        if start < span.end {
            left.push(Span::new(start, span.end));
        }
    }
    left
}
