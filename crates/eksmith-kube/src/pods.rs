//! What decides a pod's treatment in a drain.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::client::Request;
use crate::resource::{Condition, Object, Owner, escape, is_ready, with_query};
use crate::{Error, Kube, Trouble};

/// What the kubelet says of a container that waits for no fault of its own.
const STARTING: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];

pub(crate) type Pod = Object<PodSpec, PodStatus>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    pub node_name: String,
    pub termination_grace_period_seconds: i64,
    volumes: Vec<Volume>,
    tolerations: Vec<Toleration>,
    node_selector: BTreeMap<String, IgnoredAny>,
    affinity: Affinity,
    topology_spread_constraints: Vec<Spread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spread {
    topology_key: String,
    when_unsatisfiable: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: NodeSelector,
}

/// The labels by which a pod or a volume chooses its nodes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelector {
    node_selector_terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Expression>,
}

#[derive(Deserialize)]
struct Expression {
    key: String,
}

impl NodeSelector {
    pub fn names_a_zone(&self) -> bool {
        self.node_selector_terms
            .iter()
            .flat_map(|term| &term.match_expressions)
            .any(|it| is_zone_label(&it.key))
    }
}

/// Kubernetes, the EBS driver and AWS's cloud provider each have their own.
pub(crate) fn is_zone_label(key: &str) -> bool {
    key.ends_with("/zone") || key.ends_with("/zone-id")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
    persistent_volume_claim: Option<VolumeClaim>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumeClaim {
    claim_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    effect: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    restart_count: u32,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    waiting: Option<Waiting>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
    message: String,
}

impl Kube {
    /// The names of a namespace's pods that wait for a node, or for their containers to start.
    pub async fn pending_pods(&self, namespace: &str) -> Result<Vec<String>, Error> {
        let path = format!("/api/v1/namespaces/{}/pods", escape(namespace));
        let request =
            Request::get(with_query(&path, "fieldSelector", "status.phase=Pending")).metadata_only();
        let pods = self.list::<Object>(request).await?.items.into_iter().map(|pod| pod.metadata);
        Ok(pods.filter(|pod| pod.deletion_timestamp.is_none()).map(|pod| pod.name).collect())
    }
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
        self.owner().map(|owner| owner.kind.as_str())
    }

    pub fn owner(&self) -> Option<&Owner> {
        self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    /// Its persistent volume claims, as `namespace/name`.
    pub fn volume_claims(&self) -> impl Iterator<Item = String> {
        let claims = self.spec.volumes.iter().flat_map(|volume| &volume.persistent_volume_claim);
        claims.map(|claim| format!("{}/{}", self.metadata.namespace, claim.claim_name))
    }

    pub fn selects_a_zone(&self) -> bool {
        self.spec.node_selector.keys().any(|key| is_zone_label(key))
            || self.spec.affinity.node_affinity.required.names_a_zone()
    }

    /// The labels of nodes over whose values it has to be spread.
    pub fn spread_labels(&self) -> impl Iterator<Item = &str> {
        let constraints = self.spec.topology_spread_constraints.iter();
        constraints.filter(|it| it.when_unsatisfiable == "DoNotSchedule").map(|it| it.topology_key.as_str())
    }

    pub fn is_placed(&self) -> bool {
        !self.spec.node_name.is_empty()
    }

    /// Whether it is doing its work. A Job's pod need not be Ready for that.
    pub fn is_up(&self) -> bool {
        self.is_ready() || (self.controller() == Some("Job") && self.status.phase == "Running")
    }

    /// Why it is not up, if it is not.
    pub fn trouble(&self) -> Trouble {
        let PodStatus { conditions, init_container_statuses, container_statuses, .. } = &self.status;
        let refusal = conditions.iter().find(|it| it.reason.as_deref() == Some("Unschedulable"));
        if let Some(refusal) = refusal.filter(|_| !self.is_placed()) {
            // The rest says that evicting other pods would not help either.
            let reason = refusal.message.as_deref().unwrap_or_default().split(" preemption:").next();
            return Trouble::Unschedulable(reason.unwrap_or_default().trim_end_matches([',', '.']).into());
        }
        let failing = init_container_statuses.iter().chain(container_statuses).find_map(|container| {
            let waiting = container.state.waiting.as_ref().filter(|it| !STARTING.contains(&&*it.reason))?;
            let reason = format!("container {}: {}: {}", container.name, waiting.reason, waiting.message);
            let reason = reason.trim_end_matches([':', ' ']).into();
            Some(Trouble::Failing { reason, restarts: container.restart_count })
        });
        failing.unwrap_or(Trouble::Starting)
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
