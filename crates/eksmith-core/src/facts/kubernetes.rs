//! What the Kubernetes API answers, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Pairs, Version};

/// Whether the caller can use the Kubernetes API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It answers, and accepts the caller.
    Open,
    /// It does not answer, as when the endpoint is private. The text says what went wrong.
    Unreachable(String),
    /// It answers, but refuses the caller. The text says how.
    Denied(String),
}

/// A Kubernetes Node object.
#[derive(Clone, Debug)]
pub struct LiveNode {
    /// Its name in Kubernetes, which is usually the instance's private DNS name.
    pub name: String,
    /// The EC2 instance behind it. Absent for a node that is none, such as Fargate's.
    pub instance_id: Option<String>,
    /// Its kubelet's version. Absent if it reports none that can be read.
    pub version: Option<Version>,
    /// Whether its `Ready` condition is true.
    pub ready: bool,
    /// Whether it is closed to new pods.
    pub cordoned: bool,
    /// The most pods that its kubelet takes; 0 until it has said.
    pub pod_capacity: u32,
}

/// A disruption budget that allows no eviction.
#[derive(Clone, Debug)]
pub struct Budget {
    /// As `namespace/name`.
    pub name: String,
    /// The instances that run the pods which it protects.
    pub instance_ids: Vec<String>,
}

/// A Cluster Autoscaler or a Karpenter that runs in the cluster, whoever installed it.
#[derive(Clone, Debug)]
pub struct RunningAutoscaler {
    /// As `namespace/name`.
    pub name: String,
    /// False for a Cluster Autoscaler.
    pub is_karpenter: bool,
    /// Its Deployment's labels, by which eksmith knows its own.
    pub labels: Pairs,
}

/// What one owner has inside Kubernetes.
#[derive(Clone, Debug, Default)]
pub struct KubeFacts {
    /// The objects that carry this owner's label, each with its digest annotation.
    pub objects: BTreeMap<ObjectId, String>,
    /// Role ARNs in the aws-auth ConfigMap. Only read where that is the only way in.
    pub mapped_roles: BTreeSet<String>,
}

/// Names one Kubernetes object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectId {
    /// As in its manifest, such as `apps/v1`.
    pub api_version: String,
    /// As in its manifest, such as `Deployment`.
    pub kind: String,
    /// Absent for an object that belongs to the whole cluster, such as a ClusterRole.
    pub namespace: Option<String>,
    /// Its `metadata.name`.
    pub name: String,
}

impl std::fmt::Display for ObjectId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}
