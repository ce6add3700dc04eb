//! Writes small Nsight exports, event by event. Times are in microseconds.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use rusqlite::{Connection, Params};

use crate::import::Input;
use crate::sample::{HOPPER, PUSH_POP_RANGE, SCHEMA, SHAPE_COLUMNS, THREAD_BITS, add_shape_columns, shape_values};
use crate::trace::LaunchShape;

const FIRST_PID: i64 = 100;
const STREAM: i64 = 7;

pub struct Export {
    connection: RefCell<Connection>,
    /// The rank that events go to: its process is `FIRST_PID` plus this, and its device is this.
    rank: Cell<i64>,
    /// Starts again for each rank, so that ids collide as they do in real runs.
    correlation: Cell<i64>,
    has_shapes: Cell<bool>,
}

impl Export {
    pub fn new() -> Self {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch(SCHEMA).unwrap();
        Self {
            connection: connection.into(),
            rank: Cell::new(0),
            correlation: Cell::new(0),
            has_shapes: Cell::new(false),
        }
    }

    pub fn rank(&self, rank: i64) -> &Self {
        self.rank.set(rank);
        self.correlation.set(0);
        self
    }

    pub fn sql(&self, statements: &str) -> &Self {
        self.connection.borrow().execute_batch(statements).unwrap();
        self
    }

    fn insert(&self, table: &str, values: &str, params: impl Params) -> &Self {
        self.connection.borrow().execute(&format!("INSERT INTO {table} VALUES ({values})"), params).unwrap();
        self
    }

    fn string(&self, text: &str) -> i64 {
        self.insert("StringIds", "NULL, ?", [text]).connection.borrow().last_insert_rowid()
    }

    fn process(&self) -> i64 {
        (FIRST_PID + self.rank.get()) << THREAD_BITS
    }

    fn on_gpu(&self, table: &str, time: Range<i64>, rest: &str) -> &Self {
        let ids = format!("{}, {STREAM}, {}, {}", self.rank.get(), self.correlation.get(), self.process());
        self.insert(table, &format!("{}000, {}000, {ids}, {rest}", time.start, time.end), [])
    }

    /// The GPU work that is added next belongs to it.
    pub fn call(&self, time: Range<i64>, name: &str) -> &Self {
        self.correlation.set(self.correlation.get() + 1);
        let row = [time.start * 1000, time.end * 1000, self.process() + 1, self.correlation.get(), self.string(name)];
        self.insert("CUPTI_ACTIVITY_KIND_RUNTIME", "?, ?, ?, ?, ?", row)
    }

    pub fn kernel(&self, time: Range<i64>, name: &str) -> &Self {
        let no_shape = if self.has_shapes.get() { ", NULL".repeat(SHAPE_COLUMNS.len()) } else { String::new() };
        self.on_gpu("CUPTI_ACTIVITY_KIND_KERNEL", time, &format!("{}{no_shape}", self.string(name)))
    }

    /// Gives the kernel that was added last its shape.
    pub fn shaped(&self, shape: LaunchShape) -> &Self {
        const TABLE: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
        let connection = self.connection.borrow();
        if !self.has_shapes.replace(true) {
            add_shape_columns(&connection).unwrap();
        }
        let columns = SHAPE_COLUMNS.join(" = ?, ");
        let sql = format!("UPDATE {TABLE} SET {columns} = ? WHERE rowid = (SELECT max(rowid) FROM {TABLE})");
        connection.execute(&sql, shape_values(shape)).unwrap();
        self
    }

    /// Describes the present rank's GPU, which has an H100's SMs. `sql` can change any column of `TARGET_INFO_GPU`.
    pub fn device(&self, name: &str, memory_bytes: i64, memory_bytes_per_s: i64) -> &Self {
        let row = (self.rank.get(), name, memory_bytes, memory_bytes_per_s, self.rank.get());
        self.insert("TARGET_INFO_GPU", &format!("?, ?, ?, ?, ?, {HOPPER}"), row)
    }

    /// A kernel, launched by a call that takes the microsecond from `at`.
    pub fn launch(&self, at: i64, time: Range<i64>, name: &str) -> &Self {
        self.call(at..at + 1, "cudaLaunchKernel_v7000").kernel(time, name)
    }

    /// The array holds CUPTI's numbers for the direction, the source and the destination.
    pub fn copy(&self, time: Range<i64>, bytes: i64, [direction, from, to]: [i64; 3]) -> &Self {
        self.on_gpu("CUPTI_ACTIVITY_KIND_MEMCPY", time, &format!("{bytes}, {direction}, {from}, {to}"))
    }

    pub fn graph(&self, time: Range<i64>) -> &Self {
        const TABLE: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
        self.sql(&format!(
            "CREATE TABLE IF NOT EXISTS {TABLE} (start, end, deviceId, streamId, correlationId, globalPid, graphId)"
        ));
        self.on_gpu(TABLE, time, "1")
    }

    pub fn range(&self, time: Range<i64>, name: &str) -> &Self {
        self.range_with(time, name, None)
    }

    pub fn range_with(&self, time: Range<i64>, name: &str, payload: Option<&str>) -> &Self {
        let row = (time.start * 1000, time.end * 1000, PUSH_POP_RANGE, name, self.process() + 1, payload);
        self.insert("NVTX_EVENTS", "?, ?, ?, ?, ?, NULL, ?", row)
    }

    /// Each sample is a moment and a value.
    pub fn metric(&self, id: i64, name: &str, samples: impl IntoIterator<Item = (i64, i64)>) -> &Self {
        for (time, value) in samples {
            self.insert("GPU_METRICS", "?, ?, ?, ?", [time * 1000, self.rank.get(), id, value]);
        }
        self.insert("TARGET_INFO_GPU_METRICS", "?, ?, ?", (self.rank.get(), id, name))
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.connection.borrow_mut().serialize("main").unwrap().to_vec()
    }

    pub fn input(&self) -> Input {
        Input::from_bytes("file.dat", self.bytes())
    }
}
