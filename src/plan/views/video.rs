//! Inside a video step: one denoising step, and the whole video.

use std::ops::Range;

use super::answer::{Answer, Basis, Grounds};
use super::side_by_side::{self, DeviceStep};
use super::trust::tile_with_range;
use super::{operators, words};
use crate::knowledge::hardware::Device;
use crate::knowledge::models::video::{VIDEO_MODELS, VideoModel, WAN_2_2};
use crate::knowledge::units::Seconds;
use crate::plan::fitted::FITTED;
use crate::plan::form::FormReader;
use crate::plan::key::{DROPPED_MODEL, Key};
use crate::plan::study::Devices;
use crate::plan::video::{Guidance, StepCache, Video, pricer};
use crate::text::{count, counted};
use crate::view::{Block, Mark, Plot, Point, Unit, axis, point, series, tile};

const MOST_CHARTED_ULYSSES: u32 = 16;

fn read_model(form: &mut FormReader) -> Option<VideoModel> {
    let id = form.chosen_id(Key::VideoModel);
    if id != DROPPED_MODEL {
        return VIDEO_MODELS.into_iter().find(|model| model.id == id);
    }
    let json = serde_json::from_str(form.text(Key::VideoConfig)).ok();
    match json.and_then(|json| VideoModel::from_config(&json)).unwrap_or_else(|| Err("it was cut short".into())) {
        Ok(model) => Some(model),
        Err(reason) => {
            form.refuse(Key::VideoModel, format!("The config cannot be used: {reason}."));
            None
        }
    }
}

/// Reads a text such as "5-18", which counts from 1 and includes both ends. A blank means all.
fn read_range(form: &mut FormReader, key: Key, most: u32) -> Range<u32> {
    let text = form.text(key);
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    if let Ok(first @ 1..) = first.trim().parse::<u32>()
        && let Ok(last) = last.trim().parse()
        && (first..=most).contains(&last)
    {
        return first - 1..last;
    }
    if !text.is_empty() {
        form.refuse(key, format!("Enter a range inside `1-{most}`."));
    }
    0..most
}

fn read_video(form: &mut FormReader) -> Option<Video> {
    let batch = form.number(Key::VideoBatch);
    let width = form.number(Key::Width);
    let height = form.number(Key::Height);
    let frames = form.number(Key::Frames);
    let prompt_tokens = form.number(Key::VideoPrompt);
    let steps = form.whole_number(Key::Steps);
    let ulysses = form.whole_number(Key::Ulysses);
    let interval = form.whole_number(Key::CacheInterval);
    let format = form.choice(Key::VideoWeights)?;
    let attention_format = form.choice(Key::VideoAttention)?;
    let guidance = form.choice(Key::Guidance)?;
    let model = read_model(form)?;
    if !model.heads.is_multiple_of(ulysses) {
        form.refuse(Key::Ulysses, format!("{ulysses} does not divide the {} attention heads.", model.heads));
    }
    let cache = StepCache {
        interval,
        steps: read_range(form, Key::CacheSteps, steps),
        blocks: read_range(form, Key::CacheBlocks, model.blocks),
    };
    Some(Video {
        model,
        batch,
        width,
        height,
        frames,
        prompt_tokens,
        steps,
        format,
        attention_format,
        ulysses,
        guidance,
        cache,
    })
}

fn full_step<'a>(video: &Video, device: &'a Device, reserved: f64) -> DeviceStep<'a> {
    let was_fitted = FITTED.video_devices.contains(&device.id) && video.model.heads == WAN_2_2.heads;
    DeviceStep {
        device,
        basis: if was_fitted { Basis::Calibrated } else { Basis::SpecsOnly },
        // The video results are too few, and too alike, for their narrow band to be believed.
        band: Some(FITTED.bands.tpot),
        operators: video.operators(&pricer(device), false),
        memory: video.memory(device, reserved),
    }
}

pub fn answer(form: &mut FormReader) -> Option<Answer> {
    // All fields are read before any failure returns, so that every problem is noted.
    let video = read_video(form);
    let devices = Devices::read(form);
    let reserved = form.number(Key::VideoReserved) / 100.0;
    Some(describe(&video?, &devices?, reserved))
}

fn describe(video: &Video, devices: &Devices, reserved: f64) -> Answer {
    let device = &devices.main;
    let step = full_step(video, device, reserved);
    let mut blocks = vec![tiles(video, &step)];
    blocks.extend(operators::breakdown(&step.operators));
    blocks.extend(operators::memory(&step.memory, "Cached residual"));
    blocks.push(scaling_chart(video, device));
    blocks.push(side_by_side::block(devices.main_first().map(|device| full_step(video, device, reserved)).collect()));
    let explanation = format!(
        "Only the transformer is timed, not the text encoder or the VAE. The fit rests on just {} tuned MLPerf results \
         for Wan 2.2 on NVIDIA GPUs, so the ranges are the wider ones of language models. An untuned pipeline will be \
         slower.",
        FITTED.bands.video.rows
    );
    Answer {
        headline: format!(
            "{} denoises {} of {} in {} on {} × {}, and {}.",
            video.model.name,
            counted(video.batch as u64, "video"),
            counted(video.frames as u64, "frame"),
            words::time(video.time(&pricer(device))),
            video.gpus(),
            device.name,
            operators::verdict(&step.operators)
        ),
        grounds: Some(Grounds { basis: step.basis, explanation }),
        warnings: Vec::from_iter(operators::deficit_warning(&step.memory)),
        blocks,
        operators: step.operators,
        ..Answer::default()
    }
}

fn tiles(video: &Video, step: &DeviceStep) -> Block {
    let pricer = pricer(step.device);
    let all_steps = video.time(&pricer);
    let mut tiles = vec![
        tile_with_range("All steps", step.band, Unit::Time, all_steps.ns()),
        tile("A full step", step.time(), format!("{} tokens a video", count(video.tokens() as u64))),
    ];
    if video.cached_steps() > 0 {
        let note = format!("{} of the {}", video.cached_steps(), counted(video.steps.into(), "step"));
        tiles.push(tile("A cached step", video.step_time(&pricer, true), note));
    }
    tiles.push(operators::communication_tile(&step.operators, "a full step"));
    let gpu_hours = all_steps / Seconds::HOUR * f64::from(video.gpus()) / video.batch;
    tiles.push(match step.device.usd_per_hour() {
        Some(price) => tile_with_range("Cost of a video", step.band, Unit::Dollars, gpu_hours * price),
        None => tile_with_range("GPU-hours for a video", step.band, Unit::Number, gpu_hours),
    });
    Block::Tiles(tiles)
}

fn scaling_points(video: &Video, device: &Device, guidance: Guidance) -> Vec<Point> {
    let dot = |ulysses| {
        let variant = Video { ulysses, guidance, ..video.clone() };
        let time = variant.time(&pricer(device));
        Point { label: Some(format!("Ulysses {ulysses}")), ..point(variant.gpus().into(), time.ns()) }
    };
    (1..=MOST_CHARTED_ULYSSES).filter(|ulysses| video.model.heads.is_multiple_of(*ulysses)).map(dot).collect()
}

fn scaling_chart(video: &Video, device: &Device) -> Block {
    let line = |name, tone: &str, guidance| series(name, tone, Mark::Path, scaling_points(video, device, guidance));
    Block::Plot(Plot {
        title: "Time against GPUs".into(),
        about: String::new(),
        x: axis("GPUs", Unit::Count),
        y: axis("All steps", Unit::Time),
        series: match video.guidance {
            Guidance::Off => vec![line("Ulysses", "compute", Guidance::Off)],
            Guidance::Batched | Guidance::Parallel => vec![
                line("Ulysses", "compute", Guidance::Batched),
                line("Ulysses and CFG parallelism", "wait", Guidance::Parallel),
            ],
        },
    })
}
