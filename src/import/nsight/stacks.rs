//! Reads Python samples, CPU samples, and the native call chains of those and of slow calls.
//!
//! A long capture has millions of them, and shares of time need far fewer. Whenever too many are held, half of them are
//! dropped by lot, and so is the same share of those still to come.

use enum_map::EnumMap;
use foldhash::HashMap;
use rusqlite::types::ValueRef;
use serde::Deserialize;
use serde_json::Value;

use super::columns::{ChainColumns, ChainSource, CpuSampleColumns};
use super::packed::EventRow;
use super::query::GlobalId;
use super::strings::{NameCache, StringTable};
use crate::import::builder::ShardBuilder;
use crate::import::privacy::{Paths, without_folders};
use crate::stats::median;
use crate::trace::{Id, Label, Ns, Span, StackFrame, StackId, StackSample, StackSamples, Thread};

/// Of each kind.
const MOST_SAMPLES: usize = if cfg!(test) { 2000 } else { 500_000 };
/// Once the tree has this many frames, a new stack is cut short where it leaves the known ones.
const MOST_FRAMES: usize = 500_000;
const DEEPEST_STACK: usize = 256;
const SLOW_CALL: Ns = Ns::from_us(20);
/// The period is judged by this many samples.
const PERIOD_SAMPLES: usize = 2000;

/// The NVTX domain of Python samples, and the key of their JSON.
pub const PYTHON_SAMPLING: &str = "Python Periodic Sampling";

#[derive(Deserialize)]
struct PythonPayload {
    #[serde(rename = "Python Periodic Sampling")]
    sample: PythonSample,
}

#[derive(Deserialize)]
struct PythonSample {
    /// Innermost first.
    #[serde(rename = "Frames")]
    frames: Vec<PythonFrame>,
}

/// A name is text, or the id of some.
#[derive(Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "PascalCase")]
struct PythonFrame {
    function: Value,
    file: Value,
    line: i64,
}

/// Items by their numbers, of which only a share is kept. Two of these keep the same numbers while they halve alike.
struct Thinned<T> {
    items: Vec<(i64, T)>,
    halvings: u32,
}

impl<T> Default for Thinned<T> {
    fn default() -> Self {
        Self { items: Vec::new(), halvings: 0 }
    }
}

impl<T> Thinned<T> {
    fn wants(&self, number: i64) -> bool {
        survives(number, self.halvings)
    }

    fn push(&mut self, number: i64, item: T) {
        self.items.push((number, item));
        if self.items.len() > MOST_SAMPLES {
            self.halvings += 1;
            self.items.retain(|(number, _)| survives(*number, self.halvings));
        }
    }
}

/// Threads are sampled in turn, so keeping every second sample could keep only those of one thread.
fn survives(number: i64, halvings: u32) -> bool {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (number as u64).wrapping_mul(GOLDEN_RATIO).leading_zeros() >= halvings
}

#[derive(Clone, Copy)]
struct Sighting {
    thread: GlobalId,
    time: Ns,
}

/// Hands out the ids of the trace's tree of stacks.
#[derive(Default)]
struct FrameIds(HashMap<StackFrame, StackId>);

impl FrameIds {
    /// Takes the outermost frame first.
    fn of_stack(&mut self, names: impl Iterator<Item = Label>, builder: &mut ShardBuilder) -> Option<StackId> {
        let frames = &mut builder.trace().stacks.0;
        let mut stack = None;
        for name in names {
            let frame = StackFrame { name, caller: stack };
            if frames.len() >= MOST_FRAMES && !self.0.contains_key(&frame) {
                break;
            }
            stack = Some(*self.0.entry(frame).or_insert_with(|| {
                frames.push(frame);
                StackId::from_index(frames.len() - 1)
            }));
        }
        stack
    }
}

struct ChainLink {
    depth: i64,
    name: Label,
}

/// One table of native call chains, and the events that name one by its id.
#[derive(Default)]
struct Chains {
    sightings: Thinned<Sighting>,
    stacks: Thinned<StackId>,
    /// The rows of one chain follow each other. These are its id, and the rows so far.
    open_id: i64,
    open: Vec<ChainLink>,
}

impl Chains {
    fn close_chain(&mut self, frames: &mut FrameIds, builder: &mut ShardBuilder) {
        self.open.sort_by_key(|link| link.depth);
        self.open.dedup_by_key(|link| link.name);
        if let Some(stack) = frames.of_stack(self.open.drain(..).rev().map(|link| link.name), builder) {
            self.stacks.push(self.open_id, stack);
        }
    }
}

pub struct StackReader {
    frames: FrameIds,
    python_names: HashMap<PythonFrame, Label>,
    symbols: NameCache<Label>,
    modules: NameCache<Label>,
    python_count: i64,
    python: Thinned<(Sighting, StackId)>,
    chains: EnumMap<ChainSource, Chains>,
    calls_of_chain_zero: u64,
    pub was_python_sampled: bool,
}

impl StackReader {
    pub fn new() -> Self {
        Self {
            frames: FrameIds::default(),
            python_names: HashMap::default(),
            symbols: NameCache::new(ShardBuilder::label),
            modules: NameCache::new(|builder, path| builder.label(&format!("[{}]", file_of(path)))),
            python_count: 0,
            python: Thinned::default(),
            chains: EnumMap::default(),
            calls_of_chain_zero: 0,
            was_python_sampled: false,
        }
    }

    /// `json` is the payload of an NVTX mark, which may be any of the program's.
    pub fn add_mark(
        &mut self,
        thread: GlobalId,
        time: Ns,
        json: &str,
        strings: &StringTable,
        builder: &mut ShardBuilder,
    ) {
        if !json.contains(PYTHON_SAMPLING) {
            return;
        }
        self.python_count += 1;
        if !self.python.wants(self.python_count) {
            return;
        }
        let Ok(PythonPayload { sample }) = serde_json::from_str(json) else { return };
        let name_of =
            |frame| *self.python_names.entry(frame).or_insert_with_key(|frame| builder.label(&frame.text(strings)));
        let names: Vec<_> = sample.frames.into_iter().take(DEEPEST_STACK).rev().map(name_of).collect();
        if let Some(stack) = self.frames.of_stack(names.into_iter(), builder) {
            self.python.push(self.python_count, (Sighting { thread, time }, stack));
        }
    }

    pub fn add_cpu_sample(&mut self, columns: &CpuSampleColumns, row: &EventRow) {
        let sightings = &mut self.chains[ChainSource::CpuSamples].sightings;
        // A row without cycles is a backtrace taken at a context switch, and stands for no time on the CPU.
        if let Some(id) = row.int(columns.id)
            && sightings.wants(id)
            && row.int(columns.cycles) != Some(0)
            && let Some(time) = row.int(columns.time)
        {
            sightings.push(id, Sighting { thread: GlobalId::read(row, columns.thread), time: Ns(time) });
        }
    }

    /// Notes the chain of a call. A quick call explains no gap.
    pub fn add_call(&mut self, source: ChainSource, id: i64, thread: GlobalId, span: Span) {
        if source == ChainSource::CudaCalls {
            self.calls_of_chain_zero += u64::from(id == 0);
        }
        let may_have_chain = id != 0 || source == ChainSource::CudaCalls && self.calls_of_chain_zero == 1;
        let sightings = &mut self.chains[source].sightings;
        if may_have_chain && span.duration() >= SLOW_CALL && sightings.wants(id) {
            sightings.push(id, Sighting { thread, time: span.middle() });
        }
    }

    pub fn add_link(
        &mut self,
        columns: &ChainColumns,
        row: &EventRow,
        strings: &StringTable,
        builder: &mut ShardBuilder,
    ) {
        let chains = &mut self.chains[columns.source];
        let Some(id) = row.int(columns.id).filter(|id| chains.stacks.wants(*id)) else { return };
        if id != chains.open_id {
            chains.close_chain(&mut self.frames, builder);
            chains.open_id = id;
        }
        let is_set = |column| row.int(column).is_some_and(|flag| flag != 0);
        if chains.open.len() >= DEEPEST_STACK || is_set(columns.is_special) {
            return;
        }
        // An address says nothing to a reader, and its library does.
        let name = if is_set(columns.is_unresolved) {
            self.modules.get(row.value(columns.module), strings, builder)
        } else {
            self.symbols.get(row.value(columns.symbol), strings, builder)
        };
        chains.open.push(ChainLink { depth: row.int(columns.depth).unwrap_or(0), name });
    }

    /// Hands the samples to their threads. Those of processes that the file says nothing else about are left out.
    pub fn finish(mut self, builder: &mut ShardBuilder) {
        if self.was_python_sampled && self.python_count == 0 {
            let caveat =
                "Python was sampled, but the export lacks the stacks. Export again with `--include-json=true`.";
            builder.trace().caveats.push(caveat.into());
        }
        for (_, (sighting, stack)) in self.python.items {
            if let Some(thread) = sighting.thread_in(builder) {
                thread.python_samples.all.push(StackSample { time: sighting.time, stack });
            }
        }
        for (source, mut chains) in self.chains {
            chains.close_chain(&mut self.frames, builder);
            let stacks = HashMap::from_iter(chains.stacks.items);
            // Nsight 2022.2 counts the chains from one, but their CUDA calls from zero. Elsewhere zero stands for none.
            let counts_from_zero =
                source == ChainSource::CudaCalls && self.calls_of_chain_zero == 1 && !stacks.contains_key(&0);
            for (id, sighting) in chains.sightings.items {
                if let Some(&stack) = stacks.get(&id.saturating_add(counts_from_zero.into()))
                    && let Some(thread) = sighting.thread_in(builder)
                {
                    let samples = match source {
                        ChainSource::CpuSamples => &mut thread.native_samples,
                        ChainSource::CudaCalls | ChainSource::OsCalls => &mut thread.call_stacks,
                    };
                    samples.all.push(StackSample { time: sighting.time, stack });
                }
            }
        }
        for thread in builder.trace().processes.iter_mut().flat_map(|process| &mut process.threads) {
            thread.samples_mut().into_iter().for_each(sort_and_find_period);
        }
    }
}

impl Sighting {
    fn thread_in(self, builder: &mut ShardBuilder) -> Option<&mut Thread> {
        builder.thread_of_known_process(self.thread.process(), self.thread.tid())
    }
}

fn sort_and_find_period(samples: &mut StackSamples) {
    samples.all.sort_by_key(|sample| sample.time);
    let pairs = samples.all.iter().zip(samples.all.iter().skip(1)).take(PERIOD_SAMPLES);
    samples.period = median(pairs.map(|(sample, next)| next.time - sample.time)).unwrap_or_default();
}

impl PythonFrame {
    /// As PyTorch writes a frame.
    fn text(&self, strings: &StringTable) -> String {
        let spell = |name: &Value| match name {
            Value::String(text) => Some(text.clone()),
            _ => Some(strings.text(ValueRef::Integer(name.as_i64()?))?.into_owned()),
        };
        let file = spell(&self.file).map_or_else(|| "?".into(), |path| source_name(&path));
        let frame = format!("{file}({}): {}", self.line, spell(&self.function).as_deref().unwrap_or("?"));
        // Nsight writes `<lambda>` and `<module>` as HTML does.
        frame.replace("&lt;", "<").replace("&gt;", ">")
    }
}

fn file_of(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The whole text is known to be one path, so it loses its folders even if it is relative or holds spaces.
fn source_name(path: &str) -> String {
    if file_of(path) == path {
        return path.into();
    }
    let is_plain = |letter: char| letter.is_alphanumeric() || "/\\.-".contains(letter);
    let one_word: String = path.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    without_folders(&format!("/{one_word}"), Paths::All).into_owned()
}
