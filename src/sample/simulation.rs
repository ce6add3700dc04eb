//! What to simulate.

/// How many times as long the all-reduce of a step with many tokens takes.
pub const LARGE_TRANSFER_FACTOR: f64 = 3.0;

/// Times are in microseconds. The default is a healthy run.
#[derive(Clone)]
pub struct Simulation {
    pub steps: usize,
    pub layers: usize,
    /// One entry for each rank: what a launch costs its host.
    pub launch_us: Vec<f64>,
    /// A rank, and how many times as long its kernels take.
    pub slow_gpu: Option<(usize, f64)>,
    pub has_labels: bool,
    /// Decode steps take these batch sizes in turn, and replay a graph up to `largest_graph`.
    pub batch_sizes: Vec<u32>,
    pub largest_graph: u32,
    pub prefill_every: usize,
    /// How many times a decode kernel's time a prefill kernel takes.
    pub prefill_factor: f64,
    pub gemm_factor: f64,
    pub attention_factor: f64,
    pub transfer_us: f64,
    /// How many small element-wise kernels each layer has.
    pub glue_kernels: usize,
    /// How long a pageable upload in each step takes.
    pub upload_us: f64,
    /// The host's work between steps.
    pub output_us: f64,
    /// Whether the host waits for a step's tokens before that work, or only for those of the step before.
    pub waits_for_tokens: bool,
    /// The host's pause after a sync in each layer.
    pub layer_sync_us: Option<f64>,
    /// Every so many steps, one takes this many times as long.
    pub slow_step: Option<(usize, f64)>,
    pub has_counters: bool,
    pub seed: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            steps: 40,
            layers: 8,
            launch_us: vec![4.0; 2],
            slow_gpu: None,
            has_labels: true,
            batch_sizes: vec![32],
            largest_graph: 256,
            prefill_every: 10,
            prefill_factor: 3.0,
            gemm_factor: 1.0,
            attention_factor: 1.0,
            transfer_us: 6.0,
            glue_kernels: 0,
            upload_us: 0.0,
            output_us: 100.0,
            waits_for_tokens: false,
            layer_sync_us: None,
            slow_step: None,
            has_counters: false,
            seed: 1,
        }
    }
}

impl Simulation {
    /// Four ranks. One host is slow to launch prefill, and all stop between steps to handle output.
    pub fn sample() -> Self {
        Self {
            steps: 36,
            layers: 24,
            launch_us: vec![12.0, 14.0, 150.0, 13.0],
            batch_sizes: vec![32, 32, 48],
            prefill_every: 6,
            prefill_factor: 2.0,
            transfer_us: 11.0,
            glue_kernels: 2,
            upload_us: 60.0,
            output_us: 1300.0,
            waits_for_tokens: true,
            has_counters: true,
            ..Self::default()
        }
    }

    pub(super) fn longest_transfer_us(&self) -> f64 {
        LARGE_TRANSFER_FACTOR * self.transfer_us
    }
}
