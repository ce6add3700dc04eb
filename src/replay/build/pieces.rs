//! The GPU work of a stretch, with its nodes, and ways to look a piece up by time.

use crate::replay::graph::{Graph, NodeId};
use crate::trace::{Category, Gpu, GpuId, Id, Ns, Span, StreamId, Trace, Work, WorkId};

/// Looking further back than this for work that fits would make the cost depend on how many streams are busy.
const MOST_CANDIDATES: usize = 64;

pub struct Piece<'a> {
    pub id: WorkId,
    pub work: &'a Work,
    /// The work's span, less the part in which its stream still ran earlier work. A kernel that starts early only
    /// waits in that part, so it must not keep that length when the earlier work gets faster.
    pub span: Span,
    pub start: NodeId,
    pub end: NodeId,
    /// When its launch call began.
    pub launched_at: Option<Ns>,
    /// The place of the piece before it in its stream.
    pub previous: Option<usize>,
}

pub struct GpuPieces<'a> {
    pub id: GpuId,
    pub gpu: &'a Gpu,
    /// In order of their recorded starts.
    pub pieces: Vec<Piece<'a>>,
    /// From the first launch call of these pieces to the last.
    pub launching: Option<Span>,
    /// Places in `pieces`, as are the entries below.
    by_stream: Vec<Vec<usize>>,
    by_end: Vec<usize>,
    by_launch: Vec<LaunchedSoFar>,
}

/// The pieces that end last, of all that were launched up to a moment.
#[derive(Clone, Copy)]
struct LaunchedSoFar {
    moment: Ns,
    last: usize,
    last_kernel: Option<usize>,
}

impl<'a> GpuPieces<'a> {
    #[inline(never)]
    pub fn new(trace: &'a Trace, id: GpuId, stretch: Span, graph: &mut Graph) -> Self {
        let gpu = trace.gpu(id);
        let process = trace.process_of(gpu);
        let mut pieces: Vec<Piece> = Vec::new();
        let mut by_stream = vec![Vec::<usize>::new(); gpu.streams.len()];
        let mut launching: Option<Span> = None;
        for index in gpu.starting_in(stretch) {
            let work = &gpu.work[index];
            let stream = &mut by_stream[work.stream.index()];
            let previous = stream.last().copied();
            let free_from = previous.map_or(Ns::MIN, |previous| pieces[previous].span.end);
            let span = Span::new(work.span.start.max(free_from), work.span.end.max(free_from));
            let call = work.call_id().map(|call| process.call(call).span);
            if let Some(call) = call {
                launching = Some(launching.map_or(call, |launching| launching.hull(call)));
            }
            stream.push(pieces.len());
            pieces.push(Piece {
                id: WorkId { gpu: id, index: index as u32 },
                work,
                span,
                start: graph.add_node(span.start, id),
                end: graph.add_node(span.end, id),
                launched_at: call.map(|call| call.start),
                previous,
            });
        }
        let mut by_end = Vec::from_iter(0..pieces.len());
        by_end.sort_by_key(|place| pieces[*place].span.end);
        let by_launch = launched_so_far(&pieces);
        Self { id, gpu, pieces, launching, by_stream, by_end, by_launch }
    }

    pub fn get(&self, id: WorkId) -> Option<&Piece<'a>> {
        let place = id.index.checked_sub(self.pieces.first()?.id.index)? as usize;
        self.pieces.get(place)
    }

    pub fn first_from(&self, moment: Ns) -> Option<&Piece<'a>> {
        self.pieces.get(self.started_before(moment))
    }

    pub fn started_before(&self, moment: Ns) -> usize {
        self.pieces.partition_point(|piece| piece.work.span.start < moment)
    }

    pub fn last_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.by_stream.iter().filter_map(|stream| Some(self.pieces[*stream.last()?].end))
    }

    /// By the profiler's number for it.
    pub fn stream(&self, number: i64) -> Option<StreamId> {
        self.gpu.streams.iter().position(|known| *known == number).map(StreamId::from_index)
    }

    /// The pieces of a stream on either side of a call: the last that was launched before it, and the first after.
    pub fn around_call(&self, stream: StreamId, call_start: Ns) -> (Option<&Piece<'a>>, Option<&Piece<'a>>) {
        let places = &self.by_stream[stream.index()];
        let launched = |piece: &Piece| piece.launched_at.unwrap_or(piece.span.start);
        let after = places.partition_point(|place| launched(&self.pieces[*place]) < call_start);
        (places[..after].last().map(|place| &self.pieces[*place]), places.get(after).map(|place| &self.pieces[*place]))
    }

    /// Of all that was launched before `moment`, the piece that ends last.
    pub fn last_launched_before(&self, moment: Ns) -> Option<&Piece<'a>> {
        Some(&self.pieces[self.so_far(moment)?.last])
    }

    /// The same, but not a copy.
    pub fn last_kernel_launched_before(&self, moment: Ns) -> Option<&Piece<'a>> {
        Some(&self.pieces[self.so_far(moment)?.last_kernel?])
    }

    fn so_far(&self, moment: Ns) -> Option<&LaunchedSoFar> {
        self.by_launch[..self.by_launch.partition_point(|launched| launched.moment < moment)].last()
    }

    /// The piece that fits and ends last, but no later than `moment`.
    pub fn last_ended_by(&self, moment: Ns, fits: impl Fn(&Piece) -> bool) -> Option<&Piece<'a>> {
        let ended = self.by_end.partition_point(|place| self.pieces[*place].span.end <= moment);
        let latest_first = self.by_end[..ended].iter().rev().take(MOST_CANDIDATES);
        latest_first.map(|place| &self.pieces[*place]).find(|piece| fits(piece))
    }
}

fn launched_so_far(pieces: &[Piece]) -> Vec<LaunchedSoFar> {
    let launched = pieces.iter().enumerate().filter_map(|(place, piece)| Some((piece.launched_at?, place)));
    let mut launched: Vec<_> = launched.collect();
    launched.sort();
    let later = |known: Option<usize>, place: usize| match known {
        Some(known) if pieces[known].span.end > pieces[place].span.end => known,
        _ => place,
    };
    let mut all: Vec<LaunchedSoFar> = Vec::new();
    for (moment, place) in launched {
        let mut last_kernel = all.last().and_then(|before| before.last_kernel);
        if pieces[place].work.category != Category::Copy {
            last_kernel = Some(later(last_kernel, place));
        }
        all.push(LaunchedSoFar { moment, last: later(all.last().map(|before| before.last), place), last_kernel });
    }
    all
}
