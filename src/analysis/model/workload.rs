//! Finds a typical step's tokens, and how much of the KV cache they attend to.

use super::cost::{Attended, StepLoad};
use super::setup::SetupEvidence;
use super::shapes;
use crate::knowledge::attention_labels::attention_sums;
use crate::knowledge::engines::log::KV_CACHE_TOKENS;
use crate::report::layers::LayerRole;
use crate::report::setup::{Known, Provenance};
use crate::structure::layers::{ModelPass, PhaseSample};
use crate::structure::ownership::Owner;
use crate::trace::{Phase, Trace};

impl StepLoad {
    pub fn of(sample: &PhaseSample, evidence: &SetupEvidence) -> Self {
        let trace = evidence.scope.trace;
        let pass = sample.typical.iter().find(|pass| pass.is_single());
        let batch = pass.map(|pass| pass.batch).unwrap_or_default();
        let stated =
            Provenance::Labels.gives(batch.tokens).or(Provenance::User.gives(pass.and(evidence.corrections.batch)));
        let stated = stated.or_else(|| {
            Provenance::Shapes
                .gives(shapes::matrix(trace, pass?.each_layer().last()?, LayerRole::Down)?.rows.try_into().ok())
        });
        let tokens =
            stated.or_else(|| Provenance::Kernels.gives(pass?.tokens(trace))).filter(|tokens| tokens.value > 0);
        let decoding = if sample.phase == Phase::Decode { tokens.map(|tokens| tokens.value) } else { None };
        let requests = batch.batch_size.or(decoding).filter(|requests| *requests > 0);
        let mut workload = Self { phase: sample.phase, requests, tokens, attended: None };
        workload.attended = Provenance::User
            .gives(evidence.corrections.context.and_then(|context| workload.with_context(context.into())))
            .or_else(|| Provenance::Labels.gives(mean_of_labels(trace, &sample.typical)))
            .or_else(|| Provenance::Log.gives(workload.with_context(workload.logged_context(evidence)?)));
        workload
    }

    pub fn context(&self) -> Option<Known<u32>> {
        let attended = self.attended?;
        attended.source.gives(Some((attended.value.cached_tokens / f64::from(self.requests?)).round() as u32))
    }

    /// As if all requests were alike. With no count of requests, each token is one.
    fn with_context(&self, context: f64) -> Option<Attended> {
        let tokens = f64::from(self.tokens?.value);
        let requests = self.requests.map_or(tokens, f64::from);
        let new = tokens / requests;
        let context = context.max(new);
        Some(Attended { cached_tokens: requests * context, pairs: tokens * (context - (new - 1.0) / 2.0) })
    }

    /// The cache that is in use, for each running request. A prefix that requests share counts only once, so it is low.
    fn logged_context(&self, evidence: &SetupEvidence) -> Option<f64> {
        if self.phase != Phase::Decode {
            return None;
        }
        let size = evidence.server.settings.number(KV_CACHE_TOKENS)?;
        // A cache fills and empties within seconds, so only a reading from inside the window describes it.
        let readings = evidence.server.readings_in(evidence.scope.window);
        let reading = readings.iter().find(|reading| Some(reading.running) == self.requests)?;
        Some(reading.cache_used * size / f64::from(reading.running))
    }
}

fn mean_of_labels(trace: &Trace, passes: &[ModelPass]) -> Option<Attended> {
    let mut total = Attended::default();
    for pass in passes {
        let kernel =
            pass.kernels.iter().find(|kernel| kernel.role == LayerRole::Attention && kernel.layer.is_some())?;
        let owner = Owner::of(trace.process_of(trace.gpu(kernel.id.gpu)), trace.work(kernel.id))?;
        let sums = owner.annotations().find_map(|range| attention_sums(&trace.labels[range.name]))?;
        total.cached_tokens += sums.keys;
        total.pairs += sums.queries_by_keys - (sums.queries_squared - sums.queries) / 2.0;
    }
    let count = passes.len() as f64;
    (total.cached_tokens > 0.0)
        .then(|| Attended { cached_tokens: total.cached_tokens / count, pairs: total.pairs / count })
}
