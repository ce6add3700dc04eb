//! Steps, from labels and from repetition.

use serde_json::{Value, json};

use crate::sample::Simulation;
use crate::testing::{Export, GEMM, column, metrics_of, report_of, simulate};

const NORM: &str = "rms_norm_kernel";

fn simulated_steps(has_labels: bool) -> Value {
    simulate(&Simulation { has_labels, ..Simulation::default() }).to_json()["metrics"]["steps"].take()
}

#[test]
fn steps_are_the_same_with_labels_and_without() {
    let labelled = simulated_steps(true);
    let inferred = simulated_steps(false);
    assert_eq!(labelled["inferred"], false);
    assert_eq!(inferred["inferred"], true);
    // A step has 8 layers of 12 kernels, the head and the sampler. There are 40 steps on 2 GPUs.
    assert_eq!(column(&labelled["rows"], "kernel_count"), json!(vec![98; 80]));
    for key in ["phase", "kernel_count", "start_ns", "period_ns"] {
        assert_eq!(column(&inferred["rows"], key), column(&labelled["rows"], key), "{key}");
    }
}

#[test]
fn steps_are_found_where_every_kernel_runs_in_every_layer() {
    let export = Export::new();
    let mut time = 0;
    for _ in 0..4 {
        time += 500;
        for name in [NORM, GEMM, GEMM].repeat(6).into_iter().chain([NORM, GEMM]) {
            export.launch(time, time + 5..time + 15, name);
            time += 10;
        }
    }
    // A step is a pause of 500 µs and 20 kernels of 10 µs.
    let metrics = metrics_of(export.input());
    assert_eq!(column(&metrics["steps"]["rows"], "start_ns"), json!([505_000, 1_205_000, 1_905_000, 2_605_000]));
}

#[test]
fn steps_that_lost_their_gpu_events_are_dropped_and_reported() {
    let export = Export::new();
    for step in 0..4 {
        let start = 1000 * step;
        export.range(start..start + 50, "execute_context_0(0)_generation_8(8)");
        for launch in 0..10 {
            let at = start + 2 * launch;
            if step == 0 && launch < 8 {
                export.call(at..at + 1, "cudaLaunchKernel");
            } else {
                export.launch(at, at + 100..at + 102, GEMM);
            }
        }
    }
    let report = report_of(export.input());
    let steps = report.analysis.steps.get().unwrap();
    assert_eq!(steps.count, 3);
    // 8 tokens every millisecond.
    assert_eq!(steps.groups[0].tokens_per_s, Some(8000.0));
    assert!(report.warns("8 launch calls have no recorded kernel"));
}
