//! The states of a live cluster in which it can be neither applied to nor destroyed.

use crate::cfn::Kind;
use crate::facts::StackState;
use crate::finding::change::{CONTROL_PLANE_LOST, DELETION_PROTECTED, OTHER_OWNERS_ATTACHED};
use crate::finding::{Finding, KeyPath};
use crate::parts::Situation;

/// A cluster of which only a part is left cannot be built up again in place.
pub fn is_whole(Situation { cluster, facts, live }: Situation) -> Option<Finding> {
    let [control_plane, network] = [Kind::Cluster, Kind::Network].map(|kind| facts.live.stack(&kind.into()));
    let half_deleted = [control_plane, network].iter().flatten().any(|stack| stack.status == "DELETE_FAILED");
    let vanished = live.is_none() && control_plane.is_some_and(|stack| stack.state() == StackState::Settled);
    let message = format!("only a part of `{}` is left", cluster.target.name);
    (half_deleted || vanished).then(|| Finding::new(CONTROL_PLANE_LOST, KeyPath::of("name"), message))
}

pub fn may_be_destroyed(Situation { cluster, facts, live }: Situation) -> Vec<Finding> {
    let Some(live) = live else { return Vec::new() };
    let mut findings = Vec::new();
    if live.deletion_protection {
        let message = format!("`{}` has deletion protection", cluster.target.name);
        findings.push(Finding::new(
            DELETION_PROTECTED,
            KeyPath::of("controlPlane.deletionProtection"),
            message,
        ));
    }
    let others = Vec::from_iter(facts.live.other_owners.iter().cloned());
    if !others.is_empty() {
        let message = format!("these still have stacks on the cluster: {}", others.join(", "));
        findings.push(Finding::new(OTHER_OWNERS_ATTACHED, KeyPath::of("name"), message));
    }
    findings
}
