//! What starts a deployment: an engine's own command, and a DynamoGraphDeployment.

mod dynamo;
mod engines;

use super::search::{Deployment, Instance, Mode, Pool, Role, Search};
use crate::knowledge::engines::Engine;
use crate::knowledge::hardware::Vendor;
use crate::knowledge::precision::Format;
use crate::text::shell_word;

/// A flag, and its value unless it is a switch.
type Flag = (&'static str, Option<String>);

pub struct Launch<'a> {
    search: Search<'a>,
    pub pools: Vec<Pool>,
}

impl<'a> Launch<'a> {
    pub fn new(search: Search<'a>, deployment: &Deployment) -> Self {
        let mut pools = Vec::from_iter(deployment.pools().copied());
        if let (Mode::Ratio, [prefill, decode]) = (deployment.mode, &mut pools[..]) {
            // The smallest whole numbers that leave prefill at most a fifth more than it needs.
            let is_close = |decodes: &f64| (prefill.replicas * decodes).ceil() <= 1.2 * prefill.replicas * decodes;
            decode.replicas = (1..16).map(f64::from).find(is_close).unwrap_or(16.0);
            prefill.replicas = (prefill.replicas * decode.replicas).ceil();
        }
        Self { search, pools }
    }

    fn engine(&self) -> Engine {
        self.search.study.engine
    }

    fn model_path(&self) -> String {
        match self.search.study.model.hub.replace(char::is_control, "?") {
            path if path.is_empty() => "YOUR_MODEL".into(),
            path if path.starts_with('-') => format!("./{path}"),
            path => path,
        }
    }

    fn nodes(&self, instance: &Instance) -> u32 {
        instance.gpus().div_ceil(self.search.device.per_node)
    }

    /// One for each pool. Disaggregated workers need Dynamo's router in front, so they are started as its workers.
    pub fn commands(&self) -> String {
        let command = |Pool { instance, replicas }: &Pool| {
            let path = shell_word(&self.model_path());
            let (title, program, flags) = match (instance.role, self.engine()) {
                (Role::Both, Engine::Vllm) => ("Run", format!("vllm serve {path}"), self.vllm(instance)),
                (Role::Both, Engine::Sglang) => {
                    ("Run", format!("python3 -m sglang.launch_server --model-path {path}"), self.sglang(instance))
                }
                (Role::Both, Engine::Trtllm) => {
                    let program = format!(
                        "echo {} > engine.yaml\ntrtllm-serve {path}",
                        shell_word(&self.trtllm_options(instance))
                    );
                    ("Run", program, self.trtllm_serve(instance))
                }
                (role, _) => {
                    let title = if role == Role::Prefill { "Prefill: run" } else { "Decode: run" };
                    (title, format!("python3 -m {}", self.worker_module()), self.worker_flags(instance))
                }
            };
            let lines = flags.iter().map(|(flag, value)| match value {
                Some(value) => format!(" \\\n  {flag} {}", shell_word(value)),
                None => format!(" \\\n  {flag}"),
            });
            let each = crate::text::counted(instance.gpus().into(), "GPU");
            format!("# {title} {replicas} of these, on {each} each\n{program}{}", String::from_iter(lines))
        };
        let frontend = (self.pools.len() > 1).then(|| "# The router\npython3 -m dynamo.frontend".to_owned());
        Vec::from_iter(frontend.into_iter().chain(self.pools.iter().map(command))).join("\n\n")
    }

    /// What the commands cannot do by themselves.
    pub fn caveats(&self) -> Vec<String> {
        let (study, instances) = (self.search.study, self.pools.iter().map(|pool| &pool.instance));
        let any = |test: &dyn Fn(&Instance) -> bool| instances.clone().any(test);
        let needs_checkpoint =
            |own: &Instance| own.setup.precision.weights != study.model.format && !self.quantises_on_load(own);
        let is_partly_spread = |own: &Instance| own.setup.layout.ep > 1 && own.setup.layout.expert_tp() > 1;
        let vendor = self.search.device.vendor;
        let caveats = [
            (any(&needs_checkpoint), "Replace the model with a checkpoint in the chosen weight format."),
            (
                any(&|own| own.setup.precision.kv == Format::Int8),
                "The commands do not set an INT8 KV cache: that depends on the build.",
            ),
            (any(&|own| own.setup.drafts > 0.0), "The speculation flags assume that the model has its own MTP head."),
            (
                any(&|own| self.nodes(own) > 1),
                "A replica spans several nodes: add the engine's multi-node flags, or use the YAML.",
            ),
            (any(&|own| own.is_measured), "The profile gives only a number of GPUs, which is written here as TP."),
            (
                self.engine() == Engine::Vllm && any(&is_partly_spread),
                "vLLM spreads experts over all of TP × DP or not at all.",
            ),
            (vendor != Vendor::Nvidia, "Use the engine's build for this vendor."),
            (true, "Flags change between releases, so check them against yours."),
        ];
        caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect()
    }
}
