//! Reads what engines print about themselves: their version, their settings, and now and then their load.
//!
//! Lines are stamped with the local time to the second, and an export gives the local time at which it began. That
//! places each line on the trace's time axis, so that those of a server's earlier loads can be told apart.

use serde::{Deserialize, Serialize};

use super::Engine;
use super::settings::{EngineSettings, SettingSource, SettingValue};
use super::version::EngineVersion;
use crate::trace::{Ns, Trace};

/// A line was written up to this long after the moment of its stamp.
pub const STAMP_RESOLUTION: Ns = Ns::from_ms(1000);
/// The size of the KV cache, under one name for all engines.
pub const KV_CACHE_TOKENS: &str = "kv_cache_tokens";

/// So much is kept of the lines about the load, and as much again of the others.
const KEPT_BYTES: usize = 1 << 20;
const LONGEST_LINE_BYTES: usize = 64 << 10;
/// Lines about the load are kept from this many seconds before the capture.
const KEPT_SECONDS_BEFORE: i64 = 30;
/// A stamp stands within so many bytes of the start of its line.
const STAMP_WITHIN_BYTES: usize = 120;

const DAY_SECONDS: i64 = 24 * 60 * 60;
const YEAR_SECONDS: i64 = 365 * DAY_SECONDS;
const DAYS_BEFORE_MONTH: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

/// What follows a marker.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Version,
    VersionAndSettings,
    Settings,
    AsyncScheduling,
    CacheTokens,
    Ready,
    Load,
    Retraction,
}

struct Marker {
    text: &'static str,
    engine: Engine,
    content: Content,
}

const fn marker(text: &'static str, engine: Engine, content: Content) -> Marker {
    Marker { text, engine, content }
}

/// The first marker that a line holds says what the line is.
const MARKERS: [Marker; 20] = [
    marker("Avg generation throughput: ", Engine::Vllm, Content::Load),
    marker("Decode batch", Engine::Sglang, Content::Load),
    marker("#retracted_reqs: ", Engine::Sglang, Content::Retraction),
    marker(" LLM engine (v", Engine::Vllm, Content::VersionAndSettings),
    marker("vLLM API server version ", Engine::Vllm, Content::Version),
    marker("non-default args: ", Engine::Vllm, Content::Settings),
    marker("Chunked prefill is enabled with ", Engine::Vllm, Content::Settings),
    marker("Asynchronous scheduling is ", Engine::Vllm, Content::AsyncScheduling),
    marker("GPU KV cache size: ", Engine::Vllm, Content::CacheTokens),
    marker("init engine (profile, ", Engine::Vllm, Content::Ready),
    marker("Starting vLLM server on ", Engine::Vllm, Content::Ready),
    marker("Starting vLLM API server ", Engine::Vllm, Content::Ready),
    marker("] server_args=", Engine::Sglang, Content::Settings),
    marker("] max_total_num_tokens=", Engine::Sglang, Content::Settings),
    marker("The server is fired up", Engine::Sglang, Content::Ready),
    marker("] TensorRT LLM version: ", Engine::Trtllm, Content::Version),
    marker("] TensorRT-LLM version: ", Engine::Trtllm, Content::Version),
    marker("[I] max_seq_len=", Engine::Trtllm, Content::Settings),
    marker(" disable_overlap_scheduler=", Engine::Trtllm, Content::Settings),
    marker("for max tokens in paged KV cache (", Engine::Trtllm, Content::CacheTokens),
];

/// The state of one scheduler at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadReading {
    pub time_ns: Ns,
    pub running: u32,
    pub waiting: u32,
    /// From 0 to 1.
    pub cache_used: f64,
    /// The requests that were put out of the cache since the reading before.
    pub preempted: u32,
}

/// Picks the lines of a program's output that are worth keeping, up to a fixed size.
pub struct Excerpt {
    start: Option<WallClock>,
    lines: Vec<String>,
    load_bytes: usize,
    other_bytes: usize,
}

impl Excerpt {
    pub fn new(local_start: Option<&str>) -> Self {
        Self { start: local_start.and_then(WallClock::in_line), lines: Vec::new(), load_bytes: 0, other_bytes: 0 }
    }

    pub fn add(&mut self, output: &str) {
        for line in output.split(['\n', '\r']).filter(|line| !line.is_empty()) {
            let line = &line[..line.floor_char_boundary(LONGEST_LINE_BYTES)];
            let Some(marker) = marker_in(line) else { continue };
            let kept = match marker.content {
                Content::Load | Content::Retraction => match seconds_since(self.start, line) {
                    Some(seconds) if seconds >= -KEPT_SECONDS_BEFORE => &mut self.load_bytes,
                    _ => continue,
                },
                _ => &mut self.other_bytes,
            };
            if *kept + line.len() <= KEPT_BYTES {
                *kept += line.len();
                self.lines.push(line.into());
            }
        }
    }

    pub fn finish(self) -> Vec<String> {
        self.lines
    }
}

/// The engine that wrote the logs of a trace.
pub fn author(trace: &Trace) -> Option<Engine> {
    let markers = trace.files.iter().flat_map(|file| &file.log).filter_map(|line| marker_in(line));
    // Any program may print "Decode batch".
    markers.filter(|marker| marker.content != Content::Load).map(|marker| marker.engine).next()
}

/// What the logs of a trace's files say. Times are the trace's.
#[derive(Default)]
pub struct EngineLog {
    pub version: Option<EngineVersion>,
    pub settings: EngineSettings,
    /// Whether the engine printed its settings.
    pub has_settings: bool,
    /// In order of time.
    pub readings: Vec<LoadReading>,
    pub first_line: Option<Ns>,
    /// When start-up was over.
    pub ready: Option<Ns>,
    /// Those that no reading counts yet.
    retracted: u32,
}

impl EngineLog {
    pub fn of(trace: &Trace, engine: Option<Engine>) -> Self {
        let mut log = Self::default();
        let origin = trace.files.iter().filter_map(|file| file.epoch).min().unwrap_or_default();
        for file in &trace.files {
            let start = file.local_start.as_deref().and_then(WallClock::in_line);
            let epoch = file.epoch.unwrap_or(origin);
            // The local time of the start lacks the fraction of its second.
            let start_stamp = epoch - origin - Ns(epoch.0.rem_euclid(STAMP_RESOLUTION.0));
            for line in &file.log {
                // One engine may load another as a library, which then prints its own version.
                if let Some(marker) = marker_in(line).filter(|marker| Some(marker.engine) == engine) {
                    let time = seconds_since(start, line).map(|seconds| start_stamp + Ns::from_ms(1000 * seconds));
                    log.read(line, marker, time);
                }
            }
        }
        log.readings.sort_by_key(|reading| reading.time_ns);
        log
    }

    fn read(&mut self, line: &str, marker: &Marker, time: Option<Ns>) {
        self.first_line = self.first_line.into_iter().chain(time).min();
        let rest = line.split_once(marker.text).map_or("", |(_, rest)| rest);
        if matches!(marker.content, Content::Version | Content::VersionAndSettings) {
            self.version = EngineVersion::leading(rest).or(self.version);
        }
        match marker.content {
            Content::Version => {}
            Content::Settings | Content::VersionAndSettings => {
                self.settings.read_pairs(line, SettingSource::Log);
                self.has_settings = true;
            }
            Content::AsyncScheduling => {
                let value = if rest.starts_with("enabled") { SettingValue::On } else { SettingValue::Off };
                self.settings.set("async_scheduling", value, SettingSource::Log);
            }
            Content::CacheTokens => {
                if let Some(tokens) = leading_number(&rest.replace(',', "")) {
                    self.settings.set(KV_CACHE_TOKENS, SettingValue::Number(tokens), SettingSource::Log);
                }
            }
            Content::Ready => self.ready = self.ready.max(time),
            Content::Retraction => {
                self.retracted = self.retracted.saturating_add(leading_number(rest).unwrap_or(0.0) as u32);
            }
            Content::Load => {
                let retracted = std::mem::take(&mut self.retracted);
                self.readings.extend(time.and_then(|time| reading(line, marker.engine, time, retracted)));
            }
        }
    }
}

fn reading(line: &str, engine: Engine, time_ns: Ns, retracted: u32) -> Option<LoadReading> {
    let after = |label: &str| leading_number(line.split_once(label)?.1);
    let reading = match engine {
        // A sum over several schedulers cannot be held against the batch of one.
        Engine::Vllm if !line.contains("Engines Aggregated") => LoadReading {
            time_ns,
            running: after("Running: ")? as u32,
            waiting: after("Waiting: ").or_else(|| after("Pending: "))? as u32,
            cache_used: after("KV cache usage: ")? / 100.0,
            preempted: after("Preemptions: ").unwrap_or(0.0) as u32,
        },
        Engine::Sglang => LoadReading {
            time_ns,
            running: after("#running-req: ")? as u32,
            waiting: after("#queue-req: ")? as u32,
            // A model with several kinds of layer has a pool for each, and the fullest is the limit.
            cache_used: line.split("token usage: ").skip(1).filter_map(leading_number).reduce(f64::max)?,
            preempted: retracted,
        },
        Engine::Vllm | Engine::Trtllm => return None,
    };
    if reading.cache_used <= 1.0 { Some(reading) } else { None }
}

fn marker_in(line: &str) -> Option<&'static Marker> {
    // A logged request holds its prompt, which can be any text.
    MARKERS.iter().find(|marker| line.contains(marker.text) && !line.contains("Received request"))
}

fn leading_number(text: &str) -> Option<f64> {
    let end = text.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(text.len());
    text[..end].parse().ok().filter(|number| *number <= f64::from(u32::MAX))
}

/// Seconds since the year began. vLLM's stamps have no year, so a leap day counts as the first of March.
#[derive(Clone, Copy)]
struct WallClock(i64);

impl WallClock {
    /// Finds `12-25 12:38:45`, with any character between the date and the time.
    fn in_line(line: &str) -> Option<Self> {
        const SHAPE: &[u8] = b"00-00?00:00:00";
        let fits = |(shape, byte): (&u8, &u8)| match shape {
            b'0' => byte.is_ascii_digit(),
            b'?' => true,
            _ => shape == byte,
        };
        let mut candidates = line.as_bytes().windows(SHAPE.len()).take(STAMP_WITHIN_BYTES);
        let stamp = candidates.find(|bytes| SHAPE.iter().zip(*bytes).all(fits))?;
        let [month, day, hour, minute, second] =
            [0, 3, 6, 9, 12].map(|at| i64::from((stamp[at] - b'0') * 10 + (stamp[at + 1] - b'0')));
        let days = DAYS_BEFORE_MONTH.get(usize::try_from(month - 1).ok()?)? + day;
        Some(Self(days * DAY_SECONDS + (hour * 60 + minute) * 60 + second))
    }
}

/// The line is taken to be of the year that puts it nearest to `start`.
fn seconds_since(start: Option<WallClock>, line: &str) -> Option<i64> {
    let seconds = WallClock::in_line(line)?.0 - start?.0;
    Some((seconds + YEAR_SECONDS / 2).rem_euclid(YEAR_SECONDS) - YEAR_SECONDS / 2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::trace::TraceFile;

    const START: &str = "2026-12-31T23:59:58";

    fn trace_with(output: &str) -> Trace {
        let mut excerpt = Excerpt::new(Some(START));
        excerpt.add(output);
        let epoch = Some(Ns::from_ms(7250));
        let file = TraceFile { log: excerpt.finish(), local_start: Some(START.into()), epoch, ..TraceFile::default() };
        Trace { files: vec![file], ..Trace::default() }
    }

    fn log_of(output: &str) -> EngineLog {
        let trace = trace_with(output);
        EngineLog::of(&trace, author(&trace))
    }

    #[test]
    fn vllm_gives_its_version_settings_and_load() {
        let log = log_of(
            "INFO 12-31 23:00:00 [core.py:1] Initializing a V1 LLM engine (v0.30.1rc1+acme) with config: \
             enforce_eager=True, compilation_config={'max_cudagraph_capture_size': 96}\n\
             INFO 12-31 23:00:01 [vllm.py:1] Asynchronous scheduling is disabled.\n\
             INFO 12-31 23:00:02 [kv.py:1] GPU KV cache size: 1,234,560 tokens, Maximum concurrency for 9 tokens\n\
             INFO 12-31 23:10:00 [l.py:1] Avg generation throughput: 1.0 tokens/s, Running: 9 reqs, Waiting: 9 reqs, \
             GPU KV cache usage: 9.0%\n\
             INFO 01-01 00:00:01 [l.py:1] Avg generation throughput: 1.0 tokens/s, Running: 5 reqs, Waiting: 7 reqs, \
             Preemptions: 3, GPU KV cache usage: 50.0%, Prefix cache hit rate: 1.0%",
        );
        assert_eq!(log.version.unwrap().to_string(), "0.30.1");
        assert!(log.settings.is_on("--enforce-eager") && !log.settings.is_on("--async-scheduling"));
        assert_eq!(log.settings.number("--max-cudagraph-capture-size"), Some(96.0));
        assert_eq!(log.settings.number(KV_CACHE_TOKENS), Some(1_234_560.0));
        // The stamp is three seconds after the start's, and the capture began a quarter of a second into that.
        let time_ns = Ns::from_ms(2750);
        assert_eq!(log.readings, [LoadReading { time_ns, running: 5, waiting: 7, cache_used: 0.5, preempted: 3 }]);
    }

    #[test]
    fn sglang_gives_its_settings_load_and_retractions() {
        let log = log_of(
            "[2026-12-31 23:00:00] server_args={'max_running_requests': None, 'enable_mixed_chunk': True}\n\
             [2026-12-31 23:00:09 TP0] max_total_num_tokens=5000, chunked_prefill_size=4096, max_running_requests=48\n\
             [2026-12-31 23:59:58 TP0] KV cache pool is full. Retract requests. #retracted_reqs: 2, #new_tokens: 9\n\
             [2026-12-31 23:59:59.120 TP0] Decode batch, #running-req: 30, #full token: 9, full token usage: 0.25, \
             swa token usage: 0.75, cuda graph: True, gen throughput (token/s): 1.00, #queue-req: 4",
        );
        assert_eq!(log.settings.number("max_running_requests"), Some(48.0));
        assert!(log.settings.is_on("--enable-mixed-chunk"));
        let time_ns = Ns::from_ms(750);
        assert_eq!(log.readings, [LoadReading { time_ns, running: 30, waiting: 4, cache_used: 0.75, preempted: 2 }]);
    }

    #[test]
    fn tensorrt_llm_gives_its_version_and_its_last_cache() {
        let log = log_of(
            "[TensorRT-LLM] TensorRT LLM version: 1.3.0rc2\n\
             [TensorRT-LLM][INFO] [MemUsageChange] Allocated 0.10 GiB for max tokens in paged KV cache (640).\n\
             [TensorRT-LLM][INFO] [MemUsageChange] Allocated 10.00 GiB for max tokens in paged KV cache (64000).\n\
             [12/31/2026-23:00:00] [TRT-LLM] [I] max_seq_len=900, max_num_tokens=4096, max_batch_size=24",
        );
        assert_eq!(log.version, Some(EngineVersion::new(1, 3, 0)));
        let numbers = [KV_CACHE_TOKENS, "max_batch_size"].map(|name| log.settings.number(name));
        assert_eq!(numbers, [Some(64_000.0), Some(24.0)]);
    }

    #[test]
    fn a_build_without_a_tag_has_no_version() {
        assert_eq!(log_of("Initializing a V1 LLM engine (v0.1.dev42+g1) with config: seed=0").version, None);
    }

    #[test]
    fn little_is_kept_of_a_huge_log() {
        let line = format!("non-default args: {}\n", "é=".repeat(LONGEST_LINE_BYTES));
        let trace = trace_with(&line.repeat(40));
        assert!(trace.files[0].log.concat().len() <= KEPT_BYTES && !trace.files[0].log.is_empty());
    }

    proptest! {
        #![proptest_config(seeded(200))]
        #[test]
        fn no_line_panics(marker in 0..MARKERS.len(), date in "[0-9]{2}-[0-9]{2}", rest in "[0-9.=:'é ,a]*") {
            let log = log_of(&format!("{date} 99:99:99{}{rest}", MARKERS[marker].text));
            prop_assert!(log.readings.is_empty());
        }
    }
}
