//! An EKS managed node group.

use serde_json::{Value, json};

use super::Common;
use crate::model::{Batch, ImageFlavour, NodeGroup, Strategy};
use crate::stack::{Input, resource};
use crate::synth::expr::Expr;
use crate::synth::tags;
use crate::synth::template::{Template, unless_empty};

pub(super) fn add(t: &mut Template, key: &str, group: &NodeGroup, common: &Common) {
    let taints = group.taints.iter().map(|taint| {
        let value = Some(&taint.value).filter(|value| !value.is_empty());
        json!({"Key": taint.key, "Value": value, "Effect": taint.effect.eks()})
    });
    let batch = match group.update.batch {
        Batch::Count(count) => json!({"MaxUnavailable": count}),
        Batch::Percent(percent) => json!({"MaxUnavailablePercentage": percent}),
    };
    let mut properties = json!({
        "ClusterName": t.cluster.target.name,
        "NodegroupName": common.name,
        "NodeRole": common.role,
        "Subnets": common.subnets,
        "LaunchTemplate": {"Id": common.template_id, "Version": common.template_version},
        "InstanceTypes": unless_empty(Vec::from_iter(group.instance_types.iter().map(|kind| kind.name.clone()))),
        "CapacityType": if group.spot.is_some() { "SPOT" } else { "ON_DEMAND" },
        "ScalingConfig": {"MinSize": group.size.min, "DesiredSize": common.desired_size, "MaxSize": group.size.max},
        "Labels": unless_empty(group.labels.clone()),
        "Taints": unless_empty(Vec::<Value>::from_iter(taints)),
        "UpdateConfig": (group.update.strategy == Strategy::Rolling).then_some(batch),
        "NodeRepairConfig": {"Enabled": group.node_repair},
        "Tags": tags::group_tags(t.cluster, key, group),
    });
    // EKS refuses all three beside an image of the user's.
    if !group.has_own_image() {
        let ami_type = group.image_flavour().and_then(ImageFlavour::ami_type).map_or_else(
            || {
                t.parameter(
                    "AmiType",
                    Input::Unknown("the EKS AMI type that fits the group's instance types"),
                )
            },
            Expr::from,
        );
        let version = group.version.or(t.cluster.version);
        properties["AmiType"] = json!(ami_type);
        properties["Version"] = json!(t.parameter_or("Version", Input::Version, version));
        properties["ReleaseVersion"] =
            json!(t.optional_parameter("ReleaseVersion", "HasRelease", Input::ReleaseVersion, ""));
    }
    t.resource(resource::GROUP, "EKS::Nodegroup", properties);
}
