//! An EKS managed node group.

use serde_json::{Value, json};

use super::common::Common;
use super::tagging;
use crate::cfn::{Expr, Input, Template, properties, resource, unless_empty};
use crate::model::{Batch, ImageFlavour, NodeGroup};

pub fn add(t: &mut Template, key: &str, group: &NodeGroup, common: &Common) {
    let taints = group.taints.iter().map(|taint| {
        let value = Some(&taint.value).filter(|value| !value.is_empty());
        json!({"Key": taint.key, "Value": value, "Effect": taint.effect.eks()})
    });
    let batch = match group.update.batch {
        Batch::Count(count) => json!({"MaxUnavailable": count}),
        Batch::Percent(percent) => json!({"MaxUnavailablePercentage": percent}),
    };
    let types = Vec::from_iter(group.instance_types.iter().map(|kind| &kind.name));
    // EKS refuses all three beside an image of the user's (EKS API Reference, CreateNodegroup).
    let eks_image = !group.has_own_image();
    let ami_type = eks_image.then(|| ami_type(t, group));
    let version = group.version.or(t.cluster.version);
    let version = eks_image.then(|| t.parameter_or("Version", Input::Version, version));
    let release =
        eks_image.then(|| t.optional_parameter("ReleaseVersion", "HasRelease", Input::ReleaseVersion, ""));
    let properties = properties! {
        "ClusterName": t.cluster.target.name => NewGeneration,
        "NodegroupName": common.name => NewGeneration,
        "NodeRole": common.role => NewGeneration,
        "Subnets": common.subnets => NewGeneration,
        "LaunchTemplate" {
            // Only the version can change (EKS API Reference, LaunchTemplateSpecification).
            "Id": common.template_id => NewGeneration,
            "Version": common.template_version => Roll,
        },
        "AmiType": ami_type => NewGeneration,
        "Version": version => UpgradeNodes,
        "ReleaseVersion": release => UpgradeNodes,
        "InstanceTypes": unless_empty(types) => NewGeneration,
        "CapacityType": if group.spot.is_some() { "SPOT" } else { "ON_DEMAND" } => NewGeneration,
        "ScalingConfig" {
            "MinSize": group.size.min => MinSize,
            "DesiredSize": common.desired_size => InPlace,
            "MaxSize": group.size.max => MaxSize,
        },
        "Labels": unless_empty(group.labels.clone()) => InPlace,
        "Taints": unless_empty(Vec::<Value>::from_iter(taints)) => InPlaceUnlessEvicting,
        "UpdateConfig": group.update.strategy.may_use_eks().then_some(batch) => InPlace,
        "NodeRepairConfig" { "Enabled": group.node_repair => InPlace },
        "Tags": tagging::group_tags(t.cluster, key, group) => InPlace,
    };
    t.resource(resource::GROUP, "EKS::Nodegroup", properties);
}

fn ami_type(t: &mut Template, group: &NodeGroup) -> Expr {
    let unknown = Input::Unknown("the EKS AMI type that fits the group's instance types");
    let known = group.image_flavour().and_then(ImageFlavour::ami_type);
    known.map_or_else(|| t.parameter("AmiType", unknown), Expr::from)
}
