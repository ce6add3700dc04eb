//! The collective kernels of a window, and the instances that they form.

use std::num::NonZeroU32;

use foldhash::HashMap;

use crate::knowledge::kernels::{self, UNKNOWN_OPERATION};
use crate::structure::ownership::Owner;
use crate::structure::ranks::MissingRanks;
use crate::structure::scope::Scope;
use crate::trace::{
    Category, Column, GpuId, Id, Label, Message, Ns, Origin, Process, Span, Trace, Work, WorkId, WorkName,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CollectiveKind {
    pub operation: &'static str,
    pub backend: &'static str,
}

/// A place in `Matching::kinds`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindId(u16);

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
    pub work: WorkId,
    /// A copy of the work's span, which matching reads too often to look it up.
    pub span: Span,
    pub kind: KindId,
    instance: Option<Slot>,
    message: Option<Slot>,
}

const _: () = assert!(size_of::<Member>() <= 40);

impl Member {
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
    /// Whether the trace is known to lack a rank of the run, or a part of a file.
    may_lack_ranks: bool,
}

impl Matching {
    pub fn member(&self, id: MemberId) -> &Member {
        &self.members[id.gpu.index()][id.position()]
    }

    pub fn members_with_ids(&self, gpu: GpuId) -> impl Iterator<Item = (MemberId, &Member)> {
        let members = self.members[gpu.index()].iter().enumerate();
        members.map(move |(position, member)| (MemberId { gpu, position: position as u32 }, member))
    }

    pub fn kind(&self, id: KindId) -> CollectiveKind {
        self.kinds[usize::from(id.0)]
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
        match self.message_of(member).and_then(|message| message.ranks) {
            Some(recorded_ranks) => instance.ranks >= recorded_ranks,
            None => !self.may_lack_ranks,
        }
    }

    /// All collective kernels in the window, none of them matched yet.
    pub(super) fn unmatched(scope: Scope) -> Self {
        let trace = scope.trace;
        let may_lack_ranks = MissingRanks::of(trace).is_some() || trace.is_partial();
        let mut matching = Self { may_lack_ranks, ..Self::default() };
        for gpu in trace.gpu_ids() {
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
            members.push(Member { work: id, span: work.span, kind, instance: None, message });
        });
        self.members.push(members);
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
        self.instances.push(CollectiveInstance { transfer, late, ranks: ids.len() as u32, has_waiting });
        for id in ids {
            self.members[id.gpu.index()][id.position()].instance = Some(slot);
        }
    }
}

fn message_of_launch(process: &Process, work: &Work) -> Option<Message> {
    // A graph's launch stands for many kernels, so nothing that was said of it is about this one.
    if work.origin != Origin::Single {
        return None;
    }
    let correlation = Owner::of(process, work)?.call.correlation?;
    process.messages.get(&correlation).copied()
}

/// Some kernels serve every operation, and then only the host's call names it.
fn classify(trace: &Trace, kernel: WorkName, host_operation: Option<Label>) -> CollectiveKind {
    let name = &trace.work_names[kernel];
    let operation = kernels::operation(name).or_else(|| kernels::operation(&trace.labels[host_operation?]));
    CollectiveKind { operation: operation.unwrap_or(UNKNOWN_OPERATION), backend: kernels::backend(name) }
}
