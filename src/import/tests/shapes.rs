//! How kernels were launched, and on what.

use super::trace_of;
use crate::import::Input;
use crate::testing::torch::{self, event, launch, launch_with, of_rank, on_device};
use crate::testing::{Export, GEMM, file};
use crate::trace::{ComputeCapability, Extent, LaunchShape, SmLimits, Trace};

fn shapes(trace: &Trace) -> Vec<Option<LaunchShape>> {
    trace.gpus.iter().flat_map(|gpu| gpu.work.iter()).map(|work| trace.launch_shape(work).copied()).collect()
}

#[test]
fn an_export_gives_each_kernel_its_shape_and_each_gpu_its_limits() {
    let full = LaunchShape {
        grid: Extent { x: 8, y: 16, z: 5 },
        block: Extent { x: 32, y: 4, z: 2 },
        registers_per_thread: Some(122),
        shared_bytes: Some(12_544),
    };
    let plain = LaunchShape::new(7, 64);
    let export = Export::new();
    export.device("NVIDIA H100", 80, 3).launch(0, 10..20, GEMM).shaped(full).launch(2, 20..30, GEMM).shaped(plain);
    export.launch(4, 30..40, GEMM).launch(6, 40..50, GEMM).shaped(full);
    let trace = trace_of(&[export.input()]);
    assert_eq!(shapes(&trace), [Some(full), Some(plain), None, Some(full)]);
    let hardware = &trace.hardware[0];
    assert_eq!((hardware.sm_count, hardware.capability), (Some(132), Some(ComputeCapability { major: 9, minor: 0 })));
    let [threads_per_warp, threads, blocks, registers, shared_bytes] = [32, 2048, 32, 65_536, 233_472].map(Some);
    assert_eq!(hardware.sm_limits, SmLimits { threads_per_warp, threads, blocks, registers, shared_bytes });
}

#[test]
fn shapes_keep_their_meaning_when_files_are_joined() {
    let kernel = |name, start, blocks| {
        launch_with(name, start, 10, &format!(r#", "grid": [{blocks}, 1, 1], "block": [64, 1, 1]"#))
    };
    let first = of_rank(0, 2, [kernel(GEMM, 100, 1), kernel(GEMM, 120, 2)]);
    let second = of_rank(1, 2, [kernel("other", 100, 9), kernel(GEMM, 120, 3), kernel(GEMM, 140, 1)]);
    let trace = trace_of(&[Input::from_bytes("a", first.into()), Input::from_bytes("b", second.into())]);
    assert_eq!(shapes(&trace), [1, 2, 9, 3, 1].map(|blocks| Some(LaunchShape::new(blocks, 64))));
}

#[test]
fn a_rocm_device_is_found_though_its_kernels_number_it_otherwise() {
    let properties = r#""name": "", "computeMajor": 9, "computeMinor": 4, "warpSize": 64, "numSms": 304"#;
    let kernel = launch(GEMM, 100, 10).replace(r#""device": 0"#, r#""device": 9"#);
    let trace = trace_of(&[file(on_device(properties, [kernel]))]);
    let hardware = trace.hardware_of(&trace.gpus[0]).unwrap();
    assert_eq!((hardware.amd_architecture.as_deref(), hardware.sm_count), (Some("gfx942"), Some(304)));
}

#[test]
fn a_grid_that_hip_gives_in_threads_is_turned_into_blocks() {
    let shape = r#""grid": [71680, 2, 1], "block": [256, 1, 1]"#;
    let pair = |call: &str, id: i64| {
        let args = format!(r#""correlation": {id}, {shape}"#);
        [event("kernel", GEMM, id + 5, 10, &args), event("cuda_runtime", call, id, 2, &args)]
    };
    let events = [pair("hipExtModuleLaunchKernel", 100), pair("hipLaunchKernel", 200)].concat();
    let trace = trace_of(&[file(torch::trace(events))]);
    let grids = shapes(&trace).into_iter().map(|shape| shape.unwrap().grid.to_string());
    assert_eq!(Vec::from_iter(grids), ["280×2", "71680×2"]);
}

#[test]
fn a_shape_that_is_taken_on_trust_is_soon_found_to_have_changed() {
    let shape = LaunchShape::new(7, 64);
    let export = Export::new();
    export.launch(0, 10..20, GEMM).shaped(shape).sql(
        "CREATE TEMP TABLE later AS WITH RECURSIVE n(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM n WHERE k < 2999)
         SELECT k, kernel.* FROM n, CUPTI_ACTIVITY_KIND_KERNEL AS kernel;
         UPDATE later SET start = start + k * 10000, end = end + k * 10000, blockX = iif(k < 2000, 64, 128);
         ALTER TABLE later DROP k; INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT * FROM later",
    );
    let found = shapes(&trace_of(&[export.input()]));
    assert_eq!(found[..2000], [Some(shape); 2000]);
    assert_eq!(found[2000 + 30..], [Some(LaunchShape::new(7, 128)); 970]);
}
