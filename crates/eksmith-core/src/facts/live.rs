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
    /// Whose credentials did the reading.
    pub caller: Caller,
    /// This owner's stacks, by name.
    pub stacks: BTreeMap<String, LiveStack>,
    /// Other owners that have stacks on the same cluster.
    pub other_owners: BTreeSet<String>,
    /// The EKS cluster of the spec's name, whoever made it. See [`Live::cluster_of`].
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

/// Who the AWS credentials belong to, from STS's `GetCallerIdentity`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The account's twelve digits.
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

/// A CloudFormation stack that eksmith made, from `DescribeStacks`.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveStack {
    /// Its ARN, which a later stack of the same name does not share.
    pub id: String,
    /// The part that it holds, from its `eksmith:part` tag.
    pub part: Part,
    /// As CloudFormation spells it.
    pub status: String,
    /// In seconds since 1970.
    pub created_at: i64,
    /// When it was last written to, in seconds since 1970.
    pub changed_at: i64,
    /// The values that it was last deployed with, by parameter name.
    pub parameters: Pairs,
    /// By key. Empty until the stack has been created whole.
    pub outputs: Pairs,
    /// The stack's own tags: the user's and eksmith's.
    pub tags: Pairs,
}

/// What a stack's status means for the next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackState {
    /// Nothing is under way, and it can be updated.
    Settled,
    /// CloudFormation is working on it, and takes no other change until it is done.
    Busy,
    /// Its creation or deletion failed, so it can only be deleted.
    Unusable,
    /// Its rollback must be finished before it can be updated.
    RollbackFailed,
}

impl LiveStack {
    /// What its status means for the next step. The statuses are those of CloudFormation API Reference,
    /// "Stack".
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
    pub(crate) fn is_on_its_way_out(&self) -> bool {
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

/// An EKS cluster, from `DescribeCluster`.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveCluster {
    /// Also names the cluster's entries in a kubeconfig.
    pub arn: String,
    /// As EKS spells it, such as `CREATING` or `ACTIVE`.
    pub status: String,
    /// The control plane's version, which EKS may have raised by itself when support ended.
    pub version: Version,
    /// The Kubernetes API's URL. Empty while the cluster is being created.
    pub endpoint: String,
    /// In base64.
    pub certificate_authority: String,
    /// The address range of Kubernetes services. Absent until EKS has chosen it.
    pub service_cidr: Option<IpNet>,
    /// The security group that EKS made for the cluster. Empty until it has.
    pub security_group_id: String,
    /// The VPC that holds the control plane's network interfaces.
    pub vpc_id: String,
    /// The subnets in which EKS may put those interfaces.
    pub subnet_ids: Vec<String>,
    /// With `https://`.
    pub oidc_issuer: String,
    /// False when the aws-auth ConfigMap is the only way in.
    pub access_entries: bool,
    /// From where the Kubernetes API can be reached.
    pub endpoint_access: EndpointAccess,
    /// The log types that are sent to CloudWatch, as EKS spells them.
    pub logs: BTreeSet<String>,
    /// Whether EKS refuses to delete the cluster.
    pub deletion_protection: bool,
}

/// From where a live cluster's Kubernetes API can be reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointAccess {
    /// From the internet, by the addresses in `public_cidrs`.
    pub public: bool,
    /// From inside the VPC.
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

/// The cluster's DNS address: the tenth of its service range. As in awslabs/amazon-eks-ami,
/// nodeadm/internal/api/net.go.
pub fn dns_address(service_cidr: IpNet) -> std::net::IpAddr {
    match service_cidr {
        IpNet::V4(range) => std::net::Ipv4Addr::from_bits(range.network().to_bits() | 10).into(),
        IpNet::V6(range) => std::net::Ipv6Addr::from_bits(range.network().to_bits() | 10).into(),
    }
}

/// One generation of a node group, as EKS and Auto Scaling report it.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveGroup {
    /// Whether EKS manages it.
    pub kind: GroupKind,
    /// The name of the EKS node group or the Auto Scaling group, not the key in the spec.
    pub name: String,
    /// The ARN of the EKS node group or the Auto Scaling group.
    pub arn: String,
    /// EKS's status. A self-managed group is `ACTIVE` unless it is being deleted.
    pub status: String,
    /// EKS's health issues, as `Code: message`.
    pub issues: Vec<String>,
    /// The fewest nodes that it may have.
    pub min: u32,
    /// The most nodes that it may have.
    pub max: u32,
    /// The Auto Scaling group's, which is what autoscalers move.
    pub desired: u32,
    /// Of a managed group.
    pub version: Option<Version>,
    /// The Kubernetes labels that EKS gives a managed group's nodes. Empty for a self-managed group.
    pub labels: Pairs,
    /// The taints that EKS gives a managed group's nodes. Empty for a self-managed group.
    pub taints: BTreeSet<Taint>,
    /// The tags of the EKS node group. Those of the Auto Scaling group are in `asg_tags`.
    pub tags: Pairs,
    /// Absent while EKS is still making it.
    pub asg_name: Option<String>,
    /// All tags of the Auto Scaling group, whoever set them.
    pub asg_tags: Pairs,
    /// Those that are not on their way out.
    pub instances: Vec<LiveInstance>,
}

/// One EC2 instance of a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveInstance {
    /// Such as `i-0a1b2c3d4e5f67890`.
    pub id: String,
    /// The name of its zone.
    pub zone: String,
    /// It runs another launch template version than its group's, or a type that the group no longer lists.
    pub outdated: bool,
}
