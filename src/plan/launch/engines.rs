//! Each engine's flags for one instance.

use serde_json::json;

use super::{Flag, Launch};
use crate::knowledge::engines::Engine;
use crate::knowledge::precision::Format;
use crate::plan::layout::Layout;
use crate::plan::search::{Instance, Role};

pub fn flag(name: &'static str, value: impl ToString) -> Option<Flag> {
    Some((name, Some(value.to_string())))
}

fn switch(name: &'static str, is_on: bool) -> Option<Flag> {
    is_on.then_some((name, None))
}

fn ways(name: &'static str, ways: u32) -> Option<Flag> {
    flag(name, ways).filter(|_| ways > 1)
}

impl Launch<'_> {
    pub(super) fn quantises_on_load(&self, instance: &Instance) -> bool {
        let formats = (self.search.study.model.format, instance.setup.precision.weights);
        formats == (Format::Bf16, Format::Fp8) && self.engine() != Engine::Trtllm
    }

    fn longest(&self) -> u64 {
        (self.search.case.workload.input + self.search.case.workload.output) as u64
    }

    fn usable_memory(&self) -> String {
        format!("{:.2}", 1.0 - self.search.case.workload.reserved)
    }

    pub(super) fn vllm(&self, instance: &Instance) -> Vec<Flag> {
        let (setup, Layout { tp, dp, ep, pp }) = (instance.setup, instance.setup.layout);
        let speculation = json!({ "method": "mtp", "num_speculative_tokens": setup.drafts as u32 });
        let flags = [
            flag("--tensor-parallel-size", tp),
            ways("--data-parallel-size", dp),
            ways("--pipeline-parallel-size", pp),
            switch("--enable-expert-parallel", ep > 1),
            flag("--max-num-seqs", (instance.concurrency / f64::from(dp)).ceil()),
            flag("--max-num-batched-tokens", setup.token_budget),
            flag("--max-model-len", self.longest()),
            flag("--gpu-memory-utilization", self.usable_memory()),
            flag("--quantization", "fp8").filter(|_| self.quantises_on_load(instance)),
            flag("--kv-cache-dtype", "fp8").filter(|_| setup.precision.kv == Format::Fp8),
            flag("--speculative-config", speculation).filter(|_| setup.drafts > 0.0),
        ];
        flags.into_iter().flatten().collect()
    }

    /// SGLang's TP counts the GPUs of all attention groups, and it shares the chunk size out among them.
    pub(super) fn sglang(&self, instance: &Instance) -> Vec<Flag> {
        let (setup, Layout { tp, dp, ep, pp }) = (instance.setup, instance.setup.layout);
        let flags = [
            flag("--tp-size", tp * dp),
            ways("--dp-size", dp),
            switch("--enable-dp-attention", dp > 1),
            ways("--ep-size", ep),
            ways("--pp-size", pp),
            flag("--max-running-requests", instance.concurrency),
            flag("--chunked-prefill-size", setup.token_budget * f64::from(dp)),
            flag("--context-length", self.longest()),
            flag("--mem-fraction-static", self.usable_memory()),
            flag("--quantization", "fp8").filter(|_| self.quantises_on_load(instance)),
            flag("--kv-cache-dtype", "fp8_e4m3").filter(|_| setup.precision.kv == Format::Fp8),
        ];
        let speculation = [
            flag("--speculative-algorithm", "EAGLE"),
            flag("--speculative-num-steps", setup.drafts),
            flag("--speculative-eagle-topk", 1),
            flag("--speculative-num-draft-tokens", setup.drafts + 1.0),
        ];
        flags.into_iter().chain(speculation.into_iter().filter(|_| setup.drafts > 0.0)).flatten().collect()
    }

    /// What has no flag, as JSON, which is YAML too.
    pub(super) fn trtllm_options(&self, instance: &Instance) -> String {
        let setup = instance.setup;
        let mut options = json!({ "enable_chunked_prefill": true, "enable_attention_dp": setup.layout.dp > 1 });
        if setup.precision.kv == Format::Fp8 {
            options["kv_cache_config"] = json!({ "dtype": "fp8" });
        }
        if setup.drafts > 0.0 {
            options["speculative_config"] =
                json!({ "decoding_type": "MTP", "num_nextn_predict_layers": setup.drafts as u32 });
        }
        if instance.role != Role::Both {
            options["cache_transceiver_config"] = json!({ "backend": "DEFAULT" });
        }
        options.to_string()
    }

    /// `trtllm-serve` and Dynamo's worker spell the same settings differently.
    fn trtllm(&self, instance: &Instance, names: [&'static str; 6], options: Option<Flag>) -> Vec<Flag> {
        let Layout { tp, dp, ep, pp } = instance.setup.layout;
        let flags = [
            flag(names[0], tp * dp),
            ways(names[1], ep),
            ways(names[2], pp),
            flag(names[3], (instance.concurrency / instance.setup.layout.lanes()).ceil()),
            flag(names[4], instance.setup.token_budget),
            flag(names[5], self.longest()),
            options,
        ];
        flags.into_iter().flatten().collect()
    }

    pub(super) fn trtllm_serve(&self, instance: &Instance) -> Vec<Flag> {
        let names = ["--tp_size", "--ep_size", "--pp_size", "--max_batch_size", "--max_num_tokens", "--max_seq_len"];
        self.trtllm(instance, names, flag("--extra_llm_api_options", "engine.yaml"))
    }

    pub(super) fn worker_module(&self) -> String {
        format!("dynamo.{}", crate::plan::engine_key(self.engine()))
    }

    /// Of Dynamo's wrapper around the engine.
    pub(super) fn worker_flags(&self, instance: &Instance) -> Vec<Flag> {
        let is_split = instance.role != Role::Both;
        let mode = flag("--disaggregation-mode", if instance.role == Role::Prefill { "prefill" } else { "decode" })
            .filter(|_| is_split);
        let (model, own, roles) = match self.engine() {
            Engine::Vllm => {
                let roles = [("--is-prefill-worker", Role::Prefill), ("--is-decode-worker", Role::Decode)];
                ("--model", self.vllm(instance), roles.map(|(name, role)| switch(name, instance.role == role)))
            }
            Engine::Sglang => {
                let transfer = flag("--disaggregation-transfer-backend", "nixl").filter(|_| is_split);
                ("--model-path", self.sglang(instance), [mode, transfer])
            }
            Engine::Trtllm => {
                let names = [
                    "--tensor-parallel-size",
                    "--expert-parallel-size",
                    "--pipeline-parallel-size",
                    "--max-batch-size",
                    "--max-num-tokens",
                    "--max-seq-len",
                ];
                let options = flag("--override-engine-args", self.trtllm_options(instance));
                ("--model-path", self.trtllm(instance, names, options), [mode, None])
            }
        };
        flag(model, self.model_path()).into_iter().chain(own).chain(roles.into_iter().flatten()).collect()
    }
}
