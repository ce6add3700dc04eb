//! From steps to requests: the latency and rate of one replica under a steady load.

use super::constants::Constant;
use super::step::memory::Memory;
use super::step::{Batch, Replica};
use crate::knowledge::engines::Engine;
use crate::knowledge::units::{Bytes, Seconds};

/// The share of memory that benchmarks leave to the runtime.
#[cfg(not(target_arch = "wasm32"))]
pub const LEAN_RESERVE: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// Tokens of a prompt, its images' included.
    pub input: f64,
    pub output: f64,
    pub images: f64,
    pub tokens_per_image: f64,
    /// The share of a prompt that the prefix cache holds.
    pub prefix_hit: f64,
    pub drafts: f64,
    /// The chance that a draft token is kept, if those before it were.
    pub acceptance: f64,
    /// The most tokens in one step.
    pub token_budget: f64,
    /// The share of each GPU's memory that is kept for the runtime.
    pub reserved: f64,
}

/// One replica at one load.
#[derive(Clone, Copy, Debug, Default)]
pub struct Service {
    pub ttft: Seconds,
    pub tpot: Seconds,
    pub requests_per_s: f64,
}

impl Workload {
    pub fn plain(input: f64, output: f64) -> Self {
        let (token_budget, reserved) = (8192.0, 0.1);
        Self {
            input,
            output,
            token_budget,
            reserved,
            images: 0.0,
            tokens_per_image: 0.0,
            prefix_hit: 0.0,
            drafts: 0.0,
            acceptance: 0.0,
        }
    }

    /// The last token is always computed, for its logits.
    pub fn uncached(&self) -> f64 {
        (self.input - (self.input * self.prefix_hit).floor()).max(1.0)
    }

    pub fn tokens_per_step(&self) -> f64 {
        (0..=self.drafts as i32).map(|position| self.acceptance.powi(position)).sum()
    }

    /// After the first, which the prefill gives.
    pub fn decoded(&self) -> f64 {
        (self.output - 1.0).max(1.0)
    }

    pub fn mean_context(&self) -> f64 {
        self.input + self.output / 2.0
    }

    pub fn batch(&self, decodes: f64, prompt_tokens: f64) -> Batch {
        Batch {
            decodes,
            decode_context: self.mean_context(),
            drafts: self.drafts,
            prompt_tokens,
            prompt_length: self.input,
            cached_length: self.input - self.uncached(),
            images_per_prompt: self.images,
            tokens_per_image: self.tokens_per_image,
        }
    }
}

impl Replica<'_> {
    /// With `concurrency` requests on the replica, each at `context` tokens.
    pub fn memory(&self, workload: &Workload, concurrency: f64, context: f64) -> Memory {
        let capacity = self.device().memory();
        Memory {
            capacity,
            weights: self.weights(workload.drafts > 0.0),
            cache: self.cache(context) * (concurrency / f64::from(self.layout.dp)).ceil(),
            activations: self.activations(workload.token_budget),
            reserved: capacity * workload.reserved,
        }
    }

    /// The most requests of `context` tokens that fit in memory.
    pub fn room(&self, workload: &Workload, context: f64) -> f64 {
        let each = (self.memory(workload, 0.0, context).free() / self.cache(context)).floor().max(0.0);
        each * f64::from(self.layout.dp)
    }

    /// The most requests whose decodes fit in the token budget, and leave half of it to prompts if there are any.
    pub fn decode_slots(&self, workload: &Workload, has_prompts: bool) -> f64 {
        let tokens = workload.token_budget / if has_prompts { 2.0 } else { 1.0 };
        (tokens / (1.0 + workload.drafts)).floor().max(1.0) * self.layout.lanes()
    }

    fn per_lane(&self, concurrency: f64) -> f64 {
        (concurrency / self.layout.lanes()).max(1.0)
    }

    /// Prefill and decode share the replica, and each of `concurrency` clients sends a request as its last one ends.
    ///
    /// While a request decodes, every other one is prefilled once, in chunks that ride along with the decodes. So its
    /// steps are a known mix of plain and mixed ones. Clients beyond what memory or the token budget admit wait.
    pub fn aggregated(&self, workload: &Workload, concurrency: f64) -> Service {
        let constants = self.constants();
        let (prompt, steps) = (workload.uncached(), workload.decoded() / workload.tokens_per_step());
        let admitted = self.room(workload, workload.mean_context()).min(self.decode_slots(workload, true));
        let clients = self.per_lane(concurrency);
        let running = clients.min(self.per_lane(admitted));
        let most_tokens = (workload.token_budget - running * (1.0 + workload.drafts)).max(1.0);
        let running = running.min(1.0 + steps * most_tokens / prompt);

        // Requests come in bursts, so some are prefilled ahead of this one, and do not interrupt it later.
        let others = running - 1.0;
        let ahead = self.ahead(running);
        // SGLang stops decoding to prefill, and takes all the prompts that wait.
        let interrupts = self.pricer.engine == Engine::Sglang;
        let together = (if interrupts { 1.0 + ahead } else { 1.0 }).max(running / steps);
        let chunks = (together * prompt / most_tokens).max(1.0) / together;
        let decode = self.time(&workload.batch(running, 0.0));
        let mixed = if interrupts {
            self.time(&workload.batch(0.0, prompt / chunks)) + decode
        } else {
            self.time(&workload.batch(others, prompt / chunks)).max(decode)
        };

        // Lanes that step together all wait for any one of them that has a prompt.
        let coupled = if self.model.moe.is_some() { self.layout.lanes() } else { f64::from(self.layout.pp) };
        let coupled = coupled.min(concurrency).powf(constants[Constant::Lockstep]);
        let mixed_share = 1.0 - (1.0 - ((others - ahead) * chunks / steps).min(1.0)).powf(coupled);
        let decoding = (decode * (1.0 - mixed_share) + mixed * mixed_share) * steps;
        let prefilling = mixed * ((1.0 + ahead) * chunks).max(1.0);
        let served =
            self.front_end() + decode * constants[Constant::StepsBefore] * others.min(1.0) + prefilling + decoding;
        let cycle = served * (clients / running);
        Service { ttft: cycle - decoding, tpot: decoding / workload.decoded(), requests_per_s: concurrency / cycle.0 }
    }

    /// The requests that are prefilled before a new one, when `clients` keep a lane busy.
    pub fn ahead(&self, clients: f64) -> f64 {
        let (constants, others) = (self.constants(), (clients - 1.0).max(0.0));
        let share =
            constants[self.pricer.by_engine([Constant::VllmBurst, Constant::SglangBurst, Constant::TrtllmBurst])];
        (share * others + constants[Constant::Burst] * others / (others + 4.0)).min(others)
    }

    /// Receiving and tokenising a request, and streaming its first token.
    pub fn front_end(&self) -> Seconds {
        Seconds::from_ms(self.constants()[Constant::Request])
    }

    /// A replica that only prefills, so many prompts at once, and is never idle. Its TTFT has no queueing in it.
    pub fn prefill_only(&self, workload: &Workload, concurrency: f64) -> Service {
        let tokens = self.per_lane(concurrency) * workload.uncached();
        let chunks = (tokens / workload.token_budget).ceil();
        let time = self.time(&workload.batch(0.0, tokens / chunks)) * chunks;
        Service { ttft: self.front_end() + time, tpot: Seconds(0.0), requests_per_s: concurrency / time.0 }
    }

    pub fn decode_only(&self, workload: &Workload, concurrency: f64) -> Service {
        let tpot = self.time(&workload.batch(self.per_lane(concurrency), 0.0)) / workload.tokens_per_step();
        Service { ttft: Seconds(0.0), tpot, requests_per_s: concurrency / (tpot.0 * workload.decoded()) }
    }

    /// Of one prompt's KV cache to a decode replica, each GPU sending its own part.
    pub fn handover(&self, workload: &Workload) -> Seconds {
        let device = self.device();
        let spans_nodes = device.link_domain > device.per_node;
        let rate = if spans_nodes { device.link(device.link_domain) } else { device.network() };
        let part: Bytes = self.cache(workload.input);
        part / rate / self.constants()[Constant::LinkBandwidth]
    }
}

/// The mean wait for one of `workers` that each take `service`, when random arrivals keep them `load` busy.
/// This is Sakasegawa's approximation of the M/D/c queue; for one worker it is exact.
pub fn queueing(service: Seconds, workers: f64, load: f64) -> Seconds {
    service * (load.powf((2.0 * (workers + 1.0)).sqrt() - 1.0) / (2.0 * workers * (1.0 - load)))
}

/// The largest whole number in `1..=most` that is acceptable, given that those below an acceptable one are too.
pub fn largest(most: f64, is_acceptable: impl Fn(f64) -> bool) -> Option<f64> {
    let (mut good, mut bad) = (0.0, most.floor() + 1.0);
    while bad - good > 1.0 {
        let middle = ((good + bad) / 2.0).floor();
        *(if is_acceptable(middle) { &mut good } else { &mut bad }) = middle;
    }
    (good > 0.0).then_some(good)
}
