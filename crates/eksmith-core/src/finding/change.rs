//! What the planner finds when it holds a spec against a live cluster.

codes! {
    FIXED_AT_CREATION = Error "fixed-at-creation",
        "The edit would replace or delete the control plane or a part of its network.",
        "Put the old value back, or make a new cluster under another name and move the workloads.";
}
