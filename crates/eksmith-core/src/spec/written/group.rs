//! The sections of a node group.

use std::time::Duration;

use ipnet::IpNet;

use super::RoleDefinition;
use super::prelude::*;
use crate::model::{self, Batch, GroupKind, Os, Pairs, Strategy, TaintEffect, Tree, Variant, Version, words};

/// Text that is written in place or kept in a file.
pub type Content = Either<String, File>;

section! {
    /// A group of nodes. A key that its type or its OS cannot honour is refused, never dropped.
    NodeGroup {
        /// An EKS managed node group, or an Auto Scaling group of your own. Default: `managed`.
        "type" kind: GroupKind,
        /// The operating system. Default: `al2023`.
        "os" os: Os,
        /// Which image of the OS; `core` and `full` are those of Windows. Default: like the architecture,
        /// it follows from the instance types.
        "variant" variant: Variant,
        /// Uses Bottlerocket's FIPS image. Default: `false`.
        "fips" fips: bool,
        /// Starts the group's name in AWS, and is its instances' `Name` tag. Default: the cluster's name
        /// and the group's.
        "namePrefix" name_prefix: String,
        /// The group's earlier name. It starts with as many nodes as that group has, which is then drained. Once
        /// that group is gone, this does nothing.
        "renamedFrom" renamed_from: String,
        /// The id of your own image, which needs `os` spelt out. Default: the EKS image, pinned at the
        /// first apply.
        "ami" ami: String,
        /// Holds the group at this Kubernetes version through an upgrade. Default: it follows the cluster.
        "version" version: Version,
        /// Instance types of one architecture, in order of preference. Default: `t3.medium`.
        "instanceTypes" instance_types: Vec<String>,
        /// How many nodes. A value that is left out yields to those given.
        "size" size: Size,
        /// A Cluster Autoscaler, ours or yours, may size the group. Default: whether the spec has
        /// `autoscaler: clusterAutoscaler`.
        "autoscale" autoscale: bool,
        /// Uses Spot instances. Only a self-managed group takes options. Default: `false`.
        "spot" spot: Either<bool, Spot>,
        /// `private`, `public`, or subnet ids. Default: `private`.
        "subnets" subnets: Vec<String>,
        /// Narrows the subnets to those in these zones.
        "zones" zones: Vec<String>,
        /// The volume that holds images and pod data.
        "volume" volume: Volume,
        /// Further volumes, by device name, such as `/dev/xvdf`.
        "extraVolumes" extra_volumes: Named<Volume>,
        /// A key of `roles`, the ARN of an existing role, or a role of the group's own. Default: one role
        /// that all such groups share, and another for Windows.
        "role" role: Either<String, RoleDefinition>,
        /// The name of an existing instance profile, in place of `role`. Self-managed only.
        "instanceProfile" instance_profile: String,
        /// Lets pods reach the instance metadata service, and so the node's role. Default: `false`.
        "podsUseNodeRole" pods_use_node_role: bool,
        /// Security group ids, in addition to the cluster's.
        "securityGroups" security_groups: Vec<String>,
        /// `false` leaves only those in `securityGroups`. Default: `true`.
        "clusterSecurityGroup" cluster_security_group: bool,
        /// SSH access, or Remote Desktop on Windows. With no source given, no port is opened.
        "ssh" ssh: Ssh,
        /// Kubernetes labels on the nodes.
        "labels" labels: Pairs,
        /// Kubernetes taints on the nodes.
        "taints" taints: Vec<Either<model::Taint, Taint>>,
        /// Kubelet settings.
        "kubelet" kubelet: Kubelet,
        /// What a node runs and is told when it first boots.
        "bootstrap" bootstrap: Bootstrap,
        /// CloudWatch metrics every minute, at a charge. Default: `false`.
        "detailedMonitoring" detailed_monitoring: bool,
        /// The name of an existing placement group.
        "placementGroup" placement_group: String,
        /// The ARNs of load balancer target groups that the instances join. Self-managed only.
        "targetGroups" target_groups: Vec<String>,
        /// EKS replaces unhealthy nodes. Managed only. Default: `false`.
        "nodeRepair" node_repair: bool,
        /// Tags on the group, its Auto Scaling group, instances, volumes and network interfaces.
        "tags" tags: Pairs,
        /// Tags on the Auto Scaling group alone.
        "asgTags" asg_tags: Pairs,
        /// Your own launch template, in place of every key that would shape ours.
        "launchTemplate" launch_template: LaunchTemplate,
        /// How nodes are replaced.
        "update" update: Update,
    }

    /// The number of nodes in a group.
    Size {
        /// The fewest. Default: 2, or `desired` or `max` where that is less.
        "min" min: u32,
        /// How many a new group starts with. Default: `min`, so `min: 0` starts with none. A live group
        /// is held to it only if it is written and the group does not autoscale.
        "desired" desired: u32,
        /// The most. Default: 4, or `min` or `desired` where that is more.
        "max" max: u32,
    }

    /// Spot options of a self-managed group.
    Spot {
        /// The most to pay, in US dollars an hour. Default: the On-Demand price.
        "maxPrice" max_price: String,
        /// How many nodes are On-Demand before any is Spot. Default: 0.
        "onDemandBase" on_demand_base: u32,
        /// The percentage of the rest that is On-Demand. Default: 0.
        "onDemandPercent" on_demand_percent: u32,
        /// How Auto Scaling picks among instance types. Default: `price-capacity-optimized`.
        "allocation" allocation: Allocation,
    }

    /// An EBS volume.
    Volume {
        /// In GiB. Default: 30, and 50 for the root of Windows.
        "size" size: u32,
        /// The volume type. Default: `gp3`.
        "type" kind: String,
        /// Encrypts the volume. Default: `true`.
        "encrypted" encrypted: bool,
        /// Provisioned IOPS. Optional for `gp3`, and required for `io1` and `io2`.
        "iops" iops: u32,
        /// In MiB/s, for `gp3`.
        "throughput" throughput: u32,
        /// A KMS key's id, alias or ARN. Default: the account's key for EBS.
        "kmsKey" kms_key: String,
    }

    /// SSH access to the nodes.
    Ssh {
        /// The name of an existing EC2 key pair.
        "keyName" key_name: String,
        /// An OpenSSH public key, in place of `keyName`.
        "publicKey" public_key: Content,
        /// The address ranges that may connect.
        "cidrs" cidrs: Vec<IpNet>,
        /// The security groups whose members may connect.
        "securityGroups" security_groups: Vec<String>,
    }

    /// A taint, spelt out.
    Taint {
        /// The taint's key. Required.
        "key" key: String,
        /// The taint's value. Default: empty.
        "value" value: String,
        /// What happens to pods that do not tolerate it. Required.
        "effect" effect: TaintEffect,
    }

    /// Kubelet settings, turned into what each OS needs.
    Kubelet {
        /// The most pods on a node. Default: what the instance type has addresses for.
        "maxPods" max_pods: u32,
        /// Fields of the KubeletConfiguration.
        "config" config: Tree,
        /// Further flags, such as `--v=3`.
        "args" args: Vec<String>,
    }

    /// A node's first boot. Text arrives as typed, but for its line ends.
    Bootstrap {
        /// A script that runs before the kubelet starts.
        "before" before: Content,
        /// A script that runs after the kubelet has started.
        "after" after: Content,
        /// A cloud-config or MIME document. Amazon Linux only.
        "cloudInit" cloud_init: Content,
        /// Arguments for the bootstrap script of `al2` or Windows.
        "args" args: Vec<String>,
        /// On Bottlerocket, the tree under `settings`. On `al2023`, the tree under the NodeConfig's `spec`.
        "settings" settings: Tree,
    }

    /// Text that is kept in a file.
    File {
        /// The path, relative to the spec file that names it. Required.
        "file" file: RelativePath,
    }

    /// An existing launch template.
    LaunchTemplate {
        /// The template's id. Required.
        "id" id: String,
        /// The version's number. Changing it replaces the nodes. Required.
        "version" version: u32,
    }

    /// How a group's nodes are replaced.
    Update {
        /// With `rolling` eksmith replaces them in batches. `blueGreen` makes a whole new group first. `eks` leaves
        /// a managed group to EKS's own update, and `cloudFormation` a self-managed one to its stack's update policy,
        /// for templates that you deploy yourself. Neither of those two waits for pods. Default: `rolling`.
        "strategy" strategy: Strategy,
        /// How many nodes go at once. Default: 1.
        "batch" batch: Batch,
        /// The wait between batches. Default: `0s`.
        "pause" pause: Duration,
        /// How long a new node has to become ready. Default: `15m`.
        "readyTimeout" ready_timeout: Duration,
        /// How long a node's pods have to leave. Default: `15m`.
        "drainTimeout" drain_timeout: Duration,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Allocation {
    PriceAndCapacity,
    Capacity,
    CapacityInOrder,
    LowestPrice,
}

words! {
    Allocation {
        PriceAndCapacity = "price-capacity-optimized", Capacity = "capacity-optimized",
        CapacityInOrder = "capacity-optimized-prioritized", LowestPrice = "lowest-price",
    }
}
