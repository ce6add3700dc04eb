//! Which serving engine made a trace, and what is known of its state.

pub mod log;
pub mod server;
pub mod settings;
pub mod version;

use serde::{Deserialize, Serialize};

use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Vllm,
    Sglang,
    Trtllm,
}

/// What gives an engine away. Kernels prove nothing, since engines borrow each other's.
struct Signs {
    /// Parts of the name of the profiled program.
    programs: &'static [&'static str],
    /// Beginnings of the names of its source files and ranges.
    labels: &'static [&'static str],
    /// Engines are tried in this order. vLLM is last, as one build of SGLang prints its step label.
    precedence: u8,
}

/// The program's name is among the first words of a command, after `python -m` at most.
const PROGRAM_WORDS: usize = 3;

impl Engine {
    pub const ALL: [Self; 3] = [Self::Vllm, Self::Sglang, Self::Trtllm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Vllm => "vLLM",
            Self::Sglang => "SGLang",
            Self::Trtllm => "TensorRT-LLM",
        }
    }

    fn signs(self) -> Signs {
        match self {
            Self::Sglang => Signs {
                programs: &["sglang"],
                labels: &["sglang/", "python/sglang/", "sglang::", "step[", "scheduler.run_batch"],
                precedence: 1,
            },
            Self::Trtllm => Signs {
                programs: &["trtllm", "tensorrt_llm"],
                labels: &["tensorrt_llm/", "trtllm::", "[Executor] "],
                precedence: 2,
            },
            Self::Vllm => Signs {
                programs: &["vllm"],
                labels: &["vllm/", "vllm::", "gpu_model_runner: ", "execute_context_", "execute_new_"],
                precedence: 3,
            },
        }
    }

    #[inline(never)]
    pub fn detect(trace: &Trace) -> Option<Self> {
        let by_command = trace.files.iter().filter_map(|file| Self::of_command(&file.command));
        if let Some(engine) = by_command.min_by_key(|engine| engine.signs().precedence) {
            return Some(engine);
        }
        if let Some(engine) = log::author(trace) {
            return Some(engine);
        }
        let by_label = trace.labels.iter().filter_map(|(_, label)| Self::of_label(label));
        by_label.min_by_key(|engine| engine.signs().precedence)
    }

    fn of_command(command: &[String]) -> Option<Self> {
        // Only the program counts: a later argument may be a model's or a folder's name.
        let words = command.iter().take_while(|word| !word.starts_with("--")).take(PROGRAM_WORDS);
        let names: Vec<_> = words.filter_map(|word| word.rsplit('/').next()).collect();
        let is_named = |engine: &Self| {
            engine.signs().programs.iter().any(|program| names.iter().any(|name| name.contains(program)))
        };
        Self::ALL.into_iter().filter(is_named).min_by_key(|engine| engine.signs().precedence)
    }

    fn of_label(label: &str) -> Option<Self> {
        // vLLM's detailed step label has a number of tokens after its first word.
        if label.starts_with("execute_") && label.contains("_generation_") {
            return Some(Self::Vllm);
        }
        Self::ALL.into_iter().find(|engine| engine.signs().labels.iter().any(|start| label.starts_with(start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::TraceFile;

    fn detect(command: &str, labels: &[&str]) -> Option<Engine> {
        let command = command.split(' ').map(Into::into).collect();
        let mut trace = Trace { files: vec![TraceFile { command, ..TraceFile::default() }], ..Trace::default() };
        for label in labels {
            trace.labels.intern(label);
        }
        Engine::detect(&trace)
    }

    #[test]
    fn the_program_names_the_engine_and_its_arguments_do_not() {
        assert_eq!(detect("/opt/bin/vllm serve model", &[]), Some(Engine::Vllm));
        assert_eq!(detect("python -m sglang.launch_server", &["vllm::silu"]), Some(Engine::Sglang));
        assert_eq!(detect("trtllm-serve model", &[]), Some(Engine::Trtllm));
        assert_eq!(detect("/opt/vllm/bin/python run.py --model sglang-test", &[]), None);
    }

    #[test]
    fn labels_name_the_engine_where_the_command_does_not() {
        assert_eq!(detect("run.sh", &["execute_8_context_0(0)_generation_8(8)"]), Some(Engine::Vllm));
        assert_eq!(detect("run.sh", &["execute_context_0(0)_generation_8(8)", "sglang::fused"]), Some(Engine::Sglang));
        assert_eq!(detect("run.sh", &["[Executor] _forward_step 7"]), Some(Engine::Trtllm));
        assert_eq!(detect("run.sh", &["forward"]), None);
    }
}
