//! What eksmith puts on a node that is to leave, and takes off again if it stays after all.
//!
//! Each mark is written in one patch with an annotation that says it is ours. So a cordon or a label that
//! someone else has set is never taken off.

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
/// The workloads whose pods are being evicted from the node, for a later run to wait for.
pub(crate) const MOVING: &str = "eksmith.io/moving";

pub(crate) fn our_cordon() -> Value {
    json!({"metadata": {"annotations": {OUR_CORDON: "true"}}, "spec": {"unschedulable": true}})
}

/// The patch that takes our marks off, if the node has any.
fn without_marks(node: &NodeObject) -> Option<Value> {
    let has = |key: &str| node.metadata.annotations.contains_key(key);
    let mut patch =
        json!({"metadata": {"annotations": {OUR_CORDON: null, OUR_EXCLUSION: null, MOVING: null}}});
    if has(OUR_CORDON) {
        patch["spec"] = json!({"unschedulable": false});
    }
    if has(OUR_EXCLUSION) {
        patch["metadata"]["labels"] = json!({EXCLUDED: null});
    }
    [OUR_CORDON, OUR_EXCLUSION, MOVING].into_iter().any(has).then_some(patch)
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
        let included = nodes.iter().filter(|node| !node.metadata.labels.contains_key(EXCLUDED));
        self.patch_nodes(included.map(|node| (node.metadata.name.clone(), patch.clone())).collect()).await?;
        Ok(!nodes.is_empty())
    }

    /// Takes eksmith's own cordons and labels off these instances, and no one else's.
    pub async fn unmark(&self, instance_ids: &[String]) -> Result<(), Error> {
        self.patch_instances(instance_ids, without_marks).await.map(drop)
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
        let nodes = self.nodes_of(instance_ids).await?;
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
