//! One node group in one round.

use super::planner::Round;
use crate::cfn::{GroupRef, OnChange, Revision};
use crate::facts::LiveGroup;
use crate::model::{NodeGroup, Version};
use crate::parts::Unit;

/// One group of the spec in one round.
pub(super) struct Goal<'g> {
    pub unit: &'g Unit,
    pub key: &'g str,
    pub group: &'g NodeGroup,
    pub version: Version,
    pub round: Round,
}

/// A group that stays, as the planner found it.
pub(super) struct Kept<'k, 'g> {
    pub goal: &'k Goal<'g>,
    pub stack: &'k str,
    pub reference: GroupRef,
    pub live: LiveGroup,
    pub old: Revision,
}

/// Whether an edit with these consequences outdates the nodes.
pub(super) fn outdates_nodes(consequences: &[OnChange]) -> bool {
    consequences.iter().any(|rule| matches!(rule, OnChange::Roll | OnChange::UpgradeNodes))
}
