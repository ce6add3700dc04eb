//! Writes a simulated run in the shape of an Nsight Systems export.

use foldhash::HashMap;
use rusqlite::types::Null;
use rusqlite::{Connection, ToSql, params};

use super::rank::{GpuAction, SimulatedRank};
use super::simulation::Simulation;
use crate::knowledge::kernels::category;
use crate::trace::{Category, LaunchShape, Ns};

pub const SCHEMA: &str = "
    CREATE TABLE META_DATA_EXPORT (name TEXT, value TEXT);
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    CREATE TABLE TARGET_INFO_GPU (id INTEGER, name TEXT, totalMemory INTEGER, memoryBandwidth INTEGER,
        cuDevice INTEGER, smCount INTEGER, computeMajor INTEGER, computeMinor INTEGER, clockRate INTEGER,
        l2CacheSize INTEGER, threadsPerWarp INTEGER, maxWarpsPerSm INTEGER, maxBlocksPerSm INTEGER,
        maxRegistersPerSm INTEGER, maxShmemPerSm INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, demangledName INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start INTEGER, end INTEGER, globalTid INTEGER, correlationId INTEGER, \
        nameId INTEGER);
    CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, eventType INTEGER, text TEXT, globalTid INTEGER, \
        textId INTEGER, jsonText TEXT);
    CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start INTEGER, globalPid INTEGER, deviceId INTEGER, bytes INTEGER,
        memKind INTEGER, memoryOperationType INTEGER);
    CREATE TABLE TARGET_INFO_GPU_METRICS (typeId INTEGER, metricId INTEGER, metricName TEXT);
    CREATE TABLE GPU_METRICS (timestamp INTEGER, typeId INTEGER, metricId INTEGER, value INTEGER);
    INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PRODUCT_NAME', 'Stallscope simulator');";

/// The kernel table gets these columns where kernels have shapes.
pub const SHAPE_COLUMNS: [&str; 9] = [
    "gridX",
    "gridY",
    "gridZ",
    "blockX",
    "blockY",
    "blockZ",
    "registersPerThread",
    "staticSharedMemory",
    "dynamicSharedMemory",
];

/// What `TARGET_INFO_GPU` says of an H100, from `smCount` on.
pub const HOPPER: &str = "132, 9, 0, 1980000000, 52428800, 32, 64, 32, 65536, 233472";

// Nsight's numbers for a type of NVTX event, directions of copies, kinds of memory, and memory operations.
pub const PUSH_POP_RANGE: i64 = 59;
const HOST_TO_DEVICE: i64 = 1;
const DEVICE_TO_HOST: i64 = 2;
const PAGEABLE: i64 = 0;
const PINNED: i64 = 1;
const DEVICE: i64 = 2;
const ALLOCATE: i64 = 0;
const FREE: i64 = 1;

/// A global id holds the pid above this many bits of thread id.
pub const THREAD_BITS: u32 = 24;

const FIRST_PID: i64 = 4000;
const STREAM: i64 = 7;
const SAMPLE_PERIOD: Ns = Ns::from_us(100);

const GB: i64 = 1_000_000_000;
const MEMORY_BYTES: i64 = 80 * GB;
const MEMORY_BYTES_PER_S: i64 = 3000 * GB;
const RESIDENT_BYTES: i64 = 61 * GB;
const PREFILL_ALLOCATES_BYTES: i64 = 4 * GB;
const PREFILL_FREES_BYTES: i64 = 3 * GB;

/// Percentages of the peak.
#[derive(Default)]
struct Utilisation {
    sm: i64,
    tensor: i64,
    dram: i64,
    nvlink: i64,
}

struct Metric {
    name: &'static str,
    read: fn(&Utilisation) -> i64,
}

const METRICS: [Metric; 5] = [
    Metric { name: "SMs Active [Throughput %]", read: |used| used.sm },
    Metric { name: "Tensor Active [Throughput %]", read: |used| used.tensor },
    Metric { name: "DRAM Read Bandwidth [Throughput %]", read: |used| used.dram },
    Metric { name: "NVLink RX Requests User Data [Throughput %]", read: |used| used.nvlink },
    Metric { name: "NVLink TX Requests User Data [Throughput %]", read: |used| used.nvlink },
];

impl Utilisation {
    /// A collective moves data only at its end. Before that it waits for the other ranks.
    fn of(category: Category, is_transferring: bool) -> Self {
        match category {
            Category::Gemm => Self { sm: 96, tensor: 58, dram: 47, nvlink: 0 },
            Category::Attention => Self { sm: 88, tensor: 17, dram: 74, nvlink: 0 },
            Category::Collective if is_transferring => Self { sm: 18, tensor: 0, dram: 9, nvlink: 41 },
            Category::Collective => Self { sm: 18, tensor: 0, dram: 0, nvlink: 0 },
            _ => Self { sm: 45, tensor: 0, dram: 22, nvlink: 0 },
        }
    }
}

pub fn write(simulation: &Simulation, ranks: &[SimulatedRank]) -> rusqlite::Result<Vec<u8>> {
    let mut writer = Writer { connection: Connection::open_in_memory()?, string_ids: HashMap::default() };
    writer.connection.execute_batch(&format!("{SCHEMA} BEGIN"))?;
    add_shape_columns(&writer.connection)?;
    for (device, rank) in (0..).zip(ranks) {
        let properties = format!("{device}, 'Simulated GPU', {MEMORY_BYTES}, {MEMORY_BYTES_PER_S}, {device}, {HOPPER}");
        writer.connection.execute_batch(&format!("INSERT INTO TARGET_INFO_GPU VALUES ({properties})"))?;
        writer.add_work(device, rank)?;
        writer.add_calls(device, rank)?;
        if simulation.has_labels {
            writer.add_ranges(device, rank)?;
        }
        if simulation.has_counters {
            writer.add_allocations(device, rank)?;
            writer.add_counters(simulation, device, rank)?;
        }
    }
    for (text, id) in &writer.string_ids {
        writer.insert("StringIds", params![id, text])?;
    }
    writer.connection.execute_batch("COMMIT")?;
    Ok(writer.connection.serialize("main")?.to_vec())
}

pub fn add_shape_columns(connection: &Connection) -> rusqlite::Result<()> {
    for column in SHAPE_COLUMNS {
        connection.execute_batch(&format!("ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD COLUMN {column} INTEGER"))?;
    }
    Ok(())
}

/// In the order of `SHAPE_COLUMNS`.
pub fn shape_values(shape: LaunchShape) -> [Option<u32>; 9] {
    let LaunchShape { grid, block, registers_per_thread, shared_bytes } = shape;
    let [grid_x, grid_y, grid_z, block_x, block_y, block_z] =
        [grid.x, grid.y, grid.z, block.x, block.y, block.z].map(Some);
    [grid_x, grid_y, grid_z, block_x, block_y, block_z, registers_per_thread.map(u32::from), Some(0), shared_bytes]
}

/// Shapes that are usual for each kind of kernel.
fn usual_shape(category: Category) -> LaunchShape {
    let shape = |blocks, threads, registers, shared_kib: u32| LaunchShape {
        registers_per_thread: Some(registers),
        shared_bytes: Some(shared_kib << 10),
        ..LaunchShape::new(blocks, threads)
    };
    match category {
        Category::Gemm => shape(132, 384, 168, 200),
        Category::Attention => shape(528, 128, 128, 48),
        Category::Collective => shape(24, 512, 96, 80),
        _ => shape(512, 256, 32, 0),
    }
}

fn global_pid(device: i64) -> i64 {
    (FIRST_PID + device) << THREAD_BITS
}

/// A process's main thread has the pid as its id.
fn global_tid(device: i64) -> i64 {
    global_pid(device) | (FIRST_PID + device)
}

fn correlation_id(call_index: usize) -> i64 {
    call_index as i64 + 1
}

struct Writer {
    connection: Connection,
    string_ids: HashMap<&'static str, i64>,
}

impl Writer {
    /// The values come in the order of `SCHEMA`.
    fn insert(&self, table: &str, values: &[&dyn ToSql]) -> rusqlite::Result<()> {
        let sql = format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(values.len() - 1));
        self.connection.prepare_cached(&sql)?.execute(values)?;
        Ok(())
    }

    fn string_id(&mut self, text: &'static str) -> i64 {
        let next = self.string_ids.len() as i64;
        *self.string_ids.entry(text).or_insert(next)
    }

    fn add_work(&mut self, device: i64, rank: &SimulatedRank) -> rusqlite::Result<()> {
        let mut shapes = HashMap::default();
        for work in &rank.work {
            let common = params![
                work.span.start.0,
                work.span.end.0,
                device,
                STREAM,
                correlation_id(work.call_index),
                global_pid(device)
            ];
            match work.action {
                GpuAction::Kernel(name) => {
                    let shape = *shapes.entry(name).or_insert_with(|| shape_values(usual_shape(category(name))));
                    let shape = shape.each_ref().map(|value| value as &dyn ToSql);
                    let name = self.string_id(name);
                    self.insert("CUPTI_ACTIVITY_KIND_KERNEL", &[common, params![name], &shape].concat())?;
                }
                GpuAction::Upload { bytes } => {
                    let copy = params![bytes, HOST_TO_DEVICE, PAGEABLE, DEVICE];
                    self.insert("CUPTI_ACTIVITY_KIND_MEMCPY", &[common, copy].concat())?;
                }
                GpuAction::Download { bytes } => {
                    let copy = params![bytes, DEVICE_TO_HOST, DEVICE, PINNED];
                    self.insert("CUPTI_ACTIVITY_KIND_MEMCPY", &[common, copy].concat())?;
                }
            }
        }
        Ok(())
    }

    fn add_calls(&mut self, device: i64, rank: &SimulatedRank) -> rusqlite::Result<()> {
        for (index, call) in rank.calls.iter().enumerate() {
            let name = self.string_id(call.name);
            let row = params![call.span.start.0, call.span.end.0, global_tid(device), correlation_id(index), name];
            self.insert("CUPTI_ACTIVITY_KIND_RUNTIME", row)?;
        }
        Ok(())
    }

    fn add_ranges(&self, device: i64, rank: &SimulatedRank) -> rusqlite::Result<()> {
        let thread = global_tid(device);
        for range in &rank.ranges {
            let payload = range.message_bytes.map(|bytes| format!(r#"{{"Message size [bytes]":{bytes}}}"#));
            let row = params![range.span.start.0, range.span.end.0, PUSH_POP_RANGE, range.name, thread, Null, payload];
            self.insert("NVTX_EVENTS", row)?;
        }
        Ok(())
    }

    /// Each prefill step frees less than it allocates, so memory creeps up.
    fn add_allocations(&self, device: i64, rank: &SimulatedRank) -> rusqlite::Result<()> {
        let change = |time: Ns, bytes: i64, operation: i64| {
            self.insert(
                "CUDA_GPU_MEMORY_USAGE_EVENTS",
                params![time.0, global_pid(device), device, bytes, DEVICE, operation],
            )
        };
        change(Ns::ZERO, RESIDENT_BYTES, ALLOCATE)?;
        for step in &rank.prefill_steps {
            change(step.start, PREFILL_ALLOCATES_BYTES, ALLOCATE)?;
            change(step.end, PREFILL_FREES_BYTES, FREE)?;
        }
        Ok(())
    }

    fn add_counters(&self, simulation: &Simulation, device: i64, rank: &SimulatedRank) -> rusqlite::Result<()> {
        for (id, metric) in (0..).zip(&METRICS) {
            self.insert("TARGET_INFO_GPU_METRICS", params![device, id, metric.name])?;
        }
        let mut categories = HashMap::default();
        let end = rank.work.last().map_or(Ns::ZERO, |work| work.span.end);
        for time in (0..end.0).step_by(SAMPLE_PERIOD.0 as usize).map(Ns) {
            let work = &rank.work[rank.work.partition_point(|work| work.span.end <= time)];
            let used = match work.action {
                GpuAction::Kernel(name) if work.span.holds(time) => {
                    let is_transferring = (work.span.end - time).us() <= simulation.longest_transfer_us();
                    Utilisation::of(*categories.entry(name).or_insert_with(|| category(name)), is_transferring)
                }
                _ => Utilisation::default(),
            };
            for (id, metric) in (0..).zip(&METRICS) {
                self.insert("GPU_METRICS", params![time.0, device, id, (metric.read)(&used)])?;
            }
        }
        Ok(())
    }
}
