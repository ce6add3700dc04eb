//! The Kubernetes resource that NVIDIA Dynamo deploys.

use serde_json::{Value, json};

use super::flags::{worker_flags, worker_module, worker_phase};
use super::server::Server;
use crate::knowledge::engines::Engine;
use crate::plan::engine;

/// Kubernetes reads YAML 1.1, which breaks lines at these too. The writer, for YAML 1.2, does not escape them.
const YAML_1_1_LINE_BREAKS: [char; 2] = ['\u{2028}', '\u{2029}'];

/// Each sentence of `summary` heads the resource as a comment.
pub fn dynamo_yaml(engine: Engine, servers: &[Server], summary: &[&str]) -> String {
    let mut yaml = String::new();
    for sentence in summary {
        // A line break in a name that the user typed would end the comment.
        let line = sentence.replace(|letter: char| letter.is_control() || letter.is_whitespace(), " ");
        yaml += &format!("# {line}\n");
    }
    let options = serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
    // Writing a JSON value to memory cannot fail.
    yaml += serde_saphyr::to_string_with_options(&resource(engine, servers), options).unwrap_or_default().trim_end();
    yaml
}

fn resource(engine: Engine, servers: &[Server]) -> Value {
    let framework = engine::traits(engine).key;
    let image = format!("YOUR_DYNAMO_{}_IMAGE", framework.to_uppercase());
    let frontend = container(&image, "dynamo.frontend", Vec::new());
    let mut components =
        vec![json!({ "name": "Frontend", "type": "frontend", "replicas": 1, "podTemplate": pod(frontend) })];
    components.extend(servers.iter().map(|server| worker(server, &image)));
    let mode = if servers.len() > 1 { "disagg" } else { "agg" };
    json!({
        "apiVersion": "nvidia.com/v1beta1",
        "kind": "DynamoGraphDeployment",
        "metadata": { "name": format!("{framework}-{mode}") },
        "spec": { "backendFramework": framework, "components": components },
    })
}

/// The frontend needs the secret too, because it downloads the tokenizer.
fn container(image: &str, module: &str, arguments: Vec<String>) -> Value {
    let mut container = json!({
        "name": "main",
        "image": image,
        "envFrom": [{ "secretRef": { "name": "hf-token-secret" } }],
        "command": ["python3", "-m", module],
    });
    if !arguments.is_empty() {
        container["args"] = arguments.into();
    }
    container
}

fn pod(container: Value) -> Value {
    json!({ "spec": { "containers": [container] } })
}

fn worker(server: &Server, image: &str) -> Value {
    let kind = worker_phase(server.instance.role).unwrap_or("worker");
    let mut worker = json!({ "name": kind, "type": kind, "replicas": server.replicas });
    if server.nodes() > 1 {
        worker["multinode"] = json!({ "nodeCount": server.nodes() });
    }
    let mut arguments = Vec::new();
    for flag in worker_flags(server).0 {
        arguments.push(flag.name.to_owned());
        if let Some(value) = flag.value {
            arguments.push(value.replace(YAML_1_1_LINE_BREAKS, "?"));
        }
    }
    let mut container = container(image, &worker_module(server), arguments);
    let gpus_per_node = server.instance.gpus().div_ceil(server.nodes());
    container["resources"] = json!({ "limits": { "nvidia.com/gpu": gpus_per_node.to_string() } });
    worker["podTemplate"] = pod(container);
    worker
}
