//! Collectives of every backend: transfer against waiting, per operation and rank.

use std::cmp::max_by_key;
use std::collections::BTreeMap;

use crate::knowledge::kernels::{ALL_TO_ALL, SCATTER};
use crate::report::collectives::{Collectives, LISTED_WINDOWS, MessageRow, OperationRow, RankRow, Totals};
use crate::report::section::Section;
use crate::report::tally::Tally;
use crate::stats::{median, ranked};
use crate::structure::Structure;
use crate::structure::matching::{CollectiveInstance, CollectiveKind, Matching, Member};
use crate::structure::scope::Scope;
use crate::structure::waits::Wait;
use crate::trace::{FirstClaim, GpuId, Id, Intervals, Ns, Span, Trace, WorkId};

const LISTED_MESSAGES: usize = 100;

/// One collective kernel, with its time divided up.
pub struct MeasuredKernel<'a> {
    pub work: WorkId,
    pub member: &'a Member,
    pub wait: Option<&'a Wait>,
    pub totals: Totals,
}

/// Visits the collective kernels of all GPUs. Where two overlap on one GPU, the wall time goes to the first.
pub fn for_each_kernel(scope: Scope, structure: &Structure, mut visit: impl FnMut(MeasuredKernel)) {
    let matching = &structure.matching;
    for gpu in scope.trace.gpu_ids() {
        let mut claims = FirstClaim::default();
        let mut exposed_times = structure.exposures[gpu.index()].collective.cursor();
        let mut blocked_times = structure.exposures[gpu.index()].blocked.cursor();
        let mut waits = structure.waits[gpu.index()].all.iter().peekable();
        matching.members_with_ids(gpu).for_each(|(id, member)| {
            let claimed = claims.claim(member.span);
            let wait = waits.next_if(|wait| wait.member == id);
            let exposed_ns = exposed_times.within(claimed);
            let exposed_wait_ns = wait.map_or(Ns::ZERO, |wait| wait.exposed);
            let blocked_ns = blocked_times.within(claimed);
            let has_all_ranks = matching.has_all_ranks(member);
            let duration = member.span.duration();
            let totals = Totals {
                kernels: Tally { count: 1, total_ns: duration, max_ns: duration },
                unmatched: u64::from(!member.is_matched()),
                wait_ns: wait.map_or(Ns::ZERO, |wait| wait.span.duration()),
                overlap_ns: claimed.clip(scope.window).duration() - exposed_ns - blocked_ns,
                blocked_ns,
                incomplete: u64::from(member.is_matched() && !has_all_ranks),
                exposed_ns,
                exposed_wait_ns,
                // With a rank unseen, the rest may be more waiting, and is not laid on the link.
                exposed_transfer_ns: if has_all_ranks { exposed_ns - exposed_wait_ns } else { Ns::ZERO },
            };
            visit(MeasuredKernel { work: member.work(gpu), member, wait, totals });
        });
    }
}

#[inline(never)]
pub fn analyse(scope: Scope, structure: &Structure) -> Section<Collectives> {
    let trace = scope.trace;
    let matching = &structure.matching;
    // Kinds of one operation share the place of the first of them.
    let first_like = |kind: &CollectiveKind| matching.kinds.iter().position(|other| other.operation == kind.operation);
    let places: Vec<_> = matching.kinds.iter().filter_map(first_like).collect();
    let mut operations = vec![None; places.len()];
    let mut message_times = BTreeMap::<MessageKey, Vec<Ns>>::new();
    for_each_kernel(scope, structure, |kernel| {
        let member = kernel.member;
        let operation = matching.kind(member.kind).operation;
        let row =
            operations[places[member.kind.index()]].get_or_insert_with(|| blank_operation(trace, matching, operation));
        add_kernel(row, trace, &kernel);

        // An instance is counted once, at its late rank. An unmatched kernel stands for itself.
        let instance = matching.instance_of(member);
        if instance.is_some_and(|instance| instance.late.gpu != kernel.work.gpu) {
            return;
        }
        if let Some(instance) = instance {
            add_instance(row, instance, member);
        }
        if let Some(key) = MessageKey::of(trace, matching, member) {
            message_times.entry(key).or_default().push(member.span.duration());
        }
    });
    let mut operations: Vec<_> = operations.into_iter().flatten().collect();
    if operations.is_empty() {
        return Section::absent("No collective kernel ran in the window.");
    }

    let mut ranks = blank_ranks(trace);
    for row in &mut operations {
        for (sum, rank) in ranks.iter_mut().zip(&row.ranks) {
            row.totals.merge(&rank.totals);
            sum.totals.merge(&rank.totals);
            sum.lateness.merge(&rank.lateness);
        }
        row.ranks.retain(took_part);
    }
    ranks.retain(took_part);
    let operations = ranked(operations, usize::MAX, |row| row.totals.kernels.total_ns, |row| row.operation.clone());
    Section::Present(Collectives {
        instances: matching.instances.len() as u64,
        transfer_ns: operations.iter().map(|row| row.transfer_ns).sum(),
        ranks,
        operations,
        messages: message_rows(message_times),
        windows: first_windows(trace, matching),
        coverage: Some(matching.coverage),
    })
}

/// The times at which a GPU runs any collective.
pub fn times_in_collectives(matching: &Matching, gpu: GpuId) -> Intervals {
    matching.members[gpu.index()].iter().map(|member| member.span).collect()
}

fn blank_ranks(trace: &Trace) -> Vec<RankRow> {
    trace.gpu_ids().map(|gpu| RankRow { gpu, ..RankRow::default() }).collect()
}

fn took_part(rank: &RankRow) -> bool {
    rank.totals.kernels.count > 0
}

fn blank_operation(trace: &Trace, matching: &Matching, operation: &str) -> OperationRow {
    let kinds = matching.kinds.iter().filter(|kind| kind.operation == operation);
    let mut backends: Vec<_> = kinds.map(|kind| kind.backend.into()).collect();
    backends.sort();
    backends.dedup();
    OperationRow { operation: operation.into(), backends, ranks: blank_ranks(trace), ..OperationRow::default() }
}

fn add_kernel(row: &mut OperationRow, trace: &Trace, kernel: &MeasuredKernel) {
    let work = kernel.work;
    // The operation is shown under the name of its longest kernel.
    if kernel.totals.kernels.max_ns > row.totals.kernels.max_ns || row.kernel.is_empty() {
        row.kernel = trace.work_names[trace.work(work).name].into();
        row.totals.kernels.max_ns = kernel.totals.kernels.max_ns;
    }
    row.ranks[work.gpu.index()].totals.merge(&kernel.totals);
    if let Some(wait) = kernel.wait {
        row.ranks[wait.late.index()].lateness.merge(&wait.lateness());
    }
}

fn add_instance(row: &mut OperationRow, instance: &CollectiveInstance, late: &Member) {
    row.instances += 1;
    row.transfer_ns += instance.transfer;
    row.longest_transfer = max_by_key(row.longest_transfer, late.span, |span| span.duration());
    row.ranks[instance.late.gpu.index()].lateness.times_late += u64::from(instance.has_waiting);
}

/// What the collectives in one row of the table of messages share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MessageKey {
    operation: &'static str,
    bytes: u64,
    ranks: Option<u32>,
    includes_waiting: bool,
}

impl MessageKey {
    fn of(trace: &Trace, matching: &Matching, member: &Member) -> Option<Self> {
        let message = matching.message_of(member)?;
        let has_all_ranks = matching.has_all_ranks(member);
        let matched_ranks = if has_all_ranks { matching.instance_of(member).map(|found| found.ranks) } else { None };
        let operation = matching.kind(member.kind).operation;
        let ranks = matching.stated_ranks(member).or(matched_ranks);
        let host_call = message.operation.map_or("", |name| &trace.labels[name]);
        let bytes = size_as_listed(operation, host_call, message.bytes?, ranks);
        Some(Self { operation, bytes, ranks, includes_waiting: !has_all_ranks })
    }
}

/// NCCL's all-to-all states what goes to one peer, and PyTorch's scatter what goes to all. The table lists the whole
/// buffer for the first and one rank's share for the second, whoever recorded them.
fn size_as_listed(operation: &str, host_call: &str, bytes: u64, ranks: Option<u32>) -> u64 {
    let ranks = u64::from(ranks.unwrap_or(1).max(1));
    match operation {
        ALL_TO_ALL if host_call.eq_ignore_ascii_case("ncclAlltoAll") => bytes.saturating_mul(ranks),
        SCATTER if host_call != "ncclScatter" => bytes / ranks,
        _ => bytes,
    }
}

/// The rows go by the median, since a first call that connects the ranks can take seconds.
fn message_rows(message_times: BTreeMap<MessageKey, Vec<Ns>>) -> Vec<MessageRow> {
    let rows = message_times.into_iter().map(|(key, times)| MessageRow {
        operation: key.operation.into(),
        bytes: key.bytes,
        ranks: key.ranks,
        count: times.len() as u64,
        median_ns: median(times).unwrap_or_default(),
        includes_waiting: key.includes_waiting,
    });
    let usual_total = |row: &MessageRow| row.median_ns.scaled(row.count as f64);
    ranked(rows, LISTED_MESSAGES, usual_total, |row| (row.operation.clone(), row.bytes, row.ranks))
}

/// The first stretches in which any GPU runs a collective.
fn first_windows(trace: &Trace, matching: &Matching) -> Vec<Span> {
    // Only the first stretches of each GPU are merged. The result is right up to the first one that is left out.
    let mut spans = Vec::new();
    let mut first_left_out = Ns::MAX;
    for gpu in trace.gpu_ids() {
        let mut times = Intervals::default();
        for member in matching.members[gpu.index()].iter() {
            times.push(member.span);
            if times.len() > LISTED_WINDOWS {
                break;
            }
        }
        let mut stretches = times.iter();
        spans.extend(stretches.by_ref().take(LISTED_WINDOWS));
        if let Some(left_out) = stretches.next() {
            first_left_out = first_left_out.min(left_out.start);
        }
    }
    spans.retain(|span| span.start < first_left_out);
    spans.sort();
    Intervals::from_iter(spans).iter().take(LISTED_WINDOWS).collect()
}
