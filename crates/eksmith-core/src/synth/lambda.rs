//! `drainer: lambda`: eksmith's own drain as a function, and the bucket for its package.

use serde_json::{Value, json};

use super::events::{self, Notice};
use super::expr::Expr;
use super::iam::{self, Needs, Trust};
use super::template::Template;
use super::{kube, record_subnet_tier};
use crate::model::{Cluster, Subnets, Target};
use crate::stack::{ClusterAttribute, Input, Kind, KubeObject, Part, Stack, output};

const FUNCTION: &str = "Function";

pub(super) fn part() -> Part {
    Part::new(Kind::Drainer, "lambda")
}

/// The function's Kubernetes group, and the name of its role and binding.
pub(super) fn kubernetes_name(target: &Target) -> String {
    kube::name(target, "drainer")
}

/// Whether the Kubernetes API is closed to Lambda's own addresses.
pub(super) fn runs_in_vpc(cluster: &Cluster) -> bool {
    cluster.control_plane.as_ref().map_or(cluster.network.attached_endpoint_restricted, |plane| {
        !plane.endpoint.public
            || !plane.endpoint.public_cidrs.iter().any(|range| range.to_string() == "0.0.0.0/0")
    })
}

pub(super) fn packages(cluster: &Cluster, spec: &Value) -> Stack {
    let mut t = Template::new(cluster, spec, Kind::Packages);
    let properties = json!({
        "PublicAccessBlockConfiguration": {
            "BlockPublicAcls": true,
            "BlockPublicPolicy": true,
            "IgnorePublicAcls": true,
            "RestrictPublicBuckets": true,
        },
        "BucketEncryption": {
            "ServerSideEncryptionConfiguration": [{"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}],
        },
    });
    let bucket = t.tagged("Packages", "S3::Bucket", properties);
    t.output(output::BUCKET, bucket);
    t.finish()
}

pub(super) fn stack(cluster: &Cluster, spec: &Value) -> Stack {
    let target = &cluster.target;
    let mut t = Template::new(cluster, spec, part());
    t.wait_for(Kind::Cluster);

    // The log group that Lambda would make outlives the function.
    let logs = t.tagged("Logs", "Logs::LogGroup", json!({"RetentionInDays": 30}));
    let write_logs = iam::allow(&["logs:CreateLogStream", "logs:PutLogEvents"], Expr::arn_of("Logs"));
    let mut needs = Needs {
        trust: Trust::service("lambda", target),
        managed_policies: Vec::new(),
        statements: vec![iam::describe_cluster(target), events::answer_hooks(target), write_logs],
    };
    let network = runs_in_vpc(cluster).then(|| {
        t.settings.record("controlPlane.endpoint.public");
        record_subnet_tier(&mut t, &Subnets::Private);
        t.wait_for(Kind::Egress);
        needs.managed_policies.push("AWSLambdaVPCAccessExecutionRole");
        // EKS's own group is on the control plane's interfaces, and admits its members.
        let group = t.cluster_attribute(ClusterAttribute::SecurityGroupId);
        json!({"SubnetIds": t.subnets(&Subnets::Private, &[]), "SecurityGroupIds": [group]})
    });
    let role = t.own_role("Role", needs);
    let properties = json!({
        "Description": format!("Drains nodes of {} before Auto Scaling ends them", target.name),
        "Runtime": "provided.al2023",
        "Architectures": ["x86_64"],
        "Handler": "bootstrap",
        "Timeout": 900,
        "MemorySize": 256,
        // A long drain hands over to a new invocation, which Lambda would take for a loop. The deadline ends it.
        "RecursiveLoop": "Allow",
        "Role": role,
        "Code": {
            "S3Bucket": t.output_of(Kind::Packages, output::BUCKET),
            "S3Key": t.parameter("PackageKey", Input::PackageKey),
        },
        "Environment": {"Variables": {"CLUSTER_NAME": target.name}},
        "LoggingConfig": {"LogGroup": logs},
        "VpcConfig": network,
    });
    let function = t.tagged(FUNCTION, "Lambda::Function", properties);

    // Apart from the role, which the function needs before it has an ARN.
    let carry_on = iam::document(vec![iam::allow(&["lambda:InvokeFunction"], Expr::arn_of(FUNCTION))]);
    let policy = json!({"PolicyName": "carry-on", "Roles": [Expr::of("Role")], "PolicyDocument": carry_on});
    t.resource("CarryOn", "IAM::Policy", policy);
    let permission = json!({
        "Action": "lambda:InvokeFunction",
        "FunctionName": function,
        "Principal": "events.amazonaws.com",
        "SourceArn": events::send(&mut t, Notice::Termination, FUNCTION),
    });
    t.resource("Permission", "Lambda::Permission", permission);
    if cluster.access.entries_supported {
        let entry = json!({
            "ClusterName": target.name,
            "PrincipalArn": role,
            "Type": "STANDARD",
            "KubernetesGroups": [kubernetes_name(target)],
        });
        t.tagged("Entry", "EKS::AccessEntry", entry);
    }
    t.output(output::ROLE_ARN, role);
    t.finish()
}

pub(super) fn objects(target: &Target) -> Vec<KubeObject> {
    let name = kubernetes_name(target);
    let rules = vec![
        kube::rule("", &["nodes"], &["get", "list", "watch", "patch"]),
        kube::rule("", &["pods"], &["get", "list", "watch"]),
        kube::rule("", &["pods/eviction"], &["create"]),
        kube::rule("policy", &["poddisruptionbudgets"], &["get", "list", "watch"]),
    ];
    kube::objects(target, &part(), kube::grant(&name, None, &kube::group_subject(&name), rules))
}
