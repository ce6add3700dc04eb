//! The Kubernetes resource that NVIDIA Dynamo deploys.

use super::Launch;
use crate::plan::engine_key;
use crate::plan::search::{Pool, Role};

/// A JSON string is a YAML string, whatever it holds. YAML also breaks lines at three characters that JSON leaves be.
fn scalar(text: &str) -> String {
    serde_json::Value::from(text.replace(['\u{85}', '\u{2028}', '\u{2029}'], "?")).to_string()
}

impl Launch<'_> {
    /// `summary` heads it, as comments.
    pub fn yaml(&self, summary: &[String]) -> String {
        let engine = engine_key(self.engine());
        let comment =
            |line: &String| format!("# {}", line.replace(|own: char| own.is_control() || own.is_whitespace(), " "));
        let mut lines = Vec::from_iter(summary.iter().map(comment));
        lines.extend([
            "apiVersion: nvidia.com/v1alpha1".into(),
            "kind: DynamoGraphDeployment".into(),
            "metadata:".into(),
            format!("  name: {engine}-{}", if self.pools.len() > 1 { "disagg" } else { "agg" }),
            "spec:".into(),
            format!("  backendFramework: {engine}"),
            "  services:".into(),
            "    Frontend:".into(),
            "      componentType: frontend".into(),
            "      replicas: 1".into(),
        ]);
        lines.extend(self.container());
        lines.extend(self.pools.iter().flat_map(|pool| self.service(pool)));
        lines.join("\n")
    }

    fn container(&self) -> [String; 3] {
        let image = format!("          image: YOUR_DYNAMO_{}_IMAGE", engine_key(self.engine()).to_uppercase());
        ["      extraPodSpec:".into(), "        mainContainer:".into(), image]
    }

    fn service(&self, Pool { instance, replicas }: &Pool) -> Vec<String> {
        let name = ["Worker", "PrefillWorker", "DecodeWorker"][instance.role as usize];
        let mut lines = vec![format!("    {name}:"), "      componentType: worker".into()];
        if instance.role != Role::Both {
            lines.push(format!("      subComponentType: {}", name.trim_end_matches("Worker").to_lowercase()));
        }
        lines.extend(["      envFromSecret: hf-token-secret".into(), format!("      replicas: {replicas}")]);
        let nodes = self.nodes(instance);
        if nodes > 1 {
            lines.extend(["      multinode:".into(), format!("        nodeCount: {nodes}")]);
        }
        let gpus = format!("          gpu: \"{}\"", instance.gpus().div_ceil(nodes));
        lines.extend(["      resources:".into(), "        limits:".into(), gpus]);
        lines.extend(self.container());
        lines.extend([format!("          command: [python3, -m, {}]", self.worker_module()), "          args:".into()]);
        for (flag, value) in self.worker_flags(instance) {
            lines.push(format!("            - {flag}"));
            lines.extend(value.map(|value| format!("            - {}", scalar(&value))));
        }
        lines
    }
}
