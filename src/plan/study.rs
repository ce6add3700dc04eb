//! The inputs of a search, read from the form.

use super::constants::Preset;
use super::form::{CUSTOM, DROPPED, Reader};
use super::layout::Layout;
use super::profile::Profile;
use super::serving::Workload;
use super::step::pricing::Pricer;
use super::step::{Correction, Replica};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::{Device, Price, Vendor};
use crate::knowledge::models::{Model, config};
use crate::knowledge::precision::{Format, Precision};
use crate::knowledge::units::Seconds;

const MOST_CASES: usize = 24;

/// Keeps the longest search to a few seconds.
const MOST_SETUPS: usize = 400;

const MOST_SETUPS_IN_ALL_CASES: usize = 2000;

pub const CASE_KEYS: [&str; 7] = ["input", "output", "hit", "images", "acceptance", "ttft", "tpot"];

const SETUP_KEYS: [&str; 8] = ["weights", "kv", "token_budget", "drafts", "tp", "dp", "ep", "pp"];

pub struct Study {
    pub model: Model,
    pub engine: Engine,
    pub preset: Preset,
    pub devices: Devices,
    /// Swept workloads are different questions, so each is searched alone. Never empty.
    pub cases: Vec<Case>,
    /// Swept setups are rival answers. Never empty.
    pub setups: Vec<Setup>,
    /// Empty to search.
    pub concurrencies: Vec<f64>,
    pub most_gpus: u32,
    pub usd_per_hour: Option<f64>,
    pub least_tokens_per_s: Option<f64>,
    /// With the id of the device that it was measured on.
    correction: Option<(String, Correction)>,
    pub profile: Option<Profile>,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// Its drafts and token budget are a setup's to choose.
    pub workload: Workload,
    pub ttft: Option<Seconds>,
    pub tpot: Option<Seconds>,
    /// Its value of each of `CASE_KEYS`.
    pub typed: [Option<f64>; 7],
}

/// How one replica is started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    pub layout: Layout,
    pub precision: Precision,
    pub token_budget: f64,
    pub drafts: f64,
}

pub struct Devices {
    pub main: Device,
    /// The main one too.
    pub compared: Vec<Device>,
}

impl Case {
    pub fn under(&self, setup: &Setup) -> Workload {
        Workload { token_budget: setup.token_budget, drafts: setup.drafts, ..self.workload }
    }

    pub fn admits(&self, ttft: Seconds, tpot: Seconds) -> bool {
        self.ttft.is_none_or(|limit| ttft <= limit) && self.tpot.is_none_or(|limit| tpot <= limit)
    }
}

impl Study {
    /// None if the form has problems.
    pub fn read(form: &mut Reader) -> Option<Self> {
        let (model, devices, most_gpus) = (read_model(form), Devices::read(form), form.number("gpus") as u32);
        let cases = read_cases(form, model.as_ref());
        let setups = read_setups(form, model.as_ref(), most_gpus);
        if setups.len() > MOST_SETUPS || setups.len() * cases.len() > MOST_SETUPS_IN_ALL_CASES {
            refuse_longest(
                form,
                &SETUP_KEYS,
                &format!("The lists make {} searches, which is too many.", setups.len() * cases.len()),
            );
        }
        let [decode, prefill, launch] = ["decode_scale", "prefill_scale", "launch_scale"].map(|key| form.number(key));
        let correction = Correction { decode, prefill, launch };
        let setting = format!("{}/{}", form.text("model"), form.text("engine"));
        let calibrated = form.scenario.get("calibrated_for").and_then(|all| all.split_once('/'));
        let profile = form.scenario.get("profile").map(Profile::from_text).transpose().unwrap_or_else(|reason| {
            form.refuse("profile", format!("The imported profile cannot be used: {reason}."));
            None
        });
        let study = Self {
            engine: super::engine_from_key(form.choice("engine")).unwrap_or(Engine::Vllm),
            preset: if form.choice("tuning") == "tuned" { Preset::Tuned } else { Preset::Serving },
            concurrencies: form.numbers("concurrency"),
            usd_per_hour: form.optional("budget"),
            least_tokens_per_s: form.optional("floor"),
            correction: calibrated.filter(|(_, rest)| *rest == setting).map(|(device, _)| (device.into(), correction)),
            model: model?,
            devices: devices?,
            cases,
            setups,
            most_gpus,
            profile,
        };
        form.problems.is_empty().then_some(study)
    }

    /// It was measured against the untuned preset, so it means nothing for the other.
    pub fn correction(&self, device: &Device) -> Option<Correction> {
        let applies = |own: &&(String, Correction)| own.0 == device.id && self.preset == Preset::Serving;
        self.correction.as_ref().filter(applies).map(|own| own.1)
    }

    pub fn replica<'a>(&'a self, device: &'a Device, setup: &Setup) -> Replica<'a> {
        // Submissions of every engine were fitted as one, under TensorRT-LLM's constants.
        let engine = if self.preset == Preset::Tuned { Engine::Trtllm } else { self.engine };
        let pricer = Pricer::new(device, engine, self.preset.constants());
        let correction = self.correction(device).unwrap_or(Correction::NONE);
        Replica { correction, ..Replica::new(&self.model, setup.layout, setup.precision, pricer) }
    }
}

pub fn read_model(form: &mut Reader) -> Option<Model> {
    let id = form.choice("model");
    if id != DROPPED {
        return Model::find(id).cloned();
    }
    let json = serde_json::from_str(form.text("config")).map_err(|_| "it was cut short".to_owned());
    let model = json.and_then(|json| config::read(&json));
    let model = model.map_err(|reason| form.refuse("model", format!("The config cannot be used: {reason}."))).ok()?;
    Some(if form.text("hub").is_empty() { model } else { Model { hub: form.text("hub").into(), ..model } })
}

fn refuse_longest(form: &mut Reader, keys: &[&str], message: &str) {
    let longest =
        keys.iter().rev().max_by_key(|key| form.text(key).split([',', ' ']).filter(|item| !item.is_empty()).count());
    longest.into_iter().for_each(|key| form.refuse(key, format!("{message} Shorten a list.")));
}

/// Every way to take one value from each list. An empty list gives None.
fn combinations<const N: usize>(lists: &[Vec<f64>; N]) -> impl ExactSizeIterator<Item = [Option<f64>; N]> {
    (0..lists.iter().map(|list| list.len().max(1)).product::<usize>()).map(move |mut number| {
        let mut values = [None; N];
        for (value, list) in values.iter_mut().zip(lists).rev().filter(|(_, list)| !list.is_empty()) {
            (*value, number) = (Some(list[number % list.len()]), number / list.len());
        }
        values
    })
}

fn read_cases(form: &mut Reader, model: Option<&Model>) -> Vec<Case> {
    let lists = CASE_KEYS.map(|key| form.numbers(key));
    let (width, height, reserved) = (form.number("image_width"), form.number("image_height"), form.number("reserved"));
    let tokens_per_image = model.and_then(|model| model.vision).map_or(0.0, |vision| vision.tokens(width, height));
    if let Some(model) = model.filter(|model| model.vision.is_none() && lists[3].iter().any(|images| *images > 0.0)) {
        form.refuse("images", format!("{} has no image encoder that is known here.", model.name));
    }
    let count = combinations(&lists).len();
    if count > MOST_CASES {
        refuse_longest(form, &CASE_KEYS, &format!("The lists make {count} workloads, and {MOST_CASES} is the most."));
    }
    let case = |typed: [Option<f64>; 7]| {
        let [workload @ .., ttft, tpot] = typed;
        let [text, output, hit, images, acceptance] = workload.map(Option::unwrap_or_default);
        let workload = Workload {
            images,
            tokens_per_image,
            prefix_hit: hit / 100.0,
            acceptance: acceptance / 100.0,
            reserved: reserved / 100.0,
            ..Workload::plain(text + images * tokens_per_image, output)
        };
        Case { workload, ttft: ttft.map(Seconds::from_ms), tpot: tpot.map(Seconds::from_ms), typed }
    };
    combinations(&lists).take(MOST_CASES).map(case).collect()
}

fn read_setups(form: &mut Reader, model: Option<&Model>, most_gpus: u32) -> Vec<Setup> {
    let [mut weights, kv] =
        ["weights", "kv"].map(|key| Vec::from_iter(form.choices(key).into_iter().filter_map(Format::from_key)));
    if kv.is_empty() {
        form.refuse("kv", "Choose at least one.");
    }
    let (budgets, drafts) = (form.numbers("token_budget"), form.numbers("drafts"));
    let ways = ["tp", "dp", "ep", "pp"].map(|key| form.numbers(key));
    let Some(model) = model else { return Vec::new() };
    weights.extend(weights.is_empty().then_some(model.format));
    let layouts =
        layouts(model, &ways, most_gpus).map_err(|(key, reason)| form.refuse(key, reason)).unwrap_or_default();
    let precisions = weights.iter().flat_map(|weights| kv.iter().map(|kv| Precision { weights: *weights, kv: *kv }));
    let settings = precisions.flat_map(|precision| budgets.iter().map(move |budget| (precision, *budget)));
    let settings =
        settings.flat_map(|(precision, budget)| drafts.iter().map(move |drafts| (precision, budget, *drafts)));
    let setups = settings.flat_map(|(precision, token_budget, drafts)| {
        layouts.iter().map(move |layout| Setup { layout: *layout, precision, token_budget, drafts })
    });
    setups.take(100 * MOST_SETUPS).collect()
}

/// A dimension that was left blank takes the values that engines commonly run with the others.
fn layouts(model: &Model, ways: &[Vec<f64>; 4], most_gpus: u32) -> Result<Vec<Layout>, (&'static str, String)> {
    let powers = |most: u32| Vec::from_iter((0..=most.ilog2()).map(|power| 1 << power));
    let (mut layouts, mut objection) = (Vec::new(), None);
    for typed in combinations(ways) {
        let [tp, dp, ep, pp] = typed.map(|ways| ways.map(|ways| ways as u32));
        let or = |typed: Option<u32>, usual: Vec<u32>| typed.map_or(usual, |ways| vec![ways]);
        for own_tp in or(tp, powers(16)) {
            let splits_attention = model.moe.is_some() && (own_tp == 1 || ep.is_some_and(|ep| ep > own_tp));
            for own_dp in or(dp, powers(if splits_attention { 64 } else { 1 })) {
                let spread = if model.moe.is_some() { own_tp * own_dp } else { 1 };
                for own_ep in or(ep, if own_dp > 1 { vec![spread] } else { vec![1, spread] }) {
                    for own_pp in or(pp, if own_dp > 1 { vec![1] } else { powers(4) }) {
                        let layout = Layout { tp: own_tp, dp: own_dp, ep: own_ep, pp: own_pp };
                        let too_large = || ("gpus", format!("{layout} takes {} GPUs.", layout.gpus()));
                        match layout.objection(model).or_else(|| (layout.gpus() > most_gpus).then(too_large)) {
                            // A layout that is only too large is nearer to what the user meant.
                            Some(own)
                                if objection.as_ref().is_none_or(|(key, _)| *key != "gpus" && own.0 == "gpus") =>
                            {
                                objection = Some(own)
                            }
                            Some(_) => {}
                            None => layouts.push(layout),
                        }
                    }
                }
            }
        }
    }
    layouts.sort_by_key(|layout| (layout.gpus(), *layout));
    layouts.dedup();
    objection.filter(|_| layouts.is_empty()).map_or(Ok(layouts), Err)
}

impl Devices {
    pub fn read(form: &mut Reader) -> Option<Self> {
        let (id, vendors) = (form.choice("device"), form.choices("vendors"));
        let mut all = Vec::from_iter(Device::all().iter().cloned().chain((id == CUSTOM).then(|| custom(form))));
        for device in &mut all {
            let typed = form.optional(&format!("price.{}", device.id));
            if typed != device.usd_per_hour() {
                device.price =
                    typed.map(|usd_per_hour| Price { usd_per_hour, date: String::new(), basis: "your price".into() });
            }
        }
        let main = all.iter().find(|device| device.id == id)?.clone();
        let is_wanted = |device: &Device| {
            vendors.contains(&&*device.vendor.name().to_lowercase())
                && form.text(&format!("skip.{}", device.id)).is_empty()
        };
        all.retain(|device| device.id == id || is_wanted(device));
        Some(Self { main, compared: all })
    }
}

fn custom(form: &mut Reader) -> Device {
    let (eight_bit, link_domain) = (form.optional("custom_fp8"), form.number("custom_domain") as u32);
    let name = crate::text::truncated(form.text("custom_name"), 40).replace('`', "'");
    if name.is_empty() {
        form.refuse("custom_name", "Enter a name.");
    }
    Device {
        id: CUSTOM.into(),
        name,
        vendor: Vendor::Custom,
        bf16_tflops: form.number("custom_bf16"),
        fp8_tflops: eight_bit,
        int8_tops: eight_bit,
        fp4_tflops: form.optional("custom_fp4"),
        memory_gib: form.number("custom_memory"),
        memory_gb_per_s: form.number("custom_bandwidth"),
        link_gb_per_s: form.number("custom_link"),
        link_domain,
        network_gb_per_s: form.number("custom_network"),
        per_node: 8,
        watts: form.optional("custom_watts"),
        ..Device::default()
    }
}
