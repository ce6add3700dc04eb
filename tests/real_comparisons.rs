//! Comparisons of real captures, against SQL on the files.
#![cfg(test)]

mod common;

use std::path::{Path, PathBuf};

use common::{entries, json, open, rows, run_tool, shared_path};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use stallscope::{Options, Run};

fn export(name: &str) -> PathBuf {
    shared_path(&format!("traces/nsight/{name}.sqlite"))
}

fn comparison(before: &Run, after: &Run) -> Value {
    json(&after.bundle(&Options::default(), &[before]).unwrap())["comparison"].take()
}

fn number(file: &Path, sql: &str) -> f64 {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(format!("file:{}?immutable=1", file.display()), flags).unwrap();
    connection.query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn graphs_beat_eager_by_what_sql_says_and_no_category_gets_the_credit() {
    let before = export("cs336_2.7b_eager");
    let after = export("cs336_2.7b_graphs");
    // The eager run is four passes of equally many kernels, and the first is cold.
    let eager = "SELECT (max(start) - min(start)) / 2.0 FROM
        (SELECT start, row_number() OVER (ORDER BY start) AS n, count(*) OVER () / 4 AS each
            FROM CUPTI_ACTIVITY_KIND_KERNEL)
        WHERE n % each = 1 AND n > 1";
    let replays = "SELECT (max(start) - min(start)) / (count(*) - 1.0) FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
    let comparison = comparison(&open(&before), &open(&after));
    assert_eq!(comparison["verdict"], "faster");
    for (side, expected) in [("before_ns", number(&before, eager)), ("after_ns", number(&after, replays))] {
        let step: f64 = rows(&comparison["parts"]).map(|part| part[side].as_f64().unwrap()).sum();
        assert!((step / expected - 1.0).abs() < 1e-4, "{step} against {expected}");
    }
    assert!(rows(&comparison["parts"]).map(|part| &part["part"]).eq(["compute", "idle"]));
    assert!(rows(&comparison["findings"]).all(|finding| finding["id"] != "hot-kernel"));
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn captures_shorter_than_a_step_compare_kernel_by_kernel_as_sql_does() {
    let before = export("fastvideo_2gpu_nccl_before");
    let after = export("fastvideo_2gpu_nccl_after");
    let comparison = comparison(&open(&before), &open(&after));
    assert_eq!(comparison["verdict"], "inconclusive");
    assert!(rows(&comparison["kernels"]).count() >= 5);
    for kernel in rows(&comparison["kernels"]).take(5) {
        for (side, file) in [("before", &before), ("after", &after)] {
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
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_trace_against_itself_is_the_same_unless_it_has_too_few_steps() {
    let expected = [
        ("cs336_2.7b_eager", "same"),
        ("cs336_2.7b_graphs", "same"),
        ("nersc_ddp_nccl_2021", "same"),
        ("mamba2.8b_generate_graphs", "same"),
        // This capture is shorter than one step.
        ("fastvideo_2gpu_nccl_before", "inconclusive"),
    ];
    for (name, verdict) in expected {
        let run = open(&export(name));
        let comparison = comparison(&run, &run);
        assert_eq!(comparison["verdict"], verdict, "{name}: {}", comparison["summary"]);
    }
}

/// The joints between the tiles add slow steps, and those count. So the mean may move, but only with that explanation.
#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_trace_against_its_tiled_copy_differs_only_in_the_joints() {
    let folder = tempfile::tempdir().unwrap();
    for (name, megabytes) in [
        ("cs336_2.7b_eager", "9"),
        ("cs336_2.7b_graphs", "0.6"),
        ("nersc_ddp_nccl_2021", "12"),
        ("fastvideo_2gpu_nccl_before", "9"),
        ("mamba2.8b_generate_graphs", "20"),
    ] {
        let tiled = folder.path().join(name);
        run_tool("tile_trace.py", &[export(name).into(), tiled.clone().into(), megabytes.into()]);
        let once = open(&export(name));
        let repeated = open(&tiled);
        for comparison in [comparison(&once, &repeated), comparison(&repeated, &once)] {
            let verdict = comparison["verdict"].as_str().unwrap();
            let summary = comparison["summary"].as_str().unwrap();
            let blames_the_joints = summary.contains("Only some") && summary.contains("The median stays");
            assert!(["same", "inconclusive"].contains(&verdict) || blames_the_joints, "{name}: {summary}");
        }
    }
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn each_fix_in_the_lab_is_faster_than_its_fault() {
    let mut pairs = 0;
    for fault in entries(&shared_path("traces/lab")) {
        let Some(stem) = fault.to_str().unwrap().strip_suffix("_fault.sqlite.gz") else { continue };
        let comparison = comparison(&open(&fault), &open(format!("{stem}_fixed.sqlite.gz").as_ref()));
        let summary = comparison["summary"].as_str().unwrap();
        // Three pauses against none could be luck.
        let names_pauses = stem.ends_with("collector") && summary.contains("3 of 29 are slow in the baseline");
        let allowed = if names_pauses { &["faster", "inconclusive"][..] } else { &["faster"] };
        assert!(allowed.contains(&comparison["verdict"].as_str().unwrap()), "{stem}: {summary}");
        pairs += 1;
    }
    assert!(pairs >= 10);
}
