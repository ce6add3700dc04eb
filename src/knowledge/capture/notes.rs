//! What a capture costs, and where it falls short.

use super::focus::Focus;
use crate::knowledge::engines::Engine;
use crate::trace::TraceFormat;

/// Limits of the chosen capture that the user should know before running it.
pub fn remarks(engine: Option<Engine>, profiler: TraceFormat, focus: Focus) -> Vec<&'static str> {
    match profiler {
        TraceFormat::Nsight => nsight_remarks(engine, focus),
        TraceFormat::Pytorch => pytorch_remarks(engine, focus),
    }
}

fn nsight_remarks(engine: Option<Engine>, focus: Focus) -> Vec<&'static str> {
    let mut remarks = Vec::new();
    if focus.cpu {
        remarks.push("CPU samples need `kernel.perf_event_paranoid` at 2 or less. `nsys status -e` checks it.");
    }
    if focus.needs_counters() {
        remarks.push(
            "GPU counters need permission: on `ERR_NVGPUCTRPERM`, run as root. Older releases spell the flag \
             `--gpu-metrics-device`, and take `all` or a list of GPUs.",
        );
    }
    if engine == Some(Engine::Sglang) {
        remarks.push(
            "SGLang's labels need `pip install nvtx`. Releases without `SGLANG_ENABLE_NVTX_FORWARD`, such as 0.5.21, \
             label no steps, so theirs are inferred.",
        );
    }
    if engine == Some(Engine::Trtllm) {
        remarks.push(
            "Older releases of TensorRT-LLM have no `/start_profile`. Set `TLLM_PROFILE_START_STOP=100-150` instead, \
             and put the server under load: those iterations are recorded.",
        );
    }
    remarks
}

fn pytorch_remarks(engine: Option<Engine>, focus: Focus) -> Vec<&'static str> {
    let mut remarks = Vec::new();
    if focus.needs_counters() {
        remarks.push("The PyTorch profiler samples no SM, DRAM or NVLink counters; those need Nsight Systems.");
    }
    if focus.memory && matches!(engine, Some(Engine::Sglang | Engine::Trtllm)) {
        remarks.push("This engine has no switch that adds memory to a PyTorch trace. Use Nsight Systems for that.");
    }
    if engine == Some(Engine::Trtllm) {
        if focus.cpu {
            remarks.push("TensorRT-LLM has no switch for Python stacks. To name host code, use Nsight Systems.");
        }
        remarks.push("Each rank writes its own file, `trace-rank-N.json`.");
    }
    remarks.push("Drop the files of all ranks together: waiting shows only when ranks are compared.");
    remarks
}

/// The machine that the figures of `costs` come from.
pub const COSTS_ORIGIN: &str = "The figures are from one machine: an H200 with a slow, virtual host, Nsight Systems \
    2025.3 and PyTorch 2.11. Yours will differ, so the report estimates the cost from your own trace.";

/// What each option of the chosen capture costs.
pub fn costs(profiler: TraceFormat, focus: Focus) -> Vec<&'static str> {
    match profiler {
        TraceFormat::Nsight => nsight_costs(focus),
        TraceFormat::Pytorch => pytorch_costs(focus),
    }
}

fn nsight_costs(focus: Focus) -> Vec<&'static str> {
    let mut costs = vec![
        "`--cuda-graph-trace=node` makes a graph launch take about 3 µs a node: 1.5 ms for an 8B model, whose vLLM \
         step of 5.07 ms was recorded as 6.89 ms. With whole graphs traced, a 0.6B model's launch took 50 to 70 µs.",
        "`-t cuda,nvtx` costs the host about 8.5 µs for each other CUDA call, and more for NVTX ranges.",
    ];
    if focus.cpu {
        costs.push(
            "CPU samples, Python samples and the GIL trace slow the host further. With symbols resolved, one capture \
             took 2.4 GB and four minutes; with `--resolve-symbols=false` it was under 3 MB.",
        );
    }
    if focus.needs_counters() {
        costs.push("GPU counters add 10,000 samples a second of each metric to the file, and cost host time.");
    }
    if focus.memory {
        costs.push("`--cuda-memory-usage=true` slows each allocation, by an amount that was not measured.");
    }
    costs
}

fn pytorch_costs(focus: Focus) -> Vec<&'static str> {
    let mut costs = vec![
        "Recording operators slows the host. With shapes, an eager vLLM step of about 55 ms was recorded as 87 ms.",
    ];
    if focus.cpu {
        costs.push("Python stacks give source lines, and slow every Python call. Judge gaps without them.");
    }
    if focus.compute {
        costs.push("Shapes give each operator's FLOPs and bytes, and add host time to each operator.");
    }
    if focus.memory {
        costs.push("Memory profiling adds an event for each allocation, at a cost that was not measured.");
    }
    costs
}
