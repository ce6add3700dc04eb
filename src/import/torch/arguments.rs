//! Reads what an event's arguments say of a sync, of a launch or of an operator's inputs.

use super::json::RawValue;
use super::record::KinetoArgs;
use crate::import::signatures::WrittenInputs;
use crate::trace::{Correlation, Extent, LaunchShape, SyncRecord, SyncTarget};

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

pub fn launch_shape(args: &KinetoArgs) -> Option<LaunchShape> {
    Some(LaunchShape {
        grid: extent(args.grid)?,
        block: extent(args.block)?,
        registers_per_thread: args
            .registers
            .int()
            .and_then(|count| u16::try_from(count).ok())
            .filter(|count| *count > 0),
        shared_bytes: args.shared_bytes.int().and_then(|bytes| u32::try_from(bytes).ok()),
    })
}

/// Reads `[8, 16, 5]`.
fn extent(array: RawValue) -> Option<Extent> {
    let mut lengths = array.bytes().strip_prefix(b"[")?.strip_suffix(b"]")?.split(|byte| *byte == b',');
    let mut next =
        || u32::try_from(RawValue::Other(lengths.next()?.trim_ascii()).int()?).ok().filter(|length| *length > 0);
    Some(Extent { x: next()?, y: next()?, z: next()? })
}

pub fn written_inputs<'a>(args: &KinetoArgs<'a>) -> Option<WrittenInputs<'a>> {
    let sizes = args.input_sizes.bytes();
    (!sizes.is_empty()).then(|| WrittenInputs {
        sizes,
        types: args.input_types.bytes(),
        strides: args.input_strides.bytes(),
        values: args.input_values.bytes(),
    })
}
