//! Streams a PyTorch profiler (Kineto) trace: CUDA or ROCm, in today's format or that of 2021.

mod arguments;
mod copies;
mod devices;
mod events;
mod json;
mod ranks;
mod record;
mod rocm_grids;
mod stream;
mod vendors;

use std::io::Read;

use serde_json::Value;

use self::events::EventImporter;
use self::json::{JsonScanner, RawValue, ScanStop};
use self::record::KinetoEvent;
use self::stream::JsonStream;
use self::vendors::OtherVendor;
use super::builder::ShardBuilder;
use super::shard::Shard;
use super::unicode;
use crate::error::Problem;
use crate::text;
use crate::trace::{Defect, Ns, TraceFile};

pub enum JsonContent {
    Trace(Box<Shard>),
    /// The whole of an object that has no `traceEvents`.
    Other(Vec<u8>),
}

/// What stands beside the events, before or after them.
#[derive(Default)]
struct Header {
    distributed: Value,
    devices: Value,
}

#[derive(PartialEq)]
enum Ending {
    Whole,
    CutShort,
}

pub fn import(reader: &mut dyn Read, mut builder: ShardBuilder) -> Result<JsonContent, Problem> {
    let mut stream = JsonStream::new(Box::new(unicode::as_utf8(reader)));
    let mut importer = EventImporter::new(&mut builder);
    let mut header = Header::default();
    // A trace is either a bare array of events, or an object that holds one.
    let is_array = stream.take(|scanner| Ok(scanner.eat(b'[')? || !scanner.eat(b'{')?))? == Ok(true);
    let ending = if is_array {
        read_events(&mut stream, &mut importer)?
    } else {
        read_object(&mut stream, &mut importer, &mut header)?
    };
    if stream.keeps_all() {
        return Ok(JsonContent::Other(stream.into_bytes()));
    }
    let vendor = importer.vendor;
    if let Some(vendor) = vendor.filter(|vendor| vendor.is_refused()) {
        return Err(Problem::OtherDevice(vendor.device()));
    }
    let count = importer.count;
    if count == 0 {
        return Err(match ending {
            Ending::Whole if !header.devices.is_null() => Problem::NoEvents,
            Ending::Whole => Problem::Foreign("JSON without any PyTorch profiler events"),
            Ending::CutShort => Problem::Damaged("it ends before its first event does".into()),
        });
    }
    let unplaced = importer.finish();
    if ending == Ending::CutShort {
        builder.file().losses.push(format!("the file is cut short after {}", text::counted(count, "event")));
    }
    if stream.has_passed_zeros() {
        builder.file().losses.push("a stretch of it holds only zeros".into());
    }
    builder.trace().caveats.extend(vendor.map(OtherVendor::caveat));
    ranks::assign(&mut builder, unplaced, &header.distributed);
    devices::attach(&mut builder, &header.devices);
    Ok(JsonContent::Trace(Box::new(builder.finish())))
}

/// Damage outside the array of events loses no event, so it does not count as a cut.
fn read_object(stream: &mut JsonStream, importer: &mut EventImporter, header: &mut Header) -> Result<Ending, Problem> {
    loop {
        match stream.take(|scanner| read_member(scanner, header, importer.builder.file()))? {
            Ok(Member::Events) => {
                if read_events(stream, importer)? == Ending::CutShort {
                    return Ok(Ending::CutShort);
                }
            }
            Ok(Member::Other) => {}
            Ok(Member::End) | Err(_) => return Ok(Ending::Whole),
        }
    }
}

enum Member {
    /// The array of events has been opened.
    Events,
    Other,
    End,
}

fn read_member(scanner: &mut JsonScanner, header: &mut Header, file: &mut TraceFile) -> Result<Member, ScanStop> {
    let Some(key) = scanner.key()? else { return Ok(Member::End) };
    if key == b"traceEvents" {
        scanner.expect(b'[')?;
        return Ok(Member::Events);
    }
    let value = scanner.value()?;
    let parsed = |value: RawValue| serde_json::from_slice(value.bytes()).unwrap_or_default();
    match key {
        b"distributedInfo" => header.distributed = parsed(value),
        b"deviceProperties" | b"computeProperties" => header.devices = parsed(value),
        b"baseTimeNanoseconds" => file.epoch = value.int().map(Ns),
        b"host_name" => {
            let name = value.text();
            let without_domain = name.split('.').next().filter(|short| short.parse::<u8>().is_err());
            file.host = Some(name.to_string());
            file.identities.push(name.to_string());
            file.identities.extend(without_domain.map(str::to_owned));
        }
        _ => {}
    }
    Ok(Member::Other)
}

fn read_events(stream: &mut JsonStream, importer: &mut EventImporter) -> Result<Ending, Problem> {
    stream.stop_keeping_all();
    loop {
        let has_ended = stream.take(|scanner| {
            scanner.eat(b',')?;
            if scanner.eat(b']')? {
                return Ok(true);
            }
            let mut event = KinetoEvent::default();
            event.read(scanner)?;
            importer.add(&event);
            Ok(false)
        });
        importer.builder.check_limits()?;
        match has_ended? {
            Ok(true) => return Ok(Ending::Whole),
            Ok(false) => {}
            Err(stop) => {
                let has_more = stream.skip_to_next_event()?;
                // An event that the end of the file cuts off is reported as that cut, and not as malformed.
                if has_more || stop == ScanStop::Malformed {
                    importer.builder.defect(Defect::MalformedEvent);
                }
                if !has_more {
                    return Ok(Ending::CutShort);
                }
            }
        }
    }
}
