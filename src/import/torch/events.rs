//! Turns one Kineto event into the trace's.

use foldhash::HashMap;

use super::json::{Raw, Scanner, Stop};
use crate::import::builder::{Builder, ProcessKey};
use crate::import::privacy::{Paths, without_folders};
use crate::knowledge::kernels;
use crate::knowledge::labels::is_own_code;
use crate::trace::{
    Column, Correlation, Defect, Direction, Id, Label, MemoryKind, Message, Names, Ns, Ranges, Route, Sample, Thread,
};

#[derive(Default)]
pub struct Event<'a> {
    phase: Raw<'a>,
    category: Raw<'a>,
    name: Raw<'a>,
    pid: Raw<'a>,
    tid: Raw<'a>,
    start: Raw<'a>,
    duration: Raw<'a>,
    args: Args<'a>,
}

#[derive(Default)]
struct Args<'a> {
    device: Raw<'a>,
    stream: Raw<'a>,
    correlation: Raw<'a>,
    bytes: Raw<'a>,
    stack: Raw<'a>,
    collective: Raw<'a>,
    elements_in: Raw<'a>,
    elements_out: Raw<'a>,
    dtype: Raw<'a>,
    group_size: Raw<'a>,
    group_name: Raw<'a>,
    group_ranks: Raw<'a>,
    allocated: Raw<'a>,
    device_type: Raw<'a>,
}

impl<'a> Event<'a> {
    pub fn read(scanner: &mut Scanner<'a>) -> Result<Self, Stop> {
        let mut event = Self::default();
        scanner.expect(b'{')?;
        while let Some(key) = scanner.key()? {
            if key == b"args" && scanner.eat(b'{')? {
                event.args.read(scanner)?;
                continue;
            }
            let value = scanner.value()?;
            let field = match key {
                b"ph" => &mut event.phase,
                b"cat" => &mut event.category,
                b"name" => &mut event.name,
                b"pid" => &mut event.pid,
                b"tid" => &mut event.tid,
                b"ts" => &mut event.start,
                b"dur" => &mut event.duration,
                _ => continue,
            };
            // A second phase means that a broken string has run on into the next event.
            if !matches!(std::mem::replace(field, value), Raw::Absent) && key == b"ph" {
                return Err(Stop::Malformed);
            }
        }
        Ok(event)
    }
}

impl<'a> Args<'a> {
    fn read(&mut self, scanner: &mut Scanner<'a>) -> Result<(), Stop> {
        while let Some(key) = scanner.key()? {
            let value = scanner.value()?;
            *match key {
                b"device" | b"Device Id" => &mut self.device,
                b"stream" => &mut self.stream,
                b"correlation" => &mut self.correlation,
                b"bytes" => &mut self.bytes,
                b"Call stack" => &mut self.stack,
                b"Collective name" => &mut self.collective,
                b"In msg nelems" => &mut self.elements_in,
                b"Out msg nelems" => &mut self.elements_out,
                b"dtype" => &mut self.dtype,
                b"Group size" => &mut self.group_size,
                b"Process Group Name" => &mut self.group_name,
                b"Process Group Ranks" => &mut self.group_ranks,
                b"Total Allocated" => &mut self.allocated,
                b"Device Type" => &mut self.device_type,
                _ => continue,
            } = value;
        }
        Ok(())
    }
}

/// A range's start, layer and name.
type Begun = (Option<i64>, Option<Layer>, Label);

pub struct Events<'a> {
    pub builder: &'a mut Builder,
    /// Complete events that were understood.
    pub count: u64,
    /// Each `pid` as it is written, by `ProcessKey`. A GPU event's is its device, so `ranks` finds its process later.
    pub pids: Names<Label>,
    pub allocations: HashMap<(ProcessKey, i64), Column<Sample>>,
    /// Ranges that were given as a begin and an end.
    begun: HashMap<(ProcessKey, i64), Vec<Begun>>,
    overhead: Ranges,
}

#[derive(Clone, Copy)]
enum Layer {
    Annotation,
    Operator,
    Python,
}

/// The digits at the end: `7` of `stream 7`, `1234` of `[TP00] 1234`.
fn trailing_number(raw: Raw) -> i64 {
    let bytes = raw.bytes();
    let start = bytes.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |index| index + 1);
    raw.int().or_else(|| Raw::Other(&bytes[start..]).int()).unwrap_or(0)
}

impl<'a> Events<'a> {
    pub fn new(builder: &'a mut Builder) -> Self {
        let (allocations, begun) = Default::default();
        Self { builder, count: 0, pids: Names::default(), allocations, begun, overhead: Ranges::default() }
    }

    pub fn add(&mut self, event: &Event) -> Option<()> {
        let start = event.start.microseconds_as_ns();
        let end = || start?.checked_add(event.duration.microseconds_as_ns()?);
        let layer = match event.category.bytes() {
            b"user_annotation" => Some(Layer::Annotation),
            b"cpu_op" | b"Operator" => Some(Layer::Operator),
            b"python_function" => Some(Layer::Python),
            _ => None,
        };
        match (event.phase.bytes(), event.category.bytes()) {
            (b"X", b"kernel" | b"Kernel" | b"gpu_memcpy" | b"Memcpy" | b"gpu_memset" | b"Memset") => {
                self.add_work(event, start, end())
            }
            (b"X", b"cuda_runtime" | b"cuda_driver" | b"Runtime") => {
                let call = self
                    .builder
                    .call_name(&event.name.text())
                    .at(self.builder.span(start, end())?, event.args.correlation.int());
                self.thread(event)?.calls.push(call);
                Some(())
            }
            (b"X", b"overhead") => {
                let (span, name) = (self.builder.span(start, end())?, self.builder.label(&event.name.text()));
                self.overhead.push(span, name);
                None
            }
            (b"X", _) => {
                let (layer, name) = (layer?, self.name(event, layer?));
                self.add_range(event, layer, name, start, end())
            }
            (b"B", _) => {
                let (key, name) =
                    ((self.key(event), trailing_number(event.tid)), self.builder.label(&event.name.text()));
                self.begun.entry(key).or_default().push((start, layer, name));
                None
            }
            (b"E", _) => self.end_range(event, start),
            (b"i", _) if event.name.bytes() == b"[memory]" && event.args.device_type.int() == Some(1) => {
                let sample = Sample { time: Ns(start?), value: event.args.allocated.int()? as f64 };
                let key = (self.key(event), event.args.device.int()?);
                self.allocations.entry(key).or_default().push(sample);
                None
            }
            _ => None,
        }?;
        self.count += 1;
        Some(())
    }

    /// Kineto gives its overhead no thread, so it goes on one of its own.
    pub fn take_overhead(&mut self) -> Thread {
        let unclosed = self.begun.values().map(|open| open.len() as u64).sum();
        self.builder.trace.defects.count(Defect::BadTime, unclosed);
        Thread { overhead: std::mem::take(&mut self.overhead), ..Thread::default() }
    }

    fn key(&mut self, event: &Event) -> ProcessKey {
        ProcessKey(self.pids.intern(&event.pid.text()).index() as i64)
    }

    fn thread(&mut self, event: &Event) -> Option<&mut Thread> {
        let key = self.key(event);
        self.builder.thread(key, trailing_number(event.pid), trailing_number(event.tid))
    }

    fn name(&mut self, event: &Event, layer: Layer) -> Label {
        let name = event.name.text();
        // The address makes every object's method a name of its own.
        match name.split_once(" at 0x").filter(|_| matches!(layer, Layer::Python)) {
            Some((method, _)) => self.builder.label(&format!("{method}>")),
            None => self.builder.label(&name),
        }
    }

    fn end_range(&mut self, event: &Event, end: Option<i64>) -> Option<()> {
        let key = (self.key(event), trailing_number(event.tid));
        let Some((start, layer, name)) = self.begun.get_mut(&key).and_then(Vec::pop) else {
            self.builder.defect(Defect::UnmatchedEnd);
            return None;
        };
        self.add_range(event, layer?, name, start, end)
    }

    fn add_range(
        &mut self,
        event: &Event,
        layer: Layer,
        name: Label,
        start: Option<i64>,
        end: Option<i64>,
    ) -> Option<()> {
        let span = self.builder.span(start, end)?;
        // The 2021 format files annotations under operators, and gives each operator its stack, innermost first.
        let is_annotation = event.category.bytes() == b"Operator" && self.builder.trace.labels[name].contains('#');
        let stack = event.args.stack.text();
        let frame =
            stack.split(';').take(64).map(|frame| without_folders(frame, Paths::All)).find(|frame| is_own_code(frame));
        let frame = frame.map(|frame| self.builder.label(&frame));
        let thread = self.thread(event)?;
        frame.into_iter().for_each(|frame| thread.python.push(span, frame));
        match layer {
            Layer::Python => thread.python.push(span, name),
            Layer::Operator if !is_annotation => thread.operators.push(span, name),
            Layer::Operator | Layer::Annotation => thread.annotations.push(span, name),
        }
        Some(())
    }

    fn add_work(&mut self, event: &Event, start: Option<i64>, end: Option<i64>) -> Option<()> {
        let span = self.builder.gpu_span(start, end)?;
        let (args, name, key) = (&event.args, event.name.text(), self.key(event));
        let stream = args.stream.int().unwrap_or_else(|| trailing_number(event.tid));
        let lane = self.builder.lane(key, trailing_number(event.pid), args.device.int().unwrap_or(0), stream);
        let correlation = args.correlation.int();
        match event.category.bytes() {
            b"kernel" | b"Kernel" => {
                let named = self.builder.kernel_name(&name);
                self.builder.add_work(lane, span, named, correlation);
                if let (Some(message), Some(id)) = (self.message(args), correlation) {
                    let process = self.builder.trace.gpu(lane.gpu).process;
                    self.builder.trace.processes[process.index()].messages.insert(Correlation(id as u32), message);
                }
            }
            b"gpu_memset" | b"Memset" => {
                self.builder.add_transfer(lane, span, Route::MEMSET, args.bytes.int(), correlation)
            }
            _ => self.builder.add_transfer(lane, span, route(&name), args.bytes.int(), correlation),
        }
        Some(())
    }

    fn message(&mut self, args: &Args) -> Option<Message> {
        let name = Some(args.collective.text()).filter(|name| !name.is_empty())?;
        let elements =
            if kernels::operation(&name) == Some("reducescatter") { args.elements_out } else { args.elements_in };
        let elements = elements.int().and_then(|count| u64::try_from(count).ok());
        let group = format!("{} {}", args.group_name.text(), args.group_ranks.text());
        Some(Message {
            operation: Some(self.builder.label(&name)),
            bytes: elements.zip(element_bytes(&args.dtype.text())).map(|(count, size)| count.saturating_mul(size)),
            communicator: (!group.trim().is_empty()).then(|| self.builder.label(&group)),
            ranks: args.group_size.int().and_then(|size| u32::try_from(size).ok()),
        })
    }
}

fn element_bytes(dtype: &str) -> Option<u64> {
    match dtype {
        "Byte" | "Char" | "Bool" => Some(1),
        "Half" | "BFloat16" | "Short" => Some(2),
        "Float" | "Int" => Some(4),
        "Double" | "Long" => Some(8),
        _ => dtype.starts_with("Float8").then_some(1),
    }
}

/// From a name such as `Memcpy HtoD (Pageable -> Device)`.
fn route(name: &str) -> Route {
    use Direction::*;
    let directions = [
        ("HtoD", H2D),
        ("DtoH", D2H),
        ("DtoD", D2D),
        ("PtoP", P2P),
        ("HtoH", H2H),
        ("HtoA", H2A),
        ("AtoH", A2H),
        ("AtoA", A2A),
        ("AtoD", A2D),
        ("DtoA", D2A),
    ];
    let memory = |text: &str| {
        use MemoryKind::*;
        let kinds =
            [("Pageable", Pageable), ("Pinned", Pinned), ("Device", Device), ("Array", Array), ("Managed", Managed)];
        kinds.into_iter().find(|(word, _)| text.contains(word)).map_or(Unknown, |(_, kind)| kind)
    };
    let (from, to) = name.split_once("->").unwrap_or_default();
    let direction =
        directions.into_iter().find(|(word, _)| name.contains(word)).map_or(Memcpy, |(_, direction)| direction);
    Route { direction, from: memory(from), to: memory(to) }
}
