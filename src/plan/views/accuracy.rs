//! The held-out errors, and every number that predictions rest on.

use super::Answer;
use crate::knowledge::hardware::Device;
use crate::plan::constants::{Constant, FITTED, Preset, Source};
use crate::view::*;

const TRADEMARK: &str = "MLPerf is a trademark of MLCommons. The per-GPU figures used here are derived from published MLPerf \
    Inference results, and are not verified by MLCommons. The serving benchmarks are those published with NVIDIA's aiconfigurator.";

pub fn answer() -> Answer {
    let bands = FITTED.bands;
    let rows = [
        ("TPOT", bands.tpot),
        ("TTFT under load", bands.ttft),
        ("Throughput", bands.throughput),
        ("TPOT, disaggregated", bands.disaggregated_tpot),
        ("TTFT, disaggregated", bands.disaggregated_ttft),
        ("Throughput, disaggregated", bands.disaggregated_throughput),
        ("Throughput, MLPerf", bands.mlperf),
        ("Video latency", bands.video),
    ];
    let about = "Each GPU was predicted by a fit that left it out. Four in five measurements were between the low and the high multiple of their prediction, which gives the likely ranges (video has too few, and uses those of TPOT). Latencies were measured on NVIDIA GPUs only.";
    let errors = table("Errors", about, rows)
        .column("Figure", |row| row.0)
        .column("Measurements", |row| row.1.rows)
        .column("Mean error", |row| Unit::Percent.of(row.1.error))
        .column("Low", |row| Unit::Number.of(row.1.low))
        .column("High", |row| Unit::Number.of(row.1.high));
    Answer {
        headline: format!(
            "On a GPU that the fit never saw, TPOT is off by {:.0}% on average, throughput by {:.0}%, and TTFT under load by {:.0}%.",
            bands.tpot.error, bands.throughput.error, bands.ttft.error
        ),
        blocks: vec![errors.csv("errors").block(), Block::Text(TRADEMARK.into()), constants(), devices()],
        ..Answer::default()
    }
}

fn constants() -> Block {
    let rows = Constant::ALL.iter().map(|own| (*own, own.definition()));
    table(
        "Constants",
        "The two sets that the form offers, as `cargo run --release --example fit` gives them. Where one is fitted to serving only, the MLPerf set keeps its starting value.",
        rows,
    )
    .column("Constant", |row| Cell::name(row.1.key))
    .column("Serving runs", |row| Unit::Number.of(Preset::Serving.constants()[row.0]))
    .column("MLPerf", |row| {
        (row.1.source != Source::Video).then(|| Unit::Number.of(Preset::Tuned.constants()[row.0]))
    })
    .column("Allowed", |row| format!("{} to {}", row.1.least, row.1.most))
    .column("Fitted to", |row| match row.1.source {
        Source::Both => "each its own",
        Source::Latency => "serving only",
        Source::Mlperf => "MLPerf",
        Source::Video => "MLPerf video",
        Source::Assumed => "nothing",
    })
    .column("Meaning", |row| Cell::Prose(row.1.meaning.into()))
    .csv("constants")
    .block()
}

fn devices() -> Block {
    table(
        "Data sheets and prices",
        "Rates are dense, and links are counted one way. Ascend's figures are a simulator's.",
        Device::all(),
    )
    .column("GPU", |own| &*own.name)
    .column("BF16 TFLOPS", |own| Unit::Count.of(own.bf16_tflops))
    .column("FP8 TFLOPS", |own| Unit::Count.of(own.fp8_tflops))
    .column("FP4 TFLOPS", |own| Unit::Count.of(own.fp4_tflops))
    .column("Memory", |own| Unit::Memory.of(own.memory().0))
    .column("Bandwidth", |own| Unit::BytesPerSecond.of(own.bandwidth().0))
    .column("Link", |own| Unit::BytesPerSecond.of(own.link(own.link_domain).0))
    .column("Watts", |own| Unit::Count.of(own.watts))
    .column("Per hour", |own| Unit::Dollars.of(own.usd_per_hour()))
    .column("Price as of", |own| own.price.as_ref().map(|price| format!("{}, {}", price.date, price.basis)))
    .csv("devices")
    .block()
}
