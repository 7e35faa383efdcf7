//! The tags that every kind of part uses.

use serde_json::{Value, json};

use super::{Part, names};
use crate::model::{Autoscaler, Cluster, Pairs, Target};

/// Tags as most resources take them; null if there are none.
pub fn list(tags: &Pairs) -> Value {
    if tags.is_empty() {
        return Value::Null;
    }
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

pub fn ownership(target: &Target, part: &Part) -> Pairs {
    Pairs::from([(names::OWNER_TAG.into(), names::owner(target)), (names::PART_TAG.into(), part.to_string())])
}

/// What the console shows a piece of the cluster as.
pub fn name(target: &Target, piece: &str) -> Pairs {
    Pairs::from([("Name".into(), format!("{}-{piece}", target.name))])
}

/// The tag by which Karpenter finds subnets and security groups, if the spec has Karpenter.
pub fn karpenter_discovery(cluster: &Cluster) -> Option<(String, String)> {
    (cluster.autoscaler == Autoscaler::Karpenter)
        .then(|| ("karpenter.sh/discovery".into(), cluster.target.name.clone()))
}
