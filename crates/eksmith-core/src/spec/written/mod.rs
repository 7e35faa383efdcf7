//! What the user wrote: every key optional, and nothing checked but its form.
//!
//! The doc comments here are the descriptions in the JSON Schema and in the spec reference.

mod cluster;
mod group;
mod identity;

pub(super) use cluster::*;
pub(super) use group::*;
pub(super) use identity::*;

/// Keys of other tools that spelling alone does not lead to ours.
pub(super) const FOREIGN_KEYS: &[(&str, &str)] = &[
    ("amiFamily", "os"),
    ("amiType", "os"),
    ("attachPolicyARNs", "managedPolicies"),
    ("availabilityZones", "network.zones"),
    ("availabilityZones", "zones"),
    ("capacityType", "spot"),
    ("clusterName", "name"),
    ("desiredCapacity", "size.desired"),
    ("desiredSize", "size.desired"),
    ("diskSize", "volume.size"),
    ("iam", "role"),
    ("kubeletExtraArgs", "kubelet.args"),
    ("kubeletExtraConfig", "kubelet.config"),
    ("kubernetesVersion", "version"),
    ("managedNodeGroups", "nodeGroups"),
    ("maxPodsPerNode", "kubelet.maxPods"),
    ("maxSize", "size.max"),
    ("minSize", "size.min"),
    ("postBootstrapCommands", "bootstrap.after"),
    ("preBootstrapCommands", "bootstrap.before"),
    ("privateNetworking", "subnets"),
    ("userData", "bootstrap.before"),
    ("volumeSize", "volume.size"),
    ("volumeType", "volume.type"),
];

/// What [`super::read::section`] expands to.
mod prelude {
    pub(super) use crate::spec::read::{Either, Fields, Named, Read, Reader, section};
    pub(super) use crate::spec::shape::{Field, Section, Shape};
    pub(super) use crate::spec::tree::Node;
    pub(super) use crate::spec::values::RelativePath;
}
