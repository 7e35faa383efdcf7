//! Address ranges, zones and subnets.

use ipnet::{IpNet, Ipv4Net};

use crate::finding::KeyPath;
use crate::finding::offline::{
    INCOMPATIBLE, INVALID_ID, INVALID_NAME, INVALID_RANGE, LITTLE_ROOM_FOR_PODS, MISSING_SUBNETS,
    NO_ROOM_FOR_NODES, OUT_OF_PLACE, RANGES_OVERLAP,
};
use crate::finding::reading::NO_EFFECT;
use crate::model::{ExistingVpc, IpFamily, NewVpc, NodeGroup, Subnets, Vpc, Zones};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text::{self, is_region};
use crate::suggest::{listed, quoted};

const fn block(first: u8, second: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(std::net::Ipv4Addr::new(first, second, 0, 0), prefix)
}

const PRIVATE_BLOCKS: [Ipv4Net; 3] = [block(10, 0, 8), block(172, 16, 12), block(192, 168, 16)];
/// It is assumed that EC2 makes no VPC in these: "this network", loopback, link-local and multicast.
const NO_VPC_BLOCKS: [Ipv4Net; 4] = [block(0, 0, 8), block(127, 0, 8), block(169, 254, 16), block(224, 0, 4)];

/// AWS keeps this many addresses of every subnet. EC2 API Reference, "CreateSubnet".
const KEPT_BY_AWS: u64 = 5;

/// The RFC 1918 block that holds the range.
pub fn private_block(range: Ipv4Net) -> Option<Ipv4Net> {
    PRIVATE_BLOCKS.into_iter().find(|block| block.contains(&range))
}

impl SpecChecks<'_> {
    pub fn network(&mut self) {
        let network = &self.cluster.network;
        let path = KeyPath::of("network");
        match &network.vpc {
            Vpc::New(vpc) => self.new_vpc(vpc, &path),
            Vpc::Existing(vpc) => self.existing_vpc(vpc, &path),
            Vpc::Attached => return,
        }
        if let Some(range) = network.service_cidr {
            self.service_range(range, path.keys("serviceCidr"));
        }
        let pod_key = if matches!(network.vpc, Vpc::New(_)) { "podCidr" } else { "podSubnets" };
        // EKS User Guide, "Learn about IPv6 addresses to clusters, pods, and services".
        if network.custom_networking && network.ip_family == IpFamily::Ipv6 {
            let help = format!("Remove `{pod_key}`: with IPv6, pods never run short of addresses.");
            self.advise(INCOMPATIBLE, path.keys(pod_key), "an IPv6 cluster has no custom networking", help);
        }
        if !self.cluster.expects_ordinary_nodes() && !self.cluster.addons.contains_key("vpc-cni") {
            let settings =
                [(network.custom_networking, pod_key), (network.prefix_delegation, "prefixDelegation")];
            for (_, key) in settings.into_iter().filter(|(set, _)| *set) {
                let message =
                    format!("`{key}` has no effect: it configures the VPC CNI, which only node groups use");
                self.report(NO_EFFECT, path.keys(key), message);
            }
        }
    }

    /// Refuses a range with bits set after its prefix, which leaves open whether the range or one host is meant.
    pub fn whole_range(&mut self, range: IpNet, path: KeyPath) {
        if range.trunc() != range {
            let help = format!(
                "Write `{}` for the range, or `{}` for one address.",
                range.trunc(),
                IpNet::from(range.addr())
            );
            self.advise(
                INVALID_RANGE,
                path,
                format!("{range} does not start at the start of its range"),
                help,
            );
        }
    }

    /// EKS API Reference, "KubernetesNetworkConfigRequest".
    fn service_range(&mut self, range: Ipv4Net, path: KeyPath) {
        self.whole_range(range.into(), path.clone());
        if !(12..=24).contains(&range.prefix_len()) || private_block(range).is_none() {
            let help = "Use a /12 to a /24 inside 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16.";
            self.advise(INVALID_RANGE, path, format!("EKS does not take {range} for services"), help);
        } else if let Vpc::New(vpc) = &self.cluster.network.vpc
            && let Some(other) = vpc.overlap(range)
        {
            let message = format!("the service range {range} overlaps the VPC's {other}");
            self.advise(RANGES_OVERLAP, path, message, "Remove `serviceCidr`, and a free range is chosen.");
        }
    }

    fn new_vpc(&mut self, vpc: &NewVpc, path: &KeyPath) {
        self.vpc_range(vpc.cidr, path.keys("cidr"));
        if let Some(pods) = vpc.pod_cidr {
            self.pod_range(pods, vpc.cidr, path.keys("podCidr"));
        }
        // Two zones, and neither a Wavelength nor a Local Zone. EKS User Guide, "View Amazon EKS networking
        // requirements for VPC and subnets" and "Launch low-latency EKS clusters with AWS Local Zones".
        if vpc.zones.count() < 2 {
            self.advise(
                MISSING_SUBNETS,
                path.keys("zones"),
                "EKS needs two zones at least",
                "Give two or more. A group's `zones` can narrow it to one.",
            );
        }
        if let Zones::Named(names) = &vpc.zones {
            for name in names {
                let path = path.keys("zones").name(name);
                if self.zone(name, path.clone()).is_some_and(|suffix| suffix.len() > 1) {
                    let message =
                        format!("{name} is a Local or Wavelength Zone, where no control plane runs");
                    self.advise(
                        OUT_OF_PLACE,
                        path,
                        message,
                        "Use the region's own zones, or an existing VPC.",
                    );
                }
            }
        }
        for service in &vpc.endpoints {
            let path = path.keys("endpoints").name(service);
            if service.contains("com.amazonaws.") {
                let message = format!("{} is an endpoint's full name", quoted(service));
                self.advise(
                    INVALID_NAME,
                    path,
                    message,
                    "Write only what follows the region, such as `ecr.api`.",
                );
            } else {
                self.name(service, &text::DOMAIN, path, "an AWS service");
            }
        }
        if (16..=22).contains(&vpc.cidr.prefix_len()) && vpc.zones.count() >= 2 {
            self.room(vpc, &Subnets::Private, path);
            self.room(vpc, &Subnets::Public, path);
        }
    }

    /// VPC User Guide, "VPC CIDR blocks".
    fn vpc_range(&mut self, range: Ipv4Net, path: KeyPath) {
        self.whole_range(range.into(), path.clone());
        if range.prefix_len() < 16 {
            self.advise(INVALID_RANGE, path, format!("{range} is too large for a VPC"), "Use a /16 at most.");
        } else if let Some(block) = NO_VPC_BLOCKS.iter().find(|block| block.contains(&range)) {
            self.report(INVALID_RANGE, path, format!("no VPC can use {block}, in which {range} lies"));
        }
    }

    /// Which second range a VPC can have is in a table of VPC User Guide, "VPC CIDR blocks".
    fn pod_range(&mut self, pods: Ipv4Net, primary: Ipv4Net, path: KeyPath) {
        self.vpc_range(pods, path.clone());
        if primary.contains(&pods) || pods.contains(&primary) {
            let message = format!("the pod range {pods} overlaps the VPC's {primary}");
            self.advise(
                RANGES_OVERLAP,
                path,
                message,
                "It is a second range of the VPC. `100.64.0.0/16` is usual.",
            );
        } else if private_block(pods).is_some_and(|block| !block.contains(&primary)) {
            let message = format!(
                "EC2 adds no range from another private block, such as {pods}, to a VPC of {primary}"
            );
            self.advise(
                INVALID_RANGE,
                path,
                message,
                "Use a range in 100.64.0.0/10, which goes with any VPC.",
            );
        } else if block(10, 0, 16).contains(&pods) && block(10, 0, 15).contains(&primary)
            || block(198, 19, 16).contains(&pods) && !block(198, 19, 16).contains(&primary)
            || block(172, 31, 16).contains(&pods) && !block(172, 31, 16).contains(&primary)
        {
            let message = format!("EC2 does not add {pods} to a VPC of {primary}");
            self.advise(INVALID_RANGE, path, message, "Use a range in 100.64.0.0/10.");
        }
    }

    /// A zone's name without the region, if it is in the region.
    fn zone<'t>(&mut self, name: &'t str, path: KeyPath) -> Option<&'t str> {
        let region = &self.cluster.target.region.0;
        let is_suffix = |rest: &&str| {
            let is_letter = rest.len() == 1 && rest.starts_with(|c: char| c.is_ascii_lowercase());
            is_letter || rest.strip_prefix('-').is_some_and(|place| text::NAMESPACE.fits(place))
        };
        let suffix = name.strip_prefix(region).filter(is_suffix);
        if suffix.is_none() && is_region(region) {
            let message = format!("{} is not the name of a zone in {region}", quoted(name));
            self.advise(
                OUT_OF_PLACE,
                path,
                message,
                format!("Give names such as `{region}a`, not zone ids."),
            );
        }
        suffix
    }

    /// Whether the groups of one tier fit its subnets, each an eighth of the VPC, or an eighth of an eighth.
    fn room(&mut self, vpc: &NewVpc, tier: &Subnets, path: &KeyPath) {
        let network = &self.cluster.network;
        let (word, cut) = if *tier == Subnets::Public { ("public", 6) } else { ("private", 3) };
        let room = ((1 << (32 - vpc.cidr.prefix_len() - cut)) - KEPT_BY_AWS)
            .saturating_mul(vpc.zones.count() as u64);
        let groups = || self.cluster.node_groups.values().filter(|group| group.subnets == *tier);
        // The VPC CNI fills one interface as soon as a node starts, and a second with its first pod. See
        // aws/amazon-vpc-cni-k8s, docs/eni-and-ip-target.md.
        let per_node = |group: &NodeGroup| match group.instance_types.first().and_then(|kind| kind.hardware) {
            _ if network.custom_networking || network.ip_family == IpFamily::Ipv6 => 1,
            _ if network.prefix_delegation => 33,
            Some(hardware) => u64::from(hardware.interfaces.min(2) * hardware.addresses_per_interface),
            None => 1,
        };
        let nodes: u64 = groups().map(|group| u64::from(group.size.desired)).sum();
        let addresses: u64 = groups().map(|group| u64::from(group.size.max) * per_node(group)).sum();
        if nodes > room {
            let message =
                format!("the {word} subnets of {} have {room} addresses, for {nodes} nodes", vpc.cidr);
            self.report(NO_ROOM_FOR_NODES, path.keys("cidr"), message);
        } else if addresses > room {
            let message = format!(
                "the {word} subnets of {} have {room} addresses, and the groups may take {addresses}",
                vpc.cidr
            );
            self.report(LITTLE_ROOM_FOR_PODS, path.keys("cidr"), message);
        }
    }

    fn existing_vpc(&mut self, vpc: &ExistingVpc, path: &KeyPath) {
        if let Some(id) = &vpc.id {
            self.id(id, "vpc", path.keys("vpc"));
        }
        self.ids(&vpc.private_subnets, "subnet", &path.keys("privateSubnets"));
        self.ids(&vpc.public_subnets, "subnet", &path.keys("publicSubnets"));
        self.ids(&vpc.pod_subnets, "subnet", &path.keys("podSubnets"));
        if let Some(both) = vpc.public_subnets.iter().find(|id| vpc.private_subnets.contains(id)) {
            let message = format!("{} is listed as both private and public", quoted(both));
            self.advise(
                INCOMPATIBLE,
                path.keys("publicSubnets").name(both),
                message,
                "It is public if it routes to an internet gateway.",
            );
        }
        let (path, count) = match self.cluster.control_plane.as_ref().map_or(0, |plane| plane.subnets.len()) {
            0 => (path.keys("privateSubnets"), vpc.private_subnets.len() + vpc.public_subnets.len()),
            count => (KeyPath::of("controlPlane.subnets"), count),
        };
        if count < 2 {
            let message = format!("the control plane needs subnets in two zones, and has {count}");
            self.advise(
                MISSING_SUBNETS,
                path,
                message,
                "List at least two subnets of the VPC, in different zones.",
            );
        }
    }

    /// The subnets of a group or a Fargate profile.
    pub fn subnets(&mut self, subnets: &Subnets, path: KeyPath) {
        let (tier, listed) = match (subnets, &self.cluster.network.vpc) {
            (Subnets::Ids(ids), _) if ids.is_empty() => {
                return self.advise(
                    MISSING_SUBNETS,
                    path,
                    "the list of subnets is empty",
                    "Remove it to use the private subnets.",
                );
            }
            (Subnets::Ids(ids), _) if ids.iter().any(|id| !id.starts_with("subnet-")) => {
                let message =
                    "subnets are `private`, `public`, or a list of ids such as `subnet-0123456789abcdef0`";
                return self.advise(
                    INVALID_ID,
                    path,
                    message,
                    "For nodes in both kinds of subnet, make two groups.",
                );
            }
            (Subnets::Ids(_), Vpc::New(_)) => {
                let help =
                    "Name the subnets' VPC in `network.vpc`, or choose among the new ones with `zones`.";
                return self.advise(
                    MISSING_SUBNETS,
                    path,
                    "subnets that exist cannot be in the new VPC",
                    help,
                );
            }
            (Subnets::Ids(ids), _) => return self.ids(ids, "subnet", &path),
            (Subnets::Private, Vpc::Existing(vpc)) => ("private", &vpc.private_subnets),
            (Subnets::Public, Vpc::Existing(vpc)) => ("public", &vpc.public_subnets),
            _ => return,
        };
        // A network that lists no subnet at all has been refused for that.
        let reported = matches!(&self.cluster.network.vpc, Vpc::Existing(vpc) if vpc.private_subnets.is_empty() && vpc.public_subnets.is_empty())
            && self.cluster.control_plane.as_ref().is_some_and(|plane| plane.subnets.is_empty());
        if listed.is_empty() && !reported {
            let help = format!("List `network.{tier}Subnets`, or choose others with `subnets`.");
            self.advise(
                MISSING_SUBNETS,
                path,
                format!("this goes in the {tier} subnets, and the network lists none"),
                help,
            );
        }
    }

    /// The zones that narrow a group's subnets.
    pub fn group_zones(&mut self, zones: &[String], path: &KeyPath) {
        let of_network = match &self.cluster.network.vpc {
            Vpc::New(vpc) => Some(&vpc.zones),
            _ => None,
        };
        for zone in zones {
            if self.zone(zone, path.name(zone)).is_some()
                && let Some(Zones::Named(names)) = of_network
                && !names.contains(zone)
            {
                let help =
                    format!("Choose from {}, or add it to `network.zones`.", listed(names.iter().take(8)));
                self.advise(
                    MISSING_SUBNETS,
                    path.name(zone),
                    format!("the network has no subnet in {zone}"),
                    help,
                );
            }
        }
        if let Some(&Zones::Count(count)) = of_network
            && zones.len() > count.max(2)
        {
            self.report(
                MISSING_SUBNETS,
                path.clone(),
                format!("the network has {count} zones, not {}", zones.len()),
            );
        }
    }
}
