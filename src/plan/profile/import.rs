//! Reads the profiler's files. Errors are clauses that say what is wrong with one.

use serde_json::Value;

use super::curve::{Curve, CurvePoint};
use super::measurements::{LayoutSweep, Lengths, Profile, SweepRow};

/// The first column of each kind of `raw_data` file.
const PREFILL_LENGTHS: &str = "prefill_isl";
const DECODE_USAGES: &str = "x_kv_usage";

/// No profiled replica is this large, so a file that implies more GPUs has its times in seconds.
const MOST_IMPLIED_GPUS: f64 = 600.0;

impl Profile {
    pub fn is_profiler_file(json: &Value) -> bool {
        has_sweep(json) || json.get(PREFILL_LENGTHS).is_some() || json.get(DECODE_USAGES).is_some()
    }

    /// Adds a file, in place of an earlier one of its kind. A sweep that names no lengths gets `default_lengths`.
    pub fn with_file(mut self, json: &Value, default_lengths: Lengths) -> Result<Self, String> {
        if has_sweep(json) {
            let title = json["cost"]["chart"]["title"].as_str().unwrap_or_default();
            let Lengths { input, output } = lengths_in_title(title).unwrap_or(default_lengths);
            let prefill = sweep_rows(json, "prefill")?;
            self.sweep = Some(LayoutSweep { input, output, prefill, decode: sweep_rows(json, "decode")? });
        }
        if json.get(PREFILL_LENGTHS).is_some() {
            self.prefill = Some(prefill_curve(json)?);
        }
        if json.get(DECODE_USAGES).is_some() {
            self.decode = Some(decode_curve(json)?);
        }
        self.checked()
    }
}

fn has_sweep(json: &Value) -> bool {
    json["prefill"]["table"].is_object()
}

/// Reads a title such as "Cost Per 1000 i4000o1000 requests".
fn lengths_in_title(title: &str) -> Option<Lengths> {
    title.split_whitespace().find_map(|word| {
        let (input, output) = word.strip_prefix('i')?.split_once('o')?;
        Some(Lengths { input: input.parse::<u32>().ok()?.into(), output: output.parse::<u32>().ok()?.into() })
    })
}

fn sweep_rows(json: &Value, phase: &str) -> Result<Vec<SweepRow>, String> {
    let rows = json[phase]["table"]["data"].as_array().and_then(|rows| rows.iter().map(sweep_row).collect());
    rows.ok_or_else(|| format!("its {phase} table does not hold GPUs, latency and throughput as numbers"))
}

fn sweep_row(cells: &Value) -> Option<SweepRow> {
    let [gpus, latency, rate, ..] = cells.as_array()?.as_slice() else { return None };
    Some(SweepRow { gpus: gpus.as_f64()?, latency_ms: latency.as_f64()?, tokens_per_gpu_s: rate.as_f64()? })
}

/// Reads a list of numbers, which must be as long as the file's `first` one.
fn column(json: &Value, name: &str, first: &str) -> Result<Vec<f64>, String> {
    let values = json[name].as_array().ok_or_else(|| format!("it has no list `{name}`"))?;
    if Some(values.len()) != json[first].as_array().map(Vec::len) {
        return Err(format!("its `{name}` and `{first}` differ in length"));
    }
    let numbers: Option<_> = values.iter().map(Value::as_f64).collect();
    numbers.ok_or_else(|| format!("its `{name}` holds something that is not a number"))
}

fn prefill_curve(json: &Value) -> Result<Curve, String> {
    let lengths = column(json, PREFILL_LENGTHS, PREFILL_LENGTHS)?;
    let latencies = column(json, "prefill_ttft", PREFILL_LENGTHS)?;
    let rates = column(json, "prefill_thpt_per_gpu", PREFILL_LENGTHS)?;
    let points = (0..lengths.len()).map(|row| CurvePoint {
        length: lengths[row],
        concurrency: 1.0,
        latency_ms: latencies[row],
        tokens_per_gpu_s: rates[row],
    });
    curve(points.collect(), |point| point.length)
}

fn decode_curve(json: &Value) -> Result<Curve, String> {
    // An archive holds even one number as a list.
    let capacity = &json["max_kv_tokens"];
    let capacity = capacity.as_f64().or(capacity[0].as_f64()).ok_or("it has no `max_kv_tokens`")?;
    let usages = column(json, DECODE_USAGES, DECODE_USAGES)?;
    let lengths = column(json, "y_context_length", DECODE_USAGES)?;
    let latencies = column(json, "z_itl", DECODE_USAGES)?;
    let rates = column(json, "z_thpt_per_gpu", DECODE_USAGES)?;
    let points = (0..usages.len()).map(|row| CurvePoint {
        length: lengths[row],
        concurrency: (usages[row] * capacity / lengths[row]).round().max(1.0),
        latency_ms: latencies[row],
        tokens_per_gpu_s: rates[row],
    });
    curve(points.collect(), |point| point.concurrency)
}

/// The files name neither their number of GPUs nor their unit of time, so both are inferred.
///
/// The tokens in flight over the latency are the replica's rate, and that over the rate per GPU is the number of GPUs.
/// If seconds were taken for milliseconds, the number comes out a thousand times too large.
fn curve(mut points: Vec<CurvePoint>, tokens_in_flight: fn(&CurvePoint) -> f64) -> Result<Curve, String> {
    points.sort_by(|a, b| a.length.total_cmp(&b.length).then(a.concurrency.total_cmp(&b.concurrency)));
    // Under load, requests also wait, so the lightest point is the one to trust.
    let lightest =
        points.iter().min_by(|a, b| a.concurrency.total_cmp(&b.concurrency)).ok_or("it has no measurements")?;
    let implied_gpus = tokens_in_flight(lightest) / (lightest.latency_ms / 1e3) / lightest.tokens_per_gpu_s;
    let ms_per_unit = if implied_gpus > MOST_IMPLIED_GPUS { 1e3 } else { 1.0 };
    for point in &mut points {
        point.latency_ms *= ms_per_unit;
    }
    Ok(Curve { gpus: (implied_gpus / ms_per_unit).round().max(1.0) as u32, points })
}
