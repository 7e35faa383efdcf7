//! What eksmith puts on a node that is to leave, and takes off again if it stays after all.
//!
//! Each mark is written in one patch with an annotation that says it is ours. So a cordon or a label that
//! someone else has set is never taken off.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::client::{Request, concurrently};
use crate::error::found;
use crate::nodes::{NODES, NodeObject};
use crate::{Error, Kube};

/// Load balancer controllers take a node with this label out of their targets. EKS sets it too before it ends a
/// node. EKS User Guide, managed-node-update-behavior.html.
const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const OUR_CORDON: &str = "eksmith.io/cordoned";
const OUR_EXCLUSION: &str = "eksmith.io/excluded-from-load-balancers";
/// The labels that have been taken off the node, with their values.
const HIDDEN: &str = "eksmith.io/hidden-labels";

fn hidden_labels(node: &NodeObject) -> BTreeMap<String, String> {
    node.metadata
        .annotations
        .get(HIDDEN)
        .and_then(|labels| serde_json::from_str(labels).ok())
        .unwrap_or_default()
}

pub(crate) fn our_cordon() -> Value {
    json!({"metadata": {"annotations": {OUR_CORDON: "true"}}, "spec": {"unschedulable": true}})
}

/// The patch that takes our marks off, if the node has any.
fn without_marks(node: &NodeObject) -> Option<Value> {
    let has = |key: &str| node.metadata.annotations.contains_key(key);
    let annotations = json!({OUR_CORDON: null, OUR_EXCLUSION: null, HIDDEN: null});
    let mut patch = json!({"metadata": {"annotations": annotations, "labels": hidden_labels(node)}});
    if has(OUR_CORDON) {
        patch["spec"] = json!({"unschedulable": false});
    }
    if has(OUR_EXCLUSION) {
        patch["metadata"]["labels"][EXCLUDED] = Value::Null;
    }
    [OUR_CORDON, OUR_EXCLUSION, HIDDEN].into_iter().any(has).then_some(patch)
}

impl Kube {
    /// Cordons those of these instances that are open to pods, in a way that [`Kube::unmark`] takes back.
    pub async fn mark_as_leaving(&self, instance_ids: &[String]) -> Result<(), Error> {
        self.patch_instances(instance_ids, |node| (!node.spec.unschedulable).then(our_cordon)).await.map(drop)
    }

    /// Declares the cordons that these instances have to be eksmith's own.
    pub async fn adopt_cordons(&self, instance_ids: &[String]) -> Result<(), Error> {
        self.patch_instances(instance_ids, |node| node.spec.unschedulable.then(our_cordon)).await.map(drop)
    }

    /// Asks load balancers to stop sending to these instances, in a way that [`Kube::unmark`] takes back.
    /// It does so only if one may have nodes as its targets, and then says that they need time to let go.
    pub async fn leave_load_balancers(&self, instance_ids: &[String]) -> Result<bool, Error> {
        if !self.may_have_instance_targets().await? {
            return Ok(false);
        }
        let patch =
            json!({"metadata": {"annotations": {OUR_EXCLUSION: "true"}, "labels": {EXCLUDED: "true"}}});
        let nodes = self.nodes_of(instance_ids).await?;
        let is_included = |node: &NodeObject| !node.metadata.labels.contains_key(EXCLUDED);
        self.patch_each(&nodes, |node| is_included(node).then(|| patch.clone())).await?;
        Ok(!nodes.is_empty())
    }

    /// Takes eksmith's own cordons and labels off these instances, and no one else's.
    pub async fn unmark(&self, instance_ids: &[String]) -> Result<(), Error> {
        let nodes = self.nodes_of(instance_ids).await?;
        self.patch_each(&nodes, without_marks).await?;
        self.drop_notes(&nodes).await
    }

    /// Takes these labels off the nodes, in a way that [`Kube::unmark`] takes back.
    pub(crate) async fn hide_labels(
        &self,
        nodes: &[NodeObject],
        labels: &BTreeSet<String>,
    ) -> Result<(), Error> {
        let patch = |node: &NodeObject| {
            let mut going = node.metadata.labels.clone();
            going.retain(|key, _| labels.contains(key));
            let removals: BTreeMap<_, _> = going.keys().map(|key| (key.clone(), Value::Null)).collect();
            going.extend(hidden_labels(node));
            let patch =
                json!({"metadata": {"annotations": {HIDDEN: json!(going).to_string()}, "labels": removals}});
            (!removals.is_empty()).then_some(patch)
        };
        self.patch_each(nodes, patch).await.map(drop)
    }

    pub(crate) async fn nodes_of(&self, instance_ids: &[String]) -> Result<Vec<NodeObject>, Error> {
        if instance_ids.is_empty() {
            return Ok(vec![]);
        }
        let mut nodes = self.list::<NodeObject>(Request::get(NODES)).await?.items;
        let instance_ids = instance_ids.iter().map(String::as_str).collect();
        nodes.retain(|node| node.is_among(&instance_ids));
        Ok(nodes)
    }

    /// Patches the nodes that `patch` has something for, and returns their names.
    pub(crate) async fn patch_instances(
        &self,
        instance_ids: &[String],
        patch: impl Fn(&NodeObject) -> Option<Value>,
    ) -> Result<Vec<String>, Error> {
        self.patch_each(&self.nodes_of(instance_ids).await?, patch).await
    }

    async fn patch_each(
        &self,
        nodes: &[NodeObject],
        patch: impl Fn(&NodeObject) -> Option<Value>,
    ) -> Result<Vec<String>, Error> {
        let patches = nodes.iter().filter_map(|node| Some((node.metadata.name.clone(), patch(node)?)));
        self.patch_nodes(patches.collect()).await
    }

    /// Sends each patch to the node of that name, unless it has gone, and returns the names.
    pub(crate) async fn patch_nodes(&self, patches: Vec<(String, Value)>) -> Result<Vec<String>, Error> {
        let send = |(name, patch): (String, Value)| async move {
            found(self.send(Request::merge(format!("{NODES}/{name}"), &patch)).await).map(|_| name)
        };
        concurrently(patches.into_iter().map(send)).await
    }
}
