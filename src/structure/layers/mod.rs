//! A sample of one GPU's steps, kernel by kernel, with the model's layers and each kernel's role.
//!
//! Steps of one size run the same kernels, so a sample stands for all of them, and the cost does not grow with the
//! file.

mod pass;
mod repetition;
mod roles;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use self::pass::{KernelReader, keep_one_of_parallel_streams};
pub use self::pass::{ModelPass, PassKernel};
use super::scope::Scope;
use super::steps::Step;
use crate::knowledge::gemm_names::GemmName;
use crate::trace::{Batch, GpuId, Id, Ns, Phase, Span, WorkName};

const MOST_STEPS: usize = 64;
/// In each sample. A longer step is left out, as it cannot be one pass through a model.
const MOST_KERNELS: usize = 20_000;

#[derive(Default)]
pub struct StepSamples {
    /// The phase with the most time comes first.
    pub phases: Vec<PhaseSample>,
    /// What the name of each GEMM among them says.
    pub gemms: HashMap<WorkName, GemmName>,
}

/// Samples of the steps of one phase.
pub struct PhaseSample {
    pub phase: Phase,
    pub gpu: GpuId,
    pub step_count: u64,
    /// The periods of all its steps.
    pub time: Ns,
    /// Steps of any size, evenly spread.
    pub spread: Vec<ModelPass>,
    /// How many steps have the size that takes the most time.
    pub typical_count: u64,
    /// Some of those. There is at least one.
    pub typical: Vec<ModelPass>,
}

/// What tells steps of different sizes apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    requests: Option<u32>,
    tokens: Option<u32>,
    kernels: u32,
}

/// Samples the GPU that computes longest.
#[inline(never)]
pub fn sample(scope: Scope, steps: &[Vec<Step>]) -> StepSamples {
    let compute = |gpu: &GpuId| steps[gpu.index()].iter().map(|step| step.budget.compute_ns).sum::<Ns>();
    let kernels = |gpu: &GpuId| scope.trace.gpu(*gpu).starting_in(scope.window).len();
    let Some(gpu) = scope.trace.gpu_ids().max_by_key(|gpu| (compute(gpu), kernels(gpu), Reverse(*gpu))) else {
        return StepSamples::default();
    };
    let mut sampler = StepSampler { scope, gpu, reader: KernelReader::new(scope.trace) };
    let steps = &steps[gpu.index()];
    let mut samples: Vec<_> = Phase::ALL.into_iter().filter_map(|phase| sampler.phase(steps, phase)).collect();
    if samples.is_empty() {
        samples.extend(sampler.whole_window());
    }
    samples.sort_by_key(|sample| Reverse(sample.time));
    StepSamples { phases: samples, gemms: sampler.reader.gemms }
}

struct StepSampler<'a> {
    scope: Scope<'a>,
    gpu: GpuId,
    reader: KernelReader<'a>,
}

impl StepSampler<'_> {
    fn phase(&mut self, steps: &[Step], phase: Phase) -> Option<PhaseSample> {
        let fits =
            |step: &&Step| step.batch.phase == phase && (1..=MOST_KERNELS).contains(&(step.kernel_count as usize));
        let steps: Vec<_> = steps.iter().filter(fits).collect();
        let mut sizes: BTreeMap<Size, Vec<&Step>> = BTreeMap::new();
        for step in &steps {
            let size = Size { requests: step.batch.batch_size, tokens: step.batch.tokens, kernels: step.kernel_count };
            sizes.entry(size).or_default().push(step);
        }
        let compute = |steps: &Vec<&Step>| steps.iter().map(|step| step.budget.compute_ns).sum::<Ns>();
        let typical = sizes.into_values().max_by_key(compute)?;
        Some(PhaseSample {
            phase,
            gpu: self.gpu,
            step_count: steps.len() as u64,
            time: steps.iter().map(|step| step.period_ns).sum(),
            spread: self.passes(&steps),
            typical_count: typical.len() as u64,
            typical: self.passes(&typical),
        })
    }

    fn passes(&mut self, steps: &[&Step]) -> Vec<ModelPass> {
        let largest = steps.iter().map(|step| step.kernel_count as usize).max().unwrap_or(1);
        let wanted = (MOST_KERNELS / largest).clamp(1, MOST_STEPS).min(steps.len());
        let middles = (0..wanted).map(|part| steps[(2 * part + 1) * steps.len() / (2 * wanted)]);
        middles.map(|step| self.pass(step.batch, self.span_of(step))).collect()
    }

    /// An engine's label may end before sampling does, so a step reaches to the next one.
    fn span_of(&self, step: &Step) -> Span {
        if step.has_next { step.period() } else { Span::new(step.span.start, self.scope.window.end.max(step.span.end)) }
    }

    fn pass(&mut self, batch: Batch, span: Span) -> ModelPass {
        let indices = self.scope.trace.gpu(self.gpu).starting_in(span);
        let mut kernels = self.reader.read(self.gpu, indices.start..indices.end.min(indices.start + 2 * MOST_KERNELS));
        keep_one_of_parallel_streams(&mut kernels);
        let unnamed = kernels.clone();
        let mut layers = roles::assign(&mut kernels);
        if layers == 0 {
            kernels = unnamed;
            layers = repetition::assign(&mut kernels);
        }
        ModelPass { batch, kernels, layers }
    }

    /// In a run with no steps, the start of the window stands for one.
    fn whole_window(&mut self) -> Option<PhaseSample> {
        // Work with no launch is what was left of a pass when the capture began.
        let mut work = self.scope.work(self.scope.trace.gpu(self.gpu)).take(MOST_KERNELS);
        let launched = work.find(|work| work.call_id().is_some());
        let window = Span::new(launched.map_or(self.scope.window.start, |work| work.span.start), self.scope.window.end);
        let pass = self.pass(Batch::default(), window);
        if pass.kernels.is_empty() {
            return None;
        }
        Some(PhaseSample {
            phase: Phase::Unknown,
            gpu: self.gpu,
            step_count: 1,
            time: window.duration(),
            spread: vec![self.pass(Batch::default(), window)],
            typical_count: 1,
            typical: vec![pass],
        })
    }
}
