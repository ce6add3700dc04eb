//! What a CUDA, HIP or operating-system call does to the thread that makes it.

use crate::trace::{CallKind, Ranges, Thread};

const SET_UP: [&str; 9] = [
    "Malloc",
    "MemAlloc",
    "HostAlloc",
    "HostRegister",
    "ModuleLoad",
    "LibraryLoad",
    "GraphInstantiate",
    "cuInit",
    "MemCreate",
];

// The ranges that Nsight Systems writes when it traces Python's global interpreter lock.
pub const GIL_WAIT: &str = "Waiting for GIL";
pub const GIL_HOLD: &str = "Holding GIL";

pub fn kind(name: &str) -> CallKind {
    let has = |part: &str| name.contains(part);
    // `cudaStreamWaitEvent` and the queries return at once, so they are no syncs and fall through to the end.
    if has("GraphLaunch") {
        CallKind::GraphLaunch
    } else if has("Launch") && !has("HostFunc") {
        CallKind::Launch
    } else if has("Synchronize") {
        CallKind::Sync
    } else if has("Memcpy") && has("Async") {
        CallKind::AsyncCopy
    } else if has("Memcpy") && !has("Node") {
        CallKind::BlockingCopy
    } else if ["cudaFree", "hipFree", "cuMemFree", "cuMemFree_v2"].contains(&plain_name(name)) {
        CallKind::Free
    } else if has("StreamBeginCapture") {
        CallKind::BeginCapture
    } else if has("StreamEndCapture") {
        CallKind::EndCapture
    } else if SET_UP.into_iter().any(has) && !has("Async") {
        CallKind::SetUp
    } else {
        CallKind::Other
    }
}

pub fn is_gpu_call(name: &str) -> bool {
    let is_function = |prefix: &str| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
    ["cuda", "cu", "hip"].into_iter().any(is_function)
}

/// Whether a call gets memory from the driver or gives it back. The asynchronous ones only use a pool.
pub fn allocates_or_frees(name: &str) -> bool {
    const PARTS: [&str; 11] = [
        "Malloc",
        "MemAlloc",
        "HostAlloc",
        "HostRegister",
        "HostUnregister",
        "Free",
        "MemCreate",
        "MemMap",
        "MemUnmap",
        "MemSetAccess",
        "MemRelease",
    ];
    is_gpu_call(name)
        && PARTS.iter().any(|part| name.contains(part))
        && !name.contains("Async")
        && !name.contains("Node")
}

/// Whether a call hands compiled code to the driver.
pub fn loads_code(name: &str) -> bool {
    is_gpu_call(name) && (name.contains("ModuleLoad") || name.contains("LibraryLoad"))
}

/// Whether a sync waits for one event, and not for all that a stream or the device holds.
pub fn waits_for_event(sync: &str) -> bool {
    sync.contains("Event")
}

/// Profilers file CUDA's own stalls under "overhead", beside their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overhead {
    Profiler,
    Loading,
    FullQueue,
}

impl Overhead {
    /// Gives `None` for the program's own `dlopen` calls, which Nsight lists there too.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let has = |part: &str| name.contains(part);
        if name.starts_with("dl") {
            None
        } else if has("command buffer full") {
            Some(Self::FullQueue)
        } else if has("module loading") || has("function loading") || has("compiler") || has("jit") {
            Some(Self::Loading)
        } else {
            Some(Self::Profiler)
        }
    }

    pub fn layer(self, thread: &mut Thread) -> &mut Ranges {
        match self {
            Self::Profiler => &mut thread.overhead,
            Self::Loading => &mut thread.loading,
            Self::FullQueue => &mut thread.full_queue,
        }
    }
}

/// Whether an operating-system call puts its thread to sleep.
pub fn sleeps(os_call: &str) -> bool {
    let waits =
        ["poll", "select", "futex", "_wait", "_timedwait", "_clockwait", "sleep", "_join", "mutex_lock", "waitpid"];
    waits.iter().any(|part| os_call.contains(part)) || ["recv", "recvmsg", "recvfrom", "read"].contains(&os_call)
}

/// Without the `_v3020` that Nsight appends.
pub fn plain_name(name: &str) -> &str {
    match name.rsplit_once("_v") {
        Some((plain, version)) if version.len() >= 4 && version.bytes().all(|byte| byte.is_ascii_digit()) => plain,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_that_block_are_barriers() {
        for name in ["cudaStreamSynchronize_v3020", "cuCtxSynchronize", "hipMemcpyWithStream", "cuMemcpyDtoH_v2"] {
            assert!(kind(name).blocks(), "{name}");
        }
        for name in ["cudaStreamWaitEvent_v3020", "cudaEventQuery", "cuMemcpyDtoHAsync_v2", "cudaGraphAddMemcpyNode"] {
            assert!(!kind(name).blocks(), "{name}");
        }
        assert_eq!(kind("hipExtModuleLaunchKernel"), CallKind::Launch);
        assert_eq!(kind("cudaGraphLaunch_v10000"), CallKind::GraphLaunch);
        assert_eq!(plain_name("cudaStreamGetCaptureInfo_v2_v11030"), "cudaStreamGetCaptureInfo_v2");
    }
}
