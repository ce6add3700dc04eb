//! Turns the rows of the large tables into events.

use rusqlite::types::ValueRef;

use super::columns::{AllocationColumns, EventColumns, GpuColumns, HostColumns, NvtxColumns, RouteColumns};
use super::counters::SampledCounters;
use super::export::OpenExport;
use super::payload::PayloadDecoder;
use super::query::GlobalId;
use super::scan::{SqlColumn, SqlRow};
use super::strings::{NameCache, StringTable};
use super::syncs::SyncJoiner;
use crate::import::builder::{GpuActivity, NamedCall, NamedWork, ShardBuilder};
use crate::import::shard::{NcclCall, STILL_OPEN};
use crate::knowledge::calls::{self, Overhead};
use crate::trace::{Category, Direction, Label, MemoryKind, Message, Ns, Route, Sample, Span, Thread};

// The types of NVTX event that are ranges. The others are marks and names.
const NVTX_PUSH_POP_RANGE: i64 = 59;
const NVTX_START_END_RANGE: i64 = 60;
const NVTXT_PUSH_POP_RANGE: i64 = 70;
const NVTXT_START_END_RANGE: i64 = 71;

/// The `memoryOperationType` that frees memory.
const DEALLOCATION: i64 = 1;

pub struct RowImporter<'a> {
    pub builder: &'a mut ShardBuilder,
    pub counters: SampledCounters,
    strings: StringTable,
    kernel_names: NameCache<NamedWork>,
    call_names: NameCache<NamedCall>,
    labels: NameCache<Label>,
    /// Holds `None` for an operating-system call that does not put the thread to sleep.
    wait_names: NameCache<Option<Label>>,
    /// Holds `None` for what is no overhead at all.
    overhead_names: NameCache<Option<(Overhead, Label)>>,
    payloads: PayloadDecoder,
    syncs: SyncJoiner,
}

impl<'a> RowImporter<'a> {
    pub fn new(export: &OpenExport, builder: &'a mut ShardBuilder) -> Self {
        Self {
            builder,
            strings: StringTable::read(export),
            kernel_names: NameCache::new(ShardBuilder::kernel_name),
            call_names: NameCache::new(ShardBuilder::call_name),
            labels: NameCache::new(ShardBuilder::label),
            wait_names: NameCache::new(|builder, name| calls::sleeps(name).then(|| builder.label(name))),
            overhead_names: NameCache::new(|builder, name| Some((Overhead::named(name)?, builder.label(name)))),
            syncs: SyncJoiner::default(),
            payloads: PayloadDecoder::read(export),
            counters: SampledCounters::read(export),
        }
    }

    #[inline]
    pub fn add(&mut self, columns: &EventColumns, row: &SqlRow) {
        match columns {
            EventColumns::Kernel { gpu, name } => {
                let Some(activity) = self.activity(gpu, row) else { return };
                let named = self.kernel_names.get(row.value(*name), &self.strings, self.builder);
                self.builder.add_work(activity, named);
            }
            EventColumns::Graph { gpu, graph_id } => {
                let Some(activity) = self.activity(gpu, row) else { return };
                let text = format!("CUDA graph {}", row.int(*graph_id).unwrap_or(0));
                let name = self.builder.trace().work_names.intern(&text);
                self.builder.add_work(activity, NamedWork { name, category: Category::Graph });
            }
            EventColumns::Copy { gpu, bytes, route } => {
                let Some(activity) = self.activity(gpu, row) else { return };
                self.builder.add_transfer(activity, read_route(route, row), row.int(*bytes));
            }
            EventColumns::Memset { gpu, bytes } => {
                let Some(activity) = self.activity(gpu, row) else { return };
                self.builder.add_transfer(activity, Route::MEMSET, row.int(*bytes));
            }
            EventColumns::Call { host, name, correlation } => self.add_call(host, *name, *correlation, row),
            EventColumns::Nvtx(columns) => self.add_range(columns, row),
            EventColumns::OsCall { host, name } => self.add_wait(host, *name, row),
            EventColumns::Overhead { host, name } => self.add_overhead(host, *name, row),
            EventColumns::Sync(columns) => self.syncs.add_sync(columns, row, self.builder),
            EventColumns::EventRecord(columns) => self.syncs.add_record(columns, row, self.builder),
            EventColumns::Allocation(columns) => self.add_allocation(columns, row),
            EventColumns::Sample(columns) => self.counters.add(columns, row),
        }
    }

    /// Turns each GPU's changes of allocated memory into running totals, joins syncs with their events, and hands back
    /// the counters.
    pub fn finish(self) -> SampledCounters {
        self.syncs.finish(self.builder);
        for gpu in &mut self.builder.trace().gpus {
            gpu.memory.sort_by_key(|change| change.time);
            let mut total = 0.0;
            for change in gpu.memory.iter_mut() {
                // Freeing what was allocated before the capture began cannot take the total below nothing.
                total = f64::max(total + change.value, 0.0);
                change.value = total;
            }
        }
        self.counters
    }

    #[inline]
    fn activity(&mut self, gpu: &GpuColumns, row: &SqlRow) -> Option<GpuActivity> {
        let span = self.builder.gpu_span(row.int(gpu.start), row.int(gpu.end))?;
        let process = GlobalId::read(row, gpu.process).process();
        let place = self.builder.stream(process, row.int(gpu.device).unwrap_or(-1), row.int(gpu.stream).unwrap_or(0));
        Some(GpuActivity { place, span, correlation: row.int(gpu.correlation) })
    }

    #[inline]
    fn span(&mut self, host: &HostColumns, row: &SqlRow) -> Option<Span> {
        self.builder.span(row.int(host.start), row.int(host.end))
    }

    fn thread(&mut self, host: &HostColumns, row: &SqlRow) -> Option<&mut Thread> {
        let id = GlobalId::read(row, host.thread);
        self.builder.thread(id.process(), id.tid())
    }

    fn add_call(&mut self, host: &HostColumns, name: SqlColumn, correlation: SqlColumn, row: &SqlRow) {
        let Some(span) = self.span(host, row) else { return };
        let named = self.call_names.get(row.value(name), &self.strings, self.builder);
        if let Some(thread) = self.thread(host, row) {
            thread.calls.push(named.at(span, row.int(correlation)));
        }
    }

    fn add_range(&mut self, columns: &NvtxColumns, row: &SqlRow) {
        let end = row.int(columns.host.end);
        let is_range = match row.int(columns.event_type) {
            Some(NVTX_PUSH_POP_RANGE | NVTX_START_END_RANGE | NVTXT_PUSH_POP_RANGE | NVTXT_START_END_RANGE) => true,
            Some(_) => false,
            None => end.is_some(),
        };
        if !is_range {
            return;
        }
        let end = end.unwrap_or(STILL_OPEN.0);
        let Some(span) = self.builder.span(row.int(columns.host.start), Some(end)) else { return };
        let text = match row.value(columns.text) {
            ValueRef::Null => row.value(columns.text_id),
            text => text,
        };
        let name = self.labels.get(text, &self.strings, self.builder);
        let message = self.nccl_message(name, columns, row);
        let id = GlobalId::read(row, columns.host.thread);
        let Some(thread) = self.builder.thread(id.process(), id.tid()) else { return };
        thread.annotations.push(span, name);
        if let Some(message) = message {
            self.builder.add_nccl_call(id.process(), id.tid(), NcclCall { span, message });
        }
    }

    fn nccl_message(&mut self, name: Label, columns: &NvtxColumns, row: &SqlRow) -> Option<Message> {
        if !self.builder.trace().labels[name].starts_with("nccl") {
            return None;
        }
        let json = self.strings.text(row.value(columns.json)).or_else(|| self.strings.text(row.value(columns.json_id)));
        self.payloads.message(name, json.as_deref(), row.value(columns.binary).as_bytes().ok(), self.builder)
    }

    fn add_wait(&mut self, host: &HostColumns, name: SqlColumn, row: &SqlRow) {
        if let Some(name) = self.wait_names.get(row.value(name), &self.strings, self.builder)
            && let Some(span) = self.span(host, row)
            && let Some(thread) = self.thread(host, row)
        {
            thread.waits.push(span, name);
        }
    }

    fn add_overhead(&mut self, host: &HostColumns, name: SqlColumn, row: &SqlRow) {
        if let Some((kind, name)) = self.overhead_names.get(row.value(name), &self.strings, self.builder)
            && let Some(span) = self.span(host, row)
            && let Some(thread) = self.thread(host, row)
        {
            kind.layer(thread).push(span, name);
        }
    }

    fn add_allocation(&mut self, columns: &AllocationColumns, row: &SqlRow) {
        if !matches!(memory_kind(row.int(columns.memory_kind)), MemoryKind::Device | MemoryKind::Array) {
            return;
        }
        let Some(time) = row.int(columns.time) else { return };
        let Some(bytes) = row.int(columns.bytes) else { return };
        let Some(device) = row.int(columns.device) else { return };
        let sign = if row.int(columns.operation) == Some(DEALLOCATION) { -1.0 } else { 1.0 };
        let gpu = self.builder.gpu(GlobalId::read(row, columns.process).process(), device);
        self.builder.gpu_mut(gpu).memory.push(Sample { time: Ns(time), value: sign * bytes as f64 });
    }
}

fn read_route(columns: &RouteColumns, row: &SqlRow) -> Route {
    Route {
        direction: direction(row.int(columns.direction)),
        from: memory_kind(row.int(columns.from)),
        to: memory_kind(row.int(columns.to)),
    }
}

/// The numbers are CUPTI's. 11 to 13 are migrations of unified memory.
fn direction(copy_kind: Option<i64>) -> Direction {
    match copy_kind {
        Some(1 | 11) => Direction::H2D,
        Some(2 | 12) => Direction::D2H,
        Some(3) => Direction::H2A,
        Some(4) => Direction::A2H,
        Some(5) => Direction::A2A,
        Some(6) => Direction::A2D,
        Some(7) => Direction::D2A,
        Some(8 | 13) => Direction::D2D,
        Some(9) => Direction::H2H,
        Some(10) => Direction::P2P,
        _ => Direction::Memcpy,
    }
}

/// The numbers are Nsight's. 5 and 6 are static variables.
fn memory_kind(number: Option<i64>) -> MemoryKind {
    match number {
        Some(0) => MemoryKind::Pageable,
        Some(1) => MemoryKind::Pinned,
        Some(2 | 5) => MemoryKind::Device,
        Some(3) => MemoryKind::Array,
        Some(4 | 6) => MemoryKind::Managed,
        _ => MemoryKind::Unknown,
    }
}
