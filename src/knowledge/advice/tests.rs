use super::*;
use crate::trace::{Hardware, TraceFile};

const BETWEEN_STEPS: [Fact; 3] = [Fact("between_steps"), Fact("no_overlap"), Fact("command_unknown")];

#[derive(Default)]
struct Case<'a> {
    command: &'a str,
    log: &'a str,
    labels: &'a [&'a str],
    /// Makes it a PyTorch trace.
    device: Option<&'a str>,
}

impl Case<'_> {
    fn adviser(&self) -> Adviser {
        let file = TraceFile {
            command: self.command.split(' ').map(Into::into).collect(),
            log: self.log.lines().map(Into::into).collect(),
            format: if self.device.is_some() { TraceFormat::Pytorch } else { TraceFormat::Nsight },
            ..TraceFile::default()
        };
        let hardware = vec![Hardware { name: self.device.map(Into::into), ..Hardware::default() }];
        let mut trace = Trace { files: vec![file], hardware, ..Trace::default() };
        for label in self.labels {
            trace.labels.intern(label);
        }
        Adviser::of(&trace, Engine::detect(&trace))
    }

    fn advice(&self, finding: &str, facts: &[Fact]) -> String {
        self.adviser().advise(finding, facts).join("\n")
    }
}

fn command(command: &str) -> Case<'_> {
    Case { command, ..Case::default() }
}

fn vllm_log(version: &str, settings: &str) -> String {
    format!("Initializing a V1 LLM engine (v{version}) with config: {settings}")
}

#[test]
fn a_flag_in_use_is_not_recommended() {
    let is_advised = |case: Case| case.advice("late-rank", &[Fact("moe")]).contains("--enable-eplb");
    assert!(is_advised(command("sglang.launch_server --tp 8")));
    assert!(!is_advised(command("sglang.launch_server --enable_eplb")));
    assert!(!is_advised(Case { log: "[x] server_args=ServerArgs(enable_eplb=True)", ..command("run.sh") }));
}

#[test]
fn asynchronous_scheduling_is_advised_only_where_it_is_off() {
    let is_advised = |log: &str, labels| {
        let case = Case { log, labels, ..command("vllm serve m") };
        ["host-gap", "blocking-sync"].map(|id| case.advice(id, &BETWEEN_STEPS).contains("`--async-scheduling`"))
    };
    let label = "execute_context_0(0)_generation_4(4)";
    assert_eq!(is_advised(&vllm_log("0.13.0", ""), &[]), [true; 2]);
    assert_eq!(is_advised(&vllm_log("0.14.0", ""), &[]), [false; 2]);
    assert_eq!(is_advised("Asynchronous scheduling is enabled.", &[]), [false; 2]);
    let (labelled, synchronous) = ([label], [label, "vllm/v1/worker/gpu_model_runner.py(9): _to_list"]);
    assert_eq!(is_advised("", &labelled), [false; 2]);
    assert_eq!(is_advised("", &synchronous), [true; 2]);
}

#[test]
fn overlap_is_not_advised_where_it_runs_or_cannot() {
    let is_advised = |case: Case| case.advice("host-gap", &BETWEEN_STEPS).contains("--disable-overlap-schedule");
    assert!(is_advised(Case { labels: &["step[DECODE bs=1]"], ..Case::default() }));
    assert!(!is_advised(Case { labels: &["sglang/srt/managers/overlap_utils.py(9): stash"], ..Case::default() }));
    assert!(is_advised(command("sglang serve --disable-overlap-schedule")));
    assert!(!is_advised(command("sglang serve --disable-overlap-schedule --pp-size 2")));
}

#[test]
fn removed_keys_are_named_only_to_a_release_that_has_them() {
    let is_advised = |log: &str| {
        let advice = Case { log, ..command("vllm serve m") }.advice("exposed-collective", &[Fact("allreduce")]);
        advice.contains("enable_sp")
    };
    assert!(is_advised(&vllm_log("0.26.0", "{'fuse_gemm_comms': False}")));
    assert!(!is_advised(&vllm_log("0.26.0", "{'fuse_gemm_comms': True}")));
    assert!(!is_advised(&vllm_log("0.35.0", "")) && !is_advised(""));
}

#[test]
fn a_renamed_flag_is_spelt_as_the_engine_takes_it() {
    let advice = |log| {
        let adviser = Case { log, ..command("sglang serve m") }.adviser();
        adviser.advise_towards("graph-miss", &[Fact("decode")], Goal::Cover(201)).concat()
    };
    let older = advice("[x] server_args=ServerArgs(cuda_graph_max_bs=160)");
    assert!(older.contains("`--cuda-graph-max-bs` ") && older.ends_with("It is 160 now; try 208."), "{older}");
    let today = advice("[x] server_args={'cuda_graph_max_bs_decode': None}");
    assert!(today.contains("`--cuda-graph-max-bs-decode` to") && today.ends_with("Try 208."), "{today}");
    assert!(advice("").contains("`--cuda-graph-max-bs-decode` (`--cuda-graph-max-bs` before 0.5."));
    let dropped = command("sglang serve --disable-cuda-graph").advice("launch-bound", &[Fact("no_graphs")]);
    assert!(dropped.starts_with("Drop `--disable-cuda-graph`,"), "{dropped}");
}

#[test]
fn a_token_budget_moves_from_its_value_or_from_the_steps() {
    let budget = "vllm serve m --max-num-batched-tokens=8192";
    let short = ["execute_context_1(3000)_generation_0(0)"];
    assert!(command(budget).advice("prefill-stall", &[]).contains("It is 8192 now; try 2048."));
    assert!(Case { labels: &short, ..command(budget) }.advice("prefill-stall", &[]).contains("try 1024."));
    assert!(command(budget).advice("launch-bound", &[Fact("prefill")]).contains("It is 8192 now; try 16384."));
    // Steps of 3,000 tokens would be no longer under a larger budget.
    let unreached = Case { labels: &short, ..command(budget) }.advice("launch-bound", &[Fact("prefill")]);
    assert!(!unreached.contains("--max-num-batched-tokens"), "{unreached}");
    let by_steps = |labels| Case { labels, ..Case::default() }.advice("launch-bound", &[Fact("prefill")]);
    assert!(by_steps(&["execute_context_2(4096)_generation_0(0)"]).contains("Try 8192."));
    assert!(!by_steps(&short).contains("--max-num-batched-tokens"));
}

#[test]
fn no_tool_of_another_vendor_is_named() {
    let on = |device| Case { device: Some(device), ..Case::default() };
    assert!(on("NVIDIA H100").advice("hot-kernel", &[]).contains("`ncu`"));
    assert!(on("AMD Instinct MI300X").advice("hot-kernel", &[]).contains("`rocprof-compute`"));
    for finding in ["hot-kernel", "late-rank", "exposed-collective"] {
        for device in ["AMD Instinct MI300X", "Intel Max 1550"] {
            let advice = on(device).advice(finding, &[]);
            assert!(!advice.is_empty() && !advice.contains("ncu") && !advice.contains("nvidia"), "{advice}");
        }
    }
}

#[test]
fn every_row_that_says_to_raise_a_setting_gives_a_value() {
    for row in TABLE.advice.iter().filter(|row| row.text.starts_with("Raise `") || row.aim.is_some()) {
        let has_value = row.text.contains(" to ") && row.text.contains(|letter: char| letter.is_ascii_digit());
        assert!(row.aim.is_some() && row.flag.is_some() || has_value, "{}", row.text);
    }
}
