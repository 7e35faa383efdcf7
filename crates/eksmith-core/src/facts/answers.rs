//! What AWS answers, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Architecture, Pairs, Version};

#[derive(Clone, Debug, Default)]
pub struct SubnetFacts {
    pub vpc: String,
    pub zone: String,
    pub zone_id: String,
    pub range: Option<IpNet>,
    pub free_addresses: u32,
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
    InternetGateway,
    NatGateway,
    /// A transit gateway, peering connection or appliance, beyond which nothing is known.
    Other(String),
}

/// A VPC's route tables.
#[derive(Clone, Debug, Default)]
pub struct Routes {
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

#[derive(Clone, Debug, Default)]
pub struct RouteTable {
    pub id: String,
    pub default_route: DefaultRoute,
}

#[derive(Clone, Debug, Default)]
pub struct VpcEndpoint {
    /// Without its prefix and region, such as `ecr.api`.
    pub service: String,
    /// Of a gateway endpoint: the only tables that lead to it.
    pub route_tables: Option<Vec<String>>,
    pub security_groups: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SecurityGroup {
    pub vpc: String,
    pub tags: Pairs,
    /// The ranges that may connect on port 443.
    pub https_ranges: Vec<IpNet>,
    /// The security groups and prefix lists that may.
    pub https_sources: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ImageFacts {
    pub state: String,
    /// Absent for one that EKS does not run on.
    pub architecture: Option<Architecture>,
    pub windows: bool,
    pub root_device: Option<String>,
    pub root_size_gib: u32,
}

#[derive(Clone, Debug, Default)]
pub struct LaunchTemplate {
    pub image: Option<String>,
    pub instance_type: Option<String>,
    /// Its name.
    pub instance_profile: Option<String>,
    pub security_groups: Vec<String>,
    pub key_pair: Option<String>,
    pub user_data: Vec<u8>,
    pub names_subnet: bool,
    pub asks_for_spot: bool,
    pub hibernates: bool,
    pub sets_shutdown_behaviour: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RoleFacts {
    pub arn: String,
    pub trust_policy: Value,
    pub tags: Pairs,
}

#[derive(Clone, Debug, Default)]
pub struct RolePolicies {
    /// ARNs.
    pub attached: BTreeSet<String>,
    pub has_inline: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub arn: String,
    /// As KMS spells it.
    pub state: String,
    pub symmetric: bool,
    pub aws_managed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct AddonConfiguration {
    /// A JSON Schema, as text.
    pub schema: String,
    /// Each service account that needs a role, with the ARNs of its recommended policies.
    pub identities: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Debug, Default)]
pub struct Insight {
    pub name: String,
    /// The version whose arrival it is about.
    pub version: Option<Version>,
    /// As EKS spells it.
    pub status: String,
    pub reason: String,
}

/// EKS puts no control plane in these. Ids, since the names differ from one account to the next.
pub const REFUSED_ZONES: [&str; 3] = ["use1-az3", "usw1-az2", "cac1-az3"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddonVersions {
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub path: std::path::PathBuf,
    /// Its key in the bucket, made from its digest.
    pub key: String,
}

/// An add-on as it runs in a cluster.
#[derive(Clone, Debug, Default, Serialize)]
pub struct AddonStatus {
    pub version: String,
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
