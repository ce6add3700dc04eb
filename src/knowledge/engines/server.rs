//! What is known of the server behind a trace, from its log, its command, its environment and its own frames.

use super::Engine;
use super::log::{EngineLog, KV_CACHE_TOKENS, LoadReading, STAMP_RESOLUTION};
use super::settings::{EngineSettings, SettingSource, SettingValue};
use super::version::EngineVersion;
use crate::knowledge::labels;
use crate::knowledge::labels::Pass;
use crate::trace::{Ns, Phase, Span, Trace};

/// Whether SGLang or TensorRT-LLM prepares a step while the one before it runs. Their flags only turn that off.
const OVERLAP: &str = "overlap_scheduler";
/// Whether the model is split into stages, under one name for all engines.
const PIPELINED: &str = "pipelined";
const ASYNC_SCHEDULING: &str = "async_scheduling";

/// vLLM schedules asynchronously by default from this release, which is also the first with today's step label.
const ASYNC_BY_DEFAULT: EngineVersion = EngineVersion::new(0, 14, 0);

/// vLLM reports its load every ten seconds, so a short capture has only the reading before or after it.
const NEAR: Ns = Ns::from_ms(11_000);
/// A reading from outside the window fits the steps if it is within this factor of their batches.
const BATCH_TOLERANCE: f64 = 1.25;

/// Frames and ranges that only run under one value of a setting.
struct Sign {
    engine: Engine,
    part: &'static str,
    setting: &'static str,
    value: SettingValue,
}

const fn sign(engine: Engine, part: &'static str, setting: &'static str, value: SettingValue) -> Sign {
    Sign { engine, part, setting, value }
}

const SIGNS: [Sign; 8] = [
    sign(Engine::Vllm, "): _to_list", ASYNC_SCHEDULING, SettingValue::Off),
    sign(Engine::Vllm, "set_async_sampled_token_ids", ASYNC_SCHEDULING, SettingValue::On),
    sign(Engine::Vllm, "sched/async_scheduler.py", ASYNC_SCHEDULING, SettingValue::On),
    sign(Engine::Sglang, "managers/overlap_utils.py", OVERLAP, SettingValue::On),
    sign(Engine::Sglang, "): event_loop_overlap", OVERLAP, SettingValue::On),
    sign(Engine::Sglang, "): event_loop_pp", PIPELINED, SettingValue::On),
    sign(Engine::Trtllm, "): _executor_loop_overlap", OVERLAP, SettingValue::On),
    sign(Engine::Trtllm, "): _executor_loop_pp", PIPELINED, SettingValue::On),
];

/// The sizes that the engine's step labels give, over the whole capture.
#[derive(Clone, Copy, Default)]
pub struct StepSizes {
    pub fewest_requests: Option<u32>,
    pub most_requests: Option<u32>,
    /// In a step with prefill.
    pub most_tokens: Option<u32>,
}

#[derive(Default)]
pub struct ServerState {
    pub version: Option<EngineVersion>,
    pub settings: EngineSettings,
    pub has_logged_settings: bool,
    pub sizes: StepSizes,
    readings: Vec<LoadReading>,
}

impl ServerState {
    pub fn of(trace: &Trace, engine: Option<Engine>) -> Self {
        let log = EngineLog::of(trace, engine);
        let mut server = Self {
            version: log.version,
            settings: log.settings,
            has_logged_settings: log.has_settings,
            sizes: StepSizes::default(),
            readings: log.readings,
        };
        for file in &trace.files {
            server.read_command(&file.command.join(" "));
            server.settings.read_pairs(&file.environment.join(" "), SettingSource::Environment);
        }
        if let Some(engine) = engine {
            trace.labels.iter().for_each(|(_, label)| server.read_label(engine, label));
        }
        if engine == Some(Engine::Vllm) && server.version >= Some(ASYNC_BY_DEFAULT) {
            server.settings.set(ASYNC_SCHEDULING, SettingValue::On, SettingSource::Default);
        }
        server.unify_names();
        server
    }

    pub fn of_command(command: &str) -> Self {
        let mut server = Self::default();
        server.read_command(command);
        server.unify_names();
        server
    }

    fn read_command(&mut self, command: &str) {
        // A `=` joins a flag to its value, so only what stands in a JSON argument is a pair.
        self.settings.read_pairs(&command.replace('=', " "), SettingSource::Command);
        self.settings.read_flags(&words_of(command).collect::<Vec<_>>());
    }

    fn read_label(&mut self, engine: Engine, label: &str) {
        for sign in SIGNS.iter().filter(|sign| sign.engine == engine && label.contains(sign.part)) {
            self.settings.set(sign.setting, sign.value, SettingSource::Trace);
        }
        if Engine::of_label(label).is_none() {
            return;
        }
        // A draft model's passes have batches of their own.
        let Some(labels::StepLabel { batch, pass: Pass::Whole | Pass::Verify, .. }) = labels::step(label) else {
            return;
        };
        if engine == Engine::Vllm && self.version.is_none() && label.contains("_generation_") {
            self.settings.set(ASYNC_SCHEDULING, SettingValue::On, SettingSource::Default);
        }
        let sizes = &mut self.sizes;
        if matches!(batch.phase, Phase::Decode | Phase::Mixed) {
            sizes.fewest_requests = sizes.fewest_requests.into_iter().chain(batch.batch_size).min();
            sizes.most_requests = sizes.most_requests.max(batch.batch_size);
        }
        if matches!(batch.phase, Phase::Prefill | Phase::Mixed) {
            sizes.most_tokens = sizes.most_tokens.max(batch.tokens);
        }
    }

    /// Gives one name to what the engines call differently.
    fn unify_names(&mut self) {
        let settings = &mut self.settings;
        for name in ["disable_overlap_schedule", "disable_overlap_scheduler"] {
            if let Some((&source, SettingValue::Off)) = settings.resolved(name) {
                settings.set(OVERLAP, SettingValue::On, source);
            }
        }
        for name in ["pp", "pp_size", "pipeline_parallel_size"] {
            if let Some((&source, value)) = settings.resolved(name)
                && value.number() > Some(1.0)
            {
                settings.set(PIPELINED, SettingValue::On, source);
            }
        }
        if let Some((&source, SettingValue::Choice("disabled"))) = settings.resolved("cuda_graph_backend_decode") {
            settings.set("decode_graphs_disabled", SettingValue::On, source);
        }
        if let Some((&source, &tokens)) = settings.resolved("max_total_num_tokens") {
            settings.set(KV_CACHE_TOKENS, tokens, source);
        }
    }

    /// The most requests that a step may hold.
    pub fn batch_limit(&self) -> Option<f64> {
        let names = ["max_num_seqs", "max_running_requests", "max_batch_size"];
        names.into_iter().find_map(|name| self.settings.number(name))
    }

    /// The readings taken in `span`, as far as their stamps tell.
    pub fn readings_in(&self, span: Span) -> &[LoadReading] {
        let before = |moment| self.readings.partition_point(|reading| reading.time_ns < moment);
        self.readings.get(before(span.start - STAMP_RESOLUTION)..before(span.end)).unwrap_or_default()
    }

    /// The readings that describe `window`: those taken in it, or else the nearest on either side. The load may have
    /// changed since those, so they count only if the steps bear them out.
    pub fn readings_for(&self, window: Span) -> Vec<LoadReading> {
        let is_inside =
            |reading: &LoadReading| window.encloses(Span::new(reading.time_ns, reading.time_ns + STAMP_RESOLUTION));
        let during = self.readings_in(window).iter().filter(|reading| is_inside(reading) || self.fits_steps(reading));
        let during: Vec<_> = during.copied().collect();
        if !during.is_empty() {
            return during;
        }
        let before = self.readings_in(Span::new(window.start - NEAR, window.start)).last();
        let after = self.readings_in(Span::new(window.end + STAMP_RESOLUTION, window.end + NEAR)).first();
        before.into_iter().chain(after).filter(|reading| self.fits_steps(reading)).copied().collect()
    }

    /// The steps must hold no fewer requests than were running, and no more than were there at all.
    fn fits_steps(&self, reading: &LoadReading) -> bool {
        let (Some(fewest), Some(most)) = (self.sizes.fewest_requests, self.sizes.most_requests) else { return false };
        let present = f64::from(reading.running) + f64::from(reading.waiting);
        f64::from(reading.running) <= BATCH_TOLERANCE * f64::from(most)
            && f64::from(fewest) <= BATCH_TOLERANCE * present
    }
}

/// A command run through `bash -c` arrives as one argument, so arguments are split again.
pub fn words_of(command: &str) -> impl Iterator<Item = &str> {
    command.split([' ', '=', '\n']).filter(|word| !word.is_empty())
}
