use enum_map::EnumMap;
use serde_json::Value;

use super::layout::RowId;
use super::{Anchor, DrawnPath, Index, PackedRect, Paint, Rect, SearchDirection, Timeline, Viewport};
use crate::import::{Input, Quiet};
use crate::replay::PathPiece;
use crate::report::replay::PathCause;
use crate::run::{Content, Options, Run};
use crate::sample::Simulation;
use crate::testing::{ALL_REDUCE, Export, GEMM};
use crate::trace::{Category, GpuId, Id, Ns, Span, Trace};

fn with_timeline<T>(input: Input, check: impl FnOnce(Timeline) -> T) -> T {
    let run = Run::open(&[input]).unwrap();
    let (report, workings) = run.analyse(&Options::default(), &Quiet).unwrap();
    let workings = workings.unwrap();
    let Content::Trace { trace, .. } = &run.content else { panic!("not a trace") };
    check(Index::new(trace, &workings.structure, DrawnPath::of(&report, &workings)).over(trace, &workings.structure))
}

fn us(start: i64, end: i64) -> Span {
    Span::new(Ns::from_us(start), Ns::from_us(end))
}

fn view(span: Span, width_px: i32) -> Viewport {
    Viewport { span, width_px, top_px: 0, height_px: 2000, open: vec![true; 20], search: String::new() }
}

// GPU 0  [10 gemm 40)[40 ~~~~~~ 90 == 100)
//            [30 gemm 38)
// GPU 1  [10 gemm           90)[90 == 100)
fn two_ranks() -> Input {
    let export = Export::new();
    export.launch(0, 10..40, GEMM).launch(2, 30..38, GEMM).launch(4, 40..100, ALL_REDUCE);
    export.rank(1).launch(0, 10..90, GEMM).launch(4, 90..100, ALL_REDUCE).input()
}

#[test]
fn waiting_is_drawn_apart_from_transfer() {
    // A microsecond is 10 pixels.
    let rects = with_timeline(two_ranks(), |timeline| timeline.tile(&view(us(0, 100), 1000)).rects);
    let places = |paint| -> Vec<_> {
        rects.iter().filter(|rect| rect.paint == paint).map(|rect| rect.x..rect.x + rect.width).collect()
    };
    // Each is drawn once in the summary and once on its stream. The last pixel is the hairline.
    assert_eq!(places(Paint::Wait), [400..900, 400..900]);
    assert_eq!(places(Paint::Work(Category::Collective)), [900..999, 900..999, 900..999, 900..999]);
}

#[test]
fn every_paint_is_in_the_style_sheet_and_survives_packing() {
    let style_sheet = include_str!("../../style/theme.css");
    for (paint, tone) in EnumMap::from_fn(Paint::tone) {
        assert!(style_sheet.contains(&format!("--{}:", tone.0)), "{paint:?}");
        let rect = Rect { paint, x: 1, y: 2, width: 3, height: 4 };
        assert_eq!(Rect::from(PackedRect::from(rect)), rect);
    }
}

#[test]
fn overlapping_kernels_get_rows_and_each_leads_to_its_launch() {
    with_timeline(two_ranks(), |timeline| {
        let lane = timeline.layout.lanes.iter().position(|lane| lane.title == "stream 7").unwrap();
        assert_eq!(timeline.layout.lanes[lane].rows, 2);
        let second_row = RowId { lane, depth: 1 };
        let arrow = timeline.probe(second_row, Ns::from_us(35), Ns::ZERO).unwrap().arrow.unwrap();
        assert_eq!(arrow.launch.span, us(2, 3));
        assert_eq!(arrow.work.span, us(30, 38));
        assert_eq!(timeline.probe(arrow.launch.row, Ns(2500), Ns::ZERO).unwrap().arrow, Some(arrow));
        assert_eq!(timeline.probe(second_row, Ns::from_us(60), Ns::ZERO), None);
    });
}

#[test]
fn search_goes_through_the_matches_in_time_and_round_again() {
    use SearchDirection::{Back, Forward};
    with_timeline(two_ranks(), |timeline| {
        let mut from = Anchor { span: us(0, 0), row: RowId::default() };
        let searches = [(Forward, 1, 40), (Forward, 2, 90), (Forward, 1, 40), (Back, 2, 90), (Back, 1, 40)];
        for (direction, number, start_us) in searches {
            let found = timeline.search("allreduce", from, direction);
            from = found.hit.unwrap().at;
            assert_eq!(found.count, 2);
            assert_eq!(found.number, number);
            assert_eq!(from.span.start, Ns::from_us(start_us));
        }
    });
}

#[test]
fn rectangles_follow_pixels_and_not_events() {
    with_timeline(Simulation { steps: 200, ..Simulation::default() }.input().unwrap(), |timeline| {
        let rows: i32 = timeline.layout.lanes.iter().map(|lane| lane.rows).sum();
        let drawn = timeline.tile(&view(timeline.layout.extent, 50)).rects.len();
        // There are 40,000 kernels. A pixel of a row has at most work, waiting and idle time.
        assert!((50..=3 * 50 * rows as usize).contains(&drawn), "{drawn}");
    });
}

#[test]
fn a_range_exports_the_events_that_touch_it() {
    let text = with_timeline(two_ranks(), |timeline| timeline.chrome_trace(us(50, 80))).unwrap();
    let json: Value = serde_json::from_str(&text).unwrap();
    let kernels = json["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "kernel");
    let starts_and_lengths: Vec<_> = kernels.map(|event| (event["ts"].as_f64(), event["dur"].as_f64())).collect();
    assert_eq!(starts_and_lengths, [(Some(40.0), Some(60.0)), (Some(10.0), Some(80.0))]);
}

// GPU 0  [10 gemm 40)[40 ~~~~~~ 90 == 100)[100 gemm       200)
// GPU 1  [10 gemm           90)[90 == 100)[100 gemm 120)
#[test]
fn the_critical_path_runs_through_the_late_rank_and_hops_to_the_last() {
    let export = Export::new();
    export.launch(0, 10..40, GEMM).launch(2, 40..100, ALL_REDUCE).launch(4, 100..200, GEMM);
    export.rank(1).launch(0, 10..90, GEMM).launch(2, 90..100, ALL_REDUCE).launch(4, 100..120, GEMM);
    with_timeline(export.input(), |timeline| {
        let probe = |title: &str, time_us| {
            let lane = timeline.layout.lanes.iter().position(|lane| lane.title == title).unwrap();
            timeline.probe(RowId { lane, depth: 0 }, Ns::from_us(time_us), Ns::ZERO)
        };
        assert_eq!(probe("GPU 0 and its host", 50), None);
        assert_eq!(probe("GPU 1 and its host", 150), None);
        let late = probe("GPU 1 and its host", 50).unwrap();
        assert_eq!((late.title.as_str(), late.at.span), ("Critical path: GPU compute", us(10, 90)));
        assert_eq!(probe("GPU 0 and its host", 150).unwrap().at.span, us(100, 200));

        // A microsecond is 5 pixels. The hop lies at one end of the transfer, and spans one lane of 23 pixels.
        let rects = timeline.tile(&view(us(0, 200), 1000)).rects;
        let lines: Vec<_> = rects.iter().filter(|rect| rect.paint == Paint::Hop && rect.width == 1).collect();
        assert!(matches!(lines[..], [Rect { x: 450 | 500, height: 23, .. }]), "{lines:?}");
    });
}

#[test]
fn the_path_does_not_hop_over_what_was_not_replayed() {
    let piece = |gpu, span| PathPiece { gpu: GpuId::from_index(gpu), span, cause: PathCause::Compute };
    let path = DrawnPath::new(&[piece(0, us(0, 10)), piece(1, us(50, 60)), piece(0, us(60, 80))], 2, 40.0);
    assert_eq!(path.hops.iter().map(|hop| hop.moment).collect::<Vec<_>>(), [Ns::from_us(60)]);
    assert_eq!(path.longest_stretch, Some(us(50, 80)));
    assert!(path.note().contains("Only 40.0% of the window was replayed"));
}

#[test]
fn a_thread_has_lanes_for_loading_and_a_full_queue_only_where_it_has_any() {
    let export = Export::new();
    export.range(0..5, "stall").launch(6, 10..40, GEMM);
    let mut run = Run::open(&[export.input()]).unwrap();
    let (report, workings) = run.analyse(&Options::default(), &Quiet).unwrap();
    let workings = workings.unwrap();
    let Content::Trace { trace, .. } = &mut run.content else { panic!("not a trace") };
    let lanes_of = |trace: &Trace| {
        let index = Index::new(trace, &workings.structure, DrawnPath::of(&report, &workings));
        let lanes = &index.over(trace, &workings.structure).layout.lanes;
        ["loading", "full queue"].map(|kind| lanes.iter().any(|lane| lane.title.ends_with(kind)))
    };
    assert_eq!(lanes_of(trace), [false, false]);
    let thread = &mut trace.processes[0].threads[0];
    thread.loading = std::mem::take(&mut thread.annotations);
    assert_eq!(lanes_of(trace), [true, false]);
    let thread = &mut trace.processes[0].threads[0];
    thread.full_queue = std::mem::take(&mut thread.loading);
    assert_eq!(lanes_of(trace), [false, true]);
}

fn exported(input: Input, span: Span) -> Vec<Value> {
    let text = with_timeline(input, |timeline| timeline.chrome_trace(span)).unwrap();
    serde_json::from_str::<Value>(&text).unwrap()["traceEvents"].as_array().unwrap().clone()
}

fn slices(events: &[Value], category: &str) -> Vec<String> {
    let of_category = events.iter().filter(|event| event["cat"] == category);
    of_category.map(|event| format!("{} at {} for {}", event["name"], event["ts"], event["dur"])).collect()
}

/// CUPTI's codes for a copy from the device to pageable memory.
const TO_PAGEABLE: [i64; 3] = [2, 2, 0];

// GPU 0  [10 gemm 40)[40 copy 50)   idle   [90 gemm 100)
// host   [0]                               [85]
fn copy_then_late_launch() -> Input {
    Export::new().launch(0, 10..40, GEMM).copy(40..50, 64, TO_PAGEABLE).launch(85, 90..100, GEMM).input()
}

#[test]
fn an_export_has_waiting_and_the_late_host_as_slices_and_names_copies_as_profilers_do() {
    assert_eq!(slices(&exported(two_ranks(), us(0, 100)), "waiting"), [r#""Waiting for GPU 1" at 40.0 for 50.0"#]);
    let events = exported(copy_then_late_launch(), us(0, 100));
    assert_eq!(slices(&events, "gpu_memcpy"), [r#""Memcpy DtoH (Device -> Pageable)" at 40.0 for 10.0"#]);
    assert!(matches!(&slices(&events, "late_host")[..], [gap] if gap.ends_with("at 50.0 for 40.0")));
}

#[test]
fn an_export_is_refused_by_its_estimate_which_is_near_its_size() {
    with_timeline(Simulation::default().input().unwrap(), |timeline| {
        let all = timeline.layout.extent;
        let size = timeline.chrome_trace(all).unwrap().len() as u64;
        assert!(timeline.exported_bytes(all, size * 3 / 2).is_ok());
        assert!(timeline.exported_bytes(all, size * 2 / 3).unwrap_err().message.contains("Select a shorter one"));
    });
}

#[test]
fn search_finds_copies_by_either_spelling_and_steps_by_number() {
    let find = |timeline: &Timeline, text| {
        timeline.search(text, Anchor { span: us(0, 0), row: RowId::default() }, SearchDirection::Forward)
    };
    with_timeline(copy_then_late_launch(), |timeline| {
        let texts = ["Memcpy DtoH", "memcpy d2h", "Device -> Pageable", "HtoD", " "];
        assert_eq!(texts.map(|text| find(&timeline, text).count), [1, 1, 1, 0, 0]);
    });
    with_timeline(Simulation { steps: 8, ..Simulation::default() }.input().unwrap(), |timeline| {
        assert!(find(&timeline, "step 5").hit.unwrap().title.starts_with("Step 5"));
    });
}

#[test]
fn the_culprit_is_the_gpu_that_is_named_or_has_the_event_or_is_waited_for() {
    with_timeline(two_ranks(), |timeline| {
        let culprit = |place, words| {
            let group = timeline.layout.lanes[timeline.culprit(place, words)?.lane].group;
            timeline.layout.groups[group].title.split(',').next()
        };
        assert_eq!(culprit(us(0, 100), "Ranks wait"), Some("GPU 1"));
        assert_eq!(culprit(us(0, 100), "GPU 0 is slow"), Some("GPU 0"));
        assert_eq!(culprit(us(0, 100), "GPU 01 is slow"), Some("GPU 1"));
        assert_eq!(culprit(us(40, 100), ""), Some("GPU 0"));
        assert_eq!(culprit(us(12, 20), ""), None);
    });
}
