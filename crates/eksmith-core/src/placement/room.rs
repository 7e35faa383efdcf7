//! The nodes that will be there once a plan is carried out.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::workloads::Resources;
use crate::model::{FargateSelector, Pairs, Taint};

/// How the cluster's nodes change. A live node that is named nowhere here stays as it is.
#[derive(Clone, Debug, Default)]
pub struct Room {
    /// The names of the nodes that surely go.
    pub leaving: BTreeSet<String>,
    /// The nodes that arrive, that may be launched on demand, or of which only some stay.
    pub pools: Vec<Pool>,
    /// The labels and taints of the nodes that are changed in place, by their names.
    pub changed: BTreeMap<String, (Pairs, Vec<Taint>)>,
    /// The names of the nodes whose cordon may be lifted before pods move.
    pub reopened: BTreeSet<String>,
    /// Fargate runs the pods that these select.
    pub fargate: Vec<FargateSelector>,
}

/// Some number of nodes, of which it is not known which they will be.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// The names of live nodes that may stay.
    pub live: BTreeSet<String>,
    /// The kinds of node that may be launched, each any number of times.
    pub new: Vec<NewNode>,
    /// The most nodes that it will have, live and new together.
    pub most: u32,
}

/// A node that does not exist yet, at its best: whatever is not known is taken in the pods' favour.
#[derive(Clone, Debug, Default)]
pub struct NewNode {
    /// What is known of its labels.
    pub labels: BTreeMap<String, Label<String>>,
    /// Whether it may have labels beyond those.
    pub may_have_any_label: bool,
    /// Those that it will keep.
    pub taints: Vec<Taint>,
    /// The most that it offers, before DaemonSets take their share. A resource that is missing has no limit.
    pub allocatable: Resources,
}

/// What is known of one label of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label<Text> {
    /// The node does not have it.
    Absent,
    /// It has this value.
    Is(Text),
    /// It has a value that no other node has or had, as a host name does.
    Unique,
    /// It has some value.
    Present,
    /// It may have any value, or be absent.
    Unknown,
}

impl Label<String> {
    pub(super) fn borrowed(&self) -> Label<&str> {
        match self {
            Self::Absent => Label::Absent,
            Self::Is(value) => Label::Is(value),
            Self::Unique => Label::Unique,
            Self::Present => Label::Present,
            Self::Unknown => Label::Unknown,
        }
    }
}

impl<Text> Label<Text> {
    /// Its value, if that is known.
    pub(super) fn value(self) -> Option<Text> {
        if let Self::Is(value) = self { Some(value) } else { None }
    }
}
