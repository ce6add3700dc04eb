//! Reads the profiler's files. Errors are clauses that say what is wrong with one.

use serde_json::Value;

use super::{Curve, Profile, Sweep};

impl Profile {
    pub fn is_source(json: &Value) -> bool {
        json["prefill"]["table"].is_object() || ["prefill_isl", "x_kv_usage"].iter().any(|key| json.get(key).is_some())
    }

    /// Adds a file, in place of an earlier one of its kind. `lengths` stand in where a sweep does not name its own.
    pub fn with(mut self, json: &Value, lengths: (f64, f64)) -> Result<Self, String> {
        if json["prefill"]["table"].is_object() {
            let (input, output) =
                titled_lengths(json["cost"]["chart"]["title"].as_str().unwrap_or_default()).unwrap_or(lengths);
            self.sweep = Some(Sweep { input, output, prefill: rows(json, "prefill")?, decode: rows(json, "decode")? });
        }
        if json.get("prefill_isl").is_some() {
            let columns = columns(json, ["prefill_isl", "prefill_ttft", "prefill_thpt_per_gpu"])?;
            let points = columns.into_iter().map(|[length, ttft, rate]| [length, 1.0, ttft, rate]);
            self.prefill = Some(curve(points.collect(), |point| point[0])?);
        }
        if json.get("x_kv_usage").is_some() {
            let most = &json["max_kv_tokens"];
            let most = most.as_f64().or(most[0].as_f64()).ok_or("it has no `max_kv_tokens`")?;
            let columns = columns(json, ["x_kv_usage", "y_context_length", "z_itl", "z_thpt_per_gpu"])?;
            let points = columns
                .into_iter()
                .map(|[usage, length, itl, rate]| [length, (usage * most / length).round().max(1.0), itl, rate]);
            self.decode = Some(curve(points.collect(), |point| point[1])?);
        }
        self.checked()
    }
}

/// From "Cost Per 1000 i4000o1000 requests".
fn titled_lengths(title: &str) -> Option<(f64, f64)> {
    title.split_whitespace().find_map(|word| {
        let (input, output) = word.strip_prefix('i')?.split_once('o')?;
        Some((input.parse::<u32>().ok()?.into(), output.parse::<u32>().ok()?.into()))
    })
}

fn rows(json: &Value, phase: &str) -> Result<Vec<[f64; 3]>, String> {
    let row = |row: &Value| Some([row[0].as_f64()?, row[1].as_f64()?, row[2].as_f64()?]);
    let rows = json[phase]["table"]["data"].as_array().and_then(|rows| rows.iter().map(row).collect());
    rows.ok_or_else(|| format!("its {phase} table does not hold GPUs, latency and throughput as numbers"))
}

fn columns<const N: usize>(json: &Value, names: [&str; N]) -> Result<Vec<[f64; N]>, String> {
    let mut rows = vec![[0.0; N]; json[names[0]].as_array().map_or(0, Vec::len)];
    for (index, name) in names.into_iter().enumerate() {
        let column = json[name].as_array().ok_or_else(|| format!("it has no list `{name}`"))?;
        if column.len() != rows.len() {
            return Err(format!("its `{name}` and `{}` differ in length", names[0]));
        }
        for (row, value) in rows.iter_mut().zip(column) {
            row[index] = value.as_f64().ok_or_else(|| format!("its `{name}` holds something that is not a number"))?;
        }
    }
    Ok(rows)
}

/// The files name neither their GPU count nor their unit of time. Tokens in flight, over latency and throughput per
/// GPU, give the count; read as milliseconds, seconds make it a thousand times too large.
fn curve(mut points: Vec<[f64; 4]>, in_flight: fn(&[f64; 4]) -> f64) -> Result<Curve, String> {
    points.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    // Under load, requests also wait, so the lightest point is the one to trust.
    let lightest = points.iter().min_by(|a, b| a[1].total_cmp(&b[1])).ok_or("it has no measurements")?;
    let implied = in_flight(lightest) / (lightest[2] / 1e3) / lightest[3];
    let to_ms = if implied > 600.0 { 1e3 } else { 1.0 };
    points.iter_mut().for_each(|point| point[2] *= to_ms);
    Ok(Curve { gpus: (implied / to_ms).round().max(1.0) as u32, points })
}
