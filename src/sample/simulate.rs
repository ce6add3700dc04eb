//! Each rank has a host clock and a GPU clock. Work starts when it is both launched and next; collectives end together.

use super::Simulation;
use crate::trace::{Ns, Span};

const DISPATCH: Ns = Ns(800);
const LAUNCH_LATENCY: Ns = Ns::from_us(3);
const CALL_US: f64 = 3.0;
const ALL_REDUCE: &str = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<(unsigned long)4096>)";
const ADD: &str =
    "void at::native::vectorized_elementwise_kernel<(int)4, at::native::CUDAFunctor_add<c10::BFloat16>>(int, T2, T3)";
const NORM: &str = "void vllm::rms_norm_kernel<c10::BFloat16>(T1 *, const T1 *, float, int)";

pub enum Action {
    Kernel(&'static str),
    Upload(u64),
    Download(u64),
}

#[derive(Default)]
pub struct Rank {
    pub work: Vec<(Span, Action, usize)>,
    /// A call's correlation id is its index.
    pub calls: Vec<(Span, &'static str)>,
    /// With the size of the message, for NCCL's.
    pub ranges: Vec<(Span, String, Option<u64>)>,
    host: Ns,
    gpu: Ns,
    launch_us: f64,
    slowness: f64,
}

fn us(time: f64) -> Ns {
    Ns::rounded(time * 1e3)
}

impl Rank {
    fn call(&mut self, name: &'static str, until: Ns) {
        let span = Span::new(self.host, (self.host + us(CALL_US)).max(until));
        self.calls.push((span, name));
        self.host = span.end + Ns(100);
    }

    fn launch(&mut self, name: &'static str) {
        self.host += us((self.launch_us - CALL_US).max(0.0));
        self.call(name, Ns::ZERO);
    }

    fn next_start(&self) -> Ns {
        (self.gpu + DISPATCH).max(self.calls[self.calls.len() - 1].0.end + LAUNCH_LATENCY)
    }

    fn run(&mut self, action: Action, end: impl FnOnce(Ns) -> Ns) {
        let start = self.next_start();
        self.gpu = end(start);
        self.work.push((Span::new(start, self.gpu), action, self.calls.len() - 1));
    }

    fn mark(&mut self, start: Ns, name: &str, bytes: Option<u64>) {
        self.ranges.push((Span::new(start, self.host), name.into(), bytes));
        self.host += Ns(100);
    }
}

struct Simulator<'a> {
    scenario: &'a Simulation,
    ranks: Vec<Rank>,
    random: u64,
    in_graph: bool,
    scale: f64,
    tokens: u64,
}

pub fn run(scenario: &Simulation) -> Vec<Rank> {
    let slowness = |index| scenario.slow_gpu.filter(|(rank, _)| *rank == index).map_or(1.0, |(_, factor)| factor);
    let rank = |(index, launch_us): (usize, &f64)| Rank {
        launch_us: *launch_us,
        slowness: slowness(index),
        host: Ns::from_ms(1),
        ..Rank::default()
    };
    let ranks = scenario.launch_us.iter().enumerate().map(rank).collect();
    let mut simulation = Simulator { scenario, ranks, random: scenario.seed, in_graph: false, scale: 1.0, tokens: 0 };
    (0..scenario.steps).for_each(|step| simulation.step(step));
    simulation.ranks
}

impl Simulator<'_> {
    /// Within 2% either way.
    fn jitter(&mut self) -> f64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        0.98 + 0.04 * (self.random >> 40) as f64 / f64::from(1 << 24)
    }

    fn hosts(&self) -> Vec<Ns> {
        self.ranks.iter().map(|rank| rank.host).collect()
    }

    fn step(&mut self, step: usize) {
        let scenario = self.scenario;
        let is_prefill = step.is_multiple_of(scenario.prefill_every);
        let batch = scenario.batch_sizes[step % scenario.batch_sizes.len()];
        let outlier =
            scenario.slow_step.filter(|(every, _)| step % every == every - 1).map_or(1.0, |(_, factor)| factor);
        self.scale = outlier * if is_prefill { scenario.prefill_factor } else { 0.8 + f64::from(batch) / 160.0 };
        (self.in_graph, self.tokens) =
            (!is_prefill && batch <= scenario.largest_graph, if is_prefill { 512 } else { batch.into() });
        let (starts, previous): (_, Vec<_>) = (self.hosts(), self.ranks.iter().map(|rank| rank.gpu).collect());
        for rank in &mut self.ranks {
            if scenario.upload_us > 0.0 {
                rank.launch("cudaMemcpyAsync_v3020");
                rank.run(Action::Upload((scenario.upload_us * 9e3) as u64), |start| start + us(scenario.upload_us));
            }
            if self.in_graph {
                rank.launch("cudaGraphLaunch_v10000");
            }
        }
        (0..scenario.layers).for_each(|_| self.layer(is_prefill));
        self.kernel("nvjet_tst_256x8_64x6_2x1_v_bz_TNT", 60.0 * scenario.gemm_factor);
        self.in_graph = false;
        self.kernel(
            "void flashinfer::sampling::TopKTopPSamplingFromProbKernel<(unsigned int)1024>(float *, int *)",
            12.0,
        );
        let label = if is_prefill {
            "execute_context_1(512)_generation_0(0)".into()
        } else {
            format!("execute_context_0(0)_generation_{batch}({batch})")
        };
        for ((rank, start), previous) in self.ranks.iter_mut().zip(starts).zip(previous) {
            rank.launch("cudaMemcpyAsync_v3020");
            rank.run(Action::Download(4 * u64::from(batch)), |start| start + us(2.0));
            rank.mark(start, &label, None);
            rank.call(
                "cudaEventSynchronize_v3020",
                if scenario.waits_for_tokens { rank.gpu + us(2.0) } else { previous },
            );
            let start = rank.host;
            rank.host += us(scenario.output_us);
            rank.mark(start, "process_outputs", None);
        }
    }

    fn layer(&mut self, is_prefill: bool) {
        let (scenario, gemm) = (self.scenario, self.scenario.gemm_factor);
        let attention = if is_prefill {
            "void flashinfer::BatchPrefillWithRaggedKVCacheKernel<T1>(T2)"
        } else {
            "void flashinfer::BatchDecodeWithPagedKVCacheKernel<T1>(T2)"
        };
        self.kernel(NORM, 3.0);
        self.kernel("nvjet_tst_192x128_64x5_2x1_v_bz_TNT", 42.0 * gemm);
        self.kernel("void vllm::rotary_embedding_kernel<c10::BFloat16, (bool)1>(const long *, T1 *)", 2.0);
        self.kernel("void vllm::reshape_and_cache_flash_kernel<__nv_bfloat16>(const T1 *)", 2.0);
        self.kernel(attention, 48.0 * scenario.attention_factor);
        self.kernel("nvjet_tst_128x128_64x6_2x1_v_bz_TNT", 38.0 * gemm);
        self.all_reduce();
        (0..scenario.glue_kernels).for_each(|_| self.kernel(ADD, 3.0));
        self.kernel(NORM, 3.0);
        self.kernel("nvjet_tst_256x128_64x4_1x2_h_bz_TNT", 50.0 * gemm);
        self.kernel("void vllm::act_and_mul_kernel<c10::BFloat16>(T1 *, const T1 *, int)", 4.0);
        self.kernel("nvjet_tst_128x256_64x4_2x1_v_bz_TNT", 46.0 * gemm);
        self.all_reduce();
        if let Some(pause) = scenario.layer_sync_us.filter(|_| !self.in_graph) {
            for rank in &mut self.ranks {
                rank.call("cudaStreamSynchronize_v3020", rank.gpu + us(2.0));
                rank.host += us(pause);
            }
        }
    }

    fn kernel(&mut self, name: &'static str, time_us: f64) {
        for index in 0..self.ranks.len() {
            let time_us = time_us * self.scale * self.jitter();
            let rank = &mut self.ranks[index];
            if !self.in_graph {
                rank.launch("cudaLaunchKernel_v7000");
            }
            let time = us(time_us * rank.slowness);
            rank.run(Action::Kernel(name), |start| start + time);
        }
    }

    fn all_reduce(&mut self) {
        if self.ranks.len() == 1 {
            return;
        }
        for rank in self.ranks.iter_mut().filter(|_| !self.in_graph) {
            let start = rank.host;
            rank.launch("cuLaunchKernelEx");
            rank.mark(start, "ncclAllReduce", Some(self.tokens * 4096 * 2));
        }
        let transfer = us(self.scenario.transfer_us * if self.tokens > 256 { 3.0 } else { 1.0 } * self.jitter());
        let end = self.ranks.iter().map(Rank::next_start).max().unwrap_or_default() + transfer;
        self.ranks.iter_mut().for_each(|rank| rank.run(Action::Kernel(ALL_REDUCE), |_| end));
    }
}
