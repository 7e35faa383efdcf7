//! What the Kubernetes API answers, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Pairs, Version};

/// Whether the caller can use the Kubernetes API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Open,
    Unreachable(String),
    Denied(String),
}

#[derive(Clone, Debug)]
pub struct LiveNode {
    pub name: String,
    pub instance_id: Option<String>,
    pub version: Option<Version>,
    pub ready: bool,
    /// The most pods that its kubelet takes; 0 until it has said.
    pub pod_capacity: u32,
}

/// A disruption budget that allows no eviction.
#[derive(Clone, Debug)]
pub struct Budget {
    /// As `namespace/name`.
    pub name: String,
    pub instance_ids: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct RunningAutoscaler {
    /// As `namespace/name`.
    pub name: String,
    pub is_karpenter: bool,
    pub labels: Pairs,
}

#[derive(Clone, Debug, Default)]
pub struct KubeFacts {
    /// The objects that carry this owner's label, each with its digest annotation.
    pub objects: BTreeMap<ObjectId, String>,
    /// Role ARNs in the aws-auth ConfigMap. Only read where that is the only way in.
    pub mapped_roles: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectId {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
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
