//! The `network` section.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::{Resolver, distinct, sorted};
use crate::finding::KeyPath;
use crate::model::{ExistingVpc, IpFamily, Nat, Network, NewVpc, NodeSecurityGroup, Vpc, Zones};
use crate::spec::written;

const fn range(first: u8, second: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(first, second, 0, 0), 16)
}

const DEFAULT_CIDR: Ipv4Net = range(10, 0);

/// EKS's own two choices, and a third for a VPC whose two ranges take both.
const SERVICE_CIDRS: [Ipv4Net; 3] = [range(172, 20), range(10, 100), range(192, 168)];

impl Resolver<'_> {
    pub(super) fn network(&mut self, network: written::Network, attached: bool) -> Network {
        let path = KeyPath::of("network");
        let names_subnets = [&network.private_subnets, &network.public_subnets, &network.pod_subnets]
            .iter()
            .any(|subnets| subnets.as_ref().is_some_and(|ids| !ids.is_empty()));
        let exists = names_subnets || network.vpc.is_some();
        if exists {
            let keys = ["cidr", "zones", "nat", "endpoints", "podCidr"];
            let reason = match network.vpc {
                Some(_) => "it shapes a new VPC, and `vpc` names an existing one",
                None => "it shapes a new VPC, and the subnets are in an existing one",
            };
            self.refuse_written(&path, &network, &keys, reason);
        }
        // These groups are made before the cluster, which tells every other stack its VPC.
        let id = match exists && network.node_security_group == Some(NodeSecurityGroup::Separate) {
            true => self.required(network.vpc, path.keys("vpc"), "vpc: vpc-0123456789abcdef0"),
            false => network.vpc,
        };
        let vpc = match exists {
            _ if attached => Vpc::Attached,
            true => Vpc::Existing(ExistingVpc {
                id,
                private_subnets: distinct(network.private_subnets),
                public_subnets: distinct(network.public_subnets),
                pod_subnets: distinct(network.pod_subnets),
            }),
            false => Vpc::New(NewVpc {
                cidr: network.cidr.unwrap_or(DEFAULT_CIDR),
                zones: match network.zones {
                    Some(Zones::Named(names)) => Zones::Named(sorted(Some(names))),
                    count => count.unwrap_or(Zones::Count(3)),
                },
                nat: network.nat.unwrap_or(Nat::Single),
                endpoints: network.endpoints.into_iter().flatten().collect(),
                pod_cidr: network.pod_cidr,
            }),
        };

        let ip_family = network.ip_family.unwrap_or(IpFamily::Ipv4);
        let service_cidr = match (&vpc, ip_family) {
            (_, IpFamily::Ipv6) => {
                if network.service_cidr.is_some() {
                    self.no_effect(
                        path.keys("serviceCidr"),
                        "EKS chooses the service range of an IPv6 cluster",
                    );
                }
                None
            }
            (Vpc::New(vpc), _) => network.service_cidr.or_else(|| free_service_cidr(vpc)),
            _ => network.service_cidr,
        };
        Network {
            custom_networking: match &vpc {
                Vpc::New(vpc) => vpc.pod_cidr.is_some(),
                Vpc::Existing(vpc) => !vpc.pod_subnets.is_empty(),
                Vpc::Attached => false,
            },
            vpc,
            ip_family,
            service_cidr,
            attached_endpoint_restricted: false,
            prefix_delegation: network.prefix_delegation.unwrap_or(false),
            node_security_group: network.node_security_group.unwrap_or(NodeSecurityGroup::Cluster),
        }
    }
}

fn free_service_cidr(vpc: &NewVpc) -> Option<Ipv4Net> {
    SERVICE_CIDRS.into_iter().find(|range| vpc.overlap(*range).is_none())
}
