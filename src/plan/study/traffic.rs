//! What the form says of the traffic, once it has an arrival rate.

use serde::Deserialize;

use super::cases::{CaseField, WorkloadCase};
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::simulation::Statistic;
use crate::plan::traffic::{ArrivalPattern, LengthBounds, LengthSource, LengthSpread, RequestLog, Traffic};
use crate::text::count;

/// Each chunk of a prompt is a step to price, so the mean prompt may have no more than this.
const MOST_CHUNKS: f64 = 32.0;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ArrivalChoice {
    Poisson,
    Steady,
    Burst,
    Log,
}

/// All that swept workloads have in common. Each has its own rate and mean lengths.
pub struct TrafficSettings {
    arrival: ArrivalChoice,
    burst_size: u32,
    input_bounds: Option<LengthBounds>,
    output_bounds: Option<LengthBounds>,
    pub log: Option<RequestLog>,
    pub statistic: Statistic,
    /// The limits must hold at so many times the rate.
    pub peak_factor: f64,
    /// Each pool gets so many replicas beyond those that it needs.
    pub spares: f64,
}

impl TrafficSettings {
    /// Returns `None` where no rate is typed.
    pub fn read(form: &mut FormReader) -> Option<Self> {
        if form.text(Key::Rate).is_empty() {
            return None;
        }
        refuse_endless_prefills(form);
        let log = read_log(form);
        let arrival = form.choice(Key::Arrival);
        if arrival == Some(ArrivalChoice::Log) && log.as_ref().is_some_and(|log| log.requests_per_s().is_none()) {
            form.refuse(Key::Arrival, "The log has no times.");
        }
        let mut settings = Self {
            burst_size: if arrival == Some(ArrivalChoice::Burst) { form.whole_number(Key::BurstSize) } else { 1 },
            input_bounds: None,
            output_bounds: None,
            log,
            peak_factor: 1.0 + form.number(Key::Headroom) / 100.0,
            spares: form.number(Key::Spares),
            statistic: form.choice(Key::Percentile)?,
            arrival: arrival?,
        };
        if !form.scenario.has(Key::Log) {
            settings.input_bounds = read_bounds(form, Key::Input, Key::ShortestInput, Key::LongestInput);
            settings.output_bounds = read_bounds(form, Key::Output, Key::ShortestOutput, Key::LongestOutput);
        }
        Some(settings)
    }

    /// The traffic that the limits must hold under, which includes the headroom.
    pub fn at_peak(&self, case: &WorkloadCase) -> Option<Traffic<'_>> {
        let workload = case.workload;
        let lengths = match &self.log {
            Some(log) => LengthSource::Logged {
                log,
                input_factor: workload.input / log.mean(|entry| entry.input),
                output_factor: workload.output / log.mean(|entry| entry.output),
            },
            None => {
                let image_tokens = workload.images * workload.tokens_per_image;
                let with_images = |bounds: LengthBounds| LengthBounds {
                    least: bounds.least + image_tokens,
                    most: bounds.most + image_tokens,
                };
                LengthSource::Spread {
                    input: LengthSpread::new(workload.input, self.input_bounds.map(with_images)),
                    output: LengthSpread::new(workload.output, self.output_bounds),
                }
            }
        };
        let arrivals = match self.arrival {
            ArrivalChoice::Poisson => ArrivalPattern::Poisson,
            ArrivalChoice::Steady => ArrivalPattern::Steady,
            ArrivalChoice::Burst => ArrivalPattern::Bursts(self.burst_size),
            ArrivalChoice::Log => ArrivalPattern::Logged(self.log.as_ref()?),
        };
        Some(Traffic { requests_per_s: case.typed[CaseField::Rate]? * self.peak_factor, arrivals, lengths })
    }

    pub fn has_equal_requests(&self) -> bool {
        self.log.is_none() && self.input_bounds.is_none() && self.output_bounds.is_none()
    }
}

fn refuse_endless_prefills(form: &mut FormReader) {
    let input = form.numbers(Key::Input).into_iter().fold(0.0, f64::max);
    if form.numbers(Key::TokenBudget).iter().any(|budget| input / budget > MOST_CHUNKS) {
        let least = count((input / MOST_CHUNKS).ceil() as u64);
        form.refuse(
            Key::TokenBudget,
            format!("A prompt would take too many steps to simulate. Enter at least {least}."),
        );
    }
}

fn read_log(form: &mut FormReader) -> Option<RequestLog> {
    let log = RequestLog::from_text(form.scenario.get(Key::Log)?);
    if log.is_none() {
        form.refuse(Key::Log, "The request log cannot be used: it was cut short or edited.");
    }
    log
}

fn read_bounds(form: &mut FormReader, mean_key: Key, least_key: Key, most_key: Key) -> Option<LengthBounds> {
    let least = form.optional(least_key);
    let Some(most) = form.optional(most_key) else {
        if least.is_some() {
            form.refuse(most_key, "Enter the longest too.");
        }
        return None;
    };
    let least = least.unwrap_or(1.0);
    for mean in form.numbers(mean_key) {
        let shown = count(mean as u64);
        if least > mean {
            form.refuse(least_key, format!("It is over the mean of {shown}."));
        } else if most < mean {
            form.refuse(most_key, format!("It is under the mean of {shown}."));
        }
    }
    Some(LengthBounds { least, most })
}
