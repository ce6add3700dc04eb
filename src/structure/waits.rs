//! Finds how long each rank waited inside each collective, and why the late rank was late.
//!
//! A collective kernel spins until every rank has arrived, so its duration is not the cost of communication. The rank
//! that arrives last waits for nobody: its kernel is the shortest, and shows the true transfer time.
//!
//! 1. On every other rank, the part of the kernel before that transfer is a wait.
//! 2. The ranks were level at the end of their previous collective. Each one's idle time since then is its lead-in.
//! 3. As far as the late rank's lead-in has more host-caused idle time than the waiting rank's, its host caused the
//!    wait. As far as it has more unexplained idle time, no cause is claimed. The rest is its slower GPU work,
//!    or its larger batch where the steps' labels show one. Between the stages of a pipeline that is far from full,
//!    no cause is claimed: neither stage is slow.
//! 4. The parts are scaled down to the share of the wait that no compute hides, since only that share is lost.
//!
//! Comparing the kernels' start times would be simpler, but it needs the clocks of all hosts to agree within
//! microseconds. Durations need no common clock.

use super::gaps::{Gaps, IdleTime};
use super::host_time::HostTime;
use super::load;
use super::matching::{CollectiveInstance, Matching, Member, MemberId};
use super::pipeline::{self, Pipeline};
use super::steps::{Periods, Step};
use super::sweep::Exposure;
use crate::report::collectives::Lateness;
use crate::trace::{Batch, Column, FirstClaim, GpuId, Id, Ns, Span};

/// One rank's wait in one collective.
#[derive(Clone, Copy)]
pub struct Wait {
    /// The kernel that waits.
    pub member: MemberId,
    pub span: Span,
    pub late: GpuId,
    /// The part that is exposed in the GPU's budget, which leaves out the time beside blocked kernels.
    pub exposed: Ns,
    /// The part that no running kernel hides, and that the late rank's host caused.
    pub by_host: Ns,
    /// The same for the late rank's GPU work.
    by_work: Ns,
    is_batch_larger: bool,
}

/// A wait's `by_host`, by cause. Few waits have any.
#[derive(Clone, Copy)]
pub struct HostWait {
    pub span: Span,
    pub late: GpuId,
    pub time: HostTime,
}

/// The waits of one GPU, in the order of its collective kernels.
#[derive(Default)]
pub struct Waits {
    pub all: Column<Wait>,
    pub for_hosts: Column<HostWait>,
}

impl Wait {
    /// What is lost to the late rank's slower GPU work on a batch like this rank's.
    pub fn by_gpu(&self) -> Ns {
        self.by_work - self.by_load()
    }

    /// What is lost to the late rank's larger batch.
    pub fn by_load(&self) -> Ns {
        if self.is_batch_larger { self.by_work } else { Ns::ZERO }
    }

    /// What this wait adds to the late rank's record. Being late counts once for all who wait, so not here.
    pub fn lateness(&self) -> Lateness {
        Lateness {
            times_late: 0,
            caused_wait_ns: self.span.duration(),
            by_host_ns: self.by_host,
            by_gpu_ns: self.by_work,
            by_load_ns: self.by_load(),
        }
    }
}

/// The waits of each GPU.
#[inline(never)]
pub fn find(
    matching: &Matching,
    exposures: &[Exposure],
    gaps: &[Gaps],
    steps: &[Vec<Step>],
    pipelines: &[Pipeline],
) -> Vec<Waits> {
    let lead_ins = matching.members.iter().zip(gaps).map(|(members, gaps)| LeadIns::of(members, gaps)).collect();
    let periods = steps.iter().map(|steps| Periods::of(steps)).collect();
    let handovers = matching.kinds.iter().map(pipeline::hands_over).collect();
    let mut finder = WaitFinder { matching, steps, periods, handovers, pipelines, lead_ins };
    exposures.iter().enumerate().map(|(gpu, exposure)| finder.waits_of(GpuId::from_index(gpu), exposure)).collect()
}

/// For each collective kernel of a GPU, the idle time since the one before. Most have none, and share the first entry.
struct LeadIns {
    places: Column<usize>,
    times: Column<IdleTime>,
}

impl LeadIns {
    fn of(members: &Column<Member>, gaps: &Gaps) -> Self {
        let mut places = Column::default();
        let mut times = Column::from_iter([IdleTime::default()]);
        let mut level_at = Ns::MIN;
        let mut near = 0;
        members.iter().for_each(|member| {
            let idle = gaps.idle_in(Span::new(level_at, member.span.start), &mut near);
            if idle.by_host.total() + idle.unexplained == Ns::ZERO {
                places.push(0);
            } else {
                places.push(times.len());
                times.push(idle);
            }
            level_at = level_at.max(member.span.end);
        });
        Self { places, times }
    }
}

struct WaitFinder<'a> {
    matching: &'a Matching,
    steps: &'a [Vec<Step>],
    periods: Vec<Periods>,
    /// For each kind of collective, whether it passes work between the stages of a pipeline.
    handovers: Vec<bool>,
    pipelines: &'a [Pipeline],
    /// For each GPU.
    lead_ins: Vec<LeadIns>,
}

impl WaitFinder<'_> {
    #[inline(always)]
    fn lead_in(&self, member: MemberId) -> IdleTime {
        let LeadIns { places, times } = &self.lead_ins[member.gpu.index()];
        times[places[member.position()]]
    }

    fn waits_of(&mut self, gpu: GpuId, exposure: &Exposure) -> Waits {
        let mut waits = Waits::default();
        let mut claims = FirstClaim::default();
        let mut exposed_times = exposure.collective.cursor();
        let mut blocked_times = exposure.blocked.cursor();
        let is_stage = self.pipelines.iter().any(|pipeline| pipeline.has(gpu));
        self.matching.members_with_ids(gpu).for_each(|(id, member)| {
            // Where collectives overlap on one GPU, the exposed time goes to the one that began first.
            let claimed = claims.claim(member.span);
            if let Some(instance) = self.matching.instance_of(member)
                && member.span.duration() > instance.transfer
            {
                let span = Span::new(member.span.start, member.span.end - instance.transfer);
                let exposed = exposed_times.within(span.clip(claimed));
                let mut wait = Wait {
                    member: id,
                    span,
                    late: instance.late.gpu,
                    exposed,
                    by_host: Ns::ZERO,
                    by_work: Ns::ZERO,
                    is_batch_larger: false,
                };
                if !(is_stage && self.handovers[member.kind.index()]) {
                    let lost = exposed + blocked_times.within(span.clip(claimed));
                    self.explain(&mut wait, instance, lost, &mut waits.for_hosts);
                }
                waits.all.push(wait);
            }
        });
        waits
    }

    fn explain(&mut self, wait: &mut Wait, instance: &CollectiveInstance, lost: Ns, for_hosts: &mut Column<HostWait>) {
        let waiting = wait.member;
        let member = self.matching.member(waiting);
        let waiting_idle = self.lead_in(waiting);
        let late_idle = self.lead_in(instance.late);
        let length = wait.span.duration();

        // Idle time that the waiting rank had too did not make the other one late.
        let host_part = (late_idle.by_host.total() - waiting_idle.by_host.total()).clamp(Ns::ZERO, length);
        let unexplained_part = (late_idle.unexplained - waiting_idle.unexplained).clamp(Ns::ZERO, length - host_part);
        let gpu_part = length - host_part - unexplained_part;

        let lost_share = lost.share_of(length);
        if host_part > Ns::ZERO {
            let time = late_idle.by_host.scaled(host_part.share_of(late_idle.by_host.total()) * lost_share);
            wait.by_host = time.total();
            for_hosts.push(HostWait { span: wait.span, late: wait.late, time });
        }
        // With a rank unseen, the one that looks late may itself have been waiting for that rank.
        if gpu_part > Ns::ZERO && self.matching.has_all_ranks(member) {
            wait.by_work = gpu_part.scaled(lost_share);
            wait.is_batch_larger = self.has_larger_batch(instance, waiting.gpu, member);
        }
    }

    fn has_larger_batch(&mut self, instance: &CollectiveInstance, gpu: GpuId, waiting: &Member) -> bool {
        // The stages of a pipeline work on different batches by design.
        if self.handovers[waiting.kind.index()] {
            return false;
        }
        let late = self.batch_at(instance.late.gpu, instance.late_start);
        let waiting = self.batch_at(gpu, waiting.span.start);
        late.zip(waiting).is_some_and(|(late, waiting)| load::is_larger(late, waiting))
    }

    #[inline(always)]
    fn batch_at(&mut self, gpu: GpuId, moment: Ns) -> Option<Batch> {
        let step = self.periods[gpu.index()].step_at(moment)?;
        Some(self.steps[gpu.index()][step].batch)
    }
}
