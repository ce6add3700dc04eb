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

const ATTENTION: &str = "flash_fwd_kernel";
const ARGMAX: &str = "argmax_kernel";

/// Writes a program that launches one kernel of 10 µs after another.
struct Program {
    export: Export,
    now: i64,
}

impl Program {
    fn new() -> Self {
        Self { export: Export::new(), now: 0 }
    }

    fn run(&mut self, names: &[&str]) {
        for name in names {
            self.export.launch(self.now, self.now + 5..self.now + 15, name);
            self.now += 10;
        }
    }

    fn range(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let start = self.now;
        inside(self);
        self.export.range(start..self.now, name);
    }

    /// A pause, then six layers of three kernels, the head and the sampler: 20 kernels.
    fn forward(&mut self, layer_range: &str) {
        self.now += 100;
        for layer in 0..6 {
            self.range(&layer_range.replace('#', &layer.to_string()), |inner| inner.run(&[NORM, GEMM, ATTENTION]));
        }
        self.run(&[GEMM, ARGMAX]);
    }

    /// Each step's phase and kernel count, and `inferred` last if they are.
    fn steps(&self) -> Vec<String> {
        let report = report_of(self.export.input());
        let Some(steps) = report.analysis.steps.get() else { return Vec::new() };
        let rows = steps.rows.iter().map(|row| format!("{} {}", row.batch.phase.name(), row.kernel_count));
        rows.chain(steps.inferred.then(|| "inferred".into())).collect()
    }
}

/// Each pass runs one kernel, and one more follows it outside its label.
fn passes(labels: &[&str]) -> Vec<String> {
    let mut program = Program::new();
    for label in labels {
        let name = if label.starts_with("draft") { label.to_string() } else { format!("step[{label} bs=8]") };
        program.range(&name, |inner| inner.run(&[GEMM]));
        program.run(&[NORM]);
    }
    program.steps()
}

#[test]
fn a_speculative_round_is_one_step() {
    let after_prefill = |prefill: &[&str], round: &[&str]| passes(&[prefill, &round.repeat(3)].concat());
    // A round of n passes holds their n kernels and the n - 1 between them.
    let old = after_prefill(&["EXTEND", "EXTEND"], &["DECODE", "DECODE", "TARGET_VERIFY", "DRAFT_EXTEND_V2"]);
    assert_eq!(old, ["prefill 3", "decode 7", "decode 7", "decode 7"]);
    assert_eq!(after_prefill(&["EXTEND", "DRAFT"], &["DRAFT", "DRAFT", "VERIFY", "DRAFT"]), old);
    let graphed = after_prefill(&["EXTEND", "draft_extend"], &["draft", "VERIFY", "draft_extend"]);
    assert_eq!(graphed, ["prefill 3", "decode 5", "decode 5", "decode 5"]);
    let without_catching_up = after_prefill(&["EXTEND", "EXTEND"], &["DRAFT", "VERIFY"]);
    assert_eq!(without_catching_up, ["prefill 1", "prefill 1", "decode 3", "decode 3", "decode 3"]);
}

#[test]
fn plain_decodes_stay_steps_and_a_cut_round_is_none() {
    assert_eq!(passes(&["DECODE"; 3]), ["decode 1"; 3]);
    let round = ["DECODE", "TARGET_VERIFY"];
    let labels = [&round[..], &["DECODE", "DECODE"], &round, &round, &["DECODE"]].concat();
    assert_eq!(passes(&labels), ["decode 3", "decode 1", "decode 1", "decode 3", "decode 3"]);
}

#[test]
fn plain_labels_are_steps_and_what_is_around_or_inside_them_is_not() {
    for (step_label, loop_label) in [("DECODE_STEP_00#", "decode"), ("step_#", "decode"), ("decode", "generate")] {
        let mut program = Program::new();
        program.range("request", |program| {
            program.range("PREFILL", |inner| inner.forward("prefill"));
            program.range(loop_label, |program| {
                for step in 0..4 {
                    program.range(&step_label.replace('#', &step.to_string()), |inner| inner.forward("DecoderLayer_#"));
                }
            });
        });
        assert_eq!(program.steps(), ["prefill 20", "decode 20", "decode 20", "decode 20", "decode 20"], "{step_label}");
    }
}

#[test]
fn a_numbered_range_around_several_decode_steps_is_a_request() {
    let mut program = Program::new();
    for request in ["iter_0", "iter_1"] {
        program.range(request, |program| {
            program.range("decode_step", |inner| inner.forward("layer"));
            program.range("decode_step", |inner| inner.forward("layer"));
        });
    }
    assert_eq!(program.steps(), ["decode 20"; 4]);
}

#[test]
fn a_word_around_a_loop_or_in_each_layer_marks_no_step() {
    let steps = |loop_label: &str, layer_label: &str| {
        let mut program = Program::new();
        for _ in 0..3 {
            program.range(loop_label, |program| (0..4).for_each(|_| program.forward(layer_label)));
        }
        program.steps()
    };
    assert_eq!(steps("decode", "layer"), [&["decode 20"; 12][..], &["inferred"]].concat());
    assert_eq!(steps("generate", "decode_#"), [&["unknown 20"; 12][..], &["inferred"]].concat());
}

#[test]
fn a_layer_that_repeats_its_kernels_is_no_step() {
    for attention in [ATTENTION, "a_mixer_of_no_known_kind"] {
        let layer = [&[GEMM, NORM].repeat(4)[..], &[attention]].concat();
        let mut program = Program::new();
        for _ in 0..5 {
            program.now += 100;
            program.run(&[&layer.repeat(8)[..], &["embedding"]].concat());
        }
        assert_eq!(program.steps(), [&["unknown 73"; 5][..], &["inferred"]].concat(), "{attention}");
    }
    let mut one_pass = Program::new();
    one_pass.run(&[&[GEMM, NORM].repeat(4)[..], &[ATTENTION]].concat().repeat(8));
    assert!(one_pass.steps().is_empty());
}

#[test]
fn narrow_products_make_an_eager_step_a_decode() {
    let first_step = |gemm| {
        let mut program = Program::new();
        for _ in 0..4 {
            program.now += 100;
            program.run(&[&[NORM, gemm, ATTENTION].repeat(6)[..], &["nvjet_tst_384x8_64x4_2x1", ARGMAX]].concat());
        }
        program.steps().remove(0)
    };
    assert_eq!(first_step("nvjet_tst_64x8_64x16_4x1"), "decode 20");
    assert_eq!(first_step("nvjet_tst_256x128_64x4_1x2"), "unknown 20");
}
