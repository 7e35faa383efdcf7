//! What decides a pod's treatment in a drain.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::resource::{Condition, Object, is_ready};

pub(crate) type Pod = Object<PodSpec, PodStatus>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    pub node_name: String,
    pub termination_grace_period_seconds: i64,
    volumes: Vec<Volume>,
    tolerations: Vec<Toleration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    effect: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
}

impl Pod {
    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.metadata.namespace, self.metadata.name)
    }

    /// DaemonSet and mirror pods belong to their node, and finished ones have nothing to lose.
    /// Kubernetes reference, "kubectl drain", spares the first two as well.
    pub fn must_leave(&self) -> bool {
        self.controller() != Some("DaemonSet")
            && !self.metadata.annotations.contains_key("kubernetes.io/config.mirror")
            && !matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The kind of what would make the pod again.
    pub fn controller(&self) -> Option<&str> {
        let mut owners = self.metadata.owner_references.iter();
        owners.find(|owner| owner.controller == Some(true)).map(|owner| owner.kind.as_str())
    }

    pub fn has_empty_dir(&self) -> bool {
        self.spec.volumes.iter().any(|volume| volume.empty_dir.is_some())
    }

    pub fn ignores_cordons(&self) -> bool {
        self.spec.tolerations.iter().any(|Toleration { key, effect }| {
            matches!(
                (key.as_str(), effect.as_str()),
                ("" | "node.kubernetes.io/unschedulable", "" | "NoSchedule")
            )
        })
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_pending(&self) -> bool {
        self.status.phase == "Pending"
    }

    pub fn is_ready(&self) -> bool {
        is_ready(&self.status.conditions)
    }
}
