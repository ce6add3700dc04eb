//! Finds the kernels on different GPUs that are one collective.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::scope::Scope;
use crate::knowledge::kernels::{self, SEND_RECV, UNKNOWN_OPERATION};
use crate::trace::{Category, Column, Gpu, GpuId, Id, Label, Message, Ns, Origin, Span, StreamId, WorkName};

/// Independent replicas overlap by chance, but not this often.
const PAIRED_SHARE: f64 = 0.9;

const PAIRING_SAMPLE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub operation: &'static str,
    pub backend: &'static str,
}

/// One collective kernel.
pub struct Member {
    pub span: Span,
    pub name: WorkName,
    pub instance: Option<u32>,
    /// Indices into `Matching::kinds` and `Matching::messages`.
    pub kind: u16,
    pub message: Option<u32>,
    stream: StreamId,
}

pub struct Instance {
    /// The shortest duration among the ranks.
    pub transfer: Ns,
    pub late: Place,
    pub ranks: u32,
    pub has_waiting: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub gpu: GpuId,
    pub member: u32,
}

#[derive(Default)]
pub struct Matching {
    /// For each GPU, by start.
    pub members: Vec<Column<Member>>,
    pub instances: Column<Instance>,
    pub kinds: Vec<Kind>,
    pub messages: Vec<Message>,
}

/// Some of one GPU's members, in order.
struct Queue {
    gpu: GpuId,
    members: Vec<u32>,
}

impl Matching {
    pub fn new(scope: Scope) -> Self {
        let mut matching = Self::default();
        scope.trace.gpus.iter().for_each(|gpu| matching.collect(scope, gpu));
        // Without communicators, one operation may serve two groups; then each has a stream of its own.
        for by_stream in [false, true] {
            for ((_, communicator), queues) in matching.unmatched(by_stream) {
                let is_recorded = communicator.is_some() && !by_stream;
                let groups = if is_recorded { vec![queues] } else { matching.groups(queues) };
                groups.iter().filter(|group| group.len() > 1).for_each(|group| matching.match_in_order(group));
            }
        }
        for ((kind, _), queues) in matching.unmatched(false) {
            if kind.operation == SEND_RECV {
                matching.match_pairs(&queues);
            }
        }
        matching
    }

    pub fn member(&self, place: Place) -> &Member {
        &self.members[place.gpu.index()][place.member as usize]
    }

    pub fn message(&self, member: &Member) -> Option<&Message> {
        member.message.map(|index| &self.messages[index as usize])
    }

    fn collect(&mut self, scope: Scope, gpu: &Gpu) {
        let (trace, process) = (scope.trace, scope.trace.process_of(gpu));
        let mut kinds = HashMap::default();
        let members = scope.work(gpu).filter(|work| work.category == Category::Collective).map(|work| {
            let call = work.call_id().filter(|_| work.origin == Origin::Single);
            let message = call.and_then(|call| process.messages.get(&process.call(call).correlation?)).copied();
            let said = message.and_then(|message| message.operation);
            let kind = *kinds.entry((work.name, said)).or_insert_with(|| {
                let name = &trace.work_names[work.name];
                let operation = kernels::operation(name).or_else(|| kernels::operation(&trace.labels[said?]));
                let kind = Kind { operation: operation.unwrap_or(UNKNOWN_OPERATION), backend: kernels::backend(name) };
                self.kinds.extend((!self.kinds.contains(&kind)).then_some(kind));
                self.kinds.iter().position(|known| *known == kind).unwrap_or(0) as u16
            });
            self.messages.extend(message);
            let message = message.map(|_| self.messages.len() as u32 - 1);
            Member { span: work.span, name: work.name, instance: None, kind, message, stream: work.stream }
        });
        let members = members.collect();
        self.members.push(members);
    }

    fn unmatched(&self, by_stream: bool) -> BTreeMap<(Kind, Option<Label>), Vec<Queue>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (gpu, members) in self.members.iter().enumerate() {
            let mut own = BTreeMap::<_, Vec<_>>::new();
            for (index, member) in members.iter().enumerate().filter(|(_, member)| member.instance.is_none()) {
                let communicator = self.message(member).and_then(|message| message.communicator);
                own.entry((member.kind, communicator, by_stream.then_some(member.stream)))
                    .or_default()
                    .push(index as u32);
            }
            for ((kind, communicator, _), members) in own {
                all.entry((self.kinds[usize::from(kind)], communicator))
                    .or_default()
                    .push(Queue { gpu: GpuId::from_index(gpu), members });
            }
        }
        all
    }

    fn span(&self, queue: &Queue, position: usize) -> Option<Span> {
        queue.members.get(position).map(|&member| self.member(Place { gpu: queue.gpu, member }).span)
    }

    fn groups(&self, mut queues: Vec<Queue>) -> Vec<Vec<Queue>> {
        queues.sort_by_key(|queue| std::cmp::Reverse(queue.members.len()));
        let mut groups: Vec<Vec<Queue>> = Vec::new();
        for queue in queues {
            let fits = |group: &&mut Vec<Queue>| {
                group.iter().all(|other| other.gpu != queue.gpu) && self.pair_up(&group[0], &queue)
            };
            match groups.iter_mut().find(fits) {
                Some(group) => group.push(queue),
                None => groups.push(vec![queue]),
            }
        }
        groups
    }

    /// Whether nearly every kernel of each has a partner in the other, while both were being recorded.
    fn pair_up(&self, a: &Queue, b: &Queue) -> bool {
        let (mut i, mut j, mut pairs, mut misses) = (0, 0, 0, 0);
        let shared_from = self.span(a, 0).max(self.span(b, 0)).unwrap_or_default().start;
        while let Some((left, right)) = self.span(a, i).zip(self.span(b, j)).filter(|_| pairs + misses < PAIRING_SAMPLE)
        {
            if left.overlaps(right) {
                (i, j, pairs) = (i + 1, j + 1, pairs + 1);
            } else {
                misses += usize::from(left.end.min(right.end) > shared_from);
                if left.end <= right.end { i += 1 } else { j += 1 }
            }
        }
        pairs > 0 && pairs as f64 >= PAIRED_SHARE * (pairs + misses) as f64
    }

    /// Every rank is inside a collective at some one moment; a kernel that ends before all have begun is a leftover.
    fn match_in_order(&mut self, group: &[Queue]) {
        let mut positions = vec![0; group.len()];
        let mut heads = Vec::new();
        loop {
            heads.clear();
            heads.extend(group.iter().zip(&positions).map_while(|(queue, position)| self.span(queue, *position)));
            let Some(latest_start) = heads.iter().map(|span| span.start).max().filter(|_| heads.len() == group.len())
            else {
                return;
            };
            if heads.iter().all(|span| span.end > latest_start) {
                self.join(
                    group
                        .iter()
                        .zip(&positions)
                        .map(|(queue, position)| Place { gpu: queue.gpu, member: queue.members[*position] }),
                );
                positions.iter_mut().for_each(|position| *position += 1);
            } else {
                positions
                    .iter_mut()
                    .zip(&heads)
                    .for_each(|(position, span)| *position += usize::from(span.end <= latest_start));
            }
        }
    }

    /// Pipeline stages send to one neighbour at a time; the two kernels overlap and end together.
    fn match_pairs(&mut self, queues: &[Queue]) {
        let mut places: Vec<_> = queues
            .iter()
            .flat_map(|queue| queue.members.iter().map(|&member| Place { gpu: queue.gpu, member }))
            .collect();
        places.sort_by_key(|place| self.member(*place).span.end);
        for (index, &place) in places.iter().enumerate() {
            let own = self.member(place);
            let is_partner = |other: &&Place| {
                let theirs = self.member(**other);
                let ends_together =
                    theirs.span.end - own.span.end <= own.span.duration().min(theirs.span.duration()).scaled(0.25);
                other.gpu != place.gpu && theirs.instance.is_none() && theirs.span.overlaps(own.span) && ends_together
            };
            let partner =
                places[index + 1..].iter().take(queues.len()).find(is_partner).filter(|_| own.instance.is_none());
            if let Some(&partner) = partner {
                self.join([place, partner].into_iter());
            }
        }
    }

    fn join(&mut self, places: impl Iterator<Item = Place> + Clone) {
        let duration = |place: &Place| self.member(*place).span.duration();
        let Some(late) = places.clone().min_by_key(|place| (duration(place), place.gpu)) else { return };
        let transfer = duration(&late);
        let has_waiting = places.clone().any(|place| duration(&place) > transfer);
        self.instances.push(Instance { transfer, late, ranks: places.clone().count() as u32, has_waiting });
        places.for_each(|place| {
            self.members[place.gpu.index()][place.member as usize].instance = Some(self.instances.len() as u32 - 1)
        });
    }
}
