use serde_json::Value;

use super::{JSON, MARKDOWN};
use crate::sample::Simulation;
use crate::testing::*;
use crate::view::markdown;
use crate::{Bundle, Input, Options, Run};

fn bundle(input: Input, options: &Options) -> Bundle {
    Run::open(&[input]).unwrap().bundle(options, &[]).unwrap()
}

fn everything(bundle: &Bundle) -> String {
    bundle.files().map(|(_, text)| text).collect()
}

#[test]
fn a_saved_report_exports_the_same_files() {
    let [run, baseline] =
        [Simulation::sample(), Simulation::default()].map(|scenario| Run::open(&[scenario.input().unwrap()]).unwrap());
    let options = Options { kernel_limit: Some(5), phase_map: r#"{"out": "outputs"}"#.into(), ..Options::default() };
    let first = run.bundle(&options, &[&baseline]).unwrap();
    let second = bundle(file(first.file(JSON).unwrap()), &Options::default());
    assert!(first.file("tables/comparison_parts.csv").is_some());
    assert!(first.files().eq(second.files()));
}

#[test]
fn names_stay_text_in_markdown_and_spreadsheets() {
    let export = Export::new();
    export.range(0..5, "@SUM(1)|x\n# y").launch(1, 10..90, "=1+1<img src=x>|[a](http://b)`");
    let bundle = bundle(export.input(), &Options::default());
    for (path, text) in bundle.files().filter(|(path, _)| path.ends_with(".csv")) {
        // The reader refuses rows of unequal length.
        for record in csv::Reader::from_reader(text.as_bytes()).records() {
            assert!(record.unwrap().iter().all(|field| !field.starts_with(['=', '@'])), "{path}");
        }
    }
    assert!(bundle.file("tables/kernels.csv").unwrap().contains("'=1+1<img"));
    let text = bundle.file(MARKDOWN).unwrap();
    assert!(!text.contains("<img") && !text.contains("\n# y") && !text.contains(")|x"));
    assert!(markdown::to_html(text).contains("@SUM(1)|x # y"));
}

#[test]
fn an_empty_table_keeps_its_header() {
    let bundle = bundle(file(torch::steady(1)), &Options::default());
    assert_eq!(
        bundle.file("tables/nccl_by_pid.csv"),
        Some("pid,total_nccl_time_ms,nccl_event_count,max_duration_ms,top_nccl_op\r\n")
    );
}

#[test]
fn nothing_personal_reaches_the_bundle() {
    let export = Export::new();
    export.range(0..5, "load /home/canary/w.bin on canarybox").launch(1, 10..90, GEMM).sql(
        "INSERT INTO StringIds (value) VALUES ('TOKEN=canary'), ('stdout: canary');
        CREATE TABLE META_DATA_CAPTURE (name, value);
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ARGUMENT_0', '--key=canary'), ('PROCESS_0:ENVIRONMENT_VARIABLE', 'A=canary');
        CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value); INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('Hostname', 'canarybox');
        CREATE TABLE DIAGNOSTIC_EVENT (severity, text); INSERT INTO DIAGNOSTIC_EVENT VALUES (2, 'Loaded /opt/canary/a.so')",
    );
    let text = everything(&bundle(Input::from_bytes("/home/canary/run.sqlite", export.bytes()), &Options::default()));
    assert!(text.contains("w.bin") && !text.contains("canary"));
}

#[test]
fn redaction_hides_every_name_and_changes_no_number() {
    let redact = Options { redact: true, phase_map: r#"{"secret_phase": "outputs"}"#.into(), ..Options::default() };
    let input = Input { name: "secret.sqlite".into(), ..Simulation::sample().input().unwrap() };
    let run = Run::open(&[input]).unwrap();
    let [plain, hidden] = [&Options::default(), &redact].map(|options| run.bundle(options, &[&run]).unwrap());
    for name in ["secret", "nvjet", "rms_norm", "process_outputs", "execute_context", "flashinfer::", "BatchDecode"] {
        assert!(everything(&plain).contains(name) && !everything(&hidden).contains(name), "{name}");
    }
    let [plain, hidden] =
        [plain, hidden].map(|bundle| serde_json::from_str::<Value>(bundle.file(JSON).unwrap()).unwrap());
    assert_eq!(plain["metrics"]["gpus"], hidden["metrics"]["gpus"]);
    assert_eq!(column(&plain["findings"], "impact_ms"), column(&hidden["findings"], "impact_ms"));
}

#[test]
fn a_placeholder_is_the_same_in_every_report() {
    let redacted = |input| {
        report_of(input).redacted().unwrap().to_json()["metrics"]["top_kernels"]["kernels"][0]["kernel_name"].take()
    };
    let name = redacted(file(torch::steady(3)));
    assert!(name.as_str().unwrap().starts_with("kernel_"));
    assert_eq!(redacted(Export::new().launch(0, 5..6, "other").launch(1, 10..90, GEMM).input()), name);
}
