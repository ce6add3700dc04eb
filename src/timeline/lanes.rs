//! Decides which lanes a trace gets, and puts overlapping events on rows of their own.

use super::Index;
use super::events::{Series, World};
use super::layout::{Group, Lane, Layout};
use super::track::Track;
use crate::text::listed;
use crate::trace::{Channel, Column, GpuId, Id, Ns, ProcessId, Span, ThreadId, Trace};

const ROW_PX: i32 = 18;

const SUMMARY_PX: i32 = 30;

/// Whatever overlaps more deeply shares the last row.
const STREAM_ROWS: usize = 8;

const RANGE_ROWS: usize = 96;

/// Further streams share one lane, and further threads get none; the busiest come first.
const STREAM_LANES: usize = 64;

const THREAD_LANES: usize = 128;

/// In the order of `Thread::layers`.
const LAYERS: [&str; 5] = ["ranges", "operators", "Python", "OS waits", "profiler"];

const PYTHON: usize = 2;

/// The members of each row, and where its last one ends.
#[derive(Default)]
struct Rows(Vec<(Ns, Column<u32>)>);

impl Rows {
    /// Spans come by start, outer before inner, so for nested ones the first free row is their depth.
    #[inline]
    fn place(&mut self, index: usize, span: Span, most: usize) {
        let row = self.0.iter().position(|(end, _)| *end <= span.start).unwrap_or(self.0.len().min(most - 1));
        if row == self.0.len() {
            self.0.push((span.end, Column::default()));
        }
        let (end, members) = &mut self.0[row];
        *end = span.end.max(*end);
        members.push(index as u32);
    }
}

struct Arranger<'a> {
    world: World<'a>,
    index: Index,
}

pub fn arrange(world: World) -> Index {
    let mut arranger = Arranger { world, index: Index { layout: Layout::default(), tracks: Vec::new() } };
    arranger.summaries();
    let with_gpus = world.trace.gpus.chunk_by(|a, b| a.process == b.process).map(|gpus| gpus[0].process.index());
    let others = (0..world.trace.processes.len()).filter(|process| !has_gpu(world.trace, *process));
    with_gpus.chain(others).for_each(|process| arranger.process(ProcessId::from_index(process)));
    let mut index = arranger.index;
    let extents = index.tracks.iter().flatten().filter_map(|track| track.extent(world));
    index.layout.extent = extents.reduce(Span::hull).unwrap_or_default();
    index
}

fn has_gpu(trace: &Trace, process: usize) -> bool {
    trace.gpus.iter().any(|gpu| gpu.process.index() == process)
}

impl Arranger<'_> {
    fn group(&mut self, title: String, is_open: bool) {
        self.index.layout.groups.push(Group { title, is_open });
    }

    fn lane(&mut self, title: String, row_px: i32, tracks: Vec<Track>) {
        let filled = tracks.iter().filter(|track| track.extent(self.world).is_some());
        if let Some(last_row) = filled.map(|track| track.row).max() {
            let group = self.index.layout.groups.len() - 1;
            self.index.layout.lanes.push(Lane { group, title, rows: last_row + 1, row_px });
            self.index.tracks.push(tracks);
        }
    }

    fn whole(&self, series: Series) -> Track {
        Track::new(self.world, series, 0, None)
    }

    fn stacked(&mut self, title: String, series: Series, rows: Rows) {
        let track = |((_, members), row)| Track::new(self.world, series, row, Some(members));
        self.lane(title, ROW_PX, rows.0.into_iter().zip(0..).map(track).collect());
    }

    fn summaries(&mut self) {
        let World { trace, structure } = self.world;
        self.group("All GPUs".into(), true);
        let with_steps = trace.gpu_ids().find(|gpu| !structure.steps[gpu.index()].is_empty());
        self.lane("Steps".into(), ROW_PX, with_steps.map(|gpu| self.whole(Series::Steps(gpu))).into_iter().collect());
        for gpu in trace.gpu_ids() {
            let tracks = vec![self.whole(Series::Gaps(gpu)), self.whole(Series::Work(gpu))];
            self.lane(trace.gpu(gpu).label.clone(), SUMMARY_PX, tracks);
        }
    }

    fn process(&mut self, id: ProcessId) {
        let trace = self.world.trace;
        let process = &trace.processes[id.index()];
        let gpus: Vec<_> = trace.gpu_ids().filter(|gpu| trace.gpu(*gpu).process == id).collect();
        let labels: Vec<_> = gpus.iter().map(|gpu| trace.gpu(*gpu).label.clone()).collect();
        let name = if gpus.is_empty() { format!("Process {}", process.pid) } else { listed(&labels) };
        let mut threads: Vec<_> = (0..process.threads.len()).map(ThreadId::from_index).collect();
        threads.sort_by_key(|thread| {
            let thread = &process.threads[thread.index()];
            std::cmp::Reverse((thread.calls.len(), thread.annotations.0.len(), -thread.tid))
        });
        threads.truncate(THREAD_LANES);
        let is_main = |thread: &ThreadId| {
            let thread = &process.threads[thread.index()];
            thread.calls.iter().any(|call| call.has_work) || gpus.is_empty() && !thread.annotations.is_empty()
        };
        let (main, rest): (Vec<ThreadId>, Vec<ThreadId>) = threads.iter().copied().partition(is_main);

        let title = if gpus.is_empty() { name.clone() } else { format!("{name}, process {}", process.pid) };
        self.group(title, !gpus.is_empty() || trace.gpus.is_empty());
        for (gpu, label) in gpus.iter().zip(labels) {
            self.gpu(*gpu, &if gpus.len() > 1 { label + " " } else { String::new() });
        }
        main.iter().for_each(|thread| self.thread(id, *thread));
        self.group(format!("{name}: other threads"), trace.gpus.is_empty() && main.is_empty());
        rest.iter().for_each(|thread| self.thread(id, *thread));
        self.group(format!("{name}: Python stacks"), false);
        threads.iter().for_each(|thread| self.ranges(id, *thread, PYTHON));
    }

    fn gpu(&mut self, id: GpuId, prefix: &str) {
        let gpu = self.world.trace.gpu(id);
        self.lane(format!("{prefix}steps"), ROW_PX, vec![self.whole(Series::Steps(id))]);
        let mut time = vec![Ns::ZERO; gpu.streams.len()];
        gpu.work.iter().for_each(|work| time[work.stream.index()] += work.span.duration());
        let mut streams: Vec<_> = (0..time.len()).collect();
        streams.sort_by_key(|stream| (std::cmp::Reverse(time[*stream]), gpu.streams[*stream]));
        let mut lane_of = vec![STREAM_LANES; streams.len()];
        streams.iter().take(STREAM_LANES).enumerate().for_each(|(lane, stream)| lane_of[*stream] = lane);
        let mut lanes: Vec<_> = (0..=STREAM_LANES).map(|_| Rows::default()).collect();
        gpu.work.iter().enumerate().for_each(|(index, work)| {
            lanes[lane_of[work.stream.index()]].place(index, work.span, STREAM_ROWS);
        });
        for (lane, rows) in lanes.into_iter().enumerate() {
            let stream = streams.get(lane).filter(|_| lane < STREAM_LANES);
            let title = stream.map_or("other streams".into(), |stream| format!("stream {}", gpu.streams[*stream]));
            self.stacked(format!("{prefix}{title}"), Series::Work(id), rows);
        }
        let Some(hardware) = gpu.hardware else { return };
        for (index, counter) in self.world.trace.hardware[hardware.index()].counters.iter().enumerate() {
            let title = match counter.channel {
                Channel::NvlinkRx if counter.is_percent => "NVLink RX",
                Channel::NvlinkTx if counter.is_percent => "NVLink TX",
                Channel::SmActive => "SM active",
                Channel::TensorActive => "tensor active",
                Channel::Dram => "DRAM",
                _ => continue,
            };
            self.lane(format!("{prefix}{title}, %"), ROW_PX, vec![self.whole(Series::Samples(hardware, index))]);
        }
    }

    fn thread(&mut self, process: ProcessId, id: ThreadId) {
        (0..LAYERS.len()).filter(|layer| *layer != PYTHON).for_each(|layer| self.ranges(process, id, layer));
        let (thread, mut rows) = (self.world.thread(process, id), Rows::default());
        thread.calls.iter().enumerate().for_each(|(index, call)| rows.place(index, call.span, STREAM_ROWS));
        self.stacked(format!("thread {} API", thread.tid), Series::Calls(process, id), rows);
    }

    fn ranges(&mut self, process: ProcessId, id: ThreadId, layer: usize) {
        let (thread, mut rows) = (self.world.thread(process, id), Rows::default());
        thread.layers()[layer].iter().enumerate().for_each(|(index, range)| rows.place(index, range.span, RANGE_ROWS));
        self.stacked(format!("thread {} {}", thread.tid, LAYERS[layer]), Series::Ranges(process, id, layer), rows);
    }
}
