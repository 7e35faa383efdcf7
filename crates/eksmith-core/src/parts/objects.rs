//! The Kubernetes objects that go with parts, and what those of eksmith's own controllers have in common.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::cfn::{Input, Part, names};
use crate::model::{Cluster, Taint, Target};

pub const NAMESPACE: &str = "kube-system";
const RBAC: &str = "rbac.authorization.k8s.io";

/// A Kubernetes object that eksmith keeps in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct KubeObject {
    /// The part that it belongs to, whose stack must be in place first.
    pub part: Part,
    /// Complete, with the owner label and the digest annotation.
    pub manifest: Value,
    /// The strings in the part's manifests that stand for what only AWS knows, and where each value comes from.
    pub fill: BTreeMap<String, Input>,
    /// Its digest in an earlier release, if this one writes it otherwise. A live cluster that has that one is up to
    /// date, and gets this with its next drain.
    pub earlier_digest: Option<String>,
}

impl KubeObject {
    /// Notes what an earlier release made of the same spec.
    pub(super) fn succeeding(self, earlier: &Self) -> Self {
        let digest = earlier.manifest["metadata"]["annotations"][names::DIGEST_ANNOTATION].as_str();
        Self {
            earlier_digest: digest.filter(|_| earlier.manifest != self.manifest).map(String::from),
            ..self
        }
    }

    /// Has `slot` stand for an output of the part's stack.
    pub(super) fn filled(mut self, slot: &str, key: &str) -> Self {
        self.fill.insert(slot.into(), Input::Output { part: self.part.clone(), key: key.into() });
        self
    }
}

/// Gives a manifest its owner and digest. `origin` is what decides the values of its slots, so that the digest
/// changes when they do.
pub fn object(target: &Target, part: Part, mut manifest: Value, origin: &Value) -> KubeObject {
    manifest["metadata"]["labels"][names::OWNER_LABEL] = names::owner_id(target).into();
    manifest["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "eksmith".into();
    let digest = names::digest(format!("{manifest}{origin}"), 32);
    manifest["metadata"]["annotations"][names::DIGEST_ANNOTATION] = digest.into();
    KubeObject { part, manifest, fill: BTreeMap::new(), earlier_digest: None }
}

pub fn objects(target: &Target, part: &Part, manifests: impl IntoIterator<Item = Value>) -> Vec<KubeObject> {
    manifests.into_iter().map(|manifest| object(target, part.clone(), manifest, &Value::Null)).collect()
}

pub fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// A role and its binding to one subject: in a namespace, or for the whole cluster.
pub fn grant(name: &str, namespace: Option<&str>, subject: &Value, rules: Vec<Value>) -> [Value; 2] {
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

pub fn group_subject(name: &str) -> Value {
    json!({"apiGroup": RBAC, "kind": "Group", "name": name})
}

pub fn account_subject(name: &str) -> Value {
    json!({"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE})
}

/// A controller's service account, its rights in the whole cluster, and last its deployment.
pub fn controller(cluster: &Cluster, name: &str, rules: Vec<Value>, mut container: Value) -> Vec<Value> {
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
                // Keeps it off Fargate (EKS User Guide, "Get started with AWS Fargate for your cluster"),
                // which has no Pod Identity.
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
