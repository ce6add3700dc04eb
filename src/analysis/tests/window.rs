//! What the default window leaves out, and what it must not.

use std::ops::Range;

use crate::report::window::Window;
use crate::testing::{Export, GEMM, report_of, report_with};
use crate::trace::{Ns, Span};
use crate::{Options, WindowChoice};

/// The default window of a GPU that is busy at these times, and whose host may allocate. All are in milliseconds.
fn window_of(busy: &[Range<i64>], allocation_at: Option<i64>) -> Window {
    let export = Export::new();
    for time in busy {
        export.launch(1000 * time.start - 5, 1000 * time.start..1000 * time.end, GEMM);
    }
    if let Some(at) = allocation_at {
        export.call(1000 * at..1000 * at + 10, "cudaMalloc_v3020");
    }
    report_of(export.input()).window
}

fn milliseconds(time: Range<i64>) -> Span {
    Span::new(Ns::from_ms(time.start), Ns::from_ms(time.end))
}

#[test]
fn start_up_is_left_out_unless_the_whole_capture_is_asked_for() {
    let export = Export::new();
    export.launch(0, 10..20, GEMM);
    for index in 0..100 {
        let start = 9_000_200 + 100 * index;
        export.launch(9_000_000 + index, start..start + 100, GEMM);
    }
    let steady = report_of(export.input());
    assert_eq!(steady.window.span.duration(), Ns::from_ms(10));
    assert_eq!(steady.analysis.gpus[0].budget.idle_ns, Ns::ZERO);
    assert!(steady.window.reason.contains("first 9.00 s"), "{}", steady.window.reason);

    let all = report_with(&[export.input()], &Options { window: WindowChoice::All, ..Options::default() });
    assert_eq!(all.analysis.gpus[0].budget.idle_ns, Ns::from_us(9_000_180));
}

#[test]
fn a_quiet_tail_is_left_out() {
    // The last kernel has 1 of 101 ms of compute.
    let window = window_of(&[1..101, 2100..2101], None);
    assert_eq!(window.span, milliseconds(1..101));
    assert!(window.reason.contains("the last 2.00 s (a quiet tail"), "{}", window.reason);
}

#[test]
fn a_tail_with_real_work_stays_even_after_set_up_calls() {
    // The last kernel has 10 of 110 ms of compute, which is over 5%.
    assert_eq!(window_of(&[1..101, 2091..2101], Some(2000)).span, milliseconds(1..2101));
}

#[test]
fn a_short_tail_stays() {
    // 99 ms is under 100 ms.
    assert_eq!(window_of(&[1..101, 199..200], None).span, milliseconds(1..200));
    assert_eq!(window_of(&[1..101, 200..201], None).span, milliseconds(1..101));
    // 200 of 10,200 ms is under 5% of the capture.
    assert_eq!(window_of(&[1..10_001, 10_200..10_201], None).span, milliseconds(1..10_201));
}

#[test]
fn real_work_at_the_start_is_left_out_only_if_set_up_calls_end_it() {
    // The first kernel has 10 of 110 ms of compute, which is over 5%.
    let busy = [1..11, 1001..1101];
    assert_eq!(window_of(&busy, None).span, milliseconds(1..1101));
    assert_eq!(window_of(&busy, Some(500)).span, milliseconds(1001..1101));
    assert_eq!(window_of(&busy, Some(1050)).span, milliseconds(1..1101));
}

#[test]
fn a_start_that_is_a_quarter_as_busy_as_steady_work_stays() {
    // The steady part is always busy, so the 200 ms before it are quiet only with under 50 ms of compute.
    assert_eq!(window_of(&[1..51, 201..401], Some(100)).span, milliseconds(1..401));
    assert_eq!(window_of(&[1..50, 201..401], Some(100)).span, milliseconds(201..401));
}

#[test]
fn a_stall_in_the_middle_stays() {
    assert_eq!(window_of(&[1..101, 5001..5101], None).span, milliseconds(1..5101));
}

#[test]
fn an_empty_window_is_no_data() {
    let input = Export::new().launch(0, 10..20, GEMM).launch(900, 910..920, GEMM).input();
    let window = WindowChoice::Range { start_ns: 100_000, end_ns: 800_000 };
    let report = report_with(&[input], &Options { window, ..Options::default() });
    assert!(report.findings.is_empty());
    assert!(report.summary.contains("no data"));
}
