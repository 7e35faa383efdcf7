//! A new VPC, as far as the control plane needs it.

use ipnet::Ipv4Net;
use serde_json::{Value, json};

use crate::cfn::{Expr, Input, Kind, OnChange, Stack, Template, names, output, properties, tags};
use crate::model::{Cluster, IpFamily, NewVpc, Pairs};

/// What an edit would do that changes anything here but tags and the targets of routes.
pub const LOSES_A_PIECE: &str = "replace or delete a part of the network";

/// The output that has a private route table's id. The zone's number follows, from 1.
pub const PRIVATE_ROUTE_TABLE: &str = "PrivateRouteTable";

// A range is cut in eighths whatever the number of zones, so that a further zone moves no subnet. Each zone's
// private subnet is an eighth, and the last eighth is cut again for the public ones.
const EIGHTHS: usize = 8;
pub const MOST_ZONES: usize = EIGHTHS - 1;
/// The longest prefixes that leave subnets of /28, the smallest that EC2 makes. EC2 API Reference,
/// "CreateSubnet".
pub const LONGEST_VPC_PREFIX: u8 = 22;
pub const LONGEST_POD_PREFIX: u8 = 25;

const REFUSED: OnChange = OnChange::Refuse(LOSES_A_PIECE);

fn eighth(range: Ipv4Net, index: usize) -> Ipv4Net {
    // `check_layout` refuses a range that has no such part.
    let part = range.subnets(range.prefix_len() + 3).ok().and_then(|mut parts| parts.nth(index));
    part.unwrap_or(range)
}

pub fn stack(cluster: &Cluster, spec: &Value, vpc: &NewVpc) -> Stack {
    let target = &cluster.target;
    let ipv6 = cluster.network.ip_family == IpFamily::Ipv6;
    let mut t = Template::new(cluster, spec, Kind::Network);
    t.settings.record_keys("network", &["cidr", "zones", "ipFamily", "podCidr"]);
    if tags::karpenter_discovery(cluster).is_some() {
        t.settings.put("autoscaler", &json!("karpenter"));
    }

    let properties = properties! {
        "CidrBlock": vpc.cidr => REFUSED,
        // Nodes need both to join. EKS User Guide, "View Amazon EKS networking requirements for VPC and
        // subnets".
        "EnableDnsSupport": true => InPlace,
        "EnableDnsHostnames": true => InPlace,
    };
    let in_vpc = || properties! { "VpcId": Expr::of("Vpc") => REFUSED };
    let id = t.tagged_with("Vpc", "EC2::VPC", properties, tags::name(target, "vpc"));
    t.output(output::VPC_ID, id.clone());
    if let Some(range) = vpc.pod_cidr {
        t.resource(
            "PodRange",
            "EC2::VPCCidrBlock",
            properties! { "VpcId": id => REFUSED, "CidrBlock": range => REFUSED },
        );
    }
    let egress_only = ipv6.then(|| {
        t.resource(
            "Ipv6Range",
            "EC2::VPCCidrBlock",
            properties! { "VpcId": id => REFUSED, "AmazonProvidedIpv6CidrBlock": true => REFUSED },
        );
        t.tagged("EgressOnlyGateway", "EC2::EgressOnlyInternetGateway", in_vpc())
    });
    let public_table = public_routes(&mut t, ipv6);

    for zone in 0..vpc.zones.count() {
        let number = zone + 1;
        let table_id = format!("{PRIVATE_ROUTE_TABLE}{number}");
        let name = tags::name(target, &format!("private-{number}"));
        let table = t.tagged_with(&table_id, "EC2::RouteTable", in_vpc(), name);
        t.output(table_id, table.clone());
        if let Some(gateway) = &egress_only {
            let route = properties! {
                "RouteTableId": table => REFUSED,
                "DestinationIpv6CidrBlock": "::/0" => REFUSED,
                "EgressOnlyInternetGatewayId": gateway => InPlace,
            };
            t.resource(format!("PrivateIpv6Route{number}"), "EC2::Route", route);
        }
        subnet(&mut t, Tier::Private, zone, eighth(vpc.cidr, zone), &table);
        subnet(&mut t, Tier::Public, zone, eighth(eighth(vpc.cidr, MOST_ZONES), zone), &public_table);
        if let Some(range) = vpc.pod_cidr {
            subnet(&mut t, Tier::Pod, zone, eighth(range, zone), &table);
        }
    }
    t.finish()
}

/// The internet gateway. Gives the route table that leads to it.
fn public_routes(t: &mut Template, ipv6: bool) -> Expr {
    let name = tags::name(&t.cluster.target, "public");
    let vpc = Expr::of("Vpc");
    let gateway = t.tagged_with("InternetGateway", "EC2::InternetGateway", properties! {}, name.clone());
    t.resource(
        "Attachment",
        "EC2::VPCGatewayAttachment",
        properties! { "VpcId": vpc => REFUSED, "InternetGatewayId": gateway => InPlace },
    );
    let table =
        t.tagged_with("PublicRouteTable", "EC2::RouteTable", properties! { "VpcId": vpc => REFUSED }, name);
    for (id, is_ipv6) in [("PublicRoute", false)].into_iter().chain(ipv6.then_some(("PublicIpv6Route", true)))
    {
        let route = properties! {
            "RouteTableId": table => REFUSED,
            "DestinationCidrBlock": (!is_ipv6).then_some("0.0.0.0/0") => REFUSED,
            "DestinationIpv6CidrBlock": is_ipv6.then_some("::/0") => REFUSED,
            "GatewayId": gateway => InPlace,
        };
        t.resource(id, "EC2::Route", route);
        t.set(id, "DependsOn", "Attachment");
    }
    table
}

#[derive(Clone, Copy, PartialEq)]
enum Tier {
    Private,
    Public,
    Pod,
}

fn subnet(t: &mut Template, tier: Tier, zone: usize, range: Ipv4Net, table: &Expr) {
    let cluster = t.cluster;
    let number = zone + 1;
    // The tags by which load balancers find subnets. EKS User Guide, "Route TCP and UDP traffic with Network
    // Load Balancers".
    let (stem, word, load_balancers) = match tier {
        Tier::Private => (output::PRIVATE_SUBNET, "private", Some("kubernetes.io/role/internal-elb")),
        Tier::Public => (output::PUBLIC_SUBNET, "public", Some("kubernetes.io/role/elb")),
        Tier::Pod => (output::POD_SUBNET, "pods", None),
    };
    let mut own: Pairs = tags::name(&cluster.target, &format!("{word}-{number}"));
    if let Some(role) = load_balancers {
        own.extend([(role.into(), "1".into()), (names::cluster_tag(&cluster.target), "shared".into())]);
    }
    own.extend(tags::karpenter_discovery(cluster).filter(|_| tier == Tier::Private));

    let ipv6 = (cluster.network.ip_family == IpFamily::Ipv6 && tier != Tier::Pod).then(|| {
        let whole = Expr::Select(0, Box::new(Expr::GetAtt("Vpc".into(), "Ipv6CidrBlocks")));
        let block = if tier == Tier::Public { EIGHTHS + zone } else { zone };
        Expr::Select(block, Box::new(Expr::Ipv6Blocks(Box::new(whole), 2 * EIGHTHS)))
    });
    let properties = properties! {
        "VpcId": Expr::of("Vpc") => REFUSED,
        "AvailabilityZoneId": t.parameter(format!("ZoneId{number}"), Input::ZoneId(zone)) => REFUSED,
        "CidrBlock": range => REFUSED,
        "Ipv6CidrBlock": ipv6 => InPlace,
        "AssignIpv6AddressOnCreation": ipv6.is_some().then_some(true) => InPlace,
        "MapPublicIpOnLaunch": tier == Tier::Public => InPlace,
    };
    let id = format!("{stem}{number}");
    let subnet = t.tagged_with(&id, "EC2::Subnet", properties, own);
    if tier == Tier::Pod {
        t.set(&id, "DependsOn", "PodRange");
    } else if ipv6.is_some() {
        t.set(&id, "DependsOn", "Ipv6Range");
    }
    let association = properties! { "SubnetId": subnet => REFUSED, "RouteTableId": table => REFUSED };
    t.resource(format!("{id}Routes"), "EC2::SubnetRouteTableAssociation", association);
    t.output(id, subnet);
}
