//! Holds the product against real captures whose true cause and true step time were measured.
//!
//!     cargo test --test lab -- --nocapture
//!
//! prints the figures that docs/replay.md gives.
#![cfg(test)]

mod common;

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;
use stallscope::Options;

const HOST_OR_COPY: [&str; 11] = [
    "launch-bound",
    "host-gap",
    "blocking-sync",
    "exposed-copy",
    "graph-miss",
    "compilation",
    "allocator",
    "garbage-collection",
    "gil-contention",
    "launch-blocking",
    "underloaded",
];
/// A trace does not show how fast the better kernel would be, so these findings are held to their ranges.
const KERNEL_FLAWS: [&str; 4] = ["slow-kernel", "unfused-attention", "sampler", "growing-cache"];

#[derive(Deserialize)]
struct Truth {
    file: String,
    unprofiled_ms: Option<f64>,
    fixed_ms: Option<f64>,
    first: Option<String>,
    names: Option<String>,
    calm: Option<u8>,
}

struct Capture {
    truth: Truth,
    report: Value,
}

static CAPTURES: LazyLock<Vec<Capture>> = LazyLock::new(|| {
    let table = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .quoting(false)
        .from_path(common::shared_path("traces/lab/cases.tsv"));
    let analyse = |truth: Truth| {
        let run = common::open(&common::shared_path("traces/lab").join(&truth.file));
        let bundle = run.bundle(&Options::default(), &[]).unwrap();
        assert!(bundle.files().all(|(_, text)| !text.contains("canary-")), "{}", truth.file);
        Capture { report: common::json(&bundle), truth }
    };
    table.unwrap().into_deserialize().map(|truth| analyse(truth.unwrap())).collect()
});

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn with_a_cause() -> impl Iterator<Item = &'static Capture> {
    CAPTURES.iter().filter(|capture| capture.truth.first.is_some())
}

fn report_of(file: &str) -> &'static Value {
    &CAPTURES.iter().find(|capture| capture.truth.file.starts_with(file)).unwrap().report
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn the_unprofiled_step_is_near_the_measured_one() {
    for (group, prefix, most_error) in [("All", "", 0.07), ("vLLM", "vllm", 0.12)] {
        let mut recorded_errors = Vec::new();
        let mut errors = Vec::new();
        let mut in_range = 0;
        let mut widest = 1f64;
        for Capture { truth, report } in CAPTURES.iter().filter(|capture| capture.truth.file.starts_with(prefix)) {
            let replay = &report["metrics"]["replay"];
            let range = number(&replay["step_ms"]["low"])..=number(&replay["step_ms"]["high"]);
            widest = widest.max(range.end() / range.start());
            if let Some(measured) = truth.unprofiled_ms {
                recorded_errors.push((number(&replay["recorded_step_ms"]) / measured - 1.0).abs());
                errors.push((number(&replay["step_ms"]["likely"]) / measured - 1.0).abs());
                in_range += usize::from(range.contains(&measured));
            }
        }
        println!(
            "{group}: {} captures, recorded {:.1}% off, replayed {:.1}% off (worst {:.1}%), \
             {in_range} in range, widest {widest:.2}",
            errors.len(),
            100.0 * mean(&recorded_errors),
            100.0 * mean(&errors),
            100.0 * errors.iter().copied().fold(0.0, f64::max)
        );
        assert!(mean(&errors) <= most_error && widest <= 1.6 && in_range * 5 >= errors.len() * 4);
    }
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_calm_run_has_no_high_finding_about_its_host_or_its_copies() {
    for Capture { truth, report } in CAPTURES.iter().filter(|capture| capture.truth.calm.is_some()) {
        for finding in common::rows(&report["findings"]).filter(|finding| finding["severity"] == "high") {
            assert!(HOST_OR_COPY.iter().all(|id| finding["id"] != *id), "{}: {finding}", truth.file);
        }
    }
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn the_true_cause_comes_first_and_is_the_headline() {
    for Capture { truth, report } in with_a_cause() {
        let first = &report["findings"][0];
        assert!(truth.first.as_ref().unwrap().split('/').any(|id| first["id"] == id), "{}: {first}", truth.file);
        assert!(report["summary"].as_str().unwrap().contains(first["title"].as_str().unwrap()), "{}", truth.file);
        let names = truth.names.as_deref().unwrap_or_default().to_lowercase();
        assert!(first.to_string().to_lowercase().contains(&names), "{}: {first}", truth.file);
    }
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn the_first_finding_predicts_the_step_after_its_fix() {
    for Capture { truth, report } in with_a_cause() {
        let Some(measured) = truth.fixed_ms else { continue };
        let first = &report["findings"][0];
        let [low, likely, high] = ["low", "likely", "high"].map(|bound| number(&first["step_after_ms"][bound]));
        println!("{}: predicted {likely:.2} ms ({low:.2} to {high:.2}), measured {measured} ms", truth.file);
        if KERNEL_FLAWS.iter().any(|id| first["id"] == *id) {
            assert!((low..=high).contains(&measured) && high <= 2.0 * low, "{}", truth.file);
        } else {
            assert!((likely / measured - 1.0).abs() <= 0.2, "{}", truth.file);
        }
    }
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn sound_kernels_are_not_called_flawed() {
    for Capture { truth, report } in CAPTURES.iter() {
        for id in KERNEL_FLAWS.into_iter().filter(|id| truth.first.as_deref() != Some(id)) {
            assert!(common::rows(&report["findings"]).all(|finding| finding["id"] != id), "{}: {id}", truth.file);
        }
    }
}

// gate_up has 4,096 × 24,576 weights of two bytes. Its kernel's 1,800 runs take 49.2 µs on average.
#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_plain_capture_of_vllm_shows_its_layers_with_their_rates() {
    let layers = &report_of("vllm_8b_c1.")["metrics"]["layers"];
    assert_eq!(layers["count"], 36);
    let row = |role: &str| common::rows(&layers["rows"]).find(|row| row["role"] == role).unwrap();
    for role in ["qkv", "attention", "output", "gate_up", "down"] {
        assert_eq!(row(role)["runs_per_step"], 36.0, "{role}");
    }
    assert_eq!((number(&row("gate_up")["time_ns"]) / 100.0).round(), 492.0);
    assert_eq!((number(&row("gate_up")["tb_per_s"]) * 10.0).round(), 41.0);
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn every_real_trace_with_steps_is_replayed_within_two_percent() {
    let folders = ["nsight", "torch", "field"].map(|folder| common::shared_path("traces").join(folder));
    let mut reports = Vec::new();
    for path in folders.iter().flat_map(|folder| common::entries(folder)) {
        let inputs: Vec<_> =
            common::entries(&path).iter().map(|path| stallscope::Input::from_path(path).unwrap()).collect();
        // A trace of an unknown device is refused, and has no steps.
        if let Ok(run) = stallscope::Run::open(&inputs) {
            reports.push(common::json(&run.bundle(&Options::default(), &[]).unwrap()));
        }
    }
    let all = reports.iter().chain(CAPTURES.iter().map(|capture| &capture.report));
    let with_steps: Vec<_> = all.filter(|report| report["metrics"]["steps"]["present"] == true).collect();
    let mut worst = 0f64;
    for report in &with_steps {
        let replay = &report["metrics"]["replay"];
        assert_eq!(replay["present"], true, "{}: {replay}", report["trace"]["path"]);
        worst = worst.max(number(&replay["error_pct"]));
    }
    println!("{} traces with steps, worst error {worst:.3}%", with_steps.len());
    assert!(with_steps.len() > CAPTURES.len() && worst <= 2.0);
}
