use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::knowledge::precision::Format;
use crate::knowledge::units::Seconds;
use crate::plan::serving::Workload;
use crate::plan::step::Correction;
use crate::plan::video::{self, VIDEO_MODELS, Video};
use crate::testing::seeded;

#[derive(Clone, Debug)]
struct Sample {
    model: &'static Model,
    device: Device,
    layout: Layout,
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

    /// The time of a request, then of a token, in each kind of replica.
    fn times(&self, device: &Device) -> [Seconds; 4] {
        let (replica, workload, load) = (self.on(device), &self.workload, self.concurrency);
        let both = replica.aggregated(workload, load);
        [
            Seconds(load / both.requests_per_s),
            replica.prefill_only(workload, load).ttft,
            both.tpot,
            replica.decode_only(workload, load).tpot,
        ]
    }
}

prop_compose! {
    fn samples()(
        model in select(Vec::from_iter(Model::all())),
        device in select(Device::all()),
        layout in any::<prop::sample::Index>(),
        (weights, kv) in (select(&Format::ALL), select(&[Format::Bf16, Format::Fp8])),
        (engine, preset) in (select(&Engine::ALL), select(&[Preset::Serving, Preset::Tuned])),
        (input, output, concurrency) in (0.0..17.0f64, 1.0..13.0f64, 0.0..11.0f64),
        (prefix_hit, drafts, acceptance) in (select(&[0.0, 0.3, 1.0]), select(&[0.0, 0.0, 3.0]), 0.0..1.0),
    ) -> Sample {
        let [input, output, concurrency] = [input, output, concurrency].map(|power| power.exp2().round());
        let workload = Workload { prefix_hit, drafts, acceptance, ..Workload::plain(input, output) };
        let layout = *layout.get(&Layout::usual(model, 64, &[1, 2, 3]));
        Sample { model, device, layout, precision: Precision { weights, kv }, engine, preset, workload, concurrency }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_operator_beats_the_data_sheet_however_it_is_calibrated(sample in samples(), scale in select(&[0.01, 1.0, 3.0])) {
        let correction = Correction { decode: scale, prefill: scale, launch: scale };
        let (device, replica) = (&sample.device, Replica { correction, ..sample.on(&sample.device) });
        let peak = [device.fp8_tflops, device.int8_tops, device.fp4_tflops].into_iter().flatten().fold(device.bf16_tflops, f64::max);
        for prompt_tokens in [0.0, sample.workload.uncached()] {
            for own in replica.operators(&sample.workload.batch(sample.concurrency, prompt_tokens)) {
                let is_on_link = own.category == Some(crate::trace::Category::Collective);
                let rate = if is_on_link { device.link_gb_per_s + device.network_gb_per_s } else { device.memory_gb_per_s };
                let least = (own.flops.0 / peak / 1e12).max(own.bytes.0 / rate / 1e9);
                prop_assert!(own.time.0.is_finite() && own.time >= own.floor && own.time.0 >= least * 0.999_999, "{own:?}");
            }
        }
    }

    /// From the model's size alone, with none of the operator list.
    #[test]
    fn no_deployment_beats_the_roofline(sample in samples()) {
        let Sample { model, device, layout, workload, .. } = &sample;
        let experts = model.moe.map_or(0.0, |moe| model.expert_parameters() * f64::from(moe.active) / f64::from(moe.experts));
        let (active, format) = (model.common_parameters(1) + experts, sample.precision.weights);
        let [request, _, tpot, decode_tpot] = sample.times(device);
        let flops = 2.0 * active * (workload.uncached() + workload.output - 1.0) * sample.concurrency;
        prop_assert!(flops / request.0 <= device.peak(format).0.max(device.bf16_tflops * 1e12) * f64::from(layout.gpus()));
        let reading = format.size() * active / f64::from(layout.stage_gpus()) / device.bandwidth() / (1.0 + workload.drafts);
        prop_assert!(tpot >= reading && decode_tpot >= reading);
    }

    #[test]
    fn more_bandwidth_is_never_slower(sample in samples(), factor in 1.0..4.0, part in 0..3usize) {
        let mut faster = sample.device.clone();
        *[&mut faster.memory_gb_per_s, &mut faster.link_gb_per_s, &mut faster.network_gb_per_s][part] *= factor;
        for (before, after) in sample.times(&sample.device).into_iter().zip(sample.times(&faster)) {
            prop_assert!(after.0 <= before.0 * (1.0 + 1e-9), "{before:?} became {after:?}");
        }
        let ttft = |device| sample.on(device).aggregated(&sample.workload, sample.concurrency).ttft.0;
        prop_assert!(ttft(&faster) <= ttft(&sample.device) * (1.0 + 1e-6));
    }

    #[test]
    fn more_compute_or_less_work_is_never_slower(sample in samples(), factor in 1.0..4.0) {
        let faster = Device { bf16_tflops: sample.device.bf16_tflops * factor, ..sample.device.clone() };
        let time = |device, decodes| sample.on(device).time(&sample.workload.batch(decodes, sample.workload.uncached())).0;
        let before = time(&sample.device, sample.concurrency * factor) * (1.0 + 1e-9);
        prop_assert!(time(&faster, sample.concurrency * factor) <= before && time(&sample.device, sample.concurrency) <= before);
    }

    #[test]
    fn video_obeys_the_same_laws(device in select(Device::all()), model in select(&VIDEO_MODELS), frames in 1..200u32, ulysses in select(&[1, 2, 4])) {
        let video = Video { model, frames: frames.into(), ..Video::benchmark(Format::Bf16, ulysses) };
        let operators = video.operators(&video::pricer(&device), false);
        prop_assert!(operators.iter().all(|own| own.time.0 >= own.flops.0 / device.bf16_tflops / 1e12 * 0.999_999));
        let faster = Device { memory_gb_per_s: 2.0 * device.memory_gb_per_s, link_gb_per_s: 2.0 * device.link_gb_per_s, ..device.clone() };
        prop_assert!(video.time(&video::pricer(&faster)) <= video.time(&video::pricer(&device)));
    }
}
