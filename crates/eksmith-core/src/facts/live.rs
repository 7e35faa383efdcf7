//! What exists of one spec's share of a cluster.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::cfn::{ClusterAttribute, Kind, Part};
use crate::finding::account::WRONG_ACCOUNT;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, GroupKind, Pairs, Taint, Target, Version};

/// What can be read knowing only the [`Target`].
#[derive(Clone, Debug, Default)]
pub struct Live {
    pub caller: Caller,
    /// This owner's stacks, by name.
    pub stacks: BTreeMap<String, LiveStack>,
    /// Other owners that have stacks on the same cluster.
    pub other_owners: BTreeSet<String>,
    pub cluster: Option<LiveCluster>,
    /// By the name of the group's stack. A group that was deleted by hand has no entry.
    pub groups: BTreeMap<String, LiveGroup>,
}

impl Live {
    /// The stack of a part that has only one.
    pub fn stack(&self, part: &Part) -> Option<&LiveStack> {
        self.stacks.values().find(|stack| stack.part == *part)
    }

    /// The live cluster, unless it merely has the name that the spec wants for its own.
    pub fn cluster_of(&self, target: &Target) -> Option<&LiveCluster> {
        let made_it =
            self.stack(&Kind::Cluster.into()).is_some_and(|stack| stack.status != "ROLLBACK_COMPLETE");
        self.cluster.as_ref().filter(|_| made_it || target.attach.is_some())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    pub account: String,
    /// The IAM role, with its path, or the user; never a session.
    pub principal: String,
    /// IAM would not tell the role's path, so `principal` has the likeliest one.
    pub path_is_guessed: bool,
}

impl Caller {
    /// The finding if the spec's `account` names another.
    pub fn check_account(&self, cluster: &Cluster) -> Option<Finding> {
        let wanted = cluster.account.as_ref().filter(|wanted| **wanted != self.account)?;
        let message = format!("the spec is for account {wanted}, but the credentials are {}", self.principal);
        Some(Finding::new(WRONG_ACCOUNT, KeyPath::of("account"), message))
    }

    /// Whether an ARN names the caller. Its path must match only where the caller's own is known.
    pub fn is(&self, arn: &str) -> bool {
        arn == self.principal
            || self.path_is_guessed
                && Identity::of(arn).is_some_and(|other| Identity::of(&self.principal) == Some(other))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveStack {
    pub id: String,
    pub part: Part,
    /// As CloudFormation spells it.
    pub status: String,
    /// In seconds since 1970.
    pub created_at: i64,
    /// When it was last written to.
    pub changed_at: i64,
    pub parameters: Pairs,
    pub outputs: Pairs,
    pub tags: Pairs,
}

/// What a stack's status means for the next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackState {
    Settled,
    Busy,
    /// Its creation or deletion failed, so it can only be deleted.
    Unusable,
    /// Its rollback must be finished before it can be updated.
    RollbackFailed,
}

impl LiveStack {
    pub fn state(&self) -> StackState {
        match self.status.as_str() {
            "CREATE_FAILED" | "ROLLBACK_COMPLETE" | "ROLLBACK_FAILED" | "DELETE_FAILED"
            | "REVIEW_IN_PROGRESS" => StackState::Unusable,
            "UPDATE_ROLLBACK_FAILED" => StackState::RollbackFailed,
            status if status.ends_with("_IN_PROGRESS") => StackState::Busy,
            _ => StackState::Settled,
        }
    }

    /// Whether CloudFormation is deleting it, or taking back its creation.
    pub fn is_on_its_way_out(&self) -> bool {
        ["DELETE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS"].contains(&self.status.as_str())
    }

    /// Whether it has been created whole, if only once. Until then it has no outputs.
    pub fn was_created(&self) -> bool {
        !self.outputs.is_empty()
    }

    /// The value of one output.
    pub fn output(&self, key: &str) -> Option<&str> {
        self.outputs.get(key).map(String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveCluster {
    pub arn: String,
    pub status: String,
    pub version: Version,
    pub endpoint: String,
    /// In base64.
    pub certificate_authority: String,
    pub service_cidr: Option<IpNet>,
    pub security_group_id: String,
    pub vpc_id: String,
    pub subnet_ids: Vec<String>,
    /// With `https://`.
    pub oidc_issuer: String,
    /// False when the aws-auth ConfigMap is the only way in.
    pub access_entries: bool,
    pub endpoint_access: EndpointAccess,
    pub logs: BTreeSet<String>,
    pub deletion_protection: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointAccess {
    pub public: bool,
    pub private: bool,
    /// Means nothing while `public` is false.
    pub public_cidrs: BTreeSet<String>,
}

impl LiveCluster {
    /// Whether EKS is still making it, so that it holds nothing and its Kubernetes API does not answer.
    pub fn is_being_created(&self) -> bool {
        self.status == "CREATING"
    }

    /// The ARN that the IAM OIDC provider for its issuer has, or would have.
    pub fn oidc_provider_arn(&self) -> Option<String> {
        let [_, partition, _, _, account, ..] = self.arn.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let issuer = self.attribute(ClusterAttribute::OidcIssuer)?;
        Some(format!("arn:{partition}:iam::{account}:oidc-provider/{issuer}"))
    }

    /// Absent while the cluster is still being created.
    pub fn attribute(&self, attribute: ClusterAttribute) -> Option<String> {
        let value = match attribute {
            ClusterAttribute::Endpoint => self.endpoint.clone(),
            ClusterAttribute::CertificateAuthority => self.certificate_authority.clone(),
            ClusterAttribute::ServiceCidr => self.service_cidr?.to_string(),
            ClusterAttribute::DnsAddress => dns_address(self.service_cidr?).to_string(),
            ClusterAttribute::SecurityGroupId => self.security_group_id.clone(),
            ClusterAttribute::VpcId => self.vpc_id.clone(),
            ClusterAttribute::OidcIssuer => self.oidc_issuer.trim_start_matches("https://").to_owned(),
        };
        Some(value).filter(|value| !value.is_empty())
    }
}

/// The cluster's DNS address: the tenth of its service range.
pub fn dns_address(service_cidr: IpNet) -> std::net::IpAddr {
    match service_cidr {
        IpNet::V4(range) => std::net::Ipv4Addr::from_bits(range.network().to_bits() | 10).into(),
        IpNet::V6(range) => std::net::Ipv6Addr::from_bits(range.network().to_bits() | 10).into(),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveGroup {
    pub kind: GroupKind,
    pub name: String,
    pub arn: String,
    /// EKS's status. A self-managed group is `ACTIVE` unless it is being deleted.
    pub status: String,
    /// EKS's health issues, as `Code: message`.
    pub issues: Vec<String>,
    pub min: u32,
    pub max: u32,
    /// The Auto Scaling group's, which is what autoscalers move.
    pub desired: u32,
    /// Of a managed group.
    pub version: Option<Version>,
    pub labels: Pairs,
    pub taints: BTreeSet<Taint>,
    pub tags: Pairs,
    /// Absent while EKS is still making it.
    pub asg_name: Option<String>,
    pub asg_tags: Pairs,
    /// Those that are not on their way out.
    pub instances: Vec<LiveInstance>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveInstance {
    pub id: String,
    pub zone: String,
    /// It runs another launch template version than its group's, or a type that the group no longer lists.
    pub outdated: bool,
}
