//! The shell commands that start a deployment.

use super::flags::{Flags, SglangRelease, TRTLLM_SERVE, trtllm_options, worker_flags, worker_module};
use super::server::Server;
use crate::knowledge::engines::Engine;
use crate::plan::search::Role;
use crate::text::{counted, shell_word};

/// Disaggregated servers need Dynamo's router in front, so they are started as its workers.
pub fn commands(servers: &[Server]) -> String {
    let mut commands = Vec::new();
    if servers.len() > 1 {
        commands.push("# The router\npython3 -m dynamo.frontend".to_owned());
    }
    for server in servers {
        let amount = format!("{} of these, on {} each", server.replicas, counted(server.instance.gpus().into(), "GPU"));
        commands.push(match server.instance.role {
            Role::Both => format!("# Run {amount}\n{}", standalone_command(server)),
            Role::Prefill => format!("# Prefill: run {amount}\n{}", worker_command(server)),
            Role::Decode => format!("# Decode: run {amount}\n{}", worker_command(server)),
        });
    }
    commands.join("\n\n")
}

fn standalone_command(server: &Server) -> String {
    let path = shell_word(&server.model_path());
    let mut flags = Flags::default();
    let program = match server.engine() {
        Engine::Vllm => {
            flags.add_vllm(server);
            format!("vllm serve {path}")
        }
        Engine::Sglang => {
            flags.add_sglang(server, SglangRelease::Current);
            format!("sglang serve --model-path {path}")
        }
        Engine::Trtllm => {
            flags.add_trtllm(server, &TRTLLM_SERVE);
            flags.set("--extra_llm_api_options", "engine.yaml");
            format!("echo {} > engine.yaml\ntrtllm-serve {path}", shell_word(&trtllm_options(server)))
        }
    };
    with_flags(program, &flags)
}

fn worker_command(server: &Server) -> String {
    with_flags(format!("python3 -m {}", worker_module(server)), &worker_flags(server))
}

fn with_flags(program: String, flags: &Flags) -> String {
    let mut lines = vec![program];
    for flag in &flags.0 {
        lines.push(match &flag.value {
            Some(value) => format!("{} {}", flag.name, shell_word(value)),
            None => flag.name.into(),
        });
    }
    lines.join(" \\\n  ")
}
