//! What runs in a cluster, as far as it bears on where pods can go.
//!
//! Each type is deserialized from the Kubernetes object of its name, and keeps only these fields.

mod quantity;
mod reading;
mod selectors;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;

pub use selectors::{NodeTerm, Operator, PodTerm, Requirement, Selector, Toleration};

use crate::model::{Pairs, Taint};

/// Amounts by the name of the resource: CPU in thousandths of a core, and all else in units or bytes.
pub type Resources = BTreeMap<String, u64>;

/// The cluster at one moment.
#[derive(Clone, Debug, Default)]
pub struct Workloads {
    /// Every node, whoever made it.
    pub nodes: Vec<Node>,
    /// Every pod that has not finished.
    pub pods: Vec<Pod>,
    /// They say which pods a new node will start with.
    pub daemon_sets: Vec<DaemonSet>,
    /// The PersistentVolumes.
    pub volumes: Vec<Volume>,
    /// The PodDisruptionBudgets.
    pub budgets: Vec<Budget>,
    /// Pod affinity can choose them by their labels.
    pub namespaces: Vec<Namespace>,
    /// Whether Karpenter or EKS Auto Mode has a pool to launch nodes from.
    pub has_node_pools: bool,
}

/// A live node.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "reading::Node")]
pub struct Node {
    /// Its name in Kubernetes.
    pub name: String,
    /// Absent on Fargate and hybrid nodes.
    pub instance_id: Option<String>,
    /// All that it has, whoever set them.
    pub labels: Pairs,
    /// All that it has, whoever set them.
    pub taints: Vec<Taint>,
    /// What its pods may request between them.
    pub allocatable: Resources,
    /// Whether its kubelet reports Ready.
    pub ready: bool,
    /// Whether it is marked unschedulable.
    pub cordoned: bool,
}

/// A live pod.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "reading::Pod")]
pub struct Pod {
    /// Its own name.
    pub name: String,
    /// What it is a replica of, which also gives its namespace.
    pub workload: Workload,
    /// By which other pods and budgets select it.
    pub labels: Pairs,
    /// Absent until it is scheduled.
    pub node: Option<String>,
    /// How far it has come.
    pub state: PodState,
    /// What it asks of the scheduler.
    pub needs: Needs,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
    /// Whether it has an emptyDir volume on disk, or a hostPath volume that it may write to.
    pub keeps_data_on_node: bool,
}

/// How far a pod has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodState {
    /// Not scheduled, or its containers have not started.
    Pending,
    /// Started, but not Ready.
    Unready,
    /// Running and Ready.
    Ready,
    /// Finished, or told to stop.
    Ending,
}

/// What makes a pod again when it is evicted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    /// The namespace of its pods.
    pub namespace: String,
    /// The controller's name, or the pod's if it has none.
    pub name: String,
    /// Such as `Deployment`. `Pod` for a pod with no controller, and `Node` for a mirror pod.
    pub kind: String,
}

impl Workload {
    /// DaemonSet and mirror pods come and go with their node, and are never evicted.
    pub fn belongs_to_node(&self) -> bool {
        matches!(self.kind.as_str(), "DaemonSet" | "Node")
    }

    /// Whether nothing would make its pod again.
    pub fn is_bare_pod(&self) -> bool {
        self.kind == "Pod"
    }

    /// A Job's pods finish and give their room back.
    pub fn is_job(&self) -> bool {
        self.kind == "Job"
    }
}

/// Such as `deployment shop/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.to_lowercase(), self.namespace, self.name)
    }
}

/// What a pod requires of the scheduler. What it merely prefers is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    /// Which nodes it accepts.
    pub node: NodeRules,
    /// With init containers, sidecars and overhead taken in.
    pub requests: Resources,
    /// The ports that it takes on every address of its node, such as `80/TCP`.
    pub host_ports: BTreeSet<String>,
    /// The pods that it must run beside.
    pub affinity: Vec<PodTerm>,
    /// The pods that it must not run beside.
    pub anti_affinity: Vec<PodTerm>,
    /// Its `DoNotSchedule` topology spread constraints.
    pub spread: Vec<Spread>,
    /// It may preempt pods whose priority is lower.
    pub priority: i32,
    /// It names a scheduler whose rules are not known.
    pub has_own_scheduler: bool,
}

impl Needs {
    /// Each of its rules about other pods.
    pub fn terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.affinity.iter().chain(&self.anti_affinity).chain(self.spread.iter().map(|spread| &spread.term))
    }
}

/// Which nodes a pod accepts, by their labels and taints.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeRules {
    /// Its `nodeSelector`.
    pub selector: Vec<Requirement>,
    /// Its required node affinity, of which one term must hold. Empty: it has none.
    pub affinity: Vec<NodeTerm>,
    /// The taints that it puts up with.
    pub tolerations: Vec<Toleration>,
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spread {
    /// The pods that are counted, and the label that divides the nodes into domains.
    pub term: PodTerm,
    /// By how many pods a domain may lead the emptiest.
    pub max_skew: u64,
    /// With fewer domains than this, the emptiest counts as having no pod.
    pub min_domains: usize,
    /// Whether only the nodes that the pod selects are counted.
    pub honours_node_affinity: bool,
    /// Whether only the nodes whose taints it tolerates are counted.
    pub honours_taints: bool,
}

/// A DaemonSet. Its pods do not show its node affinity, which its controller replaces with their node's name.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "reading::DaemonSet")]
pub struct DaemonSet {
    /// As its pods name it.
    pub workload: Workload,
    /// The nodes that it runs on.
    pub node: NodeRules,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "reading::Volume")]
pub struct Volume {
    /// The namespace and name of the claim that it is bound to.
    pub claim: Option<(String, String)>,
    /// The nodes that can mount it, of which one term must hold. Empty: all.
    pub affinity: Vec<NodeTerm>,
    /// The CSI driver that mounts it.
    pub driver: Option<String>,
    /// Whether it lies on a node's own disk.
    pub is_local: bool,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "reading::Budget")]
pub struct Budget {
    /// The namespace of its pods.
    pub namespace: String,
    /// Its own name.
    pub name: String,
    /// Absent, it covers no pod.
    pub selector: Option<Selector>,
}

/// A namespace.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "reading::Namespace")]
pub struct Namespace {
    /// Its own name.
    pub name: String,
    /// By which pod affinity selects it.
    pub labels: Pairs,
}
