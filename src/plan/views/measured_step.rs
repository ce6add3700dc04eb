//! A group of a trace's steps, in the terms of a prediction.

use crate::knowledge::units::Seconds;
use crate::plan::step::StepBatch;
use crate::report::replay::ReplaySummary;
use crate::report::steps::{StepGroup, StepRow, Steps};
use crate::trace::{Ns, Phase};

/// A group of steps, and what one of them worked on.
pub struct MeasuredStep<'a> {
    pub group: &'a StepGroup,
    pub batch: StepBatch,
    pub recorded: Seconds,
    /// The period that it would have without the profiler.
    pub unprofiled: Seconds,
    /// The part of that in which the GPU neither idles nor waits for a late rank.
    pub working: Seconds,
}

fn seconds(time: Ns) -> Seconds {
    Seconds(time.seconds())
}

/// Returns `None` where the labels do not say enough.
fn batch_of(group: &StepGroup, tokens: Option<f64>, typed_batch: Option<f64>) -> Option<StepBatch> {
    let decoding = |decodes| StepBatch { decodes, ..StepBatch::default() };
    let Some(requests) = group.batch_size.map(f64::from) else {
        return match group.phase {
            Phase::Decode | Phase::Unknown => typed_batch.map(decoding),
            Phase::Prefill | Phase::Mixed => None,
        };
    };
    // A labelled decode step with no count of tokens verifies drafts, and their number is unknown.
    let tokens = tokens?;
    match group.phase {
        Phase::Decode => Some(decoding(requests)),
        Phase::Prefill if requests > 0.0 => {
            Some(StepBatch { prompt_tokens: tokens, prompt_length: tokens / requests, ..StepBatch::default() })
        }
        Phase::Mixed => {
            // A mixed step is taken to hold one prompt.
            let prompt_tokens = tokens - (requests - 1.0);
            Some(StepBatch { prompt_tokens, prompt_length: prompt_tokens, ..decoding(requests - 1.0) })
        }
        Phase::Prefill | Phase::Unknown => None,
    }
}

/// Prompts differ in length, so a group's mean tokens and its typical time may belong to no one step. This is the step
/// of the median period, which has both.
fn middle_step<'a>(steps: &'a Steps, group: &StepGroup) -> Option<&'a StepRow> {
    let is_member =
        |row: &&StepRow| row.has_next && row.batch.phase == group.phase && row.batch.batch_size == group.batch_size;
    let mut rows: Vec<_> = steps.rows.iter().filter(is_member).collect();
    rows.sort_by_key(|row| row.period_ns);
    let middle = *rows.get(rows.len().saturating_sub(1) / 2)?;
    rows.iter().any(|row| row.batch.tokens != middle.batch.tokens).then_some(middle)
}

/// The share of a recorded period that is left without the profiler.
fn unprofiled_share(replay: Option<&ReplaySummary>, phase: Phase) -> f64 {
    let of_phase = replay.and_then(|replay| replay.phases.iter().find(|times| times.phase == phase));
    match of_phase.map(|phase| phase.times).or(replay.and_then(|replay| replay.step)) {
        Some(times) if times.recorded_ns > Ns::ZERO => times.unprofiled.likely_ns.share_of(times.recorded_ns).min(1.0),
        _ => 1.0,
    }
}

/// What is known of a trace's steps, beyond their groups.
#[derive(Clone, Copy)]
pub struct StepEvidence<'a> {
    pub steps: &'a Steps,
    pub replay: Option<&'a ReplaySummary>,
    /// This is for decode steps with no labels.
    pub batch: Option<f64>,
    pub context: f64,
}

impl<'a> MeasuredStep<'a> {
    pub fn of(group: &'a StepGroup, evidence: StepEvidence) -> Option<Self> {
        let typical = &group.typical;
        let mut tokens = group.mean_tokens;
        let mut period = typical.period_ns;
        let mut lost = typical.budget.idle_ns + typical.exposed_wait_ns;
        if group.phase != Phase::Decode
            && let Some(row) = middle_step(evidence.steps, group)
        {
            tokens = row.batch.tokens.map(f64::from);
            period = row.period_ns;
            lost = row.idle_ns + row.wait_ns;
        }
        let batch = StepBatch { decode_context: evidence.context, ..batch_of(group, tokens, evidence.batch)? };
        let recorded = seconds(period);
        let working = seconds(period - lost);
        // A profiler slows the host, and hardly the GPU.
        let unprofiled = (recorded * unprofiled_share(evidence.replay, group.phase)).max(working);
        let is_sound = batch.decodes >= 0.0 && batch.prompt_tokens >= 0.0 && batch.tokens() > 0.0;
        (is_sound && working > Seconds::ZERO).then_some(Self { group, batch, recorded, unprofiled, working })
    }

    pub fn has_prompts(&self) -> bool {
        self.batch.prompt_tokens > 0.0
    }
}
