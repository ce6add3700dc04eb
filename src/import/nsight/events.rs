//! Turns the rows of the large tables into events.

use rusqlite::types::ValueRef;

use super::counters::Counters;
use super::payload::Payloads;
use super::scan::Row;
use super::schema::{CORRELATION, PROCESS, THREAD, Table};
use super::strings::{Resolved, Strings};
use super::{Export, schema};
use crate::import::builder::{Builder, Lane, NamedCall, NamedWork, ProcessKey};
use crate::knowledge::calls;
use crate::trace::{Category, Direction, Label, MemoryKind, Message, Ns, Route, Sample, Thread};

#[derive(Clone, Copy)]
pub enum Kind {
    Kernel,
    Graph,
    Copy,
    Memset,
    Call,
    DriverCall,
    Range,
    OsCall,
    Overhead,
    Memory,
    Sample,
}

impl Kind {
    pub const ALL: [Self; 11] = {
        use Kind::*;
        [Kernel, Graph, Copy, Memset, Call, DriverCall, Range, OsCall, Overhead, Memory, Sample]
    };

    pub fn tables(self) -> &'static [&'static str] {
        match self {
            Self::Kernel => schema::KERNELS,
            Self::Graph => schema::GRAPHS,
            Self::Copy => &["CUPTI_ACTIVITY_KIND_MEMCPY", "CUDA_GPU_MEMCPY", "GPU_MEMCPY"],
            Self::Memset => &["CUPTI_ACTIVITY_KIND_MEMSET"],
            Self::Call => schema::CALLS,
            Self::DriverCall => &["CUPTI_ACTIVITY_KIND_DRIVER"],
            Self::Range => schema::NVTX,
            Self::OsCall => &["OSRT_API"],
            Self::Overhead => &["PROFILER_OVERHEAD"],
            Self::Memory => &["CUDA_GPU_MEMORY_USAGE_EVENTS"],
            Self::Sample => schema::SAMPLES,
        }
    }

    /// Every column costs time on every row, so only these are read.
    fn columns(self) -> Vec<&'static str> {
        let on_gpu =
            |own: &[&'static str]| [&["start", "end", PROCESS, "deviceId", "streamId", CORRELATION], own].concat();
        let on_host = |own: &[&'static str]| [&["start", "end", THREAD], own].concat();
        match self {
            Self::Kernel => on_gpu(&["demangledName|shortName|name"]),
            Self::Graph => on_gpu(&["graphId"]),
            Self::Copy => on_gpu(&["bytes", "copyKind", "srcKind", "dstKind"]),
            Self::Memset => on_gpu(&["bytes"]),
            Self::Call | Self::DriverCall => on_host(&["nameId|name", CORRELATION]),
            Self::Range => on_host(&["text", "textId", "eventType", "jsonText", "jsonTextId", "binaryData"]),
            Self::OsCall | Self::Overhead => on_host(&["nameId|name"]),
            Self::Memory => vec!["start", PROCESS, "deviceId", "bytes", "memKind", "memoryOperationType"],
            Self::Sample => vec!["timestamp", "typeId", "metricId", "value"],
        }
    }
}

/// A global id holds the thread in bits 0 to 23, the process in 24 to 47, and the machine above.
fn split(global: Option<i64>) -> (ProcessKey, i64, i64) {
    let global = global.unwrap_or(0);
    (ProcessKey(global >> 24), (global >> 24) & 0xff_ffff, global & 0xff_ffff)
}

pub struct Events<'a> {
    pub builder: &'a mut Builder,
    strings: Strings,
    kernels: Resolved<NamedWork>,
    calls: Resolved<NamedCall>,
    labels: Resolved<Label>,
    waits: Resolved<Option<Label>>,
    payloads: Payloads,
    counters: Counters,
}

impl<'a> Events<'a> {
    pub(super) fn new(export: &Export, builder: &'a mut Builder) -> Self {
        Self {
            builder,
            strings: Strings::read(export),
            kernels: Resolved::default(),
            calls: Resolved::default(),
            labels: Resolved::default(),
            waits: Resolved::default(),
            payloads: Payloads::read(export),
            counters: Counters::read(export),
        }
    }

    pub fn query(&self, kind: Kind, table: &Table) -> String {
        let select = table.select(&kind.columns());
        match kind {
            Kind::Sample if table.column("metricId").is_some() => {
                format!("{select} WHERE {}", self.counters.wanted())
            }
            _ => select,
        }
    }

    #[inline]
    pub fn add(&mut self, kind: Kind, row: &Row) {
        match kind {
            Kind::Kernel | Kind::Graph | Kind::Copy | Kind::Memset => self.add_work(kind, row),
            Kind::Call | Kind::DriverCall => self.add_call(row),
            Kind::Range => self.add_range(row),
            Kind::OsCall | Kind::Overhead => self.add_pause(kind, row),
            Kind::Memory => self.add_allocation(row),
            Kind::Sample => self.counters.add(row),
        };
    }

    pub fn finish(self) -> Counters {
        for id in self.builder.own_gpus() {
            let memory = &mut self.builder.gpu_mut(id).memory;
            memory.sort_by_key(|change| change.time);
            let mut total = 0.0;
            for change in memory.iter_mut() {
                // Freeing what was allocated before the capture began cannot take the total below nothing.
                total = f64::max(total + change.value, 0.0);
                change.value = total;
            }
        }
        self.counters
    }

    #[inline]
    fn lane(&mut self, row: &Row) -> Lane {
        let (process, pid, _) = split(row.int(2));
        self.builder.lane(process, pid, row.int(3).unwrap_or(-1), row.int(4).unwrap_or(0))
    }

    fn thread(&mut self, row: &Row) -> Option<&mut Thread> {
        let (process, pid, tid) = split(row.int(2));
        self.builder.thread(process, pid, tid)
    }

    #[inline]
    fn add_work(&mut self, kind: Kind, row: &Row) -> Option<()> {
        let span = self.builder.gpu_span(row.int(0), row.int(1))?;
        let (lane, correlation) = (self.lane(row), row.int(5));
        match kind {
            Kind::Kernel => {
                let named = self.kernels.get(row.value(6), &self.strings, self.builder, Builder::kernel_name);
                self.builder.add_work(lane, span, named, correlation);
            }
            Kind::Graph => {
                let name = self.builder.trace.work_names.intern(&format!("CUDA graph {}", row.int(6).unwrap_or(0)));
                self.builder.add_work(lane, span, NamedWork { name, category: Category::Graph }, correlation);
            }
            Kind::Copy => {
                let route =
                    Route { direction: direction(row.int(7)), from: memory(row.int(8)), to: memory(row.int(9)) };
                self.builder.add_transfer(lane, span, route, row.int(6), correlation);
            }
            _ => self.builder.add_transfer(lane, span, Route::MEMSET, row.int(6), correlation),
        }
        Some(())
    }

    fn add_call(&mut self, row: &Row) -> Option<()> {
        let span = self.builder.span(row.int(0), row.int(1))?;
        let named = self.calls.get(row.value(3), &self.strings, self.builder, Builder::call_name);
        self.thread(row)?.calls.push(named.at(span, row.int(4)));
        Some(())
    }

    fn add_range(&mut self, row: &Row) -> Option<()> {
        // Push/pop and start/end ranges, also under their old NVTXT numbers. The rest are marks and names.
        let (end, event_type) = (row.int(1), row.int(5));
        event_type.map_or(end.is_some(), |event_type| [59, 60, 70, 71].contains(&event_type)).then_some(())?;
        let span = self.builder.span(row.int(0), end.or(Some(Ns::MAX.0)))?;
        let text = Some(row.value(3)).filter(|text| *text != ValueRef::Null).unwrap_or_else(|| row.value(4));
        let name = self.labels.get(text, &self.strings, self.builder, Builder::label);
        let message = self.builder.trace.labels[name].starts_with("nccl").then(|| self.message(name, row)).flatten();
        let thread = self.thread(row)?;
        thread.annotations.push(span, name);
        thread.payloads.extend(message.map(|message| (span, message)));
        Some(())
    }

    fn message(&mut self, name: Label, row: &Row) -> Option<Message> {
        let json = self.strings.text(row.value(6)).or_else(|| self.strings.text(row.value(7)));
        self.payloads.message(name, json.as_deref(), row.value(8).as_bytes().ok(), self.builder)
    }

    fn add_pause(&mut self, kind: Kind, row: &Row) -> Option<()> {
        let wait = |builder: &mut Builder, name: &str| calls::sleeps(name).then(|| builder.label(name));
        let name = match kind {
            Kind::OsCall => self.waits.get(row.value(3), &self.strings, self.builder, wait)?,
            _ => self.labels.get(row.value(3), &self.strings, self.builder, Builder::label),
        };
        let span = self.builder.span(row.int(0), row.int(1))?;
        // Nsight lists the program's own `dlopen` calls among its overhead.
        let is_program = matches!(kind, Kind::Overhead) && self.builder.trace.labels[name].starts_with("dl");
        let thread = self.thread(row).filter(|_| !is_program)?;
        if matches!(kind, Kind::OsCall) { &mut thread.waits } else { &mut thread.overhead }.push(span, name);
        Some(())
    }

    fn add_allocation(&mut self, row: &Row) -> Option<()> {
        matches!(memory(row.int(4)), MemoryKind::Device | MemoryKind::Array).then_some(())?;
        let (process, pid, _) = split(row.int(1));
        let sign = if row.int(5) == Some(1) { -1.0 } else { 1.0 };
        let change = Sample { time: Ns(row.int(0)?), value: sign * row.int(3)? as f64 };
        let gpu = self.builder.gpu(process, pid, row.int(2)?);
        self.builder.gpu_mut(gpu).memory.push(change);
        Some(())
    }
}

/// CUPTI's numbering; 11 to 13 are migrations of unified memory.
fn direction(copy_kind: Option<i64>) -> Direction {
    use Direction::*;
    let kinds = [Memcpy, H2D, D2H, H2A, A2H, A2A, A2D, D2A, D2D, H2H, P2P, H2D, D2H, D2D];
    numbered(&kinds, copy_kind).unwrap_or(Memcpy)
}

fn memory(kind: Option<i64>) -> MemoryKind {
    use MemoryKind::*;
    numbered(&[Pageable, Pinned, Device, Array, Managed, Device, Managed], kind).unwrap_or(Unknown)
}

fn numbered<T: Copy>(values: &[T], number: Option<i64>) -> Option<T> {
    values.get(usize::try_from(number?).ok()?).copied()
}
