//! What the checks ask of AWS and Kubernetes, and the answers as plain data.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde_json::Value;

use crate::model::{Architecture, Pairs, Version};

/// Why a question went unanswered, such as a permission that the caller lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unanswered(pub String);

/// One kind of question: the answers so far, and what was asked and has none yet.
#[derive(Debug)]
pub struct Table<K, V> {
    answers: BTreeMap<K, Result<V, Unanswered>>,
    open: RefCell<BTreeSet<K>>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { answers: BTreeMap::new(), open: RefCell::default() }
    }
}

impl<K: Ord, V> Table<K, V> {
    /// The answer, if there is one. Otherwise the question is noted as open.
    pub(super) fn ask(&self, key: K) -> Option<&Result<V, Unanswered>> {
        let answer = self.answers.get(&key);
        if answer.is_none() {
            self.open.borrow_mut().insert(key);
        }
        answer
    }

    /// Hands over the open questions, each of which must then be answered.
    pub fn take_open(&mut self) -> Vec<K> {
        self.open.take().into_iter().collect()
    }

    /// Records an answer.
    pub fn answer(&mut self, key: K, answer: Result<V, Unanswered>) {
        self.answers.insert(key, answer);
    }
}

/// Every question. An answer of `None` means that the thing does not exist.
#[derive(Debug, Default)]
pub struct Survey {
    pub subnets: Table<String, Option<SubnetFacts>>,
    /// A VPC's address ranges.
    pub vpc_ranges: Table<String, Option<Vec<IpNet>>>,
    /// Whether a VPC has both DNS resolution and DNS host names.
    pub vpc_dns: Table<String, bool>,
    /// By VPC.
    pub routes: Table<String, Routes>,
    /// By VPC.
    pub endpoints: Table<String, Vec<VpcEndpoint>>,
    pub security_groups: Table<String, Option<SecurityGroup>>,
    /// The VPC of a target group, by its ARN.
    pub target_groups: Table<String, Option<String>>,

    /// The names of the zones that offer an instance type.
    pub offerings: Table<String, BTreeSet<String>>,
    pub images: Table<String, Option<ImageFacts>>,
    /// By id and version.
    pub launch_templates: Table<(String, u32), Option<LaunchTemplate>>,
    pub key_pairs: Table<String, bool>,
    pub placement_groups: Table<String, bool>,

    /// By name.
    pub roles: Table<String, Option<RoleFacts>>,
    /// By the role's name.
    pub role_policies: Table<String, RolePolicies>,
    /// A user's ARN, by name.
    pub users: Table<String, Option<String>>,
    /// Whether a managed policy exists, by ARN.
    pub policies: Table<String, bool>,
    /// The ARNs of the roles in an instance profile, by its name.
    pub instance_profiles: Table<String, Option<Vec<String>>>,

    /// By id, ARN or alias.
    pub keys: Table<String, Option<Key>>,
    /// By the key's ARN.
    pub key_policies: Table<String, Value>,
    /// The principals that hold a grant, by the key's ARN.
    pub key_grantees: Table<String, BTreeSet<String>>,
    pub default_volume_key: Table<(), String>,
    pub volumes_always_encrypted: Table<(), bool>,

    /// The versions that EKS offers, each with whether it is in extended support.
    pub versions: Table<(), BTreeMap<Version, bool>>,
    /// By add-on name and version.
    pub addon_configurations: Table<(String, String), Option<AddonConfiguration>>,
    pub addons: Table<(), BTreeSet<String>>,
    /// The principals that have one.
    pub access_entries: Table<(), BTreeSet<String>>,
    /// By principal.
    pub access_entry_types: Table<String, Option<String>>,
    /// As `namespace/name`.
    pub pod_identities: Table<(), BTreeSet<String>>,
    pub insights: Table<(), Vec<Insight>>,
    /// The names of all that the cluster has.
    pub managed_groups: Table<(), BTreeSet<String>>,
    /// By the managed group's name.
    pub group_versions: Table<String, Option<Version>>,
    /// The tags of each, by name.
    pub fargate_profiles: Table<(), BTreeMap<String, Pairs>>,

    pub reach: Table<(), Reach>,
    pub nodes: Table<(), Vec<Node>>,
    pub budgets: Table<(), Vec<Budget>>,
    pub autoscalers: Table<(), Vec<RunningAutoscaler>>,
}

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

/// Whether the caller can use the Kubernetes API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Open,
    Unreachable(String),
    Denied(String),
}

#[derive(Clone, Debug)]
pub struct Node {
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
