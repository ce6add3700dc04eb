//! The names that redaction leaves, since they are a vendor's or ours. A name stays only if it is one of these exactly.

use super::calls;

/// An API call's name is one of these, after `cuda`, `cu` or `hip`.
const CALLS: &str = "CtxSynchronize DeviceSynchronize EventSynchronize StreamSynchronize ThreadSynchronize \
    Launch LaunchKernel LaunchKernelEx LaunchKernelExC LaunchCooperativeKernel ModuleLaunchKernel \
    ExtModuleLaunchKernel ExtLaunchKernel GraphLaunch GraphInstantiate GraphInstantiateWithFlags StreamBeginCapture \
    StreamEndCapture Memcpy MemcpyAsync Memcpy2D Memcpy2DAsync Memcpy3D Memcpy3DAsync MemcpyPeer MemcpyPeerAsync \
    MemcpyBatchAsync MemcpyToSymbol MemcpyToSymbolAsync MemcpyFromSymbol MemcpyFromSymbolAsync MemcpyWithStream \
    MemcpyHtoD MemcpyHtoDAsync MemcpyDtoH MemcpyDtoHAsync MemcpyDtoD MemcpyDtoDAsync Malloc MallocHost MallocManaged \
    MallocPitch HostMalloc HostAlloc HostRegister MemAlloc MemAllocHost MemAllocManaged MemHostAlloc MemHostRegister \
    MemCreate Free MemFree Init ModuleLoad ModuleLoadData ModuleLoadDataEx ModuleLoadFatBinary LibraryLoadData \
    LibraryLoadFromFile Memset MemsetAsync MemsetD8Async MemsetD32Async MallocAsync FreeAsync FreeHost EventRecord \
    EventRecordWithFlags EventQuery StreamWaitEvent";

const SYSTEM_CALLS: &str = "poll ppoll select pselect epoll_wait epoll_pwait futex sem_wait sem_timedwait \
    sem_clockwait pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_join pthread_mutex_lock \
    sleep usleep nanosleep clock_nanosleep waitpid read recv recvfrom recvmsg";

/// What our own sentences quote, apart from advice.
const QUOTES: [&str; 8] = [
    "--cuda-graph-trace=node",
    "--include-json=true",
    "--trace-fork-before-exec=true",
    "StringIds",
    "VLLM_WORKER_MULTIPROC_METHOD=spawn",
    "nsys export",
    "nsys export --type sqlite",
    "nsys profile -t cuda,nvtx --trace-fork-before-exec=true --cuda-graph-trace=node",
];

pub fn is_api_call(name: &str) -> bool {
    let name = calls::plain_name(name);
    let name = ["_ptsz", "_ptds", "_v2"].iter().fold(name, |name, ending| name.strip_suffix(ending).unwrap_or(name));
    let is_call =
        |prefix: &&str| name.strip_prefix(prefix).is_some_and(|rest| CALLS.split(' ').any(|call| call == rest));
    ["cuda", "cu", "hip"].iter().any(is_call)
}

pub fn is_system_call(name: &str) -> bool {
    SYSTEM_CALLS.split(' ').any(|call| call == name)
}

pub fn is_our_quote(text: &str) -> bool {
    QUOTES.contains(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_looks_like_a_call_is_none() {
        assert!(["cudaLaunchKernel_v7000", "cuMemcpyDtoH_v2", "hipStreamSynchronize"].into_iter().all(is_api_call));
        assert!(!["cudaMemcpyOurModel", "cudaMemcpy_ours", "Launch"].into_iter().any(is_api_call));
    }
}
