//! The videos that the form describes: one for each way to take a value from each of its lists.

use std::ops::Range;

use enum_map::{Enum, EnumMap};

use super::lists::{combinations, refuse_longest};
use crate::knowledge::models::video::{VIDEO_MODELS, VideoModel};
use crate::plan::form::FormReader;
use crate::plan::key::{DROPPED_MODEL, Key};
use crate::plan::video::{StepCache, Video};

const MOST_VIDEOS: usize = 48;

#[derive(Clone, Copy, Enum)]
enum VideoField {
    Width,
    Height,
    Frames,
    Steps,
    Batch,
    Ulysses,
    CacheInterval,
}

impl VideoField {
    fn key(self) -> Key {
        match self {
            Self::Width => Key::Width,
            Self::Height => Key::Height,
            Self::Frames => Key::Frames,
            Self::Steps => Key::Steps,
            Self::Batch => Key::VideoBatch,
            Self::Ulysses => Key::Ulysses,
            Self::CacheInterval => Key::CacheInterval,
        }
    }
}

fn read_model(form: &mut FormReader) -> Option<VideoModel> {
    let id = form.chosen_id(Key::VideoModel);
    if id != DROPPED_MODEL {
        return VIDEO_MODELS.into_iter().find(|model| model.id == id);
    }
    let json = serde_json::from_str(form.text(Key::VideoConfig)).ok();
    match json.and_then(|json| VideoModel::from_config(&json)).unwrap_or_else(|| Err("it was cut short".into())) {
        Ok(model) => Some(model.with_networks(form.whole_number(Key::VideoNetworks))),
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

pub fn read_videos(form: &mut FormReader) -> Option<Vec<Video>> {
    let lists = EnumMap::from_fn(|field: VideoField| form.numbers(field.key()));
    let prompt_tokens = form.number(Key::VideoPrompt);
    let format = form.choice(Key::VideoWeights)?;
    let attention_format = form.choice(Key::VideoAttention)?;
    let guidance = form.choice(Key::Guidance)?;
    let model = read_model(form)?;
    let count = combinations(&lists).len();
    if count > MOST_VIDEOS {
        let keys: Vec<_> = lists.iter().map(|(field, _)| field.key()).collect();
        refuse_longest(form, &keys, &format!("The lists make {count} videos, and {MOST_VIDEOS} is the most."));
    }
    let mut videos = Vec::new();
    for typed in combinations(&lists).take(MOST_VIDEOS) {
        let value = |field| typed[field].unwrap_or(1.0);
        let steps = value(VideoField::Steps) as u32;
        let ulysses = value(VideoField::Ulysses) as u32;
        if !model.heads.is_multiple_of(ulysses) {
            form.refuse(Key::Ulysses, format!("{ulysses} does not divide the {} attention heads.", model.heads));
        }
        videos.push(Video {
            model,
            batch: value(VideoField::Batch),
            width: value(VideoField::Width),
            height: value(VideoField::Height),
            frames: value(VideoField::Frames),
            prompt_tokens,
            steps,
            format,
            attention_format,
            ulysses,
            guidance,
            cache: StepCache {
                interval: value(VideoField::CacheInterval) as u32,
                steps: read_range(form, Key::CacheSteps, steps),
                blocks: read_range(form, Key::CacheBlocks, model.blocks),
            },
        });
    }
    Some(videos)
}
