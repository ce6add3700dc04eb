use proptest::prelude::*;
use proptest::sample::Index;

use super::containers::{gzip, tar, zip};
use crate::import::Quiet;
use crate::run::Content;
use crate::sample::Simulation;
use crate::testing::*;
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
        timeline::Index::new(trace, detail).over(trace, detail).tile(&view);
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

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_order_of_rows_does_not_matter(multiplier in 1..100_000i64) {
        let shuffle = |table: &str| format!("CREATE TABLE t AS SELECT * FROM {table} ORDER BY rowid * {multiplier} % 7919; DROP TABLE {table}; ALTER TABLE t RENAME TO {table}");
        let [plain, shuffled] = [small_export(), altered(&small_export(), shuffle)].map(|bytes| report_of(file(bytes)).to_json());
        for key in ["metrics", "findings", "analysis"] {
    let [plain, shuffled] = [&plain, &shuffled].map(|report| format!("{:#}", report[key]));
    prop_assert_eq!(plain.lines().zip(shuffled.lines()).find(|(a, b)| a != b), None);
}
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn changed_bytes_never_panic(kind in 0..6usize, changes in prop::collection::vec(any::<(Index, u8)>(), 1..12), cut in any::<Option<Index>>()) {
        let json = torch::steady(12).into_bytes();
        let mut bytes = match kind {
            0 | 1 => small_export(),
            2 => json,
            3 => gzip(&json),
            4 => zip(&[("a", &json)]),
            _ => tar(&[("a", &json)]),
        };
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
        survives(bytes);
    }

    #[test]
    fn extreme_values_in_an_export_never_panic(
        changes in prop::collection::vec((prop::sample::select(vec!["start", "end", "timestamp", "value", "bytes", "deviceId", "correlationId", "globalPid", "demangledName"]), extreme(), 1..40i64), 1..4),
    ) {
        let change = |bytes: Vec<u8>, (column, value, every)| altered(&bytes, |table| format!("UPDATE {table} SET {column} = {value} WHERE rowid % {every} = 0"));
        survives(changes.into_iter().fold(small_export(), change));
    }

    #[test]
    fn extreme_values_in_json_never_panic(is_report: bool, changes in prop::collection::vec((any::<Index>(), extreme()), 1..60)) {
        let json = if is_report { serde_json::json!(report_of(file(small_export()))).to_string() } else { torch::steady(12) };
        let mut fields: Vec<_> = json.split_inclusive([':', ',', '}']).map(str::to_owned).collect();
        let numbers: Vec<_> = (0..fields.len()).filter(|at| fields[*at].trim_matches([' ', ',', '}']).parse::<u64>().is_ok()).collect();
        // Most of a report's numbers cannot be negative or absent, and one that is ends the test early.
        for (at, value) in changes.into_iter().filter(|(_, value)| !is_report || value.parse::<u32>().is_ok()) {
            let field = &mut fields[*at.get(&numbers)];
            *field = format!("{value}{}", &field[field.len() - 1..]);
        }
        survives(fields.concat().into());
    }
}
