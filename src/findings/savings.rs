//! What a faster version of some kernels would save.
//!
//! A rule says what share of its time each sampled kernel would take. A replay edits kernels by name, and one name can
//! serve several roles, so the shares are averaged over each name's time.

use std::collections::BTreeMap;

use super::input::RuleInput;
use super::rule::Fix;
use crate::analysis::model::KERNEL_START;
use crate::knowledge::ceilings::Ceilings;
use crate::knowledge::gemm_names::GemmName;
use crate::knowledge::hardware::Device;
use crate::knowledge::kernel_names::short_name;
use crate::replay::{Change, Share};
use crate::report::setup::Provenance;
use crate::structure::layers::{ModelPass, PassKernel};
use crate::text::{duration, percent, quoted};
use crate::trace::{LaunchShape, Ns, Phase, Span, WorkName};

/// One kernel of a sampled step.
pub struct Sampled<'a> {
    pub kernel: &'a PassKernel,
    /// Its place in `pass`.
    pub index: usize,
    pub pass: &'a ModelPass,
    pub phase: Phase,
    pub tokens: Option<u32>,
    /// Empty unless it is a GEMM.
    pub gemm: GemmName,
    pub shape: Option<&'a LaunchShape>,
}

impl Sampled<'_> {
    /// Starting a kernel takes as long as before, so `share` holds only for the rest of its time.
    pub fn beyond_start(&self, share: Share) -> Share {
        self.beyond(KERNEL_START, share)
    }

    pub fn beyond(&self, fixed: Ns, share: Share) -> Share {
        let fixed = fixed.share_of(self.kernel.time).min(1.0);
        share.map(|share| fixed + (1.0 - fixed) * share)
    }
}

impl Share {
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { least: change(self.least), likely: change(self.likely), most: change(self.most) }
    }
}

/// The times are those of the sampled GPU, in the whole window.
#[derive(Clone, Copy, Default)]
struct NameTotal {
    all: Ns,
    changed: Ns,
    most_saved: Ns,
    likely_saved: Ns,
    least_saved: Ns,
    /// One run that changes.
    example: Option<PassKernel>,
}

#[derive(Default)]
pub struct Savings {
    by_name: BTreeMap<WorkName, NameTotal>,
}

impl Savings {
    pub fn of(input: &RuleInput, share_after: impl Fn(&Sampled) -> Option<Share>) -> Self {
        let samples = &input.structure.samples;
        let mut savings = Self::default();
        for sample in &samples.phases {
            let weight = sample.step_count as f64 / sample.spread.len() as f64;
            for pass in &sample.spread {
                let tokens = if pass.is_single() { input.tokens_of(pass) } else { None };
                for (index, kernel) in pass.kernels.iter().enumerate() {
                    let gemm = samples.gemms.get(&kernel.name).copied().unwrap_or_default();
                    let shape = input.trace.launch_shape(input.trace.work(kernel.id));
                    let sampled = Sampled { kernel, index, pass, phase: sample.phase, tokens, gemm, shape };
                    savings.add(kernel, weight, share_after(&sampled));
                }
            }
        }
        savings
    }

    fn add(&mut self, kernel: &PassKernel, weight: f64, share: Option<Share>) {
        let time = kernel.time.scaled(weight);
        let total = self.by_name.entry(kernel.name).or_default();
        total.all += time;
        let Some(share) = share.filter(|share| share.likely < 1.0) else { return };
        total.changed += time;
        total.most_saved += time.scaled(1.0 - share.least);
        total.likely_saved += time.scaled(1.0 - share.likely);
        total.least_saved += time.scaled(1.0 - share.most.min(1.0));
        if total.example.is_none_or(|example| example.time < kernel.time) {
            total.example = Some(*kernel);
        }
    }

    /// The share of all kernel time that would go.
    pub fn saved_share(&self) -> f64 {
        self.sum(|total| total.likely_saved).share_of(self.sum(|total| total.all))
    }

    /// The share of all kernel time that the changed kernels take now.
    pub fn changed_share(&self) -> f64 {
        self.sum(|total| total.changed).share_of(self.sum(|total| total.all))
    }

    /// How many times as fast the changed kernels would be.
    pub fn speed_up(&self) -> f64 {
        self.sum(|total| total.changed).share_of(self.sum(|total| total.changed - total.likely_saved))
    }

    fn sum(&self, part: impl Fn(&NameTotal) -> Ns) -> Ns {
        self.by_name.values().map(part).sum()
    }

    /// Summed over GPUs, which are taken to run the same kernels as the sampled one.
    pub fn lost(&self, input: &RuleInput) -> Ns {
        let busy: Ns =
            input.analysis.gpus.iter().map(|gpu| gpu.budget.compute_ns + gpu.budget.exposed_collective_ns).sum();
        busy.scaled(self.saved_share())
    }

    /// The longest run of the kernel that has the most to save.
    pub fn main_kernel(&self) -> Option<PassKernel> {
        self.by_name.values().max_by_key(|total| total.likely_saved)?.example
    }

    pub fn place(&self) -> Span {
        self.main_kernel().map(|kernel| kernel.span.padded(kernel.span.duration())).unwrap_or_default()
    }

    /// "They take 96.2% of kernel time, and up to 4.06 ms a run."
    pub fn extent(&self) -> String {
        let longest = self.main_kernel().map_or(Ns::ZERO, |kernel| kernel.time);
        format!("{} of kernel time, and up to {} a run", percent(100.0 * self.changed_share()), duration(longest))
    }

    pub fn fix(&self, premise: &str) -> Fix {
        let change = |(name, total): (&WorkName, &NameTotal)| {
            let left = |saved: Ns| 1.0 - saved.share_of(total.all);
            let share = Share {
                least: left(total.most_saved),
                likely: left(total.likely_saved),
                most: left(total.least_saved),
            };
            Change::Kernels(vec![*name], share)
        };
        let changed = self.by_name.iter().filter(|(_, total)| total.changed > Ns::ZERO);
        Fix { premise: premise.into(), changes: changed.map(change).collect() }
    }
}

impl RuleInput<'_> {
    /// Those of the sampled GPU.
    pub fn ceilings(&self) -> Ceilings {
        let gpu = self.structure.samples.phases.first().map(|sample| self.trace.gpu(sample.gpu));
        let device = self.analysis.setup.get().and_then(|setup| setup.device.as_ref());
        let chosen =
            device.filter(|device| device.source == Provenance::User).and_then(|device| Device::find(&device.value));
        Ceilings::of(gpu.and_then(|gpu| self.trace.hardware_of(gpu)), chosen)
    }

    fn tokens_of(&self, pass: &ModelPass) -> Option<u32> {
        let batch = self.analysis.setup.get().and_then(|setup| setup.batch);
        let given = batch.filter(|batch| batch.source == Provenance::User).map(|batch| batch.value);
        pass.batch.tokens.or(given).or_else(|| pass.tokens(self.trace))
    }

    pub fn quoted_name(&self, kernel: &PassKernel) -> String {
        quoted(&short_name(&self.trace.work_names[kernel.name]))
    }
}
