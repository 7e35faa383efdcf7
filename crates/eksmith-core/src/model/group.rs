use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{NodeRole, Pairs, Subnets, Tree, Version};

/// One node group of either type, with `defaults` merged in.
///
/// Renderers destructure it without `..`, so a new field does not compile until each has dealt with it.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeGroup {
    /// `type`: whether EKS manages the group.
    pub kind: GroupKind,
    /// `os`, which decides the image and the form of the user data.
    pub os: Os,
    /// As written. See [`NodeGroup::image_flavour`] for what applies.
    pub variant: Option<Variant>,
    /// Whether it boots Bottlerocket's FIPS image.
    pub fips: bool,
    /// Starts its name in AWS, and is its instances' `Name` tag. Absent: the cluster's name and the group's.
    pub name_prefix: Option<String>,
    /// The group whose live size it takes over. No stack records this.
    pub renamed_from: Option<String>,
    /// The user's own image. Absent: an EKS image, or the one in the user's launch template.
    pub ami: Option<OwnImage>,
    /// Holds the group back. Absent: it follows the cluster.
    pub version: Option<Version>,
    /// Empty only beside the user's own launch template, which then names the type.
    pub instance_types: Vec<InstanceType>,
    /// How many nodes it has.
    pub size: Size,
    /// Whether it is tagged so that a Cluster Autoscaler finds it and may size it.
    pub autoscale: bool,
    /// Absent: every instance is On-Demand.
    pub spot: Option<Spot>,
    /// Where its instances are launched.
    pub subnets: Subnets,
    /// Zone names that narrow the subnets, sorted. Empty: all.
    pub zones: Vec<String>,
    /// The volume that holds container images and pod data: the root, or on Bottlerocket the second one.
    pub volume: Volume,
    /// Further volumes, by device name.
    pub extra_volumes: Vec<(String, Volume)>,
    /// The IAM role of its nodes.
    pub role: NodeRole,
    /// The name of an existing instance profile, in place of a role; self-managed only.
    pub instance_profile: Option<String>,
    /// The settings that only the launch template takes.
    pub launch: Launch,
    /// Absent: the nodes have no key, and no port is opened.
    pub ssh: Option<Ssh>,
    /// Kubernetes labels on its nodes.
    pub labels: Pairs,
    /// Kubernetes taints on its nodes.
    pub taints: Vec<Taint>,
    /// Settings for the kubelet, which the user data puts in each OS's terms.
    pub kubelet: Kubelet,
    /// What a node runs and is told when it first boots.
    pub bootstrap: Bootstrap,
    /// Target group ARNs; self-managed only.
    pub target_groups: Vec<String>,
    /// EKS replaces unhealthy nodes; managed only.
    pub node_repair: bool,
    /// The group's own. The cluster's lie under them.
    pub tags: Pairs,
    /// Tags on the Auto Scaling group alone, so that changing them replaces no node.
    pub asg_tags: Pairs,
    /// The user's own launch template. Absent: eksmith makes one from the other fields.
    pub launch_template: Option<OwnLaunchTemplate>,
    /// How its nodes are replaced.
    pub update: Update,
}

/// What EC2 is told about an instance, and nothing inside the instance needs to know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Whether pods can reach the instance metadata service, and so the node's role.
    pub pods_use_node_role: bool,
    /// The ids of security groups that its instances get beside the cluster's.
    pub security_groups: Vec<String>,
    /// False leaves its instances with only those in `security_groups`.
    pub cluster_security_group: bool,
    /// Whether EC2 sends metrics every minute, at a charge.
    pub detailed_monitoring: bool,
    /// The name of an existing placement group for its instances.
    pub placement_group: Option<String>,
}

/// A group's `type`: who looks after its instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GroupKind {
    /// An EKS managed node group. EKS owns the Auto Scaling group, and replaces the nodes.
    Managed,
    /// An Auto Scaling group in eksmith's own stack.
    SelfManaged,
}

/// A group's `os`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Os {
    /// Amazon Linux 2023, which nodeadm joins to the cluster.
    Al2023,
    /// Amazon Linux 2, which has no image after [`LAST_AL2`](crate::catalog::LAST_AL2).
    Al2,
    /// Bottlerocket, which takes settings as TOML and runs no scripts.
    Bottlerocket,
    /// Windows Server 2019.
    Windows2019,
    /// Windows Server 2022.
    Windows2022,
    /// Windows Server 2025, which has images from Kubernetes 1.35.
    Windows2025,
}

impl Os {
    /// Whether it is any release of Windows Server.
    pub fn is_windows(self) -> bool {
        matches!(self, Self::Windows2019 | Self::Windows2022 | Self::Windows2025)
    }
}

/// A group's `variant`: which of an OS's images it boots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    /// Linux, for instances without an accelerator.
    Standard,
    /// Linux with the drivers for NVIDIA GPUs.
    Nvidia,
    /// Linux with the drivers for AWS Inferentia and Trainium.
    Neuron,
    /// Windows Server Core, which has no desktop.
    Core,
    /// Windows Server with its desktop.
    Full,
}

/// The processor that an instance type has and an image is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Architecture {
    /// Intel and AMD.
    X86_64,
    /// AWS Graviton.
    Arm64,
}

/// Which of the EKS images a group boots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageFlavour {
    /// The group's `os`.
    pub os: Os,
    /// That of the group's instance types.
    pub architecture: Architecture,
    /// The group's `variant`, or the one that its instance types call for.
    pub variant: Variant,
    /// Whether it is Bottlerocket's FIPS image.
    pub fips: bool,
}

/// A group's `ami`: an image that the user chose. EKS adds no bootstrap to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnImage {
    /// Such as `ami-0a1b2c3d4e5f67890`.
    pub id: String,
    /// Absent until AWS has been asked; the OS's usual device stands in.
    pub root_device: Option<String>,
}

/// One of a group's `instanceTypes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceType {
    /// As EC2 spells it, such as `m5.large`.
    pub name: String,
    /// Absent for a type newer than our table, until AWS has been asked.
    pub hardware: Option<Hardware>,
}

/// What an instance type has, as far as it decides the image and how many pods fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    /// The processor, which the image must be built for.
    pub architecture: Architecture,
    /// [`Variant::Nvidia`] or [`Variant::Neuron`].
    pub accelerator: Option<Variant>,
    /// The default number of virtual CPUs.
    pub vcpus: u32,
    /// All its memory, before the kubelet reserves any.
    pub memory_mib: u32,
    /// How many network interfaces it can have on the default network card.
    pub interfaces: u32,
    /// IPv4 addresses on each interface, counting the interface's own.
    pub addresses_per_interface: u32,
    /// Nitro or bare metal, which prefix delegation and IPv6 need.
    pub nitro: bool,
}

/// A group's `size`, in nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    /// The fewest that it may have.
    pub min: u32,
    /// How many a new group starts with. For a live group, see [`Size::settle`].
    pub desired: u32,
    /// The most that it may have.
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

/// A group's `spot`. Only a self-managed group takes other values than the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    /// The most to pay, in US dollars an hour. Absent: the On-Demand price.
    pub max_price: Option<String>,
    /// How many nodes are On-Demand before any is Spot.
    pub on_demand_base: u32,
    /// The percentage of the remaining nodes that is On-Demand, from 0 to 100.
    pub on_demand_percent: u32,
    /// As Auto Scaling spells it. Absent: `price-capacity-optimized`.
    pub allocation: Option<String>,
}

/// An EBS volume on each of a group's instances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    /// The spec's `size`. A root volume cannot be smaller than its image.
    pub size_gib: u32,
    /// The spec's `type`, as EC2 spells it, such as `gp3`.
    pub kind: String,
    /// False has no effect in an account that encrypts every volume by default.
    pub encrypted: bool,
    /// Provisioned I/O operations a second. Absent: what the type gives by itself.
    pub iops: Option<u32>,
    /// In MiB/s, for `gp3`. Absent: what the type gives by itself.
    pub throughput: Option<u32>,
    /// A KMS key's id, alias or ARN. Absent: the account's default key for EBS.
    pub kms_key: Option<String>,
}

/// A group's `ssh`: SSH access, or Remote Desktop on Windows. With no source, no port is opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ssh {
    /// Absent: the instances get no key pair.
    pub key: Option<SshKey>,
    /// The address ranges that may connect.
    pub cidrs: Vec<IpNet>,
    /// The ids of the security groups whose members may connect.
    pub security_groups: Vec<String>,
}

/// The key that opens a group's nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SshKey {
    /// `keyName`: an EC2 key pair that exists already.
    Name(String),
    /// `publicKey`: the text of an OpenSSH public key, of which eksmith makes a key pair.
    Public(String),
}

/// A Kubernetes taint, which keeps pods that do not tolerate it off a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Taint {
    /// What a toleration names, in the form of a label's key.
    pub key: String,
    /// May be empty.
    pub value: String,
    /// What happens to pods that do not tolerate it.
    pub effect: TaintEffect,
}

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TaintEffect {
    /// No new one is placed on the node. Those that run there stay.
    NoSchedule,
    /// A new one is placed on the node only if it fits nowhere else.
    PreferNoSchedule,
    /// No new one is placed on the node, and those that run there are evicted.
    NoExecute,
}

impl TaintEffect {
    /// Every effect, for lists of choices and for parsing.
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

/// A group's `kubelet`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kubelet {
    /// As written. See [`max_pods`](crate::bootstrap::max_pods) for the limit that applies.
    pub max_pods: Option<u32>,
    /// Fields of the KubeletConfiguration.
    pub config: Tree,
    /// Further flags, such as `--v=3`.
    pub args: Vec<String>,
}

/// Scripts and documents are their text; `{file: path}` has been read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bootstrap {
    /// A script that runs before the kubelet starts.
    pub before: Option<String>,
    /// A script that runs once the kubelet answers.
    pub after: Option<String>,
    /// A cloud-config or MIME document; Amazon Linux only.
    pub cloud_init: Option<String>,
    /// Options for the bootstrap script of Amazon Linux 2 or Windows, each followed by its value.
    pub args: Vec<String>,
    /// On Bottlerocket, the tree under `settings`. On Amazon Linux 2023, that under the NodeConfig's `spec`.
    pub settings: Tree,
}

/// A group's `launchTemplate`: one that the user made, in place of eksmith's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnLaunchTemplate {
    /// Such as `lt-0a1b2c3d4e5f67890`.
    pub id: String,
    /// The version's number. Changing it replaces the nodes.
    pub version: u32,
    /// Whether it names an image. Absent until AWS has been asked.
    pub has_image: Option<bool>,
    /// The type that it names, once AWS has been asked.
    pub instance_type: Option<InstanceType>,
    /// Where the template has been deleted: the EKS image that the group's stack was made for.
    pub stored_flavour: Option<ImageFlavour>,
}

/// A group's `update`: how its nodes are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    /// Who replaces them, and whether in the same group.
    pub strategy: Strategy,
    /// How many go at once.
    pub batch: Batch,
    /// The wait between two batches.
    pub pause: Duration,
    /// How long a new node has to become Ready.
    pub ready_timeout: Duration,
    /// How long a node's pods have to leave.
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

/// A group's `update.strategy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Strategy {
    /// eksmith replaces the nodes in batches.
    Rolling,
    /// EKS's own rolling update, for a managed group.
    Eks,
    /// A whole new group is made, and then the old one is drained and deleted.
    BlueGreen,
    /// The stack's update policy replaces them. For a self-managed group whose templates the user deploys.
    CloudFormation,
}

/// A group's `update.batch`: how many nodes are replaced at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Batch {
    /// This many, whatever the group's size.
    Count(u32),
    /// This percentage of the group's nodes, rounded down, but at least one.
    Percent(u32),
}

impl Strategy {
    /// Whether a managed group may be left to EKS's own update. `rolling` is, where eksmith cannot roll it.
    pub fn may_use_eks(self) -> bool {
        matches!(self, Self::Rolling | Self::Eks)
    }
}

impl Batch {
    /// How many of a group's `desired` nodes are spare ones of a roll that stopped and left this `record`: the size to
    /// return to and how many it had added, as in `4+1`. A larger size is an autoscaler's, and all of it stays.
    ///
    /// The first release recorded the size alone, and added one batch at most.
    pub fn spare(self, record: &str, desired: u32) -> u32 {
        let mut numbers = record.split('+').map_while(|number| number.parse().ok());
        let Some(size) = numbers.next() else { return 0 };
        let added = numbers.next().unwrap_or(self.of(size));
        Some(desired.saturating_sub(size)).filter(|spare| *spare <= added).unwrap_or(0)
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

    /// Whether EKS adds its own bootstrap to the user data. Any image id turns that off. EKS User Guide,
    /// "Customize managed nodes with launch templates".
    pub(crate) fn eks_bootstraps(&self) -> bool {
        self.kind == GroupKind::Managed && !self.has_own_image()
    }

    /// The instance types that it lists, and the one that the user's own launch template names.
    pub(crate) fn all_types(&self) -> impl Iterator<Item = &InstanceType> {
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
            // It is assumed that Bottlerocket's standard image carries the Neuron driver, since EKS has no
            // other for it.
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
