//! Reads when each thread had a CPU, and what it is called.

use foldhash::HashMap;

use super::columns::SwitchColumns;
use super::export::OpenExport;
use super::packed::EventRow;
use super::query::GlobalId;
use super::schema::THREAD;
use super::strings::StringTable;
use crate::import::builder::ShardBuilder;
use crate::trace::{Column, CpuState, CpuSwitch, Ns};

/// Later switches are not kept, and the threads' states are unknown from there on.
const MOST_SWITCHES: usize = 3_000_000;

/// How the names begin of the threads that Nsight Systems adds to a process.
const PROFILER_THREADS: [&str; 3] = ["[NSys", "NSys ", "CUPTI "];

#[derive(Default)]
pub struct SwitchReader {
    by_thread: HashMap<GlobalId, Column<CpuSwitch>>,
    count: usize,
}

impl SwitchReader {
    pub fn add(&mut self, columns: &SwitchColumns, row: &EventRow) {
        self.count += 1;
        if self.count > MOST_SWITCHES {
            return;
        }
        let Some(time) = row.int(columns.time) else { return };
        let state =
            if row.int(columns.is_in) == Some(0) { state_off_cpu(row.int(columns.state)) } else { CpuState::Running };
        self.by_thread
            .entry(GlobalId::read(row, columns.thread))
            .or_default()
            .push(CpuSwitch { time: Ns(time), state });
    }

    /// A capture of the whole system has the switches of every thread. Only those with other events are of use.
    pub fn finish(self, builder: &mut ShardBuilder) {
        for (id, mut switches) in self.by_thread {
            let Some(thread) = builder.known_thread(id.process(), id.tid()) else { continue };
            switches.sort_by_key(|switch| switch.time);
            if self.count > MOST_SWITCHES
                && let Some(last) = switches.last_mut()
            {
                last.state = CpuState::Unknown;
            }
            thread.switches = switches;
        }
    }
}

/// The numbers are Nsight's: 1 is runnable, 2 and 3 are Linux's two sleeps, and 7 and 8 are waits.
fn state_off_cpu(number: Option<i64>) -> CpuState {
    match number {
        Some(1) => CpuState::Preempted,
        Some(2 | 3 | 7 | 8) => CpuState::Asleep,
        _ => CpuState::Off,
    }
}

pub fn read_names(export: &OpenExport, strings: &StringTable, builder: &mut ShardBuilder) {
    let Some(mut query) = export.query(&["ThreadNames"]) else { return };
    let thread = query.global_id(THREAD);
    let name = query.column("nameId");
    export.each_row(&query, |row| {
        let id = GlobalId::new(row.int(thread));
        if builder.known_thread(id.process(), id.tid()).is_some()
            && let Some(text) = strings.text(row.value(name)).filter(|text| !text.is_empty())
        {
            let label = builder.label(&text);
            if let Some(thread) = builder.known_thread(id.process(), id.tid()) {
                thread.name = Some(label);
                thread.is_profilers |= PROFILER_THREADS.iter().any(|start| text.starts_with(start));
            }
        }
    });
}
