//! The keys of a scenario. Their names are in users' links and files, so they must not change.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::knowledge::hardware::Device;

/// The id of a model that was read from a dropped file.
pub const DROPPED_MODEL: &str = "config";
/// The id of the device that the form describes.
pub const CUSTOM_DEVICE: &str = "custom";

type DeviceId = &'static str;

macro_rules! keys {
    ($($key:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub enum Key {
            $($key,)*
            /// The hourly price of the device with this id.
            Price(DeviceId),
            /// This is set while the device with this id is left out of comparisons.
            Skip(DeviceId),
        }

        impl Key {
            pub fn name(self) -> Cow<'static, str> {
                match self {
                    $(Self::$key => $name.into(),)*
                    Self::Price(device) => format!("price.{device}").into(),
                    Self::Skip(device) => format!("skip.{device}").into(),
                }
            }

            fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$key),)*
                    _ => Self::of_device(name),
                }
            }
        }
    };
}

keys! {
    // These are fields of the form, which `data/fields.toml` describes.
    Rank = "rank",
    Mode = "mode",
    Cost = "cost",
    Phase = "phase",
    DecodeScale = "decode_scale",
    PrefillScale = "prefill_scale",
    LaunchScale = "launch_scale",
    DecodeHost = "decode_host",
    PrefillHost = "prefill_host",
    Device = "device",
    CustomName = "custom_name",
    CustomBf16 = "custom_bf16",
    CustomFp8 = "custom_fp8",
    CustomFp4 = "custom_fp4",
    CustomMemory = "custom_memory",
    CustomBandwidth = "custom_bandwidth",
    CustomLink = "custom_link",
    CustomDomain = "custom_domain",
    CustomNetwork = "custom_network",
    CustomWatts = "custom_watts",
    Model = "model",
    Hub = "hub",
    Weights = "weights",
    Kv = "kv",
    Input = "input",
    Output = "output",
    Concurrency = "concurrency",
    PrefixHit = "hit",
    Rate = "rate",
    Arrival = "arrival",
    BurstSize = "burst",
    ShortestInput = "input_min",
    LongestInput = "input_max",
    ShortestOutput = "output_min",
    LongestOutput = "output_max",
    Headroom = "headroom",
    Spares = "spares",
    Percentile = "percentile",
    Ttft = "ttft",
    Tpot = "tpot",
    Gpus = "gpus",
    Budget = "budget",
    ThroughputFloor = "floor",
    VideoModel = "video",
    VideoNetworks = "video_networks",
    Width = "width",
    Height = "height",
    Frames = "frames",
    Steps = "steps",
    VideoBatch = "videos",
    VideoPrompt = "prompt",
    VideoWeights = "video_weights",
    VideoAttention = "video_attention",
    Ulysses = "ulysses",
    Guidance = "guidance",
    VideoReserved = "video_reserved",
    CacheInterval = "cache_interval",
    CacheSteps = "cache_steps",
    CacheBlocks = "cache_blocks",
    Tp = "tp",
    Dp = "dp",
    Ep = "ep",
    Context = "context",
    Batch = "batch",
    Vendors = "vendors",
    Engine = "engine",
    Tuning = "tuning",
    TokenBudget = "token_budget",
    Reserved = "reserved",
    Drafts = "drafts",
    Acceptance = "acceptance",
    Pp = "pp",
    Images = "images",
    ImageWidth = "image_width",
    ImageHeight = "image_height",

    // Tabs, dropped files and traces set these.
    View = "view",
    Config = "config",
    VideoConfig = "video_config",
    Profile = "profile",
    ProfiledFor = "profiled_for",
    Log = "log",
    CalibratedFor = "calibrated_for",
    CalibratedFit = "calibrated_fit",

    // Picking a result sets these.
    PickMode = "pick_mode",
    PickBoth = "pick_both",
    PickPrefill = "pick_prefill",
    PickDecode = "pick_decode",
    Case = "case",
}

impl Key {
    fn of_device(name: &str) -> Option<Self> {
        let (kind, id) = name.split_once('.')?;
        let id = if id == CUSTOM_DEVICE { CUSTOM_DEVICE } else { &Device::find(id)?.id };
        match kind {
            "price" => Some(Self::Price(id)),
            "skip" => Some(Self::Skip(id)),
            _ => None,
        }
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.name().into_owned()
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::from_name(&name).ok_or_else(|| format!("`{name}` is not a key of a scenario"))
    }
}
