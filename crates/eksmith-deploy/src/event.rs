//! What a run reports while it works.

use serde::Serialize;

/// One thing that happened to a step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum Event {
    /// All that it needs is done, and it has begun.
    Started {
        /// The step's position in the plan.
        step: usize,
    },
    /// It has succeeded.
    Finished {
        /// The step's position in the plan.
        step: usize,
    },
    /// It has failed. The steps that do not need it go on.
    Failed {
        /// The step's position in the plan.
        step: usize,
        /// The error's message.
        cause: String,
    },
    /// Never started, since something that it needs failed.
    Skipped {
        /// The step's position in the plan.
        step: usize,
    },
    /// Where a running step stands. Each line supersedes the one before.
    Progress {
        /// The step's position in the plan.
        step: usize,
        /// Such as `2 of 3 nodes Ready`.
        text: String,
    },
    /// Something is amiss, and the step goes on.
    Warning {
        /// The step's position in the plan.
        step: usize,
        /// One or more lines for a person.
        text: String,
    },
    /// Something outlives the cluster.
    Kept {
        /// The step's position in the plan.
        step: usize,
        /// Such as `volume vol-0abc (20 GiB)`.
        what: String,
    },
}
