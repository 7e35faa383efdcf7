use std::collections::BTreeSet;

use ipnet::Ipv4Net;

/// `network`: the VPC, and how pods and services are addressed.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// The VPC that the cluster runs in, and who makes it.
    pub vpc: Vpc,
    /// The family of pod and service addresses.
    pub ip_family: IpFamily,
    /// Absent for IPv6 and on an attached cluster. Also absent, unless written, for an existing VPC: EKS
    /// then picks a range that does not overlap it.
    pub service_cidr: Option<Ipv4Net>,
    /// Pods take their addresses from subnets of their own.
    pub custom_networking: bool,
    /// Nodes take addresses in blocks of 16, so that more pods fit.
    pub prefix_delegation: bool,
    /// Whether nodes share the control plane's security group.
    pub node_security_group: NodeSecurityGroup,
    /// False unless AWS has said that an attached cluster's endpoint is private or closed to some addresses.
    pub attached_endpoint_restricted: bool,
}

/// Where a cluster's VPC comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Vpc {
    /// eksmith makes it, and deletes it with the cluster.
    New(NewVpc),
    /// The spec names a VPC or subnets that were made elsewhere.
    Existing(ExistingVpc),
    /// That of a cluster which is someone else's.
    Attached,
}

/// A VPC that eksmith makes, with a private and a public subnet in each zone.
#[derive(Clone, Debug, PartialEq)]
pub struct NewVpc {
    /// The range that those subnets are cut from.
    pub cidr: Ipv4Net,
    /// The zones that it spans.
    pub zones: Zones,
    /// How the private subnets reach the internet.
    pub nat: Nat,
    /// Services, such as `ecr.api`, with `required` spelt out.
    pub endpoints: BTreeSet<String>,
    /// A further range, for subnets from which pods take their addresses. Absent: pods share the nodes'
    /// subnets.
    pub pod_cidr: Option<Ipv4Net>,
}

/// A VPC that was made elsewhere. Subnets are given by id.
#[derive(Clone, Debug, PartialEq)]
pub struct ExistingVpc {
    /// Absent if the spec leaves it to the subnets.
    pub id: Option<String>,
    /// What a group's `subnets: private` stands for.
    pub private_subnets: Vec<String>,
    /// What a group's `subnets: public` stands for.
    pub public_subnets: Vec<String>,
    /// Those from which pods take their addresses, one in each zone. Empty: pods share the nodes' subnets.
    pub pod_subnets: Vec<String>,
}

/// `network.zones`: the Availability Zones of a new VPC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Zones {
    /// This many, chosen at the first apply and then kept.
    Count(usize),
    /// Zone names, sorted.
    Named(Vec<String>),
}

impl Zones {
    /// How many zones there are, whether or not they are named.
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::Named(names) => names.len(),
        }
    }
}

/// `network.nat`: the NAT gateways of a new VPC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nat {
    /// One for all zones. It costs least, but all zones lose the internet if its zone fails.
    Single,
    /// One in each zone, for that zone's private subnet.
    PerZone,
    /// The private subnets have no IPv4 route to the internet, so their nodes need VPC endpoints.
    None,
}

/// `network.ipFamily`: the addresses that pods and services get. It is fixed at creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IpFamily {
    /// Pods take IPv4 addresses from their subnet, and services from `service_cidr`.
    Ipv4,
    /// Pods take IPv6 addresses from their subnet, and EKS chooses the services' range.
    Ipv6,
}

/// `network.nodeSecurityGroup`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeSecurityGroup {
    /// Nodes use the security group that EKS makes, whose members are open to each other.
    Cluster,
    /// The control plane and the nodes each get one, open to each other on the needed ports only.
    Separate,
}

/// Which of a network's subnets, or which subnets by id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subnets {
    /// The network's private subnets.
    Private,
    /// The network's public subnets, in which instances get a public address.
    Public,
    /// Sorted, since order means nothing and must not replace a group.
    Ids(Vec<String>),
}

impl NewVpc {
    /// The one of its ranges that shares addresses with `other`.
    pub fn overlap(&self, other: Ipv4Net) -> Option<Ipv4Net> {
        [self.cidr].into_iter().chain(self.pod_cidr).find(|own| own.contains(&other) || other.contains(own))
    }
}
