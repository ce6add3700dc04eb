//! A group of a trace's steps, in the terms of a prediction.

use crate::knowledge::units::Seconds;
use crate::plan::step::StepBatch;
use crate::report::steps::{StepGroup, group_name};
use crate::trace::{Category, Ns, Phase};

/// A group of steps, and what one of them worked on.
pub struct MeasuredStep<'a> {
    pub group: &'a StepGroup,
    pub batch: StepBatch,
}

fn seconds(time: Ns) -> Seconds {
    Seconds(time.seconds())
}

/// Returns `None` where the labels do not say enough.
fn batch_of(group: &StepGroup, typed_batch: Option<f64>) -> Option<StepBatch> {
    let decoding = |decodes| StepBatch { decodes, ..StepBatch::default() };
    let Some(requests) = group.batch_size.map(f64::from) else {
        return match group.phase {
            Phase::Decode | Phase::Unknown => typed_batch.map(decoding),
            Phase::Prefill | Phase::Mixed => None,
        };
    };
    // A labelled decode step with no count of tokens verifies drafts, and their number is unknown.
    let tokens = group.mean_tokens?;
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

impl<'a> MeasuredStep<'a> {
    pub fn of(group: &'a StepGroup, typed_batch: Option<f64>, context: f64) -> Option<Self> {
        let batch = StepBatch { decode_context: context, ..batch_of(group, typed_batch)? };
        let is_sound = batch.decodes >= 0.0 && batch.prompt_tokens >= 0.0 && batch.tokens() > 0.0;
        (is_sound && group.typical.period_ns > Ns::ZERO).then_some(Self { group, batch })
    }

    pub fn name(&self) -> String {
        group_name(self.group.phase, self.group.batch_size)
    }

    pub fn has_prompts(&self) -> bool {
        self.batch.prompt_tokens > 0.0
    }

    pub fn period(&self) -> Seconds {
        seconds(self.group.typical.period_ns)
    }

    /// The time in which the GPU is idle, or waits for a late rank.
    pub fn lost_time(&self) -> Seconds {
        seconds(self.group.typical.budget.idle_ns + self.group.typical.exposed_wait_ns)
    }

    /// With no category, this is the lost time.
    pub fn time_in(&self, category: Option<Category>) -> Seconds {
        let typical = &self.group.typical;
        match category {
            None => self.lost_time(),
            Some(Category::Collective) => seconds(typical.budget.exposed_collective_ns - typical.exposed_wait_ns),
            Some(Category::Copy) => seconds(typical.budget.exposed_copy_ns),
            Some(category) => {
                typical.compute.iter().filter(|part| part.category == category).map(|part| seconds(part.time)).sum()
            }
        }
    }
}
