//! The fields of one event that are of use, still as they stand in the file.

use super::json::{JsonScanner, RawValue, ScanStop};

#[derive(Default)]
pub struct KinetoEvent<'a> {
    pub phase: RawValue<'a>,
    pub category: RawValue<'a>,
    pub name: RawValue<'a>,
    pub pid: RawValue<'a>,
    pub tid: RawValue<'a>,
    pub start: RawValue<'a>,
    pub duration: RawValue<'a>,
    pub args: KinetoArgs<'a>,
}

#[derive(Default)]
pub struct KinetoArgs<'a> {
    pub device: RawValue<'a>,
    pub stream: RawValue<'a>,
    pub correlation: RawValue<'a>,
    pub bytes: RawValue<'a>,
    pub stack: RawValue<'a>,
    pub collective: RawValue<'a>,
    pub elements_in: RawValue<'a>,
    pub elements_out: RawValue<'a>,
    pub dtype: RawValue<'a>,
    pub group_size: RawValue<'a>,
    pub group_name: RawValue<'a>,
    pub group_ranks: RawValue<'a>,
    pub allocated: RawValue<'a>,
    pub device_type: RawValue<'a>,
    pub sync_kind: RawValue<'a>,
    pub event_stream: RawValue<'a>,
    pub event_record: RawValue<'a>,
    pub source: RawValue<'a>,
    pub destination: RawValue<'a>,
    pub name: RawValue<'a>,
    pub task_type: RawValue<'a>,
    pub input_sizes: RawValue<'a>,
    pub input_types: RawValue<'a>,
    pub input_strides: RawValue<'a>,
    pub input_values: RawValue<'a>,
    pub grid: RawValue<'a>,
    pub block: RawValue<'a>,
    pub registers: RawValue<'a>,
    pub shared_bytes: RawValue<'a>,
}

impl<'a> KinetoEvent<'a> {
    /// Fills in an empty event, which is too large to be worth moving.
    pub fn read(&mut self, scanner: &mut JsonScanner<'a>) -> Result<(), ScanStop> {
        scanner.expect(b'{')?;
        // Kineto writes these first, and in this order. To expect a key takes a fraction of the time to look it up.
        scanner.member_if_next(b"\"ph\":", &mut self.phase)?;
        scanner.member_if_next(b"\"cat\":", &mut self.category)?;
        scanner.member_if_next(b"\"name\":", &mut self.name)?;
        scanner.member_if_next(b"\"pid\":", &mut self.pid)?;
        scanner.member_if_next(b"\"tid\":", &mut self.tid)?;
        scanner.member_if_next(b"\"ts\":", &mut self.start)?;
        scanner.member_if_next(b"\"dur\":", &mut self.duration)?;
        while let Some(key) = scanner.key()? {
            if key == b"args" && scanner.eat(b'{')? {
                // Most events are Python's, and their arguments are only ids.
                if !(self.category.bytes() == b"python_function" && scanner.skip_flat_object()) {
                    self.args.read(scanner)?;
                }
                continue;
            }
            let value = scanner.value()?;
            let field = match key {
                b"ph" => &mut self.phase,
                b"cat" => &mut self.category,
                b"name" => &mut self.name,
                b"pid" => &mut self.pid,
                b"tid" => &mut self.tid,
                b"ts" => &mut self.start,
                b"dur" => &mut self.duration,
                _ => continue,
            };
            // A second phase means that a broken string has run on into the next event.
            if !matches!(field, RawValue::Absent) && key == b"ph" {
                return Err(ScanStop::Malformed);
            }
            *field = value;
        }
        Ok(())
    }

    pub fn start_ns(&self) -> Option<i64> {
        self.start.microseconds_as_ns()
    }

    /// The end of a complete event that began at `start_ns`.
    pub fn end_ns(&self, start_ns: Option<i64>) -> Option<i64> {
        start_ns?.checked_add(self.duration.microseconds_as_ns()?)
    }
}

impl<'a> KinetoArgs<'a> {
    fn read(&mut self, scanner: &mut JsonScanner<'a>) -> Result<(), ScanStop> {
        while let Some(key) = scanner.key()? {
            let value = scanner.value()?;
            let field = match key {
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
                b"cuda_sync_kind" => &mut self.sync_kind,
                b"wait_on_stream" => &mut self.event_stream,
                b"wait_on_cuda_event_record_corr_id" => &mut self.event_record,
                b"src" => &mut self.source,
                b"dst" => &mut self.destination,
                b"name" => &mut self.name,
                b"Task Type" => &mut self.task_type,
                b"Input Dims" | b"Input dims" => &mut self.input_sizes,
                b"Input type" => &mut self.input_types,
                b"Input Strides" => &mut self.input_strides,
                b"Concrete Inputs" => &mut self.input_values,
                b"grid" => &mut self.grid,
                b"block" => &mut self.block,
                b"registers per thread" => &mut self.registers,
                b"shared memory" => &mut self.shared_bytes,
                _ => continue,
            };
            *field = value;
        }
        Ok(())
    }
}
