//! What a run reports while it works.

use serde::Serialize;

/// One thing that happened. `step` is a position in the plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum Event {
    Started {
        step: usize,
    },
    Finished {
        step: usize,
    },
    Failed {
        step: usize,
        cause: String,
    },
    /// Never started, since something that it needs failed.
    Skipped {
        step: usize,
    },
    /// Where a running step stands, such as `2 of 3 nodes Ready`. Each line supersedes the one before.
    Progress {
        step: usize,
        text: String,
    },
    Warning {
        step: usize,
        text: String,
    },
    /// Something that outlives the cluster, such as `volume vol-0abc (20 GiB)`.
    Kept {
        step: usize,
        what: String,
    },
}
