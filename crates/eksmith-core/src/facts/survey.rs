//! Every question that a plan, a check or a report can ask of AWS and Kubernetes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ipnet::IpNet;
use serde_json::Value;

use super::{
    AddonConfiguration, AddonStatus, AddonVersions, Budget, ImageFacts, Insight, Key, KubeFacts,
    LaunchTemplate, LiveNode, LogGroup, Package, Reach, RoleFacts, RolePolicies, Routes, RunningAutoscaler,
    SecurityGroup, SubnetFacts, Table, VpcEndpoint, Zone,
};
use crate::model::{Hardware, Pairs, Version};

/// Every question. An answer of `None` means that the thing does not exist.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The template that a stack has, by the stack's id.
    pub templates: Table<String, Value>,
    /// The region's ordinary zones, sorted by id.
    pub zones: Table<(), Vec<Zone>>,
    /// By instance type, for those that the catalog lacks.
    pub hardware: Table<String, Option<Hardware>>,
    /// The SSM parameters in which AWS publishes its images, by name.
    pub image_parameters: Table<String, Option<String>>,
    /// By the add-on's name and the Kubernetes version.
    pub addon_versions: Table<(String, Version), AddonVersions>,
    /// An add-on as it runs in the cluster, by name.
    pub installed_addons: Table<String, Option<AddonStatus>>,
    /// Whether an IAM OIDC provider exists, by ARN.
    pub oidc_providers: Table<String, bool>,
    /// By name.
    pub log_groups: Table<String, Option<LogGroup>>,
    /// The Lambda package at the path that the spec names, or else the one that came with eksmith.
    pub packages: Table<Option<PathBuf>, Option<Package>>,
    /// What this owner has in Kubernetes. Absent if the API is out of reach or closed to the caller.
    pub kubernetes: Table<(), Option<KubeFacts>>,
    /// By subnet id.
    pub subnets: Table<String, Option<SubnetFacts>>,
    /// A VPC's address ranges.
    pub vpc_ranges: Table<String, Option<Vec<IpNet>>>,
    /// Whether a VPC has both DNS resolution and DNS host names.
    pub vpc_dns: Table<String, bool>,
    /// By VPC.
    pub routes: Table<String, Routes>,
    /// By VPC.
    pub endpoints: Table<String, Vec<VpcEndpoint>>,
    /// By security group id.
    pub security_groups: Table<String, Option<SecurityGroup>>,
    /// The VPC of a target group, by its ARN.
    pub target_groups: Table<String, Option<String>>,

    /// The names of the zones that offer an instance type.
    pub offerings: Table<String, BTreeSet<String>>,
    /// By image id.
    pub images: Table<String, Option<ImageFacts>>,
    /// By id and version.
    pub launch_templates: Table<(String, u32), Option<LaunchTemplate>>,
    /// Whether an EC2 key pair exists, by name.
    pub key_pairs: Table<String, bool>,
    /// Whether a placement group exists, by name.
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
    /// The KMS key that EBS uses in this account and region when a volume names none.
    pub default_volume_key: Table<(), String>,
    /// Whether the account has EBS encryption by default, which no volume can opt out of.
    pub volumes_always_encrypted: Table<(), bool>,

    /// The versions that EKS offers, each with whether it is in extended support.
    pub versions: Table<(), BTreeMap<Version, bool>>,
    /// By add-on name and version.
    pub addon_configurations: Table<(String, String), Option<AddonConfiguration>>,
    /// The names of the add-ons that the cluster has, whoever installed them.
    pub addons: Table<(), BTreeSet<String>>,
    /// The principals that have one.
    pub access_entries: Table<(), BTreeSet<String>>,
    /// By principal.
    pub access_entry_types: Table<String, Option<String>>,
    /// As `namespace/name`.
    pub pod_identities: Table<(), BTreeSet<String>>,
    /// EKS's checks of whether the cluster is ready for an upgrade.
    pub insights: Table<(), Vec<Insight>>,
    /// The names of all that the cluster has.
    pub managed_groups: Table<(), BTreeSet<String>>,
    /// By the managed group's name.
    pub group_versions: Table<String, Option<Version>>,
    /// The tags of each, by name.
    pub fargate_profiles: Table<(), BTreeMap<String, Pairs>>,

    /// Whether the caller can use the Kubernetes API.
    pub reach: Table<(), Reach>,
    /// Every node that Kubernetes knows, of any group or none.
    pub nodes: Table<(), Vec<LiveNode>>,
    /// The names of the Pending pods, by namespace.
    pub pending_pods: Table<String, Vec<String>>,
    /// The disruption budgets that allow no eviction at the moment.
    pub budgets: Table<(), Vec<Budget>>,
    /// The autoscalers that run in the cluster.
    pub autoscalers: Table<(), Vec<RunningAutoscaler>>,
    /// Every node and pod, which on a large cluster takes a while.
    pub workloads: Table<(), super::workloads::Workloads>,
    /// The names of an Auto Scaling group's lifecycle hooks, by the group's name.
    pub lifecycle_hooks: Table<String, BTreeSet<String>>,
    /// Whether a stack has termination protection, by the stack's id.
    pub stack_protection: Table<String, bool>,
}
