//! Kubernetes objects as the API sends them, cut down to the fields that are kept.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{
    Needs, NodeRules, NodeTerm, PodState, PodTerm, Requirement, Resources, Spread, Toleration, Workload,
    quantity,
};
use crate::model::{Pairs, Taint, TaintEffect};

/// Declares structs whose fields are all optional and in camel case, as Kubernetes' are.
macro_rules! objects {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(super) struct $name { $($(#[$attribute])* $field: $kind),* }
    )*};
}

objects! {
    Metadata {
        name: String,
        namespace: String,
        labels: Pairs,
        annotations: Annotations,
        owner_references: Vec<Owner>,
        deletion_timestamp: Option<IgnoredAny>,
    }
    Annotations {
        #[serde(rename = "kubernetes.io/config.mirror")] mirror: Option<IgnoredAny>,
        #[serde(rename = "eksmith.io/hidden-labels")] hidden_labels: String,
    }
    Owner { kind: String, name: String, controller: bool }
    Status { phase: String, conditions: Vec<Condition>, allocatable: Pairs }
    Condition { r#type: String, status: String }
    Selector { match_labels: Pairs, match_expressions: Vec<Requirement> }
    NodeSelector { node_selector_terms: Vec<NodeTerm> }

    Node { metadata: Metadata, spec: NodeSpec, status: Status }
    NodeSpec { #[serde(rename = "providerID")] provider_id: String, unschedulable: bool, taints: Vec<NodeTaint> }
    NodeTaint { key: String, value: String, effect: Option<TaintEffect> }

    Pod { metadata: Metadata, spec: PodSpec, status: Status }
    PodSpec {
        node_name: Option<String>,
        node_selector: Pairs,
        affinity: Affinity,
        tolerations: Vec<Toleration>,
        topology_spread_constraints: Vec<SpreadConstraint>,
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        resources: Requests,
        overhead: Pairs,
        volumes: Vec<PodVolume>,
        priority: i32,
        scheduler_name: String,
    }
    Container { resources: Requests, restart_policy: String, ports: Vec<Port>, volume_mounts: Vec<Mount> }
    Requests { requests: Pairs }
    Port { host_port: u16, #[serde(rename = "hostIP")] host_ip: String, protocol: Option<String> }
    Mount { name: String, read_only: bool }
    PodVolume {
        name: String,
        empty_dir: Option<EmptyDir>,
        host_path: Option<IgnoredAny>,
        persistent_volume_claim: Option<ClaimName>,
    }
    EmptyDir { medium: String }
    ClaimName { claim_name: String }
    Affinity { node_affinity: NodeAffinity, pod_affinity: PodAffinity, pod_anti_affinity: PodAffinity }
    NodeAffinity { #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")] required: NodeSelector }
    PodAffinity { #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")] required: Vec<Term> }
    Term {
        label_selector: Option<super::Selector>,
        match_label_keys: Vec<String>,
        namespaces: Vec<String>,
        namespace_selector: Option<super::Selector>,
        topology_key: String,
    }
    SpreadConstraint {
        #[serde(flatten)] term: Term,
        when_unsatisfiable: String,
        max_skew: u64,
        min_domains: usize,
        node_affinity_policy: String,
        node_taints_policy: String,
    }

    DaemonSet { metadata: Metadata, spec: DaemonSetSpec }
    DaemonSetSpec { template: Pod }
    Volume { spec: VolumeSpec, status: Status }
    VolumeSpec {
        claim_ref: Option<Metadata>,
        node_affinity: VolumeAffinity,
        csi: Option<Csi>,
        aws_elastic_block_store: Option<IgnoredAny>,
        local: Option<IgnoredAny>,
        host_path: Option<IgnoredAny>,
    }
    VolumeAffinity { required: NodeSelector }
    Csi { driver: String }
    Budget { metadata: Metadata, spec: BudgetSpec }
    BudgetSpec { selector: Option<super::Selector> }
    Namespace { metadata: Metadata }
}

impl Status {
    fn is_ready(&self) -> bool {
        self.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
    }
}

fn amounts(quantities: &Pairs) -> impl Iterator<Item = (String, u64)> {
    quantities.iter().filter_map(|(name, text)| Some((name.clone(), quantity::amount(name, text)?)))
}

impl From<Selector> for super::Selector {
    fn from(Selector { match_labels, match_expressions }: Selector) -> Self {
        Self(Requirement::each_of(match_labels).chain(match_expressions).collect())
    }
}

impl From<Node> for super::Node {
    fn from(Node { metadata, spec, status }: Node) -> Self {
        let last_of_id = spec.provider_id.strip_prefix("aws://").and_then(|id| id.rsplit('/').next());
        let taint = |NodeTaint { key, value, effect }| Some(Taint { key, value, effect: effect? });
        // A drain that was cut off may have taken labels off the node, which gets them back if it stays.
        let mut labels: Pairs = serde_json::from_str(&metadata.annotations.hidden_labels).unwrap_or_default();
        labels.extend(metadata.labels);
        Self {
            name: metadata.name,
            instance_id: last_of_id.filter(|id| id.starts_with("i-")).map(String::from),
            labels,
            taints: spec.taints.into_iter().filter_map(taint).collect(),
            allocatable: amounts(&status.allocatable).collect(),
            ready: status.is_ready(),
            cordoned: spec.unschedulable,
        }
    }
}

impl From<Pod> for super::Pod {
    fn from(Pod { metadata, mut spec, status }: Pod) -> Self {
        let state = match status.phase.as_str() {
            _ if metadata.deletion_timestamp.is_some() => PodState::Ending,
            "Succeeded" | "Failed" => PodState::Ending,
            "Running" if status.is_ready() => PodState::Ready,
            "Running" | "Unknown" => PodState::Unready,
            _ => PodState::Pending,
        };
        let claims = spec.volumes.iter_mut().filter_map(|volume| volume.persistent_volume_claim.take());
        Self {
            claims: claims.map(|claim| claim.claim_name).collect(),
            keeps_data_on_node: spec.keeps_data_on_node(),
            node: spec.node_name.take(),
            needs: spec.needs(&metadata),
            workload: metadata.workload(),
            name: metadata.name,
            labels: metadata.labels,
            state,
        }
    }
}

impl Metadata {
    /// A Deployment names each of its ReplicaSets after itself and the hash in their pods' label.
    fn workload(&self) -> Workload {
        let deployment = |owner: &Owner| {
            let hash = self.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet")?;
            Some(owner.name.strip_suffix(hash)?.strip_suffix('-')?.to_owned())
        };
        let (kind, name) = match self.owner_references.iter().find(|owner| owner.controller) {
            _ if self.annotations.mirror.is_some() => ("Node", self.name.clone()),
            Some(owner) => deployment(owner)
                .map_or_else(|| (owner.kind.as_str(), owner.name.clone()), |name| ("Deployment", name)),
            None => ("Pod", self.name.clone()),
        };
        Workload { namespace: self.namespace.clone(), name, kind: kind.to_owned() }
    }
}

impl Container {
    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodSpec {
    fn needs(self, pod: &Metadata) -> Needs {
        let (requests, host_ports) = (self.requests(), self.host_ports().collect());
        let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = self.affinity;
        let terms = |terms: PodAffinity| terms.required.into_iter().map(|term| term.of(pod)).collect();
        // The defaults are those of kubernetes.io/docs/concepts/scheduling-eviction/topology-spread-constraints.
        let spread = |constraint: SpreadConstraint| {
            (constraint.when_unsatisfiable != "ScheduleAnyway").then(|| Spread {
                term: constraint.term.of(pod),
                max_skew: constraint.max_skew,
                min_domains: constraint.min_domains,
                honours_node_affinity: constraint.node_affinity_policy != "Ignore",
                honours_taints: constraint.node_taints_policy == "Honor",
            })
        };
        Needs {
            node: NodeRules {
                selector: Requirement::each_of(self.node_selector).collect(),
                affinity: node_affinity.required.node_selector_terms,
                tolerations: self.tolerations,
            },
            requests,
            host_ports,
            affinity: terms(pod_affinity),
            anti_affinity: terms(pod_anti_affinity),
            spread: self.topology_spread_constraints.into_iter().filter_map(spread).collect(),
            priority: self.priority,
            // EKS gives a pod Fargate's scheduler only while a profile selects it.
            has_own_scheduler: !["", "default-scheduler", "fargate-scheduler"]
                .contains(&&*self.scheduler_name),
        }
    }

    /// The overhead, and the more of what runs for good and what runs during the start
    /// (kubernetes.io/docs/concepts/workloads/pods/sidecar-containers, "Resource sharing within containers").
    fn requests(&self) -> Resources {
        let add = |sum: &mut Resources, quantities: &Pairs| {
            for (name, amount) in amounts(quantities) {
                let total = sum.entry(name).or_default();
                *total = total.saturating_add(amount);
            }
        };
        let (mut lasting, mut starting) = (Resources::new(), Vec::new());
        for container in &self.init_containers {
            if container.is_sidecar() {
                add(&mut lasting, &container.resources.requests);
            } else {
                let mut beside_sidecars = lasting.clone();
                add(&mut beside_sidecars, &container.resources.requests);
                starting.extend(beside_sidecars);
            }
        }
        for container in &self.containers {
            add(&mut lasting, &container.resources.requests);
        }
        for (name, amount) in starting {
            let most = lasting.entry(name).or_default();
            *most = amount.max(*most);
        }
        lasting.extend(amounts(&self.resources.requests));
        add(&mut lasting, &self.overhead);
        lasting.retain(|_, amount| *amount > 0);
        lasting
    }

    /// Address, port and protocol must be unique on a node (kubernetes.io/docs/concepts/configuration/overview).
    /// A port on one address may not clash with another, and is left out.
    fn host_ports(&self) -> impl Iterator<Item = String> {
        let lasting = self.containers.iter().chain(self.init_containers.iter().filter(|it| it.is_sidecar()));
        let ports = lasting.flat_map(|container| &container.ports);
        ports
            .filter(|port| port.host_port > 0 && matches!(port.host_ip.as_str(), "" | "0.0.0.0"))
            .map(|port| format!("{}/{}", port.host_port, port.protocol.as_deref().unwrap_or("TCP")))
    }

    fn keeps_data_on_node(&self) -> bool {
        let mounts = || self.containers.iter().flat_map(|container| &container.volume_mounts);
        self.volumes.iter().any(|volume| {
            volume.empty_dir.as_ref().is_some_and(|directory| directory.medium.is_empty())
                || volume.host_path.is_some() && mounts().any(|it| it.name == volume.name && !it.read_only)
        })
    }
}

impl Term {
    /// Fills in what the term takes from its own pod (API reference, `PodAffinityTerm`).
    fn of(mut self, pod: &Metadata) -> PodTerm {
        if let Some(selector) = &mut self.label_selector {
            let mut shared = pod.labels.clone();
            shared.retain(|key, _| self.match_label_keys.contains(key));
            selector.0.extend(Requirement::each_of(shared));
            selector.0.dedup();
        }
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            self.namespaces.push(pod.namespace.clone());
        }
        PodTerm {
            selector: self.label_selector,
            namespaces: self.namespaces,
            namespace_selector: self.namespace_selector,
            topology_key: self.topology_key,
        }
    }
}

impl From<DaemonSet> for super::DaemonSet {
    fn from(DaemonSet { metadata, spec }: DaemonSet) -> Self {
        Self {
            node: spec.template.spec.needs(&metadata).node,
            workload: Workload {
                namespace: metadata.namespace,
                name: metadata.name,
                kind: "DaemonSet".into(),
            },
        }
    }
}

impl From<Volume> for super::Volume {
    fn from(Volume { spec, status }: Volume) -> Self {
        // Kubernetes hands volumes of its old built-in EBS type to the CSI driver.
        let in_tree = spec.aws_elastic_block_store.map(|_| "ebs.csi.aws.com".to_owned());
        Self {
            claim: spec.claim_ref.filter(|_| status.phase == "Bound").map(|it| (it.namespace, it.name)),
            affinity: spec.node_affinity.required.node_selector_terms,
            driver: spec.csi.map(|csi| csi.driver).or(in_tree),
            is_local: spec.local.or(spec.host_path).is_some(),
        }
    }
}

impl From<Budget> for super::Budget {
    fn from(Budget { metadata, spec }: Budget) -> Self {
        Self { namespace: metadata.namespace, name: metadata.name, selector: spec.selector }
    }
}

impl From<Namespace> for super::Namespace {
    fn from(Namespace { metadata }: Namespace) -> Self {
        Self { name: metadata.name, labels: metadata.labels }
    }
}
