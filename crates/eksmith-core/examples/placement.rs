//! Times the placement check on a made-up cluster, and prints the figures as a JSON map.
//!
//! `cargo run --release -p eksmith-core --example placement -- NODES PODS REPLICAS`
//!
//! Half of the nodes are replaced, and a quarter shrink. Every workload has `REPLICAS` pods, its own requests
//! and a budget. A third each have anti-affinity, a spread, or zonal volumes. One selects a label that is lost.

use std::error::Error;
use std::time::Instant;

use eksmith_core::facts::workloads::Workloads;
use eksmith_core::placement::{self, Label, NewNode, Pool, Room};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONES: [&str; 3] = ["eu-west-1a", "eu-west-1b", "eu-west-1c"];

fn main() -> Result<(), Box<dyn Error>> {
    let numbers = std::env::args().skip(1).map(|text| text.parse()).collect::<Result<Vec<usize>, _>>()?;
    let [nodes @ (4..), pods, replicas @ (1..)] = numbers[..] else {
        return Err("usage: placement NODES PODS REPLICAS".into());
    };
    let mut reading = 0.0;
    let workloads = Workloads {
        nodes: read((0..nodes).map(node), &mut reading)?,
        pods: read((0..pods).map(|number| pod(number, number / replicas, number % nodes)), &mut reading)?,
        volumes: read((0..pods).map(|number| volume(number, number % nodes)), &mut reading)?,
        budgets: read((0..pods / replicas).map(budget), &mut reading)?,
        ..Workloads::default()
    };
    let names = |numbers: std::ops::Range<usize>| numbers.map(|number| format!("node-{number}")).collect();
    let successors = Pool { new: ZONES.map(new_node).into(), most: nodes as u32 / 2, ..Pool::default() };
    let shrunk = Pool { live: names(nodes / 2..nodes * 3 / 4), most: nodes as u32 / 5, ..Pool::default() };
    let room = Room { leaving: names(0..nodes / 2), pools: vec![successors, shrunk], ..Room::default() };

    let began = Instant::now();
    let outcome = placement::check(&workloads, &room);
    let checking = began.elapsed().as_secs_f64();
    let refused = Vec::from_iter(outcome.stranded.iter().map(|each| each.reason.to_string()));
    println!(
        "{}",
        json!({"reading": reading, "checking": checking, "moves": outcome.moves.len(), "refused": refused})
    );
    Ok(())
}

/// Parses each object from its text, and adds the time that this alone takes to `seconds`.
fn read<T: DeserializeOwned>(
    objects: impl Iterator<Item = Value>,
    seconds: &mut f64,
) -> serde_json::Result<Vec<T>> {
    let parse = |object: Value| {
        let (text, began) = (object.to_string(), Instant::now());
        let parsed = serde_json::from_str(&text);
        *seconds += began.elapsed().as_secs_f64();
        parsed
    };
    objects.map(parse).collect()
}

fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let age = if number == 0 { "old" } else { "new" };
    json!({
        "metadata": {"name": name, "labels": {HOSTNAME: name, ZONE: ZONES[number % 3], "tier": "apps", "age": age}},
        "status": {
            "allocatable": {"cpu": "15890m", "memory": "60Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

fn new_node(zone: &str) -> NewNode {
    let labels =
        [(HOSTNAME, Label::Unique), (ZONE, Label::Is(zone.into())), ("tier", Label::Is("apps".into()))];
    NewNode {
        labels: labels.map(|(key, label)| (key.to_owned(), label)).into(),
        allocatable: [("cpu".into(), 15_890), ("memory".into(), 60 << 30), ("pods".into(), 110)].into(),
        ..NewNode::default()
    }
}

fn selector(app: usize) -> Value {
    json!({"matchLabels": {"app": format!("app-{app}")}})
}

fn pod(number: usize, app: usize, node: usize) -> Value {
    let requests =
        json!({"cpu": format!("{}m", 100 + app % 400), "memory": format!("{}Mi", 200 + app % 1000)});
    let mut spec = json!({
        "nodeName": format!("node-{node}"),
        "nodeSelector": if app == 0 { json!({"age": "old"}) } else { json!({"tier": "apps"}) },
        "tolerations": [{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}],
        "containers": [{"name": "app", "resources": {"requests": requests}}],
    });
    match app % 3 {
        0 => {
            let terms = json!([{"labelSelector": selector(app), "topologyKey": HOSTNAME}]);
            spec["affinity"] =
                json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        }
        1 => {
            spec["topologySpreadConstraints"] =
                json!([{"labelSelector": selector(app), "topologyKey": ZONE, "maxSkew": 1}])
        }
        _ => spec["volumes"] = json!([{"persistentVolumeClaim": {"claimName": format!("data-{number}")}}]),
    }
    // The workload whose label is lost runs wholly on the one node that has it.
    if app == 0 {
        spec["nodeName"] = json!("node-0");
    }
    json!({
        "metadata": {
            "namespace": "apps",
            "name": format!("pod-{number}"),
            "labels": {"app": format!("app-{app}"), "team": "shop", "pod-name": format!("pod-{number}")},
            "ownerReferences": [{"kind": "StatefulSet", "name": format!("app-{app}"), "controller": true}],
            // A real pod is mostly fields that the check skips.
            "managedFields": vec![json!({"manager": "kubelet", "fieldsV1": {"f:status": {"f:phase": {}}}}); 80],
        },
        "spec": spec,
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn volume(number: usize, node: usize) -> Value {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [ZONES[node % 3]]}]});
    let claim = json!({"namespace": "apps", "name": format!("data-{number}")});
    json!({
        "spec": {"claimRef": claim, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
        "status": {"phase": "Bound"},
    })
}

fn budget(app: usize) -> Value {
    json!({"metadata": {"namespace": "apps", "name": format!("app-{app}")}, "spec": {"selector": selector(app)}})
}
