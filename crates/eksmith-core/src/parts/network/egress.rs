//! The ways out of a new VPC. They take minutes to make, and the control plane does not need them.

use serde_json::{Value, json};

use super::vpc::PRIVATE_ROUTE_TABLE;
use crate::cfn::{Expr, Kind, Stack, Template, names, output, properties, tags};
use crate::model::{Cluster, Nat, NewVpc, Partition, Region};

/// The services with a gateway endpoint, which is reached through a route, at no charge.
const GATEWAY_SERVICES: [&str; 2] = ["dynamodb", "s3"];

/// In China the interface endpoints of these services are named `cn.com.amazonaws`, and the others as
/// anywhere. Public examples confirm it for EC2, ECR and `eks-auth`, and that S3 and Logs are not; the rest
/// is assumed.
const NAMED_FOR_CHINA: &str = "application-autoscaling athena autoscaling backup batch cloudcontrolapi \
    cloudformation config ebs ec2 ecr.api ecr.dkr eks eks-auth elasticache elasticfilesystem emr-containers \
    execute-api fsx kinesis-streams lambda monitoring rds redshift sagemaker.api sagemaker.runtime securityhub \
    sqs states sts xray";

pub fn stack(cluster: &Cluster, spec: &Value, vpc: &NewVpc) -> Option<Stack> {
    if vpc.nat == Nat::None && vpc.endpoints.is_empty() {
        return None;
    }
    let mut t = Template::new(cluster, spec, Kind::Egress);
    t.settings.record_keys("network", &["zones", "nat", "endpoints"]);
    if vpc.nat != Nat::None {
        nat(&mut t, vpc);
    }
    for service in &vpc.endpoints {
        endpoint(&mut t, vpc, service);
    }
    Some(t.finish())
}

/// The single gateway is the first zone's, so going to one per zone and back only changes where routes lead.
fn nat(t: &mut Template, vpc: &NewVpc) {
    for (number, table) in (1..).zip(per_zone(t, vpc, PRIVATE_ROUTE_TABLE)) {
        let home = if vpc.nat == Nat::PerZone { number } else { 1 };
        let gateway = format!("NatGateway{home}");
        if home == number {
            let name = tags::name(&t.cluster.target, &format!("nat-{number}"));
            let address = format!("NatAddress{number}");
            t.tagged_with(&address, "EC2::EIP", properties! { "Domain": "vpc" => InPlace }, name.clone());
            let subnet = t.output_of(Kind::Network, &format!("{}{number}", output::PUBLIC_SUBNET));
            let properties = properties! {
                "AllocationId": Expr::GetAtt(address, "AllocationId") => Replace,
                "SubnetId": subnet => Replace,
            };
            t.tagged_with(&gateway, "EC2::NatGateway", properties, name);
        }
        let route = properties! {
            "RouteTableId": table => Replace,
            "DestinationCidrBlock": "0.0.0.0/0" => Replace,
            "NatGatewayId": Expr::of(gateway) => InPlace,
        };
        t.resource(format!("PrivateRoute{number}"), "EC2::Route", route);
    }
}

fn endpoint(t: &mut Template, vpc: &NewVpc, service: &str) {
    let target = &t.cluster.target;
    let is_interface = !GATEWAY_SERVICES.contains(&service);
    let properties = properties! {
        "VpcId": t.output_of(Kind::Network, output::VPC_ID) => Replace,
        "ServiceName": service_name(&target.region, service) => Replace,
        "VpcEndpointType": if is_interface { "Interface" } else { "Gateway" } => Replace,
        "RouteTableIds": (!is_interface).then(|| per_zone(t, vpc, PRIVATE_ROUTE_TABLE)) => InPlace,
        "PrivateDnsEnabled": is_interface.then_some(true) => InPlace,
        "SubnetIds": is_interface.then(|| per_zone(t, vpc, output::PRIVATE_SUBNET)) => InPlace,
        "SecurityGroupIds": is_interface.then(|| [endpoint_security_group(t, vpc)]) => InPlace,
    };
    let id = format!("Endpoint{}", names::digest(service, 8));
    t.tagged_with(id, "EC2::VPCEndpoint", properties, tags::name(target, service));
}

fn endpoint_security_group(t: &mut Template, vpc: &NewVpc) -> Expr {
    t.settings.record_keys("network", &["cidr", "podCidr"]);
    let https = |range| json!({"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": range});
    let ranges = [vpc.cidr].into_iter().chain(vpc.pod_cidr);
    let properties = properties! {
        "GroupDescription": "HTTPS from the VPC to its endpoints" => Replace,
        "VpcId": t.output_of(Kind::Network, output::VPC_ID) => Replace,
        "SecurityGroupIngress": Vec::from_iter(ranges.map(https)) => InPlace,
    };
    let name = tags::name(&t.cluster.target, "endpoints");
    t.tagged_with("EndpointSecurityGroup", "EC2::SecurityGroup", properties, name)
}

fn per_zone(t: &mut Template, vpc: &NewVpc, stem: &str) -> Vec<Expr> {
    (1..=vpc.zones.count()).map(|number| t.output_of(Kind::Network, &format!("{stem}{number}"))).collect()
}

fn service_name(region: &Region, service: &str) -> String {
    let renamed =
        region.partition() == Partition::China && NAMED_FOR_CHINA.split(' ').any(|name| name == service);
    format!("{}com.amazonaws.{region}.{service}", if renamed { "cn." } else { "" })
}
