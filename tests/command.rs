//! The `stallscope` command, as a nightly job calls it.
#![cfg(test)]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::{TempDir, tempdir};

/// Decode steps of about `period_us`, each off by up to 4%.
fn write_trace(path: &Path, steps: usize, period_us: f64, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut events = Vec::new();
    let mut start = 1000.0;
    for id in 0..steps {
        let length = period_us * (0.96 + 0.08 * random.f64());
        let event = |category: &str, name: &str, start: f64, length: f64| {
            let args = json!({ "correlation": id, "device": 0, "stream": 7 });
            json!({ "ph": "X", "cat": category, "name": name, "pid": 9, "tid": 9, "ts": start, "dur": length, "args": args })
        };
        events.push(event("user_annotation", "step[DECODE bs=4]", start - 20.0, 15.0));
        events.push(event("cuda_runtime", "cudaLaunchKernel", start - 15.0, 5.0));
        events.push(event("kernel", "private_gemm", start, length - 2.0));
        start += length;
    }
    fs::write(path, json!({ "traceEvents": events }).to_string()).unwrap();
}

struct Finished {
    code: i32,
    stdout: String,
    stderr: String,
}

fn stallscope(folder: &TempDir, arguments: &str) -> Finished {
    let program = env!("CARGO_BIN_EXE_stallscope");
    let output = Command::new(program).current_dir(folder).args(arguments.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn gate(steps: usize, period_us: f64, seed: u64) -> Finished {
    let folder = tempdir().unwrap();
    write_trace(&folder.path().join("before.json"), steps, 10_000.0, seed);
    write_trace(&folder.path().join("after.json"), steps, period_us, seed + 100);
    stallscope(&folder, "after.json -o out --baseline before.json --fail-if-slower 3 --phase decode")
}

#[test]
fn a_slowdown_just_past_the_limit_fails_and_equal_runs_pass() {
    for seed in 0..5 {
        let slower = gate(400, 10_350.0, seed);
        assert!(slower.code == 1 && slower.stdout.contains("The gate fails. Decode"), "{}", slower.stdout);
        assert_eq!(gate(400, 10_000.0, seed).code, 0);
    }
    assert_eq!(gate(400, 10_200.0, 0).code, 0);
    assert_eq!(gate(400, 5_000.0, 0).code, 0);
}

#[test]
fn too_few_steps_cannot_tell_and_say_how_many_would() {
    let finished = gate(4, 10_200.0, 0);
    assert_eq!(finished.code, 3, "{}", finished.stdout);
    assert!(finished.stdout.contains("It would need about") && finished.stdout.contains("and has 3."));
}

#[test]
fn it_writes_the_bundle_and_takes_its_own_folder_as_a_baseline() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("traces")).unwrap();
    write_trace(&folder.path().join("traces/run.json"), 30, 10_000.0, 1);
    let first = stallscope(&folder, "traces -o out/first --redact --all");
    let read = |name: &str| fs::read_to_string(folder.path().join("out/first").join(name)).unwrap();
    let report: serde_json::Value = serde_json::from_str(&read("report.json")).unwrap();
    assert_eq!((first.code, first.stdout.lines().next()), (0, report["summary"].as_str()));
    // Standard error is no terminal here, so it has no bar.
    assert_eq!(first.stderr.lines().count(), 1);
    for text in [first.stdout, read("report.html"), read("report.md"), read("tables/kernels.csv")] {
        assert!(!text.contains("private_gemm"));
    }
    let second = stallscope(&folder, "traces -o out/second --redact --all --baseline out/first --fail-if-slower 1");
    assert!(second.code == 0 && second.stdout.contains("\nSame. "), "{}", second.stdout);
}

#[test]
fn bad_input_exits_with_2_and_says_why() {
    let folder = tempdir().unwrap();
    write_trace(&folder.path().join("run.json"), 5, 10_000.0, 1);
    fs::write(folder.path().join("notes.txt"), "hello").unwrap();
    fs::create_dir(folder.path().join("empty")).unwrap();
    let cases = [
        ("", "Usage"),
        ("run.json", "--output"),
        ("missing.json -o out", "missing.json"),
        ("notes.txt -o out", "not a trace"),
        ("empty -o out", "holds no trace"),
        ("run.json -o out --baseline empty", "holds no trace"),
        ("run.json -o notes.txt", "notes.txt"),
        ("run.json -o out --fail-if-slower 3", "--baseline"),
        ("run.json -o out --baseline run.json --fail-if-slower NaN", "percentage"),
        ("run.json -o out --baseline run.json --fail-if-slower 3 --phase warm", "decode"),
    ];
    for (arguments, words) in cases {
        let finished = stallscope(&folder, arguments);
        assert!(finished.code == 2 && finished.stderr.contains(words), "{arguments}: {}", finished.stderr);
    }
    assert!(!folder.path().join("out").exists());
    let help = stallscope(&folder, "--help");
    assert!(help.code == 0 && help.stdout.contains("Exit codes"));
}
