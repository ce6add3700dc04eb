use serde_json::Value;

use super::*;
use crate::import::{Input, Quiet};
use crate::run::Content;
use crate::sample::Simulation;
use crate::testing::{ALL_REDUCE, Export, GEMM};
use crate::trace::{Ns, Span};
use crate::{Options, Run};

fn with_timeline<T>(input: Input, check: impl FnOnce(Timeline) -> T) -> T {
    let run = Run::open(&[input]).unwrap();
    let structure = run.analyse(&Options::default(), &Quiet).unwrap().1.unwrap();
    let Content::Trace { trace, .. } = &run.content else { panic!("not a trace") };
    check(Index::new(trace, &structure).over(trace, &structure))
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

fn lane(timeline: &Timeline, title: &str) -> usize {
    timeline.layout.lanes.iter().position(|lane| lane.title == title).unwrap()
}

#[test]
fn waiting_is_drawn_apart_from_transfer() {
    let rects = with_timeline(two_ranks(), |timeline| timeline.tile(&view(us(0, 100), 1000)).rects);
    let places = |tone| {
        rects.iter().filter(|rect| TONES[rect[0] as usize] == tone).map(|rect| (rect[1], rect[3])).collect::<Vec<_>>()
    };
    // Once in the summary and once on the stream. The last pixel is the hairline.
    assert_eq!(places("wait"), [(400, 500); 2]);
    assert_eq!(places("collective"), [(900, 99); 4]);
}

#[test]
fn overlapping_kernels_get_rows_and_each_leads_to_its_launch() {
    with_timeline(two_ranks(), |timeline| {
        let stream = lane(&timeline, "stream 7");
        assert_eq!(timeline.layout.lanes[stream].rows, 2);
        let (launch, work) = timeline.probe(stream, 1, Ns::from_us(35), Ns::ZERO).unwrap().arrow.unwrap();
        assert_eq!((launch.span, work.span), (us(2, 3), us(30, 38)));
        assert_eq!(timeline.probe(launch.lane, launch.row, Ns(2500), Ns::ZERO).unwrap().arrow, Some((launch, work)));
        assert_eq!(timeline.probe(stream, 1, Ns::from_us(60), Ns::ZERO), None);
    });
}

#[test]
fn search_goes_through_the_matches_in_time_and_round_again() {
    with_timeline(two_ranks(), |timeline| {
        let mut from = Anchor { span: us(0, 0), lane: 0, row: 0 };
        for (direction, number, start) in [
            (Direction::Forward, 1, 40),
            (Direction::Forward, 2, 90),
            (Direction::Forward, 1, 40),
            (Direction::Back, 2, 90),
        ] {
            let found = timeline.search("allreduce", from, direction);
            from = found.hit.unwrap().at;
            assert_eq!((found.count, found.number, from.span.start), (2, number, Ns::from_us(start)));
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
    let json: Value =
        serde_json::from_str(&with_timeline(two_ranks(), |timeline| timeline.chrome_trace(us(50, 80))).unwrap())
            .unwrap();
    let kernels = json["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "kernel");
    let times: Vec<_> = kernels.map(|event| [&event["ts"], &event["dur"]].map(|time| time.as_f64().unwrap())).collect();
    assert_eq!(times, [[40.0, 60.0], [10.0, 80.0]]);
}
