//! The errors of held-out predictions. Throughout, a ratio is a prediction over its measurement.

use std::collections::BTreeSet;

use super::dataset::{Dataset, FittedPresets};
use super::latency::{LatencyRatios, LatencyRow};
use super::mlperf::MlperfTask;

/// GPU Perf Prophet, another predictor, reports its mean error over these GPUs and benchmarks, offline and server.
const PROPHET_NVIDIA: [&str; 2] = ["h100_sxm", "h200_sxm"];
const PROPHET_AMD: [&str; 3] = ["mi300x", "mi325x", "mi355x"];
const PROPHET_BENCHMARKS: [&str; 5] = ["gptj", "llama2-70b", "mixtral-8x7b", "llama3.1-405b", "llama3.1-8b"];

/// Four in five measurements lie between these quantiles.
const BAND_LOW: f64 = 0.1;
const BAND_HIGH: f64 = 0.9;

type Figure = fn(&LatencyRatios) -> f64;
const TPOT: Figure = |ratios| ratios.tpot;
const TTFT: Figure = |ratios| ratios.ttft;
const THROUGHPUT: Figure = |ratios| ratios.throughput;

#[derive(Default)]
pub struct Scores<'a> {
    mlperf: Vec<MlperfScore<'a>>,
    clean: Vec<LatencyScore<'a>>,
    disaggregated: Vec<LatencyRatios>,
    video: Vec<f64>,
}

struct MlperfScore<'a> {
    task: &'a MlperfTask,
    ratio: f64,
}

struct LatencyScore<'a> {
    row: &'a LatencyRow,
    ratios: LatencyRatios,
}

/// The ratios that one error band is made from.
struct BandRatios {
    key: &'static str,
    title: &'static str,
    ratios: Vec<f64>,
}

fn mean_error_percent(ratios: &[f64]) -> f64 {
    100.0 * ratios.iter().map(|ratio| (ratio - 1.0).abs()).sum::<f64>() / ratios.len() as f64
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get((share * (values.len() as f64 - 1.0)).round() as usize).copied().unwrap_or(f64::NAN)
}

fn error_row(title: &str, ratios: &[f64]) -> String {
    let median = 100.0 * quantile(ratios.iter().map(|ratio| (ratio - 1.0).abs()), 0.5);
    format!("| {title} | {} | {:.1}% | {median:.1}% |\n", ratios.len(), mean_error_percent(ratios))
}

fn error_cell(ratios: &[f64]) -> String {
    if ratios.is_empty() { String::new() } else { format!("{:.1}% ({})", mean_error_percent(ratios), ratios.len()) }
}

impl<'a> Scores<'a> {
    /// Scores one device's measurements, by presets that were fitted without them.
    pub fn add(&mut self, dataset: &'a Dataset, device_id: &str, presets: &FittedPresets) {
        let FittedPresets { serving, tuned } = presets;
        for task in dataset.tasks.iter().filter(|task| task.device.id == device_id) {
            self.mlperf.extend(task.ratios(task.best_layout(tuned), tuned).map(|ratio| MlperfScore { task, ratio }));
        }
        for row in dataset.latencies.clean.iter().filter(|row| row.benchmark.device.id == device_id) {
            self.clean.push(LatencyScore { row, ratios: row.ratios(serving) });
        }
        for row in dataset.latencies.disaggregated.iter().filter(|row| row.benchmark.device.id == device_id) {
            self.disaggregated.push(row.ratios(serving));
        }
        for result in dataset.videos.iter().filter(|result| result.device.id == device_id) {
            self.video.push(result.ratio(serving));
        }
    }

    fn mlperf(&self, is_wanted: impl Fn(&MlperfTask) -> bool) -> Vec<f64> {
        self.mlperf.iter().filter(|score| is_wanted(score.task)).map(|score| score.ratio).collect()
    }

    fn clean(&self, figure: Figure, is_wanted: impl Fn(&LatencyRow) -> bool) -> Vec<f64> {
        self.clean.iter().filter(|score| is_wanted(score.row)).map(|score| figure(&score.ratios)).collect()
    }

    fn band_ratios(&self) -> [BandRatios; 8] {
        let band = |key, title, ratios| BandRatios { key, title, ratios };
        let disaggregated = |figure: Figure| self.disaggregated.iter().map(figure).collect();
        [
            band("mlperf", "MLPerf throughput, all GPUs", self.mlperf(|_| true)),
            band("tpot", "TPOT", self.clean(TPOT, |_| true)),
            band("ttft", "TTFT under load", self.clean(TTFT, |_| true)),
            band("throughput", "Throughput at a given concurrency", self.clean(THROUGHPUT, |_| true)),
            band("disaggregated_tpot", "Disaggregated TPOT (never fitted)", disaggregated(TPOT)),
            band("disaggregated_ttft", "Disaggregated TTFT (never fitted)", disaggregated(TTFT)),
            band("disaggregated_throughput", "Disaggregated throughput (never fitted)", disaggregated(THROUGHPUT)),
            band("video", "Wan 2.2 video latency", self.video.clone()),
        ]
    }

    /// The `[bands]` table of `fitted.toml`.
    pub fn bands(&self) -> String {
        let mut toml = String::new();
        for BandRatios { key, ratios, .. } in self.band_ratios() {
            let [low, high] =
                [BAND_LOW, BAND_HIGH].map(|share| quantile(ratios.iter().map(|ratio| 1.0 / ratio), share));
            let error = mean_error_percent(&ratios);
            let rows = ratios.len();
            toml += &format!("{key} = {{ low = {low:.3}, high = {high:.3}, error = {error:.1}, rows = {rows} }}\n");
        }
        toml
    }

    pub fn tables(&self, dataset: &Dataset) -> String {
        let mut text = String::from("| Held out by GPU | Rows | Mean error | Median |\n|---|--:|--:|--:|\n");
        text.extend(self.band_ratios().map(|band| error_row(band.title, &band.ratios)));
        text += &self.prophet_row("NVIDIA", &PROPHET_NVIDIA);
        text += &self.prophet_row("AMD", &PROPHET_AMD);
        text += &self.peer_rows(dataset, "TPOT", TPOT);
        text += &self.peer_rows(dataset, "TTFT", TTFT);
        text += &format!("\nClean latency rows that could not be answered: {}.\n\n", dataset.latencies.unanswered);
        text + &self.table_by_device()
    }

    /// Shows what it costs to keep constants, as these scores did and the others did not.
    pub fn table_beside(&self, afresh: &Self) -> String {
        let mut text = String::from("| On all rows | Constants in use | All fitted afresh |\n|---|--:|--:|\n");
        for (in_use, afresh) in self.band_ratios().iter().zip(afresh.band_ratios()) {
            let [ours, theirs] = [&in_use.ratios, &afresh.ratios].map(|ratios| mean_error_percent(ratios));
            text += &format!("| {} | {ours:.1}% | {theirs:.1}% |\n", in_use.title);
        }
        text
    }

    fn prophet_row(&self, vendor: &str, device_ids: &[&str]) -> String {
        let is_in_test =
            |task: &MlperfTask| PROPHET_BENCHMARKS.contains(&&*task.benchmark) && task.scenario != "Interactive";
        let by_device: Vec<_> =
            device_ids.iter().map(|id| self.mlperf(|task| task.device.id == *id && is_in_test(task))).collect();
        let mean = by_device.iter().map(|ratios| mean_error_percent(ratios)).sum::<f64>() / by_device.len() as f64;
        format!("| MLPerf, Prophet's {vendor} GPUs | {} | {mean:.1}% | |\n", by_device.concat().len())
    }

    fn peer_rows(&self, dataset: &Dataset, name: &str, figure: Figure) -> String {
        let peer_ratio = |score: &LatencyScore| Some(figure(&score.row.ratios_of(*dataset.peer.get(&score.row.id)?)));
        let theirs: Vec<_> = self.clean.iter().filter_map(peer_ratio).collect();
        let ours = self.clean(figure, |row| dataset.peer.contains_key(&row.id));
        error_row(&format!("{name}, rows that aiconfigurator answered"), &ours)
            + &error_row(&format!("{name}, aiconfigurator 0.12 on those rows"), &theirs)
    }

    fn table_by_device(&self) -> String {
        let mut text =
            String::from("| GPU held out | MLPerf (rows) | TPOT (rows) | TTFT (rows) |\n|---|--:|--:|--:|\n");
        let names: BTreeSet<_> = self.mlperf.iter().map(|score| &score.task.device.name).collect();
        for name in names {
            let mlperf = error_cell(&self.mlperf(|task| task.device.name == *name));
            let [tpot, ttft] =
                [TPOT, TTFT].map(|figure| error_cell(&self.clean(figure, |row| row.benchmark.device.name == *name)));
            text += &format!("| {name} | {mlperf} | {tpot} | {ttft} |\n");
        }
        text
    }
}
