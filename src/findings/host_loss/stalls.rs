//! Stretches of a host's time that have one known cause, and what they cost the GPUs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix};
use crate::knowledge::{calls, labels};
use crate::replay::Change;
use crate::report::idle::HostThread;
use crate::report::tally::Tally;
use crate::stats::ranked;
use crate::text::{duration, listed, percent, quoted};
use crate::trace::{FirstClaim, GpuId, Id, Intervals, Label, Ns, Span, StackSamples, Thread, Trace};

/// The rules to which a stall's time would otherwise go.
pub const GENERAL_RULES: &[&str] =
    &["host-gap", "launch-bound", "blocking-sync", "graph-miss", "step-outlier", "underloaded"];

const NAMED_STALLS: usize = 3;
/// The waiting of other ranks is worth a mention from this share of the idle time.
const NOTABLE_WAITING: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Stall {
    pub span: Span,
    pub name: Option<Label>,
}

/// All times are summed over GPUs.
#[derive(Default)]
pub struct Stalls {
    /// Those that overlap or touch count as one.
    pub on_host: Tally,
    /// The GPUs' idle time during them.
    pub idle: Ns,
    /// The other ranks' waiting for that, as its share of all that the hosts caused.
    waiting: Ns,
    /// The stall with the most idle time, and that time.
    worst: Option<(Ns, Span)>,
    by_name: BTreeMap<Label, Ns>,
    changes: Vec<Change>,
}

impl Stalls {
    /// `find` is asked about each thread for which a GPU waited. Gives `None` unless a GPU was idle in a stall.
    pub fn of_launchers<'a>(
        input: &RuleInput<'a>,
        mut find: impl FnMut(GpuId, &'a Thread) -> Vec<Stall>,
    ) -> Option<Self> {
        let mut all = Self::default();
        for gpu in input.trace.gpu_ids() {
            let threads = &input.trace.process_of(input.trace.gpu(gpu)).threads;
            let mut stalls = Vec::new();
            for delay in input.structure.gaps[gpu.index()].by_thread() {
                stalls.extend(find(gpu, &threads[delay.thread.index()]));
            }
            all.add(input, gpu, stalls);
        }
        if all.idle == Ns::ZERO {
            return None;
        }
        let by_host: Ns = input.structure.gaps.iter().flat_map(|gaps| gaps.by_thread()).map(|delay| delay.idle).sum();
        all.waiting = input.host_waits().map(|wait| wait.time.total()).sum::<Ns>().scaled(all.idle.share_of(by_host));
        Some(all)
    }

    fn add(&mut self, input: &RuleInput, gpu: GpuId, mut stalls: Vec<Stall>) {
        stalls.retain(|stall| stall.span.overlaps(input.window));
        stalls.sort_by_key(|stall| (stall.span.start, Reverse(stall.span.end)));
        let mut claims = FirstClaim::default();
        for stall in stalls.iter().filter(|stall| stall.name.is_some()) {
            let own_time = claims.claim(stall.span.clip(input.window)).duration();
            if let Some(name) = stall.name
                && own_time > Ns::ZERO
            {
                *self.by_name.entry(name).or_default() += own_time;
            }
        }
        let spans: Intervals = stalls.iter().map(|stall| stall.span.clip(input.window)).collect();
        let mut near = 0;
        for span in spans.iter() {
            let idle = input.structure.gaps[gpu.index()].idle_in(span, &mut near).by_host.total();
            self.on_host.add(span.duration());
            self.idle += idle;
            self.worst = self.worst.max(Some((idle, span)));
        }
        self.changes.push(Change::SkipHostTime(gpu, spans.iter().collect()));
    }

    /// "`a` (70%) and `b` (20%)", as shares of the stalls' time.
    pub fn main_names(&self, trace: &Trace) -> Option<String> {
        let main = ranked(&self.by_name, NAMED_STALLS, |(_, time)| **time, |(name, _)| **name);
        let spell = |(name, time): &(&Label, &Ns)| {
            let name = quoted(labels::short_frame(calls::plain_name(&trace.labels[**name])));
            format!("{name} ({})", percent(time.pct_of(self.on_host.total_ns)))
        };
        let names: Vec<_> = main.iter().map(spell).collect();
        if names.is_empty() { None } else { Some(listed(&names)) }
    }

    /// Adds what the stalls cost to the evidence, after its first line.
    pub fn draft(self, input: &RuleInput, title: String, premise: &str, mut evidence: Vec<String>) -> Draft {
        let mut cost = format!("The GPU was idle meanwhile for {}.", input.with_share(self.idle));
        if self.waiting.share_of(self.idle) >= NOTABLE_WAITING {
            cost += &format!(" The other ranks wait about {} more inside collectives.", input.per_gpu(self.waiting));
        }
        evidence.insert(evidence.len().min(1), cost);
        Draft {
            title,
            lost: self.idle + self.waiting,
            fix: Some(Fix { premise: premise.into(), changes: self.changes }),
            place: self.worst.map_or(input.window, |(_, span)| span),
            evidence,
            ..Draft::default()
        }
    }

    /// "12.0 ms per GPU, the longest 3.00 ms".
    pub fn lengths(&self, input: &RuleInput) -> String {
        format!("{} in all, the longest {}", input.per_gpu(self.on_host.total_ns), duration(self.on_host.max_ns))
    }
}

pub fn describe_thread(trace: &Trace, thread: &Thread) -> String {
    HostThread::of(trace, thread).describe()
}

/// The labels that pass a test, for a look-up on every event.
pub struct LabelSet {
    /// In order.
    labels: Vec<Label>,
}

impl LabelSet {
    pub fn of(trace: &Trace, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self { labels: trace.labels.iter().filter(|(_, text)| is_wanted(text)).map(|(label, _)| label).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    #[inline]
    pub fn has(&self, label: Label) -> bool {
        self.labels.binary_search(&label).is_ok()
    }

    /// When a thread was in one of these ranges, frames or functions.
    pub fn stalls_of(&self, trace: &Trace, thread: &Thread) -> Vec<Stall> {
        let mut stalls = Vec::new();
        if self.is_empty() {
            return stalls;
        }
        for layer in [&thread.annotations, &thread.operators, &thread.python] {
            let ranges = layer.iter().filter(|range| self.has(range.name));
            stalls.extend(ranges.map(|range| Stall { span: range.span, name: Some(range.name) }));
        }
        for samples in [&thread.python_samples, &thread.native_samples] {
            self.add_sampled(trace, samples, &mut stalls);
        }
        stalls
    }

    /// A sample stands for the time until the next.
    fn add_sampled(&self, trace: &Trace, samples: &StackSamples, stalls: &mut Vec<Stall>) {
        for (index, sample) in samples.all.iter().enumerate() {
            if let Some(name) = trace.stacks.frames(sample.stack).filter(|frame| self.has(*frame)).last() {
                let next = samples.all.get(index + 1).filter(|next| next.time <= sample.time + samples.reach());
                let end = next.map_or(sample.time + samples.period, |next| next.time);
                stalls.push(Stall { span: Span::new(sample.time, end), name: Some(name) });
            }
        }
    }
}
