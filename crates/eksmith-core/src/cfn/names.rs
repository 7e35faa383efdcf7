//! Names and tags derived from the user's. Releases store them, so they must never change.

use super::{Kind, Part};
use crate::model::{NodeGroup, Target};

pub use super::hash::{derived, digest};

/// On every stack, and through it on its resources: whose it is. See [`owner`].
pub const OWNER_TAG: &str = "eksmith:owner";
/// On every stack: which [`Part`] it holds.
pub const PART_TAG: &str = "eksmith:part";
/// On an Auto Scaling group while eksmith may have marked its nodes: the processes that it has suspended.
pub const PAUSED_TAG: &str = "eksmith:paused";
/// On an Auto Scaling group while it is rolled: the size to return to, and how many nodes it has added.
pub const ROLLING_TAG: &str = "eksmith:rolling";
/// On Kubernetes objects: [`owner_id`].
pub const OWNER_LABEL: &str = "eksmith.io/owner";
/// On Kubernetes objects: the digest of the object as it was applied.
pub const DIGEST_ANNOTATION: &str = "eksmith.io/digest";

/// The value of [`OWNER_TAG`]: the cluster's name, and for an attached spec its owner label.
pub fn owner(target: &Target) -> String {
    match &target.attach {
        Some(label) => format!("{}/{label}", target.name),
        None => target.name.clone(),
    }
}

/// The owner as a DNS label of at most 30 characters, for Kubernetes names and tag keys.
pub fn owner_id(target: &Target) -> String {
    derived(&target.attach.as_ref().unwrap_or(&target.name).to_lowercase(), &owner(target), 30)
}

/// The name of a part's stack. A group has one stack for each generation, from 1. A name has at most 128
/// letters, digits and hyphens. CloudFormation API Reference, "CreateStack".
pub fn stack(target: &Target, part: &Part, generation: u32) -> String {
    let owner = owner(target);
    let short: String = owner.chars().take(48).collect();
    let name = derived(&format!("eksmith-{short}-{part}"), &format!("{owner} {part}"), 120);
    if part.kind == Kind::Group { format!("{name}-{generation}") } else { name }
}

/// The generation that a group's stack holds.
pub fn generation(stack_name: &str) -> u32 {
    stack_name.rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or(1)
}

/// What a group's name in AWS starts with, and its instances' `Name` tag.
pub(crate) fn group_label(target: &Target, key: &str, group: &NodeGroup) -> String {
    group.name_prefix.clone().unwrap_or_else(|| format!("{}-{key}", target.name))
}

/// A group's name in AWS, but for `-<generation>`. EKS allows 63 characters in all. EKS User Guide,
/// "Customize managed nodes with launch templates".
pub fn group_stem(target: &Target, key: &str, group: &NodeGroup) -> String {
    derived(&group_label(target, key, group), &format!("{} {key}", owner(target)), 57)
}

/// Whether `name` is that of some generation of the group `key`, under any name prefix.
pub fn is_group_name(target: &Target, key: &str, name: &str) -> bool {
    let hash = derived("", &format!("{} {key}", owner(target)), 57);
    name.rsplit_once('-')
        .is_some_and(|(stem, generation)| stem.ends_with(&hash) && generation.parse::<u32>().is_ok())
}

/// The key of the tag by which Kubernetes and EKS mark what is a cluster's.
pub fn cluster_tag(target: &Target) -> String {
    format!("kubernetes.io/cluster/{}", target.name)
}

/// The termination lifecycle hook of this owner's self-managed groups.
pub fn lifecycle_hook(target: &Target) -> String {
    format!("eksmith-{}", owner_id(target))
}

/// The SSM parameter that a writing run holds.
pub fn lease(target: &Target) -> String {
    format!("/eksmith/lease/{}", owner_id(target))
}

/// The control plane's log group, whose name EKS fixes. EKS User Guide, "Send control plane logs to
/// CloudWatch Logs".
pub fn log_group(target: &Target) -> String {
    format!("/aws/eks/{}/cluster", target.name)
}

/// A role or user as IAM tells them apart: whatever the case, and with or without the path. IAM User Guide,
/// "IAM name requirements".
pub fn identity(arn: &str) -> String {
    let kind = arn.split('/').next().unwrap_or(arn);
    format!("{kind}/{}", last_in(arn)).to_lowercase()
}

/// The last part of an ARN.
pub(crate) fn last_in(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

/// The key by which this owner's autoscaler finds its groups. EKS's own tags are on every managed group. EKS
/// User Guide, "Simplify node lifecycle with managed node groups".
pub(crate) fn autoscale_tag(target: &Target) -> String {
    format!("eksmith.io/autoscale/{}", owner_id(target))
}

/// The key by which this owner's termination handler knows its instances. Every self-managed instance has it,
/// so that a change of drainer replaces no node.
pub(crate) fn drain_tag(target: &Target) -> String {
    format!("eksmith.io/drain/{}", owner_id(target))
}

/// The name of all the Kubernetes objects of one of this owner's controllers.
pub fn controller(target: &Target, controller: &str) -> String {
    format!("eksmith-{controller}-{}", owner_id(target))
}

/// The draining function's Kubernetes group, and the name of its role and binding.
pub(crate) fn drainer_group(target: &Target) -> String {
    controller(target, "drainer")
}
