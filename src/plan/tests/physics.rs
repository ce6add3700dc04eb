//! Laws that every prediction obeys, whatever the model, the device and the load.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::knowledge::models::video::VIDEO_MODELS;
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::Seconds;
use crate::plan::step::{Correction, Operator, StepCorrection};
use crate::plan::video::{self, Video};
use crate::plan::workload::Workload;
use crate::testing::seeded;
use crate::trace::Category;

/// Comparisons allow this much for rounding.
const SLACK: f64 = 1.0 + 1e-6;

#[derive(Clone, Debug)]
struct Sample {
    model: &'static Model,
    device: Device,
    layout: GpuLayout,
    precision: Precision,
    engine: Engine,
    preset: Preset,
    workload: Workload,
    concurrency: f64,
}

impl Sample {
    fn on<'a>(&'a self, device: &'a Device) -> Replica<'a> {
        Replica::new(self.model, self.layout, self.precision, Pricer::new(device, self.engine, self.preset.constants()))
    }

    fn times(&self, device: &Device) -> Times {
        let replica = self.on(device);
        let aggregated = replica.aggregated(&self.workload, self.concurrency);
        Times {
            request: Seconds(self.concurrency / aggregated.requests_per_s),
            ttft: aggregated.ttft,
            tpot: aggregated.tpot,
            prefill_only_ttft: replica.prefill_only(&self.workload, self.concurrency).ttft,
            decode_only_tpot: replica.decode_only(&self.workload, self.concurrency).tpot,
        }
    }

    /// The parameters that each token is multiplied by.
    fn active_parameters(&self) -> f64 {
        let active_share = self.model.moe.map_or(0.0, |moe| f64::from(moe.active) / f64::from(moe.experts));
        self.model.common_parameters(1) + self.model.expert_parameters() * active_share
    }
}

#[derive(Debug)]
struct Times {
    request: Seconds,
    ttft: Seconds,
    tpot: Seconds,
    prefill_only_ttft: Seconds,
    decode_only_tpot: Seconds,
}

impl Times {
    fn are_all_within(&self, other: &Self) -> bool {
        self.request <= other.request * SLACK
            && self.ttft <= other.ttft * SLACK
            && self.tpot <= other.tpot * SLACK
            && self.prefill_only_ttft <= other.prefill_only_ttft * SLACK
            && self.decode_only_tpot <= other.decode_only_tpot * SLACK
    }
}

/// The time of an operator at the best rates on the data sheet, whatever its format.
fn least_time(operator: &Operator, device: &Device) -> Seconds {
    let narrow_rates = [device.fp8_tflops, device.int8_tops, device.fp4_tflops];
    let tflops = narrow_rates.into_iter().flatten().fold(device.bf16_tflops, f64::max);
    let gb_per_s = match operator.category {
        Some(Category::Collective) => device.link_gb_per_s + device.network_gb_per_s,
        _ => device.memory_gb_per_s,
    };
    Seconds((operator.flops.0 / tflops / 1e12).max(operator.bytes.0 / gb_per_s / 1e9))
}

prop_compose! {
    fn samples()(
        model in select(Vec::from_iter(Model::all())),
        device in select(Device::all()),
        layout in any::<prop::sample::Index>(),
        (weights, kv) in (select(&NumberFormat::ALL), select(&[NumberFormat::Bf16, NumberFormat::Fp8])),
        (engine, preset) in (select(&Engine::ALL), select(&[Preset::Serving, Preset::Tuned])),
        (input, output, concurrency) in (0.0..17.0f64, 1.0..13.0f64, 0.0..11.0f64),
        (prefix_hit, drafts, acceptance) in (select(&[0.0, 0.3, 1.0]), select(&[0.0, 0.0, 3.0]), 0.0..1.0),
    ) -> Sample {
        let [input, output, concurrency] = [input, output, concurrency].map(|power| power.exp2().round());
        let workload = Workload { prefix_hit, drafts, acceptance, ..Workload::plain(input, output) };
        let layout = *layout.get(&GpuLayout::usual(model, 64, &[1, 2, 3]));
        Sample { model, device, layout, precision: Precision { weights, kv }, engine, preset, workload, concurrency }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_operator_beats_the_data_sheet_however_it_is_calibrated(
        sample in samples(),
        scale in select(&[0.01, 1.0, 3.0]),
    ) {
        let both = StepCorrection { scale, host: Some(Seconds::ZERO) };
        let correction = Correction { decode: both, prefill: both, launch_scale: scale };
        let replica = Replica { correction, ..sample.on(&sample.device) };
        for prompt_tokens in [0.0, sample.workload.uncached()] {
            for operator in replica.operators(&sample.workload.batch(sample.concurrency, prompt_tokens)) {
                prop_assert!(operator.time.0.is_finite() && operator.time >= operator.floor, "{operator:?}");
                prop_assert!(operator.time * SLACK >= least_time(&operator, &sample.device), "{operator:?}");
            }
        }
    }

    /// The roofline here comes from the model's size alone, with none of the operator list.
    #[test]
    fn no_deployment_beats_the_roofline(sample in samples()) {
        let Sample { device, layout, workload, .. } = &sample;
        let format = sample.precision.weights;
        let times = sample.times(device);
        let tokens = (workload.uncached() + workload.output - 1.0) * sample.concurrency;
        let peak = device.peak(format).0.max(device.bf16_tflops * 1e12) * f64::from(layout.gpus());
        prop_assert!(2.0 * sample.active_parameters() * tokens / times.request.0 <= peak);
        let weights_per_gpu = format.size() * sample.active_parameters() / f64::from(layout.stage_gpus());
        let reading = weights_per_gpu / device.bandwidth() / (1.0 + workload.drafts);
        prop_assert!(times.tpot >= reading && times.decode_only_tpot >= reading);
    }

    #[test]
    fn more_bandwidth_is_never_slower(sample in samples(), factor in 1.0..4.0) {
        let device = &sample.device;
        let before = sample.times(device);
        for faster in [
            Device { memory_gb_per_s: device.memory_gb_per_s * factor, ..device.clone() },
            Device { link_gb_per_s: device.link_gb_per_s * factor, ..device.clone() },
            Device { network_gb_per_s: device.network_gb_per_s * factor, ..device.clone() },
        ] {
            let after = sample.times(&faster);
            prop_assert!(after.are_all_within(&before), "{before:?} became {after:?}");
        }
    }

    #[test]
    fn more_compute_or_less_work_is_never_slower(sample in samples(), factor in 1.0..4.0) {
        let Sample { device, workload, concurrency, .. } = &sample;
        let faster = Device { bf16_tflops: device.bf16_tflops * factor, ..device.clone() };
        let time = |device, decodes| sample.on(device).time(&workload.batch(decodes, workload.uncached()));
        let slowest = time(device, concurrency * factor) * SLACK;
        prop_assert!(time(&faster, concurrency * factor) <= slowest);
        prop_assert!(time(device, *concurrency) <= slowest);
    }

    #[test]
    fn video_obeys_the_same_laws(
        device in select(Device::all()),
        model in select(&VIDEO_MODELS),
        frames in 1..200u32,
        ulysses in select(&[1, 2, 4]),
    ) {
        let video = Video { model, frames: frames.into(), ..Video::benchmark(NumberFormat::Bf16, ulysses) };
        for operator in video.operators(&video::pricer(&device), false) {
            prop_assert!(operator.time.0 * SLACK >= operator.flops.0 / device.bf16_tflops / 1e12);
        }
        let faster = Device {
            memory_gb_per_s: 2.0 * device.memory_gb_per_s,
            link_gb_per_s: 2.0 * device.link_gb_per_s,
            ..device.clone()
        };
        prop_assert!(video.time(&video::pricer(&faster)) <= video.time(&video::pricer(&device)));
    }
}
