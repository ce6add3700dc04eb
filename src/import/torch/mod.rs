//! Streams a PyTorch profiler (Kineto) trace: CUDA or ROCm, in today's format or that of 2021.

mod events;
mod json;
mod ranks;
mod stream;

use std::io::Read;

use serde_json::Value;

use self::events::{Event, Events};
use self::json::{Raw, Stop};
use self::stream::Stream;
use super::builder::Builder;
use super::unicode;
use crate::error::Problem;
use crate::text;
use crate::trace::{Defect, Hardware, Ns};

pub enum Json {
    Trace,
    /// An object without `traceEvents`, whole.
    Other(Vec<u8>),
}

/// What stands beside the events, before or after them.
#[derive(Default)]
struct Header {
    distributed: Value,
    devices: Value,
}

pub fn import(reader: &mut dyn Read, builder: &mut Builder) -> Result<Json, Problem> {
    let mut stream = Stream::new(unicode::as_utf8(reader)?);
    let mut events = Events::new(builder);
    let mut header = Header::default();
    let mut is_whole = true;
    let is_array = stream.take(|scanner| Ok(scanner.eat(b'[')? || !scanner.eat(b'{')?))? == Ok(true);
    if is_array {
        is_whole = read_events(&mut stream, &mut events)?;
    }
    while !is_array && is_whole {
        match stream.take(|scanner| read_member(scanner, &mut header, events.builder))? {
            Ok(Member::Events) => is_whole = read_events(&mut stream, &mut events)?,
            Ok(Member::Other) => {}
            Ok(Member::End) | Err(_) if stream.keeps_all => return Ok(Json::Other(stream.into_bytes())),
            Ok(Member::End) | Err(_) => break,
        }
    }
    let count = events.count;
    if count == 0 {
        return Err(match is_whole {
            true => Problem::Foreign("JSON without any PyTorch profiler events"),
            false => Problem::Damaged("it ends before its first event does".into()),
        });
    }
    if !is_whole {
        events.builder.file().losses.push(format!("the file is cut short after {}", text::counted(count, "event")));
    }
    ranks::assign(events, &header.distributed);
    attach_hardware(builder, &header.devices);
    Ok(Json::Trace)
}

enum Member {
    Events,
    Other,
    End,
}

fn read_member(scanner: &mut json::Scanner, header: &mut Header, builder: &mut Builder) -> Result<Member, Stop> {
    let Some(key) = scanner.key()? else { return Ok(Member::End) };
    if key == b"traceEvents" {
        return scanner.expect(b'[').map(|()| Member::Events);
    }
    let value = scanner.value()?;
    let parsed = |value: Raw| serde_json::from_slice(value.bytes()).unwrap_or_default();
    match key {
        b"distributedInfo" => header.distributed = parsed(value),
        b"deviceProperties" | b"computeProperties" => header.devices = parsed(value),
        b"baseTimeNanoseconds" => builder.file().epoch = value.int().map(Ns),
        b"host_name" => builder.file().identities.push(value.text().into()),
        _ => {}
    }
    Ok(Member::Other)
}

/// False when the file ends before the array does.
fn read_events(stream: &mut Stream, events: &mut Events) -> Result<bool, Problem> {
    stream.keeps_all = false;
    loop {
        let step = stream.take(|scanner| {
            scanner.eat(b',')?;
            let is_end = scanner.eat(b']')?;
            if !is_end {
                events.add(&Event::read(scanner)?);
            }
            Ok(is_end)
        });
        events.builder.check_limits()?;
        match step? {
            Ok(false) => {}
            Ok(true) => return Ok(true),
            Err(stop) => {
                let goes_on = stream.resynchronise()?;
                if goes_on || stop == Stop::Malformed {
                    events.builder.defect(Defect::MalformedEvent);
                }
                if !goes_on {
                    return Ok(false);
                }
            }
        }
    }
}

fn attach_hardware(builder: &mut Builder, devices: &Value) {
    for id in builder.own_gpus() {
        let ordinal = builder.trace.gpu(id).device;
        if let Some(device) =
            devices.as_array().and_then(|devices| devices.iter().find(|device| device["id"] == ordinal))
        {
            let name = device["name"].as_str().filter(|name| !name.is_empty()).map(str::to_owned);
            let hardware = Hardware { name, memory_bytes: device["totalGlobalMem"].as_u64(), ..Hardware::default() };
            builder.gpu_mut(id).hardware = Some(builder.add_hardware(hardware));
        }
    }
}
