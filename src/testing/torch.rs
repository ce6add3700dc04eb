//! Writes small PyTorch traces. Times are in microseconds, and names go in as they are, unescaped.

/// A complete event. As in real traces, a kernel's `pid` is its device.
pub fn event(category: &str, name: &str, start: i64, length: i64, args: &str) -> String {
    let pid = if category == "kernel" { 0 } else { 4242 };
    let what = format!(r#""ph": "X", "cat": "{category}", "name": "{name}""#);
    format!(r#"{{{what}, "pid": {pid}, "tid": 7, "ts": {start}, "dur": {length}, "args": {{{args}}}}}"#)
}

/// A kernel and, 5 µs before it, its launch.
pub fn launch(name: &str, start: i64, length: i64) -> String {
    launch_with(name, start, length, "")
}

/// The same, with more arguments for the kernel, each after a comma: `, "grid": [8, 1, 1], "block": [128, 1, 1]`.
pub fn launch_with(name: &str, start: i64, length: i64, more_args: &str) -> String {
    let id = format!(r#""correlation": {start}"#);
    let kernel = event("kernel", name, start, length, &format!(r#""device": 0, "stream": 7, {id}{more_args}"#));
    format!("{},\n{kernel}", event("cuda_runtime", "cudaLaunchKernel", start - 5, 2, &id))
}

pub fn trace(events: impl IntoIterator<Item = String>) -> String {
    format!("{{\"traceEvents\": [\n{}\n]}}", Vec::from_iter(events).join(",\n"))
}

pub fn of_rank(rank: u32, world: u32, events: impl IntoIterator<Item = String>) -> String {
    format!(r#"{{"distributedInfo": {{"rank": {rank}, "world_size": {world}}}, {}"#, &trace(events)[1..])
}

/// A trace of one device, whose properties are given as they stand between the braces.
pub fn on_device(properties: &str, events: impl IntoIterator<Item = String>) -> String {
    format!(r#"{{"deviceProperties": [{{"id": 0, {properties}}}], {}"#, &trace(events)[1..])
}

/// `count` kernels of 10 µs, one every 20 µs.
pub fn steady(count: i64) -> String {
    trace((0..count).map(|index| launch(super::GEMM, 1000 + 20 * index, 10)))
}
