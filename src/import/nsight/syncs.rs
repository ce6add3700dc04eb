//! Joins the table of syncs with that of event records.
//!
//! A sync names an event by its id. One event is recorded again and again, and the latest record is the one meant.

use super::columns::{EventRecordColumns, SyncColumns};
use super::packed::EventRow;
use super::query::GlobalId;
use crate::import::builder::ShardBuilder;
use crate::trace::{Column, Correlation, ProcessId, SyncRecord, SyncTarget};

// CUPTI's types of synchronisation.
const EVENT_SYNC: i64 = 1;
const STREAM_WAITS_FOR_EVENT: i64 = 2;
const STREAM_SYNC: i64 = 3;
const CONTEXT_SYNC: i64 = 4;

/// One call's use of an event: a record of it, or a wait for it.
#[derive(Clone, Copy)]
struct EventUse {
    key: UseKey,
    device: i64,
    /// The stream that it is recorded on, or that waits for it.
    stream: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct UseKey {
    process: ProcessId,
    event: u32,
    call: Correlation,
}

#[derive(Default)]
pub struct SyncJoiner {
    records: Column<EventUse>,
    waits: Column<EventUse>,
}

impl SyncJoiner {
    pub fn add_record(&mut self, columns: &EventRecordColumns, row: &EventRow, builder: &mut ShardBuilder) {
        if let Some(record) = read_use(columns, row, builder) {
            self.records.push(record);
        }
    }

    pub fn add_sync(&mut self, columns: &SyncColumns, row: &EventRow, builder: &mut ShardBuilder) {
        let Some(sync) = read_use(&columns.event, row, builder) else { return };
        let target = match (row.int(columns.sync_type), sync.stream) {
            (Some(EVENT_SYNC), _) => return self.waits.push(EventUse { stream: None, ..sync }),
            (Some(STREAM_WAITS_FOR_EVENT), Some(_)) => return self.waits.push(sync),
            (Some(STREAM_SYNC), Some(stream)) => SyncTarget::Stream(stream),
            (Some(CONTEXT_SYNC), _) => SyncTarget::Device,
            _ => return,
        };
        let record = SyncRecord { call: sync.key.call, device: sync.device, waiting_stream: None, target };
        builder.process_mut(sync.key.process).syncs.push(record);
    }

    /// A wait whose event has no record is left out, since nothing says what it waited for.
    pub fn finish(mut self, builder: &mut ShardBuilder) {
        self.records.sort_by_key(|record| record.key);
        self.waits.iter().for_each(|wait| {
            let earlier = self.records.partition_point(|record| record.key < wait.key);
            if let Some(record) = earlier.checked_sub(1).and_then(|last| self.records.get(last))
                && (record.key.process, record.key.event) == (wait.key.process, wait.key.event)
                && let Some(stream) = record.stream
            {
                builder.process_mut(wait.key.process).syncs.push(SyncRecord {
                    call: wait.key.call,
                    device: wait.device,
                    waiting_stream: wait.stream,
                    target: SyncTarget::Event { device: record.device, stream, record: record.key.call },
                });
            }
        });
    }
}

fn read_use(columns: &EventRecordColumns, row: &EventRow, builder: &mut ShardBuilder) -> Option<EventUse> {
    let call = Correlation(row.int(columns.correlation)? as u32);
    let device = row.int(columns.device)?;
    let process = builder.process(GlobalId::read(row, columns.process).process());
    let event = row.int(columns.event).unwrap_or(0) as u32;
    Some(EventUse { key: UseKey { process, event, call }, device, stream: row.int(columns.stream) })
}
