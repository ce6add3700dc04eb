//! Inside a video step: one denoising step, and the whole video.

use std::ops::Range;

use super::operators::Column;
use super::trust::{Basis, range, ranged};
use super::{Answer, operators, words};
use crate::knowledge::hardware::Device;
use crate::knowledge::precision::Format;
use crate::plan::constants::FITTED;
use crate::plan::form::{DROPPED, Reader};
use crate::plan::study::Devices;
use crate::plan::video::{Guidance, StepCache, VIDEO_MODELS, Video, VideoModel, pricer};
use crate::text::{count, counted};
use crate::trace::Category;
use crate::view::*;

fn read_model(form: &mut Reader) -> Option<VideoModel> {
    let id = form.choice("video");
    if id != DROPPED {
        return VIDEO_MODELS.into_iter().find(|model| model.id == id);
    }
    let read = serde_json::from_str(form.text("video_config")).ok().and_then(|json| VideoModel::from_config(&json));
    let read = read.unwrap_or_else(|| Err("it was cut short".into()));
    read.map_err(|reason| form.refuse("video", format!("The config cannot be used: {reason}."))).ok()
}

/// Typed as "5-18", counting from 1 and with both ends. Blank is all.
fn read_range(form: &mut Reader, key: &str, most: u32) -> Range<u32> {
    let text = form.text(key);
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
        (Ok(first @ 1..), Ok(last)) if first <= last && last <= most => return first - 1..last,
        _ if text.is_empty() => {}
        _ => form.refuse(key, format!("Enter a range inside `1-{most}`.")),
    }
    0..most
}

fn read(form: &mut Reader) -> Option<Video> {
    let [batch, width, height, frames, prompt_tokens] =
        ["videos", "width", "height", "frames", "prompt"].map(|key| form.number(key));
    let [steps, ulysses, interval] = ["steps", "ulysses", "cache_interval"].map(|key| form.number(key) as u32);
    let [format, attention_format] =
        ["video_weights", "video_attention"].map(|key| Format::from_key(form.choice(key)).unwrap_or_default());
    let guidance = match form.choice("guidance") {
        "off" => Guidance::Off,
        "parallel" => Guidance::Parallel,
        _ => Guidance::Batched,
    };
    let model = read_model(form)?;
    if !model.heads.is_multiple_of(ulysses) {
        form.refuse("ulysses", format!("{ulysses} does not divide the {} attention heads.", model.heads));
    }
    let cache = StepCache {
        interval,
        steps: read_range(form, "cache_steps", steps),
        blocks: read_range(form, "cache_blocks", model.blocks),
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

fn basis(video: &Video, device: &Device) -> Basis {
    let was_fitted = FITTED.video_devices.contains(&device.id) && video.model.heads == VIDEO_MODELS[0].heads;
    if was_fitted { Basis::Calibrated } else { Basis::SpecsOnly }
}

pub fn answer(form: &mut Reader) -> Option<Answer> {
    let (video, devices, reserved) = (read(form), Devices::read(form), form.number("video_reserved") / 100.0);
    // The video results are too few, and too alike, for their own narrow band to be believed.
    let (video, devices, band) = (video?, devices?, Some(FITTED.bands.tpot));
    let column = |device: &Device| Column {
        name: device.name.clone(),
        basis: basis(&video, device),
        operators: video.operators(&pricer(device), false),
        memory: video.memory(device, reserved),
        range: range(band, Unit::Time, video.step_time(&pricer(device), false).ns()),
    };
    let (device, Column { operators, memory, basis, .. }) = (&devices.main, column(&devices.main));
    let (whole, step) = (video.time(&pricer(device)), operators::total(&operators, |_| true));
    let links = operators::total(&operators, |own| own.category == Some(Category::Collective));
    let gpu_hours = whole.0 / 3600.0 * f64::from(video.gpus()) / video.batch;
    let mut tiles = vec![
        ranged("All steps", band, Unit::Time, whole.ns()),
        tile("A full step", step, format!("{} tokens a video", count(video.tokens() as u64))),
        tile("Communication", links, format!("{:.0}% of a full step", 100.0 * (links / step))),
        match device.usd_per_hour() {
            Some(price) => ranged("Cost of a video", band, Unit::Dollars, gpu_hours * price),
            None => ranged("GPU-hours for a video", band, Unit::Number, gpu_hours),
        },
    ];
    if video.cached_steps() > 0 {
        let note = format!("{} of the {}", video.cached_steps(), counted(video.steps.into(), "step"));
        tiles.insert(2, tile("A cached step", video.step_time(&pricer(device), true), note));
    }
    let mut blocks = vec![Block::Tiles(tiles)];
    blocks.extend(operators::breakdown(&operators));
    blocks.extend(operators::memory(&memory, "Cached residual"));
    let others = devices.compared.iter().filter(|own| own.id != device.id);
    blocks.extend([
        scaling(&video, device),
        operators::side_by_side([device].into_iter().chain(others).map(column).collect()),
    ]);
    let evidence = format!(
        "Only the transformer is timed, not the text encoder or the VAE. The fit rests on just {} tuned MLPerf results for Wan 2.2 on NVIDIA GPUs, so the ranges are the wider ones of language models. An untuned pipeline will be slower.",
        FITTED.bands.video.rows
    );
    Some(Answer {
        headline: format!(
            "{} denoises {} of {} in {} on {} × {}, and {}.",
            video.model.name,
            counted(video.batch as u64, "video"),
            counted(video.frames as u64, "frame"),
            words::time(whole),
            video.gpus(),
            device.name,
            operators::verdict(&operators)
        ),
        basis: Some((basis.into(), evidence)),
        warnings: Vec::from_iter(operators::deficit(&memory)),
        blocks,
        operators,
        ..Answer::default()
    })
}

fn scaling(video: &Video, device: &Device) -> Block {
    let line = |(name, tone, guidance): (&str, &str, Guidance)| {
        let dot = |ulysses| {
            let own = Video { ulysses, guidance, ..video.clone() };
            Point {
                label: Some(format!("Ulysses {ulysses}")),
                ..point(own.gpus().into(), own.time(&pricer(device)).ns())
            }
        };
        series(name, tone, Mark::Path, (1..=16).filter(|ulysses| video.model.heads.is_multiple_of(*ulysses)).map(dot))
    };
    let kinds = match video.guidance {
        Guidance::Off => vec![("Ulysses", "compute", Guidance::Off)],
        _ => {
            vec![("Ulysses", "compute", Guidance::Batched), ("Ulysses and CFG parallelism", "wait", Guidance::Parallel)]
        }
    };
    Block::Plot(Plot {
        title: "Time against GPUs".into(),
        about: String::new(),
        x: axis("GPUs", Unit::Count),
        y: axis("All steps", Unit::Time),
        series: kinds.into_iter().map(line).collect(),
    })
}
