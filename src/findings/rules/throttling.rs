//! A GPU computes at a clock well below what it reaches elsewhere in the capture.

use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Fix, Nature, Rule};
use crate::replay::{Change, Share};
use crate::text::{counted, percent};
use crate::trace::{Channel, Column, Gpu, GpuId, Id, Ns, Sample, Span};

pub const RULE: Rule =
    Rule { id: "throttling", nature: Nature::Loss, takes_from: &["late-rank", "step-outlier"], find, facts: &[] };

/// Under load a healthy GPU gives up a few percent of its highest boost.
const LEAST_DROP: f64 = 0.12;
const FEWEST_SAMPLES: usize = 50;
const MOST_SAMPLES: usize = 20_000;
/// The counter overflows now and then, and no GPU's clock lies outside this range.
const POSSIBLE_HZ: std::ops::Range<f64> = 1e8..5e9;
/// A few readings are too high, so the peak is the clock that this share of them stays under.
const PEAK_QUANTILE: f64 = 0.98;

struct Clock {
    gpu: GpuId,
    peak_hz: f64,
    /// The mean while a kernel computes.
    computing_hz: f64,
    samples: usize,
    slowest: Ns,
}

impl Clock {
    fn drop_below(&self, peak_hz: f64) -> f64 {
        1.0 - self.computing_hz / peak_hz
    }
}

fn find(input: &RuleInput) -> Option<Draft> {
    let mut clocks: Vec<_> = input.trace.gpu_ids().filter_map(|gpu| clock_of(input, gpu)).collect();
    // A GPU that is throttled throughout shows only beside the others of its model.
    let model = |gpu: GpuId| input.analysis.gpu(gpu).map(|row| &row.name);
    let peaks: Vec<_> = clocks.iter().map(|clock| (model(clock.gpu), clock.peak_hz)).collect();
    for clock in &mut clocks {
        let alike = peaks.iter().filter(|(name, _)| *name == model(clock.gpu));
        clock.peak_hz = alike.map(|(_, peak)| *peak).fold(0.0, f64::max);
    }
    let drop = |clock: &Clock| clock.drop_below(clock.peak_hz);
    clocks.retain(|clock| drop(clock) >= LEAST_DROP);
    let worst = clocks.iter().max_by(|a, b| drop(a).total_cmp(&drop(b)))?;
    let compute = |clock: &Clock| input.analysis.gpus[clock.gpu.index()].budget.compute_ns;
    let label = input.analysis.label(worst.gpu);
    let evidence = vec![
        format!(
            "While {label} computes, its clock is {:.0} MHz on average ({}), against a peak of {:.0} MHz in \
             this capture.",
            worst.computing_hz / 1e6,
            counted(worst.samples as u64, "sample"),
            worst.peak_hz / 1e6
        ),
        "Kernels that are bound by arithmetic slow down with the clock. Those bound by memory hardly do.".into(),
    ];
    let changes = clocks.iter().map(|clock| Change::Compute(clock.gpu, at_full_clock(drop(clock)))).collect();
    Some(Draft {
        title: format!("{label} computes at a clock {} below its peak", percent(100.0 * drop(worst))),
        lost: clocks.iter().map(|clock| compute(clock).scaled(1.0 - at_full_clock(drop(clock)).likely)).sum(),
        fix: Some(Fix { premise: "At its peak clock".into(), changes }),
        place: Span::new(worst.slowest, worst.slowest).padded(Ns::from_ms(10)),
        evidence,
        ..Draft::default()
    })
}

/// The trace does not say how much of the compute follows the clock: between a quarter and all of it.
fn at_full_clock(drop: f64) -> Share {
    Share { least: 1.0 - drop, likely: 1.0 - 0.6 * drop, most: 1.0 - 0.25 * drop }
}

fn clock_of(input: &RuleInput, id: GpuId) -> Option<Clock> {
    let gpu = input.trace.gpu(id);
    let all = spread_samples(&input.trace.hardware_of(gpu)?.counter(Channel::Clock)?.samples);
    let computing: Vec<_> =
        all.iter().filter(|sample| input.window.holds(sample.time) && computes(gpu, sample.time)).collect();
    if computing.len() < FEWEST_SAMPLES {
        return None;
    }
    let mut values: Vec<_> = all.iter().map(|sample| sample.value).collect();
    values.sort_by(f64::total_cmp);
    let peak = (values.len() as f64 * PEAK_QUANTILE) as usize;
    Some(Clock {
        gpu: id,
        peak_hz: values[peak],
        computing_hz: computing.iter().map(|sample| sample.value).sum::<f64>() / computing.len() as f64,
        samples: computing.len(),
        slowest: computing.iter().min_by(|a, b| a.value.total_cmp(&b.value))?.time,
    })
}

fn spread_samples(samples: &Column<Sample>) -> Vec<Sample> {
    let spread = samples.iter().step_by(samples.len().div_ceil(MOST_SAMPLES).max(1));
    spread.filter(|sample| POSSIBLE_HZ.contains(&sample.value)).copied().collect()
}

/// Only the last work that began is looked at, which may miss a moment but never invents one.
fn computes(gpu: &Gpu, moment: Ns) -> bool {
    let begun = gpu.work.partition_point(|work| work.span.start <= moment);
    let last = begun.checked_sub(1).map(|last| &gpu.work[last]);
    last.is_some_and(|work| work.category.is_compute() && work.span.holds(moment))
}

#[cfg(test)]
mod tests {
    use crate::findings::tests::{finding, findings_of};
    use crate::testing::{Export, GEMM};

    /// Computes for 20 ms, after a millisecond of idling at 2,000 MHz.
    fn computing_at(mhz: i64) -> Export {
        let export = Export::new();
        for kernel in 0..20 {
            export.launch(kernel * 2, 1000 + kernel * 1000..2000 + kernel * 1000, GEMM);
        }
        let clock = |time| if time < 1000 { 2_000_000_000 } else { mhz * 1_000_000 };
        export.metric(1, "GPC Clock Frequency [MHz]", (0..210).map(|sample| (sample * 100, clock(sample * 100))));
        export
    }

    #[test]
    fn a_clock_a_quarter_below_its_peak_is_throttled() {
        let finding = finding(&findings_of(&computing_at(1500)), "throttling");
        assert!((finding.impact_ms.unwrap() - 20.0 * 0.25 * 0.6).abs() < 1e-6, "{finding:?}");
        assert!(finding.evidence[0].contains("1500 MHz") && finding.evidence[0].contains("2000 MHz"));
    }

    #[test]
    fn a_little_less_boost_under_load_is_healthy() {
        assert!(findings_of(&computing_at(1850)).iter().all(|finding| finding.id != "throttling"));
    }
}
