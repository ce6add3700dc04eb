//! Comparisons of real captures, against SQL on the files.
#![cfg(test)]

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;

use common::*;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use stallscope::Options;

fn export(shared: &Path, name: &str) -> PathBuf {
    shared.join(format!("traces/nsight/{name}.sqlite"))
}

fn comparison([before, after]: &[PathBuf; 2]) -> Value {
    json(&open(after).bundle(&Options::default(), &[&open(before)]).unwrap())["comparison"].take()
}

fn number(file: &Path, sql: &str) -> f64 {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(format!("file:{}?immutable=1", file.display()), flags).unwrap();
    connection.query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn graphs_beat_eager_by_what_sql_says_and_no_category_gets_the_credit() {
    let Some(shared) = shared() else { return };
    let files = ["cs336_2.7b_eager", "cs336_2.7b_graphs"].map(|name| export(&shared, name));
    // The eager run is four passes of equally many kernels, and the first is cold.
    let eager = "SELECT (max(start) - min(start)) / 2.0 FROM
        (SELECT start, row_number() OVER (ORDER BY start) AS n, count(*) OVER () / 4 AS each FROM CUPTI_ACTIVITY_KIND_KERNEL)
        WHERE n % each = 1 AND n > 1";
    let replays = "SELECT (max(start) - min(start)) / (count(*) - 1.0) FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
    let comparison = comparison(&files);
    assert_eq!(comparison["verdict"], "faster");
    for (side, expected) in [("before_ns", number(&files[0], eager)), ("after_ns", number(&files[1], replays))] {
        let step: f64 = rows(&comparison["parts"]).map(|part| part[side].as_f64().unwrap()).sum();
        assert!((step / expected - 1.0).abs() < 1e-4, "{step} against {expected}");
    }
    assert!(rows(&comparison["parts"]).map(|part| &part["part"]).eq(["compute", "idle"]));
    assert!(rows(&comparison["findings"]).all(|finding| finding["id"] != "hot-kernel"));
}

#[test]
fn captures_shorter_than_a_step_compare_kernel_by_kernel_as_sql_does() {
    let Some(shared) = shared() else { return };
    let files = ["fastvideo_2gpu_nccl_before", "fastvideo_2gpu_nccl_after"].map(|name| export(&shared, name));
    let comparison = comparison(&files);
    assert_eq!(comparison["verdict"], "inconclusive");
    assert!(rows(&comparison["kernels"]).count() >= 5);
    for kernel in rows(&comparison["kernels"]).take(5) {
        for (side, file) in ["before", "after"].into_iter().zip(&files) {
            let over_runs = |figure| {
                let name = kernel["kernel"].as_str().unwrap();
                let runs = "CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName";
                number(file, &format!("SELECT {figure} FROM {runs} WHERE value = '{name}'"))
            };
            assert_eq!(kernel[side]["runs"], over_runs("count(*)"), "{kernel}");
            assert!((kernel[side]["time_ns"].as_f64().unwrap() - over_runs("avg(end - start)")).abs() <= 1.0);
        }
    }
}

#[test]
fn a_trace_against_itself_or_its_tiled_copy_is_no_change() {
    let Some(shared) = shared() else { return };
    let folder = tempfile::tempdir().unwrap();
    for (name, megabytes) in [
        ("cs336_2.7b_eager", "9"),
        ("cs336_2.7b_graphs", "0.6"),
        ("nersc_ddp_nccl_2021", "12"),
        ("fastvideo_2gpu_nccl_before", "9"),
        ("mamba2.8b_generate_graphs", "20"),
    ] {
        let (source, tiled) = (export(&shared, name), folder.path().join(name));
        assert!(
            Command::new("python3")
                .arg(shared.join("tools/tile_trace.py"))
                .args([&source, &tiled])
                .arg(megabytes)
                .output()
                .unwrap()
                .status
                .success()
        );
        let (once, repeated) = (open(&source), open(&tiled));
        for (run, baseline) in [(&once, &once), (&repeated, &once), (&once, &repeated)] {
            let comparison = &json(&run.bundle(&Options::default(), &[baseline]).unwrap())["comparison"];
            assert!(
                comparison["verdict"] == "same" || comparison["verdict"] == "inconclusive",
                "{name}: {}",
                comparison["summary"]
            );
        }
    }
}
