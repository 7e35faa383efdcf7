//! What synth makes of specs.

mod account;
mod checks;
mod effects;
mod on_change;
mod rules;
mod snapshots;

use eksmith_core::cfn::Stack;
use eksmith_core::model::Cluster;
use eksmith_core::{spec, synth};
use serde_json::Value;

/// Specs that together use every feature.
const SPECS: [(&str, &str); 5] = [
    ("new-network", include_str!("specs/new-network.yaml")),
    ("existing-network", include_str!("specs/existing-network.yaml")),
    ("attached", include_str!("specs/attached.yaml")),
    ("ipv6-karpenter", include_str!("specs/ipv6-karpenter.yaml")),
    ("serverless", include_str!("specs/serverless.yaml")),
];
const HEADER: &str = "name: demo\nregion: eu-west-1\nversion: '1.36'\n";

fn parse(text: &str) -> Cluster {
    spec::parse(text).unwrap_or_else(|findings| panic!("refused: {findings:#?}\n{text}"))
}

/// A cluster with these settings.
fn demo(settings: &str) -> Cluster {
    parse(&format!("{HEADER}{settings}"))
}

fn stack(cluster: &Cluster, part: &str) -> Stack {
    let found = synth::stacks(cluster).into_iter().find(|stack| stack.part.to_string() == part);
    found.unwrap_or_else(|| panic!("no stack {part}"))
}

/// The properties of one resource.
fn properties(cluster: &Cluster, part: &str, id: &str) -> Value {
    let found = stack(cluster, part).template["Resources"][id]["Properties"].clone();
    assert!(found.is_object(), "{part} has no {id}");
    found
}
