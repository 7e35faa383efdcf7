//! `nodeSecurityGroup: separate`: a group for the control plane, one for the nodes, and the rules between them.

use crate::cfn::{Expr, Kind, Properties, Template, names, output, properties, resource, tags};
use crate::model::Vpc;

pub const CONTROL_PLANE_GROUP: &str = "ControlPlaneSecurityGroup";

const NODE_GROUP: &str = "NodeSecurityGroup";

pub fn separate_security_groups(t: &mut Template) {
    let cluster = t.cluster;
    let vpc = match &cluster.network.vpc {
        // The loader requires the id beside separate groups.
        Vpc::Existing(vpc) => Expr::from(vpc.id.as_deref().unwrap_or_default()),
        Vpc::New(_) | Vpc::Attached => t.output_of(Kind::Network, output::VPC_ID),
    };
    let mut group = |id, description: &str, tags| {
        let properties = properties! { "GroupDescription": description => Replace, "VpcId": vpc => Replace };
        t.tagged_with(id, "EC2::SecurityGroup", properties, tags)
    };
    let plane = group(CONTROL_PLANE_GROUP, "EKS control plane", tags::name(&cluster.target, "control-plane"));
    let mut node_tags = tags::name(&cluster.target, "nodes");
    node_tags.insert(names::cluster_tag(&cluster.target), "owned".into());
    node_tags.extend(tags::karpenter_discovery(cluster));
    let nodes = group(NODE_GROUP, "EKS nodes", node_tags);
    t.output(output::NODE_SECURITY_GROUP_ID, nodes.clone());

    // The kubelet needs 10250 and the API 443. EKS User Guide, "View Amazon EKS security group requirements
    // for clusters". The other high ports are for webhooks, which may listen on any.
    let (https, high) = (Some((443, 443)), Some((1025, 65535)));
    admit(t, "NodesFromNodes", &nodes, &nodes, None);
    admit(t, "ControlPlaneFromNodes", &nodes, &plane, https);
    for (purpose, ports) in [("Https", https), ("HighPorts", high)] {
        admit(t, &format!("Nodes{purpose}FromControlPlane"), &plane, &nodes, ports);
        let rule = rule(&plane, None, Some(&nodes), ports);
        t.resource(format!("ControlPlaneToNodes{purpose}"), "EC2::SecurityGroupEgress", rule);
    }
    // Fargate pods and Auto Mode nodes are assumed to be always in the group that EKS makes.
    if cluster.auto_mode.is_some() || !cluster.fargate_profiles.is_empty() {
        let eks = Expr::GetAtt(resource::CLUSTER.into(), "ClusterSecurityGroupId");
        admit(t, "NodesFromClusterGroup", &eks, &nodes, None);
        admit(t, "ClusterGroupFromNodes", &nodes, &eks, None);
    }
}

fn admit(t: &mut Template, id: &str, from: &Expr, to: &Expr, ports: Option<(u16, u16)>) {
    t.resource(id, "EC2::SecurityGroupIngress", rule(to, Some(from), None, ports));
}

/// A rule for a range of TCP ports, or for all traffic.
fn rule(
    group: &Expr,
    source: Option<&Expr>,
    destination: Option<&Expr>,
    ports: Option<(u16, u16)>,
) -> Properties {
    properties! {
        "GroupId": group => Replace,
        "SourceSecurityGroupId": source => Replace,
        "DestinationSecurityGroupId": destination => Replace,
        "IpProtocol": if ports.is_some() { "tcp" } else { "-1" } => Replace,
        "FromPort": ports.map(|(from, _)| from) => Replace,
        "ToPort": ports.map(|(_, to)| to) => Replace,
    }
}
