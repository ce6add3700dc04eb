//! The held-out errors, and every number that predictions rest on.

use super::answer::Answer;
use crate::knowledge::hardware::Device;
use crate::plan::constants::{Constant, FittedTo};
use crate::plan::fitted::{FITTED, Preset};
use crate::view::{Block, Cell, Unit, table};

const TRADEMARK: &str = "MLPerf is a trademark of MLCommons. The per-GPU figures used here are derived from published \
    MLPerf Inference results, and are not verified by MLCommons. The serving benchmarks are those published with \
    NVIDIA's aiconfigurator.";

pub fn answer() -> Answer {
    let bands = &FITTED.bands;
    Answer {
        headline: format!(
            "On a GPU that the fit never saw, TPOT is off by {:.0}% on average, throughput by {:.0}%, and TTFT under \
             load by {:.0}%.",
            bands.tpot.error, bands.throughput.error, bands.ttft.error
        ),
        blocks: vec![errors(), Block::Text(TRADEMARK.into()), constants(), devices()],
        ..Answer::default()
    }
}

fn errors() -> Block {
    let bands = &FITTED.bands;
    let named_bands = [
        ("TPOT", bands.tpot),
        ("TTFT under load", bands.ttft),
        ("Throughput", bands.throughput),
        ("TPOT, disaggregated", bands.disaggregated_tpot),
        ("TTFT, disaggregated", bands.disaggregated_ttft),
        ("Throughput, disaggregated", bands.disaggregated_throughput),
        ("Throughput, MLPerf", bands.mlperf),
        ("Video latency", bands.video),
    ];
    let about = "Each GPU was predicted by a fit that left it out. Four in five measurements were between the low and \
        the high multiple of their prediction, which gives the likely ranges (video has too few, and uses those of \
        TPOT). Latencies were measured on NVIDIA GPUs only.";
    table("Errors", about, named_bands)
        .keyed("figure", "Figure", |(name, _)| *name)
        .keyed("measurements", "Measurements", |(_, band)| band.rows)
        .keyed("mean_error", "Mean error", |(_, band)| Unit::Percent.of(band.error))
        .keyed("low", "Low", |(_, band)| Unit::Number.of(band.low))
        .keyed("high", "High", |(_, band)| Unit::Number.of(band.high))
        .csv("errors")
        .block()
}

fn constants() -> Block {
    let about = "The two sets that the form offers, as `cargo run --release --example fit` gives them. Where one is \
        fitted to serving only, the MLPerf set keeps its starting value.";
    table("Constants", about, Constant::ALL.iter().copied())
        .keyed("constant", "Constant", |constant| Cell::name(constant.definition().key))
        .keyed("serving_runs", "Serving runs", |constant| Unit::Number.of(Preset::Serving.constants()[*constant]))
        .keyed("mlperf", "MLPerf", |constant| match constant.definition().fitted_to {
            FittedTo::Video => Cell::Empty,
            _ => Unit::Number.of(Preset::Tuned.constants()[*constant]),
        })
        .keyed("allowed", "Allowed", |constant| {
            format!("{} to {}", constant.definition().least, constant.definition().most)
        })
        .keyed("fitted_to", "Fitted to", |constant| match constant.definition().fitted_to {
            FittedTo::Both => "each its own",
            FittedTo::Latency => "serving only",
            FittedTo::Mlperf => "MLPerf",
            FittedTo::Video => "MLPerf video",
            FittedTo::Nothing => "nothing",
        })
        .keyed("meaning", "Meaning", |constant| Cell::Prose(constant.definition().meaning.into()))
        .csv("constants")
        .block()
}

fn devices() -> Block {
    let about = "Rates are dense, and links are counted one way. Ascend's figures are a simulator's.";
    table("Data sheets and prices", about, Device::all())
        .keyed("gpu", "GPU", |device| &*device.name)
        .keyed("bf16_tflops", "BF16 TFLOPS", |device| Unit::Count.of(device.bf16_tflops))
        .keyed("fp8_tflops", "FP8 TFLOPS", |device| Unit::Count.of(device.fp8_tflops))
        .keyed("fp4_tflops", "FP4 TFLOPS", |device| Unit::Count.of(device.fp4_tflops))
        .keyed("memory", "Memory", |device| Unit::Memory.of(device.memory().0))
        .keyed("bandwidth", "Bandwidth", |device| Unit::BytesPerSecond.of(device.bandwidth().0))
        .keyed("link", "Link", |device| Unit::BytesPerSecond.of(device.link(device.link_domain).0))
        .keyed("watts", "Watts", |device| Unit::Count.of(device.watts))
        .keyed("per_hour", "Per hour", |device| Unit::Dollars.of(device.usd_per_hour()))
        .keyed("price_as_of", "Price as of", |device| {
            device.price.as_ref().map(|price| format!("{}, {}", price.date, price.basis))
        })
        .csv("data_sheets_and_prices")
        .block()
}
