//! One node group in one round, and what is left to do for it once all new nodes are there.

use super::planner::Round;
use crate::cfn::{GroupRef, OnChange, Part, Revision};
use crate::facts::LiveGroup;
use crate::model::{NodeGroup, Size, Version};
use crate::parts::Unit;

/// One group of the spec in one round.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    pub unit: &'a Unit,
    pub key: &'a str,
    pub group: &'a NodeGroup,
    pub version: Version,
    pub round: Round,
}

impl<'a> Goal<'a> {
    pub fn part(&self) -> &'a Part {
        &self.unit.stack.part
    }
}

/// A generation that stays, as the planner found it.
pub(super) struct Kept<'a> {
    pub goal: Goal<'a>,
    pub stack: String,
    pub reference: GroupRef,
    pub live: LiveGroup,
    pub old: Revision,
    pub new: Revision,
    /// The rules of the properties that differ between the two.
    pub consequences: Vec<OnChange>,
    /// How many nodes it is to have.
    pub nodes: u32,
    /// The spec's, unless that alone would not lead to `nodes`.
    pub size: Size,
}

/// A group of the spec, once all that adds nodes to it is planned.
pub(super) struct Staying<'a> {
    pub goal: Goal<'a>,
    /// The stack that holds it from now on. Absent until a hand-over has made one.
    pub stack: Option<String>,
    /// The stacks of its other generations.
    pub others: Vec<String>,
    /// It gets nodes, or takes over from another generation, so those must be Ready before any node leaves.
    pub arrives: bool,
    pub departure: Option<Departure<'a>>,
}

impl Staying<'_> {
    /// Whether its other generations go as a part of its own roll.
    pub fn hands_over(&self) -> bool {
        matches!(self.departure, Some(Departure::HandOver(_) | Departure::FinishHandOver(_)))
    }
}

/// How nodes leave a group that stays in the spec.
pub(super) enum Departure<'a> {
    /// It becomes smaller.
    Shrink(Kept<'a>),
    /// eksmith replaces the outdated nodes of a self-managed group.
    Roll(Kept<'a>),
    /// EKS or CloudFormation replaces the nodes as it updates the stack.
    RollByAws(Kept<'a>),
    /// A managed group's next generation is made small, and grows to this many nodes while the others shrink.
    HandOver(u32),
    /// The same, where an earlier run has made that generation.
    FinishHandOver(Kept<'a>),
}

/// Whether an edit with these consequences outdates the nodes.
pub(super) fn outdates_nodes(consequences: &[OnChange]) -> bool {
    consequences.iter().any(|rule| matches!(rule, OnChange::Roll | OnChange::UpgradeNodes))
}
