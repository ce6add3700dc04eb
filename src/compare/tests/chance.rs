//! The interval against series of periods whose true means are known.

use fastrand::Rng;

use crate::compare::significance::ChangeEvidence;
use crate::report::comparison::ChangeInterval;
use crate::report::steps::PeriodSpread;
use crate::trace::{Ns, Span};

const TRIALS: usize = 1000;

/// Periods of about 10 ms, whose logarithm is normal.
#[derive(Clone, Copy, Debug)]
struct Noise {
    deviation: f64,
    /// Of each step with the one before it.
    correlation: f64,
    /// How likely a step is to have a pause of 200 ms.
    pause_chance: f64,
}

const STEADY: Noise = Noise { deviation: 0.03, correlation: 0.0, pause_chance: 0.0 };

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn spread(noise: Noise, steps: usize, factor: f64, random: &mut Rng) -> PeriodSpread {
    let mut level = normal(random);
    let mut start = Ns::ZERO;
    let mut periods = Vec::new();
    for _ in 0..steps {
        level = noise.correlation * level + (1.0 - noise.correlation.powi(2)).sqrt() * normal(random);
        let pause = if random.f64() < noise.pause_chance { Ns::from_ms(200) } else { Ns::ZERO };
        let period = (Ns::from_ms(10).scaled((noise.deviation * level).exp()) + pause).scaled(factor);
        periods.push(Span::new(start, start + period));
        start += period;
    }
    PeriodSpread::of(periods, 1, true)
}

/// The share of trials in which the interval is as asked, when one run is `factor` times as slow as the other.
fn share_of(noise: Noise, steps: usize, factor: f64, is_so: impl Fn(ChangeInterval) -> bool) -> f64 {
    let mut random = Rng::with_seed(steps as u64);
    let trials = (0..TRIALS).map(|_| {
        let mut evidence = ChangeEvidence::default();
        evidence.add(1.0, &spread(noise, steps, 1.0, &mut random), &spread(noise, steps, factor, &mut random), 0.0);
        evidence.interval().unwrap()
    });
    trials.filter(|interval| is_so(*interval)).count() as f64 / TRIALS as f64
}

#[test]
fn equal_runs_are_called_different_at_most_one_time_in_twenty() {
    let independent = [
        STEADY,
        Noise { deviation: 0.5, ..STEADY },
        Noise { deviation: 1.0, ..STEADY },
        Noise { pause_chance: 0.005, ..STEADY },
        Noise { pause_chance: 0.05, ..STEADY },
        Noise { pause_chance: 0.48, ..STEADY },
    ];
    let correlated = |correlation, deviation| Noise { correlation, deviation, ..STEADY };
    let mut cases = Vec::new();
    for noise in independent {
        cases.extend([12, 30, 100, 400].map(|steps| (noise, steps)));
    }
    // A capture must be several times as long as its steps' memory, or it cannot see that it drifts.
    for (correlation, fewest_steps) in [(0.5, 12), (0.8, 30), (0.9, 60), (0.95, 120)] {
        for deviation in [0.1, 0.6] {
            cases.extend([fewest_steps, 400].map(|steps| (correlated(correlation, deviation), steps)));
        }
    }
    for (noise, steps) in cases {
        let wrong = share_of(noise, steps, 1.0, |interval| interval.low_pct > 0.0 || interval.high_pct < 0.0);
        assert!(wrong <= 0.05, "{noise:?} over {steps} steps: {wrong}");
    }
}

#[test]
fn the_interval_holds_a_real_change_and_is_narrow_enough_to_show_it() {
    for noise in [STEADY, Noise { deviation: 0.02, correlation: 0.5, ..STEADY }] {
        assert!(share_of(noise, 400, 1.035, |interval| (interval.low_pct..interval.high_pct).contains(&3.5)) >= 0.95);
        assert!(share_of(noise, 400, 1.035, |interval| interval.low_pct > 1.5) >= 0.95);
    }
    let skewed = Noise { pause_chance: 0.05, deviation: 0.5, ..STEADY };
    assert!(share_of(skewed, 100, 1.5, |interval| (interval.low_pct..interval.high_pct).contains(&50.0)) >= 0.95);
}
