//! Draining: cordon every target, then evict their pods as fast as the budgets let go of them.

mod evictions;
mod moving;
mod run;
mod view;

use std::fmt;
use std::time::Duration;

use serde::Serialize;

pub use self::moving::{MoveOptions, Mover, Moves};
use crate::{Error, Kube};

/// The nodes to drain: those of the instances, and those that match the selector.
///
/// Nodes that join during the drain are taken in. An instance that is not a node is passed over.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Targets {
    /// Ids of EC2 instances.
    pub instance_ids: Vec<String>,
    /// A label selector as kubectl takes it, such as `pool=batch`. It may not be blank.
    pub selector: Option<String>,
}

impl Targets {
    /// The nodes of these EC2 instances.
    pub fn instances(instance_ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { instance_ids: instance_ids.into_iter().map(Into::into).collect(), selector: None }
    }

    /// The nodes that match a label selector.
    pub fn labelled(selector: impl Into<String>) -> Self {
        Self { instance_ids: vec![], selector: Some(selector.into()) }
    }
}

/// How far a drain may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DrainOptions {
    /// How long the pods get to leave, all nodes together.
    pub timeout: Duration,
    /// Refuses no pod, and once `timeout` is up deletes those that are still held.
    pub force: bool,
    /// Evicts pods that no controller would make again, which are refused otherwise.
    pub evict_unowned: bool,
    /// Refuses pods with an emptyDir volume, as kubectl does. That is not the default because EKS's own
    /// add-ons, CoreDNS among them, have such volumes: hardly any node could be drained.
    pub keep_empty_dirs: bool,
}

impl Default for DrainOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_mins(15), force: false, evict_unowned: false, keep_empty_dirs: false }
    }
}

/// The progress of a drain. Pods and budgets are named `namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum DrainEvent {
    /// A target that was not cordoned now is.
    Cordoned {
        /// The node's name.
        node: String,
    },
    /// A pod was told to stop.
    Evicted {
        /// The pod's namespace and name.
        pod: String,
        /// The node's name.
        node: String,
    },
    /// A budget holds a pod. It comes once, however often the eviction is tried.
    Blocked {
        /// The pod's namespace and name.
        pod: String,
        /// The budget, or those that overlap.
        budget: String,
    },
    /// Something else, such as an admission webhook, keeps a pod from being evicted for now.
    Delayed {
        /// The pod's namespace and name.
        pod: String,
        /// What the API server said.
        reason: String,
    },
    /// A forced drain deleted a pod that it could not evict in time.
    Deleted {
        /// The pod's namespace and name.
        pod: String,
        /// The node's name.
        node: String,
    },
    /// A move keeps a workload's last Ready pod until another is Ready.
    HeldBack {
        /// The pod's namespace and name.
        pod: String,
    },
    /// A move is waiting for the successor of an evicted pod.
    Awaiting {
        /// The successor, and why it is not Ready.
        reason: String,
    },
    /// A move that allows disruption goes on without a successor.
    GivenUp {
        /// The successor, and why it is not Ready.
        reason: String,
    },
    /// A pod that had come back to a cordoned node ended with it, within its budget.
    EndedWithNode {
        /// The pod's namespace and name.
        pod: String,
        /// The node's name.
        node: String,
    },
    /// All that must leave a node has left.
    NodeDrained {
        /// The node's name.
        node: String,
    },
}

impl fmt::Display for DrainEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cordoned { node } => write!(f, "cordoned {node}"),
            Self::Evicted { pod, node } => write!(f, "evicted {pod} from {node}"),
            Self::Blocked { pod, budget } => write!(f, "{pod} is held by disruption budget {budget}"),
            Self::Delayed { pod, reason } => write!(f, "{pod} cannot be evicted yet: {reason}"),
            Self::Deleted { pod, node } => write!(f, "deleted {pod} from {node} by force"),
            Self::HeldBack { pod } => write!(f, "{pod} stays until another replica is Ready"),
            Self::Awaiting { reason } => write!(f, "waiting, since {reason}"),
            Self::GivenUp { reason } => write!(f, "going on although {reason}"),
            Self::EndedWithNode { pod, node } => {
                write!(f, "{pod} tolerates the cordon, so it ended with {node}")
            }
            Self::NodeDrained { node } => write!(f, "drained {node}"),
        }
    }
}

/// What a finished drain did. Lists are sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct DrainReport {
    /// The names of the nodes that are now empty and cordoned.
    pub nodes: Vec<String>,
    /// Pods that were evicted.
    pub evicted: Vec<String>,
    /// Pods deleted by force, past their budgets.
    pub deleted: Vec<String>,
}

impl Kube {
    /// Cordons all targets, evicts their pods, and waits until those have stopped.
    ///
    /// DaemonSet, mirror and finished pods stay. So does a pod that tolerates the cordon and arrives after
    /// it, since it would only come back. After an error the nodes remain cordoned.
    pub async fn drain(
        &self,
        targets: Targets,
        options: DrainOptions,
        mut on_event: impl FnMut(DrainEvent) + Send,
    ) -> Result<DrainReport, Error> {
        if targets.selector.as_ref().is_some_and(|selector| selector.trim().is_empty()) {
            return Err(Error::Invalid("a blank label selector would drain every node".into()));
        }
        run::Drain::new(self, options, &mut on_event).run(&targets).await
    }
}
