//! The commands that capture a trace.

mod focus;
mod notes;

pub use self::focus::Focus;
pub use self::notes::{COSTS_ORIGIN, costs, remarks};
use super::engines::Engine;
use crate::trace::TraceFormat;

pub struct Instruction {
    pub purpose: &'static str,
    pub command: String,
}

fn instruction(purpose: &'static str, command: impl Into<String>) -> Instruction {
    Instruction { purpose, command: command.into() }
}

/// How Nsight Systems records a CUDA graph.
#[derive(Clone, Copy)]
enum GraphTrace {
    Nodes,
    Whole,
}

/// `engine` is `None` for a plain script.
pub fn guide(engine: Option<Engine>, profiler: TraceFormat, focus: Focus) -> Vec<Instruction> {
    match profiler {
        TraceFormat::Nsight => nsight(engine, focus, GraphTrace::Nodes),
        TraceFormat::Pytorch => pytorch(engine, focus),
    }
}

/// The other capture of a pair: it shows no kernel inside a graph, and disturbs the host least.
pub fn timing_guide(engine: Option<Engine>) -> Vec<Instruction> {
    nsight(engine, Focus::BASICS, GraphTrace::Whole)
}

/// The whole Nsight recipe as one script.
pub fn script(engine: Option<Engine>, focus: Focus) -> String {
    let steps = guide(engine, TraceFormat::Nsight, focus).into_iter();
    steps.map(|step| format!("# {}\n{}", step.purpose, step.command)).collect::<Vec<_>>().join("\n")
}

/// What a `script` was made for. A report keeps only the script.
pub fn focus_of(script: &str) -> Focus {
    let has_counters = script.contains("--gpu-metrics-devices");
    let cpu = script.contains("--python-sampling");
    Focus {
        cpu,
        compute: has_counters,
        memory: script.contains("--cuda-memory-usage"),
        interconnect: has_counters && !cpu && script.contains("--include-json"),
    }
}

/// Without `-f true`, a second export fails and leaves the first in place.
pub fn export_command(report: &str, export: &str, payloads: bool) -> String {
    let json = if payloads { "--include-json=true " } else { "" };
    format!("nsys export --type sqlite -f true {json}-o {export} {report}")
}

const TRIGGER: &str = "Under load, record some steps";
const SGLANG_PORT: u16 = 30000;
const TRTLLM_PORT: u16 = 8000;

fn trigger_for_steps(port: u16, activities: &str) -> String {
    format!(
        "curl -X POST localhost:{port}/start_profile -H 'Content-Type: application/json' \\\n  \
         -d '{{\"num_steps\":50,\"activities\":[{activities}]}}'"
    )
}

fn vllm_trigger() -> String {
    "curl -X POST localhost:8000/start_profile; sleep 5; curl -X POST localhost:8000/stop_profile".into()
}

fn nsight(engine: Option<Engine>, focus: Focus, graphs: GraphTrace) -> Vec<Instruction> {
    const CUDA_PROFILER: &str = "\"CUDA_PROFILER\"";
    let (name, last_step) = match graphs {
        GraphTrace::Nodes => ("trace", "Export, then drop trace.sqlite here"),
        GraphTrace::Whole => ("timing", "Export, then drop timing.sqlite here"),
    };
    let mut steps = vec![instruction("Run under Nsight Systems", profile_command(engine, focus, graphs, name))];
    match engine {
        Some(Engine::Vllm) => steps.push(instruction(TRIGGER, vllm_trigger())),
        Some(Engine::Sglang) => steps.push(instruction(TRIGGER, trigger_for_steps(SGLANG_PORT, CUDA_PROFILER))),
        Some(Engine::Trtllm) => steps.push(instruction(TRIGGER, trigger_for_steps(TRTLLM_PORT, CUDA_PROFILER))),
        None => {}
    }
    // Python's frames and NCCL's message sizes are both in the JSON payloads.
    let export =
        export_command(&format!("{name}.nsys-rep"), &format!("{name}.sqlite"), focus.cpu || focus.interconnect);
    steps.push(instruction(last_step, export));
    steps
}

fn profile_command(engine: Option<Engine>, focus: Focus, graphs: GraphTrace, name: &str) -> String {
    let (environment, program) = match engine {
        Some(Engine::Vllm) => (
            "VLLM_WORKER_MULTIPROC_METHOD=spawn VLLM_NVTX_SCOPES_FOR_PROFILING=1 \\\n",
            r#"vllm serve MODEL --profiler-config '{"profiler":"cuda","max_iterations":50}'"#,
        ),
        Some(Engine::Sglang) => (
            "SGLANG_ENABLE_NVTX_SCHEDULER=1 SGLANG_ENABLE_NVTX_FORWARD=1 \\\n",
            "python -m sglang.launch_server --model-path MODEL",
        ),
        Some(Engine::Trtllm) => ("TLLM_LLMAPI_ENABLE_NVTX=1 \\\n", "trtllm-serve MODEL"),
        None => ("", "python script.py"),
    };
    let traced = if focus.cpu { "cuda,nvtx,osrt,python-gil" } else { "cuda,nvtx" };
    let graphs = match graphs {
        GraphTrace::Nodes => "node",
        GraphTrace::Whole => "graph",
    };
    let first = format!("{environment}nsys profile -o {name} -f true -t {traced}");
    let second = format!("--trace-fork-before-exec=true --cuda-graph-trace={graphs}");
    let mut lines = vec![first.as_str(), second.as_str()];
    // Nsight Systems samples the CPU unless it is told not to.
    lines.push(if focus.cpu {
        "--sample=process-tree --python-sampling=true --resolve-symbols=false"
    } else {
        "--sample=none --cpuctxsw=none"
    });
    if engine.is_some() {
        lines.push("--capture-range=cudaProfilerApi --capture-range-end=stop");
    }
    if focus.needs_counters() {
        lines.push("--gpu-metrics-devices=cuda-visible --gpu-metrics-frequency=10000");
    }
    if focus.memory {
        lines.push("--cuda-memory-usage=true");
    }
    lines.push(program);
    lines.join(" \\\n  ")
}

fn pytorch(engine: Option<Engine>, focus: Focus) -> Vec<Instruction> {
    const START: &str = "Start the server; traces go to ./traces";
    let python = |on: bool| if on { "True" } else { "False" };
    let (stacks, shapes, memory) = (python(focus.cpu), python(focus.compute), python(focus.memory));
    match engine {
        Some(Engine::Vllm) => {
            let command = format!(
                "vllm serve MODEL --profiler-config.profiler torch \\\n  \
                 --profiler-config.torch_profiler_dir \"$PWD/traces\" --profiler-config.max_iterations 50 \\\n  \
                 --profiler-config.torch_profiler_with_stack={} --profiler-config.torch_profiler_with_memory={} \\\n  \
                 --profiler-config.torch_profiler_record_shapes={}",
                focus.cpu, focus.memory, focus.compute
            );
            vec![instruction(START, command), instruction(TRIGGER, vllm_trigger())]
        }
        Some(Engine::Sglang) => {
            let command = format!(
                "SGLANG_TORCH_PROFILER_DIR=\"$PWD/traces\" SGLANG_PROFILE_WITH_STACK={stacks} \
                 SGLANG_PROFILE_RECORD_SHAPES={shapes} \\\n  python -m sglang.launch_server --model-path MODEL"
            );
            vec![instruction(START, command), instruction(TRIGGER, trigger_for_steps(SGLANG_PORT, "\"CPU\",\"GPU\""))]
        }
        Some(Engine::Trtllm) => vec![instruction(
            "Start the server and put it under load; iterations 100 to 150 are recorded",
            "TLLM_PROFILE_START_STOP=100-150 TLLM_TORCH_PROFILE_TRACE=trace.json trtllm-serve MODEL",
        )],
        None => {
            let command = format!(
                "import os\nimport torch\n\n\
                 with torch.profiler.profile(with_stack={stacks}, record_shapes={shapes}, profile_memory={memory}) \
                 as profiler:\n    run_some_steps()\n\
                 profiler.export_chrome_trace(f\"rank{{os.environ.get('RANK', 0)}}.json\")"
            );
            vec![instruction("Wrap a few warm steps", command)]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPU: Focus = Focus { cpu: true, ..Focus::BASICS };

    fn commands(steps: Vec<Instruction>) -> String {
        steps.into_iter().map(|step| step.command).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn each_focus_adds_its_flag_and_only_then() {
        let flags = [
            (CPU, "osrt,python-gil"),
            (CPU, "--sample=process-tree --python-sampling=true --resolve-symbols=false"),
            (CPU, "--include-json=true"),
            (Focus { compute: true, ..Focus::BASICS }, "--gpu-metrics-devices=cuda-visible"),
            (Focus { memory: true, ..Focus::BASICS }, "--cuda-memory-usage=true"),
            (Focus::INTERCONNECT, "--include-json=true"),
        ];
        for (focus, flag) in flags {
            assert!(script(Some(Engine::Vllm), focus).contains(flag));
            assert!(!script(Some(Engine::Vllm), Focus::BASICS).contains(flag));
        }
    }

    #[test]
    fn the_focus_read_from_a_script_gives_that_script_again() {
        for bits in 0..16 {
            let [cpu, compute, memory, interconnect] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
            let saved = script(None, Focus { cpu, compute, memory, interconnect });
            assert_eq!(script(None, focus_of(&saved)), saved);
        }
    }

    #[test]
    fn a_second_capture_replaces_the_first_and_its_pair_replaces_neither() {
        for engine in Engine::ALL.map(Some).into_iter().chain([None]) {
            let nodes = script(engine, Focus::BASICS);
            let whole = commands(timing_guide(engine));
            for capture in [&nodes, &whole] {
                assert_eq!(capture.matches(" -f true ").count(), 2);
                assert!(capture.contains("--sample=none"));
                assert_eq!(capture.contains("/start_profile"), engine.is_some());
            }
            assert!(nodes.contains("--cuda-graph-trace=node") && whole.contains("--cuda-graph-trace=graph"));
            assert!(!whole.contains("-o trace"));
        }
    }

    #[test]
    fn a_focus_that_changes_no_command_gets_a_remark() {
        for engine in Engine::ALL.map(Some).into_iter().chain([None]) {
            let told = |focus| {
                let format = TraceFormat::Pytorch;
                commands(guide(engine, format, focus)) + &remarks(engine, format, focus).concat()
            };
            for focus in [CPU, Focus { memory: true, ..Focus::BASICS }, Focus::INTERCONNECT] {
                assert_ne!(told(focus), told(Focus::BASICS), "{engine:?} {focus:?}");
            }
        }
    }
}
