//! From steps to requests: the latency and rate of one replica under a steady load.

use super::constants::Constant;
use super::engine;
use super::step::{Memory, Replica, StepBatch};
use super::workload::Workload;
use crate::knowledge::units::{Bytes, Seconds};

/// With this many other clients, a burst has half of its full size.
const HALF_BURST_CLIENTS: f64 = 4.0;
/// The fitted share of a burst is for prompts and outputs of this length.
const USUAL_LENGTH: f64 = 1024.0;
/// When all clients come at once, half of them are ahead of the mean one.
const MOST_AHEAD_SHARE: f64 = 0.5;
/// SGLang keeps its least working memory only on GPUs with more than this.
const LARGE_GPU_GIB: f64 = 60.0;
const GIB: Bytes = Bytes((1u64 << 30) as f64);

/// The phases of a request that a replica serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Both,
    Prefill,
    Decode,
}

/// What one replica gives at one load.
#[derive(Clone, Copy, Debug, Default)]
pub struct Service {
    pub ttft: Seconds,
    pub tpot: Seconds,
    pub requests_per_s: f64,
}

impl Replica<'_> {
    /// The memory of one GPU with `concurrency` requests on the replica, each at `context` tokens.
    pub fn memory(&self, workload: &Workload, concurrency: f64, context: f64) -> Memory {
        let capacity = self.device().memory();
        let activations = self.activations(workload.token_budget);
        let working_gib = engine::traits(self.pricer.engine).least_working_gib;
        let least_reserve =
            if self.device().memory_gib > LARGE_GPU_GIB { GIB * working_gib - activations } else { Bytes(0.0) };
        Memory {
            capacity,
            weights: self.weights(workload.drafts > 0.0),
            cache: self.cache(context) * (concurrency / f64::from(self.layout.dp)).ceil(),
            activations,
            reserved: Bytes((capacity * workload.reserved).0.max(least_reserve.0)),
        }
    }

    /// The most requests of `context` tokens that fit in memory.
    pub fn room(&self, workload: &Workload, context: f64) -> f64 {
        let per_group = (self.memory(workload, 0.0, context).free() / self.cache(context)).floor().max(0.0);
        per_group * f64::from(self.layout.dp)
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
    /// steps are a known mix of plain and mixed ones. For one lane, this works out:
    ///
    /// 1. how many requests run at once. Clients beyond what memory or the token budget admit have to wait;
    /// 2. how many chunks a prompt takes, and the time of a plain step and of a mixed one;
    /// 3. the share of a request's steps that are mixed, which gives its time in decoding;
    /// 4. its time before the first token, and from both the length of a client's cycle.
    pub fn aggregated(&self, workload: &Workload, concurrency: f64) -> Service {
        let constants = self.constants();
        let prompt = workload.uncached();
        let steps = workload.decoded() / workload.tokens_per_step();

        let admitted = self.room(workload, workload.mean_context()).min(self.decode_slots(workload, true));
        let clients = self.per_lane(concurrency);
        let running = clients.min(self.per_lane(admitted));
        let most_prompt_tokens = (workload.token_budget - running * (1.0 + workload.drafts)).max(1.0);
        let running = running.min(1.0 + steps * most_prompt_tokens / prompt);

        // Requests come in bursts, so some are prefilled ahead of this one, and do not interrupt it later.
        let others = running - 1.0;
        let ahead = self.requests_ahead(running);
        let pauses_decodes = engine::traits(self.pricer.engine).pauses_decodes;
        let prompts_at_once = (if pauses_decodes { 1.0 + ahead } else { 1.0 }).max(running / steps);
        let chunks = (prompts_at_once * prompt / most_prompt_tokens).max(1.0) / prompts_at_once;
        let plain_step = self.time(&workload.batch(running, 0.0));
        let mixed_step = if pauses_decodes {
            self.time(&workload.batch(0.0, prompt / chunks)) + plain_step
        } else {
            self.time(&workload.batch(others, prompt / chunks)).max(plain_step)
        };

        // Lanes that step together all wait for any one of them that has a prompt.
        let coupled_lanes = if self.model.moe.is_some() { self.layout.lanes() } else { f64::from(self.layout.pp) };
        let independent_lanes = coupled_lanes.min(concurrency).powf(constants[Constant::Lockstep]);
        let mixed_share_alone = ((others - ahead) * chunks / steps).min(1.0);
        let mixed_share = 1.0 - (1.0 - mixed_share_alone).powf(independent_lanes);
        let decoding = (plain_step * (1.0 - mixed_share) + mixed_step * mixed_share) * steps;

        let cycle = (self.first_token(workload, others, plain_step) + decoding) * (clients / running);
        Service { ttft: cycle - decoding, tpot: decoding / workload.decoded(), requests_per_s: concurrency / cycle.0 }
    }

    /// A client's wait for its first token, in a lane with `others` running.
    ///
    /// A benchmark starts all its clients at once, and some stay in step. Their prompts are prefilled in full batches,
    /// ahead of this one. The longer the requests, the further the clients drift apart.
    fn first_token(&self, workload: &Workload, others: f64, plain_step: Seconds) -> Seconds {
        let constants = self.constants();
        let traits = engine::traits(self.pricer.engine);
        let prompt = workload.uncached();
        let decodes = if traits.pauses_decodes { 0.0 } else { others };
        let chunks = (prompt / (workload.token_budget - decodes * (1.0 + workload.drafts)).max(1.0)).max(1.0);
        let alone = self.time(&workload.batch(decodes, prompt / chunks)) * chunks;
        let in_full_batch = self.time(&workload.batch(0.0, workload.token_budget)) * (prompt / workload.token_budget);
        let size = prompt * workload.decoded() / USUAL_LENGTH.powi(2);
        let in_step_share =
            (constants[traits.burst_share] / size.powf(constants[Constant::BurstDecay])).min(MOST_AHEAD_SHARE);

        let admitting = plain_step * constants[traits.steps_before] * others.min(1.0);
        let prefilling = alone * (1.0 + self.chance_neighbours(others)) + in_full_batch * (in_step_share * others);
        self.front_end(workload) + admitting + prefilling
    }

    /// The requests that happen to come just before a new one.
    fn chance_neighbours(&self, others: f64) -> f64 {
        self.constants()[Constant::Burst] * others / (others + HALF_BURST_CLIENTS)
    }

    /// The requests that are prefilled before a new one, when `clients` keep a lane busy.
    pub fn requests_ahead(&self, clients: f64) -> f64 {
        let constants = self.constants();
        let others = (clients - 1.0).max(0.0);
        let share = constants[engine::traits(self.pricer.engine).burst_share];
        (share * others + self.chance_neighbours(others)).min(others)
    }

    /// The time to receive and tokenise a request, and to stream its first token.
    pub fn front_end(&self, workload: &Workload) -> Seconds {
        let constants = self.constants();
        Seconds::from_ms(constants[Constant::RequestMs])
            + Seconds::from_us(constants[Constant::TokenisingUs]) * workload.input
    }

    pub fn service(&self, workload: &Workload, role: Role, concurrency: f64) -> Service {
        match role {
            Role::Both => self.aggregated(workload, concurrency),
            Role::Prefill => self.prefill_only(workload, concurrency),
            Role::Decode => self.decode_only(workload, concurrency),
        }
    }

    /// A replica that only prefills, so many prompts at once, and is never idle. Its TTFT has no queueing in it.
    pub fn prefill_only(&self, workload: &Workload, concurrency: f64) -> Service {
        let tokens = self.per_lane(concurrency) * workload.uncached();
        let chunks = (tokens / workload.token_budget).ceil();
        let time = self.time(&workload.batch(0.0, tokens / chunks)) * chunks;
        Service { ttft: self.front_end(workload) + time, tpot: Seconds::ZERO, requests_per_s: concurrency / time.0 }
    }

    /// The TTFT of a request that has the replica to itself, so that only one attention group has work.
    pub fn lone_prefill(&self, workload: &Workload) -> Seconds {
        let chunks = (workload.uncached() / workload.token_budget).ceil();
        let tokens = workload.uncached() / chunks;
        let batch = StepBatch { tokens_of_all_groups: Some(tokens), ..workload.batch(0.0, tokens) };
        self.front_end(workload) + self.time(&batch) * chunks
    }

    pub fn decode_only(&self, workload: &Workload, concurrency: f64) -> Service {
        let tpot = self.time(&workload.batch(self.per_lane(concurrency), 0.0)) / workload.tokens_per_step();
        Service { ttft: Seconds::ZERO, tpot, requests_per_s: concurrency / (tpot.0 * workload.decoded()) }
    }

    /// The time to send one prompt's KV cache to a decode replica. Each GPU sends its part.
    pub fn handover(&self, workload: &Workload) -> Seconds {
        let device = self.device();
        let spans_nodes = device.link_domain > device.per_node;
        let rate = if spans_nodes { device.link(device.link_domain) } else { device.network() };
        self.cache(workload.input) / rate / self.constants()[Constant::LinkBandwidth]
    }
}

/// The mean wait for one of `workers` that each take `service`, when random arrivals keep them `load` busy.
/// This is Sakasegawa's approximation of the M/D/c queue; for one worker it is exact.
pub fn queueing(service: Seconds, workers: f64, load: f64) -> Seconds {
    service * (load.powf((2.0 * (workers + 1.0)).sqrt() - 1.0) / (2.0 * workers * (1.0 - load)))
}

/// The largest whole number in `1..=most` that is acceptable, given that those below an acceptable one are too.
pub fn largest(most: f64, is_acceptable: impl Fn(f64) -> bool) -> Option<f64> {
    let mut good = 0.0;
    let mut bad = most.floor() + 1.0;
    while bad - good > 1.0 {
        let middle = ((good + bad) / 2.0).floor();
        if is_acceptable(middle) {
            good = middle;
        } else {
            bad = middle;
        }
    }
    (good > 0.0).then_some(good)
}
