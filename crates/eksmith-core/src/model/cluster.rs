use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Network, NodeGroup, NodeRoleId, Pairs, Region, Role, RoleDefinition, Tree, Version};
use crate::finding::KeyPath;

/// Which cluster a spec is about, and which share of it the spec owns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    pub region: Region,
    /// `attach.owner`: set when the cluster is someone else's.
    pub attach: Option<String>,
}

/// A whole spec, resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub target: Target,
    /// Absent only on an attached cluster, until AWS has been asked.
    pub version: Option<Version>,
    pub account: Option<String>,
    pub tags: Pairs,
    pub network: Network,
    /// Absent on an attached cluster.
    pub control_plane: Option<ControlPlane>,
    pub access: Access,
    /// Those listed and those implied: the three defaults, and the Pod Identity agent where a role needs it.
    pub addons: BTreeMap<String, Addon>,
    /// The add-ons that eksmith leaves running, and no longer manages.
    pub unmanaged_addons: BTreeSet<String>,
    /// Every node role that the spec makes: those in `roles`, those written in a group, and the default ones.
    pub node_roles: BTreeMap<NodeRoleId, RoleDefinition>,
    /// By `namespace/name`.
    pub service_accounts: BTreeMap<String, ServiceAccount>,
    /// True also when something uses IRSA.
    pub oidc: bool,
    pub autoscaler: Autoscaler,
    /// `None` also when no group is self-managed.
    pub drainer: Drainer,
    pub fargate_profiles: BTreeMap<String, FargateProfile>,
    pub auto_mode: Option<AutoMode>,
    pub node_groups: BTreeMap<String, NodeGroup>,
}

impl Cluster {
    /// The tags that add-ons, service accounts and Fargate profiles have of their own, and where they are written.
    pub fn own_tags(&self) -> impl Iterator<Item = (KeyPath, &Pairs)> {
        let path = |section, name: &str| KeyPath::of(section).name(name).keys("tags");
        (self.addons.iter().map(move |(name, addon)| (path("addons", name), &addon.tags)))
            .chain(
                self.service_accounts
                    .iter()
                    .map(move |(name, account)| (path("serviceAccounts", name), &account.tags)),
            )
            .chain(
                self.fargate_profiles
                    .iter()
                    .map(move |(name, profile)| (path("fargateProfiles", name), &profile.tags)),
            )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ControlPlane {
    pub endpoint: Endpoint,
    /// Log types as EKS spells them.
    pub logs: BTreeSet<String>,
    pub log_retention_days: u32,
    pub secrets_key: Option<String>,
    pub role: Role,
    pub security_groups: Vec<String>,
    /// Subnets of an existing network for the control plane's interfaces. Empty: the network's own.
    pub subnets: Vec<String>,
    pub deletion_protection: bool,
    pub support: Support,
    pub zonal_shift: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub public: bool,
    pub private: bool,
    pub public_cidrs: Vec<IpNet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Standard,
    Extended,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub creator: Creator,
    /// Principal ARNs.
    pub admins: BTreeSet<String>,
    pub entries: BTreeMap<String, AccessEntry>,
    /// True unless AWS has said that the aws-auth ConfigMap is the only way into an attached cluster.
    pub entries_supported: bool,
}

/// Whether the principal that creates the cluster is one of its admins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Creator {
    Excluded,
    /// An admin, but AWS has not been asked who.
    Unknown,
    Known(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AccessEntry {
    pub principal: String,
    pub policies: Vec<AccessPolicy>,
    pub groups: Vec<String>,
    pub username: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessPolicy {
    pub arn: String,
    /// Empty: the whole cluster.
    pub namespaces: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Addon {
    pub version: AddonVersion,
    /// As the user wrote it. What the network settings add to vpc-cni's is merged in by synth.
    pub config: Tree,
    pub resolve_conflicts: ResolveConflicts,
    /// The role that its pods get, by Pod Identity.
    pub identity: Option<AddonIdentity>,
    /// The spec says `role: false`, so it gets none even where EKS recommends one.
    pub declines_role: bool,
    /// Not listed in the spec, but there by default or because something needs it.
    pub implied: bool,
    /// Its own. The cluster's lie under them.
    pub tags: Pairs,
}

impl Addon {
    /// One that the spec does not list.
    pub fn implied() -> Self {
        Self {
            version: AddonVersion::Default,
            config: Tree::new(),
            resolve_conflicts: ResolveConflicts::Preserve,
            identity: None,
            declines_role: false,
            implied: true,
            tags: Pairs::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddonVersion {
    /// EKS's default for the cluster's version, pinned at first apply.
    Default,
    /// The newest for the cluster's version, pinned at first apply.
    Latest,
    Exact(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResolveConflicts {
    Preserve,
    Overwrite,
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AddonIdentity {
    pub service_account: String,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServiceAccount {
    pub namespace: String,
    pub name: String,
    pub via: Via,
    pub role: Role,
    /// Leave the Kubernetes ServiceAccount to someone else, such as a Helm chart.
    pub role_only: bool,
    /// On the Kubernetes object.
    pub labels: Pairs,
    pub annotations: Pairs,
    /// On the role and the association. The cluster's lie under them.
    pub tags: Pairs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    PodIdentity,
    Irsa,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Autoscaler {
    None,
    ClusterAutoscaler { image: Option<String>, args: Vec<String> },
    Karpenter,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Drainer {
    None,
    Handler { image: Option<String> },
    Lambda { package: Option<PathBuf> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct FargateProfile {
    pub selectors: Vec<FargateSelector>,
    /// Empty: the network's private subnets.
    pub subnets: Vec<String>,
    /// Its own. The cluster's lie under them.
    pub tags: Pairs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FargateSelector {
    pub namespace: String,
    pub labels: Pairs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AutoMode {
    pub node_pools: Vec<String>,
}
