//! Which files are one run, which repeat others, and which are another run.

use super::trace_of;
use crate::import::{ImportChoice, Imported, Input, Quiet, import_alone};
use crate::testing::torch::{launch, of_rank};
use crate::testing::{ALL_REDUCE, Export, GEMM};
use crate::trace::{Ns, Trace};

const MINUTE_US: i64 = 60_000_000;

fn rank(name: &str, rank: u32, start_us: i64) -> Input {
    // Each run counts its calls from the start, whenever it begins.
    let events = (0..3).map(|index| {
        let start = start_us + 100 * index + i64::from(rank);
        launch(ALL_REDUCE, start, 10)
            .replace(&format!(r#""correlation": {start}"#), &format!(r#""correlation": {}"#, index + 1))
    });
    Input::from_bytes(name, of_rank(rank, 2, events).into_bytes())
}

fn file_names(trace: &Trace) -> Vec<&str> {
    trace.files.iter().map(|file| file.name.as_str()).collect()
}

fn export(name: &str, kernels: std::ops::Range<i64>) -> Input {
    let export = Export::new();
    for index in kernels {
        export.launch(100 * index, 100 * index + 10..100 * index + 60, GEMM);
    }
    Input::from_bytes(name, export.bytes())
}

#[test]
fn of_two_runs_the_latest_opens_and_the_other_can_be_asked_for() {
    let files =
        [rank("a0", 0, 1000), rank("a1", 1, 1000), rank("b0", 0, MINUTE_US + 1000), rank("b1", 1, MINUTE_US + 1000)];
    let latest = trace_of(&files);
    assert_eq!(file_names(&latest), ["b0", "b1"]);
    assert!(latest.caveats[0].starts_with("Left out as another run, 60.00 s earlier: `a0` and 1 more."));
    assert!(latest.gpu_span().unwrap().end < Ns::from_ms(1));
    let Imported::Trace { trace, runs, .. } =
        import_alone(&files, ImportChoice { run: Some(0), ..ImportChoice::default() }, &Quiet).unwrap()
    else {
        panic!("a report")
    };
    assert_eq!(file_names(&trace), ["a0", "a1"]);
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.is_open)), [true, false]);
}

#[test]
fn ranks_whose_clocks_disagree_are_still_one_run() {
    assert_eq!(file_names(&trace_of(&[rank("0", 0, 1000), rank("1", 1, MINUTE_US)])), ["0", "1"]);
}

#[test]
fn a_cut_down_export_gives_way_to_the_full_one() {
    for names in [["a", "b"], ["b", "a"]] {
        let trace = trace_of(&[export(names[0], 0..10), export(names[1], 3..7)]);
        assert_eq!((file_names(&trace), trace.gpus[0].work.len()), (vec![names[0]], 10));
        assert_eq!(trace.caveats, [format!("`{}` repeats another file and was left out.", names[1])]);
    }
}

#[test]
fn two_cuts_that_overlap_are_not_added_up() {
    let trace = trace_of(&[export("a", 0..6), export("b", 4..10)]);
    assert_eq!((file_names(&trace), trace.gpus[0].work.len()), (vec!["b"], 6));
}

#[test]
fn a_file_of_all_ranks_gives_way_to_theirs_unless_it_holds_more() {
    let of_ranks = |name: &str, ranks: std::ops::Range<i64>| {
        let export = Export::new();
        for rank in ranks {
            export.rank(rank).launch(0, 10..60 + rank, ALL_REDUCE);
        }
        Input::from_bytes(name, export.bytes())
    };
    let with_merged = |ranks| trace_of(&[of_ranks("0", 0..1), of_ranks("1", 1..2), of_ranks("merged", ranks)]);
    assert_eq!(file_names(&with_merged(0..2)), ["0", "1"]);
    assert_eq!(file_names(&with_merged(0..3)), ["merged"]);
}
