//! `autoscaler: karpenter`: all that it needs in AWS. The user installs its chart.

use serde_json::{Value, json};

use crate::cfn::{Expr, Part, Stack, Template, names, output};
use crate::model::{Cluster, Nat, Subnets, Target, Vpc};
use crate::parts::group::common::cluster_security_group;
use crate::parts::notices::Notice;
use crate::parts::roles::iam::{RolePurpose, allow, allow_if};
use crate::parts::roles::{iam, node_role};
use crate::parts::{notices, objects};

const SERVICE_ACCOUNT: &str = "karpenter";

/// Values for Karpenter's chart, to be installed in `kube-system`. `queue_name` is the stack's output.
pub fn karpenter_helm_values(cluster: &Cluster, queue_name: &str) -> Value {
    let mut values = json!({
        "serviceAccount": {"name": SERVICE_ACCOUNT},
        "settings": {"clusterName": cluster.target.name, "eksControlPlane": true, "interruptionQueue": queue_name},
    });
    // With this, Karpenter does not call the pricing API, which such a network cannot reach. See
    // aws/karpenter-provider-aws, charts/karpenter/values.yaml.
    if matches!(&cluster.network.vpc, Vpc::New(vpc) if vpc.nat == Nat::None) {
        values["settings"]["isolatedVPC"] = true.into();
    }
    values
}

/// The roles, the queue and its notices. What each must have is in aws/karpenter-provider-aws,
/// getting-started-with-karpenter/cloudformation.yaml.
pub fn stack(cluster: &Cluster, spec: &Value) -> Stack {
    let mut t = Template::new(cluster, spec, Part::karpenter());
    let nodes = t.own_role("NodeRole", node_role::needs(cluster));
    node_role::instance_profile(&mut t, Expr::of("NodeRole"));
    if cluster.access.entries_supported {
        node_role::node_entry(&mut t, &nodes, false);
    }
    let notices = [
        Notice::SpotInterruption,
        Notice::Rebalance,
        Notice::StateChange,
        Notice::Maintenance,
        Notice::ReservationInterruption,
    ];
    let mut statements = vec![notices::queue(&mut t, &notices, 300)];
    statements.extend(discovery(&cluster.target));
    statements.extend(instances(&cluster.target));
    statements.extend(identities(&cluster.target, &nodes));
    let role = t.own_role("Role", RolePurpose { statements, ..RolePurpose::default() });
    t.associate(&role, objects::NAMESPACE, SERVICE_ACCOUNT);

    t.output(output::ROLE_ARN, role);
    t.output(output::NODE_ROLE_ARN, nodes);
    t.output(output::QUEUE_NAME, Expr::GetAtt(notices::QUEUE.into(), "QueueName"));
    // For the selectors of an EC2NodeClass, since what eksmith did not make has no discovery tag.
    let security_group = cluster_security_group(&mut t);
    t.output(output::SECURITY_GROUP_IDS, security_group);
    let public_only = matches!(&cluster.network.vpc, Vpc::Existing(vpc) if vpc.private_subnets.is_empty());
    let tier = if public_only { Subnets::Public } else { Subnets::Private };
    t.record_subnet_tier(&tier);
    let subnets = t.subnet_text(&tier, &[]);
    t.output(output::SUBNET_IDS, subnets);
    t.finish()
}

/// The condition that a request or a resource has the cluster's tag and one of Karpenter's own.
fn marked(target: &Target, side: &str, own_key: &str) -> Value {
    json!({
        "StringEquals": {format!("aws:{side}Tag/{}", names::cluster_tag(target)): "owned"},
        "StringLike": {format!("aws:{side}Tag/{own_key}"): "*"},
    })
}

fn discovery(target: &Target) -> Vec<Value> {
    let look = [
        "ec2:DescribeAvailabilityZones",
        "ec2:DescribeCapacityReservations",
        "ec2:DescribeImages",
        "ec2:DescribeInstanceStatus",
        "ec2:DescribeInstanceTypeOfferings",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeInstances",
        "ec2:DescribeLaunchTemplates",
        "ec2:DescribePlacementGroups",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSpotPriceHistory",
        "ec2:DescribeSubnets",
        "iam:ListInstanceProfiles",
        "pricing:GetProducts",
    ];
    let images = format!("arn:{}:ssm:{}::parameter/aws/service/*", target.region.partition(), target.region);
    vec![allow(&look, "*"), allow(&["ssm:GetParameter"], images), iam::describe_cluster(target)]
}

/// It may launch from anything, but makes, tags and ends only what is marked as its own in this cluster.
fn instances(target: &Target) -> Vec<Value> {
    let region = &target.region;
    let ec2 = |kinds: &[&str]| -> Vec<String> {
        kinds.iter().map(|kind| format!("arn:{}:ec2:{region}:*:{kind}/*", region.partition())).collect()
    };
    let used =
        ec2(&["capacity-reservation", "image", "placement-group", "security-group", "snapshot", "subnet"]);
    let made = ec2(&[
        "fleet",
        "instance",
        "launch-template",
        "network-interface",
        "spot-instances-request",
        "volume",
    ]);
    let (requested, owned) = (
        marked(target, "Request", "karpenter.sh/nodepool"),
        marked(target, "Resource", "karpenter.sh/nodepool"),
    );
    let mut while_making = requested.clone();
    while_making["StringEquals"]["ec2:CreateAction"] =
        json!(["CreateFleet", "CreateLaunchTemplate", "RunInstances"]);
    let mut naming = owned.clone();
    naming["ForAllValues:StringEquals"] =
        json!({"aws:TagKeys": ["Name", "eks:eks-cluster-name", "karpenter.sh/nodeclaim"]});
    let launch = ["ec2:CreateFleet", "ec2:RunInstances"];
    vec![
        allow(&launch, used),
        allow_if(&launch, ec2(&["launch-template"]), owned.clone()),
        allow_if(&["ec2:CreateFleet", "ec2:CreateLaunchTemplate", "ec2:RunInstances"], &made, requested),
        allow_if(&["ec2:CreateTags"], &made, while_making),
        allow_if(&["ec2:CreateTags"], ec2(&["instance"]), naming),
        allow_if(
            &["ec2:DeleteLaunchTemplate", "ec2:TerminateInstances"],
            ec2(&["instance", "launch-template"]),
            owned,
        ),
    ]
}

/// An EC2NodeClass names our instance profile, or our node role for Karpenter to make a profile of.
fn identities(target: &Target, node_role: &Expr) -> Vec<Value> {
    const NODE_CLASS: &str = "karpenter.k8s.aws/ec2nodeclass";
    let profiles = iam::arn(target, "iam", "instance-profile/*");
    let change = [
        "iam:AddRoleToInstanceProfile",
        "iam:DeleteInstanceProfile",
        "iam:RemoveRoleFromInstanceProfile",
        "iam:TagInstanceProfile",
    ];
    let to_ec2 = json!({"StringLike": {"iam:PassedToService": "ec2.amazonaws.com*"}});
    let for_spot = json!({"StringEquals": {"iam:AWSServiceName": "spot.amazonaws.com"}});
    vec![
        allow_if(&["iam:PassRole"], node_role, to_ec2),
        allow(&["iam:GetInstanceProfile"], &profiles),
        allow_if(&["iam:CreateInstanceProfile"], &profiles, marked(target, "Request", NODE_CLASS)),
        allow_if(&change, &profiles, marked(target, "Resource", NODE_CLASS)),
        // An account's first Spot request makes this role.
        allow_if(&["iam:CreateServiceLinkedRole"], "*", for_spot),
    ]
}
