//! The commands and the YAML that start a deployment.

use super::words;
use crate::plan::launch;
use crate::plan::search::{Deployment, Mode, Search};
use crate::text::significant;
use crate::view::{Alternative, Block};

pub fn blocks(search: Search, picked: &Deployment) -> Vec<Block> {
    let study = search.study;
    let deployment = &search.in_whole_replicas(picked);
    let servers = launch::servers(search, deployment);
    let headline = words::headline(search, deployment);
    let figures = format!(
        "{}: {} {}, {} {}, {} output tokens/s per GPU.",
        if deployment.is_measured() { "Measured" } else { "Predicted" },
        words::latency_name(study, "TTFT"),
        words::time(deployment.ttft),
        words::latency_name(study, "TPOT"),
        words::time(deployment.tpot),
        significant(deployment.tokens_per_gpu_s())
    );
    let mut blocks = vec![Block::Heading("Launch it".into())];
    if picked.mode == Mode::Ratio {
        let mut note = format!("In whole replicas, {headline} {figures}");
        if !search.is_inside_limits(deployment) {
            note += &format!(" That is outside the limits: {}.", words::breaches(search, deployment));
        }
        blocks.push(Block::Text(note));
    }
    let yaml = launch::dynamo_yaml(study.engine, &servers, &[&headline, &figures]);
    blocks.push(Block::Choice(vec![
        Alternative::new(format!("{} command", study.engine.name()), vec![Block::Command(launch::commands(&servers))]),
        Alternative::new("DynamoGraphDeployment", vec![Block::Command(yaml)]),
    ]));
    blocks.push(Block::Text(launch::caveats(&servers).join(" ")));
    blocks
}
