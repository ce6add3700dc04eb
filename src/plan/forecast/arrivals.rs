//! Predicts a row by its `arrival` column. Clients that wait for their answers take the formulas, and the rest is
//! simulated.

use super::benchmark::{Benchmark, Topology, Workers};
use super::columns::{RATE_COLUMN, read_benchmark, unknown};
use crate::plan::constants::Constants;
use crate::plan::serving::{Role, Service};
use crate::plan::sheet::SheetLine;
use crate::plan::simulation::{LoadResult, LoadTest, Statistic};
use crate::plan::step::Pricer;
use crate::plan::traffic::{ArrivalPattern, LengthSource, LengthSpread, Traffic};

const MOST_IN_A_BURST: f64 = 100_000.0;

/// Puts the row's requests on a replica, of which there are so many.
type PoolLoad<'a> = &'a dyn Fn(&LoadTest, f64) -> Option<LoadResult>;

/// The error is a clause that says why the row has no answer.
pub fn predict_row(line: SheetLine, constants: &Constants) -> Result<Service, String> {
    let benchmark = read_benchmark(line)?;
    let at_rate = |arrivals| {
        let [input, output] =
            [benchmark.workload.input, benchmark.workload.output].map(|mean| LengthSpread::new(mean, None));
        let traffic = Traffic {
            requests_per_s: line.number(RATE_COLUMN)?,
            arrivals,
            lengths: LengthSource::Spread { input, output },
        };
        simulate(&benchmark, constants, &|test, workers| test.run(&traffic, workers.ceil() as u32, None))
    };
    match line.text("arrival").to_lowercase().as_str() {
        "" | "closed" if benchmark.clients.is_infinite() => Err("`concurrency` is blank".into()),
        "" | "closed" => Ok(benchmark.predict(constants)),
        "burst" if benchmark.clients > MOST_IN_A_BURST => {
            Err(format!("a burst needs a `concurrency` up to {MOST_IN_A_BURST}"))
        }
        "burst" => {
            simulate(&benchmark, constants, &|test, workers| test.burst((benchmark.clients / workers).ceil() as usize))
        }
        "poisson" => at_rate(ArrivalPattern::Poisson),
        "steady" => at_rate(ArrivalPattern::Steady),
        _ => Err(unknown(line, "arrival")),
    }
}

fn simulate(benchmark: &Benchmark, constants: &Constants, load: PoolLoad) -> Result<Service, String> {
    let workload = benchmark.workload;
    let play = |role, Workers { layout, count }| {
        let replica = benchmark.replica(layout, Pricer::new(benchmark.device, benchmark.engine, constants));
        if replica.room(&workload, workload.full_length()) < 1.0 {
            return Err("one request does not fit in memory");
        }
        let most_running = replica.decode_slots(&workload, role == Role::Both).min(benchmark.clients);
        match load(&LoadTest { replica, workload, role, most_running, slowdown: 1.0 }, count) {
            Some(result) if result.keeps_up => Ok(result),
            Some(_) => Err("it cannot keep up with its requests"),
            None => Err("it has too many steps to simulate"),
        }
    };
    let result = match benchmark.topology {
        Topology::Aggregated(layout) => play(Role::Both, Workers { layout, count: 1.0 })?,
        Topology::Disaggregated { prefill, decode } => play(Role::Prefill, prefill)?.then(&play(Role::Decode, decode)?),
    };
    let mean = result.summary(Statistic::Mean);
    Ok(Service { ttft: mean.ttft, tpot: mean.tpot, ..Service::default() })
}
