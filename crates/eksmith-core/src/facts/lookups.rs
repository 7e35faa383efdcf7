//! What AWS and Kubernetes answer to the questions that one spec raises.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{ImageFlavour, Version};
use crate::stack::Shared;

#[derive(Clone, Debug, Default)]
pub struct Lookups {
    /// For a new network: the region's ordinary zones, sorted by id.
    pub zones: Vec<Zone>,
    /// Every existing subnet that the spec names, and those of an attached cluster, by id.
    pub subnets: BTreeMap<String, Subnet>,
    /// The newest EKS images, for each version from the live one to the wanted one, and each held one.
    pub images: BTreeMap<(ImageFlavour, Version), Image>,
    /// By add-on name, for each version from the live one to the wanted one.
    pub addon_versions: BTreeMap<(String, Version), AddonVersions>,
    /// Those of the spec's shared things that exist, whoever made them.
    pub existing: BTreeSet<Shared>,
    /// Of the control plane's log group, if it exists and expires.
    pub log_retention_days: Option<u32>,
    /// The Lambda package, if the spec has that drainer and one was found.
    pub package: Option<Package>,
    /// Absent if the Kubernetes API was not needed or could not be reached.
    pub kube: Option<KubeFacts>,
}

/// EKS puts no control plane in these. Ids, since the names differ from one account to the next.
pub const REFUSED_ZONES: [&str; 3] = ["use1-az3", "usw1-az2", "cac1-az3"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    pub id: String,
    pub name: String,
    /// Whether every instance type of the spec is offered there. Only looked up before the network exists.
    pub offers_all_types: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    pub zone: String,
    /// It routes to an internet gateway. Only looked up for an attached cluster.
    pub public: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub id: String,
    /// What a managed group takes as its release version. Windows has none.
    pub release: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddonVersions {
    pub default: Option<String>,
    /// Newest first.
    pub compatible: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub path: std::path::PathBuf,
    /// Its key in the bucket, made from its digest.
    pub key: String,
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
