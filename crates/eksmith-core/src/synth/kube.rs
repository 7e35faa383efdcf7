//! What eksmith's own controllers have in common as Kubernetes objects.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::model::{Cluster, Taint, Target};
use crate::names;
use crate::stack::{Input, Kind, KubeObject, Part, output};

pub(super) const NAMESPACE: &str = "kube-system";
pub(super) const ROLE_ARN_SLOT: &str = "@eksmith:RoleArn@";
pub(super) const QUEUE_URL_SLOT: &str = "@eksmith:QueueUrl@";
const RBAC: &str = "rbac.authorization.k8s.io";

/// The strings in a part's manifests that stand for what only AWS knows, and where each value comes from.
pub fn kube_fill(part: &Part) -> BTreeMap<String, Input> {
    let (slot, key) = match part.kind {
        Kind::ServiceAccount => (ROLE_ARN_SLOT, output::ROLE_ARN),
        Kind::Drainer if *part == super::handler::part() => (QUEUE_URL_SLOT, super::handler::QUEUE_URL),
        _ => return BTreeMap::new(),
    };
    BTreeMap::from([(slot.into(), Input::Output { part: part.clone(), key: key.into() })])
}

/// Gives a manifest its owner and digest. `origin` is what decides the values of its slots, so that the digest
/// changes when they do.
pub(super) fn object(target: &Target, part: Part, mut manifest: Value, origin: &Value) -> KubeObject {
    manifest["metadata"]["labels"][names::OWNER_LABEL] = names::owner_id(target).into();
    manifest["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "eksmith".into();
    let digest = names::digest(format!("{manifest}{origin}"), 32);
    manifest["metadata"]["annotations"][names::DIGEST_ANNOTATION] = digest.into();
    KubeObject { part, manifest }
}

pub(super) fn objects(
    target: &Target,
    part: &Part,
    manifests: impl IntoIterator<Item = Value>,
) -> Vec<KubeObject> {
    manifests.into_iter().map(|manifest| object(target, part.clone(), manifest, &Value::Null)).collect()
}

/// The name of all the objects of one of this owner's controllers.
pub(super) fn name(target: &Target, controller: &str) -> String {
    format!("eksmith-{controller}-{}", names::owner_id(target))
}

pub(super) fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// A role and its binding to one subject: in a namespace, or for the whole cluster.
pub(super) fn grant(name: &str, namespace: Option<&str>, subject: &Value, rules: Vec<Value>) -> [Value; 2] {
    let (kind, metadata) = match namespace {
        Some(namespace) => ("Role", json!({"name": name, "namespace": namespace})),
        None => ("ClusterRole", json!({"name": name})),
    };
    let version = format!("{RBAC}/v1");
    [
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [subject],
        }),
    ]
}

pub(super) fn group_subject(name: &str) -> Value {
    json!({"apiGroup": RBAC, "kind": "Group", "name": name})
}

pub(super) fn account_subject(name: &str) -> Value {
    json!({"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE})
}

/// A controller's service account, its rights in the whole cluster, and last its deployment.
pub(super) fn controller(
    cluster: &Cluster,
    name: &str,
    rules: Vec<Value>,
    mut container: Value,
) -> Vec<Value> {
    container["securityContext"] = json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    let metadata = json!({"name": name, "namespace": NAMESPACE});
    let labels = json!({"app.kubernetes.io/name": container["name"], "app.kubernetes.io/instance": name});
    let pod = json!({
        "metadata": {
            "labels": labels,
            "annotations": {
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                // Keeps it off Fargate, which has no Pod Identity.
                "eks.amazonaws.com/compute-type": "ec2",
            },
        },
        "spec": {
            "serviceAccountName": name,
            "priorityClassName": "system-cluster-critical",
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": tolerations(cluster),
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 65534,
                "runAsGroup": 65534,
                "fsGroup": 65534,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
        },
    });
    let mut manifests = vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})];
    manifests.extend(grant(name, None, &account_subject(name), rules));
    manifests.push(json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod},
    }));
    manifests
}

/// The groups' own taints are tolerated only if no untainted Linux node is to be expected. A blanket toleration
/// would put the pod back on a node that is being drained.
fn tolerations(cluster: &Cluster) -> Vec<Value> {
    let linux = || cluster.node_groups.values().filter(|group| !group.os.is_windows());
    let has_home = linux().any(|group| group.taints.is_empty() && group.size.desired > 0);
    let taints: BTreeSet<&Taint> = linux().filter(|_| !has_home).flat_map(|group| &group.taints).collect();
    let own = taints.into_iter().map(|taint| {
        json!({"key": taint.key, "operator": "Equal", "value": taint.value, "effect": taint.effect.kubernetes()})
    });
    [json!({"key": "CriticalAddonsOnly", "operator": "Exists"})].into_iter().chain(own).collect()
}
