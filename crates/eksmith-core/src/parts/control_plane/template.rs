//! The control plane, with its role.

use serde_json::{Value, json};

use super::security_groups::{CONTROL_PLANE_GROUP, separate_security_groups};
use crate::cfn::{
    Expr, Input, Kind, OnChange, Stack, Template, UpdateKind, output, properties, resource, unless_empty,
};
use crate::model::{Cluster, ControlPlane, Creator, IpFamily, NodeSecurityGroup, Subnets, Support, Vpc};
use crate::parts::roles::iam::{RolePurpose, Trust};

// UpdateClusterConfig takes one kind of change in a call (aws/aws-cdk#21439). It is not known whether
// CloudFormation makes several in turn, so each gets a stack update of its own.
pub const ENDPOINT: UpdateKind = UpdateKind { order: 1, title: "change the endpoint of" };
pub const LOGGING: UpdateKind = UpdateKind { order: 2, title: "change the logging of" };
const INTERFACES: UpdateKind = UpdateKind { order: 3, title: "change the interfaces of" };
const PROTECTION: UpdateKind = UpdateKind { order: 4, title: "change the deletion protection of" };
const ZONAL_SHIFT: UpdateKind = UpdateKind { order: 5, title: "change the zonal shift of" };
pub const AUTO_MODE: UpdateKind = UpdateKind { order: 6, title: "change the Auto Mode of" };
const VERSION: UpdateKind = UpdateKind { order: 7, title: "upgrade" };
/// Last, since standard support can be chosen only once the version has it. EKS User Guide, "Prevent
/// increased cluster costs by disabling EKS extended support".
pub const SUPPORT: UpdateKind = UpdateKind { order: 8, title: "change the support policy of" };

/// For what the schema of AWS::EKS::Cluster lists under `createOnlyProperties`.
const REFUSED: OnChange = OnChange::Refuse("replace the control plane");

pub fn stack(cluster: &Cluster, spec: &Value, plane: &ControlPlane) -> Stack {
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

    let ip_family = if cluster.network.ip_family == IpFamily::Ipv6 { "ipv6" } else { "ipv4" };
    let encryption =
        secrets_key.as_ref().map(|key| json!([{"Provider": {"KeyArn": key}, "Resources": ["secrets"]}]));
    let support = if *support == Support::Standard { "STANDARD" } else { "EXTENDED" };
    // What can be switched off is written even when it is: a property that goes missing may change nothing.
    let properties = properties! {
        "Name": cluster.target.name => REFUSED,
        "Version": t.parameter_or("Version", Input::Version, cluster.version) => OwnUpdate(VERSION),
        "RoleArn": t.role_or_given("Role", role, needs(cluster)) => REFUSED,
        "AccessConfig" {
            // The default takes no access entries. EKS API Reference, "CreateAccessConfigRequest".
            "AuthenticationMode": "API" => InPlace,
            "BootstrapClusterCreatorAdminPermissions": false => REFUSED,
        },
        "BootstrapSelfManagedAddons": false => REFUSED,
        "ResourcesVpcConfig" {
            "SubnetIds": t.subnets(&interface_subnets(cluster, subnets), &[]) => OwnUpdate(INTERFACES),
            "SecurityGroupIds": groups => OwnUpdate(INTERFACES),
            "EndpointPublicAccess": endpoint.public => OwnUpdate(ENDPOINT),
            "EndpointPrivateAccess": endpoint.private => OwnUpdate(ENDPOINT),
            "PublicAccessCidrs": endpoint.public.then_some(&endpoint.public_cidrs) => OwnUpdate(ENDPOINT),
        },
        "KubernetesNetworkConfig" {
            "IpFamily": ip_family => REFUSED,
            "ServiceIpv4Cidr": cluster.network.service_cidr => REFUSED,
            "ElasticLoadBalancing": json!({"Enabled": auto_mode}) => OwnUpdate(AUTO_MODE),
        },
        // Compute, load balancing and storage must be switched on or off in one request. See the EKS User
        // Guide's API reference for Auto Mode.
        "ComputeConfig" {
            "Enabled": auto_mode => OwnUpdate(AUTO_MODE),
            "NodePools": pools => OwnUpdate(AUTO_MODE),
            "NodeRoleArn": node_role.filter(|_| pools.is_some()) => OwnUpdate(AUTO_MODE),
        },
        "StorageConfig": json!({"BlockStorage": {"Enabled": auto_mode}}) => OwnUpdate(AUTO_MODE),
        "Logging": json!({"ClusterLogging": {"EnabledTypes": logs}}) => OwnUpdate(LOGGING),
        "EncryptionConfig": encryption => REFUSED,
        "UpgradePolicy": json!({"SupportType": support}) => OwnUpdate(SUPPORT),
        "DeletionProtection": deletion_protection => OwnUpdate(PROTECTION),
        "ZonalShiftConfig": json!({"Enabled": zonal_shift}) => OwnUpdate(ZONAL_SHIFT),
    };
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

/// Where the control plane's interfaces go: in private subnets, if those make up the two that EKS needs. EKS
/// User Guide, "View Amazon EKS networking requirements for VPC and subnets".
pub fn interface_subnets(cluster: &Cluster, written: &[String]) -> Subnets {
    let mut ids = match &cluster.network.vpc {
        _ if !written.is_empty() => written.to_vec(),
        Vpc::Existing(vpc) if vpc.private_subnets.len() >= 2 => vpc.private_subnets.clone(),
        Vpc::Existing(vpc) => [&vpc.private_subnets[..], &vpc.public_subnets].concat(),
        Vpc::New(_) | Vpc::Attached => return Subnets::Private,
    };
    ids.sort();
    Subnets::Ids(ids)
}

/// What EKS needs of the cluster's role. EKS User Guide, "Amazon EKS cluster IAM role" and "Amazon EKS Auto
/// Mode cluster IAM role".
fn needs(cluster: &Cluster) -> RolePurpose {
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
    // EKS ends Auto Mode's nodes with the rights of this role.
    RolePurpose {
        trust,
        managed_policies,
        statements: Vec::new(),
        on_change: OnChange::InPlaceAfter(AUTO_MODE),
    }
}

/// EKS User Guide, "Amazon EKS Auto Mode node IAM role". EKS makes this role's access entry itself ("Create a
/// Node Class for Amazon EKS"), but only beside a built-in pool
/// (terraform-aws-modules/terraform-aws-eks#3578).
fn auto_mode_node_role(t: &mut Template) -> Expr {
    let needs = RolePurpose {
        trust: Trust::service("ec2", &t.cluster.target),
        managed_policies: vec!["AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly"],
        ..RolePurpose::default()
    };
    let role = t.own_role("AutoModeNodeRole", needs);
    t.output(output::NODE_ROLE_ARN, role.clone());
    role
}
