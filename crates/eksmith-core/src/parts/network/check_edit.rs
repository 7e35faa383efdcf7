//! The edits that a live network cannot take.

use super::vpc::LOSES_A_PIECE;
use crate::cfn::{Kind, output};
use crate::finding::change::FIXED_AT_CREATION;
use crate::finding::{Finding, KeyPath};
use crate::model::Vpc;
use crate::parts::{Advice, Edit, Situation};

/// Refuses to lose a piece of the network, or to add a zone under a live control plane, which must keep its
/// set of zones. EKS User Guide, "View Amazon EKS networking requirements for VPC and subnets".
pub fn advise(situation: Situation, Edit { diff, .. }: &Edit) -> Advice {
    let adds_a_zone = diff.added.iter().any(|id| id.starts_with(output::PRIVATE_SUBNET));
    let refusal = if !diff.removed.is_empty() {
        Some(LOSES_A_PIECE)
    } else {
        (adds_a_zone && situation.live.is_some())
            .then_some("move the control plane to other zones, which EKS refuses")
    };
    Advice { refusal, ..Advice::default() }
}

/// A cluster stays in the VPC that it was made in. EKS User Guide, "View Amazon EKS networking requirements
/// for VPC and subnets".
pub fn same_vpc(Situation { cluster, facts, live }: Situation) -> Option<Finding> {
    let (live, is_ours) = (live?, facts.live.stack(&Kind::Network.into()).is_some());
    let moved = match &cluster.network.vpc {
        Vpc::New(_) => !is_ours,
        Vpc::Existing(vpc) => is_ours || vpc.id.as_ref().is_some_and(|id| *id != live.vpc_id),
        Vpc::Attached => false,
    };
    let message = format!("the cluster is in {}, and cannot move to another network", live.vpc_id);
    moved.then(|| Finding::new(FIXED_AT_CREATION, KeyPath::of("network.vpc"), message))
}
