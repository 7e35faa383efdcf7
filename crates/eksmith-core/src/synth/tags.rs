//! Which tags go where.

use serde_json::{Value, json};

use crate::model::{Autoscaler, Cluster, GroupKind, NodeGroup, Pairs, Target};
use crate::names;
use crate::stack::{Kind, Part};

pub(super) const NODE_TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template";

/// Tags as most resources take them; null if there are none.
pub(super) fn list(tags: &Pairs) -> Value {
    if tags.is_empty() {
        return Value::Null;
    }
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

pub(super) fn ownership(target: &Target, part: &Part) -> Pairs {
    Pairs::from([(names::OWNER_TAG.into(), names::owner(target)), (names::PART_TAG.into(), part.to_string())])
}

/// What the console shows a piece of the cluster as.
pub(super) fn name(target: &Target, piece: &str) -> Pairs {
    Pairs::from([("Name".into(), format!("{}-{piece}", target.name))])
}

/// The key by which this owner's autoscaler finds its groups. EKS's own tags are on every managed group.
pub(super) fn autoscale_key(target: &Target) -> String {
    format!("eksmith.io/autoscale/{}", names::owner_id(target))
}

/// The key by which this owner's termination handler knows its instances. Every self-managed instance has it,
/// so that a change of drainer replaces no node.
pub(super) fn drain_key(target: &Target) -> String {
    format!("eksmith.io/drain/{}", names::owner_id(target))
}

/// The tag by which Karpenter finds subnets and security groups, if the spec has Karpenter.
pub(super) fn karpenter_discovery(cluster: &Cluster) -> Option<(String, String)> {
    (cluster.autoscaler == Autoscaler::Karpenter)
        .then(|| ("karpenter.sh/discovery".into(), cluster.target.name.clone()))
}

/// The user's tags for a group: its own over the cluster's.
pub(super) fn written(cluster: &Cluster, group: &NodeGroup) -> Pairs {
    cluster.tags.clone().into_iter().chain(group.tags.clone()).collect()
}

/// The tags of a managed group's EKS node group.
pub fn group_tags(cluster: &Cluster, key: &str, group: &NodeGroup) -> Pairs {
    let mut tags = written(cluster, group);
    tags.extend(ownership(&cluster.target, &super::part(Kind::Group, key)));
    tags
}

/// The tags of a group's volumes and network interfaces.
pub(super) fn attachment_tags(cluster: &Cluster, key: &str, group: &NodeGroup) -> Pairs {
    let mut tags = group_tags(cluster, key, group);
    tags.entry("Name".into()).or_insert_with(|| names::group_label(&cluster.target, key, group));
    tags
}

pub(super) fn instance_tags(cluster: &Cluster, key: &str, group: &NodeGroup) -> Pairs {
    let mut tags = attachment_tags(cluster, key, group);
    // A node keeps the pod network that it started with, so a new one has to change the launch template.
    let modes =
        [(cluster.network.custom_networking, "subnets"), (cluster.network.prefix_delegation, "prefixes")];
    let modes: Vec<&str> = modes.into_iter().filter(|(on, _)| *on).map(|(_, mode)| mode).collect();
    if !modes.is_empty() {
        tags.insert("eksmith:pod-network".into(), modes.join("+"));
    }
    if group.kind == GroupKind::SelfManaged {
        tags.insert(names::cluster_tag(&cluster.target), "owned".into());
        tags.insert(drain_key(&cluster.target), "true".into());
    }
    tags
}

/// All the tags that a group's Auto Scaling group must carry, beside those that AWS gives it.
pub fn asg_tags(cluster: &Cluster, key: &str, group: &NodeGroup) -> Pairs {
    let mut tags = match group.kind {
        GroupKind::Managed => written(cluster, group),
        // The user's launch template has none of ours, so instances get them from the group.
        GroupKind::SelfManaged if group.launch_template.is_some() => instance_tags(cluster, key, group),
        GroupKind::SelfManaged => group_tags(cluster, key, group),
    };
    if group.autoscale {
        tags.extend(autoscaler_tags(&cluster.target, group));
    }
    tags.extend(group.asg_tags.clone());
    // A managed group with nothing to tag is spared the call.
    if !tags.is_empty() {
        tags.insert(names::OWNER_TAG.into(), names::owner(&cluster.target));
    }
    tags
}

/// Discovery, and what a node would look like, without which an empty group is never grown.
fn autoscaler_tags(target: &Target, group: &NodeGroup) -> Pairs {
    let mut tags = Pairs::from([
        ("k8s.io/cluster-autoscaler/enabled".into(), "true".into()),
        (format!("k8s.io/cluster-autoscaler/{}", target.name), "owned".into()),
        (autoscale_key(target), "true".into()),
    ]);
    let mut hint = |key: String, value: String| {
        tags.entry(format!("{NODE_TEMPLATE}/{key}")).or_insert(value);
    };
    for (key, value) in &group.labels {
        hint(format!("label/{key}"), value.clone());
    }
    for taint in &group.taints {
        // The autoscaler ignores a taint without the colon, even one that has no value.
        hint(format!("taint/{}", taint.key), format!("{}:{}", taint.value, taint.effect.kubernetes()));
    }
    if group.launch_template.is_none() {
        hint("resources/ephemeral-storage".into(), format!("{}Gi", group.volume.size_gib));
    }
    if group.os.is_windows() {
        hint("label/kubernetes.io/os".into(), "windows".into());
        // Every Windows pod asks for an address. A node has those of its one interface but its own.
        let hardware = group.instance_types.iter().filter_map(|kind| kind.hardware);
        if let Some(addresses) = hardware.map(|hardware| hardware.addresses_per_interface).min() {
            hint(
                "resources/vpc.amazonaws.com/PrivateIPv4Address".into(),
                addresses.saturating_sub(1).to_string(),
            );
        }
    }
    tags
}
