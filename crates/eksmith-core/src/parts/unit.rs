//! One part of a spec as the planner is told of it. None of this is stored but the stack.

use crate::cfn::{Kind, Part, Stack};

/// A part's stack, and when it is made.
#[derive(Debug)]
pub struct Unit {
    pub stack: Stack,
    pub phase: Phase,
}

/// Where a part stands beside the nodes.
#[derive(Debug)]
pub enum Phase {
    BeforeNodes,
    /// It is a node group.
    Nodes,
    /// Its pods must have somewhere to run, or it never turns healthy.
    AfterNodes(Homes),
}

/// Where a part's pods can run. One place is enough.
#[derive(Debug)]
pub struct Homes {
    /// The groups that would take them, those first whose nodes are Ready soonest.
    pub groups: Vec<Part>,
    /// If they can also run with no group: the kinds of part that must be in place for that.
    pub serverless: Option<&'static [Kind]>,
}
