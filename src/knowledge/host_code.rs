//! Recognises host code by the name of its frame, range or function.

/// A Python function, by the end of its file's path and the start of its name.
struct Function {
    file: &'static str,
    name: &'static str,
}

const fn function(file: &'static str, name: &'static str) -> Function {
    Function { file, name }
}

/// Each runs only when there is something to compile, tune or load. Their callers, such as `run`, run on every launch.
const COMPILING: [Function; 14] = [
    function("triton/compiler/compiler.py", "compile"),
    function("triton/runtime/jit.py", "_do_compile"),
    function("triton/runtime/build.py", "_build"),
    function("triton/runtime/autotuner.py", "_bench"),
    function("_dynamo/convert_frame.py", "_compile"),
    function("_inductor/compile_fx.py", "compile_fx"),
    function("triton_heuristics.py", "precompile"),
    function("triton_heuristics.py", "autotune_to_one_config"),
    function("utils/cpp_extension.py", "_jit_compile"),
    function("flashinfer/jit/core.py", "build"),
    function("flashinfer/jit/cubin_loader.py", "get_cubin"),
    function("autotuner.py", "_profile_single_kernel"),
    function("base_dsl/dsl.py", "compile_and_cache"),
    function("aiter/jit/core.py", "build_module"),
];

/// PyTorch's ranges around a compilation, and the native compilers' entries.
const COMPILING_NAMES: [&str; 5] = [
    "_compile.compile_inner",
    "compile_fx_inner",
    "entire_frame_compile",
    "nvrtcCompileProgram",
    "hiprtcCompileProgram",
];

/// The ranges of PyTorch and the engines, an explicit `gc.collect()`, and CPython's own functions.
const COLLECTING_NAMES: [&str; 6] = [
    "Python GC",
    "<built-in function collect>",
    "gc.collect",
    "gc_collect_main",
    "gc_collect_with_callback",
    "_PyGC_Collect",
];

const WAITING_FOR_THREAD: [Function; 4] = [
    function("threading.py", "wait"),
    function("threading.py", "join"),
    function("queue.py", "get"),
    function("_base.py", "result"),
];

fn is_one_of(functions: &[Function], frame: &str) -> bool {
    let Some((place, name)) = frame.split_once("): ") else { return false };
    let Some((file, _)) = place.rsplit_once('(') else { return false };
    // Newer Pythons put the class before the function.
    let name = name.rsplit('.').next().unwrap_or(name);
    functions.iter().any(|known| file.ends_with(known.file) && name.starts_with(known.name))
}

pub fn compiles(name: &str) -> bool {
    is_one_of(&COMPILING, name) || COMPILING_NAMES.iter().any(|start| name.starts_with(start))
}

pub fn collects_garbage(name: &str) -> bool {
    COLLECTING_NAMES.iter().any(|start| name.starts_with(start))
}

pub fn waits_for_thread(name: &str) -> bool {
    is_one_of(&WAITING_FOR_THREAD, name) || name.starts_with("pthread_")
}

/// PyTorch's range around a collective that runs on the CPUs, as when an engine hands new requests to its ranks.
pub fn is_host_collective(range: &str) -> bool {
    range.starts_with("gloo:")
}

/// Whether a native frame gives only its library, since its symbol is unknown.
pub fn is_unresolved(frame: &str) -> bool {
    frame.starts_with('[')
}

/// The C library's frames at the root of every native stack.
pub fn starts_thread(frame: &str) -> bool {
    ["_start", "start_thread", "clone", "__clone", "__clone3"].contains(&frame) || frame.starts_with("__libc_start")
}

/// PyTorch names a built-in method with its object's address, which makes each call of it unique.
pub fn without_address(frame: &str) -> String {
    match frame.rsplit_once(" at 0x") {
        Some((method, _)) if frame.ends_with('>') => format!("{method}>"),
        _ => frame.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_runs_on_every_launch_is_no_compiler() {
        assert!(compiles("triton/compiler/compiler.py(300): compile"));
        assert!(compiles("triton/runtime/autotuner.py(99): Autotuner._bench"));
        for frame in [
            "triton/runtime/autotuner.py(200): run",
            "triton/compiler/compiler.py(410): launch_metadata",
            "torch/_dynamo/eval_frame.py(700): compile_wrapper",
            "Torch-Compiled Region: 0/0",
        ] {
            assert!(!compiles(frame), "{frame}");
        }
    }
}
