//! A node group's names, size, version, Spot options, security and updates.

use base64::Engine;

use crate::finding::KeyPath;
use crate::finding::offline::{
    API_CLOSED_TO_NODES, INCOMPATIBLE, OUT_OF_RANGE, RISKY, SIZE_ORDER, VERSION_SKEW,
};
use crate::finding::reading::INVALID_VALUE;
use crate::model::{Batch, GroupKind, IpFamily, NodeGroup, Size, Spot, Ssh, SshKey, Version};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::tag_rules::Tagged;
use crate::parts::checking::{arn, text};
use crate::suggest::quoted;

impl SpecChecks<'_> {
    pub fn group_count(&mut self) {
        let managed =
            self.cluster.node_groups.values().filter(|group| group.kind == GroupKind::Managed).count();
        // AWS General Reference, "Amazon EKS endpoints and quotas", as for the nodes of a group.
        self.quota(managed, 30, KeyPath::of("nodeGroups"), "managed groups in a cluster");
        self.quota(
            self.cluster.node_groups.len(),
            500,
            KeyPath::of("nodeGroups"),
            "Auto Scaling groups in a region",
        );
    }

    pub fn group(&mut self, key: &str, group: &NodeGroup, path: &KeyPath) {
        self.name(key, &text::EKS, path.clone(), "a node group");
        if let Some(prefix) = &group.name_prefix {
            self.name(prefix, &text::ADDON, path.keys("namePrefix"), "a node group");
        }
        if let Some(image) = &group.ami {
            self.id(&image.id, "ami", path.keys("ami"));
        }
        if let Some(own) = &group.launch_template {
            self.id(&own.id, "lt", path.keys("launchTemplate.id"));
            self.within(
                own.version,
                1..=u32::MAX,
                path.keys("launchTemplate.version"),
                "a launch template's version",
            );
        }
        if let Some(profile) = &group.instance_profile {
            self.name(profile, &text::IAM, path.keys("instanceProfile"), "an instance profile");
        }
        if let Some(name) = &group.launch.placement_group {
            self.ec2_name(name, path.keys("placementGroup"), "a placement group");
        }
        for target in &group.target_groups {
            self.arn(target, &arn::TARGET_GROUP, path.keys("targetGroups").name(target));
        }
        // Auto Scaling User Guide, "Quotas for Amazon EC2 Auto Scaling".
        self.at_most(group.target_groups.len(), 50, path.keys("targetGroups"), "target groups");
        if let Some(version) = group.version {
            self.skew(version, path.keys("version"), "the group");
        }
        if let Some(limit) = group.kubelet.max_pods {
            self.within(limit, 1..=u32::MAX, path.keys("kubelet.maxPods"), "`maxPods`");
        }
        if let Some(spot) = &group.spot {
            self.spot(spot, group.size, &path.keys("spot"));
        }
        if let Some(ssh) = &group.ssh {
            self.ssh(ssh, group, &path.keys("ssh"));
        }
        self.size(group, &path.keys("size"));
        self.subnets(&group.subnets, path.keys("subnets"));
        self.group_zones(&group.zones, &path.keys("zones"));
        self.security_groups(group, path);
        self.update(group, &path.keys("update"));
        self.tags(&group.tags, &path.keys("tags"), Tagged::Group);
        self.tags(&group.asg_tags, &path.keys("asgTags"), Tagged::AutoScalingGroup);
        if group.os.is_windows() {
            self.windows(path);
        }
    }

    pub fn skew(&mut self, version: Version, path: KeyPath, what: &str) {
        let Some(cluster) = self.cluster.version else { return };
        if version > cluster {
            self.report(
                VERSION_SKEW,
                path,
                format!("{what} would run {version}, which is newer than the control plane's {cluster}"),
            );
        } else if cluster.minor - version.minor > 3 {
            self.report(VERSION_SKEW, path, format!("{what} would run {version}, more than three versions behind the control plane's {cluster}"));
        }
    }

    fn size(&mut self, group: &NodeGroup, path: &KeyPath) {
        let Size { min, desired, max, .. } = group.size;
        if min > max {
            self.report(SIZE_ORDER, path.keys("min"), format!("`min` is {min}, which is above `max`, {max}"));
        } else if desired > max {
            self.report(
                SIZE_ORDER,
                path.keys("desired"),
                format!("`desired` is {desired}, which is above `max`, {max}"),
            );
        } else if desired < min {
            self.report(
                SIZE_ORDER,
                path.keys("desired"),
                format!("`desired` is {desired}, which is below `min`, {min}"),
            );
        } else if group.kind == GroupKind::Managed {
            self.within(max, 1..=u32::MAX, path.keys("max"), "a managed group's `max`");
            self.quota(max as usize, 450, path.keys("max"), "nodes in a managed group");
        }
    }

    fn spot(&mut self, spot: &Spot, size: Size, path: &KeyPath) {
        let is_price = |price: &str| {
            price.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
                // Auto Scaling API Reference, "InstancesDistribution".
                && price.parse().is_ok_and(|dollars: f64| dollars >= 0.001)
        };
        if let Some(price) = spot.max_price.as_ref().filter(|price| !is_price(price)) {
            let help =
                "Write US dollars an hour, 0.001 at least. Leave it out to pay up to the On-Demand price.";
            self.advise(
                OUT_OF_RANGE,
                path.keys("maxPrice"),
                format!("{} is not a Spot price", quoted(price)),
                help,
            );
        }
        self.within(spot.on_demand_percent, 0..=100, path.keys("onDemandPercent"), "a percentage");
        self.within(
            spot.on_demand_base,
            0..=size.max,
            path.keys("onDemandBase"),
            "`onDemandBase`, within the group's `max`,",
        );
    }

    fn security_groups(&mut self, group: &NodeGroup, path: &KeyPath) {
        self.ids(&group.launch.security_groups, "sg", &path.keys("securityGroups"));
        if !group.launch.cluster_security_group && group.launch.security_groups.is_empty() {
            let message = "the nodes would be in no security group that lets them reach the cluster";
            let help = "List `securityGroups` that do, or keep the cluster's.";
            self.advise(API_CLOSED_TO_NODES, path.keys("clusterSecurityGroup"), message, help);
        }
        let opens_ssh =
            group.ssh.as_ref().is_some_and(|ssh| !ssh.cidrs.is_empty() || !ssh.security_groups.is_empty());
        let count = group.launch.security_groups.len()
            + usize::from(group.launch.cluster_security_group)
            + usize::from(opens_ssh);
        match count {
            // VPC User Guide, "Amazon VPC quotas", as for the rules of a group.
            ..=16 => self.quota(count, 5, path.keys("securityGroups"), "security groups on a node"),
            _ => self.at_most(count, 16, path.keys("securityGroups"), "security groups on a node"),
        }
    }

    fn ssh(&mut self, ssh: &Ssh, group: &NodeGroup, path: &KeyPath) {
        match &ssh.key {
            Some(SshKey::Name(name)) => self.ec2_name(name, path.keys("keyName"), "a key pair"),
            Some(SshKey::Public(key)) => self.public_key(key, group, path.keys("publicKey")),
            None => {}
        }
        self.ids(&ssh.security_groups, "sg", &path.keys("securityGroups"));
        self.quota(
            ssh.cidrs.len() + ssh.security_groups.len(),
            60,
            path.keys("cidrs"),
            "rules in a security group",
        );
        for range in &ssh.cidrs {
            let path = path.keys("cidrs").name(range);
            self.whole_range(*range, path.clone());
            if range.prefix_len() == 0 {
                self.advise(
                    RISKY,
                    path,
                    format!("{range} opens the nodes to everyone"),
                    "List your own ranges, or give the role the preset `ssm` and open no port.",
                );
            }
        }
    }

    /// The key itself is never repeated in a message, since it may be a private one.
    fn public_key(&mut self, key: &str, group: &NodeGroup, path: KeyPath) {
        let mut words = key.split_whitespace();
        let (kind, body) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let is_whole =
            !body.is_empty() && !key.contains('\n') && base64::prelude::BASE64_STANDARD.decode(body).is_ok();
        match kind {
            _ if key.contains("PRIVATE KEY") => self.advise(
                INVALID_VALUE,
                path,
                "this is a private key",
                "Give the public one, from the file that ends in `.pub`.",
            ),
            // EC2 API Reference, "CreateKeyPair".
            "ssh-ed25519" if group.os.is_windows() => {
                self.advise(INCOMPATIBLE, path, "Windows instances take no ED25519 key", "Use an RSA key.")
            }
            "ssh-rsa" | "ssh-ed25519" if is_whole => {}
            _ => {
                let help = "Give one whole line that starts with `ssh-ed25519` or `ssh-rsa`. For a file, write `{file: PATH}`.";
                self.advise(INVALID_VALUE, path, "this is not a public key that EC2 takes", help);
            }
        }
    }

    fn update(&mut self, group: &NodeGroup, path: &KeyPath) {
        if let Some(earlier) =
            group.renamed_from.as_ref().filter(|name| self.cluster.node_groups.contains_key(*name))
        {
            let message = format!("the spec still has a group {}", quoted(earlier));
            self.advise(
                INVALID_VALUE,
                path.keys("renamedFrom"),
                message,
                "Name a group that has left the spec.",
            );
        }
        let update = &group.update;
        let by_eks = group.kind == GroupKind::Managed && update.strategy.may_use_eks();
        match update.batch {
            Batch::Percent(percent) => {
                self.within(percent, 1..=100, path.keys("batch"), "a batch's percentage")
            }
            Batch::Count(count) => {
                self.within(count, 1..=if by_eks { 100 } else { u32::MAX }, path.keys("batch"), "a batch")
            }
        }
        for (key, timeout) in [("readyTimeout", update.ready_timeout), ("drainTimeout", update.drain_timeout)]
        {
            if timeout.is_zero() {
                self.advise(
                    OUT_OF_RANGE,
                    path.keys(key),
                    format!("with no time at all, `{key}` would fail every update"),
                    "Give it some minutes, or leave it out.",
                );
            }
        }
    }

    fn windows(&mut self, path: &KeyPath) {
        let network = &self.cluster.network;
        let lacks =
            [(network.ip_family == IpFamily::Ipv6, "IPv6"), (network.custom_networking, "custom networking")];
        for (_, feature) in lacks.into_iter().filter(|(used, _)| *used) {
            self.report(
                INCOMPATIBLE,
                path.keys("os"),
                format!("Windows nodes cannot join a cluster with {feature}"),
            );
        }
    }
}
