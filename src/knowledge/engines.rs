//! Which serving engine made a trace.

use serde::{Deserialize, Serialize};

use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Vllm,
    Sglang,
    Trtllm,
}

/// What gives an engine away: words in the command, then beginnings of the names of its source files and ranges.
/// Kernels prove nothing, since engines borrow each other's, and one build of SGLang prints vLLM's step label.
const SIGNS: [(Engine, &[&str], &[&str]); 3] = [
    (Engine::Sglang, &["sglang"], &["sglang/", "python/sglang/", "sglang::", "step[", "scheduler.run_batch"]),
    (Engine::Trtllm, &["trtllm", "tensorrt_llm"], &["tensorrt_llm/", "trtllm::", "[Executor] "]),
    (Engine::Vllm, &["vllm"], &["vllm/", "vllm::", "gpu_model_runner: ", "execute_context_", "execute_new_"]),
];

impl Engine {
    pub const ALL: [Self; 3] = [Self::Vllm, Self::Sglang, Self::Trtllm];

    pub fn name(self) -> &'static str {
        ["vLLM", "SGLang", "TensorRT-LLM"][self as usize]
    }

    pub fn detect(trace: &Trace) -> Option<Self> {
        // Only the program counts: a later argument may be a model's or a folder's name.
        let programs =
            trace.files.iter().flat_map(|file| file.command.iter().take_while(|word| !word.starts_with("--")).take(3));
        let programs: Vec<_> = programs.filter_map(|word| word.rsplit('/').next()).collect();
        let by_command =
            SIGNS.iter().find(|(_, words, _)| programs.iter().any(|name| words.iter().any(|word| name.contains(word))));
        let by_label = || {
            SIGNS.iter().find(|(_, _, starts)| {
                trace.labels.iter().any(|(_, label)| starts.iter().any(|start| label.starts_with(start)))
            })
        };
        let by_step =
            || trace.labels.iter().any(|(_, label)| label.starts_with("execute_") && label.contains("_generation_"));
        by_command.or_else(by_label).map(|signs| signs.0).or_else(|| by_step().then_some(Self::Vllm))
    }
}
