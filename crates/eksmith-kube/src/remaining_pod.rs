//! The pods that a drain could not move, and why.

use std::fmt;

/// A pod that keeps a drain from finishing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemainingPod {
    /// As `namespace/name`.
    pub pod: String,
    /// The name of the node that it is on.
    pub node: String,
    /// What keeps it there.
    pub why: StayReason,
}

/// Why a pod is still on its node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StayReason {
    /// No controller would make it again.
    Unowned,
    /// Its emptyDir volumes would be lost.
    EmptyDir,
    /// The budgets that cover it. Kubernetes never evicts a pod that has more than one.
    Budgets(Vec<String>),
    /// What else the API server said against the eviction.
    Refused(String),
    /// It is the only Ready pod of a workload that has more.
    LastReady,
    /// It tolerates the cordon, and the scheduler keeps putting it back.
    ComesBack,
    /// It has been told to stop, or was about to be.
    Stopping,
}

impl fmt::Display for RemainingPod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match &self.why {
            StayReason::Unowned => "no controller would make it again",
            StayReason::EmptyDir => "it has data in an emptyDir volume",
            StayReason::Budgets(names) if names.len() == 1 => {
                &format!("held by disruption budget {}", names[0])
            }
            StayReason::Budgets(names) => &format!("its disruption budgets {} overlap", names.join(" and ")),
            StayReason::Refused(message) => message,
            StayReason::LastReady => "no other replica is Ready",
            StayReason::ComesBack => "it tolerates the cordon",
            StayReason::Stopping => "it has not stopped yet",
        };
        write!(f, "{} on {} ({why})", self.pod, self.node)
    }
}
