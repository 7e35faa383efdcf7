//! The parts of a cluster. Stacks carry these names in a tag, so they must never change.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::hash::derived;

/// What a stack is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The VPC, its subnets and route tables: all that the control plane waits for.
    Network,
    /// NAT gateways and VPC endpoints, which are made while the control plane is.
    Egress,
    /// The CloudWatch log group that takes the control plane's logs.
    Logs,
    /// The control plane, with its role and security groups.
    Cluster,
    /// The IAM OIDC provider that IRSA roles trust.
    Oidc,
    /// One node role, and its instance profile if a self-managed group needs one.
    NodeRole,
    /// The access entry of one node role.
    NodeAccess,
    /// Access entries of people and pipelines, spread by a hash of the principal.
    Access,
    /// One EKS add-on and its role, keyed by the add-on's name.
    Addon,
    /// The role of one Kubernetes service account, keyed `namespace/name`.
    ServiceAccount,
    /// The pod execution role that all Fargate profiles share.
    FargateRole,
    /// One Fargate profile, keyed by its name in the spec.
    Fargate,
    /// The bucket for the Lambda package.
    Packages,
    /// Keyed `handler` or `lambda`.
    Drainer,
    /// Keyed `clusterAutoscaler` or `karpenter`.
    Autoscaler,
    /// One node group, keyed by its name in the spec. It has a stack for each generation.
    Group,
}

const KINDS: [(Kind, &str); 16] = [
    (Kind::Network, "network"),
    (Kind::Egress, "egress"),
    (Kind::Logs, "logs"),
    (Kind::Cluster, "cluster"),
    (Kind::Oidc, "oidc"),
    (Kind::NodeRole, "role"),
    (Kind::NodeAccess, "node-access"),
    (Kind::Access, "access"),
    (Kind::Addon, "addon"),
    (Kind::ServiceAccount, "service-account"),
    (Kind::FargateRole, "fargate-role"),
    (Kind::Fargate, "fargate"),
    (Kind::Packages, "packages"),
    (Kind::Drainer, "drainer"),
    (Kind::Autoscaler, "autoscaler"),
    (Kind::Group, "group"),
];

/// One stack's place in a cluster, such as `network` or `group/workers`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Part {
    /// The word before the slash.
    pub kind: Kind,
    /// Empty for a kind that has one stack. Must be fit for a tag value.
    pub key: String,
}

impl Part {
    /// The part with just this key.
    pub fn new(kind: Kind, key: impl Into<String>) -> Self {
        Self { kind, key: key.into() }
    }

    /// The part for one of the user's names. A name that would not do as a tag's value is cut and hashed. The
    /// marks are those of IAM API Reference, "Tag".
    pub fn named(kind: Kind, name: &str) -> Self {
        const LONGEST: usize = 200;
        let fits = name.len() <= LONGEST
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:/=+-@".contains(c));
        Self::new(kind, if fits { name.into() } else { derived(name, name, LONGEST) })
    }

    /// The node termination handler's queue and role.
    pub fn handler() -> Self {
        Self::new(Kind::Drainer, "handler")
    }

    /// The draining function.
    pub fn lambda() -> Self {
        Self::new(Kind::Drainer, "lambda")
    }

    /// The Cluster Autoscaler's role.
    pub fn cluster_autoscaler() -> Self {
        Self::new(Kind::Autoscaler, "clusterAutoscaler")
    }

    /// Karpenter's roles and queue.
    pub fn karpenter() -> Self {
        Self::new(Kind::Autoscaler, "karpenter")
    }
}

impl From<Kind> for Part {
    fn from(kind: Kind) -> Self {
        Self::new(kind, "")
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = KINDS.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, word)| word);
        if self.key.is_empty() { f.write_str(word) } else { write!(f, "{word}/{}", self.key) }
    }
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (word, key) = text.split_once('/').unwrap_or((text, ""));
        let kind = KINDS.iter().find(|(_, known)| *known == word);
        kind.map(|(kind, _)| Self::new(*kind, key)).ok_or_else(|| format!("unknown part `{text}`"))
    }
}

impl From<Part> for String {
    fn from(part: Part) -> Self {
        part.to_string()
    }
}

impl TryFrom<String> for Part {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
