//! Plan's predictions against real measurements.

#![cfg(test)]

use std::collections::HashMap;
use std::path::PathBuf;

type Record = HashMap<String, String>;

fn planning_data() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/planning")
}

fn records(table: &[u8]) -> Vec<Record> {
    csv::Reader::from_reader(table).deserialize().map(Result::unwrap).collect()
}

/// The mean error in percent, from the row of the fit's table that has this title.
fn held_out_error(table: &str, title: &str) -> f64 {
    for line in table.lines() {
        if let [_, name, _rows, mean, ..] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
            && name == title
        {
            return mean.trim_end_matches('%').parse().unwrap();
        }
    }
    panic!("no row is called {title} in\n{table}");
}

/// Each figure is for GPUs that were left out of the fit. The bounds are the targets in docs/plan-accuracy.md, and the
/// errors of another predictor on the same rows. The fit takes a minute or two.
#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_fit_meets_its_targets_on_gpus_that_it_never_saw() {
    let fit = stallscope::fit(&planning_data()).unwrap();
    let error = |title: &str| held_out_error(&fit.accuracy, title);
    assert!(error("MLPerf throughput, all GPUs") <= 18.0, "{}", fit.accuracy);
    assert!(error("TPOT") <= 20.0, "{}", fit.accuracy);
    assert!(error("TTFT under load") < 40.0, "{}", fit.accuracy);
    for latency in ["TPOT", "TTFT"] {
        let ours = error(&format!("{latency}, rows that aiconfigurator answered"));
        assert!(ours < error(&format!("{latency}, aiconfigurator 0.12 on those rows")), "{}", fit.accuracy);
    }
    assert_eq!(fit.constants_toml, include_str!("../src/plan/data/fitted.toml"), "run examples/fit.rs again");
}

#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_forecast_answers_every_clean_row_in_order() {
    let table = std::fs::read(planning_data().join("validation/aic_silicon_sample.csv")).unwrap();
    let measured = records(&table);
    let predicted = records(stallscope::forecast(&table).unwrap().csv.as_bytes());
    assert_eq!(measured.len(), predicted.len());
    let mut clean_rows = 0;
    for (measured, predicted) in measured.iter().zip(&predicted) {
        assert_eq!(measured["row"], predicted["row"]);
        if measured["clean_single_node_agg"] == "1" {
            clean_rows += 1;
            assert!(predicted["tpot_ms"].parse::<f64>().unwrap() > 0.0, "row {}", measured["row"]);
        }
    }
    assert!(clean_rows > 2000);
}

/// The bursts are in no fit. They were measured behind a slow front end, so the forecast is low, but by far less than
/// that of clients who wait for their answers.
#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_burst_of_long_prompts_is_forecast_as_a_queue() {
    let table = std::fs::read(planning_data().join("validation/h200_vllm_bursts.csv")).unwrap();
    let predicted = records(stallscope::forecast(&table).unwrap().csv.as_bytes());
    for (id, least_share) in [("8b_c1_i4000_o20", 0.75), ("8b_c64_i1000_o200", 0.6)] {
        let measured = records(&table);
        let index = measured.iter().position(|row| row["id"] == id).unwrap();
        let [ours, theirs] = [&predicted[index]["ttft_ms"], &measured[index]["silicon_ttft_ms"]];
        let share = ours.parse::<f64>().unwrap() / theirs.parse::<f64>().unwrap();
        assert!((least_share..1.25).contains(&share), "{id}: {ours} ms against {theirs}");
    }
}
