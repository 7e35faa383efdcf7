//! Nodes, found by the id of their EC2 instance.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::Request;
use crate::pods::Pod;
use crate::resource::{Condition, Object, is_ready};
use crate::watch::Watch;
use crate::{Error, Kube};

pub(crate) const NODES: &str = "/api/v1/nodes";

/// A node as the cluster reports it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct NodeInfo {
    /// The Node's name.
    pub name: String,
    /// Absent on Fargate and hybrid nodes.
    pub instance_id: Option<String>,
    /// Whether its Ready condition is true.
    pub ready: bool,
    /// Whether it is closed to new pods.
    pub cordoned: bool,
    /// Such as `v1.34.1-eks-113cf36`.
    pub kubelet_version: String,
    /// All its labels, whoever set them.
    pub labels: BTreeMap<String, String>,
    /// The most pods that its kubelet will run.
    pub pod_capacity: u32,
}

/// A node as the API sends it.
pub(crate) type NodeObject = Object<NodeSpec, NodeStatus>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeSpec {
    #[serde(rename = "providerID")]
    provider_id: String,
    pub unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
struct Taint {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeStatus {
    conditions: Vec<Condition>,
    capacity: BTreeMap<String, String>,
    node_info: Software,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Software {
    kubelet_version: String,
}

impl NodeObject {
    /// The end of `aws:///eu-west-1a/i-0abc`.
    pub fn instance_id(&self) -> Option<&str> {
        self.spec.provider_id.strip_prefix("aws://")?.rsplit('/').next().filter(|id| id.starts_with("i-"))
    }

    pub fn is_among(&self, instance_ids: &BTreeSet<&str>) -> bool {
        self.instance_id().is_some_and(|own| instance_ids.contains(own))
    }

    pub fn is_ready(&self) -> bool {
        is_ready(&self.status.conditions)
    }

    /// Whether it has a taint that its kubelet or an agent, such as a storage driver, lifts once it has started.
    pub fn is_starting(&self) -> bool {
        let is_lifted_soon =
            |Taint { key }: &Taint| key.ends_with("not-ready") || key.ends_with("uninitialized");
        !self.spec.unschedulable && self.spec.taints.iter().any(is_lifted_soon)
    }
}

impl From<NodeObject> for NodeInfo {
    fn from(node: NodeObject) -> Self {
        // Quantities are written in their shortest form, so 1000 pods are "1k".
        let pod_capacity = node.status.capacity.get("pods").and_then(|n| n.replace('k', "000").parse().ok());
        Self {
            instance_id: node.instance_id().map(Into::into),
            ready: node.is_ready(),
            cordoned: node.spec.unschedulable,
            name: node.metadata.name,
            labels: node.metadata.labels,
            kubelet_version: node.status.node_info.kubelet_version,
            pod_capacity: pod_capacity.unwrap_or_default(),
        }
    }
}

impl Kube {
    /// Every node, in order of name.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>, Error> {
        Ok(self.list::<NodeObject>(Request::get(NODES)).await?.items.into_iter().map(Into::into).collect())
    }

    /// Waits until `at_least` of these instances are Ready nodes.
    pub async fn await_ready(
        &self,
        instance_ids: &[String],
        at_least: usize,
        timeout: Duration,
    ) -> Result<(), Error> {
        let not_ready = |nodes: &Watch<NodeObject>| -> Vec<String> {
            let ready: BTreeSet<_> =
                nodes.iter().filter(|node| node.is_ready()).filter_map(NodeObject::instance_id).collect();
            instance_ids.iter().filter(|id| !ready.contains(id.as_str())).cloned().collect()
        };
        let mut nodes = Watch::open(self, [NODES.into()]).await?;
        if nodes.until(timeout, |nodes| instance_ids.len() - not_ready(nodes).len() >= at_least).await? {
            return Ok(());
        }
        let missing = not_ready(&nodes);
        Err(Error::NotReady {
            ready: instance_ids.len() - missing.len(),
            wanted: at_least,
            waited: timeout,
            missing,
        })
    }

    /// Keeps new pods off these instances, and returns the names of the nodes that it changed.
    pub async fn cordon(&self, instance_ids: &[String]) -> Result<Vec<String>, Error> {
        self.set_instances_cordoned(instance_ids, true).await
    }

    /// Lets pods onto these instances again, and returns the names of the nodes that it changed.
    pub async fn uncordon(&self, instance_ids: &[String]) -> Result<Vec<String>, Error> {
        self.set_instances_cordoned(instance_ids, false).await
    }

    async fn set_instances_cordoned(
        &self,
        instance_ids: &[String],
        cordoned: bool,
    ) -> Result<Vec<String>, Error> {
        let patch = |node: &NodeObject| (node.spec.unschedulable != cordoned).then(|| cordon(cordoned));
        self.patch_instances(instance_ids, patch).await
    }

    /// The instances that these pods run on.
    pub(crate) async fn instances_under(&self, pods: Vec<&Pod>) -> Result<BTreeSet<String>, Error> {
        if pods.is_empty() {
            return Ok(BTreeSet::new());
        }
        let names: BTreeSet<_> = pods.iter().map(|pod| &pod.spec.node_name).collect();
        let nodes = self.nodes().await?.into_iter();
        Ok(nodes.filter(|node| names.contains(&node.name)).filter_map(|node| node.instance_id).collect())
    }
}

/// The patch that kubectl sends.
pub(crate) fn cordon(cordoned: bool) -> Value {
    json!({"spec": {"unschedulable": cordoned}})
}
