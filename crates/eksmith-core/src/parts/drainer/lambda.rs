//! `drainer: lambda`: eksmith's own drain as a function.

use serde_json::{Value, json};

use super::package::PACKAGE_KEY;
use crate::cfn::{ClusterAttribute, Expr, Input, Kind, Part, Stack, Template, names, output, properties};
use crate::model::{Cluster, Subnets, Target};
use crate::parts::notices::Notice;
use crate::parts::roles::iam;
use crate::parts::roles::iam::{RolePurpose, Trust};
use crate::parts::{KubeObject, notices, objects};

const FUNCTION: &str = "Function";

/// Whether the Kubernetes API is closed to Lambda's own addresses.
pub fn runs_in_vpc(cluster: &Cluster) -> bool {
    cluster.control_plane.as_ref().map_or(cluster.network.attached_endpoint_restricted, |plane| {
        !plane.endpoint.public
            || !plane.endpoint.public_cidrs.iter().any(|range| range.to_string() == "0.0.0.0/0")
    })
}

pub fn stack(cluster: &Cluster, spec: &Value) -> Stack {
    let target = &cluster.target;
    let mut t = Template::new(cluster, spec, Part::lambda());
    t.wait_for(Kind::Cluster);

    // The log group that Lambda would make outlives the function. Lambda API Reference, "LoggingConfig", says
    // how to name another.
    let logs = t.tagged("Logs", "Logs::LogGroup", properties! { "RetentionInDays": 30 => InPlace });
    let write_logs = iam::allow(&["logs:CreateLogStream", "logs:PutLogEvents"], Expr::arn_of("Logs"));
    let mut needs = RolePurpose {
        trust: Trust::service("lambda", target),
        managed_policies: Vec::new(),
        statements: vec![iam::describe_cluster(target), notices::answer_hooks(target), write_logs],
        ..RolePurpose::default()
    };
    let network = runs_in_vpc(cluster).then(|| {
        t.settings.record("controlPlane.endpoint.public");
        t.record_subnet_tier(&Subnets::Private);
        t.wait_for(Kind::Egress);
        needs.managed_policies.push("AWSLambdaVPCAccessExecutionRole");
        // EKS's own group is on the control plane's interfaces, and admits its members. EKS User Guide, "View
        // Amazon EKS security group requirements for clusters".
        let group = t.cluster_attribute(ClusterAttribute::SecurityGroupId);
        json!({"SubnetIds": t.subnets(&Subnets::Private, &[]), "SecurityGroupIds": [group]})
    });
    let role = t.own_role("Role", needs);
    let properties = properties! {
        "Description": format!("Drains nodes of {} before Auto Scaling ends them", target.name) => InPlace,
        "Runtime": "provided.al2023" => InPlace,
        "Architectures": ["x86_64"] => InPlace,
        "Handler": "bootstrap" => InPlace,
        // In seconds, and the most that the Lambda Developer Guide allows.
        "Timeout": 900 => InPlace,
        "MemorySize": 256 => InPlace,
        // A long drain hands over to a new invocation, which Lambda would take for a loop. The deadline ends
        // it. Lambda API Reference, "PutFunctionRecursionConfig".
        "RecursiveLoop": "Allow" => InPlace,
        "Role": role => InPlace,
        "Code" {
            "S3Bucket": t.output_of(Kind::Packages, output::BUCKET) => InPlace,
            "S3Key": t.parameter(PACKAGE_KEY, Input::PackageKey) => InPlace,
        },
        "Environment": json!({"Variables": {"CLUSTER_NAME": target.name}}) => InPlace,
        "LoggingConfig" { "LogGroup": logs => InPlace },
        "VpcConfig": network => InPlace,
    };
    let function = t.tagged(FUNCTION, "Lambda::Function", properties);

    // Apart from the role, which the function needs before it has an ARN.
    let carry_on = iam::document(vec![iam::allow(&["lambda:InvokeFunction"], Expr::arn_of(FUNCTION))]);
    let policy = properties! {
        "PolicyName": "carry-on" => InPlace,
        "Roles": [Expr::of("Role")] => InPlace,
        "PolicyDocument": carry_on => InPlace,
    };
    t.resource("CarryOn", "IAM::Policy", policy);
    let permission = properties! {
        "Action": "lambda:InvokeFunction" => Replace,
        "FunctionName": function => Replace,
        "Principal": "events.amazonaws.com" => Replace,
        "SourceArn": notices::send(&mut t, Notice::Termination, FUNCTION) => Replace,
    };
    t.resource("Permission", "Lambda::Permission", permission);
    if cluster.access.entries_supported {
        let entry = properties! {
            "ClusterName": target.name => Replace,
            "PrincipalArn": role => ReplaceByName,
            "Type": "STANDARD" => Replace,
            "KubernetesGroups": [names::drainer_group(target)] => InPlace,
        };
        t.tagged("Entry", "EKS::AccessEntry", entry);
    }
    t.output(output::ROLE_ARN, role);
    t.finish()
}

pub fn objects(target: &Target) -> Vec<KubeObject> {
    // To tell whether a node may be a load balancer's target.
    let further = vec![
        objects::rule("", &["services"], &["list"]),
        objects::rule("elbv2.k8s.aws", &["targetgroupbindings"], &["list"]),
        objects::rule("eks.amazonaws.com", &["targetgroupbindings"], &["list"]),
    ];
    let now = objects_with(target, further).into_iter();
    now.zip(objects_with(target, Vec::new())).map(|(now, earlier)| now.succeeding(&earlier)).collect()
}

fn objects_with(target: &Target, further: Vec<Value>) -> Vec<KubeObject> {
    let name = names::drainer_group(target);
    let mut rules = vec![
        objects::rule("", &["nodes"], &["get", "list", "watch", "patch"]),
        objects::rule("", &["pods"], &["get", "list", "watch"]),
        objects::rule("", &["pods/eviction"], &["create"]),
        objects::rule("policy", &["poddisruptionbudgets"], &["get", "list", "watch"]),
    ];
    rules.extend(further);
    objects::objects(
        target,
        &Part::lambda(),
        objects::grant(&name, None, &objects::group_subject(&name), rules),
    )
}
