//! A GPU whose clock differs from its host's.

use super::trace_of;
use crate::testing::{Export, GEMM, report_of};
use crate::trace::Ns;

/// Ten steps of 20 launches, one every 50 µs. Each kernel truly starts 5 µs after its launch begins and takes 10, and
/// `sync` returns 5 µs after the last. The GPU's clock is late by `late_us(step)`.
fn run(sync: &str, late_us: impl Fn(i64) -> i64) -> Export {
    let export = Export::new();
    for step in 0..10 {
        let start = 1000 + 1000 * step;
        export.range(start..start + 980, "execute_context_0(0)_generation_8(8)");
        for at in (start..).step_by(50).take(20) {
            export.launch(at, at + 5 + late_us(step)..at + 15 + late_us(step), GEMM);
        }
        export.call(start + 952..start + 970, sync);
    }
    export
}

/// When the first kernel starts, and the caveats.
fn read(export: &Export) -> (Ns, String) {
    let trace = trace_of(&[export.input()]);
    (trace.gpus[0].work[0].span.start, trace.caveats.join(" "))
}

#[test]
fn a_steady_offset_is_taken_out_in_either_direction() {
    for sync in ["cudaStreamSynchronize", "cudaDeviceSynchronize"] {
        for (late_us, words) in [(200, "200 µs late"), (-300, "300 µs early")] {
            let (start, caveats) = read(&run(sync, |_| late_us));
            assert_eq!(start, Ns::from_us(1005));
            assert!(caveats.contains(words), "{caveats}");
        }
    }
    assert_eq!(report_of(run("cudaStreamSynchronize", |_| 200).input()).finding_ids()[0], "launch-bound");
}

#[test]
fn a_small_offset_or_one_bad_record_moves_nothing() {
    assert_eq!(read(&run("cudaDeviceSynchronize", |_| 15)), (Ns::from_us(1020), String::new()));
    let export = run("cudaDeviceSynchronize", |_| 0);
    export.launch(20_000, 15_000..15_010, GEMM);
    assert_eq!(read(&export), (Ns::from_us(1005), String::new()));
}

#[test]
fn drift_and_an_unproven_delay_are_only_reported() {
    let (start, caveats) = read(&run("cudaDeviceSynchronize", |step| 40 * step));
    assert_eq!(start, Ns::from_us(1005));
    assert!(caveats.contains("not by a steady amount"), "{caveats}");

    let (start, caveats) = read(&run("cudaEventQuery", |_| 200));
    assert_eq!(start, Ns::from_us(1205));
    assert!(caveats.contains("may be 204 µs late"), "{caveats}");
}

#[test]
fn a_long_queue_and_syncs_of_another_stream_prove_nothing() {
    let export = Export::new();
    for index in 0..100 {
        let at = 100 * index;
        export.launch(at, at + 5000..at + 5100, GEMM).call(at + 2..at + 4, "cudaStreamSynchronize");
    }
    assert_eq!(read(&export), (Ns::from_us(5000), String::new()));
}
