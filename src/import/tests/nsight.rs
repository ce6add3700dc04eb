//! Exports that differ from the usual, or are damaged.

use super::{kernels, trace_of};
use crate::sample::Simulation;
use crate::testing::{ALL_REDUCE, Export, GEMM, bytes_of, file, metrics_of, refusal, report_of};
use crate::trace::Ns;

fn two_kernels() -> Export {
    let export = Export::new();
    export.launch(0, 10..20, GEMM).launch(2, 20..40, GEMM);
    export
}

#[test]
fn missing_and_renamed_tables_cost_only_their_own_section() {
    let export = two_kernels();
    export
        .sql("DROP TABLE NVTX_EVENTS; ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL RENAME TO CUPTI_ACTIVITY_KIND_KERNEL_V2");
    let report = report_of(export.sql("ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL_V2 DROP COLUMN streamId").input());
    assert_eq!(kernels(&report), [2]);
    assert!(report.analysis.ranges.as_result().unwrap_err().remedy.as_ref().unwrap().contains("nvtx"));
}

#[test]
fn a_header_in_wal_mode_opens() {
    let mut bytes = two_kernels().bytes();
    bytes[18..20].fill(2);
    assert_eq!(kernels(&report_of(file(bytes))), [2]);
}

#[test]
fn invalid_utf8_in_a_name_is_replaced() {
    let export = two_kernels();
    export.sql(&format!("UPDATE StringIds SET value = CAST(x'61ff62' AS TEXT) WHERE value = '{GEMM}'"));
    assert_eq!(metrics_of(export.input())["top_kernels"]["kernels"][0]["kernel_name"], "a\u{fffd}b");
}

#[test]
fn impossible_times_are_left_out_and_counted() {
    let report =
        report_of(two_kernels().launch(3, 0..0, GEMM).launch(4, std::ops::Range { start: 90, end: 80 }, GEMM).input());
    assert_eq!(kernels(&report), [2]);
    assert_eq!(report.window.span.duration(), Ns::from_us(30));
    assert!(report.warns("gave them no time: 1") && report.warns("impossible: 1"));
}

#[test]
fn a_capture_without_kernels_is_no_all_clear() {
    let export = Export::new();
    export.range(0..100, "load").call(1..9, "cudaMalloc");
    export.sql(
        "CREATE TABLE DIAGNOSTIC_EVENT (severity, text);
        INSERT INTO DIAGNOSTIC_EVENT VALUES (2, 'No CUDA events collected.')",
    );
    let report = report_of(export.input());
    assert!(report.summary.starts_with("No GPU work was recorded") && report.warns("--trace-fork-before-exec=true"));
    assert_eq!(report.analysis.capture.get().unwrap().diagnostics[0].text, "No CUDA events collected.");
    assert_eq!(report.analysis.ranges.get().unwrap().overall.rows[0].host_ns, Ns::from_us(100));
}

#[test]
fn missing_ranks_are_flagged_and_nobody_is_called_a_straggler() {
    let export = Export::new();
    export.launch(0, 10..100, ALL_REDUCE).rank(1).launch(0, 10..80, GEMM).launch(2, 80..100, ALL_REDUCE);
    export.sql(
        "CREATE TABLE META_DATA_CAPTURE (name, value);
        INSERT INTO META_DATA_CAPTURE
        VALUES ('PROCESS_0:COMMAND', 'vllm'), ('PROCESS_0:ARGUMENT_0', '--tensor-parallel-size=8')",
    );
    let report = report_of(export.input());
    assert!(report.warns("has 8 ranks") && report.warns("spawn"));
    assert!(report.to_json()["metrics"]["nccl"]["ops"][0]["straggler"].is_null());
    assert_eq!(report.finding_ids(), ["hot-kernel"]);
}

fn kernel_total(bytes: &[u8]) -> usize {
    let trace = trace_of(&[file(bytes)]);
    trace.gpus.iter().flat_map(|gpu| gpu.work.iter()).filter(|work| work.category.is_kernel()).count()
}

/// Counts, by SQLite's own map of the whole file, the kernel rows in pages that end within `length` bytes.
fn kernel_rows_within(bytes: &[u8], length: usize) -> usize {
    let mut connection = rusqlite::Connection::open_in_memory().unwrap();
    connection.deserialize_read_exact("main", bytes, bytes.len(), true).unwrap();
    let sql = "SELECT total(ncell) FROM dbstat
        WHERE name = 'CUPTI_ACTIVITY_KIND_KERNEL' AND pagetype = 'leaf' AND pageno * pgsize <= ?";
    connection.query_row(sql, [length as i64], |row| row.get::<_, f64>(0)).unwrap() as usize
}

#[test]
fn a_cut_export_keeps_exactly_the_rows_of_its_whole_pages() {
    let bytes = bytes_of(&Simulation::default().input().unwrap());
    // Two ranks run 40 steps, each of 8 layers of 12 kernels and 2 kernels more.
    assert_eq!(kernel_total(&bytes), 2 * 40 * (8 * 12 + 2));
    for tenths in 1..10 {
        let cut = &bytes[..bytes.len() * tenths / 10 + 77];
        let report = report_of(file(cut));
        assert!(report.trace.partial && report.warns("cut short"));
        assert_eq!(kernel_total(cut), kernel_rows_within(&bytes, cut.len()), "{tenths} tenths");
    }
    assert!(refusal(file(&bytes[..5000])).contains("cut short"));
}

#[test]
fn a_database_of_another_program_is_refused() {
    let mut connection = rusqlite::Connection::open_in_memory().unwrap();
    connection.execute_batch("CREATE TABLE people (name)").unwrap();
    assert!(refusal(file(connection.serialize("main").unwrap().to_vec())).contains("none of the tables"));
}

#[test]
fn a_message_size_is_read_from_a_binary_payload() {
    let export = Export::new();
    export.range(0..5, "ncclAllReduce").launch(1, 10..20, ALL_REDUCE);
    // Domain 1, schema 2, two sizes, then a field that is skipped and 4,096.
    let blob: String = [1u64, 2, 16, 48, 77, 4096]
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .map(|byte| format!("{byte:02x}"))
        .collect();
    export.sql(&format!(
        "ALTER TABLE NVTX_EVENTS ADD binaryData; UPDATE NVTX_EVENTS SET binaryData = x'{blob}';
        CREATE TABLE NVTX_PAYLOAD_SCHEMA_ENTRIES (domainId, schemaId, name, offset, type);
        INSERT INTO NVTX_PAYLOAD_SCHEMA_ENTRIES VALUES (1, 2, 'Message size [bytes]', 8, 22)"
    ));
    assert_eq!(metrics_of(export.input())["collectives"]["messages"][0]["bytes"], 4096);
}
