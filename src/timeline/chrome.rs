//! Writes a stretch of the timeline as Chrome trace JSON, which Perfetto opens.

use serde_json::{Value, json};

use super::Timeline;
use super::events::Series;
use crate::error::Error;
use crate::text::count;
use crate::trace::{Call, Category, Id, Ns, Origin, ProcessId, Span};

/// Browsers' viewers fail on more.
const MOST_BYTES: usize = 400 << 20;

/// In the order of `Thread::layers`, as PyTorch names them.
const LAYERS: [&str; 5] = ["user_annotation", "cpu_op", "python_function", "os_wait", "overhead"];

struct Writer(String);

impl Writer {
    fn add(&mut self, event: &Value) {
        self.0 += if self.0.ends_with('[') { "\n" } else { ",\n" };
        self.0 += &event.to_string();
    }
}

impl Timeline<'_> {
    /// Events that touch `span` are written whole.
    pub fn chrome_trace(&self, span: Span) -> Result<String, Error> {
        let mut out = Writer(r#"{"displayTimeUnit":"ns","traceEvents":["#.into());
        let (mut named_group, mut events) = (None, 0);
        for (lane, track) in self.detail_tracks() {
            let own = &self.layout.lanes[lane];
            // Perfetto drops slices that overlap without nesting, so each row of a stream is a thread of its own.
            let row = if let Series::Work(_) = track.series { track.row as usize } else { 0 };
            let (pid, tid, before) = (own.group, 10 * (lane + 1) + row, events);
            track.walk(self.world, span, Ns::ZERO, |piece, index| {
                let Some(index) = index.filter(|_| piece.span.overlaps(span) || span.holds(piece.span.start)) else {
                    return;
                };
                events += 1;
                if out.0.len() <= MOST_BYTES {
                    self.write(&mut out, track.series, index, [pid, tid]);
                }
            });
            if events > before {
                if named_group.replace(pid) != Some(pid) {
                    let name = &self.layout.groups[pid].title;
                    out.add(&json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }));
                }
                out.add(
                    &json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": own.title } }),
                );
            }
        }
        if out.0.len() > MOST_BYTES {
            let (events, most) = (count(events), MOST_BYTES >> 20);
            return Err(Error::new(format!(
                "The range holds {events} events, over {most} MiB as JSON. Select a shorter one."
            )));
        }
        Ok(out.0 + "\n]}\n")
    }

    fn write(&self, out: &mut Writer, series: Series, index: usize, [pid, tid]: [usize; 2]) {
        let (world, span) = (self.world, self.world.piece(series, index).span);
        let (name, ts) = (world.name(series, index), span.start.us());
        let flow = |phase: &str, process: ProcessId, call: &Call| {
            let id = (process.index() as u64) << 32 | u64::from(call.correlation?.0);
            Some(
                json!({ "ph": phase, "bp": "e", "cat": "ac2g", "name": "launch", "id": id, "pid": pid, "tid": tid, "ts": ts }),
            )
        };
        let (category, args, flow) = match series {
            Series::Work(id) => {
                let (gpu, work) = (world.trace.gpu(id), &world.trace.gpu(id).work[index]);
                let call = work.call_id().map(|call| world.trace.process_of(gpu).call(call));
                let args = json!({
                    "device": gpu.device,
                    "stream": gpu.streams[work.stream.index()],
                    "correlation": call.and_then(|call| call.correlation).map(|id| id.0),
                    "category": work.category,
                    "waiting_us": world.wait(id, work).map(|wait| wait.span.duration().us()),
                });
                let first = call.filter(|_| work.origin != Origin::RestOfGraph);
                let category = if work.category == Category::Copy { "gpu_memcpy" } else { "kernel" };
                (category, args, first.and_then(|call| flow("f", gpu.process, call)))
            }
            Series::Calls(process, thread) => {
                let call = &world.thread(process, thread).calls[index];
                let args = json!({ "correlation": call.correlation.map(|id| id.0) });
                ("cuda_runtime", args, flow("s", process, call).filter(|_| call.has_work))
            }
            Series::Ranges(_, _, layer) => (LAYERS[layer], json!({}), None),
            Series::Steps(_) | Series::Gaps(_) => ("step", json!({}), None),
            Series::Samples(hardware, counter) => {
                let args = json!({ "percent": world.counter(hardware, counter).samples[index].value });
                return out
                    .add(&json!({ "ph": "C", "name": name, "id": hardware, "pid": pid, "ts": ts, "args": args }));
            }
        };
        let dur = span.duration().us();
        out.add(&json!({ "ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args }));
        flow.iter().for_each(|flow| out.add(flow));
    }
}
