//! The columns that are read from each large table. Every column costs time on every row, so they are few.

use enum_map::Enum;

use super::query::SelectQuery;
use super::scan::SqlColumn;
use super::schema::{CORRELATION, PROCESS, THREAD};
use super::shapes::ShapeColumns;

const NAME: &[&str] = &["nameId", "name"];

/// What the rows of a table are, and where their values lie.
pub enum EventColumns {
    Kernel { gpu: GpuColumns, name: SqlColumn, shape: ShapeColumns },
    Graph { gpu: GpuColumns, graph_id: SqlColumn },
    Copy { gpu: GpuColumns, bytes: SqlColumn, route: RouteColumns },
    Memset { gpu: GpuColumns, bytes: SqlColumn },
    Call(CallColumns),
    Nvtx(NvtxColumns),
    OsCall { host: HostColumns, name: SqlColumn, chain: SqlColumn },
    Overhead { host: HostColumns, name: SqlColumn },
    Sync(SyncColumns),
    EventRecord(EventRecordColumns),
    Allocation(AllocationColumns),
    Sample(SampleColumns),
    CpuSample(CpuSampleColumns),
    ChainLink(ChainColumns),
    Switch(SwitchColumns),
}

pub struct GpuColumns {
    pub start: SqlColumn,
    pub end: SqlColumn,
    pub process: SqlColumn,
    pub device: SqlColumn,
    /// A table without the column has all its work on one unknown device.
    pub has_devices: bool,
    pub stream: SqlColumn,
    pub correlation: SqlColumn,
}

pub struct RouteColumns {
    pub direction: SqlColumn,
    pub from: SqlColumn,
    pub to: SqlColumn,
}

pub struct HostColumns {
    pub start: SqlColumn,
    pub end: SqlColumn,
    pub thread: SqlColumn,
}

pub struct CallColumns {
    pub host: HostColumns,
    pub name: SqlColumn,
    pub correlation: SqlColumn,
    pub chain: SqlColumn,
}

pub struct NvtxColumns {
    pub host: HostColumns,
    pub text: SqlColumn,
    pub text_id: SqlColumn,
    pub event_type: SqlColumn,
    pub domain: SqlColumn,
    pub ending_thread: SqlColumn,
    pub json: SqlColumn,
    pub json_id: SqlColumn,
    pub binary: SqlColumn,
}

pub struct EventRecordColumns {
    pub process: SqlColumn,
    pub device: SqlColumn,
    pub stream: SqlColumn,
    pub correlation: SqlColumn,
    pub event: SqlColumn,
}

pub struct SyncColumns {
    pub event: EventRecordColumns,
    pub sync_type: SqlColumn,
}

pub struct AllocationColumns {
    pub time: SqlColumn,
    pub process: SqlColumn,
    pub device: SqlColumn,
    pub bytes: SqlColumn,
    pub memory_kind: SqlColumn,
    pub operation: SqlColumn,
}

pub struct SampleColumns {
    pub time: SqlColumn,
    pub source: SqlColumn,
    pub metric: SqlColumn,
    pub value: SqlColumn,
}

pub struct CpuSampleColumns {
    pub id: SqlColumn,
    pub time: SqlColumn,
    pub thread: SqlColumn,
    pub cycles: SqlColumn,
}

/// The events whose call chains a table holds.
#[derive(Clone, Copy, PartialEq, Enum)]
pub enum ChainSource {
    CpuSamples,
    CudaCalls,
    OsCalls,
}

pub struct ChainColumns {
    pub source: ChainSource,
    /// That by which its event names it.
    pub id: SqlColumn,
    pub symbol: SqlColumn,
    pub module: SqlColumn,
    pub is_unresolved: SqlColumn,
    pub is_special: SqlColumn,
    pub depth: SqlColumn,
}

pub struct SwitchColumns {
    pub time: SqlColumn,
    pub thread: SqlColumn,
    pub is_in: SqlColumn,
    pub state: SqlColumn,
}

fn on_gpu(query: &mut SelectQuery) -> GpuColumns {
    GpuColumns {
        start: query.column("start"),
        end: query.column("end"),
        process: query.global_id(PROCESS),
        device: query.column("deviceId"),
        has_devices: query.has("deviceId"),
        stream: query.column("streamId"),
        correlation: query.first_of(CORRELATION),
    }
}

fn on_host(query: &mut SelectQuery) -> HostColumns {
    HostColumns { start: query.column("start"), end: query.column("end"), thread: query.global_id(THREAD) }
}

/// `repeats` takes the leading columns by their order.
pub fn kernel(query: &mut SelectQuery) -> EventColumns {
    // Of the columns that every row gives, this lies furthest back. SQLite then parses a row's header in one go.
    let grid_width = query.column("gridX");
    EventColumns::Kernel {
        gpu: on_gpu(query),
        name: query.first_of(&["demangledName", "shortName", "name"]),
        shape: ShapeColumns::select(query, grid_width),
    }
}

pub fn graph(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Graph { gpu: on_gpu(query), graph_id: query.column("graphId") }
}

pub fn copy(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Copy {
        gpu: on_gpu(query),
        bytes: query.column("bytes"),
        route: RouteColumns {
            direction: query.column("copyKind"),
            from: query.column("srcKind"),
            to: query.column("dstKind"),
        },
    }
}

pub fn memset(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Memset { gpu: on_gpu(query), bytes: query.column("bytes") }
}

pub fn call(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Call(CallColumns {
        host: on_host(query),
        name: query.first_of(NAME),
        correlation: query.first_of(CORRELATION),
        chain: query.column("callchainId"),
    })
}

pub fn nvtx(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Nvtx(NvtxColumns {
        host: on_host(query),
        text: query.column("text"),
        text_id: query.column("textId"),
        event_type: query.column("eventType"),
        domain: query.column("domainId"),
        ending_thread: query.column("endGlobalTid"),
        json: query.column("jsonText"),
        json_id: query.column("jsonTextId"),
        binary: query.column("binaryData"),
    })
}

pub fn os_call(query: &mut SelectQuery) -> EventColumns {
    EventColumns::OsCall { host: on_host(query), name: query.first_of(NAME), chain: query.column("callchainId") }
}

pub fn overhead(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Overhead { host: on_host(query), name: query.first_of(NAME) }
}

fn of_event(query: &mut SelectQuery) -> EventRecordColumns {
    EventRecordColumns {
        process: query.global_id(PROCESS),
        device: query.column("deviceId"),
        stream: query.column("streamId"),
        correlation: query.first_of(CORRELATION),
        event: query.column("eventId"),
    }
}

pub fn sync(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Sync(SyncColumns { event: of_event(query), sync_type: query.column("syncType") })
}

pub fn event_record(query: &mut SelectQuery) -> EventColumns {
    EventColumns::EventRecord(of_event(query))
}

pub fn allocation(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Allocation(AllocationColumns {
        time: query.column("start"),
        process: query.global_id(PROCESS),
        device: query.column("deviceId"),
        bytes: query.column("bytes"),
        memory_kind: query.column("memKind"),
        operation: query.column("memoryOperationType"),
    })
}

pub fn sample(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Sample(SampleColumns {
        time: query.column("timestamp"),
        source: query.column("typeId"),
        metric: query.column("metricId"),
        value: query.column("value"),
    })
}

pub fn cpu_sample(query: &mut SelectQuery) -> EventColumns {
    EventColumns::CpuSample(CpuSampleColumns {
        id: query.column("id"),
        time: query.column("start"),
        thread: query.global_id(THREAD),
        cycles: query.column("cpuCycles"),
    })
}

pub fn chain_link(query: &mut SelectQuery, source: ChainSource) -> EventColumns {
    EventColumns::ChainLink(ChainColumns {
        source,
        id: query.column("id"),
        symbol: query.column("symbol"),
        module: query.column("module"),
        is_unresolved: query.column("unresolved"),
        is_special: query.column("specialEntry"),
        depth: query.column("stackDepth"),
    })
}

pub fn switch(query: &mut SelectQuery) -> EventColumns {
    EventColumns::Switch(SwitchColumns {
        time: query.column("start"),
        thread: query.global_id(THREAD),
        is_in: query.column("isSchedIn"),
        state: query.column("threadState"),
    })
}
