//! The collective kernels of a window, and the instances that they form.

use std::num::NonZeroU32;

use foldhash::HashMap;

use super::kinds::{CollectiveKind, classify, is_grouped_all_to_all};
use crate::knowledge::kernels::{ALL_TO_ALL, SEND_RECV};
use crate::report::collectives::RankCoverage;
use crate::structure::ownership::Owner;
use crate::structure::scope::Scope;
use crate::trace::{Category, Column, GpuId, Id, Message, Ns, Origin, Process, Span, Trace, Work, WorkId};

/// A place in `Matching::kinds`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindId(u16);

impl KindId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A place in one of the columns of a `Matching`. It counts from one, so that an `Option` of it takes no more room.
#[derive(Clone, Copy)]
struct Slot(NonZeroU32);

impl Id for Slot {
    fn from_index(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// One collective kernel.
pub struct Member {
    /// Its place in its GPU's work.
    work_index: u32,
    /// A copy of the work's span, which is read too often to look it up.
    pub span: Span,
    pub kind: KindId,
    instance: Option<Slot>,
    message: Option<Slot>,
}

const _: () = assert!(size_of::<Member>() <= 32);

impl Member {
    /// `gpu` is the one whose member it is.
    pub fn work(&self, gpu: GpuId) -> WorkId {
        WorkId { gpu, index: self.work_index }
    }

    pub fn is_matched(&self) -> bool {
        self.instance.is_some()
    }

    /// The place of its instance in `Matching::instances`, which all members of that instance share.
    pub fn instance_index(&self) -> Option<usize> {
        self.instance.map(Slot::index)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MemberId {
    pub gpu: GpuId,
    pub(super) position: u32,
}

impl MemberId {
    /// The member's place among those of its GPU.
    pub fn position(self) -> usize {
        self.position as usize
    }
}

/// One collective: a kernel on each of several GPUs.
pub struct CollectiveInstance {
    /// The duration of the shortest kernel.
    pub transfer: Ns,
    /// The member that has that kernel.
    pub late: MemberId,
    /// When that kernel starts. Its member lies far off in memory from those that wait for it.
    pub late_start: Ns,
    pub ranks: u32,
    /// Whether any kernel is longer than the shortest.
    pub has_waiting: bool,
}

#[derive(Default)]
pub struct Matching {
    /// For each GPU, in order of their starts.
    pub members: Vec<Column<Member>>,
    pub instances: Column<CollectiveInstance>,
    pub kinds: Vec<CollectiveKind>,
    messages: Column<Message>,
    pub coverage: RankCoverage,
}

impl Matching {
    #[inline(always)]
    pub fn member(&self, id: MemberId) -> &Member {
        &self.members[id.gpu.index()][id.position()]
    }

    pub fn members_with_ids(&self, gpu: GpuId) -> impl Iterator<Item = (MemberId, &Member)> {
        let members = self.members[gpu.index()].iter().enumerate();
        members.map(move |(position, member)| (MemberId { gpu, position: position as u32 }, member))
    }

    pub fn kind(&self, id: KindId) -> CollectiveKind {
        self.kinds[id.index()]
    }

    pub fn instance_of(&self, member: &Member) -> Option<&CollectiveInstance> {
        member.instance_index().map(|index| &self.instances[index])
    }

    /// What the host said about the collective when it launched this kernel.
    pub fn message_of(&self, member: &Member) -> Option<&Message> {
        member.message.map(|slot| &self.messages[slot.index()])
    }

    /// Whether the member was matched with every rank that took part. Only then is the shortest kernel the transfer.
    pub fn has_all_ranks(&self, member: &Member) -> bool {
        let Some(instance) = self.instance_of(member) else { return false };
        match self.stated_ranks(member) {
            // A send involves two ranks, however many its communicator has.
            Some(ranks) if instance.ranks < ranks => {
                self.kind(member.kind).operation == SEND_RECV && !self.coverage.lacks_ranks()
            }
            Some(_) => true,
            None => !self.coverage.lacks_ranks(),
        }
    }

    /// The size of the member's group, where its communicator or its kernel's name tells it.
    pub fn stated_ranks(&self, member: &Member) -> Option<u32> {
        self.message_of(member).and_then(|message| message.ranks).or(self.kind(member.kind).ranks)
    }

    /// All collective kernels in the window, none of them matched yet.
    pub(super) fn unmatched(scope: Scope) -> Self {
        let mut matching = Self::default();
        for gpu in scope.trace.gpu_ids() {
            matching.add_gpu(scope, gpu);
        }
        matching
    }

    fn add_gpu(&mut self, scope: Scope, gpu: GpuId) {
        let process = scope.trace.process_of(scope.trace.gpu(gpu));
        let mut known_kinds = HashMap::default();
        let mut members = Column::default();
        scope.work_with_ids(gpu).filter(|(_, work)| work.category == Category::Collective).for_each(|(id, work)| {
            let message = message_of_launch(process, work);
            let host_operation = message.and_then(|message| message.operation);
            let kind = *known_kinds
                .entry((work.name, host_operation))
                .or_insert_with(|| self.intern_kind(classify(scope.trace, work.name, host_operation)));
            let message = message.map(|message| self.store_message(message));
            members.push(Member { work_index: id.index, span: work.span, kind, instance: None, message });
        });
        self.members.push(members);
    }

    /// Renames the instances of sends and receives that are all-to-alls. One member decides for all, since a rank
    /// leaves out the messages that are empty.
    pub(super) fn name_all_to_alls(&mut self, trace: &Trace) {
        if self.messages.is_empty() || self.kinds.iter().all(|kind| kind.operation != SEND_RECV) {
            return;
        }
        let mut renamed = vec![None; self.instances.len()];
        for (index, kind) in renamed.iter_mut().enumerate() {
            let instance = &self.instances[index];
            let late = self.member(instance.late);
            let old = self.kind(late.kind);
            if old.operation == SEND_RECV && is_grouped_all_to_all(trace, late.work(instance.late.gpu), instance.ranks)
            {
                *kind = Some(self.intern_kind(CollectiveKind { operation: ALL_TO_ALL, ..old }));
            }
        }
        for member in self.members.iter_mut().flat_map(Column::iter_mut) {
            if let Some(kind) = member.instance_index().and_then(|index| renamed[index]) {
                member.kind = kind;
            }
        }
    }

    fn intern_kind(&mut self, kind: CollectiveKind) -> KindId {
        if let Some(index) = self.kinds.iter().position(|known| *known == kind) {
            return KindId(index as u16);
        }
        self.kinds.push(kind);
        KindId(self.kinds.len() as u16 - 1)
    }

    fn store_message(&mut self, message: Message) -> Slot {
        self.messages.push(message);
        Slot::from_index(self.messages.len() - 1)
    }

    /// Makes one instance of these members.
    pub(super) fn join(&mut self, ids: &[MemberId]) {
        let duration = |id: &MemberId| self.member(*id).span.duration();
        let Some(&late) = ids.iter().min_by_key(|id| (duration(id), id.gpu)) else { return };
        let transfer = duration(&late);
        let has_waiting = ids.iter().any(|id| duration(id) > transfer);

        let slot = Slot::from_index(self.instances.len());
        let late_start = self.member(late).span.start;
        self.instances.push(CollectiveInstance { transfer, late, late_start, ranks: ids.len() as u32, has_waiting });
        for id in ids {
            self.members[id.gpu.index()][id.position()].instance = Some(slot);
        }
    }
}

fn message_of_launch(process: &Process, work: &Work) -> Option<Message> {
    // A graph's launch stands for many kernels, so nothing that was said of it is about this one.
    if work.origin != Origin::Single || process.messages.is_empty() {
        return None;
    }
    let correlation = Owner::of(process, work)?.call.correlation?;
    process.messages.get(&correlation).copied()
}
