//! Writes a simulated run in the shape of an Nsight Systems export.

use foldhash::HashMap;
use rusqlite::{Connection, Params, params};

use super::Simulation;
use super::simulate::{Action, Rank};
use crate::knowledge::kernels::category;
use crate::trace::{Category, Ns};

pub const SCHEMA: &str = "
    CREATE TABLE META_DATA_EXPORT (name TEXT, value TEXT);
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    CREATE TABLE TARGET_INFO_GPU (id INTEGER, name TEXT, totalMemory INTEGER, memoryBandwidth INTEGER, cuDevice INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, demangledName INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start INTEGER, end INTEGER, globalTid INTEGER, correlationId INTEGER, nameId INTEGER);
    CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, eventType INTEGER, text TEXT, globalTid INTEGER, textId INTEGER, jsonText TEXT);
    CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start INTEGER, globalPid INTEGER, deviceId INTEGER, bytes INTEGER,
        memKind INTEGER, memoryOperationType INTEGER);
    CREATE TABLE TARGET_INFO_GPU_METRICS (typeId INTEGER, metricId INTEGER, metricName TEXT);
    CREATE TABLE GPU_METRICS (timestamp INTEGER, typeId INTEGER, metricId INTEGER, value INTEGER);
    INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PRODUCT_NAME', 'Stallscope simulator');";
const METRICS: [&str; 5] = [
    "SMs Active [Throughput %]",
    "Tensor Active [Throughput %]",
    "DRAM Read Bandwidth [Throughput %]",
    "NVLink RX Requests User Data [Throughput %]",
    "NVLink TX Requests User Data [Throughput %]",
];
const SAMPLE_PERIOD: Ns = Ns::from_us(100);
const STREAM: i64 = 7;

struct Export {
    connection: Connection,
    strings: HashMap<&'static str, i64>,
}

impl Export {
    fn insert(&self, table: &str, columns: usize, row: impl Params) -> rusqlite::Result<()> {
        self.connection
            .prepare_cached(&format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(columns - 1)))?
            .execute(row)
            .map(drop)
    }

    fn string(&mut self, text: &'static str) -> i64 {
        let next = self.strings.len() as i64;
        *self.strings.entry(text).or_insert(next)
    }

    fn add_events(&mut self, scenario: &Simulation, device: i64, rank: &Rank) -> rusqlite::Result<()> {
        let (process, thread) = ((4000 + device) << 24, (4000 + device) << 24 | (4000 + device));
        self.insert("TARGET_INFO_GPU", 5, (device, "Simulated GPU", 80_000_000_000i64, 3_000_000_000_000i64, device))?;
        for (span, action, call) in &rank.work {
            let (start, end, call) = (span.start.0, span.end.0, *call as i64 + 1);
            let (bytes, kinds) = match *action {
                Action::Kernel(name) => {
                    let name = self.string(name);
                    self.insert("CUPTI_ACTIVITY_KIND_KERNEL", 7, (start, end, device, STREAM, call, process, name))?;
                    continue;
                }
                Action::Upload(bytes) => (bytes as i64, [1, 0, 2]),
                Action::Download(bytes) => (bytes as i64, [2, 2, 1]),
            };
            self.insert(
                "CUPTI_ACTIVITY_KIND_MEMCPY",
                10,
                params![start, end, device, STREAM, call, process, bytes, kinds[0], kinds[1], kinds[2]],
            )?;
        }
        for ((span, name), id) in rank.calls.iter().zip(1i64..) {
            let name = self.string(name);
            self.insert("CUPTI_ACTIVITY_KIND_RUNTIME", 5, (span.start.0, span.end.0, thread, id, name))?;
        }
        for (span, name, bytes) in rank.ranges.iter().filter(|_| scenario.has_labels) {
            let payload = bytes.map(|bytes| format!(r#"{{"Message size [bytes]":{bytes}}}"#));
            self.insert("NVTX_EVENTS", 7, (span.start.0, span.end.0, 59, name, thread, None::<i64>, payload))?;
        }
        if scenario.has_counters {
            self.insert("CUDA_GPU_MEMORY_USAGE_EVENTS", 6, (0, process, device, 61_000_000_000i64, 2, 0))?;
            for (span, ..) in rank.ranges.iter().filter(|(_, name, _)| name.ends_with("generation_0(0)")) {
                self.insert(
                    "CUDA_GPU_MEMORY_USAGE_EVENTS",
                    6,
                    (span.start.0, process, device, 4_000_000_000i64, 2, 0),
                )?;
                self.insert("CUDA_GPU_MEMORY_USAGE_EVENTS", 6, (span.end.0, process, device, 3_000_000_000i64, 2, 1))?;
            }
            self.add_counters(scenario, device, rank)?;
        }
        Ok(())
    }

    fn add_counters(&self, scenario: &Simulation, device: i64, rank: &Rank) -> rusqlite::Result<()> {
        METRICS
            .iter()
            .zip(0..)
            .try_for_each(|(name, metric)| self.insert("TARGET_INFO_GPU_METRICS", 3, (device, metric, name)))?;
        let mut categories = HashMap::default();
        let end = rank.work.last().map_or(0, |(span, ..)| span.end.0);
        for time in (0..end).step_by(SAMPLE_PERIOD.0 as usize).map(Ns) {
            let (span, action, _) = &rank.work[rank.work.partition_point(|(span, ..)| span.end <= time)];
            let running = match action {
                Action::Kernel(name) if span.holds(time) => {
                    Some(*categories.entry(*name).or_insert_with(|| category(name)))
                }
                _ => None,
            };
            let values = match running {
                Some(Category::Gemm) => [96, 58, 47, 0, 0],
                Some(Category::Attention) => [88, 17, 74, 0, 0],
                Some(Category::Collective) if (span.end - time).us() <= 3.0 * scenario.transfer_us => {
                    [18, 0, 9, 41, 41]
                }
                Some(Category::Collective) => [18, 0, 0, 0, 0],
                Some(_) => [45, 0, 22, 0, 0],
                None => [0; 5],
            };
            values
                .iter()
                .zip(0..)
                .try_for_each(|(value, metric)| self.insert("GPU_METRICS", 4, (time.0, device, metric, value)))?;
        }
        Ok(())
    }
}

pub fn write(scenario: &Simulation, ranks: &[Rank]) -> rusqlite::Result<Vec<u8>> {
    let mut export = Export { connection: Connection::open_in_memory()?, strings: HashMap::default() };
    export.connection.execute_batch(&format!("{SCHEMA} BEGIN"))?;
    ranks.iter().zip(0..).try_for_each(|(rank, device)| export.add_events(scenario, device, rank))?;
    export.strings.iter().try_for_each(|(text, id)| export.insert("StringIds", 2, (id, text)))?;
    export.connection.execute_batch("COMMIT")?;
    Ok(export.connection.serialize("main")?.to_vec())
}
