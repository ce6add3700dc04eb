//! Decides which lanes a trace gets, and puts overlapping events on rows of their own.
//!
//! The first group summarises each GPU in one lane, and the second has the critical path. Each process then has three
//! groups: its GPUs with the threads that launch their work, its other threads, and its Python stacks. A lane without
//! events is left out.

use std::cmp::Reverse;

use super::events::{CounterAddress, EventSeries, RangeLayer, ThreadAddress, TimelineEvents};
use super::layout::{LaneGroup, LaneLayout, TimelineLane};
use super::track::Track;
use crate::text::listed;
use crate::trace::{Column, Gpu, GpuId, Id, Ns, ProcessId, Span, ThreadId, Trace};

const ROW_PX: i32 = 18;
const SUMMARY_ROW_PX: i32 = 30;

/// The most rows of a lane of GPU work or of calls. Whatever overlaps more deeply shares the last row.
const MOST_OVERLAP_ROWS: usize = 8;
/// The most rows of a lane of nested ranges.
const MOST_RANGE_ROWS: usize = 96;
/// So many of a GPU's busiest streams get a lane each, and the rest share one.
const MOST_STREAM_LANES: usize = 64;
/// So many of a process's busiest threads get lanes, and the rest get none.
const MOST_THREADS: usize = 128;

pub struct FilledLanes {
    pub layout: LaneLayout,
    /// The tracks of each of the layout's lanes.
    pub tracks: Vec<Vec<Track>>,
}

pub fn arrange(events: TimelineEvents) -> FilledLanes {
    let mut builder = LanesBuilder { events, layout: LaneLayout::default(), tracks: Vec::new() };
    builder.add_summaries();
    builder.add_path();
    for process in processes_with_gpus_first(events.trace) {
        builder.add_process(process);
    }
    let LanesBuilder { mut layout, tracks, .. } = builder;
    let extents = tracks.iter().flatten().filter_map(|track| track.extent(events));
    layout.extent = extents.reduce(Span::hull).unwrap_or_default();
    FilledLanes { layout, tracks }
}

fn processes_with_gpus_first(trace: &Trace) -> Vec<ProcessId> {
    let mut processes: Vec<_> = trace.gpus.iter().map(|gpu| gpu.process).collect();
    processes.dedup();
    let all = (0..trace.processes.len()).map(ProcessId::from_index);
    processes.extend(all.filter(|process| trace.gpus.iter().all(|gpu| gpu.process != *process)));
    processes
}

/// Deals the events of one lane out to its rows.
struct RowPacker {
    rows: Vec<PackedRow>,
    most_rows: usize,
}

struct PackedRow {
    end: Ns,
    members: Column<u32>,
}

impl RowPacker {
    fn new(most_rows: usize) -> Self {
        Self { rows: Vec::new(), most_rows }
    }

    /// Spans come by start, outer before inner, so for nested ones the first free row is their depth.
    #[inline]
    fn place(&mut self, index: usize, span: Span) {
        let first_free = self.rows.iter().position(|row| row.end <= span.start);
        let depth = first_free.unwrap_or(self.rows.len().min(self.most_rows - 1));
        if depth == self.rows.len() {
            self.rows.push(PackedRow { end: span.end, members: Column::default() });
        }
        let row = &mut self.rows[depth];
        row.end = row.end.max(span.end);
        row.members.push(index as u32);
    }
}

struct LanesBuilder<'a> {
    events: TimelineEvents<'a>,
    layout: LaneLayout,
    tracks: Vec<Vec<Track>>,
}

impl LanesBuilder<'_> {
    fn start_group(&mut self, title: String, starts_open: bool) {
        self.layout.groups.push(LaneGroup { title, note: String::new(), starts_open });
    }

    /// Adds a lane to the last group, unless it would be empty.
    fn add_lane(&mut self, title: String, row_px: i32, tracks: Vec<Track>) {
        let filled = tracks.iter().filter(|track| track.extent(self.events).is_some());
        if let Some(deepest) = filled.map(|track| track.depth).max() {
            let group = self.layout.groups.len() - 1;
            self.layout.lanes.push(TimelineLane { group, title, rows: deepest + 1, row_px });
            self.tracks.push(tracks);
        }
    }

    fn add_single_row(&mut self, title: String, series: EventSeries) {
        self.add_lane(title, ROW_PX, vec![Track::whole(self.events, series)]);
    }

    fn add_packed_rows(&mut self, title: String, series: EventSeries, packer: RowPacker) {
        let rows = packer.rows.into_iter().zip(0..);
        let tracks = rows.map(|(row, depth)| Track::of_members(self.events, series, depth, row.members)).collect();
        self.add_lane(title, ROW_PX, tracks);
    }

    fn add_summaries(&mut self) {
        let TimelineEvents { trace, structure, .. } = self.events;
        self.start_group("All GPUs".into(), true);
        if let Some(gpu) = trace.gpu_ids().find(|gpu| !structure.steps[gpu.index()].is_empty()) {
            self.add_single_row("Steps".into(), EventSeries::Steps(gpu));
        }
        for gpu in trace.gpu_ids() {
            let gaps = Track::whole(self.events, EventSeries::Gaps(gpu));
            let work = Track::whole(self.events, EventSeries::Work(gpu));
            self.add_lane(trace.gpu(gpu).label.clone(), SUMMARY_ROW_PX, vec![gaps, work]);
        }
    }

    fn add_path(&mut self) {
        let TimelineEvents { trace, path, .. } = self.events;
        self.layout.groups.push(LaneGroup { title: "Critical path".into(), note: path.note(), starts_open: true });
        for gpu in trace.gpu_ids() {
            self.add_single_row(format!("{} and its host", trace.gpu(gpu).label), EventSeries::Path(gpu));
        }
    }

    fn add_process(&mut self, process: ProcessId) {
        let events = self.events;
        let trace = events.trace;
        let pid = trace.processes[process.index()].pid;
        let gpus: Vec<_> = trace.gpu_ids().filter(|gpu| trace.gpu(*gpu).process == process).collect();
        let labels: Vec<_> = gpus.iter().map(|gpu| trace.gpu(*gpu).label.clone()).collect();
        let name = if gpus.is_empty() { format!("Process {pid}") } else { listed(&labels) };
        let threads = busiest_threads(events, process);
        let (main_threads, other_threads): (Vec<_>, Vec<_>) = threads.iter().copied().partition(|thread| {
            let thread = events.thread(*thread);
            thread.calls.iter().any(|call| call.has_work) || (gpus.is_empty() && !thread.annotations.is_empty())
        });

        let title = if gpus.is_empty() { name.clone() } else { format!("{name}, pid {pid}") };
        self.start_group(title, !gpus.is_empty() || trace.gpus.is_empty());
        for (gpu, label) in gpus.iter().zip(labels) {
            let prefix = if gpus.len() > 1 { label + " " } else { String::new() };
            self.add_single_row(format!("{prefix}steps"), EventSeries::Steps(*gpu));
            self.add_streams(*gpu, &prefix);
            self.add_counters(*gpu, &prefix);
        }
        for thread in &main_threads {
            self.add_thread(*thread);
        }

        self.start_group(format!("{name}: other threads"), trace.gpus.is_empty() && main_threads.is_empty());
        for thread in other_threads {
            self.add_thread(thread);
        }

        self.start_group(format!("{name}: Python stacks"), false);
        for thread in threads {
            self.add_ranges(thread, RangeLayer::Python);
        }
    }

    fn add_streams(&mut self, id: GpuId, prefix: &str) {
        let gpu = self.events.trace.gpu(id);
        let busiest = busiest_streams(gpu);
        let shared_lane = busiest.len();
        let mut lane_of_stream = vec![shared_lane; gpu.streams.len()];
        for (lane, stream) in busiest.iter().enumerate() {
            lane_of_stream[*stream] = lane;
        }
        let mut packers: Vec<_> = (0..=shared_lane).map(|_| RowPacker::new(MOST_OVERLAP_ROWS)).collect();
        gpu.work.iter().enumerate().for_each(|(index, work)| {
            packers[lane_of_stream[work.stream.index()]].place(index, work.span);
        });
        for (lane, packer) in packers.into_iter().enumerate() {
            let title = match busiest.get(lane) {
                Some(stream) => format!("{prefix}stream {}", gpu.streams[*stream]),
                None => format!("{prefix}other streams"),
            };
            self.add_packed_rows(title, EventSeries::Work(id), packer);
        }
    }

    fn add_counters(&mut self, gpu: GpuId, prefix: &str) {
        let trace = self.events.trace;
        let Some(hardware) = trace.gpu(gpu).hardware else { return };
        for (index, counter) in trace.hardware[hardware.index()].counters.iter().enumerate() {
            let series = EventSeries::Samples(CounterAddress { hardware, counter: index });
            let unit = if counter.is_percent { ", %" } else { "" };
            self.add_single_row(format!("{prefix}{}{unit}", counter.title()), series);
        }
    }

    fn add_thread(&mut self, address: ThreadAddress) {
        use RangeLayer::{Annotations, FullQueue, Loading, Operators, OsWaits, Overhead};
        for layer in [Annotations, Operators, OsWaits, Overhead, Loading, FullQueue] {
            self.add_ranges(address, layer);
        }
        let thread = self.events.thread(address);
        let mut packer = RowPacker::new(MOST_OVERLAP_ROWS);
        thread.calls.iter().enumerate().for_each(|(index, call)| packer.place(index, call.span));
        self.add_packed_rows(format!("thread {} API", thread.tid), EventSeries::Calls(address), packer);
    }

    fn add_ranges(&mut self, thread: ThreadAddress, layer: RangeLayer) {
        let mut packer = RowPacker::new(MOST_RANGE_ROWS);
        self.events.ranges(thread, layer).iter().enumerate().for_each(|(index, range)| packer.place(index, range.span));
        let title = format!("thread {} {}", self.events.thread(thread).tid, layer_title(layer));
        self.add_packed_rows(title, EventSeries::Ranges(thread, layer), packer);
    }
}

/// Indices into `Gpu::streams`, by falling time at work.
fn busiest_streams(gpu: &Gpu) -> Vec<usize> {
    let mut busy = vec![Ns::ZERO; gpu.streams.len()];
    gpu.work.iter().for_each(|work| busy[work.stream.index()] += work.span.duration());
    let mut streams: Vec<_> = (0..busy.len()).collect();
    streams.sort_by_key(|stream| (Reverse(busy[*stream]), gpu.streams[*stream]));
    streams.truncate(MOST_STREAM_LANES);
    streams
}

fn busiest_threads(events: TimelineEvents, process: ProcessId) -> Vec<ThreadAddress> {
    let ids = (0..events.trace.processes[process.index()].threads.len()).map(ThreadId::from_index);
    let mut threads: Vec<_> = ids.map(|thread| ThreadAddress { process, thread }).collect();
    threads.sort_by_key(|thread| {
        let thread = events.thread(*thread);
        (Reverse(thread.calls.len()), Reverse(thread.annotations.len()), thread.tid)
    });
    threads.truncate(MOST_THREADS);
    threads
}

fn layer_title(layer: RangeLayer) -> &'static str {
    match layer {
        RangeLayer::Annotations => "ranges",
        RangeLayer::Operators => "operators",
        RangeLayer::Python => "Python",
        RangeLayer::OsWaits => "OS waits",
        RangeLayer::Overhead => "profiler",
        RangeLayer::Loading => "loading",
        RangeLayer::FullQueue => "full queue",
    }
}
