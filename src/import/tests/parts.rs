//! Exports that are read in parts, by other workers, or only for a stretch. A part has 128 KiB in tests.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, poll_fn};

use super::containers::{gzip, tar};
use super::trace_of;
use crate::import::{
    Delivery, FailedFile, ImportChoice, Imported, Input, LastExport, Quiet, ReadJob, ReadStretch, Readers, Source,
    import, import_alone,
};
use crate::run::{Options, Run};
use crate::sample::Simulation;
use crate::testing::torch::{event, launch, of_rank};
use crate::testing::{Export, GEMM, bytes_of, file};
use crate::trace::{Id, Ns, Trace};

const KERNELS: i64 = 40_000;
const PERIOD: Ns = Ns::from_us(100);

/// Kernel `k` runs from 100 k + 10 µs to 100 k + 50 µs, and is launched at 100 k µs. The tables' pages interleave.
fn long_export(rank: i64) -> Export {
    let export = Export::new();
    export.rank(rank).launch(0, 10..50, GEMM);
    for first in (1..KERNELS).step_by(500) {
        let last = (first + 499).min(KERNELS - 1);
        let numbers = format!("WITH RECURSIVE n(k) AS (SELECT {first} UNION ALL SELECT k + 1 FROM n WHERE k < {last})");
        export.sql(&format!(
            "{numbers} INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT start + k * 100000, end + k * 100000, deviceId,
               streamId, k + 1, globalPid, demangledName FROM n, (SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL LIMIT 1);
             {numbers} INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME SELECT start + k * 100000, end + k * 100000, globalTid,
               k + 1, nameId FROM n, (SELECT * FROM CUPTI_ACTIVITY_KIND_RUNTIME LIMIT 1)"
        ));
    }
    export
}

/// The number `k` of each kernel of a GPU, all of which must have their launch.
fn numbers(trace: &Trace, gpu: usize) -> Vec<i64> {
    assert!(trace.gpus[gpu].work.iter().all(|work| work.call_id().is_some()));
    trace.gpus[gpu].work.iter().map(|work| work.span.start.0 / PERIOD.0).collect()
}

#[test]
fn every_row_is_read_once_however_the_table_lies() {
    const TABLE: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
    let without_ids = format!(
        "CREATE TABLE t (start PRIMARY KEY, end, deviceId, streamId, correlationId, globalPid, demangledName)
         WITHOUT ROWID; INSERT INTO t SELECT * FROM {TABLE}; DROP TABLE {TABLE}; ALTER TABLE t RENAME TO {TABLE}"
    );
    let far_ids = format!("UPDATE {TABLE} SET rowid = -rowid * rowid * 5000000000");
    for change in ["", "VACUUM", &without_ids, &far_ids] {
        let trace = trace_of(&[long_export(0).sql(change).input()]);
        assert!(numbers(&trace, 0).into_iter().eq(0..KERNELS), "{change}");
    }
    let thinned = long_export(0).sql(&format!("DELETE FROM {TABLE} WHERE rowid BETWEEN 1001 AND 30000")).input();
    assert!(numbers(&trace_of(&[thinned]), 0).into_iter().eq((0..1000).chain(30_000..KERNELS)));
}

#[test]
fn a_missing_row_brings_in_none_from_the_next_part() {
    for every in [3, 701, 9973] {
        let export = long_export(0);
        export.sql(&format!("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid % {every} = 0"));
        let expected = (0..KERNELS).filter(|number| (number + 1) % every != 0);
        assert!(numbers(&trace_of(&[export.input()]), 0).into_iter().eq(expected), "{every}");
    }
}

#[test]
fn a_row_that_lacks_a_value_repeats_no_other() {
    for column in ["deviceId", "start", "end"] {
        let export = long_export(0);
        export.sql(&format!("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET {column} = NULL WHERE rowid % 1000 = 0"));
        let trace = trace_of(&[export.input()]);
        assert!(numbers(&trace, 0).into_iter().eq((0..KERNELS).filter(|number| number % 1000 != 999)), "{column}");
        assert_eq!(trace.defects.iter().map(|(_, count)| count).sum::<u64>(), 40, "{column}");
    }
}

#[test]
fn kernels_that_repeat_others_keep_their_own_stream_and_times() {
    // There are more streams than a part has room for kinds. Among the durations are none, and more than 32 bits hold.
    let duration = |number: i64| match number % 1000 {
        500 => 0,
        501 => 5_000_000_000,
        _ => 40_000 + number,
    };
    let export = long_export(0);
    export.sql(
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET streamId = (correlationId - 1) % 70, end = start +
           CASE (correlationId - 1) % 1000 WHEN 500 THEN 0 WHEN 501 THEN 5000000000 ELSE 39999 + correlationId END;
         UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = start - 1 WHERE correlationId = 30001",
    );
    let trace = trace_of(&[export.input()]);
    let gpu = &trace.gpus[0];
    let expected = (0..KERNELS).filter(|number| *number != 30_000);
    assert!(numbers(&trace, 0).into_iter().eq(expected.clone()));
    for (work, number) in gpu.work.iter().zip(expected) {
        assert_eq!((gpu.streams[work.stream.index()], work.span.duration()), (number % 70, Ns(duration(number))));
    }
}

#[test]
fn the_parts_together_read_the_file_about_once() {
    struct Counted(Vec<u8>, Rc<Cell<usize>>);
    impl Source for Counted {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
            self.1.set(self.1.get() + buffer.len());
            self.0.read_at(offset, buffer)
        }
    }
    for change in ["", "VACUUM"] {
        let bytes = long_export(0).sql(change).bytes();
        let (size, read) = (bytes.len(), Rc::new(Cell::new(0)));
        trace_of(&[Input { name: "a".into(), source: Rc::new(Counted(bytes, read.clone())) }]);
        // Reading each of the two tables in turn would take twice the size, before any probe.
        assert!(read.get() < 2 * size, "{} of {size}", read.get());
    }
}

#[test]
fn rows_beyond_a_damaged_stretch_are_left_out_since_the_hole_would_look_idle() {
    let mut bytes = long_export(0).bytes();
    let middle = bytes.len() / 2 / 4096 * 4096;
    bytes[middle..middle + 65_536].fill(0);
    let trace = trace_of(&[file(bytes)]);
    let starts: Vec<_> = trace.gpus[0].work.iter().map(|work| work.span.start.0 / PERIOD.0).collect();
    // Early rows have smaller numbers, so a little over half of them lie in the first half of the file.
    assert!((20_000..23_000).contains(&starts.len()), "{}", starts.len());
    assert!(starts.iter().copied().eq(0..starts.len() as i64));
    let loss = format!("KERNEL breaks off after {}", crate::text::counted(starts.len() as u64, "row"));
    assert!(trace.files[0].losses.iter().any(|said| said.ends_with(&loss)), "{:?}", trace.files[0].losses);
}

/// Of any three jobs in a row, the first takes longest.
#[derive(Default)]
struct UnevenReaders {
    jobs: Cell<usize>,
    last_exports: [RefCell<LastExport>; 3],
}

impl Readers for UnevenReaders {
    fn count(&self) -> usize {
        3
    }

    fn start(&self, job: ReadJob) -> LocalBoxFuture<'_, Result<Delivery, FailedFile>> {
        let reader = self.jobs.replace(self.jobs.get() + 1) % 3;
        let mut polls_left = 10 * (2 - reader);
        let wait = poll_fn(move |context| {
            context.waker().wake_by_ref();
            polls_left = polls_left.saturating_sub(1);
            if polls_left == 0 { Poll::Ready(()) } else { Poll::Pending }
        });
        wait.map(move |()| job.run(&Quiet, None, &mut self.last_exports[reader].borrow_mut())).boxed_local()
    }

    fn pause(&self) -> LocalBoxFuture<'_, ()> {
        std::future::ready(()).boxed_local()
    }

    fn dismiss(&self) {}
}

#[test]
fn readers_give_the_report_that_one_worker_gives() {
    let export = bytes_of(&Simulation::sample().input().unwrap());
    let rank = |number| of_rank(number, 3, [event("user_annotation", "step", 90, 50, ""), launch(GEMM, 100, 10)]);
    let named = |name: &str, bytes: Vec<u8>| Input::from_bytes(name, bytes);
    let drops = [
        vec![file(export.clone())],
        vec![named("a.tar", tar(&[("x.gz", &gzip(&export))])), named("notes.txt", b"hello".into())],
        (0..3).map(|number| named(&format!("{number}.json"), rank(number).into())).collect(),
    ];
    for inputs in drops {
        let readers = UnevenReaders::default();
        let mut reading = std::pin::pin!(import(&inputs, ImportChoice::default(), &Quiet, Some(&readers)));
        let shared = loop {
            if let Poll::Ready(imported) = reading.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                break Run::of(imported.unwrap()).unwrap();
            }
        };
        let [shared, alone] = [shared, Run::open(&inputs).unwrap()].map(|run| {
            let mut json = run.analyse(&Options::default(), &Quiet).unwrap().0.to_json();
            json["generated_at"].take();
            json
        });
        assert!(readers.jobs.get() >= 3);
        assert_eq!(shared, alone);
    }
}

/// A kernel counts 40 bytes and its call 56.
const BYTES_PER_KERNEL: u64 = 96;

fn stretch_of(inputs: &[Input], kernels: u64, stretch_start: Option<Ns>) -> (Trace, Option<ReadStretch>) {
    let choice = ImportChoice { room_bytes: Some(kernels * BYTES_PER_KERNEL), stretch_start, run: None };
    let Ok(Imported::Trace { trace, stretch, .. }) = import_alone(inputs, choice, &Quiet) else { panic!("no trace") };
    (*trace, stretch)
}

#[test]
fn only_the_stretch_that_fits_is_read_and_it_can_be_moved() {
    let inputs = [long_export(0).input()];
    let (trace, stretch) = stretch_of(&inputs, 10_000, Some(Ns::from_ms(2000)));
    let read = numbers(&trace, 0);
    // A probe stands for 1% of the kernels at most.
    assert!((9_500..=10_400).contains(&read.len()), "{}", read.len());
    assert!(read.iter().copied().eq(20_000..20_000 + read.len() as i64));
    assert!(stretch.is_some() && trace.caveats[0].contains("every figure is of that stretch alone"));

    let from = |start| numbers(&stretch_of(&inputs, 10_000, Some(start)).0, 0);
    assert_eq!(from(Ns::ZERO).first(), Some(&0));
    assert_eq!(from(Ns::from_ms(9000)).last(), Some(&(KERNELS - 1)));
    let (whole, stretch) = stretch_of(&inputs, 40_001, None);
    assert_eq!((numbers(&whole, 0).len(), stretch, whole.caveats.len()), (40_000, None, 0));
}

#[test]
fn launches_whose_kernels_lie_outside_the_stretch_are_not_lost() {
    // The host runs 50 ms ahead, so there are 500 such launches at the stretch's end, and more before its start.
    let ahead = "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = start + 50000000, end = end + 50000000";
    let choice =
        ImportChoice { room_bytes: Some(10_000 * BYTES_PER_KERNEL), stretch_start: Some(Ns::from_ms(2000)), run: None };
    let run = Run::of(import_alone(&[long_export(0).sql(ahead).input()], choice, &Quiet).unwrap()).unwrap();
    let (report, _) = run.analyse(&Options::default(), &Quiet).unwrap();
    assert_eq!(report.analysis.capture.get().unwrap().launches_without_work, 0);
    assert!(report.analysis.replay.is_present());
}

#[test]
fn deleted_rows_take_no_room() {
    let thinned = long_export(0)
        .sql("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid % 10 > 0")
        .sql("DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE rowid % 10 > 0")
        .input();
    let (trace, stretch) = stretch_of(&[thinned], 5000, None);
    assert_eq!((numbers(&trace, 0).len(), stretch), (4000, None));
}

#[test]
fn ranks_that_began_apart_are_cut_at_the_same_moments() {
    let rank = |rank: i64, late_ms: i64| {
        let epoch = 1_700_000_000_000_000_000 + late_ms * 1_000_000;
        let clock = format!("CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {epoch} AS utcEpochNs");
        Input::from_bytes(&format!("{rank}.sqlite"), long_export(rank).sql(&clock).bytes())
    };
    let (trace, _) = stretch_of(&[rank(0, 0), rank(1, 700)], 20_000, Some(Ns::from_ms(2000)));
    assert_eq!(numbers(&trace, 0), numbers(&trace, 1));
    assert_eq!(numbers(&trace, 0)[0], 20_000);
}
