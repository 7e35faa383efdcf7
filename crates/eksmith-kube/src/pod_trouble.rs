//! Why a pod that should take another's place is not Ready.

use std::fmt;

/// A pod that a move is waiting for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AwaitedPod {
    /// As `namespace/name`. For [`Trouble::Missing`] it is the workload's name.
    pub pod: String,
    /// Why it is not Ready.
    pub trouble: Trouble,
}

/// Why a pod is not Ready.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// No node suits it, for this reason of the scheduler's.
    Unschedulable(String),
    /// One of its containers crashes or cannot be started.
    Failing {
        /// The container and what the kubelet says of it.
        reason: String,
        /// How often it has been restarted.
        restarts: u32,
    },
    /// Nothing is known to be wrong.
    Starting,
    /// Its controller has not made it.
    Missing,
}

impl Trouble {
    /// What the scheduler says, if it finds no node for the pod.
    pub fn scheduler_reason(&self) -> Option<&str> {
        if let Self::Unschedulable(reason) = self { Some(reason) } else { None }
    }

    /// Whether the scheduler turns some node down because the pod's workload would be spread too unevenly.
    pub fn is_for_its_spread(&self) -> bool {
        self.scheduler_reason().is_some_and(|reason| reason.contains("topology spread constraints"))
    }

    /// Whether the scheduler or the kubelet reports a fault.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Unschedulable(_) | Self::Failing { .. })
    }
}

impl fmt::Display for AwaitedPod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pod = &self.pod;
        match &self.trouble {
            Trouble::Unschedulable(reason) => write!(f, "{pod} is Pending ({reason})"),
            Trouble::Failing { reason, .. } => write!(f, "{pod} does not start ({reason})"),
            Trouble::Starting => write!(f, "{pod} is not Ready"),
            Trouble::Missing => write!(f, "{pod} has made no new pod"),
        }
    }
}
