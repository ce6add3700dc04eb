//! Collectives of every backend: transfer against waiting, per operation and rank.

use std::collections::BTreeMap;

use crate::report::collectives::{Collectives, LISTED_WINDOWS, Lateness, MessageRow, OperationRow, RankRow, Totals};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::structure::gaps::Gaps;
use crate::structure::matching::{Instance, Matching, Member};
use crate::structure::scope::Scope;
use crate::structure::sweep::Exposure;
use crate::structure::waits::{Split, Splitter, Wait};
use crate::trace::{Column, FirstClaim, Id, Intervals, Ns, Span};

impl Totals {
    fn of(member: &Member, own: Span, split: &Split) -> Self {
        let mut kernels = Tally::default();
        kernels.add(member.span.duration());
        let exposed_wait_ns = split.wait.map_or(Ns::ZERO, |wait| wait.exposed);
        Self {
            kernels,
            unmatched: u64::from(member.instance.is_none()),
            wait_ns: split.wait.map_or(Ns::ZERO, |wait| wait.span.duration()),
            overlap_ns: own.duration() - split.exposed,
            exposed_ns: split.exposed,
            exposed_wait_ns,
            exposed_transfer_ns: if split.is_complete { split.exposed - exposed_wait_ns } else { Ns::ZERO },
        }
    }
}

impl Lateness {
    pub fn add(&mut self, wait: &Wait) {
        self.merge(&Self {
            times_late: 0,
            caused_wait_ns: wait.span.duration(),
            by_host_ns: wait.by_host.total(),
            by_gpu_ns: wait.by_gpu,
        });
    }
}

/// What other analyses need, kernel by kernel.
#[derive(Default)]
pub struct CollectiveDetail {
    /// For each GPU, by start.
    pub waits: Vec<Column<Wait>>,
    pub spans: Vec<Intervals>,
    /// Indexed by `WorkName`.
    pub by_kernel: Vec<Totals>,
}

type Sizes = BTreeMap<(&'static str, u64, Option<u32>, bool), Vec<Ns>>;

pub fn analyse(
    scope: Scope,
    exposures: &[Exposure],
    gaps: &[Gaps],
    ranks_missing: bool,
) -> (Section<Collectives>, CollectiveDetail) {
    let trace = scope.trace;
    let matching = Matching::new(scope);
    let splitter = Splitter::new(&matching, gaps, ranks_missing);
    let blank_ranks = || trace.gpu_ids().map(|gpu| RankRow { gpu, ..RankRow::default() }).collect::<Vec<_>>();
    let mut detail =
        CollectiveDetail { by_kernel: vec![Totals::default(); trace.work_names.len()], ..CollectiveDetail::default() };
    let (mut operations, mut sizes) = (BTreeMap::new(), Sizes::new());
    for gpu in trace.gpu_ids() {
        let (mut waits, mut first) = (Column::default(), FirstClaim::default());
        // Not inlined, since a browser optimises a hot function only for its next call.
        splitter.split(gpu, &exposures[gpu.index()]).for_each(
            #[inline(never)]
            |(member, instance, split)| {
                let kind = matching.kinds[usize::from(member.kind)];
                let row = operations.entry(kind.operation).or_insert_with(|| OperationRow {
                    operation: kind.operation.into(),
                    ranks: blank_ranks(),
                    ..OperationRow::default()
                });
                let totals = Totals::of(member, first.claim(member.span).clip(scope.window), &split);
                if totals.kernels.max_ns > row.totals.kernels.max_ns || row.kernel.is_empty() {
                    row.kernel = trace.work_names[member.name].into();
                }
                [&mut row.totals, &mut row.ranks[gpu.index()].totals, &mut detail.by_kernel[member.name.index()]]
                    .into_iter()
                    .for_each(|sum| sum.merge(&totals));
                if let Some(wait) = split.wait {
                    row.ranks[wait.late.index()].lateness.add(&wait);
                    waits.push(wait);
                }
                // An instance is counted once, at its late rank.
                if instance.is_none_or(|instance| instance.late.gpu == gpu) {
                    instance.into_iter().for_each(|instance| row.count(instance, member));
                    note_size(&mut sizes, &matching, member, instance, split.is_complete);
                }
            },
        );
        detail.waits.push(waits);
        detail.spans.push(matching.members[gpu.index()].iter().map(|member| member.span).collect());
    }
    if operations.is_empty() {
        return (Section::absent("No collective kernel ran in the window."), detail);
    }
    let mut ranks = blank_ranks();
    for (name, row) in &mut operations {
        row.backends =
            matching.kinds.iter().filter(|kind| kind.operation == *name).map(|kind| kind.backend.into()).collect();
        row.backends.sort();
        for (sum, rank) in ranks.iter_mut().zip(&row.ranks) {
            sum.totals.merge(&rank.totals);
            sum.lateness.merge(&rank.lateness);
        }
        row.ranks.retain(|rank| rank.totals.kernels.count > 0);
    }
    ranks.retain(|rank| rank.totals.kernels.count > 0);
    let collectives = Collectives {
        instances: matching.instances.len() as u64,
        transfer_ns: operations.values().map(|row| row.transfer_ns).sum(),
        ranks,
        operations: ranked(
            operations.into_values(),
            usize::MAX,
            |row| row.totals.kernels.total_ns,
            |row| row.operation.clone(),
        ),
        messages: message_rows(sizes),
        windows: first_windows(&detail.spans),
    };
    (Section::Present(collectives), detail)
}

impl OperationRow {
    fn count(&mut self, instance: &Instance, late: &Member) {
        self.instances += 1;
        self.transfer_ns += instance.transfer;
        self.longest_transfer = std::cmp::max_by_key(self.longest_transfer, late.span, |span| span.duration());
        self.ranks[instance.late.gpu.index()].lateness.times_late += u64::from(instance.has_waiting);
    }
}

fn note_size(
    sizes: &mut Sizes,
    matching: &Matching,
    member: &Member,
    instance: Option<&Instance>,
    is_complete: bool,
) -> Option<()> {
    let message = matching.message(member)?;
    let ranks = message.ranks.or(instance.filter(|_| is_complete).map(|instance| instance.ranks));
    let key = (matching.kinds[usize::from(member.kind)].operation, message.bytes?, ranks, !is_complete);
    sizes.entry(key).or_default().push(member.span.duration());
    Some(())
}

/// By the median, since a first call that connects the ranks can take seconds.
fn message_rows(sizes: Sizes) -> Vec<MessageRow> {
    let rows = sizes.into_iter().map(|((operation, bytes, ranks, includes_waiting), times)| {
        let count = times.len() as u64;
        MessageRow {
            operation: operation.into(),
            bytes,
            ranks,
            count,
            median_ns: crate::stats::median(times).unwrap_or_default(),
            includes_waiting,
        }
    });
    ranked(rows, 100, |row| row.median_ns.scaled(row.count as f64), |row| (row.operation.clone(), row.bytes, row.ranks))
}

fn first_windows(per_gpu: &[Intervals]) -> Vec<Span> {
    let known_until = per_gpu.iter().filter_map(|spans| spans.iter().nth(LISTED_WINDOWS)).map(|span| span.start).min();
    let mut spans: Vec<_> = per_gpu
        .iter()
        .flat_map(|spans| spans.iter().take_while(|span| known_until.is_none_or(|end| span.start < end)))
        .collect();
    spans.sort();
    Intervals::from_iter(spans).iter().take(LISTED_WINDOWS).collect()
}
