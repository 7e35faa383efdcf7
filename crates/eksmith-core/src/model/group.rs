use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{NodeRole, Pairs, Subnets, Tree, Version};

/// One node group of either type, with `defaults` merged in.
///
/// Renderers destructure it without `..`, so a new field does not compile until each has dealt with it.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeGroup {
    pub kind: GroupKind,
    pub os: Os,
    /// As written. See [`NodeGroup::image_flavour`] for what applies.
    pub variant: Option<Variant>,
    pub fips: bool,
    pub name_prefix: Option<String>,
    /// The group whose live size it takes over. No stack records this.
    pub renamed_from: Option<String>,
    pub ami: Option<OwnImage>,
    /// Holds the group back. Absent: it follows the cluster.
    pub version: Option<Version>,
    /// Empty only beside the user's own launch template, which then names the type.
    pub instance_types: Vec<InstanceType>,
    pub size: Size,
    pub autoscale: bool,
    pub spot: Option<Spot>,
    pub subnets: Subnets,
    /// Zone names that narrow the subnets, sorted. Empty: all.
    pub zones: Vec<String>,
    pub volume: Volume,
    /// Further volumes, by device name.
    pub extra_volumes: Vec<(String, Volume)>,
    pub role: NodeRole,
    pub instance_profile: Option<String>,
    pub pods_use_node_role: bool,
    pub security_groups: Vec<String>,
    pub cluster_security_group: bool,
    pub ssh: Option<Ssh>,
    pub labels: Pairs,
    pub taints: Vec<Taint>,
    pub kubelet: Kubelet,
    pub bootstrap: Bootstrap,
    pub detailed_monitoring: bool,
    pub placement_group: Option<String>,
    /// Target group ARNs; self-managed only.
    pub target_groups: Vec<String>,
    /// EKS replaces unhealthy nodes; managed only.
    pub node_repair: bool,
    /// The group's own. The cluster's lie under them.
    pub tags: Pairs,
    pub asg_tags: Pairs,
    pub launch_template: Option<OwnLaunchTemplate>,
    pub update: Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GroupKind {
    Managed,
    SelfManaged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Os {
    Al2023,
    Al2,
    Bottlerocket,
    Windows2019,
    Windows2022,
    Windows2025,
}

impl Os {
    pub fn is_windows(self) -> bool {
        matches!(self, Self::Windows2019 | Self::Windows2022 | Self::Windows2025)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Standard,
    Nvidia,
    Neuron,
    Core,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Architecture {
    X86_64,
    Arm64,
}

/// Which of the EKS images a group boots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageFlavour {
    pub os: Os,
    pub architecture: Architecture,
    pub variant: Variant,
    pub fips: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnImage {
    pub id: String,
    /// Absent until AWS has been asked; the OS's usual device stands in.
    pub root_device: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceType {
    pub name: String,
    /// Absent for a type newer than our table, until AWS has been asked.
    pub hardware: Option<Hardware>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    pub architecture: Architecture,
    /// [`Variant::Nvidia`] or [`Variant::Neuron`].
    pub accelerator: Option<Variant>,
    pub vcpus: u32,
    pub memory_mib: u32,
    /// On the default network card.
    pub interfaces: u32,
    pub addresses_per_interface: u32,
    /// Nitro or bare metal, which prefix delegation and IPv6 need.
    pub nitro: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    /// `desired` is written and the group does not autoscale, so it holds on a live group too.
    pub enforced: bool,
}

impl Size {
    /// The size that a group with `live` nodes should have.
    pub fn settle(self, live: u32) -> u32 {
        if self.enforced { self.desired } else { live.max(self.min).min(self.max) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    pub max_price: Option<String>,
    pub on_demand_base: u32,
    pub on_demand_percent: u32,
    /// As Auto Scaling spells it. Absent: `price-capacity-optimized`.
    pub allocation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    pub size_gib: u32,
    pub kind: String,
    pub encrypted: bool,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
    pub kms_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ssh {
    pub key: Option<SshKey>,
    pub cidrs: Vec<IpNet>,
    pub security_groups: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SshKey {
    Name(String),
    Public(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    /// May be empty.
    pub value: String,
    pub effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl TaintEffect {
    pub const ALL: [Self; 3] = [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute];

    /// As Kubernetes spells it.
    pub fn kubernetes(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }

    /// As the EKS API and CloudFormation spell it.
    pub fn eks(self) -> &'static str {
        match self {
            Self::NoSchedule => "NO_SCHEDULE",
            Self::PreferNoSchedule => "PREFER_NO_SCHEDULE",
            Self::NoExecute => "NO_EXECUTE",
        }
    }
}

/// As the kubelet takes it: `key=value:Effect`, or `key:Effect`.
impl std::fmt::Display for Taint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect.kubernetes())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kubelet {
    pub max_pods: Option<u32>,
    pub config: Tree,
    pub args: Vec<String>,
}

/// Scripts and documents are their text; `{file: path}` has been read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bootstrap {
    pub before: Option<String>,
    pub after: Option<String>,
    pub cloud_init: Option<String>,
    pub args: Vec<String>,
    pub settings: Tree,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnLaunchTemplate {
    pub id: String,
    pub version: u32,
    /// Whether it names an image. Absent until AWS has been asked.
    pub has_image: Option<bool>,
    /// The type that it names, once AWS has been asked.
    pub instance_type: Option<InstanceType>,
    /// Where the template has been deleted: the EKS image that the group's stack was made for.
    pub stored_flavour: Option<ImageFlavour>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    pub strategy: Strategy,
    pub batch: Batch,
    pub pause: Duration,
    pub ready_timeout: Duration,
    pub drain_timeout: Duration,
}

impl Default for Update {
    fn default() -> Self {
        let timeout = Duration::from_secs(15 * 60);
        Self {
            strategy: Strategy::Rolling,
            batch: Batch::Count(1),
            pause: Duration::ZERO,
            ready_timeout: timeout,
            drain_timeout: timeout,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Strategy {
    Rolling,
    /// EKS's own rolling update, for a managed group.
    Eks,
    BlueGreen,
    CloudFormation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Batch {
    Count(u32),
    Percent(u32),
}

impl Strategy {
    /// Whether a managed group may be left to EKS's own update. `rolling` is, where eksmith cannot roll it.
    pub fn may_use_eks(self) -> bool {
        matches!(self, Self::Rolling | Self::Eks)
    }
}

impl Batch {
    /// How many of a group's `desired` nodes are spare ones of a roll that stopped at the size `recorded`. A roll adds
    /// one batch at most, so a larger size is an autoscaler's, and all of it stays.
    pub fn spare(self, recorded: u32, desired: u32) -> u32 {
        Some(desired.saturating_sub(recorded)).filter(|spare| *spare <= self.of(recorded)).unwrap_or(0)
    }

    /// How many of `nodes` go at once; at least one.
    pub fn of(self, nodes: u32) -> u32 {
        match self {
            Self::Count(count) => count.max(1),
            Self::Percent(percent) => (nodes.saturating_mul(percent) / 100).max(1),
        }
    }
}

impl NodeGroup {
    /// Whether the image is the user's, by `ami` or in their own launch template.
    pub fn has_own_image(&self) -> bool {
        self.ami.is_some()
            || self
                .launch_template
                .as_ref()
                .is_some_and(|own| self.kind == GroupKind::SelfManaged || own.has_image == Some(true))
    }

    /// Whether EKS adds its own bootstrap to the user data.
    pub fn eks_bootstraps(&self) -> bool {
        self.kind == GroupKind::Managed && !self.has_own_image()
    }

    /// The instance types that it lists, and the one that the user's own launch template names.
    pub fn all_types(&self) -> impl Iterator<Item = &InstanceType> {
        self.instance_types.iter().chain(self.launch_template.iter().flat_map(|own| &own.instance_type))
    }

    /// The EKS image that fits the group. Absent while none of its instance types is known.
    pub fn image_flavour(&self) -> Option<ImageFlavour> {
        let known: Vec<Hardware> = self.all_types().filter_map(|kind| kind.hardware).collect();
        let Some(&Hardware { architecture, .. }) = known.first() else {
            return self.launch_template.as_ref()?.stored_flavour;
        };
        let implied = match known.iter().find_map(|hardware| hardware.accelerator) {
            _ if self.os.is_windows() => Variant::Core,
            // Bottlerocket's standard image carries the Neuron driver.
            Some(Variant::Neuron) if self.os == Os::Bottlerocket => Variant::Standard,
            accelerator => accelerator.unwrap_or(Variant::Standard),
        };
        Some(ImageFlavour {
            os: self.os,
            architecture,
            variant: self.variant.unwrap_or(implied),
            fips: self.fips,
        })
    }
}
