//! The control plane with its role and security groups, and its log group.

use serde_json::{Value, json};

use super::expr::Expr;
use super::iam::{Needs, Trust};
use super::tags;
use super::template::{Template, unless_empty};
use crate::model::{Cluster, ControlPlane, Creator, IpFamily, NodeSecurityGroup, Subnets, Support, Vpc};
use crate::names;
use crate::stack::{Input, Kind, Shared, Stack, output, resource};

const CONTROL_PLANE_GROUP: &str = "ControlPlaneSecurityGroup";
const NODE_GROUP: &str = "NodeSecurityGroup";

/// Made before the cluster, since the group that EKS would make keeps logs for ever.
pub(super) fn logs(cluster: &Cluster, spec: &Value, plane: &ControlPlane) -> Option<Stack> {
    if plane.logs.is_empty() {
        return None;
    }
    let mut t = Template::new(cluster, spec, Kind::Logs);
    t.settings.record("controlPlane.logRetentionDays");
    t.shared = Some(Shared::LogGroup);
    let properties = json!({"LogGroupName": names::log_group(&cluster.target), "RetentionInDays": plane.log_retention_days});
    t.tagged("LogGroup", "Logs::LogGroup", properties);
    Some(t.finish())
}

pub(super) fn stack(cluster: &Cluster, spec: &Value, plane: &ControlPlane) -> Stack {
    let ControlPlane {
        endpoint,
        logs,
        log_retention_days: _,
        secrets_key,
        role,
        security_groups,
        subnets,
        deletion_protection,
        support,
        zonal_shift,
    } = plane;
    let mut t = Template::new(cluster, spec, Kind::Cluster);
    record_settings(&mut t, plane);
    t.wait_for(Kind::Logs);

    let mut groups: Vec<Expr> = security_groups.iter().map(Expr::from).collect();
    if cluster.network.node_security_group == NodeSecurityGroup::Separate {
        separate_security_groups(&mut t);
        groups.insert(0, Expr::of(CONTROL_PLANE_GROUP));
    }
    let auto_mode = cluster.auto_mode.is_some();
    let pools = cluster.auto_mode.as_ref().and_then(|mode| unless_empty(mode.node_pools.clone()));
    // EKS takes the role only with built-in pools, but the nodes of the user's own pools have it too.
    let node_role = auto_mode.then(|| auto_mode_node_role(&mut t));
    let logs: Vec<Value> = logs.iter().map(|kind| json!({"Type": kind})).collect();

    // What can be switched off is written even when it is: a property that goes missing may change nothing.
    let properties = json!({
        "Name": cluster.target.name,
        "Version": t.parameter_or("Version", Input::Version, cluster.version),
        "RoleArn": t.role_or_given("Role", role, needs(cluster)),
        "AccessConfig": {"AuthenticationMode": "API", "BootstrapClusterCreatorAdminPermissions": false},
        "BootstrapSelfManagedAddons": false,
        "ResourcesVpcConfig": {
            "SubnetIds": t.subnets(&interface_subnets(cluster, subnets), &[]),
            "SecurityGroupIds": groups,
            "EndpointPublicAccess": endpoint.public,
            "EndpointPrivateAccess": endpoint.private,
            "PublicAccessCidrs": endpoint.public.then_some(&endpoint.public_cidrs),
        },
        "KubernetesNetworkConfig": {
            "IpFamily": if cluster.network.ip_family == IpFamily::Ipv6 { "ipv6" } else { "ipv4" },
            "ServiceIpv4Cidr": cluster.network.service_cidr,
            "ElasticLoadBalancing": {"Enabled": auto_mode},
        },
        "ComputeConfig": {
            "Enabled": auto_mode,
            "NodePools": pools,
            "NodeRoleArn": node_role.filter(|_| pools.is_some()),
        },
        "StorageConfig": {"BlockStorage": {"Enabled": auto_mode}},
        "Logging": {"ClusterLogging": {"EnabledTypes": logs}},
        "EncryptionConfig":
            secrets_key.as_ref().map(|key| json!([{"Provider": {"KeyArn": key}, "Resources": ["secrets"]}])),
        "UpgradePolicy": {"SupportType": if *support == Support::Standard { "STANDARD" } else { "EXTENDED" }},
        "DeletionProtection": deletion_protection,
        "ZonalShiftConfig": {"Enabled": zonal_shift},
    });
    t.tagged(resource::CLUSTER, "EKS::Cluster", properties);
    if let Creator::Known(principal) = &cluster.access.creator {
        t.output(output::CREATOR, principal);
    }
    t.finish()
}

fn record_settings(t: &mut Template, plane: &ControlPlane) {
    let settings = &mut t.settings;
    for (key, value) in settings.spec["controlPlane"].as_object().into_iter().flatten() {
        if key != "logRetentionDays" {
            settings.put(&format!("controlPlane.{key}"), value);
        }
    }
    for key in ["version", "autoMode", "access.creator"] {
        settings.record(key);
    }
    settings.record_keys("network", &["ipFamily", "serviceCidr", "nodeSecurityGroup", "vpc", "zones"]);
    if plane.subnets.is_empty() {
        settings.record("network.privateSubnets");
        if matches!(&t.cluster.network.vpc, Vpc::Existing(vpc) if vpc.private_subnets.len() < 2) {
            settings.record("network.publicSubnets");
        }
    }
}

/// Where the control plane's interfaces go: in private subnets, if those make up the two that EKS needs.
fn interface_subnets(cluster: &Cluster, written: &[String]) -> Subnets {
    let mut ids = match &cluster.network.vpc {
        _ if !written.is_empty() => written.to_vec(),
        Vpc::Existing(vpc) if vpc.private_subnets.len() >= 2 => vpc.private_subnets.clone(),
        Vpc::Existing(vpc) => [&vpc.private_subnets[..], &vpc.public_subnets].concat(),
        Vpc::New(_) | Vpc::Attached => return Subnets::Private,
    };
    ids.sort();
    Subnets::Ids(ids)
}

fn needs(cluster: &Cluster) -> Needs {
    // The second serves Windows nodes and security groups for pods, and either may come at any time.
    let mut managed_policies = vec!["AmazonEKSClusterPolicy", "AmazonEKSVPCResourceController"];
    let mut trust = Trust::service("eks", &cluster.target);
    if cluster.auto_mode.is_some() {
        trust = Trust::tagging_sessions("eks.amazonaws.com");
        managed_policies.extend([
            "AmazonEKSBlockStoragePolicy",
            "AmazonEKSComputePolicy",
            "AmazonEKSLoadBalancingPolicy",
            "AmazonEKSNetworkingPolicy",
        ]);
    }
    Needs { trust, managed_policies, statements: Vec::new() }
}

/// EKS makes this role's access entry itself, with the first built-in pool.
fn auto_mode_node_role(t: &mut Template) -> Expr {
    let needs = Needs {
        trust: Trust::service("ec2", &t.cluster.target),
        managed_policies: vec!["AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly"],
        statements: Vec::new(),
    };
    let role = t.own_role("AutoModeNodeRole", needs);
    t.output(output::NODE_ROLE_ARN, role.clone());
    role
}

fn separate_security_groups(t: &mut Template) {
    let cluster = t.cluster;
    let vpc = match &cluster.network.vpc {
        // The loader requires the id beside separate groups.
        Vpc::Existing(vpc) => Expr::from(vpc.id.as_deref().unwrap_or_default()),
        Vpc::New(_) | Vpc::Attached => t.output_of(Kind::Network, output::VPC_ID),
    };
    let mut group = |id, description: &str, tags| {
        t.tagged_with(id, "EC2::SecurityGroup", json!({"GroupDescription": description, "VpcId": vpc}), tags)
    };
    let plane = group(CONTROL_PLANE_GROUP, "EKS control plane", tags::name(&cluster.target, "control-plane"));
    let mut node_tags = tags::name(&cluster.target, "nodes");
    node_tags.insert(names::cluster_tag(&cluster.target), "owned".into());
    node_tags.extend(tags::karpenter_discovery(cluster));
    let nodes = group(NODE_GROUP, "EKS nodes", node_tags);
    t.output(output::NODE_SECURITY_GROUP_ID, nodes.clone());

    let (https, high) = (Some((443, 443)), Some((1025, 65535)));
    admit(t, "NodesFromNodes", &nodes, &nodes, None);
    admit(t, "ControlPlaneFromNodes", &nodes, &plane, https);
    for (purpose, ports) in [("Https", https), ("HighPorts", high)] {
        admit(t, &format!("Nodes{purpose}FromControlPlane"), &plane, &nodes, ports);
        let mut rule = rule(&plane, ports);
        rule["DestinationSecurityGroupId"] = json!(nodes);
        t.resource(format!("ControlPlaneToNodes{purpose}"), "EC2::SecurityGroupEgress", rule);
    }
    // Fargate pods and Auto Mode nodes are always in EKS's own group.
    if cluster.auto_mode.is_some() || !cluster.fargate_profiles.is_empty() {
        let eks = Expr::GetAtt(resource::CLUSTER.into(), "ClusterSecurityGroupId");
        admit(t, "NodesFromClusterGroup", &eks, &nodes, None);
        admit(t, "ClusterGroupFromNodes", &nodes, &eks, None);
    }
}

fn admit(t: &mut Template, id: &str, from: &Expr, to: &Expr, ports: Option<(u16, u16)>) {
    let mut rule = rule(to, ports);
    rule["SourceSecurityGroupId"] = json!(from);
    t.resource(id, "EC2::SecurityGroupIngress", rule);
}

/// A rule for a range of TCP ports, or for all traffic.
fn rule(group: &Expr, ports: Option<(u16, u16)>) -> Value {
    match ports {
        Some((from, to)) => json!({"GroupId": group, "IpProtocol": "tcp", "FromPort": from, "ToPort": to}),
        None => json!({"GroupId": group, "IpProtocol": "-1"}),
    }
}
