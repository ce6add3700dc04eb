//! The errors of held-out predictions.

use std::collections::{BTreeMap, BTreeSet};

use super::Presets;
use super::latency::{Peer, Point, Points};
use super::mlperf::{Task, VideoResult};

/// GPU Perf Prophet's own test: these GPUs and benchmarks, offline and server, as the mean over GPUs.
const PROPHET_NVIDIA: [&str; 2] = ["h100_sxm", "h200_sxm"];
const PROPHET_AMD: [&str; 3] = ["mi300x", "mi325x", "mi355x"];
const PROPHET_BENCHMARKS: [&str; 5] = ["gptj", "llama2-70b", "mixtral-8x7b", "llama3.1-405b", "llama3.1-8b"];

/// A ratio is a prediction over its measurement.
#[derive(Default)]
pub struct Scores<'a> {
    mlperf: Vec<(&'a Task, f64)>,
    /// TPOT, TTFT and throughput.
    clean: Vec<(&'a Point, [f64; 3])>,
    disaggregated: Vec<[f64; 3]>,
    video: Vec<f64>,
}

/// In percent.
fn mean_error(ratios: &[f64]) -> f64 {
    100.0 * ratios.iter().map(|ratio| (ratio - 1.0).abs()).sum::<f64>() / ratios.len() as f64
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get((share * (values.len() as f64 - 1.0)).round() as usize).copied().unwrap_or(f64::NAN)
}

impl<'a> Scores<'a> {
    pub fn add(
        &mut self,
        device: &str,
        presets: &Presets,
        tasks: &'a [Task],
        points: &'a Points,
        videos: &[VideoResult],
    ) {
        for task in tasks.iter().filter(|task| task.device.id == device) {
            let ratios = task.ratios(task.best_layout(&presets.tuned), &presets.tuned);
            self.mlperf.extend(ratios.map(|ratio| (task, ratio)));
        }
        let is_own = |point: &&Point| point.case.device.id == device;
        self.clean.extend(points.clean.iter().filter(is_own).map(|point| (point, point.ratios(&presets.serving))));
        self.disaggregated
            .extend(points.disaggregated.iter().filter(is_own).map(|point| point.ratios(&presets.serving)));
        self.video.extend(videos.iter().filter(|own| own.device.id == device).map(|own| own.ratio(&presets.serving)));
    }

    fn mlperf(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<f64> {
        self.mlperf.iter().filter(|(task, _)| is_wanted(task)).map(|(_, ratio)| *ratio).collect()
    }

    fn clean(&self, figure: usize, is_wanted: impl Fn(&Point) -> bool) -> Vec<f64> {
        self.clean.iter().filter(|(point, _)| is_wanted(point)).map(|(_, ratios)| ratios[figure]).collect()
    }

    /// Each with its key in the table of bands, and its title.
    fn sets(&self) -> [(&'static str, &'static str, Vec<f64>); 8] {
        let disaggregated = |figure: usize| self.disaggregated.iter().map(|ratios| ratios[figure]).collect();
        [
            ("mlperf", "MLPerf throughput, all GPUs", self.mlperf(|_| true)),
            ("tpot", "TPOT", self.clean(0, |_| true)),
            ("ttft", "TTFT under load", self.clean(1, |_| true)),
            ("throughput", "Throughput at a given concurrency", self.clean(2, |_| true)),
            ("disaggregated_tpot", "Disaggregated TPOT (never fitted)", disaggregated(0)),
            ("disaggregated_ttft", "Disaggregated TTFT (never fitted)", disaggregated(1)),
            ("disaggregated_throughput", "Disaggregated throughput (never fitted)", disaggregated(2)),
            ("video", "Wan 2.2 video latency", self.video.clone()),
        ]
    }

    pub fn bands(&self) -> String {
        let line = |(key, _, ratios): (&str, &str, Vec<f64>)| {
            let [low, high] = [0.1, 0.9].map(|share| quantile(ratios.iter().map(|ratio| 1.0 / ratio), share));
            let (error, rows) = (mean_error(&ratios), ratios.len());
            format!("{key} = {{ low = {low:.3}, high = {high:.3}, error = {error:.1}, rows = {rows} }}\n")
        };
        self.sets().map(line).concat()
    }

    pub fn tables(&self, unanswered: usize, peer: &BTreeMap<String, Peer>) -> String {
        let line = |title: &str, ratios: &[f64]| {
            let median = 100.0 * quantile(ratios.iter().map(|ratio| (ratio - 1.0).abs()), 0.5);
            format!("| {title} | {} | {:.1}% | {median:.1}% |\n", ratios.len(), mean_error(ratios))
        };
        let mut text = String::from("| Held out by GPU | Rows | Mean error | Median |\n|---|--:|--:|--:|\n");
        text.extend(self.sets().map(|(_, title, ratios)| line(title, &ratios)));
        for (vendor, devices) in [("NVIDIA", &PROPHET_NVIDIA[..]), ("AMD", &PROPHET_AMD[..])] {
            let is_in_test =
                |task: &Task| PROPHET_BENCHMARKS.contains(&&*task.benchmark) && task.scenario != "Interactive";
            let folds: Vec<_> =
                devices.iter().map(|id| self.mlperf(|task| task.device.id == *id && is_in_test(task))).collect();
            let mean = folds.iter().map(|fold| mean_error(fold)).sum::<f64>() / folds.len() as f64;
            text += &format!("| MLPerf, Prophet's {vendor} GPUs | {} | {mean:.1}% | |\n", folds.concat().len());
        }
        for (figure, name) in ["TPOT", "TTFT"].into_iter().enumerate() {
            let theirs = self.clean.iter().filter_map(|(point, _)| Some(peer.get(&point.row)?.ratios(point)[figure]));
            let ours = self.clean(figure, |point| peer.contains_key(&point.row));
            text += &line(&format!("{name}, rows that aiconfigurator answered"), &ours);
            text += &line(&format!("{name}, aiconfigurator 0.12 on those rows"), &Vec::from_iter(theirs));
        }
        text += &format!("\nClean latency rows that could not be answered: {unanswered}.\n\n");
        text + &self.by_device()
    }

    fn by_device(&self) -> String {
        let cell = |ratios: Vec<f64>| match ratios.len() {
            0 => String::new(),
            rows => format!("{:.1}% ({rows})", mean_error(&ratios)),
        };
        let names: BTreeSet<_> = self.mlperf.iter().map(|(task, _)| &task.device.name).collect();
        let lines = names.into_iter().map(|name| {
            let [tpot, ttft] = [0, 1].map(|figure| cell(self.clean(figure, |point| point.case.device.name == *name)));
            format!("| {name} | {} | {tpot} | {ttft} |\n", cell(self.mlperf(|task| task.device.name == *name)))
        });
        format!(
            "| GPU held out | MLPerf (rows) | TPOT (rows) | TTFT (rows) |\n|---|--:|--:|--:|\n{}",
            String::from_iter(lines)
        )
    }
}
