//! Sums up how a group's periods vary, so that a comparison can judge their mean without the steps themselves.

use crate::report::steps::{Pauses, PeriodSpread};
use crate::stats::median;
use crate::trace::{Ns, Span, ratio};

/// A step more than this many times the median has a pause in it. That is beyond the tail of ordinary jitter.
const PAUSE_FACTOR: f64 = 4.0;

struct Detail {
    quantiles: usize,
    stretches: usize,
}

/// The fine quantiles include each half percentile.
const FINE: Detail = Detail { quantiles: 201, stretches: 64 };
const COARSE: Detail = Detail { quantiles: 11, stretches: 8 };

impl PeriodSpread {
    /// `periods` are those of all GPUs. The ranks of one step move together, so they count as one step.
    pub fn of(mut periods: Vec<Span>, gpu_count: usize, is_detailed: bool) -> Self {
        periods.sort_unstable();
        let periods: Vec<_> = periods.into_iter().map(Span::duration).collect();
        let Some(median) = median(periods.iter().copied()) else { return Self::default() };
        let detail = if is_detailed { FINE } else { COARSE };
        let gpu_count = gpu_count.clamp(1, periods.len());
        let has_pause = |period: &Ns| *period > median.scaled(PAUSE_FACTOR);
        let usual: Vec<_> = periods.iter().map(|period| if has_pause(period) { median } else { *period }).collect();

        let mut pauses = Pauses::default();
        let mut sum_of_squares = 0.0;
        for run in periods.split(|period| !has_pause(period)) {
            let length = run.iter().map(|period| *period - median).sum::<Ns>().per(gpu_count as u64);
            pauses.steps += ratio(run.len() as f64, gpu_count as f64);
            pauses.total_ns += length;
            pauses.longest_ns = pauses.longest_ns.max(length);
            sum_of_squares += length.as_f64().powi(2);
        }
        pauses.root_square_ns = Ns::rounded(sum_of_squares.sqrt());

        let steps = periods.len() / gpu_count;
        Self {
            steps: ratio(periods.len() as f64, gpu_count as f64),
            mean_ns: mean(&periods),
            stretches_ns: stretch_means(&usual, steps / steps.div_ceil(detail.stretches)),
            quantiles_ns: quantiles(periods, detail.quantiles),
            pauses,
        }
    }
}

fn mean(periods: &[Ns]) -> Ns {
    periods.iter().copied().sum::<Ns>().per(periods.len() as u64)
}

fn stretch_means(periods: &[Ns], count: usize) -> Vec<Ns> {
    let edge = |index: usize| index * periods.len() / count;
    (0..count).map(|index| mean(&periods[edge(index)..edge(index + 1)])).collect()
}

/// Where the periods are few, these are the periods themselves.
fn quantiles(mut periods: Vec<Ns>, most: usize) -> Vec<Ns> {
    periods.sort_unstable();
    if periods.len() <= most {
        return periods;
    }
    let at = |index: usize| {
        let position = (periods.len() - 1) as f64 * index as f64 / (most - 1) as f64;
        let [low, high] = [position.floor(), position.ceil()].map(|rank| rank as usize);
        periods[low] + (periods[high] - periods[low]).scaled(position.fract())
    };
    (0..most).map(at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::span;

    #[test]
    fn the_ranks_of_a_step_are_one_step_and_neighbouring_pauses_one_pause() {
        let lengths = [10, 10, 110, 210, 10, 10, 410, 10];
        let one_gpu = lengths.iter().zip(0..).map(|(length, index)| span(1000 * index, 1000 * index + length));
        let spread = PeriodSpread::of(one_gpu.clone().chain(one_gpu).collect(), 2, true);
        assert_eq!((spread.steps, spread.stretches_ns), (8.0, vec![Ns(10); 8]));
        // The pauses are 100 + 200 and 400.
        let Pauses { steps, total_ns, root_square_ns, longest_ns } = spread.pauses;
        assert_eq!((steps, total_ns, root_square_ns, longest_ns), (3.0, Ns(700), Ns(500), Ns(400)));
    }

    #[test]
    fn a_long_run_keeps_few_numbers() {
        let spread = PeriodSpread::of((0..=100_000).map(|index| span(index, 2 * index)).collect(), 1, true);
        assert!(spread.stretches_ns.len() <= 64);
        assert_eq!((spread.quantiles_ns.len(), spread.quantiles_ns[198]), (201, Ns(99_000)));
    }
}
