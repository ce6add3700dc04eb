//! The commands that capture a trace.

use super::engines::Engine;
use crate::trace::TraceFormat;

/// What the user wants to examine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Focus {
    pub cpu: bool,
    pub compute: bool,
    pub memory: bool,
    pub interconnect: bool,
}

impl Focus {
    pub const INTERCONNECT: Self = Self { interconnect: true, ..Self::BASICS };
    pub const BASICS: Self = Self { cpu: false, compute: false, memory: false, interconnect: false };

    fn needs_counters(self) -> bool {
        self.compute || self.interconnect
    }
}

pub struct Instruction {
    pub purpose: &'static str,
    pub command: String,
}

fn instruction(purpose: &'static str, command: impl Into<String>) -> Instruction {
    Instruction { purpose, command: command.into() }
}

/// `engine` is `None` for a plain script.
pub fn guide(engine: Option<Engine>, profiler: TraceFormat, focus: Focus) -> Vec<Instruction> {
    match profiler {
        TraceFormat::Nsight => nsight(engine, focus),
        TraceFormat::Pytorch => pytorch(engine, focus),
    }
}

/// Limits of the chosen capture that the user should know before running it.
pub fn remarks(engine: Option<Engine>, profiler: TraceFormat, focus: Focus) -> Vec<&'static str> {
    let mut remarks = Vec::new();
    match profiler {
        TraceFormat::Nsight => {
            if focus.needs_counters() {
                remarks.push(
                    "GPU counters need permission: on `ERR_NVGPUCTRPERM`, run as root. Older releases spell the flag \
                     `--gpu-metrics-device`.",
                );
            }
            if engine == Some(Engine::Sglang) {
                remarks.push("SGLang writes no step labels to Nsight, so its steps are inferred.");
            }
        }
        TraceFormat::Pytorch => {
            if focus.needs_counters() {
                remarks.push("The PyTorch profiler samples no SM, DRAM or NVLink counters; those need Nsight Systems.");
            }
            if focus.cpu {
                remarks.push(
                    "Python stacks give source lines but slow the host. Judge launch gaps on a capture without them.",
                );
            }
            remarks.push("Drop the files of all ranks together: waiting shows only when ranks are compared.");
        }
    }
    remarks
}

/// The whole Nsight recipe as one script.
pub fn script(engine: Option<Engine>, focus: Focus) -> String {
    let steps = nsight(engine, focus).into_iter().map(|step| format!("# {}\n{}", step.purpose, step.command));
    steps.collect::<Vec<_>>().join("\n")
}

pub fn export_command(report: &str, export: &str, payloads: bool) -> String {
    format!("nsys export --type sqlite {}-o {export} {report}", if payloads { "--include-json=true " } else { "" })
}

const TRIGGER: &str = "Under load, record some steps";

fn sglang_trigger(activities: &str) -> String {
    format!(
        "curl -X POST localhost:30000/start_profile -H 'Content-Type: application/json' \\\n  -d '{{\"num_steps\":50,\"activities\":[{activities}]}}'"
    )
}

fn vllm_trigger() -> String {
    "curl -X POST localhost:8000/start_profile; sleep 5; curl -X POST localhost:8000/stop_profile".into()
}

fn nsight(engine: Option<Engine>, focus: Focus) -> Vec<Instruction> {
    let (environment, program) = match engine {
        Some(Engine::Vllm) => (
            "VLLM_WORKER_MULTIPROC_METHOD=spawn VLLM_NVTX_SCOPES_FOR_PROFILING=1 \\\n",
            r#"vllm serve MODEL --profiler-config '{"profiler":"cuda","max_iterations":50}'"#,
        ),
        Some(Engine::Sglang) => {
            ("SGLANG_ENABLE_NVTX_SCHEDULER=1 \\\n", "python -m sglang.launch_server --model-path MODEL")
        }
        Some(Engine::Trtllm) => {
            ("TLLM_PROFILE_START_STOP=100-150 TLLM_LLMAPI_ENABLE_NVTX=1 \\\n", "trtllm-serve MODEL")
        }
        None => ("", "python script.py"),
    };
    let traced = if focus.cpu { "cuda,nvtx,osrt" } else { "cuda,nvtx" };
    let first =
        format!("{environment}nsys profile -o trace -t {traced} --trace-fork-before-exec=true --cuda-graph-trace=node");
    let mut lines = vec![first.as_str()];
    if engine.is_some() {
        lines.push("--capture-range=cudaProfilerApi --capture-range-end=stop");
    }
    if focus.needs_counters() {
        lines.push("--gpu-metrics-devices=all --gpu-metrics-frequency=10000");
    }
    if focus.memory {
        lines.push("--cuda-memory-usage=true");
    }
    lines.push(program);
    let mut steps = vec![instruction("Run under Nsight Systems", lines.join(" \\\n  "))];
    match engine {
        Some(Engine::Vllm) => steps.push(instruction(TRIGGER, vllm_trigger())),
        Some(Engine::Sglang) => steps.push(instruction(TRIGGER, sglang_trigger("\"CUDA_PROFILER\""))),
        Some(Engine::Trtllm) | None => {}
    }
    let export = export_command("trace.nsys-rep", "trace.sqlite", focus.interconnect);
    steps.push(instruction("Export, then drop trace.sqlite here", export));
    steps
}

fn pytorch(engine: Option<Engine>, focus: Focus) -> Vec<Instruction> {
    const START: &str = "Start the server; traces go to ./traces";
    let python = |on: bool| if on { "True" } else { "False" };
    match engine {
        Some(Engine::Vllm) => {
            let command = format!(
                "vllm serve MODEL --profiler-config.profiler torch \\\n  --profiler-config.torch_profiler_dir \"$PWD/traces\" --profiler-config.max_iterations 50 \\\n  --profiler-config.torch_profiler_with_stack={} --profiler-config.torch_profiler_with_memory={}",
                focus.cpu, focus.memory
            );
            vec![instruction(START, command), instruction(TRIGGER, vllm_trigger())]
        }
        Some(Engine::Sglang) => {
            let command = format!(
                "SGLANG_TORCH_PROFILER_DIR=\"$PWD/traces\" SGLANG_PROFILE_WITH_STACK={} \\\n  python -m sglang.launch_server --model-path MODEL",
                python(focus.cpu)
            );
            vec![instruction(START, command), instruction(TRIGGER, sglang_trigger("\"CPU\",\"GPU\""))]
        }
        Some(Engine::Trtllm) => vec![instruction(
            "Start the server and put it under load; iterations 100 to 150 are recorded",
            "TLLM_PROFILE_START_STOP=100-150 TLLM_TORCH_PROFILE_TRACE=trace.json trtllm-serve MODEL",
        )],
        None => {
            let command = format!(
                "with torch.profiler.profile(with_stack={}, profile_memory={}) as profiler:\n    run_some_steps()\nprofiler.export_chrome_trace(f\"rank{{os.environ.get('RANK', 0)}}.json\")",
                python(focus.cpu),
                python(focus.memory)
            );
            vec![instruction("Wrap a few warm steps", command)]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_focus_adds_its_flag_and_only_then() {
        let flags = [
            (Focus { cpu: true, ..Focus::BASICS }, "osrt"),
            (Focus { compute: true, ..Focus::BASICS }, "--gpu-metrics-devices=all"),
            (Focus { memory: true, ..Focus::BASICS }, "--cuda-memory-usage=true"),
            (Focus::INTERCONNECT, "--include-json=true"),
        ];
        for (focus, flag) in flags {
            assert!(script(Some(Engine::Vllm), focus).contains(flag));
            assert!(!script(Some(Engine::Vllm), Focus::BASICS).contains(flag));
        }
    }
}
