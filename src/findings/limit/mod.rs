//! What bounds a busy step, how near the limit it runs, and which levers move it.
//!
//! A GEMM on M tokens does 2·M FLOPs for each weight that it reads. So the step's tokens alone say on which side of the
//! GPU's ridge it lies. With the model known, each role's own floor decides, and the figures can be given too.

mod levers;
mod words;

pub use self::levers::FACTS;
use self::levers::Lever;
use super::gain;
use super::input::RuleInput;
use super::rule::Draft;
use crate::analysis::model::KERNEL_START;
use crate::knowledge::ceilings::Ceilings;
use crate::knowledge::gemm_names::{GemmName, Operands};
use crate::report::layers::{LayerRole, PhaseLayers, RolePart};
use crate::report::roofline::{RoofSide, RooflinePoint};
use crate::trace::{Category, Ns};

/// With less of a step in kernels, the GPU is not what bounds it.
const BUSY_SHARE: f64 = 0.7;
/// With less of its kernel time in the bodies of GEMMs and attention, a step is bound by the number of its kernels.
const HEAVY_SHARE: f64 = 0.5;
/// Figures are given if the priced roles take this share of the heavy kernels' time.
const PRICED_SHARE: f64 = 0.4;

pub struct StepLimit<'a> {
    pub bound: RoofSide,
    layers: &'a PhaseLayers,
    /// The priced roles of that phase, or none if they do not cover the step.
    points: Vec<&'a RooflinePoint>,
    /// Those of the costliest GEMM.
    operands: Operands,
    ceilings: Ceilings,
}

fn is_heavy(part: &&RolePart) -> bool {
    part.role.has_weights() || matches!(part.role.category(), Category::Attention | Category::Gemm)
}

impl<'a> StepLimit<'a> {
    pub fn of(input: &RuleInput<'a>) -> Option<Self> {
        let sample = input.structure.samples.phases.first()?;
        let layers = input.analysis.layers.get()?.phases.first().filter(|layers| layers.phase == sample.phase)?;
        let heavy = layers.parts.iter().filter(is_heavy);
        let starts = |part: &RolePart| KERNEL_START.scaled(part.kernel_count * part.runs_per_step);
        let bodies: Ns = heavy.clone().map(|part| (part.step_ns() - starts(part)).max(Ns::ZERO)).sum();
        if bodies.share_of(layers.step_ns()) < HEAVY_SHARE || busy_share(input) < BUSY_SHARE {
            return None;
        }
        let costliest = heavy.clone().filter(|part| part.role.has_weights()).max_by_key(|part| part.step_ns())?;
        let weights = input.analysis.setup.get()?.weights.map(|weights| Operands::Tensor(weights.value));
        let operands = GemmName::read(&costliest.kernel).operands.or(weights)?;
        let is_of_phase = |point: &&RooflinePoint| point.subject.role_in(layers.phase).is_some();
        let mut points: Vec<_> = input.analysis.roofline.rows(|all| &all.roles).iter().filter(is_of_phase).collect();
        let time_of = |point: &&RooflinePoint| point.time_ns.scaled(point.runs / layers.steps as f64);
        if points.iter().map(time_of).sum::<Ns>().share_of(heavy.map(RolePart::step_ns).sum()) < PRICED_SHARE {
            points.clear();
        }
        let ceilings = input.ceilings();
        let bound = if points.is_empty() {
            bound_by_tokens(layers, costliest.role, operands, &ceilings)?
        } else {
            let time_under = |bound| points.iter().filter(|point| point.bound == bound).map(time_of).sum::<Ns>();
            if time_under(RoofSide::Compute) > time_under(RoofSide::Memory) {
                RoofSide::Compute
            } else {
                RoofSide::Memory
            }
        };
        Some(Self { bound, layers, points, operands, ceilings })
    }

    /// The lever with the most to give is the fix, and the others are evidence.
    pub fn draft(&self, input: &RuleInput) -> Draft {
        let mut levers = self.levers(input);
        levers.sort_by(|a, b| b.savings.saved_share().total_cmp(&a.savings.saved_share()));
        let mut evidence = self.evidence(input);
        if let Some(replay) = input.replay {
            for Lever { premise, savings, .. } in levers.iter().skip(1) {
                let prediction = replay.predict(&savings.fix(premise).changes);
                evidence.push(format!("{premise}: {}.", gain::describe(replay, &prediction)));
            }
        }
        evidence.extend(self.larger_batch());
        Draft {
            title: self.title(input),
            lost: levers.first().map_or(Ns::ZERO, |lever| lever.savings.lost(input)),
            fix: levers.first().map(|lever| lever.savings.fix(lever.premise)),
            place: self.layers.place,
            evidence,
            facts: levers.iter().map(|lever| lever.fact).chain(self.batch_fact()).collect(),
            ..Draft::default()
        }
    }

    fn time_of(&self, is_wanted: impl Fn(LayerRole) -> bool) -> Ns {
        self.layers.parts.iter().filter(|part| is_wanted(part.role)).map(RolePart::step_ns).sum()
    }
}

/// Without the profiler, where that is known.
fn busy_share(input: &RuleInput) -> f64 {
    let budget = input.analysis.mean_budget();
    let profiler: Ns = input.analysis.replay.rows(|replay| &replay.gpus).iter().map(|gpu| gpu.collective_ns).sum();
    let busy = budget.compute_ns + budget.exposed_collective_ns - input.analysis.per_gpu(profiler);
    busy.share_of(input.unprofiled_window())
}

/// The tokens at which a GEMM's arithmetic takes as long as reading its weights.
fn tokens_at_ridge(operands: Operands, ceilings: &Ceilings) -> Option<f64> {
    let bytes_per_weight = match operands {
        Operands::Fp32 | Operands::Tf32 => 4.0,
        Operands::Tensor(format) => format.size().0,
        // Packed weights have four bits at least, which gives the earliest ridge.
        Operands::Packed => 0.5,
    };
    Some(ceilings.ridge(operands)? * bytes_per_weight / 2.0)
}

fn bound_by_tokens(layers: &PhaseLayers, role: LayerRole, operands: Operands, ceilings: &Ceilings) -> Option<RoofSide> {
    if f64::from(layers.tokens?) < tokens_at_ridge(operands, ceilings)? {
        Some(RoofSide::Memory)
    } else if role == LayerRole::Experts || operands == Operands::Packed {
        // Each expert gets an unknown part of the tokens, and packed weights have an unknown width.
        None
    } else {
        Some(RoofSide::Compute)
    }
}
