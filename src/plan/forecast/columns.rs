//! Reads a benchmark from a row of aiconfigurator's table. Errors are clauses that say what is wrong with the row.

use super::benchmark::{Benchmark, Topology, Workers};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Device;
use crate::knowledge::models::Model;
use crate::knowledge::precision::{NumberFormat, Precision};
use crate::plan::engine;
use crate::plan::layout::GpuLayout;
use crate::plan::sheet::SheetLine;
use crate::plan::workload::{LEAN_RESERVE, Workload};
use crate::text::quoted;

pub const REQUIRED_COLUMNS: [&str; 6] = ["row", "model_path", "system", "backend", "isl", "osl"];

pub const RATE_COLUMN: &str = "request_rate";

const MOST_WAYS: f64 = 1024.0;

pub fn read_benchmark(line: SheetLine) -> Result<Benchmark, String> {
    let model = Model::from_hub(line.text("model_path")).ok_or_else(|| unknown(line, "model_path"))?;
    let device = Device::find(&line.text("system").to_lowercase()).ok_or_else(|| unknown(line, "system"))?;
    let is_named = |engine: &Engine| engine::traits(*engine).key == line.text("backend").to_lowercase();
    let engine = Engine::ALL.into_iter().find(is_named).ok_or_else(|| unknown(line, "backend"))?;
    let weights = weight_format(line, model)?;
    // The table does not give the cache's format. Recipes that quantise the weights mostly quantise the cache too.
    let kv =
        if matches!(weights, NumberFormat::Fp8 | NumberFormat::Fp4) { NumberFormat::Fp8 } else { NumberFormat::Bf16 };
    let topology = topology(line, model)?;
    let clients = clients(line, &topology)?;
    let workload = Workload { reserved: LEAN_RESERVE, ..Workload::plain(line.number("isl")?, line.number("osl")?) };
    Ok(Benchmark { model, device, engine, precision: Precision { weights, kv }, workload, topology, clients })
}

pub fn unknown(line: SheetLine, column: &str) -> String {
    format!("{} is not a known `{column}`", quoted(line.text(column)))
}

/// A column gives the format, or else the end of the repository's name does, or else it is the published one.
fn weight_format(line: SheetLine, model: &Model) -> Result<NumberFormat, String> {
    for column in ["gemm_quant_mode", "precision"] {
        if !line.text(column).is_empty() {
            return format_named(line.text(column)).ok_or_else(|| unknown(line, column));
        }
    }
    Ok(line.text("model_path").rsplit('-').next().and_then(format_named).unwrap_or(model.format))
}

fn format_named(name: &str) -> Option<NumberFormat> {
    match name.to_lowercase().as_str() {
        "float16" | "bfloat16" | "fp16" => Some(NumberFormat::Bf16),
        "fp8_block" | "fp8_static" => Some(NumberFormat::Fp8),
        "nvfp4" | "mxfp4" => Some(NumberFormat::Fp4),
        "int4" | "int4_wo" => Some(NumberFormat::W4a16),
        "int8_wo" => Some(NumberFormat::W8a16),
        name => NumberFormat::from_key(name),
    }
}

fn topology(line: SheetLine, model: &Model) -> Result<Topology, String> {
    match line.text("mode").to_lowercase().as_str() {
        "agg" | "" => Ok(Topology::Aggregated(layout(line, "", model)?)),
        "disagg" => Ok(Topology::Disaggregated {
            prefill: workers(line, "prefill_", model)?,
            decode: workers(line, "decode_", model)?,
        }),
        _ => Err(unknown(line, "mode")),
    }
}

fn clients(line: SheetLine, topology: &Topology) -> Result<f64, String> {
    // The `concurrency` column may count the clients of several replicas, so one replica's batch is preferred.
    if let Topology::Aggregated(layout) = topology
        && let Some(batch) = line.optional("batch_size")?
    {
        return Ok(batch * f64::from(layout.dp));
    }
    // Requests that come at a rate have no number of clients.
    if line.text("concurrency").is_empty() && !line.text(RATE_COLUMN).is_empty() {
        return Ok(f64::INFINITY);
    }
    line.number("concurrency")
}

fn workers(line: SheetLine, prefix: &str, model: &Model) -> Result<Workers, String> {
    Ok(Workers { layout: layout(line, prefix, model)?, count: line.number(&format!("{prefix}num_workers"))? })
}

fn layout(line: SheetLine, prefix: &str, model: &Model) -> Result<GpuLayout, String> {
    let ways = |dimension: &str| ways(line, &format!("{prefix}{dimension}_size"));
    let tp = ways("tp")?.ok_or_else(|| format!("`{prefix}tp_size` is blank"))?;
    let pp = ways("pp")?.unwrap_or(1);
    let expert_tp = ways("moe_tp")?.unwrap_or(1);
    let expert_groups = ways("moe_ep")?.unwrap_or(1);
    let mut layout = GpuLayout { pp, ..GpuLayout::tensor(tp) };
    if model.moe.is_some() {
        // Attention runs on the same GPUs as the experts, which implies its number of groups.
        layout.dp = (expert_tp * expert_groups / tp).max(1);
        layout.ep = expert_groups;
    }
    if let Some(dp) = ways("attention_dp")? {
        layout.dp = dp;
    }
    match layout.objection(model) {
        Some(objection) => Err(objection.sentence.trim_end_matches('.').into()),
        None => Ok(layout),
    }
}

fn ways(line: SheetLine, column: &str) -> Result<Option<u32>, String> {
    match line.optional(column)? {
        Some(ways) if ways.fract() != 0.0 || ways > MOST_WAYS => {
            Err(format!("`{column}` is not a whole number up to {MOST_WAYS}"))
        }
        ways => Ok(ways.map(|ways| ways as u32)),
    }
}
