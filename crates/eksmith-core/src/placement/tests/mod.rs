//! Clusters for the tests, written as Kubernetes' own objects.

mod counts;
mod moves;
mod rules;
mod search;

use serde_json::{Value, from_value, json};

use super::{Label, NewNode, Pool, Room, check};
use crate::facts::workloads::{Pod, Workloads};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Default)]
struct World {
    workloads: Workloads,
    room: Room,
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(&format!("{{{text}}}")).unwrap()
}

/// A node with 2 cores and room for 10 pods.
fn new_node(zone: &str, labels: &[(&str, &str)]) -> NewNode {
    let known =
        labels.iter().copied().chain([(ZONE, zone)]).map(|(key, value)| (key, Label::Is(value.into())));
    NewNode {
        labels: known.chain([(HOSTNAME, Label::Unique)]).map(|(key, label)| (key.into(), label)).collect(),
        allocatable: [("cpu".into(), 2000), ("pods".into(), 10)].into(),
        ..NewNode::default()
    }
}

fn cpu(amount: &str) -> String {
    format!("containers: [{{resources: {{requests: {{cpu: '{amount}'}}}}}}]")
}

/// A term of `podAffinity` or `podAntiAffinity` about the pods of an app.
fn beside(kind: &str, app: &str, key: &str) -> String {
    let term = format!("{{labelSelector: {{matchLabels: {{app: {app}}}}}, topologyKey: {key}}}");
    format!("affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
}

impl World {
    /// Nodes like [`new_node`], each in the zone that its name starts with. Those in `leaving` go.
    fn new(staying: &[&str], leaving: &[&str]) -> Self {
        let node = |name: &&str| {
            let status =
                yaml("allocatable: {cpu: '2', pods: '10'}, conditions: [{type: Ready, status: 'True'}]");
            let metadata = json!({"name": name, "labels": {ZONE: name[..1], HOSTNAME: name}});
            from_value(json!({"metadata": metadata, "status": status})).unwrap()
        };
        let mut world = Self::default();
        world.workloads.nodes = staying.iter().chain(leaving).map(node).collect();
        world.room.leaving = leaving.iter().map(|name| name.to_string()).collect();
        world
    }

    /// A Deployment with a running pod on each of these nodes.
    fn run(mut self, app: &str, nodes: &[&str], spec: &str) -> Self {
        for node in nodes {
            let mut spec = yaml(spec);
            spec["nodeName"] = json!(node);
            let metadata = json!({
                "name": format!("{app}-{}", self.workloads.pods.len()),
                "namespace": "shop",
                "labels": {"app": app, "pod-template-hash": "5d8"},
                "ownerReferences": [{"kind": "ReplicaSet", "name": format!("{app}-5d8"), "controller": true}],
            });
            let status = yaml("phase: Running, conditions: [{type: Ready, status: 'True'}]");
            let pod = json!({"metadata": metadata, "spec": spec, "status": status});
            self.workloads.pods.push(from_value(pod).unwrap());
        }
        self
    }

    /// A pod whose volume can be mounted only where this label has this value.
    fn run_with_volume(mut self, app: &str, node: &str, key: &str, value: &str) -> Self {
        let term = format!("{{matchExpressions: [{{key: {key}, operator: In, values: [{value}]}}]}}");
        let spec = format!(
            "claimRef: {{namespace: shop, name: {app}}}, nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}"
        );
        let volume = json!({"spec": yaml(&spec), "status": {"phase": "Bound"}});
        self.workloads.volumes.push(from_value(volume).unwrap());
        self.run(app, &[node], &format!("volumes: [{{persistentVolumeClaim: {{claimName: {app}}}}}]"))
    }

    fn edit(mut self, app: &str, edit: impl Fn(&mut Pod)) -> Self {
        self.workloads.pods.iter_mut().filter(|pod| pod.workload.name == app).for_each(edit);
        self
    }

    fn arriving(mut self, most: u32, new: impl Into<Vec<NewNode>>) -> Self {
        self.room.pools.push(Pool { new: new.into(), most, ..Pool::default() });
        self
    }

    /// Only so many of all the nodes stay.
    fn shrunk_to(mut self, most: u32) -> Self {
        let live = self.workloads.nodes.iter().map(|node| node.name.clone()).collect();
        self.room.pools.push(Pool { live, most, ..Pool::default() });
        self
    }

    fn reasons(&self) -> Vec<String> {
        check(&self.workloads, &self.room).stranded.iter().map(|each| each.reason.to_string()).collect()
    }

    #[track_caller]
    fn passes(&self) {
        assert_eq!(self.reasons(), [""; 0]);
    }

    #[track_caller]
    fn is_refused(&self, words: &str) {
        let reasons = self.reasons();
        assert!(matches!(&reasons[..], [reason] if reason.contains(words)), "{reasons:?}");
    }
}
