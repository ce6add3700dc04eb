//! Writes the export of a healthy decoder on an H200, in which a test can swap the kernels of any part.

use enum_map::{Enum, EnumMap, enum_map};

use super::{Export, report_of};
use crate::report::Report;
use crate::trace::LaunchShape;

pub const GEMM: &str = "nvjet_sm90_tst_192x8_64x8_2x1_v_bz_TNT";
pub const ATTENTION: &str = "flash::flash_fwd_splitkv_kernel<Traits<128>>(Params)";
pub const NORM: &str = "vllm::fused_add_rms_norm_kernel<c10::BFloat16, 8>";
pub const ARGMAX: &str = "at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::ArgMaxOps<float>>>";
const STEPS: i64 = 6;

#[derive(Clone, Copy)]
pub struct Kernel {
    name: &'static str,
    time_us: i64,
    blocks: Option<u32>,
}

impl Kernel {
    pub fn new(name: &'static str, time_us: i64) -> Self {
        Self { name, time_us, blocks: None }
    }

    pub fn blocks(self, blocks: u32) -> Self {
        Self { blocks: Some(blocks), ..self }
    }
}

/// In the order in which they run. Those before `LastNorm` repeat in each layer.
#[derive(Clone, Copy, PartialEq, PartialOrd, Enum)]
pub enum Slot {
    FirstNorm,
    Qkv,
    Attention,
    Output,
    SecondNorm,
    GateUp,
    Activation,
    Down,
    LastNorm,
    Head,
    Sampling,
}

pub struct Decoder {
    pub layers: u32,
    pub tokens: u32,
    /// Without one, the label is vLLM's for `tokens` decoding requests.
    pub label: Option<String>,
    pub command: &'static str,
    /// Without one, every step is launched well ahead.
    pub launch_period_us: Option<i64>,
    pub slots: EnumMap<Slot, Vec<Kernel>>,
}

impl Default for Decoder {
    /// A layer takes 140 µs.
    fn default() -> Self {
        let one = |name, time_us| vec![Kernel::new(name, time_us)];
        let slots = enum_map! {
            Slot::FirstNorm | Slot::SecondNorm | Slot::LastNorm => one(NORM, 2),
            Slot::Qkv => one(GEMM, 16),
            Slot::Attention => one(ATTENTION, 26),
            Slot::Output => one(GEMM, 12),
            Slot::GateUp => one(GEMM, 50),
            Slot::Activation => one("vllm::act_and_mul_kernel<c10::BFloat16>", 2),
            Slot::Down => one(GEMM, 30),
            Slot::Head => one("nvjet_sm90_tst_384x8_64x4_2x1_v_bz_TNT", 100),
            Slot::Sampling => one(ARGMAX, 4),
        };
        Self { layers: 4, tokens: 1, label: None, command: "python3 run.py", launch_period_us: None, slots }
    }
}

impl Decoder {
    pub fn qwen3_8b() -> Self {
        let decoder = Self { layers: 36, command: "vllm serve Qwen/Qwen3-8B", ..Self::default() };
        decoder.with(Slot::Head, [Kernel::new("nvjet_sm90_tst_384x8_64x4_2x1_v_bz_TNT", 300)])
    }

    pub fn with(mut self, slot: Slot, kernels: impl IntoIterator<Item = Kernel>) -> Self {
        self.slots[slot] = Vec::from_iter(kernels);
        self
    }

    /// Each step is one graph, and its kernels leave no gap.
    pub fn export(&self) -> Export {
        let of = |in_layer: bool| {
            let slots = self.slots.iter().filter(move |(slot, _)| (*slot < Slot::LastNorm) == in_layer);
            slots.flat_map(|(_, kernels)| kernels)
        };
        let step: Vec<_> = (0..self.layers).flat_map(|_| of(true)).chain(of(false)).collect();
        let tokens = self.tokens;
        let label = self.label.clone().unwrap_or(format!("execute_context_0(0)_generation_{tokens}({tokens})"));
        let export = Export::new();
        export.device("NVIDIA H200", 141 << 30, 4_800_000_000_000).sql(&format!(
            "CREATE TABLE IF NOT EXISTS META_DATA_CAPTURE (name, value);
             INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:COMMAND', '{}')",
            self.command
        ));
        let mut now = 1000;
        for number in 0..STEPS {
            let launch = self.launch_period_us.map_or(number * 20, |period| 980 + number * period);
            export.range(launch..launch + 15, &label);
            export.call(launch + 2..launch + 12, "cudaGraphLaunch_v10000");
            now = now.max(launch + 20);
            for kernel in &step {
                export.kernel(now..now + kernel.time_us, kernel.name);
                if let Some(blocks) = kernel.blocks {
                    export.shaped(LaunchShape::new(blocks, 128));
                }
                now += kernel.time_us;
            }
        }
        export
    }

    pub fn report(&self) -> Report {
        report_of(self.export().input())
    }

    /// What the finding with these words in its title saves in each step.
    #[track_caller]
    pub fn saved_us(&self, id: &str, words: &str) -> f64 {
        let findings = self.report().findings;
        let finding = findings.iter().find(|finding| finding.id == id && finding.title.contains(words));
        1000.0 * finding.unwrap_or_else(|| panic!("no {id} in {findings:#?}")).impact_ms.unwrap() / STEPS as f64
    }
}
