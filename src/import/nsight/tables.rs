//! The large tables, and which of them an export has.

use super::columns::{self, ChainSource, EventColumns};
use super::counters::SampledCounters;
use super::export::OpenExport;
use super::query::{SelectQuery, WantedRows};
use super::schema::{self, SqlTable, quoted};
use crate::trace::{Call, Ns, Range, Sample, Span, SyncRecord, Transfer, Work};

struct KnownTable {
    /// The names that releases have given it, the preferred one first.
    names: &'static [&'static str],
    select: fn(&mut SelectQuery) -> EventColumns,
}

const KNOWN_TABLES: [KnownTable; 19] = [
    KnownTable { names: schema::KERNELS, select: columns::kernel },
    KnownTable { names: schema::GRAPHS, select: columns::graph },
    KnownTable { names: &["CUPTI_ACTIVITY_KIND_MEMCPY", "CUDA_GPU_MEMCPY", "GPU_MEMCPY"], select: columns::copy },
    KnownTable { names: &["CUPTI_ACTIVITY_KIND_MEMSET"], select: columns::memset },
    KnownTable { names: schema::CALLS, select: columns::call },
    KnownTable { names: &["CUPTI_ACTIVITY_KIND_DRIVER"], select: columns::call },
    KnownTable { names: schema::NVTX, select: columns::nvtx },
    KnownTable { names: &["OSRT_API"], select: columns::os_call },
    KnownTable { names: &["PROFILER_OVERHEAD"], select: columns::overhead },
    KnownTable { names: &["CUPTI_ACTIVITY_KIND_OVERHEAD"], select: columns::overhead },
    KnownTable { names: &["CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"], select: columns::sync },
    KnownTable { names: &["CUPTI_ACTIVITY_KIND_CUDA_EVENT"], select: columns::event_record },
    KnownTable { names: &["CUDA_GPU_MEMORY_USAGE_EVENTS"], select: columns::allocation },
    KnownTable { names: schema::SAMPLES, select: columns::sample },
    KnownTable { names: &["COMPOSITE_EVENTS"], select: columns::cpu_sample },
    KnownTable { names: &["SAMPLING_CALLCHAINS"], select: |query| columns::chain_link(query, ChainSource::CpuSamples) },
    KnownTable { names: &["CUDA_CALLCHAINS"], select: |query| columns::chain_link(query, ChainSource::CudaCalls) },
    KnownTable { names: &["OSRT_CALLCHAINS"], select: |query| columns::chain_link(query, ChainSource::OsCalls) },
    KnownTable { names: &["SCHED_EVENTS"], select: columns::switch },
];

/// A launch may come this long before its kernel, so a stretch takes in the host's events from this much earlier.
const LAUNCH_LEAD: Ns = Ns::from_ms(1000);

/// What the analysis adds for a piece of GPU work, and for a call, which may end a gap.
const ANALYSIS_BYTES_PER_WORK: usize = 8;
const ANALYSIS_BYTES_PER_CALL: usize = 24;

pub struct EventTable {
    pub name: String,
    pub columns: EventColumns,
    pub rows: WantedRows,
    /// The column of a row's time, quoted.
    pub time: Option<String>,
    end: Option<String>,
    /// About how much memory a row takes once it is imported and analysed.
    pub bytes_per_row: f64,
}

impl EventTable {
    pub fn find_all(export: &OpenExport, counters: &SampledCounters) -> Vec<Self> {
        let mut found = Vec::new();
        for known in &KNOWN_TABLES {
            // Tables under alternative names may be copies of one another, so only the first with rows is read.
            if let Some(table) = export.schema.find_all(known.names).find(|table| may_have_rows(export, table)) {
                found.push(Self::new(table, known, counters));
            }
        }
        found
    }

    fn new(table: &SqlTable, known: &KnownTable, counters: &SampledCounters) -> Self {
        let mut query = SelectQuery::new(table);
        let columns = (known.select)(&mut query);
        let mut rows = query.into_rows();
        if matches!(columns, EventColumns::Sample(_)) && table.column("metricId").is_some() {
            rows.conditions.push(counters.sql_condition());
        }
        Self {
            name: table.name.clone(),
            rows,
            time: table.first_column(&["start", "timestamp"]).map(quoted),
            end: table.column("end").map(quoted),
            bytes_per_row: bytes_per_row(&columns, counters),
            columns,
        }
    }

    /// Leaves out the rows that have no bearing on the GPUs' work in `stretch`.
    pub fn keep_to(&mut self, stretch: Span) {
        let Some(start) = &self.time else { return };
        let end = self.end.as_ref().unwrap_or(start);
        let [first, last, first_on_host] = [stretch.start, stretch.end, stretch.start - LAUNCH_LEAD].map(|time| time.0);
        self.rows.conditions.push(match self.columns {
            EventColumns::Kernel { .. }
            | EventColumns::Graph { .. }
            | EventColumns::Copy { .. }
            | EventColumns::Memset { .. }
            | EventColumns::Sample(_) => format!("{start} BETWEEN {first} AND {last}"),
            // A range that never ended has no end, and neither has the row that names a domain.
            EventColumns::Nvtx(_) => format!("{start} <= {last} AND coalesce({end}, {last}) >= {first_on_host}"),
            EventColumns::Call(_)
            | EventColumns::OsCall { .. }
            | EventColumns::Overhead { .. }
            | EventColumns::Sync(_)
            | EventColumns::CpuSample(_)
            | EventColumns::Switch(_) => format!("{start} <= {last} AND {end} >= {first_on_host}"),
            // The memory in use is a running total, and a record of an event may have no time.
            EventColumns::Allocation(_) | EventColumns::EventRecord(_) | EventColumns::ChainLink(_) => return,
        });
    }
}

fn bytes_per_row(columns: &EventColumns, counters: &SampledCounters) -> f64 {
    let work = size_of::<Work>() + ANALYSIS_BYTES_PER_WORK;
    let bytes = match columns {
        EventColumns::Kernel { .. } | EventColumns::Graph { .. } => work,
        EventColumns::Copy { .. } | EventColumns::Memset { .. } => work + size_of::<Transfer>(),
        EventColumns::Call(_) => size_of::<Call>() + ANALYSIS_BYTES_PER_CALL,
        EventColumns::Nvtx(_) | EventColumns::OsCall { .. } | EventColumns::Overhead { .. } => size_of::<Range>(),
        EventColumns::Sync(_) | EventColumns::EventRecord(_) => size_of::<SyncRecord>(),
        EventColumns::Allocation(_) => size_of::<Sample>(),
        EventColumns::Sample(_) => return size_of::<Sample>() as f64 * counters.share_kept_whole(),
        // Only so many of these are kept, however many there are.
        EventColumns::CpuSample(_) | EventColumns::ChainLink(_) | EventColumns::Switch(_) => 0,
    };
    bytes as f64
}

/// A damaged table counts too, so that reading it reports the loss.
fn may_have_rows(export: &OpenExport, table: &SqlTable) -> bool {
    let mut query = SelectQuery::new(table);
    query.column("start");
    export.database.connection.prepare(&query.sql()).and_then(|mut statement| statement.exists([])).unwrap_or(true)
}
