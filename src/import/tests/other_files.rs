//! A sound file of another kind is named for what it is, and damage is said.

use super::trace_of;
use crate::import::Input;
use crate::testing::torch::{on_device, steady};
use crate::testing::{Export, GEMM, file, refusal, report_of};

#[test]
fn a_sound_file_is_not_called_corrupt() {
    let cases = [
        ("[INFO] starting\n[INFO] ready\n", "is plain text"),
        ("[2026-01-31 10:00:00] ready\n", "is plain text"),
        ("{\"data\":[\"a\"]}\n{\"Type\":79}\n", "`nsys export --type sqlite`"),
        ("{\"level\":\"info\"}\n{\"level\":\"warn\"}\n", "a log of JSON lines"),
        (r#"{"metrics": {"accuracy": 0.9}}"#, "JSON with neither"),
        (&on_device(r#""name": "NVIDIA H200""#, []), "a PyTorch trace with no events"),
    ];
    for (text, words) in cases {
        let refusal = refusal(file(text));
        assert!(refusal.contains(words), "{refusal}");
    }
}

/// A stored zip, with two bytes changed at this offset of its entry's header and of the directory's.
fn zip_with(local_offset: usize, value: u16) -> Input {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    writer.start_file("t.json", stored).unwrap();
    std::io::Write::write_all(&mut writer, steady(3).as_bytes()).unwrap();
    let mut bytes = writer.finish().unwrap().into_inner();
    let directory = memchr::memmem::find(&bytes, b"PK\x01\x02").unwrap();
    for at in [local_offset, directory + local_offset + 2] {
        bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
    }
    file(bytes)
}

#[test]
fn a_zip_that_cannot_be_opened_says_why() {
    assert!(refusal(zip_with(8, 12)).contains("is compressed with bzip2"));
    assert!(refusal(zip_with(6, 1)).contains("is encrypted"));
}

#[test]
fn a_report_beside_its_export_needs_no_word() {
    let report = |name| Input::from_bytes(name, b"NVIDIA Tegra Profiler Report".to_vec());
    let export = Input::from_bytes("run.sqlite", Export::new().launch(0, 5..9, GEMM).bytes());
    let caveats = trace_of(&[report("run.nsys-rep"), report("other.nsys-rep"), export]).caveats;
    assert!(caveats.len() == 1 && caveats[0].contains("other.nsys-rep"), "{caveats:?}");
}

#[test]
fn zeros_inside_a_trace_mark_it_as_partial_and_zeros_after_it_do_not() {
    let whole = steady(9).into_bytes();
    let names: Vec<_> = memchr::memmem::find_iter(&whole, GEMM).collect();
    let mut holed = whole.clone();
    holed[names[2]..names[5]].fill(0);
    let report = report_of(file(holed));
    assert!(report.trace.partial && report.warns("only zeros"));
    assert!(!report_of(file([whole, vec![0; 512]].concat())).trace.partial);
}

#[test]
fn a_missing_string_table_is_named() {
    assert!(report_of(Export::new().launch(0, 5..9, GEMM).sql("DROP TABLE StringIds").input()).warns("`StringIds`"));
}

#[test]
fn a_kernel_with_no_device_is_left_out_and_counted() {
    let export = Export::new();
    export.launch(0, 5..9, GEMM).launch(2, 10..19, GEMM);
    let report = report_of(export.sql("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET deviceId = NULL WHERE rowid = 2").input());
    assert_eq!(super::kernels(&report), [1]);
    assert!(report.warns("name no device"), "{:?}", report.warnings);
}

#[test]
fn an_old_reports_numbers_are_read_whatever_their_type() {
    let device = r#"{"device_id": 2.0, "window_ms": 10, "busy_ms": "7.25", "idle_ms": "2.75"}"#;
    let report =
        report_of(file(format!(r#"{{"findings": [], "metrics": {{"gpu_idle": {{"devices": [{device}]}}}}}}"#)));
    let gpu = &report.analysis.gpus[0];
    assert_eq!((gpu.device_id, gpu.busy_ns.0), (2, 7_250_000));
}
