//! The forecast against real measurements. The held-out figures come from `examples/fit.rs`, which is too slow for a test.

#![allow(clippy::unwrap_used, dead_code)]

mod common;

#[test]
fn the_committed_constants_answer_the_clean_points_within_the_target() {
    let Some(shared) = common::shared() else { return };
    let table = std::fs::read(shared.join("planning/validation/aic_silicon_sample.csv")).unwrap();
    let forecast = stallscope::forecast(&table).unwrap().csv;
    let (mut measured, mut predicted) =
        (csv::Reader::from_reader(&table[..]), csv::Reader::from_reader(forecast.as_bytes()));
    let names = measured.headers().unwrap().clone();
    let [is_clean, tpot] =
        ["clean_single_node_agg", "silicon_tpot_ms"].map(|name| names.iter().position(|own| own == name).unwrap());
    let (mut clean, mut errors) = (0, Vec::new());
    for (measured, predicted) in measured.records().flatten().zip(predicted.records().flatten()) {
        assert_eq!(measured[0], predicted[0]);
        if &measured[is_clean] == "1" {
            clean += 1;
            errors.extend(
                predicted[2].parse::<f64>().map(|own| (own / measured[tpot].parse::<f64>().unwrap() - 1.0).abs()),
            );
        }
    }
    assert!(clean > 2000 && errors.len() * 100 >= clean * 85, "{} of {clean} are answered", errors.len());
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    assert!(mean < 0.2, "TPOT is off by {mean}");
}
