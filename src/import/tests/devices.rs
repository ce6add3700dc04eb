//! PyTorch traces of devices other than NVIDIA's.

use super::trace_of;
use crate::testing::torch::{event, trace};
use crate::testing::{GEMM, file, refusal};
use crate::trace::{CallKind, Category, Direction};

const ON_DEVICE: &str = r#""device": 0, "stream": 7, "correlation": 1"#;

#[test]
fn other_vendors_launches_own_their_kernels() {
    for category in ["xpu_runtime", "xpu_driver", "privateuse1_runtime", "privateuse1_driver"] {
        let events =
            [event(category, "urEnqueueKernelLaunch", 10, 2, ON_DEVICE), event("kernel", GEMM, 15, 5, ON_DEVICE)];
        let run = trace_of(&[file(trace(events))]);
        let gpu = &run.gpus[0];
        assert_eq!(run.process_of(gpu).call(gpu.work[0].call_id().unwrap()).kind, CallKind::Launch);
        assert!(run.caveats[0].contains("made for CUDA and ROCm"));
    }
}

#[test]
fn an_event_of_either_side_is_device_work_only_on_a_stream() {
    let run = trace_of(&[file(trace([
        event("hpu_op", "compileGraph", 1, 5, ""),
        event("collective_comm", "xccl::allreduce", 7, 2, ""),
        event("hpu_op", GEMM, 10, 5, ON_DEVICE),
        event("collective_comm", "exchange", 20, 5, ON_DEVICE),
    ]))]);
    assert_eq!(
        Vec::from_iter(run.gpus[0].work.iter().map(|work| work.category)),
        [Category::Gemm, Category::Collective]
    );
    assert_eq!(run.threads().map(|thread| thread.operators.len()).sum::<usize>(), 2);
}

#[test]
fn a_device_that_cannot_be_read_is_named() {
    let operator = event("cpu_op", "aten::mm", 1, 5, "");
    let ascend =
        r#"{"ph": "X", "name": "MatMul", "pid": 8, "tid": 2, "ts": "9.5", "dur": 1, "args": {"Task Type": "AI_CORE"}}"#;
    let cases = [
        (trace([operator.clone(), event("mtia_ccp_events", "pe_exe", 10, 5, "")]), "MTIA"),
        (format!("[{operator}, {ascend}]"), "Ascend"),
        (r#"[{"ph": "M", "name": "process_name", "args": {"name": "Ascend Hardware"}}]"#.into(), "Ascend"),
    ];
    for (json, device) in cases {
        let message = refusal(file(json));
        assert!(message.contains(device) && !message.contains("nsys"), "{message}");
    }
}

#[test]
fn a_copy_is_pageable_only_where_the_trace_shows_it() {
    // The copy runs from 20 to 520 µs.
    let is_pageable = |copy: &str, call: &str, call_us, address: &str| {
        let call = event("cuda_runtime", call, 10, call_us, &format!(r#""correlation": 1, "src": "{address}""#));
        let run = trace_of(&[file(trace([event("gpu_memcpy", copy, 20, 500, ON_DEVICE), call]))]);
        let route = run.gpus[0].transfers[0].route;
        assert_eq!(route.direction, Direction::H2D);
        route.is_pageable()
    };
    let rocm = "Memcpy HtoD (Host -> Device)";
    let mapped = "0x7f0000001000";
    assert!(is_pageable(rocm, "hipMemcpyAsync", 515, mapped));
    assert!(is_pageable(rocm, "hipMemcpyWithStream", 515, "0x560000001000"));
    assert!(!is_pageable(rocm, "hipMemcpyAsync", 5, mapped));
    assert!(!is_pageable(rocm, "hipMemcpyWithStream", 515, mapped), "this call waits for pinned memory too");
    assert!(is_pageable("Memcpy M2D (MEMORY(Unknown) -> DEVICE)", "urEnqueueUSMMemcpy", 5, ""));
    assert!(!is_pageable("Memcpy H2D (HOST -> DEVICE)", "urEnqueueUSMMemcpy", 5, ""));
}
