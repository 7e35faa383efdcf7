//! `autoscaler: clusterAutoscaler`, confined to this owner's groups that autoscale.

use serde_json::{Value, json};

use crate::catalog;
use crate::cfn::{Part, Stack, Template, names, output};
use crate::model::{Cluster, Target, Version};
use crate::parts::objects::rule;
use crate::parts::roles::iam;
use crate::parts::roles::iam::RolePurpose;
use crate::parts::{KubeObject, objects};

const READ: &[&str] = &["get", "list", "watch"];

fn kubernetes_name(target: &Target) -> String {
    names::controller(target, "cluster-autoscaler")
}

pub fn stack(cluster: &Cluster, spec: &Value) -> Stack {
    let target = &cluster.target;
    let mut t = Template::new(cluster, spec, Part::cluster_autoscaler());
    // The actions are those of kubernetes/autoscaler, cluster-autoscaler/cloudprovider/aws/README.md.
    let look = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeAutoScalingInstances",
        "autoscaling:DescribeLaunchConfigurations",
        "autoscaling:DescribeScalingActivities",
        "autoscaling:DescribeTags",
        "ec2:DescribeImages",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeLaunchTemplateVersions",
        "ec2:GetInstanceTypesFromInstanceRequirements",
    ];
    let resize = ["autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"];
    let ours = json!({"StringEquals": {format!("aws:ResourceTag/{}", names::autoscale_tag(target)): "true"}});
    let statements = vec![
        iam::allow(&look, "*"),
        iam::allow(
            &["eks:DescribeNodegroup"],
            iam::arn(target, "eks", &format!("nodegroup/{}/*", target.name)),
        ),
        iam::allow_if(&resize, "*", ours),
    ];
    let role = t.own_role("Role", RolePurpose { statements, ..RolePurpose::default() });
    t.associate(&role, objects::NAMESPACE, &kubernetes_name(target));
    t.output(output::ROLE_ARN, role);
    t.finish()
}

pub fn objects(cluster: &Cluster, version: Version, image: Option<&str>, args: &[String]) -> Vec<KubeObject> {
    let target = &cluster.target;
    let name = kubernetes_name(target);
    let own = [
        "--cloud-provider=aws".into(),
        format!("--namespace={}", objects::NAMESPACE),
        format!("--node-group-auto-discovery=asg:tag={}", names::autoscale_tag(target)),
        "--balance-similar-node-groups".into(),
        "--expander=least-waste".into(),
    ];
    // The last of a repeated flag wins. The kubelet expands `$(NAME)`, and reads `$$` as one dollar sign.
    let args: Vec<String> = own.into_iter().chain(args.iter().map(|arg| arg.replace('$', "$$"))).collect();
    let container = json!({
        "name": "cluster-autoscaler",
        "image": image.map_or_else(|| catalog::autoscaler_image(version), String::from),
        "command": ["./cluster-autoscaler"],
        "args": args,
        "env": [{"name": "AWS_REGION", "value": target.region}],
        "livenessProbe": {"httpGet": {"path": "/health-check", "port": 8085}},
        "resources": {"requests": {"cpu": "100m", "memory": "300Mi"}},
    });
    let local =
        objects::grant(&name, Some(objects::NAMESPACE), &objects::account_subject(&name), namespace_rules());
    let controller = objects::controller(cluster, &name, cluster_rules(), container);
    objects::objects(target, &Part::cluster_autoscaler(), local.into_iter().chain(controller))
}

/// It reads all that the scheduler does, in order to tell where a pod would fit. Most of these rules and the
/// next are in kubernetes/autoscaler,
/// cluster-autoscaler/cloudprovider/aws/examples/cluster-autoscaler-autodiscover.yaml. It is assumed that
/// newer releases need the rest.
fn cluster_rules() -> Vec<Value> {
    let core = [
        "namespaces",
        "persistentvolumeclaims",
        "persistentvolumes",
        "pods",
        "replicationcontrollers",
        "services",
    ];
    let storage = ["csidrivers", "csinodes", "csistoragecapacities", "storageclasses", "volumeattachments"];
    vec![
        rule("", &core, READ),
        rule("", &["nodes"], &["get", "list", "watch", "update", "patch"]),
        rule("", &["pods/eviction"], &["create"]),
        rule("", &["pods/status"], &["update"]),
        rule("", &["events"], &["create", "patch"]),
        rule("apps", &["daemonsets", "replicasets", "statefulsets"], READ),
        rule("batch", &["cronjobs", "jobs"], READ),
        rule("policy", &["poddisruptionbudgets"], READ),
        rule("resource.k8s.io", &["deviceclasses", "resourceclaims", "resourceslices"], READ),
        rule("storage.k8s.io", &storage, READ),
    ]
}

/// Its leader's lease and its status.
fn namespace_rules() -> Vec<Value> {
    let only = |name: &str, mut rule: Value| {
        rule["resourceNames"] = json!([name]);
        rule
    };
    vec![
        rule("", &["configmaps"], &["create", "list", "watch"]),
        only("cluster-autoscaler-status", rule("", &["configmaps"], &["get", "update", "delete"])),
        rule("coordination.k8s.io", &["leases"], &["create"]),
        only("cluster-autoscaler", rule("coordination.k8s.io", &["leases"], &["get", "update"])),
    ]
}
