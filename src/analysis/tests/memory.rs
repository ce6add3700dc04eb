//! The peak, the final value and the chart of GPU memory in use.

use crate::report::memory::MemoryRow;
use crate::testing::{Export, GEMM, report_of, report_with, torch};
use crate::trace::Ns;
use crate::{Input, Options, WindowChoice};

/// CUPTI's numbers for device memory, and for what is done with it.
const DEVICE: i64 = 2;
const ALLOCATE: i64 = 0;
const FREE: i64 = 1;

// GPU            [1000 ################################ 3000)
// in use    100          500    100          150               1150
// from      500          1505   1507         2005              3500
fn memory_in(window: WindowChoice) -> MemoryRow {
    let export = Export::new();
    export.launch(0, 1000..3000, GEMM);
    let changes =
        [(500, ALLOCATE, 100), (1505, ALLOCATE, 400), (1507, FREE, 400), (2005, ALLOCATE, 50), (3500, ALLOCATE, 1000)];
    for (at, operation, bytes) in changes {
        export.sql(&format!(
            "INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES ({at}000, 100 << 24, 0, {bytes}, {DEVICE}, {operation})"
        ));
    }
    let report = report_with(&[export.input()], &Options { window, ..Options::default() });
    report.analysis.memory.get().unwrap()[0].clone()
}

#[test]
fn each_point_of_the_chart_is_the_peak_of_its_slice() {
    // The window has 200 slices of 10 µs. The spike falls in slice 50, and the lasting rise in slice 100.
    let series = memory_in(WindowChoice::All).series;
    let expected = [vec![100.0; 50], vec![500.0], vec![100.0; 49], vec![150.0; 100]].concat();
    assert_eq!(Vec::from_iter(series.iter().map(|point| point.value)), expected);
    assert_eq!(series[50].time, Ns::from_us(1500));
}

#[test]
fn the_peak_of_a_whole_capture_counts_what_follows_the_last_kernel() {
    let row = memory_in(WindowChoice::All);
    assert_eq!(row.peak_bytes, 1150.0);
    assert_eq!(row.final_bytes, 150.0);
}

#[test]
fn a_range_counts_what_was_allocated_before_it() {
    let row = memory_in(WindowChoice::Range { start_ns: 1_600_000, end_ns: 2_000_000 });
    assert_eq!(row.peak_bytes, 100.0);
    assert_eq!(row.final_bytes, 100.0);
}

#[test]
fn a_capture_without_memory_names_the_flag_of_its_own_profiler() {
    let nsight = Export::new().launch(0, 10..20, GEMM).input();
    let pytorch = Input::from_bytes("trace.json", torch::steady(3).into_bytes());
    for (input, flag) in [(nsight, "--cuda-memory-usage=true"), (pytorch, "profile_memory=True")] {
        let report = report_of(input);
        let absence = report.analysis.memory.as_result().unwrap_err();
        assert!(absence.remedy.as_ref().unwrap().contains(flag), "{flag}");
    }
}
