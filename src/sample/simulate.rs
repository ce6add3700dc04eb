//! Plays the steps of a tensor-parallel engine on all ranks. Collectives end together, which keeps the ranks in step.

use super::rank::{GpuAction, SimulatedRank, microseconds};
use super::simulation::{LARGE_TRANSFER_FACTOR, Simulation};
use crate::trace::{Ns, Span};

const ALL_REDUCE: &str = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<(unsigned long)4096>)";
const ADD: &str =
    "void at::native::vectorized_elementwise_kernel<(int)4, at::native::CUDAFunctor_add<c10::BFloat16>>(int, T2, T3)";
const NORM: &str = "void vllm::rms_norm_kernel<c10::BFloat16>(T1 *, const T1 *, float, int)";
const SAMPLING: &str = "void flashinfer::sampling::TopKTopPSamplingFromProbKernel<(unsigned int)1024>(float *, int *)";

const PREFILL_TOKENS: u64 = 512;
/// An all-reduce of more tokens than this is a large one.
const FEW_TOKENS: u64 = 256;
/// A token's activations are 4,096 values of two bytes.
const BYTES_PER_TOKEN: u64 = 4096 * 2;
const TOKEN_ID_BYTES: i64 = 4;
const UPLOAD_BYTES_PER_US: f64 = 9e3;
const DOWNLOAD_TIME: Ns = Ns::from_us(2);

pub fn run(simulation: &Simulation) -> Vec<SimulatedRank> {
    let mut ranks = Vec::new();
    for (index, &launch_us) in simulation.launch_us.iter().enumerate() {
        let slowness = match simulation.slow_gpu {
            Some((slow_rank, factor)) if slow_rank == index => factor,
            _ => 1.0,
        };
        ranks.push(SimulatedRank { launch_us, slowness, host_clock: Ns::from_ms(1), ..SimulatedRank::default() });
    }
    let mut simulator = Simulator { simulation, ranks, random_state: simulation.seed, step: Step::default() };
    for index in 0..simulation.steps {
        simulator.play_step(index);
    }
    simulator.ranks
}

#[derive(Default)]
struct Step {
    is_prefill: bool,
    batch_size: u32,
    /// Whether kernels are now part of a graph replay, and so need no launch of their own.
    in_graph: bool,
    /// Multiplies the time of each kernel.
    scale: f64,
}

impl Step {
    fn new(simulation: &Simulation, index: usize) -> Self {
        let is_prefill = index.is_multiple_of(simulation.prefill_every);
        let batch_size = simulation.batch_sizes[index % simulation.batch_sizes.len()];
        let outlier = match simulation.slow_step {
            Some((every, factor)) if index % every == every - 1 => factor,
            _ => 1.0,
        };
        // A decode batch of 32 has a scale of one.
        let usual = if is_prefill { simulation.prefill_factor } else { 0.8 + f64::from(batch_size) / 160.0 };
        let in_graph = !is_prefill && batch_size <= simulation.largest_graph;
        Self { is_prefill, batch_size, in_graph, scale: outlier * usual }
    }

    fn tokens(&self) -> u64 {
        if self.is_prefill { PREFILL_TOKENS } else { self.batch_size.into() }
    }

    /// The step's range is named as vLLM names it.
    fn label(&self) -> String {
        if self.is_prefill {
            format!("execute_context_1({PREFILL_TOKENS})_generation_0(0)")
        } else {
            format!("execute_context_0(0)_generation_{0}({0})", self.batch_size)
        }
    }
}

/// A rank's clocks when a step began.
struct StepStart {
    host: Ns,
    gpu: Ns,
}

struct Simulator<'a> {
    simulation: &'a Simulation,
    ranks: Vec<SimulatedRank>,
    random_state: u64,
    step: Step,
}

impl Simulator<'_> {
    /// A factor within 2% of one, from the top 24 bits of Knuth's linear congruential generator.
    fn jitter(&mut self) -> f64 {
        const MULTIPLIER: u64 = 6_364_136_223_846_793_005;
        const INCREMENT: u64 = 1_442_695_040_888_963_407;
        self.random_state = self.random_state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
        0.98 + 0.04 * (self.random_state >> 40) as f64 / f64::from(1 << 24)
    }

    fn play_step(&mut self, index: usize) {
        self.step = Step::new(self.simulation, index);
        let starts = self.ranks.iter().map(|rank| StepStart { host: rank.host_clock, gpu: rank.gpu_clock }).collect();
        self.begin_step();
        for _ in 0..self.simulation.layers {
            self.layer();
        }
        self.kernel("nvjet_tst_256x8_64x6_2x1_v_bz_TNT", 60.0 * self.simulation.gemm_factor);
        self.step.in_graph = false;
        self.kernel(SAMPLING, 12.0);
        self.end_step(starts);
    }

    fn begin_step(&mut self) {
        let upload_us = self.simulation.upload_us;
        for rank in &mut self.ranks {
            if upload_us > 0.0 {
                rank.launch("cudaMemcpyAsync_v3020");
                rank.run_for(
                    GpuAction::Upload { bytes: (upload_us * UPLOAD_BYTES_PER_US) as i64 },
                    microseconds(upload_us),
                );
            }
            if self.step.in_graph {
                rank.launch("cudaGraphLaunch_v10000");
            }
        }
    }

    /// Each rank fetches the sampled tokens, and its host handles the output.
    fn end_step(&mut self, starts: Vec<StepStart>) {
        let label = self.step.label();
        for (rank, start) in self.ranks.iter_mut().zip(starts) {
            rank.launch("cudaMemcpyAsync_v3020");
            rank.run_for(
                GpuAction::Download { bytes: TOKEN_ID_BYTES * i64::from(self.step.batch_size) },
                DOWNLOAD_TIME,
            );
            if self.step.is_prefill {
                rank.prefill_steps.push(Span::new(start.host, rank.host_clock));
            }
            rank.end_range(start.host, &label, None);
            let awaited = if self.simulation.waits_for_tokens { rank.drained_at() } else { start.gpu };
            rank.call("cudaEventSynchronize_v3020", awaited);
            let output_start = rank.host_clock;
            rank.host_clock += microseconds(self.simulation.output_us);
            rank.end_range(output_start, "process_outputs", None);
        }
    }

    fn layer(&mut self) {
        let simulation = self.simulation;
        let gemm = simulation.gemm_factor;
        let attention = if self.step.is_prefill {
            "void flashinfer::BatchPrefillWithRaggedKVCacheKernel<T1>(T2)"
        } else {
            "void flashinfer::BatchDecodeWithPagedKVCacheKernel<T1>(T2)"
        };
        self.kernel(NORM, 3.0);
        self.kernel("nvjet_tst_192x128_64x5_2x1_v_bz_TNT", 42.0 * gemm);
        self.kernel("void vllm::rotary_embedding_kernel<c10::BFloat16, (bool)1>(const long *, T1 *)", 2.0);
        self.kernel("void vllm::reshape_and_cache_flash_kernel<__nv_bfloat16>(const T1 *)", 2.0);
        self.kernel(attention, 48.0 * simulation.attention_factor);
        self.kernel("nvjet_tst_128x128_64x6_2x1_v_bz_TNT", 38.0 * gemm);
        self.all_reduce();
        for _ in 0..simulation.glue_kernels {
            self.kernel(ADD, 3.0);
        }
        self.kernel(NORM, 3.0);
        self.kernel("nvjet_tst_256x128_64x4_1x2_h_bz_TNT", 50.0 * gemm);
        self.kernel("void vllm::act_and_mul_kernel<c10::BFloat16>(T1 *, const T1 *, int)", 4.0);
        self.kernel("nvjet_tst_128x256_64x4_2x1_v_bz_TNT", 46.0 * gemm);
        self.all_reduce();
        if let Some(pause_us) = simulation.layer_sync_us
            && !self.step.in_graph
        {
            for rank in &mut self.ranks {
                rank.call("cudaStreamSynchronize_v3020", rank.drained_at());
                rank.host_clock += microseconds(pause_us);
            }
        }
    }

    fn kernel(&mut self, name: &'static str, time_us: f64) {
        for index in 0..self.ranks.len() {
            let time_us = time_us * self.step.scale * self.jitter();
            let rank = &mut self.ranks[index];
            if !self.step.in_graph {
                rank.launch("cudaLaunchKernel_v7000");
            }
            rank.run_for(GpuAction::Kernel(name), microseconds(time_us * rank.slowness));
        }
    }

    fn all_reduce(&mut self) {
        if self.ranks.len() == 1 {
            return;
        }
        let tokens = self.step.tokens();
        if !self.step.in_graph {
            for rank in &mut self.ranks {
                let start = rank.host_clock;
                rank.launch("cuLaunchKernelEx");
                rank.end_range(start, "ncclAllReduce", Some(tokens * BYTES_PER_TOKEN));
            }
        }
        let size_factor = if tokens > FEW_TOKENS { LARGE_TRANSFER_FACTOR } else { 1.0 };
        let transfer = microseconds(self.simulation.transfer_us * size_factor * self.jitter());
        let last_arrival = self.ranks.iter().map(SimulatedRank::next_start).max().unwrap_or_default();
        for rank in &mut self.ranks {
            rank.run_until(GpuAction::Kernel(ALL_REDUCE), last_arrival + transfer);
        }
    }
}
