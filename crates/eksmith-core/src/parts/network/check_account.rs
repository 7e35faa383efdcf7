//! An existing network: its subnets, ranges and security groups.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::{subnets, zones};
use crate::cfn::{Kind, Part, resource};
use crate::facts::{REFUSED_ZONES, SubnetFacts};
use crate::finding::KeyPath;
use crate::finding::account::{
    SERVICE_RANGE_IN_VPC, SUBNET_FULL, SUBNET_NEARLY_FULL, SUBNET_UNFIT, SUBNET_ZONES, VPC_DNS, WRONG_VPC,
};
use crate::model::{ExistingVpc, IpFamily, NodeGroup, Subnets, Vpc};
use crate::parts::checking::account::{AccountChecks, list};
use crate::parts::checking::setting::Setting;
use crate::steps::Effect;

/// What EKS demands of each of the control plane's subnets. EKS User Guide, "View Amazon EKS networking
/// requirements for VPC and subnets", which also has the rules below on zones, DNS and IPv6.
const CONTROL_PLANE_ADDRESSES: u32 = 6;

/// Subnets with their ids.
pub type Placed<'a> = Vec<(&'a str, &'a SubnetFacts)>;

impl<'a> AccountChecks<'a> {
    /// The cluster's VPC, if it exists.
    pub fn vpc(&self) -> Option<&'a str> {
        let live = self.live_cluster().map(|live| live.vpc_id.as_str());
        let Vpc::Existing(vpc) = &self.cluster.network.vpc else { return live };
        vpc.id.as_deref().or(live).or_else(|| {
            let mut ids = vpc.private_subnets.iter().chain(&vpc.public_subnets);
            ids.find_map(|id| Some(self.facts.survey.subnets.ask(id)?.as_ref().ok()?.as_ref()?.vpc.as_str()))
        })
    }

    /// All of these subnets, once each is known to exist in the cluster's VPC.
    pub fn subnets(&mut self, ids: impl IntoIterator<Item = &'a str>, at: &KeyPath) -> Option<Placed<'a>> {
        let find = |id| {
            let at = &at.name(id);
            let subnet = self.find(&self.facts.survey.subnets, "subnet", id, at)?;
            self.is_in_vpc("subnet", id, &subnet.vpc, at).then_some((id, subnet))
        };
        // Collected first, so that one which is not known yet does not put off the questions about the rest.
        Vec::from_iter(ids.into_iter().map(find)).into_iter().collect()
    }

    pub fn is_in_vpc(&mut self, noun: &str, id: &str, found_in: &str, at: &KeyPath) -> bool {
        let fits = self.vpc() == Some(found_in);
        // Subnets that are missing, or could not be read, tell no VPC. That is reported in its own place.
        let is_unknown = self.vpc().is_none() && matches!(self.cluster.network.vpc, Vpc::Existing(_));
        if !fits && !is_unknown {
            let ours = self
                .vpc()
                .map_or("the cluster gets a new one".into(), |vpc| format!("the cluster is in {vpc}"));
            self.report(WRONG_VPC, at, format!("{noun} `{id}` is in {found_in}, but {ours}"));
        }
        fits
    }

    pub fn security_groups(&mut self, ids: &[String], at: &KeyPath) {
        for id in ids {
            let at = &at.name(id);
            if let Some(group) = self.find(&self.facts.survey.security_groups, "security group", id, at) {
                self.is_in_vpc("security group", id, &group.vpc, at);
            }
        }
    }

    pub fn control_plane_network(&mut self) {
        let (Some(plane), part) = (&self.cluster.control_plane, Part::from(Kind::Cluster)) else { return };
        if self.sets(&part, &[Setting::ControlPlaneSecurityGroups]) {
            self.security_groups(&plane.security_groups, &KeyPath::of("controlPlane.securityGroups"));
        }
        let Vpc::Existing(vpc) = &self.cluster.network.vpc else { return };
        if self.creates(Kind::Cluster) {
            self.existing_vpc(vpc);
        }
        if self.sets(&part, &[Setting::ControlPlaneSubnets, Setting::PrivateSubnets, Setting::PublicSubnets])
        {
            let at = match (&plane.subnets[..], &vpc.private_subnets[..]) {
                ([], []) => "network.publicSubnets",
                ([], _) => "network.privateSubnets",
                _ => "controlPlane.subnets",
            };
            self.control_plane_subnets(&part, &KeyPath::of(at));
        }
        if self.sets(&Part::new(Kind::Addon, "vpc-cni"), &[Setting::PodSubnets]) {
            self.subnets(vpc.pod_subnets.iter().map(String::as_str), &KeyPath::of("network.podSubnets"));
        }
    }

    fn existing_vpc(&mut self, vpc: &'a ExistingVpc) -> Option<()> {
        self.subnets(vpc.private_subnets.iter().map(String::as_str), &KeyPath::of("network.privateSubnets"));
        self.subnets(vpc.public_subnets.iter().map(String::as_str), &KeyPath::of("network.publicSubnets"));
        let (id, at) = (self.vpc()?, KeyPath::of("network.vpc"));
        let ranges = self.find(&self.facts.survey.vpc_ranges, "VPC", id, &at)?;
        if self.ask(&self.facts.survey.vpc_dns, id, &at) == Some(&false) {
            self.report(VPC_DNS, &at, format!("{id} has DNS resolution or DNS host names switched off"));
        }
        // EKS API Reference, "KubernetesNetworkConfigRequest".
        let services = IpNet::V4(self.cluster.network.service_cidr?);
        let range = ranges.iter().find(|range| range.contains(&services) || services.contains(*range))?;
        let message = format!("the service range {services} overlaps {range} of {id}");
        self.report(SERVICE_RANGE_IN_VPC, &KeyPath::of("network.serviceCidr"), message);
        None
    }

    fn control_plane_subnets(&mut self, part: &Part, at: &KeyPath) -> Option<()> {
        let properties =
            &self.deployments.get(part).copied()?.template["Resources"][resource::CLUSTER]["Properties"];
        let ids =
            properties["ResourcesVpcConfig"]["SubnetIds"].as_array()?.iter().filter_map(|id| id.as_str());
        let old_ids = self.live_cluster().map_or(&[][..], |live| &live.subnet_ids);
        // Naming another in place of one that is gone is the way out, so that one is not reported.
        let ask = |id| Some(self.ask(&self.facts.survey.subnets, id, at)?.as_ref()?.zone.as_str());
        let old: Option<BTreeSet<&str>> = Vec::from_iter(old_ids.iter().map(ask)).into_iter().collect();
        let subnets = self.subnets(ids, at)?;
        for (id, subnet) in subnets.iter().filter(|(id, _)| !old_ids.iter().any(|old| old == id)) {
            let SubnetFacts { zone, zone_id, free_addresses: free, .. } = subnet;
            let at = &at.name(id);
            if REFUSED_ZONES.contains(&zone_id.as_str()) {
                let message =
                    format!("subnet `{id}` is in {zone} ({zone_id}), where EKS runs no control plane");
                let help =
                    "Name the other subnets in `controlPlane.subnets`. Nodes may still run in this one.";
                self.advise(SUBNET_ZONES, at, message, help);
            }
            if *free < CONTROL_PLANE_ADDRESSES {
                let message =
                    format!("subnet `{id}` has {free} free addresses; EKS needs {CONTROL_PLANE_ADDRESSES}");
                self.report(SUBNET_FULL, at, message);
            }
        }
        self.ipv6(&subnets, at);
        let (wanted, old) = (zones_of(&subnets), old.unwrap_or_default());
        if wanted.len() < 2 {
            let message =
                format!("the control plane needs two zones, and its subnets are all in {}", list(wanted));
            self.report(SUBNET_ZONES, at, message);
        } else if !old.is_empty() && wanted != old {
            let message =
                format!("the control plane must stay in the zones that it was made in: {}", list(old));
            self.report(SUBNET_ZONES, at, message);
        }
        None
    }

    fn ipv6(&mut self, subnets: &Placed, at: &KeyPath) {
        if self.cluster.network.ip_family == IpFamily::Ipv6 {
            for (id, _) in subnets.iter().filter(|(_, subnet)| !subnet.assigns_ipv6_addresses) {
                let message = format!("the cluster uses IPv6, and subnet `{id}` assigns no IPv6 addresses");
                let help = "Give the subnet an IPv6 range, and switch on AssignIpv6AddressOnCreation.";
                self.advise(SUBNET_UNFIT, &at.name(id), message, help);
            }
        }
    }

    /// The existing subnets that a choice stands for, and where they were written.
    pub fn chosen(&self, choice: &'a Subnets, at: KeyPath) -> (Vec<&'a str>, KeyPath) {
        let at = match (choice, &self.cluster.network.vpc) {
            (Subnets::Public, Vpc::Existing(_)) => KeyPath::of("network.publicSubnets"),
            (Subnets::Private, Vpc::Existing(_)) => KeyPath::of("network.privateSubnets"),
            _ => at,
        };
        (subnets::existing(self.situation(), choice), at)
    }

    fn zone_of(&self, subnet: &str) -> Option<&'a str> {
        Some(&self.facts.survey.subnets.ask(subnet)?.as_ref().ok()?.as_ref()?.zone)
    }

    /// The existing subnets that a group's nodes are launched in, and where they were written. One that is gone
    /// counts, unless the others cover all of the group's `zones`.
    pub fn subnets_of(&self, group: &'a NodeGroup, at: &KeyPath) -> (Vec<&'a str>, KeyPath) {
        let (mut ids, at) = self.chosen(&group.subnets, at.keys("subnets"));
        let zones = self.group_zones(group);
        let has_every_zone = !group.zones.is_empty() && zones.len() == group.zones.len();
        ids.retain(|id| self.zone_of(id).map_or(!has_every_zone, |zone| zones.contains(zone)));
        (ids, at)
    }

    /// The names of the zones that a group's nodes are launched in.
    pub fn group_zones(&self, group: &'a NodeGroup) -> BTreeSet<&'a str> {
        let ids = subnets::existing(self.situation(), &group.subnets);
        let mut zones: BTreeSet<&str> = ids.into_iter().filter_map(|id| self.zone_of(id)).collect();
        if !matches!(group.subnets, Subnets::Ids(_)) {
            zones.extend(
                zones::choose(self.situation(), &mut Vec::new()).iter().map(|zone| zone.name.as_str()),
            );
        }
        zones.retain(|zone| group.zones.is_empty() || group.zones.iter().any(|wanted| wanted == zone));
        zones
    }

    pub fn group_subnets(&mut self, part: &Part, group: &'a NodeGroup, at: &KeyPath) -> Option<()> {
        self.pod_subnets(group);
        let (ids, at) = self.subnets_of(group, at);
        if ids.is_empty() {
            return None;
        }
        let routes = self.vpc().and_then(|vpc| self.ask(&self.facts.survey.routes, vpc, &at));
        let subnets = self.subnets(ids, &at)?;
        self.ipv6(&subnets, &at);
        self.room(part, group, &subnets, &at);
        for (id, subnet) in subnets {
            self.way_out(id, subnet, routes?.of(id), Some(group), &at.name(id));
        }
        None
    }

    fn pod_subnets(&mut self, group: &'a NodeGroup) {
        let Vpc::Existing(ExistingVpc { pod_subnets, .. }) = &self.cluster.network.vpc else { return };
        let covered: BTreeSet<&str> = pod_subnets.iter().filter_map(|id| self.zone_of(id)).collect();
        let bare = &self.group_zones(group) - &covered;
        if !pod_subnets.is_empty() && !bare.is_empty() {
            let message = format!("nodes run in {}, where there is no pod subnet", list(bare));
            self.report(SUBNET_ZONES, &KeyPath::of("network.podSubnets"), message);
        }
    }

    fn room(&mut self, part: &Part, group: &NodeGroup, subnets: &Placed, at: &KeyPath) {
        let Some(change) = self.changes.get(part) else { return };
        let nodes = match change.effect {
            Effect::Create | Effect::Replace => change.nodes,
            _ => group.update.batch.of(change.nodes).min(change.nodes),
        };
        let network = &self.cluster.network;
        // The VPC CNI fills a node's first interface before any pod asks. See aws/amazon-vpc-cni-k8s,
        // docs/eni-and-ip-target.md. A prefix is 16 addresses.
        let each = match group
            .all_types()
            .filter_map(|kind| kind.hardware)
            .map(|it| it.addresses_per_interface)
            .max()
        {
            _ if network.custom_networking || network.ip_family == IpFamily::Ipv6 => 1,
            _ if network.prefix_delegation => 17,
            addresses => addresses.unwrap_or(1),
        };
        let free: u32 = subnets.iter().map(|(_, subnet)| subnet.free_addresses).sum();
        let (ids, wanted) = (list(subnets.iter().map(|(id, _)| id)), nodes.saturating_mul(each));
        if free < wanted {
            let code = if free < nodes { SUBNET_FULL } else { SUBNET_NEARLY_FULL };
            let message = format!(
                "{nodes} new nodes of `{}` take {wanted} addresses; {free} are free in {ids}",
                part.key
            );
            self.report(code, at, message);
        }
    }
}

fn zones_of<'a>(subnets: &Placed<'a>) -> BTreeSet<&'a str> {
    subnets.iter().map(|(_, subnet)| subnet.zone.as_str()).collect()
}
