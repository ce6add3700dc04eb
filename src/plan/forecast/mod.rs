//! Predictions for the rows of a benchmark table, in the shape of aiconfigurator's `silicon_sample.csv`.

mod arrivals;
mod benchmark;
mod columns;

use self::arrivals::predict_row;
pub use self::benchmark::{Benchmark, Topology};
pub use self::columns::{REQUIRED_COLUMNS, read_benchmark};
use super::fitted::Preset;
use super::sheet::Sheet;
use crate::error::Error;
use crate::import::unicode;
use crate::text::quoted;
use crate::view::csv;

/// The answer to a table of deployments.
pub struct Forecast {
    /// `row,ttft_ms,tpot_ms`, with a line for each row. One that cannot be answered has blank times.
    pub csv: String,
    /// Why each of those could not.
    pub refusals: Vec<String>,
}

/// Predicts the latencies of each row of a table shaped like aiconfigurator's `silicon_sample.csv`.
/// Its measured columns are never read. An `arrival` column may say how the requests come.
pub fn forecast(table: &[u8]) -> Result<Forecast, Error> {
    let sheet = Sheet::parse(&unicode::decode(table), &REQUIRED_COLUMNS).map_err(Error::new)?;
    let mut rows = vec![vec!["row".into(), "ttft_ms".into(), "tpot_ms".into()]];
    let mut refusals = Vec::new();
    for line in sheet.lines() {
        let id = csv::inert(line.text("row"));
        match predict_row(line, Preset::Serving.constants()) {
            Ok(service) => {
                rows.push(vec![id, format!("{:.3}", service.ttft.ms()), format!("{:.3}", service.tpot.ms())]);
            }
            Err(reason) => {
                refusals.push(format!("Row {}: {reason}.", quoted(&id)));
                rows.push(vec![id, String::new(), String::new()]);
            }
        }
    }
    Ok(Forecast { csv: csv::write(rows).replace("\r\n", "\n"), refusals })
}
