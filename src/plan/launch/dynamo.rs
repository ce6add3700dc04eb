//! The Kubernetes resource that NVIDIA Dynamo deploys.

use serde_json::{Value, json};

use super::flags::{worker_flags, worker_module, worker_phase};
use super::server::Server;
use crate::knowledge::engines::Engine;
use crate::plan::engine;
use crate::plan::search::Role;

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
    let mut services = json!({
        "Frontend": {
            "componentType": "frontend",
            "replicas": 1,
            "extraPodSpec": { "mainContainer": { "image": image } },
        },
    });
    for server in servers {
        let name = match server.instance.role {
            Role::Both => "Worker",
            Role::Prefill => "PrefillWorker",
            Role::Decode => "DecodeWorker",
        };
        services[name] = worker(server, &image);
    }
    let mode = if servers.len() > 1 { "disagg" } else { "agg" };
    json!({
        "apiVersion": "nvidia.com/v1alpha1",
        "kind": "DynamoGraphDeployment",
        "metadata": { "name": format!("{framework}-{mode}") },
        "spec": { "backendFramework": framework, "services": services },
    })
}

fn worker(server: &Server, image: &str) -> Value {
    let mut worker = json!({ "componentType": "worker" });
    if let Some(phase) = worker_phase(server.instance.role) {
        worker["subComponentType"] = phase.into();
    }
    worker["envFromSecret"] = "hf-token-secret".into();
    worker["replicas"] = server.replicas.into();
    if server.nodes() > 1 {
        worker["multinode"] = json!({ "nodeCount": server.nodes() });
    }
    let gpus_per_node = server.instance.gpus().div_ceil(server.nodes());
    worker["resources"] = json!({ "limits": { "gpu": gpus_per_node.to_string() } });
    let mut arguments = Vec::new();
    for flag in worker_flags(server).0 {
        arguments.push(flag.name.to_owned());
        if let Some(value) = flag.value {
            arguments.push(value.replace(YAML_1_1_LINE_BREAKS, "?"));
        }
    }
    let command = ["python3", "-m", &worker_module(server)];
    worker["extraPodSpec"] = json!({ "mainContainer": { "image": image, "command": command, "args": arguments } });
    worker
}
