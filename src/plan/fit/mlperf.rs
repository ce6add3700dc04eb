//! MLPerf Inference results, and the throughput that the model expects of a tuned submission.

use std::collections::BTreeMap;

use super::solver::Residual;
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::{NumberFormat, Precision};
use crate::knowledge::units::Seconds;
use crate::plan::constants::{Constant, Constants};
use crate::plan::layout::GpuLayout;
use crate::plan::serving::largest;
use crate::plan::sheet::{Sheet, SheetLine};
use crate::plan::step::{Pricer, Replica};
use crate::plan::workload::{LEAN_RESERVE, Workload};

/// The latest round comes first.
const ROUNDS: [&str; 4] = ["v6.0", "v5.1", "v5.0", "v4.1"];

struct KnownBenchmark {
    name: &'static str,
    model_id: &'static str,
    /// The width of the beam search that its rules require.
    beams: f64,
}

const BENCHMARKS: [KnownBenchmark; 7] = [
    KnownBenchmark { name: "gptj", model_id: "gpt-j-6b", beams: 4.0 },
    KnownBenchmark { name: "llama2-70b", model_id: "llama-2-70b", beams: 1.0 },
    KnownBenchmark { name: "mixtral-8x7b", model_id: "mixtral-8x7b", beams: 1.0 },
    KnownBenchmark { name: "llama3.1-405b", model_id: "llama-3.1-405b", beams: 1.0 },
    KnownBenchmark { name: "llama3.1-8b", model_id: "llama-3.1-8b", beams: 1.0 },
    KnownBenchmark { name: "deepseek-r1", model_id: "deepseek-r1", beams: 1.0 },
    KnownBenchmark { name: "gpt-oss-120b", model_id: "gpt-oss-120b", beams: 1.0 },
];

/// These are assumed where the rules allow speculation.
const ASSUMED_DRAFTS: f64 = 3.0;
const ASSUMED_ACCEPTANCE: f64 = 0.7;
const PIPELINE_STAGES: [u32; 3] = [1, 2, 4];

/// The results of one benchmark, scenario and device, on systems that allow the same layouts.
pub struct MlperfTask {
    pub benchmark: String,
    pub scenario: String,
    pub device: &'static Device,
    model: &'static Model,
    weights: NumberFormat,
    workload: Workload,
    /// The offline scenario has none.
    limits: Option<LatencyLimits>,
    most_gpus: u32,
    submissions: Vec<Submission>,
}

/// The rules set these on the 99th percentile.
#[derive(Clone, Copy)]
struct LatencyLimits {
    ttft: Seconds,
    tpot: Seconds,
}

struct Submission {
    rounds_before_latest: i32,
    tokens_per_gpu_s: f64,
}

/// Results on devices that have no data sheet here are left out.
pub fn read(results: &str, rules: &str) -> Result<Vec<MlperfTask>, String> {
    let results = Sheet::parse(results, &["gpu_id"])?;
    let rules = Sheet::parse(rules, &["mean_isl"])?;
    let mut tasks = BTreeMap::new();
    for line in results.lines().filter(|line| line.text("is_repeat") == "0") {
        let Some(device) = Device::find(line.text("gpu_id")) else { continue };
        let task = MlperfTask::read(line, device, &rules)?;
        let round = ROUNDS.iter().position(|round| *round == line.text("round")).ok_or_else(|| unknown(line))?;
        let submission = Submission {
            rounds_before_latest: round as i32,
            tokens_per_gpu_s: line.number("tokens_per_s_per_accelerator")?,
        };
        let key = (&device.id, task.benchmark.clone(), task.scenario.clone(), task.weights.key(), task.most_gpus);
        tasks.entry(key).or_insert(task).submissions.push(submission);
    }
    Ok(tasks.into_values().collect())
}

fn unknown(line: SheetLine) -> String {
    format!("`{}` of round `{}` is not a known benchmark", line.text("model"), line.text("round"))
}

fn workload(rules: SheetLine, scenario: &str, beams: f64) -> Result<Workload, String> {
    let lengths = Workload::plain(rules.number("mean_isl")?, rules.number("mean_osl_observed")?);
    let plain = Workload { reserved: LEAN_RESERVE, ..lengths };
    if scenario == "Interactive" && rules.text("note").contains("speculative") {
        return Ok(Workload { drafts: ASSUMED_DRAFTS, acceptance: ASSUMED_ACCEPTANCE, ..plain });
    }
    // Further beams cost as much as drafts that are never kept.
    Ok(Workload { drafts: beams - 1.0, ..plain })
}

fn limits(rules: SheetLine, scenario: &str) -> Result<Option<LatencyLimits>, String> {
    if scenario == "Offline" {
        return Ok(None);
    }
    let limit = |latency: &str| {
        let column = format!("{}_{latency}_p99_ms", scenario.to_lowercase());
        rules.optional(&column).map(|ms| Seconds::from_ms(ms.unwrap_or(f64::INFINITY)))
    };
    Ok(Some(LatencyLimits { ttft: limit("ttft")?, tpot: limit("tpot")? }))
}

impl MlperfTask {
    fn read(line: SheetLine, device: &'static Device, all_rules: &Sheet) -> Result<Self, String> {
        let name = line.text("model");
        let scenario = line.text("scenario");
        let known = BENCHMARKS.iter().find(|known| known.name == name).ok_or_else(|| unknown(line))?;
        let model = Model::find(known.model_id).ok_or_else(|| unknown(line))?;
        let rules = all_rules.lines().find(|rules| rules.text("model") == name).ok_or_else(|| unknown(line))?;
        let is_fp4 = line.text("precision_assumed") == "fp4" || model.format == NumberFormat::Fp4;
        let linked_gpus = (line.number("accelerator_count")? as u32).min(device.link_domain.max(device.per_node));
        Ok(Self {
            benchmark: name.into(),
            scenario: scenario.into(),
            device,
            model,
            weights: if is_fp4 { NumberFormat::Fp4 } else { NumberFormat::Fp8 },
            workload: workload(rules, scenario, known.beams)?,
            limits: limits(rules, scenario)?,
            // Layouts come in powers of two, so this is rounded down to one.
            most_gpus: 1 << linked_gpus.max(1).ilog2(),
            submissions: Vec::new(),
        })
    }

    /// Output tokens per second and GPU, at the highest concurrency inside the limits.
    fn capacity(&self, layout: GpuLayout, constants: &Constants) -> f64 {
        let workload = &self.workload;
        let precision = Precision { weights: self.weights, kv: NumberFormat::Fp8 };
        let replica = Replica::new(self.model, layout, precision, Pricer::new(self.device, Engine::Trtllm, constants));
        let mut concurrency = replica.room(workload, workload.mean_context()).min(replica.decode_slots(workload, true));
        if concurrency < 1.0 {
            // The solver takes the logarithm, so this must not be zero.
            return f64::MIN_POSITIVE;
        }
        let mut used_share = 1.0;
        if let Some(limits) = self.limits {
            let mean_tpot_limit = limits.tpot * constants[Constant::TailLatency];
            let is_inside = |concurrency| replica.aggregated(workload, concurrency).tpot <= mean_tpot_limit;
            concurrency = largest(concurrency, is_inside).unwrap_or(1.0);
            let share_of_ttft_limit = replica.prefill_only(workload, 1.0).ttft / limits.ttft;
            used_share = constants[Constant::ServerLoad] / (1.0 + constants[Constant::Queueing] * share_of_ttft_limit);
        }
        let requests_per_s = replica.aggregated(workload, concurrency).requests_per_s;
        used_share * requests_per_s * workload.output / f64::from(layout.gpus())
    }

    pub fn best_layout(&self, constants: &Constants) -> GpuLayout {
        let layouts = GpuLayout::usual(self.model, self.most_gpus, &PIPELINE_STAGES);
        let rated = layouts.into_iter().map(|layout| (self.capacity(layout, constants), layout));
        rated.max_by(|(a, _), (b, _)| a.total_cmp(b)).map_or(GpuLayout::tensor(1), |(_, layout)| layout)
    }

    /// The predicted throughput over the measured one, for each submission.
    pub fn ratios(&self, layout: GpuLayout, constants: &Constants) -> impl Iterator<Item = f64> + use<'_> {
        let capacity = self.capacity(layout, constants);
        let gain = 1.0 + constants[Constant::RoundGain];
        let ratio =
            move |result: &Submission| capacity / gain.powi(result.rounds_before_latest) / result.tokens_per_gpu_s;
        self.submissions.iter().map(ratio)
    }
}

pub fn residuals(tasks: &[&MlperfTask], layouts: &[GpuLayout], constants: &Constants) -> Vec<Residual> {
    let ratios = tasks.iter().zip(layouts).flat_map(|(task, layout)| task.ratios(*layout, constants));
    ratios.map(Residual::of).collect()
}
