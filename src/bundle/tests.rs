use serde_json::Value;

use super::{JSON, MARKDOWN};
use crate::pages::original_tables::{CSV_TABLES, MARKDOWN_TABLES, MetricKey, RooflineKey};
use crate::sample::Simulation;
use crate::testing::{Export, GEMM, bytes_of, column, file, report_of, simulate, torch};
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
    let run = Run::open(&[Simulation::sample().input().unwrap()]).unwrap();
    let baseline = Run::open(&[Simulation::default().input().unwrap()]).unwrap();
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
fn every_key_of_the_original_tables_is_written() {
    let metrics = simulate(&Simulation::sample()).to_json()["metrics"].take();
    // The simulator has no counters of operations.
    for table in CSV_TABLES.iter().chain(MARKDOWN_TABLES).filter(|table| table.name != RooflineKey::TABLE.name) {
        let row = table.rows(&metrics).first().unwrap_or(table.value(&metrics));
        for key in table.keys {
            assert!(row.get(key).is_some(), "{}: {key}", table.name);
        }
    }
}

#[test]
fn report_json_is_ascii_and_keeps_every_name() {
    let bundle = bundle(Export::new().launch(1, 10..90, "größe_🚀").input(), &Options::default());
    let text = bundle.file(JSON).unwrap();
    assert!(text.is_ascii());
    let json: Value = serde_json::from_str(text).unwrap();
    assert_eq!(json["metrics"]["top_kernels"]["kernels"][0]["kernel_name"], "größe_🚀");
}

#[test]
fn nothing_personal_reaches_the_bundle() {
    let export = Export::new();
    export.range(0..5, "load /home/canary/w.bin on canarybox").launch(1, 10..90, GEMM).sql(
        "INSERT INTO StringIds (value) VALUES ('TOKEN=canary'), ('stdout: canary');
        CREATE TABLE META_DATA_CAPTURE (name, value);
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ARGUMENT_0', '--key=canary');
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', 'A=canary');
        CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value);
        INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('Hostname', 'canarybox');
        CREATE TABLE DIAGNOSTIC_EVENT (severity, text);
        INSERT INTO DIAGNOSTIC_EVENT VALUES (2, 'Loaded /opt/canary/a.so')",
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
        super::redacted(&report_of(input)).unwrap().to_json()["metrics"]["top_kernels"]["kernels"][0]["kernel_name"]
            .take()
    };
    let name = redacted(file(torch::steady(3)));
    assert!(name.as_str().unwrap().starts_with("kernel_"));
    assert_eq!(redacted(Export::new().launch(0, 5..6, "other").launch(1, 10..90, GEMM).input()), name);
}

/// Begins every planted name. No word of ours and no hash holds it.
const MARKER: &str = "zq";

/// Checks that each marker reaches the plain bundle, and that none reaches the redacted one, not even by way of a saved
/// report or a baseline.
fn assert_only_placeholders_survive(input: Input, markers: &[&str]) {
    let plain = Options { phase_map: r#"{"zqphase": "zqrange"}"#.into(), ..Options::default() };
    let redact = Options { redact: true, ..plain.clone() };
    let run = Run::open(&[input]).unwrap();
    let shown = run.bundle(&plain, &[&run]).unwrap();
    let shown_text = everything(&shown);
    for marker in markers {
        assert!(shown_text.contains(marker), "{marker} was not planted");
    }
    for hidden in [run.bundle(&redact, &[&run]).unwrap(), bundle(file(shown.file(JSON).unwrap()), &redact)] {
        for (path, text) in hidden.files() {
            let leak = text.lines().find(|line| line.to_lowercase().contains(MARKER));
            assert_eq!(leak, None, "{path}");
        }
    }
}

#[test]
fn nothing_but_placeholders_survives_from_a_pytorch_trace() {
    let mut events = Vec::new();
    for step in 0..12 {
        let start = 1000 + 5000 * step;
        events.extend([
            torch::event("user_annotation", "zqrange_step", start, 4900, ""),
            torch::event("python_function", "zqpackage/zqmodel.py(12): zqframe", start + 1, 900, ""),
            torch::event("cpu_op", "zqspace::zqoperator", start + 2, 800, ""),
            torch::launch("void zqnamespace::zqgemm_kernel<zqtype>(zqargument)", start + 10, 600),
            torch::launch("ncclDevKernel_AllReduce_zqcollective", start + 700, 200),
            torch::event("user_annotation", "zqrange_pause", start + 1000, 3800, ""),
        ]);
        events.extend((0..8).map(|index| torch::launch("zqtiny_elementwise_kernel", start + 620 + 8 * index, 2)));
    }
    let input = Input::from_bytes("zqfile.json", torch::trace(events).into_bytes());
    let in_kernels = ["zqnamespace", "zqgemm", "zqtype", "zqargument", "zqcollective", "zqtiny"];
    let on_the_host = ["zqrange_step", "zqrange_pause", "zqmodel", "zqframe", "zqoperator", "zqfile", "zqphase"];
    assert_only_placeholders_survive(input, &[&in_kernels[..], &on_the_host].concat());
}

#[test]
fn nothing_but_placeholders_survives_from_an_nsight_export() {
    let export = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&export, bytes_of(&Simulation::sample().input().unwrap())).unwrap();
    let plant = "
        UPDATE StringIds SET value = value || '<zqkernel' || id || '>' WHERE value NOT LIKE 'cu%';
        UPDATE NVTX_EVENTS SET text = text || ' zqrange';
        CREATE TABLE IF NOT EXISTS DIAGNOSTIC_EVENT (severity, text);
        INSERT INTO DIAGNOSTIC_EVENT (severity, text) VALUES (2, 'zqdiagnostic');
        CREATE TABLE zqtable (zqcolumn);";
    rusqlite::Connection::open(&export).unwrap().execute_batch(plant).unwrap();
    let input = Input::from_bytes("zqfile.sqlite", std::fs::read(&export).unwrap());
    let markers = ["zqkernel", "zqrange", "zqphase", "zqdiagnostic", "zqtable", "zqcolumn", "zqfile"];
    assert_only_placeholders_survive(input, &markers);
}
