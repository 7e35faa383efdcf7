use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Network, NodeGroup, NodeRoleId, Pairs, Region, Role, RoleDefinition, Tree, Version};
use crate::finding::KeyPath;

/// Which cluster a spec is about, and which share of it the spec owns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// `name`: the cluster's name in EKS.
    pub name: String,
    /// `region`, which also decides the partition of every ARN.
    pub region: Region,
    /// `attach.owner`: set when the cluster is someone else's.
    pub attach: Option<String>,
}

/// A whole spec, resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// The cluster's name and region, and the owner of an attached spec.
    pub target: Target,
    /// Absent only on an attached cluster, until AWS has been asked.
    pub version: Option<Version>,
    /// `account`: credentials of any other account are refused. Absent: any will do.
    pub account: Option<String>,
    /// `tags`: on everything that takes tags, instances and volumes included.
    pub tags: Pairs,
    /// `network`: the VPC, and how pods and services are addressed.
    pub network: Network,
    /// Absent on an attached cluster.
    pub control_plane: Option<ControlPlane>,
    /// `access`: who may use the Kubernetes API.
    pub access: Access,
    /// Those listed and those implied: the three defaults, and the Pod Identity agent where a role needs it.
    pub addons: BTreeMap<String, Addon>,
    /// Every node role that the spec makes: those in `roles`, those written in a group, and the default ones.
    pub node_roles: BTreeMap<NodeRoleId, RoleDefinition>,
    /// By `namespace/name`.
    pub service_accounts: BTreeMap<String, ServiceAccount>,
    /// True also when something uses IRSA.
    pub oidc: bool,
    /// `autoscaler`: what adds and removes nodes as pods need them.
    pub autoscaler: Autoscaler,
    /// `None` also when no group is self-managed.
    pub drainer: Drainer,
    /// `fargateProfiles`, by their names in the spec.
    pub fargate_profiles: BTreeMap<String, FargateProfile>,
    /// `autoMode`. Absent: Auto Mode is off.
    pub auto_mode: Option<AutoMode>,
    /// `nodeGroups`, by their names in the spec, each with `defaults` merged in.
    pub node_groups: BTreeMap<String, NodeGroup>,
}

impl Cluster {
    /// The tags that add-ons, service accounts and Fargate profiles have of their own, and where they are written.
    pub(crate) fn own_tags(&self) -> impl Iterator<Item = (KeyPath, &Pairs)> {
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

/// `controlPlane`: the settings of the EKS cluster itself.
#[derive(Clone, Debug, PartialEq)]
pub struct ControlPlane {
    /// From where the Kubernetes API can be reached.
    pub endpoint: Endpoint,
    /// Log types as EKS spells them.
    pub logs: BTreeSet<String>,
    /// How long CloudWatch keeps those logs. Means nothing while `logs` is empty.
    pub log_retention_days: u32,
    /// The ARN of the KMS key that encrypts Kubernetes secrets. Absent: a key of AWS's own does.
    pub secrets_key: Option<String>,
    /// The role that EKS assumes to manage the cluster.
    pub role: Role,
    /// The ids of further security groups on the control plane's network interfaces.
    pub security_groups: Vec<String>,
    /// Subnets of an existing network for the control plane's interfaces. Empty: the network's own.
    pub subnets: Vec<String>,
    /// Whether EKS refuses to delete the cluster.
    pub deletion_protection: bool,
    /// What happens when the version's standard support ends.
    pub support: Support,
    /// Whether AWS may shift traffic away from an impaired zone.
    pub zonal_shift: bool,
}

/// `controlPlane.endpoint`: from where the Kubernetes API can be reached.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// From the internet, by the addresses in `public_cidrs`.
    pub public: bool,
    /// From inside the VPC.
    pub private: bool,
    /// Who may connect from the internet. Means nothing while `public` is false.
    pub public_cidrs: Vec<IpNet>,
}

/// `controlPlane.support`: what happens when a version's standard support ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// EKS upgrades the control plane.
    Standard,
    /// The cluster keeps its version, at a surcharge.
    Extended,
}

/// `access`: the people and pipelines that may use the Kubernetes API. Nodes get access by their role.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// Whether whoever creates the cluster is an admin.
    pub creator: Creator,
    /// The ARNs of the roles and users that administer the whole cluster.
    pub admins: BTreeSet<String>,
    /// Narrower access, by the names in the spec.
    pub entries: BTreeMap<String, AccessEntry>,
    /// True unless AWS has said that the aws-auth ConfigMap is the only way into an attached cluster.
    pub entries_supported: bool,
}

/// Whether the principal that creates the cluster is one of its admins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Creator {
    /// The spec says `creator: false`.
    Excluded,
    /// An admin, but AWS has not been asked who.
    Unknown,
    /// An admin, with the ARN of this role or user.
    Known(String),
}

/// One of `access.entries`: what one IAM principal may do in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct AccessEntry {
    /// The ARN of a role or user.
    pub principal: String,
    /// EKS's access policies, each for the whole cluster or for some namespaces.
    pub policies: Vec<AccessPolicy>,
    /// Kubernetes groups, for the user's own role bindings.
    pub groups: Vec<String>,
    /// The name that Kubernetes sees. Absent: EKS derives it from the ARN.
    pub username: Option<String>,
}

/// One of EKS's access policies, and where it applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessPolicy {
    /// In full, even if the spec gives a short name such as `view`.
    pub arn: String,
    /// Empty: the whole cluster.
    pub namespaces: Vec<String>,
}

/// One of `addons`: software that EKS installs in the cluster and keeps running.
#[derive(Clone, Debug, PartialEq)]
pub struct Addon {
    /// Which release to install.
    pub version: AddonVersion,
    /// As the user wrote it. What the network settings add to vpc-cni's is merged in by synth.
    pub config: Tree,
    /// What an update does to fields that someone has changed in the cluster.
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
    pub(crate) fn implied() -> Self {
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

/// An add-on's `version`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddonVersion {
    /// EKS's default for the cluster's version, pinned at first apply.
    Default,
    /// The newest for the cluster's version, pinned at first apply.
    Latest,
    /// The one that the spec names, such as `v1.50.0-eksbuild.1`.
    Exact(String),
}

/// An add-on's `resolveConflicts`: what EKS does about a field that someone has changed in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResolveConflicts {
    /// It keeps the changed value.
    Preserve,
    /// It puts its own value back.
    Overwrite,
    /// It leaves the value alone, and the update may fail.
    None,
}

/// The role that an add-on's pods get by Pod Identity.
#[derive(Clone, Debug, PartialEq)]
pub struct AddonIdentity {
    /// The name of the add-on's service account, without its namespace.
    pub service_account: String,
    /// An existing role, or one that is made in the add-on's stack.
    pub role: Role,
}

/// One of `serviceAccounts`: an IAM role for the pods of one Kubernetes service account.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceAccount {
    /// The part of its key before the slash.
    pub namespace: String,
    /// The part of its key after the slash.
    pub name: String,
    /// How pods get the role's credentials.
    pub via: Via,
    /// An existing role, or one that eksmith makes.
    pub role: Role,
    /// Leave the Kubernetes ServiceAccount to someone else, such as a Helm chart.
    pub role_only: bool,
    /// On the Kubernetes object.
    pub labels: Pairs,
    /// On the Kubernetes object, beside the one that names the role for IRSA.
    pub annotations: Pairs,
    /// On the role and the association. The cluster's lie under them.
    pub tags: Pairs,
}

/// A service account's `via`: how its pods get the role's credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// From the Pod Identity agent, which runs on Linux EC2 nodes only.
    PodIdentity,
    /// From STS, for a token that the cluster's OIDC issuer signs ("IAM roles for service accounts").
    Irsa,
}

/// `autoscaler`: what adds and removes nodes as pods need them.
#[derive(Clone, Debug, PartialEq)]
pub enum Autoscaler {
    /// eksmith sets up none. The user may still run their own.
    None,
    /// eksmith installs the Cluster Autoscaler, which sizes the groups that have `autoscale`.
    ClusterAutoscaler {
        /// The container image. Absent: the release for the cluster's version.
        image: Option<String>,
        /// Further flags for it.
        args: Vec<String>,
    },
    /// eksmith makes Karpenter's roles and queue. The user installs its chart.
    Karpenter,
}

/// `drainer`: what drains a self-managed node before Auto Scaling ends it.
#[derive(Clone, Debug, PartialEq)]
pub enum Drainer {
    /// Nothing does, so a node that Auto Scaling ends by itself takes its pods with it.
    None,
    /// AWS's node termination handler, which runs in the cluster.
    Handler {
        /// The container image. Absent: AWS's release.
        image: Option<String>,
    },
    /// eksmith's Lambda function, which runs outside the cluster.
    Lambda {
        /// The path of its zip file. Absent: the one that came with eksmith.
        package: Option<PathBuf>,
    },
}

/// One of `fargateProfiles`: which pods run on Fargate, and in which subnets.
#[derive(Clone, Debug, PartialEq)]
pub struct FargateProfile {
    /// A pod that fits any of these runs on Fargate.
    pub selectors: Vec<FargateSelector>,
    /// Empty: the network's private subnets.
    pub subnets: Vec<String>,
    /// Its own. The cluster's lie under them.
    pub tags: Pairs,
}

/// Which pods a Fargate profile takes.
#[derive(Clone, Debug, PartialEq)]
pub struct FargateSelector {
    /// The pods' namespace, in which `*` and `?` are wildcards.
    pub namespace: String,
    /// Labels that a pod must all have. Empty: every pod of the namespace.
    pub labels: Pairs,
}

/// `autoMode`: EKS launches and replaces nodes by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct AutoMode {
    /// The built-in node pools to turn on, as EKS spells them: `general-purpose` and `system`.
    pub node_pools: Vec<String>,
}
