//! One queue of requests, and the batch that runs from it.
//!
//! A request waits, is prefilled in one or more chunks, and then decodes. All decoding requests advance together, so
//! each is kept with the number of the step that will end it, and a step costs the same however many there are.

use std::collections::VecDeque;

use super::rules::SchedulerRules;
use crate::knowledge::units::Bytes;
use crate::plan::serving::Role;
use crate::plan::step::StepBatch;
use crate::plan::workload::Workload;

#[derive(Clone, Copy)]
pub struct Job {
    /// Its place in the order of arrival.
    number: usize,
    /// Its prompt, and whatever it has put out so far.
    tokens: f64,
    /// How many of those are in the cache, or are not to be computed here.
    computed: f64,
    final_tokens: f64,
}

impl Job {
    pub fn new(number: usize, input: f64, output: f64, rules: &SchedulerRules) -> Self {
        let computed = input - Workload { input, ..rules.workload }.uncached();
        let prompt = Self { number, tokens: input, computed, final_tokens: input + output };
        match rules.role {
            Role::Both => prompt,
            Role::Prefill => Self { final_tokens: input + 1.0, ..prompt },
            // It comes with its cache and its first token.
            Role::Decode => Self { tokens: input + 1.0, computed: input + 1.0, ..prompt },
        }
    }

    fn tokens_to_hold(&self, rules: &SchedulerRules) -> f64 {
        if rules.reserves_output { self.final_tokens } else { self.tokens }
    }
}

struct Prefilling {
    job: Job,
    /// Its tokens in the coming step.
    chunk: f64,
}

struct Decoding {
    /// The job is kept as it will be after its last step.
    job: Job,
    last_step: u64,
}

/// What happens to a request, which is named by its number.
pub enum Milestone {
    Admitted(usize),
    /// A prefill has put out a token. After a preemption it is not the request's first.
    Prefilled(usize),
    Finished(usize),
    Preempted,
}

pub struct Lane<'a> {
    rules: &'a SchedulerRules,
    tokens_per_step: f64,
    waiting: VecDeque<Job>,
    prefilling: VecDeque<Prefilling>,
    /// The first to end comes first.
    decoding: VecDeque<Decoding>,
    decode_steps: u64,
    /// The tokens that the decoding requests have now, and those that they will have at their ends.
    context: f64,
    final_context: f64,
}

impl<'a> Lane<'a> {
    pub fn new(rules: &'a SchedulerRules) -> Self {
        Self {
            rules,
            tokens_per_step: rules.workload.tokens_per_step(),
            waiting: VecDeque::new(),
            prefilling: VecDeque::new(),
            decoding: VecDeque::new(),
            decode_steps: 0,
            context: 0.0,
            final_context: 0.0,
        }
    }

    pub fn enqueue(&mut self, job: Job) {
        self.waiting.push_back(job);
    }

    pub fn running(&self) -> usize {
        self.prefilling.len() + self.decoding.len()
    }

    pub fn requests(&self) -> usize {
        self.running() + self.waiting.len()
    }

    /// What is left of the cache once the coming step has run.
    fn free_space(&self) -> Bytes {
        let rules = self.rules;
        let prompts: f64 = self.prefilling.iter().map(|prompt| prompt.job.tokens_to_hold(rules)).sum();
        let decodes = if rules.reserves_output { self.final_context } else { self.context + self.growth() };
        rules.cache.capacity
            - rules.cache.per_request * self.running() as f64
            - rules.cache.per_token * (prompts + decodes)
    }

    /// The tokens that a decode step adds.
    fn growth(&self) -> f64 {
        self.decoding.len() as f64 * self.tokens_per_step
    }

    /// Chooses the work of the coming step. Decodes go first, and prompts take what is left of the token budget.
    pub fn schedule(&mut self, note: &mut dyn FnMut(Milestone)) {
        while self.running() > 1 && self.free_space().0 < 0.0 {
            self.preempt_newest();
            note(Milestone::Preempted);
        }
        let workload = &self.rules.workload;
        let decodes = if self.rules.pauses_decodes { 0.0 } else { self.decoding.len() as f64 };
        let mut budget = (workload.token_budget - decodes * (1.0 + workload.drafts)).max(1.0);
        for prompt in &mut self.prefilling {
            prompt.chunk = (prompt.job.tokens - prompt.job.computed).min(budget);
            budget -= prompt.chunk;
        }
        while budget > 0.0
            && let Some(job) = self.admit_next()
        {
            note(Milestone::Admitted(job.number));
            if job.computed < job.tokens {
                let chunk = (job.tokens - job.computed).min(budget);
                budget -= chunk;
                self.prefilling.push_back(Prefilling { job, chunk });
            } else {
                self.start_decoding(job, note);
            }
        }
    }

    /// An empty lane takes any request, so that a simulation always ends.
    fn admit_next(&mut self) -> Option<Job> {
        let cache = self.rules.cache;
        let needed = cache.per_request + cache.per_token * self.waiting.front()?.tokens_to_hold(self.rules);
        if self.running() > 0 && (self.running() >= self.rules.most_running || needed > self.free_space()) {
            return None;
        }
        self.waiting.pop_front()
    }

    /// The request loses its cache and goes back to the head of the queue, to be computed again.
    fn preempt_newest(&mut self) {
        let job = match self.prefilling.pop_back() {
            Some(prompt) => prompt.job,
            None => {
                let newest = (0..self.decoding.len()).max_by_key(|index| self.decoding[*index].job.number);
                let Some(Decoding { job, last_step }) = newest.and_then(|index| self.decoding.remove(index)) else {
                    return;
                };
                let tokens = job.tokens - (last_step - self.decode_steps) as f64 * self.tokens_per_step;
                self.context -= tokens;
                self.final_context -= job.final_tokens;
                Job { tokens, ..job }
            }
        };
        self.waiting.push_front(Job { computed: 0.0, ..job });
    }

    fn start_decoding(&mut self, job: Job, note: &mut dyn FnMut(Milestone)) {
        let steps = ((job.final_tokens - job.tokens) / self.tokens_per_step).ceil();
        if steps <= 0.0 {
            return note(Milestone::Finished(job.number));
        }
        self.context += job.tokens;
        self.final_context += job.final_tokens;
        let last_step = self.decode_steps + steps as u64;
        let job = Job { tokens: job.tokens + steps * self.tokens_per_step, ..job };
        let place = self.decoding.partition_point(|other| other.last_step <= last_step);
        self.decoding.insert(place, Decoding { job, last_step });
    }

    pub fn has_prompts(&self) -> bool {
        !self.prefilling.is_empty()
    }

    fn decodes(&self) -> f64 {
        if self.rules.pauses_decodes && self.has_prompts() { 0.0 } else { self.decoding.len() as f64 }
    }

    /// How many steps can run before this lane's batch changes of itself.
    pub fn unchanged_steps(&self) -> f64 {
        if self.has_prompts() {
            return 1.0;
        }
        let Some(first) = self.decoding.front() else { return f64::INFINITY };
        let until_one_ends = (first.last_step - self.decode_steps) as f64;
        let growth = self.rules.cache.per_token * self.growth();
        if self.rules.reserves_output || self.running() == 1 || growth.0 == 0.0 {
            return until_one_ends;
        }
        until_one_ends.min(1.0 + (self.free_space() / growth).floor().max(0.0))
    }

    /// The mean batch of the coming `steps`. Chunks are weighted by their tokens, which keeps the work of attention.
    pub fn batch(&self, steps: f64) -> StepBatch {
        let mut batch = self.rules.workload.batch(self.decodes(), 0.0);
        batch.decode_context = (self.context + self.growth() * (steps - 1.0) / 2.0) / batch.decodes.max(1.0);
        batch.prompt_tokens = self.prefilling.iter().map(|prompt| prompt.chunk).sum();
        if batch.prompt_tokens > 0.0 {
            let sum = |term: fn(&Prefilling) -> f64| self.prefilling.iter().map(term).sum::<f64>();
            batch.cached_length = sum(|prompt| prompt.chunk * prompt.job.computed) / batch.prompt_tokens;
            batch.prompt_length = batch.cached_length + sum(|prompt| prompt.chunk * prompt.chunk) / batch.prompt_tokens;
            // A chunk has its share of its prompt's images.
            batch.images_per_prompt *= sum(|prompt| prompt.chunk / prompt.job.tokens) / batch.prompts();
        }
        batch
    }

    /// Records that the scheduled work has run `steps` times.
    pub fn advance(&mut self, steps: f64, note: &mut dyn FnMut(Milestone)) {
        if self.decodes() > 0.0 {
            self.context += self.growth() * steps;
            self.decode_steps += steps as u64;
            while let Some(Decoding { job, .. }) =
                self.decoding.pop_front_if(|first| first.last_step <= self.decode_steps)
            {
                self.context -= job.tokens;
                self.final_context -= job.final_tokens;
                note(Milestone::Finished(job.number));
            }
        }
        let is_last_chunk = |prompt: &mut Prefilling| prompt.chunk >= prompt.job.tokens - prompt.job.computed;
        while let Some(Prefilling { job, .. }) = self.prefilling.pop_front_if(is_last_chunk) {
            note(Milestone::Prefilled(job.number));
            self.start_decoding(Job { tokens: job.tokens + 1.0, ..job }, note);
        }
        for prompt in &mut self.prefilling {
            prompt.job.computed += prompt.chunk;
        }
    }
}
