//! `drainer: handler`: AWS's node termination handler, reading from a queue.

use serde_json::{Value, json};

use crate::cfn::{Expr, Part, Stack, Template, names, output};
use crate::model::{Cluster, GroupKind, Target};
use crate::parts::group::self_managed::{LONGEST_HOOK_SECONDS, hook_seconds};
use crate::parts::notices::Notice;
use crate::parts::roles::iam;
use crate::parts::roles::iam::RolePurpose;
use crate::parts::{KubeObject, notices, objects};

/// The stack's output that has the queue's URL.
const QUEUE_URL: &str = "QueueUrl";
const QUEUE_URL_SLOT: &str = "@eksmith:QueueUrl@";
const IMAGE: &str = "public.ecr.aws/aws-ec2/aws-node-termination-handler:v1.25.6";
const PROBE_PORT: u16 = 8080;

fn kubernetes_name(target: &Target) -> String {
    names::controller(target, "termination-handler")
}

/// The queue, its notices and the role. What each must have is in aws/aws-node-termination-handler,
/// README.md.
pub fn stack(cluster: &Cluster, spec: &Value) -> Stack {
    let target = &cluster.target;
    let mut t = Template::new(cluster, spec, Part::handler());
    // No rebalance notices: Auto Scaling acts on those by launching first, and then the hook is heard.
    let notices = [Notice::Termination, Notice::SpotInterruption, Notice::StateChange, Notice::Maintenance];
    // A notice is kept as long as a hook can wait, since the handler may itself be evicted during a drain.
    let read_queue = notices::queue(&mut t, &notices, LONGEST_HOOK_SECONDS);
    let look =
        ["autoscaling:DescribeAutoScalingInstances", "autoscaling:DescribeTags", "ec2:DescribeInstances"];
    let statements = vec![read_queue, notices::answer_hooks(target), iam::allow(&look, "*")];
    let role = t.own_role("Role", RolePurpose { statements, ..RolePurpose::default() });
    t.associate(&role, objects::NAMESPACE, &kubernetes_name(target));
    t.output(output::ROLE_ARN, role);
    t.output(QUEUE_URL, Expr::of(notices::QUEUE));
    t.output(output::QUEUE_NAME, Expr::GetAtt(notices::QUEUE.into(), "QueueName"));
    t.finish()
}

/// The variables are those of aws/aws-node-termination-handler, pkg/config/config.go, and the rules those of
/// its chart's clusterrole.yaml.
pub fn objects(cluster: &Cluster, image: Option<&str>) -> Vec<KubeObject> {
    // aws/aws-node-termination-handler, pkg/config/config.go.
    let now = objects_with(cluster, image, &[("EXCLUDE_FROM_LOAD_BALANCERS", "true")]);
    now.into_iter()
        .zip(objects_with(cluster, image, &[]))
        .map(|(now, earlier)| now.succeeding(&earlier))
        .collect()
}

fn objects_with(cluster: &Cluster, image: Option<&str>, further: &[(&str, &str)]) -> Vec<KubeObject> {
    let target = &cluster.target;
    // The handler has one deadline for all. A group with a shorter one is ended by its own hook.
    let groups = cluster.node_groups.values().filter(|group| group.kind == GroupKind::SelfManaged);
    let deadline = groups.map(|group| hook_seconds(&group.update)).max().unwrap_or(LONGEST_HOOK_SECONDS);
    let fields =
        [("NODE_NAME", "spec.nodeName"), ("POD_NAME", "metadata.name"), ("NAMESPACE", "metadata.namespace")];
    let fields =
        fields.map(|(name, path)| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}));
    let values = [
        ("AWS_REGION", target.region.to_string()),
        ("QUEUE_URL", QUEUE_URL_SLOT.into()),
        ("ENABLE_SQS_TERMINATION_DRAINING", "true".into()),
        ("CHECK_TAG_BEFORE_DRAINING", "true".into()),
        ("MANAGED_TAG", names::drain_tag(target)),
        ("USE_PROVIDER_ID", "true".into()),
        ("DELETE_SQS_MSG_IF_NODE_NOT_FOUND", "true".into()),
        ("NODE_TERMINATION_GRACE_PERIOD", deadline.to_string()),
        ("ENABLE_PROBES_SERVER", "true".into()),
        ("PROBES_SERVER_PORT", PROBE_PORT.to_string()),
        // These three poll the metadata of the handler's own instance, which pods cannot reach.
        ("ENABLE_SPOT_INTERRUPTION_DRAINING", "false".into()),
        ("ENABLE_SCHEDULED_EVENT_DRAINING", "false".into()),
        ("ENABLE_ASG_LIFECYCLE_DRAINING", "false".into()),
    ];
    let values = values.map(|(name, value): (_, String)| json!({"name": name, "value": value}));
    let further = further.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let container = json!({
        "name": "aws-node-termination-handler",
        "image": image.unwrap_or(IMAGE),
        "env": Vec::from_iter(fields.into_iter().chain(values).chain(further)),
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": PROBE_PORT}, "initialDelaySeconds": 30},
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
    });
    let rules = vec![
        objects::rule("", &["nodes"], &["get", "list", "patch", "update"]),
        objects::rule("", &["pods"], &["get", "list"]),
        objects::rule("", &["pods/eviction"], &["create"]),
        objects::rule("apps", &["daemonsets"], &["get"]),
    ];
    let manifests = objects::controller(cluster, &kubernetes_name(target), rules, container);
    let objects = objects::objects(target, &Part::handler(), manifests).into_iter();
    objects.map(|object| object.filled(QUEUE_URL_SLOT, QUEUE_URL)).collect()
}
