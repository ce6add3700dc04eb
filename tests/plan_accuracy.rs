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
/// errors of another predictor on the same rows. The fit takes about half a minute.
#[test]
#[cfg_attr(not(shared_files), ignore = "needs ../shared")]
fn a_fit_meets_its_targets_on_gpus_that_it_never_saw() {
    let fit = stallscope::fit(&planning_data()).unwrap();
    let error = |title: &str| held_out_error(&fit.accuracy, title);
    assert!(error("MLPerf throughput, all GPUs") <= 18.0, "{}", fit.accuracy);
    assert!(error("TPOT") <= 20.0, "{}", fit.accuracy);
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
