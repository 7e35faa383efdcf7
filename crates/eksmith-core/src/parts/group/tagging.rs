//! Which tags go on a group, its instances and their volumes.

use crate::cfn::{Kind, Part, names, tags};
use crate::model::{Cluster, GroupKind, NodeGroup, Pairs, Target};

pub const NODE_TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template";

/// The user's tags for a group: its own over the cluster's.
pub fn written(cluster: &Cluster, group: &NodeGroup) -> Pairs {
    cluster.tags.clone().into_iter().chain(group.tags.clone()).collect()
}

/// The tags of a managed group's EKS node group.
pub fn group_tags(cluster: &Cluster, key: &str, group: &NodeGroup) -> Pairs {
    let mut tags = written(cluster, group);
    tags.extend(tags::ownership(&cluster.target, &Part::named(Kind::Group, key)));
    tags
}

/// The tags of a group's volumes and network interfaces. A node group's own tags reach nothing else. EKS API
/// Reference, "CreateNodegroup".
pub fn attachment_tags(cluster: &Cluster, key: &str, group: &NodeGroup) -> Pairs {
    let mut tags = group_tags(cluster, key, group);
    tags.entry("Name".into()).or_insert_with(|| names::group_label(&cluster.target, key, group));
    tags
}

pub fn instance_tags(cluster: &Cluster, key: &str, group: &NodeGroup) -> Pairs {
    let mut tags = attachment_tags(cluster, key, group);
    // A node keeps the pod network that it started with, so a new one has to change the launch template.
    let modes =
        [(cluster.network.custom_networking, "subnets"), (cluster.network.prefix_delegation, "prefixes")];
    let modes: Vec<&str> = modes.into_iter().filter(|(on, _)| *on).map(|(_, mode)| mode).collect();
    if !modes.is_empty() {
        tags.insert("eksmith:pod-network".into(), modes.join("+"));
    }
    if group.kind == GroupKind::SelfManaged {
        // EKS User Guide, "Maintain nodes yourself with self-managed nodes".
        tags.insert(names::cluster_tag(&cluster.target), "owned".into());
        tags.insert(names::drain_tag(&cluster.target), "true".into());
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

/// The tags by which the Cluster Autoscaler finds a group, and those that tell it what a node would look
/// like, without which it never grows an empty group. See kubernetes/autoscaler,
/// cluster-autoscaler/cloudprovider/aws/README.md.
fn autoscaler_tags(target: &Target, group: &NodeGroup) -> Pairs {
    let mut tags = Pairs::from([
        ("k8s.io/cluster-autoscaler/enabled".into(), "true".into()),
        (format!("k8s.io/cluster-autoscaler/{}", target.name), "owned".into()),
        (names::autoscale_tag(target), "true".into()),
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
        // Every Windows pod asks for an address. A node has those of its one interface but its own. EKS User
        // Guide, "Deploy Windows nodes on EKS clusters".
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
