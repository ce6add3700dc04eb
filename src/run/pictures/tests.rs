use crate::report::picture::{Fill, PlacePicture};
use crate::testing::{ALL_REDUCE, Export, GEMM, report_of};
use crate::trace::Ns;

fn fill_at(picture: &PlacePicture, lane: &str, moment: Ns) -> Fill {
    let columns = &picture.lanes.iter().find(|shown| shown.title == lane).unwrap().columns;
    let share = (moment - picture.span.start).share_of(picture.span.duration());
    Fill::of_letter(columns.chars().nth((share * columns.len() as f64) as usize).unwrap())
}

// Every 10 ms, in ms:
// GPU 0   [0 gemm 2)[2 ~~~~~~~~~~~~~~~~~ all-reduce 10)
// GPU 1   [0 gemm 2)    (2 detokenize 9)  [9 ...... 10)
#[test]
fn a_picture_shows_the_late_host_and_the_rank_that_waits_for_it() {
    let export = Export::new();
    for rank in 0..2 {
        export.rank(rank);
        for start in (1..=12).map(|step| step * 10_000) {
            let launched = if rank == 0 { start - 5 } else { start + 8_995 };
            let begins = if rank == 0 { start + 2_000 } else { start + 9_000 };
            export.range(start - 20..launched + 2, "step[DECODE bs=4]");
            export.launch(start - 10, start..start + 2_000, GEMM).launch(launched, begins..start + 10_000, ALL_REDUCE);
            if rank == 1 {
                export.range(start + 1_000..start + 8_990, "detokenize");
            }
        }
    }
    let report = report_of(export.input());
    let picture = report.picture_of(0).unwrap();
    let period = Ns::from_ms(10).0;
    let in_the_gap = Ns(report.findings[0].place().unwrap().middle().0 / period * period) + Ns::from_ms(5);
    assert_eq!(fill_at(picture, "GPU 0", in_the_gap), Fill::Waiting);
    assert_eq!(fill_at(picture, "GPU 1", in_the_gap), Fill::Starved);
    let code = picture.lanes.iter().find(|lane| lane.title == "GPU 1 host: code").unwrap();
    assert!(code.labels.iter().any(|label| label.text == "`detokenize`"));
}
