use serde_json::Value;

use super::{HTML, JSON, MARKDOWN, finding};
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
fn names_stay_text_in_the_page_and_in_a_picture() {
    let hostile = "\"><script>x</script><img src=//a onerror=y>&lt;\u{1}";
    let export = Export::new();
    for start in (0..12).map(|step| step * 10_000) {
        export.range(start..start + 10, "step[DECODE bs=4]").launch(start + 1, start + 5..start + 5_000, hostile);
        export.range(start + 4_000..start + 9_990, hostile);
    }
    let report = report_of(Input::from_bytes("<script>.sqlite", export.bytes()));
    let page = Bundle::of(&report).file(HTML).unwrap().to_owned();
    assert!(page.contains("default-src 'none'") && page.contains("<figure><svg"));
    for text in [page, finding::picture(&report, 0, false).unwrap()] {
        assert!(text.contains("&quot;&gt;&lt;script&gt;x"));
        for forbidden in ["<script", "<img", "<link", "<a ", "href=", "url(", "@import", "\u{1}"] {
            assert!(!text.contains(forbidden), "{forbidden}");
        }
    }
}

#[test]
fn one_finding_can_be_sent_by_itself_and_redacted() {
    let report = simulate(&Simulation::sample());
    let index = report
        .findings
        .iter()
        .position(|found| found.evidence.iter().any(|line| line.contains("process_outputs")))
        .unwrap();
    for write in [finding::markdown, finding::picture] {
        let [plain, hidden] = [false, true].map(|redact| write(&report, index, redact).unwrap());
        assert!(plain.contains("process_outputs") && plain.contains("What to change") && !plain.contains("redacted"));
        assert!(hidden.contains("range_") && hidden.contains("redacted"));
        assert!(["process_outputs", "execute_context", "synthetic-sample"].iter().all(|name| !hidden.contains(name)));
        assert!(write(&report, report.findings.len(), false).is_err());
    }
    assert!(finding::picture(&report, index, false).unwrap().contains("Idle, as the host is late"));
}

#[test]
fn report_md_says_what_it_cut_and_that_it_is_redacted() {
    let run = Simulation { steps: 40, launch_us: vec![4.0], ..Simulation::default() };
    let bundle = bundle(run.input().unwrap(), &Options { redact: true, ..Options::default() });
    let text = bundle.file(MARKDOWN).unwrap();
    assert!(text.starts_with("# Stallscope report") && text.contains("This report is redacted"));
    assert!(text.contains("The first 12 of 40 rows."));
}

#[test]
fn the_phases_of_a_map_and_the_units_of_our_columns_are_in_the_tables() {
    let export = Export::new();
    export.range(0..5, "lookup").launch(1, 10..90, GEMM);
    let bundle = bundle(export.input(), &Options { phase_map: r#"{"mine": "lookup"}"#.into(), ..Options::default() });
    assert!(bundle.file("tables/phase_split.csv").unwrap().ends_with("\r\nmine,0.08,100.0\r\n"));
    assert!(
        bundle.file("tables/phase_map.csv").unwrap().starts_with("phase,host_time_ns,gpu_time_ns\r\nmine,5000,80000")
    );
    let units = bundle.file("tables/units.csv").unwrap();
    assert!(units.contains("gpus.csv,compute,ns\r\n") && units.contains("gpus.csv,busy_share,percent\r\n"));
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

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..crate::testing::seeded(24) })]

    /// Every text of an export gets the secret, behind something that makes it look like a name which may stay. GPU
    /// models, counters and versions are the vendor's words, and docs/privacy.md says that they do stay.
    #[test]
    fn no_text_of_an_export_survives_redaction(disguise in disguises(), secret in "zq[A-Za-z]{4}") {
        let simulation = Simulation { steps: 4, ..Simulation::default() };
        let export = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&export, bytes_of(&simulation.input().unwrap())).unwrap();
        let database = rusqlite::Connection::open(&export).unwrap();
        let all_columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c";
        let mut columns = database.prepare(all_columns).unwrap();
        let columns: Vec<(String, String)> =
            columns.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).unwrap().map(Result::unwrap).collect();
        let planted = format!("{disguise}{secret}");
        let is_vendors = |table: &str| table.starts_with("TARGET_INFO_GPU") || table == "META_DATA_EXPORT";
        for (table, column) in columns.iter().filter(|(table, _)| !is_vendors(table)) {
            let sql = format!(r#"UPDATE {table} SET "{column}" = ? || rowid WHERE typeof("{column}") = 'text'"#);
            database.execute(&sql, [&planted]).unwrap();
        }
        let export = Input::from_bytes(&format!("{planted}.sqlite"), std::fs::read(&export).unwrap());
        assert_hidden(&[export, Input::from_bytes(&planted, b"a stray file".to_vec())]);
    }

    #[test]
    fn no_text_of_a_pytorch_trace_survives_redaction(disguise in disguises(), secret in "zq[A-Za-z]{4}") {
        let planted = format!("{disguise}{secret}");
        let keys = ["Collective name", "Process Group Name", "Process Group Description", "dtype", "Call stack"];
        let mut args = keys.map(|key| format!(r#""{key}": "{planted}""#)).join(", ");
        args += &format!(r#", "Input Dims": [[8, 8], [8, 8]], "Input type": ["{planted}", "float"]"#);
        let mut events = Vec::new();
        for start in (1..9).map(|step| step * 5000) {
            for category in ["user_annotation", "python_function", "cpu_op", "overhead"] {
                events.push(torch::event(category, &planted, start, 4000, &args));
            }
            events.push(torch::event("python_function", &format!("nn.Module: {planted}_0"), start + 1, 900, ""));
            events.push(torch::event("cuda_runtime", &planted, start + 1000, 2000, ""));
            events.push(torch::event("gpu_memcpy", &planted, start + 900, 50, r#""device": 0, "stream": 7"#));
            events.push(torch::launch_with(&planted, start + 10, 600, &format!(", {args}")));
            events.push(torch::launch_with(&format!("nccl{planted}"), start + 700, 100, &format!(", {args}")));
        }
        let header = ["host_name", "traceName", "trace_id"].map(|key| format!(r#""{key}": "{planted}x""#)).join(", ");
        let trace = format!("{{{header}, {}", &torch::trace(events)[1..]);
        assert_hidden(&[Input::from_bytes(&planted, trace.into_bytes())]);
    }
}

fn disguises() -> impl proptest::strategy::Strategy<Value = &'static str> {
    proptest::sample::select(vec!["", "Memcpy ", "cudaMemcpy", "hipLaunch", "--", "nsys ", "VLLM_", "a` ", "decode "])
}

fn assert_hidden(inputs: &[Input]) {
    let run = Run::open(inputs).unwrap();
    assert!(everything(&run.bundle(&Options::default(), &[]).unwrap()).contains(MARKER));
    for (path, text) in run.bundle(&Options { redact: true, ..Options::default() }, &[&run]).unwrap().files() {
        assert_eq!(text.lines().find(|line| line.contains(MARKER)), None, "{path}");
    }
}
