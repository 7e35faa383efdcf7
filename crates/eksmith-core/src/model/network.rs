use std::collections::BTreeSet;

use ipnet::Ipv4Net;

#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    pub vpc: Vpc,
    pub ip_family: IpFamily,
    /// Absent for IPv6 and on an attached cluster. Also absent, unless written, for an existing VPC: EKS
    /// then picks a range that does not overlap it.
    pub service_cidr: Option<Ipv4Net>,
    /// Pods take their addresses from subnets of their own.
    pub custom_networking: bool,
    pub prefix_delegation: bool,
    pub node_security_group: NodeSecurityGroup,
    /// False unless AWS has said that an attached cluster's endpoint is private or closed to some addresses.
    pub attached_endpoint_restricted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Vpc {
    New(NewVpc),
    Existing(ExistingVpc),
    /// That of a cluster which is someone else's.
    Attached,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewVpc {
    pub cidr: Ipv4Net,
    pub zones: Zones,
    pub nat: Nat,
    /// Services, such as `ecr.api`, with `required` spelt out.
    pub endpoints: BTreeSet<String>,
    pub pod_cidr: Option<Ipv4Net>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExistingVpc {
    /// Absent if the spec leaves it to the subnets.
    pub id: Option<String>,
    pub private_subnets: Vec<String>,
    pub public_subnets: Vec<String>,
    pub pod_subnets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Zones {
    Count(usize),
    /// Zone names, sorted.
    Named(Vec<String>),
}

impl Zones {
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::Named(names) => names.len(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nat {
    Single,
    PerZone,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IpFamily {
    Ipv4,
    Ipv6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeSecurityGroup {
    Cluster,
    Separate,
}

/// Which of a network's subnets, or which subnets by id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subnets {
    Private,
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
