//! Inside a video step: one denoising step, and the whole video.

use super::answer::{Answer, Basis, Grounds};
use super::side_by_side::{self, DeviceStep};
use super::trust::tile_with_range;
use super::{operators, picks, words};
use crate::knowledge::hardware::Device;
use crate::knowledge::models::video::WAN_2_2;
use crate::knowledge::units::Seconds;
use crate::plan::fitted::FITTED;
use crate::plan::form::FormReader;
use crate::plan::key::Key;
use crate::plan::study::{Devices, read_videos};
use crate::plan::video::{Guidance, Video, pricer};
use crate::text::{count, counted};
use crate::view::{Block, Mark, Plot, Point, Unit, axis, point, series, table, tile};

const MOST_CHARTED_ULYSSES: u32 = 16;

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
    let videos = read_videos(form);
    let devices = Devices::read(form);
    let reserved = form.number(Key::VideoReserved) / 100.0;
    let videos = videos?;
    let devices = devices?;
    let picked = picks::case_index(form, videos.len());
    let mut answer = describe(videos.get(picked)?, &devices, reserved);
    if videos.len() > 1 {
        answer.blocks.insert(1, sweep_table(&videos, &devices.main, reserved));
        answer.picked.push(picks::case(picked).to_query());
    }
    Some(answer)
}

fn sweep_table(videos: &[Video], device: &Device, reserved: f64) -> Block {
    table(
        "Videos",
        "One for each value of the lists. The rest of the page is about the picked one.",
        videos.iter().enumerate(),
    )
    .keyed("size", "Size", |(_, video)| format!("{} × {}", video.width, video.height))
    .keyed("frames", "Frames", |(_, video)| Unit::Count.of(video.frames))
    .keyed("steps", "Steps", |(_, video)| video.steps)
    .keyed("cached_steps", "Cached steps", |(_, video)| video.cached_steps())
    .keyed("batch", "Batch", |(_, video)| Unit::Count.of(video.batch))
    .keyed("gpus", "GPUs", |(_, video)| video.gpus())
    .keyed("time", "All steps", |(_, video)| video.time(&pricer(device)))
    .keyed("free_memory", "Free memory", |(_, video)| Unit::Memory.of(video.memory(device, reserved).free().0))
    .picks("Pick", |(index, _)| picks::case(*index).to_query())
    .csv("videos")
    .block()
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
