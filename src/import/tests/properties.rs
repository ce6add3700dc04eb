//! Whatever is done to a file, opening it must not panic, and the order of its rows must not matter.

use proptest::prelude::*;
use proptest::sample::Index;

use super::containers::{gzip, tar, zip};
use crate::import::Quiet;
use crate::run::Content;
use crate::sample::Simulation;
use crate::testing::{bytes_of, file, report_of, seeded, torch};
use crate::timeline::{self, Viewport};
use crate::{Options, Run};

fn small_export() -> Vec<u8> {
    bytes_of(&Simulation { steps: 4, layers: 4, launch_us: vec![4.0, 90.0], ..Simulation::sample() }.input().unwrap())
}

/// Runs a statement on each of an export's event tables.
fn altered(bytes: &[u8], statement: impl Fn(&str) -> String) -> Vec<u8> {
    let mut connection = rusqlite::Connection::open_in_memory().unwrap();
    connection.deserialize_read_exact("main", bytes, bytes.len(), false).unwrap();
    for table in [
        "CUPTI_ACTIVITY_KIND_KERNEL",
        "CUPTI_ACTIVITY_KIND_RUNTIME",
        "CUPTI_ACTIVITY_KIND_MEMCPY",
        "NVTX_EVENTS",
        "GPU_METRICS",
    ] {
        // Not every table has every column.
        drop(connection.execute_batch(&statement(table)));
    }
    connection.serialize("main").unwrap().to_vec()
}

/// Whatever opens must also export and draw, and its budgets must add up.
fn survives(bytes: Vec<u8>) {
    let Ok(run) = Run::open(&[file(bytes)]) else { return };
    let (report, detail) = run.analyse(&Options::default(), &Quiet).unwrap();
    run.bundle(&Options::default(), &[&run]).unwrap();
    if let (Content::Trace { trace, .. }, Some(detail)) = (&run.content, &detail) {
        assert!(report.analysis.gpus.iter().all(|gpu| gpu.budget.total() == report.window.span.duration()));
        let view = Viewport {
            span: report.window.span,
            width_px: 99,
            top_px: 0,
            height_px: 999,
            open: vec![true; 9],
            search: "a".into(),
        };
        let path = timeline::DrawnPath::of(&report, detail);
        timeline::Index::new(trace, &detail.structure, path).over(trace, &detail.structure).tile(&view);
    }
}

fn extreme() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec![
        "0",
        "-1",
        "1",
        "9223372036854775807",
        "-9223372036854775807",
        "4503599627370000",
        "4294967295",
        "1e300",
        "null",
    ])
}

fn event_column() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec![
        "start",
        "end",
        "timestamp",
        "value",
        "bytes",
        "deviceId",
        "correlationId",
        "globalPid",
        "demangledName",
    ])
}

type MakeFile = fn() -> Vec<u8>;

fn file_of_any_kind() -> impl Strategy<Value = MakeFile> {
    fn json() -> Vec<u8> {
        torch::steady(12).into_bytes()
    }
    // An export has the most ways to go wrong, so it comes twice.
    let makers: Vec<MakeFile> =
        vec![small_export, small_export, json, || gzip(&json()), || zip(&[("a", &json())]), || tar(&[("a", &json())])];
    prop::sample::select(makers)
}

fn shuffled(bytes: &[u8], multiplier: i64) -> Vec<u8> {
    altered(bytes, |table| {
        format!(
            "CREATE TABLE t AS SELECT * FROM {table} ORDER BY rowid * {multiplier} % 7919;
            DROP TABLE {table};
            ALTER TABLE t RENAME TO {table}"
        )
    })
}

/// Puts each value in the place of one of the text's whole numbers.
fn with_numbers_replaced(json: &str, changes: &[(Index, &str)]) -> Vec<u8> {
    let mut fields: Vec<_> = json.split_inclusive([':', ',', '}']).map(str::to_owned).collect();
    let is_number = |at: &usize| fields[*at].trim_matches([' ', ',', '}']).parse::<u64>().is_ok();
    let numbers: Vec<_> = (0..fields.len()).filter(is_number).collect();
    for (at, value) in changes {
        let field = &mut fields[*at.get(&numbers)];
        let delimiter = &field[field.len() - 1..];
        *field = format!("{value}{delimiter}");
    }
    fields.concat().into()
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_order_of_rows_does_not_matter(multiplier in 1..100_000i64) {
        let plain = report_of(file(small_export())).to_json();
        let shuffled = report_of(file(shuffled(&small_export(), multiplier))).to_json();
        for key in ["metrics", "findings", "analysis"] {
            let plain = format!("{:#}", plain[key]);
            let shuffled = format!("{:#}", shuffled[key]);
            prop_assert_eq!(plain.lines().zip(shuffled.lines()).find(|(left, right)| left != right), None);
        }
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn changed_bytes_never_panic(
        make_file in file_of_any_kind(),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..12),
        cut in any::<Option<Index>>(),
    ) {
        let mut bytes = make_file();
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Some(at) = cut {
            bytes.truncate(at.index(bytes.len()));
        }
        survives(bytes);
    }

    #[test]
    fn extreme_values_in_an_export_never_panic(
        changes in prop::collection::vec((event_column(), extreme(), 1..40i64), 1..4),
    ) {
        let mut bytes = small_export();
        for (column, value, every) in changes {
            let update = |table: &str| format!("UPDATE {table} SET {column} = {value} WHERE rowid % {every} = 0");
            bytes = altered(&bytes, update);
        }
        survives(bytes);
    }

    #[test]
    fn extreme_values_in_json_never_panic(
        is_report: bool,
        mut changes in prop::collection::vec((any::<Index>(), extreme()), 1..60),
    ) {
        let json = if is_report {
            // Most of a report's numbers cannot be negative or absent, and one that is ends the test early.
            changes.retain(|(_, value)| value.parse::<u32>().is_ok());
            serde_json::json!(report_of(file(small_export()))).to_string()
        } else {
            torch::steady(12)
        };
        survives(with_numbers_replaced(&json, &changes));
    }
}
