//! Where the host waits, and what that costs the GPU.

use serde_json::json;

use crate::testing::{Export, GEMM, column, metrics_of};

// GPU   [10 ########## 5000)...[5030 ## 5040)
// host  [4 ...sync... 5002)  launch at 5020
#[test]
fn a_sync_costs_only_the_idle_time_that_it_causes() {
    let export = Export::new();
    export.launch(0, 10..5000, GEMM);
    export.call(2..3, "cudaStreamWaitEvent_v3020").call(4..5002, "cudaStreamSynchronize_v3020");
    export.launch(5020, 5030..5040, GEMM);
    // A thread that launches nothing sleeps throughout.
    export.sql("CREATE TABLE OSRT_API (start, end, globalTid, name)");
    export.sql("INSERT INTO OSRT_API VALUES (0, 5000000, (100 << 24) + 9, 'poll')");
    let metrics = metrics_of(export.input());
    let barriers = &metrics["barriers"]["barriers"];
    assert_eq!(column(barriers, "api_name"), json!(["cudaStreamSynchronize_v3020"]));
    assert_eq!(barriers[0]["total_time_ms"], 4.998);
    assert_eq!(barriers[0]["gpu_idle_caused_ms"], 0.03);
}

#[test]
fn an_async_copy_that_blocks_on_pageable_memory_is_a_barrier() {
    let export = Export::new();
    export.launch(0, 10..500, GEMM).call(5..512, "cudaMemcpyAsync_v3020").copy(500..510, 8, [2, 2, 0]);
    assert_eq!(metrics_of(export.input())["barriers"]["barriers"][0]["barrier_kind"], "blocking_memcpy");
}
