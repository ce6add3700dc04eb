//! Splits each collective kernel into waiting and transfer, and finds why the late rank was late.

use super::gaps::{Gaps, HostTime};
use super::matching::{Instance, Matching, Member};
use super::sweep::Exposure;
use crate::trace::{Column, FirstClaim, GpuId, Id, Ns, Span};

/// One rank's wait in one collective.
#[derive(Clone, Copy)]
pub struct Wait {
    pub span: Span,
    pub late: GpuId,
    /// The part that no compute hides.
    pub exposed: Ns,
    /// Of that, what the late rank's host caused, and what its slower GPU work did.
    pub by_host: HostTime,
    pub by_gpu: Ns,
}

/// A kernel's share of the exposed collective time.
pub struct Split {
    pub exposed: Ns,
    pub wait: Option<Wait>,
    /// All ranks were seen, so the rest of `exposed` is the link's.
    pub is_complete: bool,
}

/// How long a GPU was idle between its previous collective, where the ranks were level, and this one.
#[derive(Clone, Copy)]
struct LeadIn {
    host: HostTime,
    unexplained: Ns,
}

pub struct Splitter<'a> {
    matching: &'a Matching,
    lead_ins: Vec<Column<LeadIn>>,
    ranks_missing: bool,
}

impl<'a> Splitter<'a> {
    pub fn new(matching: &'a Matching, gaps: &[Gaps], ranks_missing: bool) -> Self {
        let lead_ins = matching.members.iter().zip(gaps).map(|(members, gaps)| {
            let (mut level, mut near) = (Ns::MIN, 0);
            let lead_in = |member: &Member| {
                let (host, unexplained) = gaps.within(Span::new(level, member.span.start), &mut near);
                level = level.max(member.span.end);
                LeadIn { host, unexplained }
            };
            members.iter().map(lead_in).collect()
        });
        Self { matching, lead_ins: lead_ins.collect(), ranks_missing }
    }

    pub fn split(
        &self,
        gpu: GpuId,
        exposure: &'a Exposure,
    ) -> impl Iterator<Item = (&'a Member, Option<&'a Instance>, Split)> {
        let (mut first, mut cursor) = (FirstClaim::default(), exposure.collective.cursor());
        let members = self.matching.members[gpu.index()].iter().zip(self.lead_ins[gpu.index()].iter());
        // Not inlined, since a browser optimises a hot function only for its next call.
        members.map(
            #[inline(never)]
            move |(member, own)| {
                let claimed = first.claim(member.span);
                let instance = member.instance.map(|index| &self.matching.instances[index as usize]);
                let recorded = self.matching.message(member).and_then(|message| message.ranks);
                let is_complete = instance
                    .is_some_and(|instance| recorded.map_or(!self.ranks_missing, |ranks| instance.ranks >= ranks));
                let wait = instance.filter(|instance| member.span.duration() > instance.transfer).map(|instance| {
                    let span = Span::new(member.span.start, member.span.end - instance.transfer);
                    let exposed = cursor.within(span.clip(claimed));
                    let late = self.lead_ins[instance.late.gpu.index()][instance.late.member as usize];
                    // Idle time that the waiting rank had too did not make the other one late.
                    let extra = |theirs: Ns, ours: Ns, most: Ns| (theirs - ours).clamp(Ns::ZERO, most);
                    let host = extra(late.host.total(), own.host.total(), span.duration());
                    let rest =
                        span.duration() - host - extra(late.unexplained, own.unexplained, span.duration() - host);
                    let visible = exposed.share_of(span.duration());
                    let by_host = late.host.scaled(host.share_of(late.host.total()) * visible);
                    // With a rank unseen, the "late" one may itself have been waiting for that.
                    Wait {
                        span,
                        late: instance.late.gpu,
                        exposed,
                        by_host,
                        by_gpu: if is_complete { rest.scaled(visible) } else { Ns::ZERO },
                    }
                });
                (member, instance, Split { exposed: cursor.within(claimed), wait, is_complete })
            },
        )
    }
}
