//! MLPerf Inference results, and the throughput that the engine expects of a tuned submission.

use std::collections::BTreeMap;

use super::solver::Residual;
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::{Format, Precision};
use crate::knowledge::units::Seconds;
use crate::plan::constants::{Constant, Constants};
use crate::plan::layout::Layout;
use crate::plan::serving::{LEAN_RESERVE, Workload, largest};
use crate::plan::sheet::{Line, Sheet};
use crate::plan::step::Replica;
use crate::plan::step::pricing::Pricer;
use crate::plan::video::Video;

/// The latest first.
const ROUNDS: [&str; 4] = ["v6.0", "v5.1", "v5.0", "v4.1"];
/// Each benchmark's model, and the beams that its rules require.
const BENCHMARKS: [(&str, &str, f64); 7] = [
    ("gptj", "gpt-j-6b", 4.0),
    ("llama2-70b", "llama-2-70b", 1.0),
    ("mixtral-8x7b", "mixtral-8x7b", 1.0),
    ("llama3.1-405b", "llama-3.1-405b", 1.0),
    ("llama3.1-8b", "llama-3.1-8b", 1.0),
    ("deepseek-r1", "deepseek-r1", 1.0),
    ("gpt-oss-120b", "gpt-oss-120b", 1.0),
];

/// Draft tokens and their acceptance, assumed where the rules allow speculation.
const SPECULATION: (f64, f64) = (3.0, 0.7);

/// The results of one benchmark, scenario and device, on systems that allow the same layouts.
pub struct Task {
    pub benchmark: String,
    pub scenario: String,
    pub device: &'static Device,
    model: &'static Model,
    weights: Format,
    workload: Workload,
    /// Of TTFT and TPOT. The offline scenario has none.
    limits: Option<(Seconds, Seconds)>,
    most_gpus: u32,
    /// The rounds before the latest, and tokens per second and GPU.
    pub results: Vec<(i32, f64)>,
}

/// Results on devices that have no data sheet here are left out.
pub fn read(results: &str, benchmarks: &str) -> Result<Vec<Task>, String> {
    let (results, benchmarks) = (Sheet::parse(results, &["gpu_id"])?, Sheet::parse(benchmarks, &["mean_isl"])?);
    let mut tasks = BTreeMap::new();
    let is_usable = |line: &Line| line.text("is_repeat") == "0" && !["mixed", "cpu"].contains(&line.text("gpu_id"));
    for line in results.lines().filter(is_usable) {
        let Some(device) = Device::find(line.text("gpu_id")) else { continue };
        let (name, scenario) = (line.text("model"), line.text("scenario"));
        let unknown = || format!("`{name}` of round `{}` is not a known benchmark", line.text("round"));
        let (_, model, beams) = BENCHMARKS.into_iter().find(|row| row.0 == name).ok_or_else(unknown)?;
        let model = Model::find(model).ok_or_else(unknown)?;
        let rules = benchmarks.lines().find(|line| line.text("model") == name).ok_or_else(unknown)?;
        let limit = |latency: &str| {
            let ms = rules.optional(&format!("{}_{latency}_p99_ms", scenario.to_lowercase()))?;
            Ok::<_, String>(Seconds::from_ms(ms.unwrap_or(f64::INFINITY)))
        };
        // Beams cost what drafts that are never kept do.
        let may_speculate = scenario == "Interactive" && rules.text("note").contains("speculative");
        let (drafts, acceptance) = if may_speculate { SPECULATION } else { (beams - 1.0, 0.0) };
        let most_gpus = (line.number("accelerator_count")? as u32).min(device.link_domain.max(device.per_node));
        let task = Task {
            benchmark: name.into(),
            scenario: scenario.into(),
            device,
            model,
            weights: if line.text("precision_assumed") == "fp4" || model.format == Format::Fp4 {
                Format::Fp4
            } else {
                Format::Fp8
            },
            workload: Workload {
                drafts,
                acceptance,
                reserved: LEAN_RESERVE,
                ..Workload::plain(rules.number("mean_isl")?, rules.number("mean_osl_observed")?)
            },
            limits: if scenario == "Offline" { None } else { Some((limit("ttft")?, limit("tpot")?)) },
            most_gpus: 1 << most_gpus.max(1).ilog2(),
            results: Vec::new(),
        };
        let age = ROUNDS.iter().position(|round| *round == line.text("round")).ok_or_else(unknown)?;
        let result = (age as i32, line.number("tokens_per_s_per_accelerator")?);
        let key = (&device.id, name.to_owned(), scenario.to_owned(), task.weights.key(), task.most_gpus);
        tasks.entry(key).or_insert(task).results.push(result);
    }
    Ok(tasks.into_values().collect())
}

impl Task {
    /// Output tokens per second and GPU, at the highest concurrency inside the limits.
    fn capacity(&self, layout: Layout, constants: &Constants) -> f64 {
        let (pricer, workload) = (Pricer::new(self.device, Engine::Trtllm, constants), &self.workload);
        let replica = Replica::new(self.model, layout, Precision { weights: self.weights, kv: Format::Fp8 }, pricer);
        let room = replica.room(workload, workload.mean_context()).min(replica.decode_slots(workload, true));
        if room < 1.0 {
            return f64::MIN_POSITIVE;
        }
        let (concurrency, load) = self.limits.map_or((room, 1.0), |(ttft, tpot)| {
            let is_inside =
                |concurrency| replica.aggregated(workload, concurrency).tpot <= tpot * constants[Constant::TailLatency];
            let nearness = replica.prefill_only(workload, 1.0).ttft / ttft;
            let load = constants[Constant::ServerLoad] / (1.0 + constants[Constant::Queueing] * nearness);
            (largest(room, is_inside).unwrap_or(1.0), load)
        });
        load * replica.aggregated(workload, concurrency).requests_per_s * workload.output / f64::from(layout.gpus())
    }

    pub fn best_layout(&self, constants: &Constants) -> Layout {
        let rated = Layout::usual(self.model, self.most_gpus, &[1, 2, 4])
            .into_iter()
            .map(|own| (self.capacity(own, constants), own));
        rated.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(Layout::tensor(1), |(_, layout)| layout)
    }

    /// Predicted over measured, for each result.
    pub fn ratios(&self, layout: Layout, constants: &Constants) -> impl Iterator<Item = f64> + use<'_> {
        let (capacity, gain) = (self.capacity(layout, constants), 1.0 + constants[Constant::RoundGain]);
        self.results.iter().map(move |(age, measured)| capacity / gain.powi(*age) / measured)
    }
}

pub fn residuals(tasks: &[&Task], layouts: &[Layout], constants: &Constants) -> Vec<Residual> {
    let ratios = tasks.iter().zip(layouts).flat_map(|(task, layout)| task.ratios(*layout, constants));
    ratios.map(|ratio| (ratio.ln(), 1.0)).collect()
}

/// The time that a whole system took for one video.
pub struct VideoResult {
    pub device: &'static Device,
    video: Video,
    time: Seconds,
}

pub fn read_videos(table: &str) -> Result<Vec<VideoResult>, String> {
    let read = |line: Line| {
        // Those that do not report BF16 are NVIDIA's implementation, which runs in FP8.
        let format = if line.text("precision_reported") == "bfloat16" { Format::Bf16 } else { Format::Fp8 };
        let video = Video::benchmark(format, line.number("accelerator_count")? as u32);
        Ok(VideoResult { device: device(line)?, video, time: Seconds(line.number("result")?) })
    };
    Sheet::parse(table, &["gpu_id"])?.lines().filter(|line| line.text("scenario") == "SingleStream").map(read).collect()
}

impl VideoResult {
    pub fn ratio(&self, constants: &Constants) -> f64 {
        self.video.time(&Pricer::new(self.device, Engine::Trtllm, constants)) / self.time
    }
}

fn device(line: Line) -> Result<&'static Device, String> {
    Device::find(line.text("gpu_id")).ok_or_else(|| format!("`{}` is not a known GPU", line.text("gpu_id")))
}
