//! What AWS answers, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Architecture, Pairs, Version};

/// An existing subnet, from EC2's `DescribeSubnets`.
#[derive(Clone, Debug, Default)]
pub struct SubnetFacts {
    /// The id of the VPC that holds it.
    pub vpc: String,
    /// Its zone's name, such as `eu-west-1a`. Names differ from one account to the next.
    pub zone: String,
    /// Its zone's id, such as `euw1-az1`, which is the same in every account.
    pub zone_id: String,
    /// Its IPv4 range. Absent if it has only IPv6.
    pub range: Option<IpNet>,
    /// How many IPv4 addresses are not in use.
    pub free_addresses: u32,
    /// An instance launched in it gets a public IPv4 address (`MapPublicIpOnLaunch`).
    pub assigns_public_addresses: bool,
    /// It has an IPv6 range, and gives each new interface an address from it.
    pub assigns_ipv6_addresses: bool,
}

/// Where the IPv4 default route leads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DefaultRoute {
    /// There is none, or its target is gone.
    #[default]
    Nowhere,
    /// To an internet gateway, which makes the subnet a public one.
    InternetGateway,
    /// To a NAT gateway, through which nodes without a public address reach the internet.
    NatGateway,
    /// A transit gateway, peering connection or appliance, beyond which nothing is known.
    Other(String),
}

/// A VPC's route tables.
#[derive(Clone, Debug, Default)]
pub struct Routes {
    /// Holds for every subnet that has no table of its own.
    pub main: RouteTable,
    /// For the subnets that have a table of their own.
    pub by_subnet: BTreeMap<String, RouteTable>,
}

impl Routes {
    /// The table in effect for a subnet.
    pub fn of(&self, subnet: &str) -> &RouteTable {
        self.by_subnet.get(subnet).unwrap_or(&self.main)
    }
}

/// One route table, as far as it decides whether nodes reach AWS's services.
#[derive(Clone, Debug, Default)]
pub struct RouteTable {
    /// Such as `rtb-0a1b2c3d`. A gateway endpoint lists its tables by this id.
    pub id: String,
    /// Where it sends `0.0.0.0/0`.
    pub default_route: DefaultRoute,
}

/// A VPC endpoint, by which nodes reach one AWS service without the internet.
#[derive(Clone, Debug, Default)]
pub struct VpcEndpoint {
    /// Without its prefix and region, such as `ecr.api`.
    pub service: String,
    /// Of a gateway endpoint: the only tables that lead to it.
    pub route_tables: Option<Vec<String>>,
    /// Of an interface endpoint: the ids of the groups that decide who may connect.
    pub security_groups: Vec<String>,
}

/// An existing security group, from EC2's `DescribeSecurityGroups`.
#[derive(Clone, Debug, Default)]
pub struct SecurityGroup {
    /// The id of the VPC that it belongs to.
    pub vpc: String,
    /// All its tags, among which may be the one that marks it as a cluster's.
    pub tags: Pairs,
    /// The ranges that may connect on port 443.
    pub https_ranges: Vec<IpNet>,
    /// The security groups and prefix lists that may.
    pub https_sources: Vec<String>,
}

/// A machine image (AMI), from EC2's `DescribeImages`.
#[derive(Clone, Debug, Default)]
pub struct ImageFacts {
    /// As EC2 spells it. Only an `available` image can be launched.
    pub state: String,
    /// Absent for one that EKS does not run on.
    pub architecture: Option<Architecture>,
    /// Whether its platform is Windows rather than Linux.
    pub windows: bool,
    /// The device name of its root volume, such as `/dev/xvda`.
    pub root_device: Option<String>,
    /// The size of its root snapshot. A root volume cannot be smaller.
    pub root_size_gib: u32,
}

/// One version of a launch template of the user's, from EC2's `DescribeLaunchTemplateVersions`.
#[derive(Clone, Debug, Default)]
pub struct LaunchTemplate {
    /// Its `ImageId`. With one, EKS adds no bootstrap to a managed group's user data.
    pub image: Option<String>,
    /// Absent if it leaves the type to the group.
    pub instance_type: Option<String>,
    /// The name of the instance profile that it gives instances, which a managed group does not allow.
    pub instance_profile: Option<String>,
    /// The ids of its security groups, whether at the top level or on a network interface.
    pub security_groups: Vec<String>,
    /// The name of the EC2 key pair for SSH.
    pub key_pair: Option<String>,
    /// Decoded from base64. Empty if it has none.
    pub user_data: Vec<u8>,
    /// A network interface names a subnet, which a managed group does not allow.
    pub names_subnet: bool,
    /// It has Spot market options, which a managed group does not allow.
    pub asks_for_spot: bool,
    /// It turns hibernation on, which a managed group does not allow.
    pub hibernates: bool,
    /// It says whether a shutdown stops or ends the instance, which a managed group does not allow.
    pub sets_shutdown_behaviour: bool,
}

/// An existing IAM role, from IAM's `GetRole`.
#[derive(Clone, Debug, Default)]
pub struct RoleFacts {
    /// With the role's path.
    pub arn: String,
    /// The document that says who may assume it, parsed.
    pub trust_policy: Value,
    /// All its tags, among which eksmith's own say whose it is.
    pub tags: Pairs,
}

/// The permissions of an existing role, as far as they can be told without reading each policy.
#[derive(Clone, Debug, Default)]
pub struct RolePolicies {
    /// The ARNs of the managed policies that are attached to it.
    pub attached: BTreeSet<String>,
    /// It has inline policies, which may grant what the attached ones lack.
    pub has_inline: bool,
}

/// A KMS key, from KMS's `DescribeKey`.
#[derive(Clone, Debug, Default)]
pub struct Key {
    /// The key's own ARN, even if it was asked for by an alias.
    pub arn: String,
    /// As KMS spells it.
    pub state: String,
    /// It is a symmetric encryption key, the only kind that EBS and EKS take.
    pub symmetric: bool,
    /// AWS manages it, so its policy is not the user's to change.
    pub aws_managed: bool,
}

/// What one version of an add-on can be configured with, from EKS's `DescribeAddonConfiguration`.
#[derive(Clone, Debug, Default)]
pub struct AddonConfiguration {
    /// A JSON Schema, as text.
    pub schema: String,
    /// Each service account that needs a role, with the ARNs of its recommended policies.
    pub identities: Vec<(String, Vec<String>)>,
}

/// One of EKS's checks of whether the cluster is ready for an upgrade, from `ListInsights`.
#[derive(Clone, Debug, Default)]
pub struct Insight {
    /// EKS's title for the check.
    pub name: String,
    /// The version whose arrival it is about.
    pub version: Option<Version>,
    /// As EKS spells it.
    pub status: String,
    /// EKS's sentence on why it has this status.
    pub reason: String,
}

/// EKS puts no control plane in these. Ids, since the names differ from one account to the next. EKS User
/// Guide, "View Amazon EKS networking requirements for VPC and subnets".
pub(crate) const REFUSED_ZONES: [&str; 3] = ["use1-az3", "usw1-az2", "cac1-az3"];

/// An Availability Zone of the region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    /// Such as `euw1-az1`. It is the same in every account.
    pub id: String,
    /// Such as `eu-west-1a`. The same name may be another zone in another account.
    pub name: String,
}

/// The versions of one add-on that run on one Kubernetes version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddonVersions {
    /// The one that EKS installs when none is named. Absent if EKS marks none.
    pub default: Option<String>,
    /// Newest first.
    pub compatible: Vec<String>,
}

impl AddonVersions {
    /// From versions in any order, each with whether it is the default.
    pub fn of(releases: impl IntoIterator<Item = (String, bool)>) -> Self {
        let mut releases: Vec<_> = releases.into_iter().collect();
        let numbers = |version: &str| -> Vec<u64> {
            version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
        };
        releases.sort_by_cached_key(|(version, _)| std::cmp::Reverse(numbers(version)));
        let default = releases.iter().find(|(_, is_default)| *is_default).map(|(version, _)| version.clone());
        Self { default, compatible: releases.into_iter().map(|(version, _)| version).collect() }
    }
}

/// The zip file of the Lambda drainer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    /// Where it is on the machine that made the plan.
    pub path: std::path::PathBuf,
    /// Its key in the bucket, made from its digest.
    pub key: String,
}

/// An add-on as it runs in a cluster.
#[derive(Clone, Debug, Default, Serialize)]
pub struct AddonStatus {
    /// Such as `v1.50.0-eksbuild.1`.
    pub version: String,
    /// As EKS spells it, such as `ACTIVE` or `DEGRADED`.
    pub status: String,
    /// As `Code: message`.
    pub issues: Vec<String>,
    /// JSON or YAML.
    #[serde(skip)]
    pub configuration: String,
}

/// A CloudWatch log group.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogGroup {
    /// Absent if it keeps logs for ever.
    pub retention_days: Option<u32>,
}
