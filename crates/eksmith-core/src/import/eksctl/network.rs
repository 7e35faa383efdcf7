//! The VPC and the API endpoint.

use ipnet::Ipv4Net;

use crate::import::RemarkKind;
use crate::import::document::Doc;
use crate::import::foreign::At;

const DEFAULT_CIDR: &str = "192.168.0.0/16";
/// What EKS picks unless the VPC lies in 10.0.0.0/8.
const EKS_SERVICE_CIDR: &str = "10.100.0.0/16";

struct Subnet<'a> {
    at: At<'a>,
    /// A zone's name, or one of the user's.
    name: &'a str,
    private: bool,
    id: Option<Doc>,
}

impl Subnet<'_> {
    /// eksctl also finds an existing subnet by its range or zone; a spec needs the id.
    fn id_or_prompt(&self) -> Doc {
        self.id.clone().unwrap_or_else(|| self.at.gives(format!("<the id of subnet {}>", self.name)))
    }
}

/// `vpc.subnets`, which node groups refer to by name. eksctl takes any that are listed for existing ones.
pub struct ListedSubnets<'a> {
    all: Vec<Subnet<'a>>,
    /// The network exists already.
    existing: bool,
    /// The VPC's range, if the file tells it.
    pub cidr: Option<Doc>,
}

impl<'a> ListedSubnets<'a> {
    pub fn read(root: At<'a>) -> Self {
        let vpc = root.get("vpc");
        let of = |key, private| {
            vpc.get(key).entries().map(move |(name, at)| Subnet {
                at,
                name,
                private,
                id: at.get("id").string(),
            })
        };
        let all: Vec<_> = of("subnets.private", true).chain(of("subnets.public", false)).collect();
        let existing = vpc.get("id").is_set() || !all.is_empty();
        let cidr = vpc.get("cidr").string().or_else(|| (!existing).then(|| DEFAULT_CIDR.into()));
        Self { all, existing, cidr }
    }

    pub fn ids(&self, private: bool) -> Vec<Doc> {
        let chosen = self.all.iter().filter(|subnet| subnet.private == private);
        chosen.map(Subnet::id_or_prompt).collect()
    }

    /// Places a group in a subnet, which it names by id or by its key in `vpc.subnets`.
    pub fn place(&self, reference: At, private: bool, group: &mut Doc) {
        let Some(name) = reference.text() else { return };
        let named = self.all.iter().filter(|subnet| subnet.name == name);
        match named.min_by_key(|subnet| subnet.private != private) {
            Some(subnet) => group.add("subnets", subnet.id_or_prompt()),
            None => group.add("subnets", reference.gives(name)),
        }
    }
}

pub fn map(root: At, subnets: &ListedSubnets, spec: &mut Doc) {
    let vpc = root.get("vpc");
    let is_private = root.get("privateCluster.enabled").is_true();
    if !is_private {
        root.get("privateCluster.additionalEndpointServices")
            .remark(RemarkKind::Note, "eksctl ignores it without `enabled`");
        root.get("privateCluster.skipEndpointCreation").flag();
    }
    if subnets.existing {
        existing(root, subnets, spec);
    } else {
        new(root, subnets, is_private, spec);
    }

    let kubernetes = root.get("kubernetesNetworkConfig");
    let family = kubernetes.get("ipFamily");
    let is_ipv6 =
        family.text().inspect(|name| spec.set("network.ipFamily", family.gives(name.to_lowercase())));
    let is_ipv6 = is_ipv6.is_some_and(|name| name.eq_ignore_ascii_case("ipv6"));
    let cidr = spec.get("network.cidr").and_then(Doc::as_text);
    let picked = cidr
        .filter(|cidr| !is_ipv6 && cidr.parse::<Ipv4Net>().is_ok_and(|cidr| cidr.addr().octets()[0] != 10));
    let picked = picked.map(|_| EKS_SERVICE_CIDR.into());
    spec.carry("network.serviceCidr", kubernetes.get("serviceIPv4CIDR").string().or(picked));
    vpc.get("autoAllocateIPv6").implied(&[if is_ipv6 { "true" } else { "false" }]);
    vpc.get("manageSharedNodeSecurityGroupRules").implied(&["true"]);
    vpc.get("hostnameType").implied(&["ip-name"]);
    // The control plane's interfaces go to the private subnets in any case.
    vpc.get("controlPlaneOnPrivateSubnets").flag();

    let endpoints = vpc.get("clusterEndpoints");
    if !endpoints.get("publicAccess").flag().unwrap_or(!is_private) {
        spec.set("controlPlane.endpoint.public", endpoints.gives(false));
    }
    if !endpoints.get("privateAccess").flag().unwrap_or(is_private) {
        spec.set("controlPlane.endpoint.private", endpoints.gives(false));
    }
    spec.set("controlPlane.endpoint.publicCidrs", vpc.get("publicAccessCIDRs").strings());
    for id in
        vpc.get("securityGroup").string().into_iter().chain(vpc.get("controlPlaneSecurityGroupIDs").strings())
    {
        spec.add("controlPlane.securityGroups", id);
    }
}

fn existing(root: At, subnets: &ListedSubnets, spec: &mut Doc) {
    let vpc = root.get("vpc");
    spec.carry("network.vpc", vpc.get("id").string());
    spec.set("network.privateSubnets", subnets.ids(true));
    spec.set("network.publicSubnets", subnets.ids(false));
    spec.set("controlPlane.subnets", vpc.get("controlPlaneSubnetIDs").strings());
    // These only describe what is there.
    for subnet in &subnets.all {
        subnet.at.get("cidr").settle();
        subnet.at.get("az").settle();
    }
    vpc.get("nat").settle();
    let private = root.get("privateCluster");
    if !private.get("skipEndpointCreation").is_true() && private.get("enabled").is_true() {
        private.remark(
            RemarkKind::Lost,
            "eksmith adds no VPC endpoints to an existing network; make them beforehand",
        );
    }
}

fn new(root: At, subnets: &ListedSubnets, is_private: bool, spec: &mut Doc) {
    spec.carry("network.cidr", subnets.cidr.clone());
    spec.set("network.zones", root.get("availabilityZones").strings());
    if spec.get("network.zones").is_none() {
        zones_of_groups(spec);
    }
    let gateway = root.get("vpc.nat.gateway");
    let nat = gateway.parse("Single, HighlyAvailable or Disable", |name| match name {
        "Single" => Some("single"),
        "HighlyAvailable" => Some("perZone"),
        "Disable" => Some("none"),
        _ => None,
    });
    spec.carry("network.nat", nat.or(is_private.then_some("none")).map(|nat| gateway.gives(nat)));
    // eksctl installs no drainer, and the image of ours could not be pulled here.
    let groups = spec.get("nodeGroups").map_or(&[][..], Doc::entries);
    if is_private && groups.iter().any(|(_, group)| group.get("type").is_some()) {
        spec.set("drainer", "none");
    }
    if !root.get("privateCluster.skipEndpointCreation").is_true() && is_private {
        spec.add("network.endpoints", "required");
        for service in root.get("privateCluster.additionalEndpointServices").strings() {
            spec.add("network.endpoints", service);
        }
    }
}

/// eksctl draws the zones at random, two in us-east-1 and three elsewhere. Those that groups name must be there.
fn zones_of_groups(spec: &mut Doc) {
    let groups = spec.get("nodeGroups").map_or(&[][..], Doc::entries);
    let named = groups.iter().filter_map(|(_, group)| group.get("zones"));
    let mut zones: Vec<String> =
        named.flat_map(Doc::items).filter_map(Doc::as_text).map(String::from).collect();
    zones.sort();
    zones.dedup();
    if zones.len() >= 2 {
        spec.set("network.zones", zones);
    } else if zones.is_empty() && spec.get("region").and_then(Doc::as_text) == Some("us-east-1") {
        spec.set("network.zones", 2);
    }
}
