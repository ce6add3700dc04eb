//! Reads what an event's arguments say of a sync or of a collective's elements.

use super::record::KinetoArgs;
use crate::trace::{Correlation, SyncRecord, SyncTarget};

pub fn sync_record(args: &KinetoArgs) -> Option<SyncRecord> {
    let device = args.device.int()?;
    // Kineto writes -1 for an event whose record it did not see.
    let event = || {
        let record = Correlation(u32::try_from(args.event_record.int()?).ok()?);
        Some(SyncTarget::Event { device, stream: args.event_stream.int()?, record })
    };
    let call = Correlation(args.correlation.int()? as u32);
    let of_thread = |target| SyncRecord { call, device, waiting_stream: None, target };
    match args.sync_kind.bytes() {
        b"Context Sync" => Some(of_thread(SyncTarget::Device)),
        b"Stream Sync" => Some(of_thread(SyncTarget::Stream(args.stream.int()?))),
        b"Event Sync" => Some(of_thread(event()?)),
        b"Stream Wait Event" => Some(SyncRecord { waiting_stream: Some(args.stream.int()?), ..of_thread(event()?) }),
        _ => None,
    }
}

pub fn element_bytes(dtype: &str) -> Option<u64> {
    match dtype {
        "Byte" | "Char" | "Bool" => Some(1),
        "Half" | "BFloat16" | "Short" => Some(2),
        "Float" | "Int" => Some(4),
        "Double" | "Long" => Some(8),
        _ => dtype.starts_with("Float8").then_some(1),
    }
}
