//! Turns the rows of the large tables into events.

use std::borrow::Cow;

use rusqlite::types::ValueRef;

use super::columns::{
    AllocationColumns, CallColumns, ChainSource, EventColumns, GpuColumns, HostColumns, NvtxColumns, RouteColumns,
};
use super::copies::CopiesAside;
use super::counters::SampledCounters;
use super::export::OpenExport;
use super::metadata;
use super::packed::EventRow;
use super::payload::PayloadDecoder;
use super::query::GlobalId;
use super::repeats::Entry;
use super::scan::SqlColumn;
use super::shapes::ShapeColumns;
use super::stacks::{PYTHON_SAMPLING, StackReader};
use super::strings::{NameCache, StringTable};
use super::syncs::SyncJoiner;
use super::threads::{self, SwitchReader};
use super::turn::RowBatch;
use crate::import::builder::{GpuActivity, GpuStream, NamedCall, NamedWork, ShapedWork, ShardBuilder};
use crate::import::shard::{NcclCall, STILL_OPEN};
use crate::import::signatures;
use crate::knowledge::calls::{self, GIL_HOLD, GIL_WAIT, Overhead};
use crate::trace::{Category, Defect, Direction, Label, MemoryKind, Message, Ns, Route, Sample, Span, Thread};

// The types of NVTX event that are read.
const NVTX_MARK: i64 = 34;
const NVTX_PUSH_POP_RANGE: i64 = 59;
const NVTX_START_END_RANGE: i64 = 60;
const NVTXT_PUSH_POP_RANGE: i64 = 70;
const NVTXT_START_END_RANGE: i64 = 71;
const NVTX_DOMAIN_CREATE: i64 = 75;

/// A quicker call explains no gap, and there can be millions.
const SLOW_OS_CALL: Ns = Ns::from_us(100);

/// The `memoryOperationType` that frees memory.
const DEALLOCATION: i64 = 1;

#[derive(Clone, Copy)]
struct OsCallName {
    label: Label,
    sleeps: bool,
}

/// What a kernel shares with those that repeat it.
#[derive(Clone, Copy)]
struct KernelKind {
    place: GpuStream,
    shaped: ShapedWork,
}

pub struct RowImporter {
    pub builder: ShardBuilder,
    pub counters: SampledCounters,
    strings: StringTable,
    kernel_names: NameCache<NamedWork>,
    call_names: NameCache<NamedCall>,
    labels: NameCache<Label>,
    os_names: NameCache<OsCallName>,
    /// Holds `None` for what is no overhead at all.
    overhead_names: NameCache<Option<(Overhead, Label)>>,
    payloads: PayloadDecoder,
    /// By the ids of the part that is being read.
    kernel_kinds: Vec<Option<KernelKind>>,
    copies: CopiesAside,
    syncs: SyncJoiner,
    stacks: StackReader,
    switches: SwitchReader,
}

impl RowImporter {
    pub fn new(export: &OpenExport, builder: ShardBuilder) -> Self {
        Self {
            builder,
            strings: StringTable::read(export),
            kernel_names: NameCache::new(ShardBuilder::kernel_name),
            call_names: NameCache::new(ShardBuilder::call_name),
            labels: NameCache::new(ShardBuilder::label),
            os_names: NameCache::new(|builder, name| OsCallName {
                label: builder.label(name),
                sleeps: calls::sleeps(name),
            }),
            overhead_names: NameCache::new(|builder, name| Some((Overhead::named(name)?, builder.label(name)))),
            kernel_kinds: Vec::new(),
            copies: CopiesAside::default(),
            syncs: SyncJoiner::default(),
            stacks: StackReader::new(),
            switches: SwitchReader::default(),
            payloads: PayloadDecoder::read(export),
            counters: SampledCounters::read(export),
        }
    }

    pub fn add_all(&mut self, columns: &EventColumns, batch: &RowBatch) {
        let mut rows = EventRow::before_first(batch.packed);
        let EventColumns::Kernel { gpu, name, shape } = columns else {
            while let Some(row) = rows.advance() {
                self.add(columns, row);
            }
            return;
        };
        let mut entries = batch.entries;
        while let Some(entry) = Entry::read(&mut entries) {
            let kind = entry.kind.index();
            if let Some(span) = entry.span() {
                if let Some(&Some(KernelKind { place, shaped })) = self.kernel_kinds.get(kind) {
                    let correlation = Some(entry.correlation.into());
                    self.builder.add_shaped_work(GpuActivity { place, span, correlation }, shaped);
                }
            } else if let Some(row) = rows.advance() {
                self.kernel_kinds.resize(self.kernel_kinds.len().max(kind + 1), None);
                self.kernel_kinds[kind] = self.add_kernel(gpu, *name, shape, row);
            }
        }
    }

    fn add_kernel(
        &mut self,
        gpu: &GpuColumns,
        name: SqlColumn,
        shape: &ShapeColumns,
        row: &EventRow,
    ) -> Option<KernelKind> {
        let named = self.kernel_names.get(row.value(name), &self.strings, &mut self.builder);
        let shaped = self.builder.with_shape(named, shape.read(row));
        let activity = self.activity(gpu, row)?;
        self.builder.add_shaped_work(activity, shaped);
        Some(KernelKind { place: activity.place, shaped })
    }

    fn add(&mut self, columns: &EventColumns, row: &EventRow) {
        match columns {
            EventColumns::Kernel { gpu, name, shape } => _ = self.add_kernel(gpu, *name, shape, row),
            EventColumns::Graph { gpu, graph_id } => {
                let Some(activity) = self.activity(gpu, row) else { return };
                let text = format!("CUDA graph {}", row.int(*graph_id).unwrap_or(0));
                let name = self.builder.trace().work_names.intern(&text);
                self.builder.add_work(activity, NamedWork { name, category: Category::Graph }, None);
            }
            EventColumns::Copy { gpu, bytes, route } => {
                let Some(activity) = self.activity(gpu, row) else { return };
                self.add_transfer(activity, read_route(route, row), row.int(*bytes));
            }
            EventColumns::Memset { gpu, bytes } => {
                let Some(activity) = self.activity(gpu, row) else { return };
                self.add_transfer(activity, Route::MEMSET, row.int(*bytes));
            }
            EventColumns::Call(columns) => self.add_call(columns, row),
            EventColumns::Nvtx(columns) => self.add_nvtx(columns, row),
            EventColumns::OsCall { host, name, chain } => self.add_os_call(host, *name, *chain, row),
            EventColumns::Overhead { host, name } => self.add_overhead(host, *name, row),
            EventColumns::Sync(columns) => self.syncs.add_sync(columns, row, &mut self.builder),
            EventColumns::EventRecord(columns) => self.syncs.add_record(columns, row, &mut self.builder),
            EventColumns::Allocation(columns) => self.add_allocation(columns, row),
            EventColumns::Sample(columns) => self.counters.add(columns, row),
            EventColumns::CpuSample(columns) => self.stacks.add_cpu_sample(columns, row),
            EventColumns::ChainLink(columns) => self.stacks.add_link(columns, row, &self.strings, &mut self.builder),
            EventColumns::Switch(columns) => self.switches.add(columns, row),
        }
    }

    /// Turns each GPU's changes of allocated memory into running totals, and joins what lies in several tables.
    pub fn finish(mut self, export: &OpenExport) -> ShardBuilder {
        self.copies.merge_into(self.builder.trace());
        self.syncs.finish(&mut self.builder);
        self.stacks.finish(&mut self.builder);
        self.switches.finish(&mut self.builder);
        threads::read_names(export, &self.strings, &mut self.builder);
        for gpu in &mut self.builder.trace().gpus {
            gpu.memory.sort_by_key(|change| change.time);
            let mut total = 0.0;
            for change in gpu.memory.iter_mut() {
                // Freeing what was allocated before the capture began cannot take the total below nothing.
                total = f64::max(total + change.value, 0.0);
                change.value = total;
            }
        }
        metadata::attach_hardware(export, &mut self.builder, self.counters.finish());
        self.builder
    }

    #[inline(always)]
    fn activity(&mut self, gpu: &GpuColumns, row: &EventRow) -> Option<GpuActivity> {
        let span = self.builder.gpu_span(row.int(gpu.start), row.int(gpu.end))?;
        let process = GlobalId::read(row, gpu.process).process();
        let device = row.int(gpu.device);
        if device.is_none() && gpu.has_devices {
            self.builder.defect(Defect::NoDevice);
            return None;
        }
        let place = self.builder.stream(process, device.unwrap_or(-1), row.int(gpu.stream).unwrap_or(0));
        Some(GpuActivity { place, span, correlation: row.int(gpu.correlation) })
    }

    #[inline]
    fn span(&mut self, host: &HostColumns, row: &EventRow) -> Option<Span> {
        self.builder.span(row.int(host.start), row.int(host.end))
    }

    fn thread(&mut self, host: &HostColumns, row: &EventRow) -> Option<&mut Thread> {
        let id = GlobalId::read(row, host.thread);
        self.builder.thread(id.process(), id.tid())
    }

    fn add_transfer(&mut self, activity: GpuActivity, route: Route, bytes: Option<i64>) {
        let work = self.builder.add_transfer_without_work(activity, route, bytes);
        self.copies.add(activity.place.gpu, work);
    }

    fn add_call(&mut self, columns: &CallColumns, row: &EventRow) {
        let CallColumns { ref host, name, correlation, chain } = *columns;
        let Some(span) = self.span(host, row) else { return };
        let named = self.call_names.get(row.value(name), &self.strings, &mut self.builder);
        if let Some(thread) = self.thread(host, row) {
            thread.calls.push(named.at(span, row.int(correlation)));
        }
        if let Some(chain) = row.int(chain) {
            self.stacks.add_call(ChainSource::CudaCalls, chain, GlobalId::read(row, host.thread), span);
        }
    }

    fn add_nvtx(&mut self, columns: &NvtxColumns, row: &EventRow) {
        match row.int(columns.event_type) {
            Some(NVTX_PUSH_POP_RANGE | NVTXT_PUSH_POP_RANGE) => self.add_range(columns, row, false),
            Some(NVTX_START_END_RANGE | NVTXT_START_END_RANGE) => {
                let ending_thread = row.int(columns.ending_thread);
                self.add_range(columns, row, ending_thread.is_some() && ending_thread != row.int(columns.host.thread));
            }
            Some(NVTX_MARK) => self.add_mark(columns, row),
            Some(NVTX_DOMAIN_CREATE) => {
                let name = self.strings.text(nvtx_text(columns, row));
                self.stacks.was_python_sampled |= name.is_some_and(|name| name == PYTHON_SAMPLING);
            }
            None if row.int(columns.host.end).is_some() => self.add_range(columns, row, false),
            _ => {}
        }
    }

    fn add_mark(&mut self, columns: &NvtxColumns, row: &EventRow) {
        if let Some(json) = nvtx_json(columns, row, &self.strings)
            && let Some(time) = row.int(columns.host.start)
        {
            let thread = GlobalId::read(row, columns.host.thread);
            self.stacks.add_mark(thread, Ns(time), &json, &self.strings, &mut self.builder);
        }
    }

    fn add_range(&mut self, columns: &NvtxColumns, row: &EventRow, is_handed_over: bool) {
        let end = row.int(columns.host.end).unwrap_or(STILL_OPEN.0);
        let Some(span) = self.builder.span(row.int(columns.host.start), Some(end)) else { return };
        let name = self.labels.get(nvtx_text(columns, row), &self.strings, &mut self.builder);
        // The row that names a domain may come after its ranges, or before the capture began. The profiler's ranges are
        // therefore known by their own names, in any domain but the default one.
        let text = &self.builder.trace().labels[name];
        let is_gil_wait = text == GIL_WAIT;
        if (is_gil_wait || text == GIL_HOLD) && row.int(columns.domain).is_some_and(|domain| domain != 0) {
            if span.end != STILL_OPEN
                && let Some(thread) = self.thread(&columns.host, row)
            {
                let layer = if is_gil_wait { &mut thread.gil_waits } else { &mut thread.gil_holds };
                layer.push(span, name);
            }
            return;
        }
        let message = self.nccl_message(name, columns, row);
        let signature = self.signature(name);
        let id = GlobalId::read(row, columns.host.thread);
        let Some(thread) = self.builder.thread(id.process(), id.tid()) else { return };
        thread.annotations.push(span, name);
        if let Some(signature) = signature
            && span.end != STILL_OPEN
        {
            thread.shaped_operators.push(span, signature);
        }
        if is_handed_over && span.end != STILL_OPEN {
            thread.handed_over.push(span, name);
        }
        if let Some(message) = message {
            self.builder.add_nccl_call(id.process(), id.tid(), NcclCall { span, message });
        }
    }

    /// Under `emit_nvtx` with shapes, an operator's label ends with the sizes of its inputs.
    fn signature(&mut self, name: Label) -> Option<Label> {
        let label = &self.builder.trace().labels[name];
        if !label.ends_with("]]") {
            return None;
        }
        let label = label.to_owned();
        let (operator, inputs) = signatures::of_nvtx_label(&label)?;
        self.builder.signature(operator, &inputs)
    }

    fn nccl_message(&mut self, name: Label, columns: &NvtxColumns, row: &EventRow) -> Option<Message> {
        if !self.builder.trace().labels[name].starts_with("nccl") {
            return None;
        }
        let json = nvtx_json(columns, row, &self.strings);
        self.payloads.message(name, json.as_deref(), row.value(columns.binary).as_bytes().ok(), &mut self.builder)
    }

    fn add_os_call(&mut self, host: &HostColumns, name: SqlColumn, chain: SqlColumn, row: &EventRow) {
        let OsCallName { label, sleeps } = self.os_names.get(row.value(name), &self.strings, &mut self.builder);
        if let Some(span) = self.span(host, row)
            && (sleeps || span.duration() >= SLOW_OS_CALL)
            && let Some(thread) = self.thread(host, row)
        {
            let layer = if sleeps { &mut thread.waits } else { &mut thread.os_calls };
            layer.push(span, label);
            if let Some(chain) = row.int(chain) {
                self.stacks.add_call(ChainSource::OsCalls, chain, GlobalId::read(row, host.thread), span);
            }
        }
    }

    fn add_overhead(&mut self, host: &HostColumns, name: SqlColumn, row: &EventRow) {
        if let Some((kind, name)) = self.overhead_names.get(row.value(name), &self.strings, &mut self.builder)
            && let Some(span) = self.span(host, row)
            && let Some(thread) = self.thread(host, row)
        {
            kind.layer(thread).push(span, name);
        }
    }

    fn add_allocation(&mut self, columns: &AllocationColumns, row: &EventRow) {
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

fn nvtx_text<'a>(columns: &NvtxColumns, row: &'a EventRow) -> ValueRef<'a> {
    match row.value(columns.text) {
        ValueRef::Null => row.value(columns.text_id),
        text => text,
    }
}

fn nvtx_json<'a>(columns: &NvtxColumns, row: &'a EventRow, strings: &'a StringTable) -> Option<Cow<'a, str>> {
    strings.text(row.value(columns.json)).or_else(|| strings.text(row.value(columns.json_id)))
}

fn read_route(columns: &RouteColumns, row: &EventRow) -> Route {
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
