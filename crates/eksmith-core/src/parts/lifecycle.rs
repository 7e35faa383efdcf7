//! How a kind of part is made, changed and removed. It also holds for a stack that the spec no longer has.

use crate::cfn::{Diff, GroupRef, OnChange, Part, Revision, UpdateKind};
use crate::facts::{Facts, LiveCluster, LiveGroup};
use crate::finding::KeyPath;
use crate::model::{Cluster, Pairs, Version};
use crate::steps::Action;

/// What a part knows while a plan is made.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub cluster: &'a Cluster,
    pub facts: &'a Facts,
    /// The live cluster, unless it merely shares our name.
    pub live: Option<&'a LiveCluster>,
}

impl<'a> Situation<'a> {
    pub fn new(cluster: &'a Cluster, facts: &'a Facts) -> Self {
        Self { cluster, facts, live: facts.live.cluster_of(&cluster.target) }
    }
}

/// Each folder of `parts` gives one for each of its kinds, and says only where it is not [`Lifecycle::ORDINARY`].
pub struct Lifecycle {
    /// From the part's key, the setting that findings about the part point to.
    pub source: fn(&str) -> KeyPath,
    /// It is a node group: it has a stack for each generation, and is drained before it goes.
    pub holds_nodes: bool,
    /// Its stack has termination protection.
    pub protected: bool,
    /// AWS makes or deletes one of a cluster's at a time.
    pub one_at_a_time: bool,
    /// The caller's way into Kubernetes rests on it. Steps that use the API wait for it, and what it takes away
    /// goes last.
    pub admits_caller: bool,
    /// An apply leaves it when the spec no longer has it.
    pub stays_until_destroy: bool,
    pub objects: Objects,
    /// What the plan says when the part is replaced or removed.
    pub when_it_ends: Option<&'static str>,
    /// The keys to blame for an edit that is refused, if any of them has changed.
    pub fixed_keys: &'static [&'static str],
    /// What follows from an edit beyond the rules of its properties.
    pub advise: fn(Situation, &Edit) -> Advice,
    /// What was changed behind CloudFormation's back, and how it is put right.
    pub drift: fn(Situation, &Inspected) -> Vec<Mend>,
    /// A step that must come before the stack is created or updated. It is given the stack's old revision, if
    /// there is one, and its new one.
    pub before_write: fn(Situation, Option<&Revision>, &Revision) -> Option<Preparation>,
    /// A step that must come before the stack is deleted. It is given the stack's outputs.
    pub before_delete: fn(&Pairs) -> Option<Preparation>,
}

impl Lifecycle {
    /// A stack with nothing to it but its template, of which only the cluster's tags are the user's.
    pub const ORDINARY: Self = Self {
        source: |_| KeyPath::of("tags"),
        holds_nodes: false,
        protected: false,
        one_at_a_time: false,
        admits_caller: false,
        stays_until_destroy: false,
        objects: Objects::None,
        when_it_ends: None,
        fixed_keys: &[],
        advise: |_, _| Advice::default(),
        drift: |_, _| Vec::new(),
        before_write: |_, _, _| None,
        before_delete: |_| None,
    };
}

/// Which Kubernetes objects a part may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Objects {
    None,
    /// They only carry settings, as an annotated ServiceAccount does. They run nothing, so they may stay
    /// behind if the API is out of reach.
    Marks,
    /// They are a controller or its rights, which must go before its role does.
    Controller(Starts),
}

/// When a controller's objects are applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Starts {
    BeforeNodes,
    /// After the nodes in the run that creates the part, and before them from then on.
    AfterNodesIfNew,
    AfterNodes,
}

/// A change to a live stack.
pub struct Edit<'a> {
    pub diff: &'a Diff,
    /// The rules of the properties that differ.
    pub consequences: &'a [OnChange],
    /// The control plane has the spec's version once this round is over.
    pub in_last_round: bool,
}

/// What a part says of an edit.
#[derive(Default)]
pub struct Advice {
    /// Refuses it, by saying what it would do.
    pub refusal: Option<&'static str>,
    pub notes: Vec<String>,
    /// Updates that wait until the end of the run, in the order in which they are made then.
    pub held_back: Vec<UpdateKind>,
}

/// A part that is looked at for drift.
pub struct Inspected<'a> {
    pub part: &'a Part,
    /// Its stack before this plan. Absent if it has none, being a thing that was there already.
    pub stored: Option<&'a Revision>,
    /// The group that the stack holds.
    pub group: Option<(&'a GroupRef, &'a LiveGroup)>,
    /// Whether this plan changes the part anyway.
    pub is_written: bool,
    /// The rules of all the properties that this plan changes.
    pub edited: &'a [OnChange],
}

/// A step that puts drift right.
pub struct Mend {
    /// What was found, in the plan's words.
    pub drift: Vec<String>,
    pub title: String,
    pub action: Action,
}

/// A step without which CloudFormation cannot write or delete a stack.
pub struct Preparation {
    pub title: &'static str,
    pub action: Action,
    /// The one part that must be in place for it.
    pub after: Option<Part>,
}

/// Asks a part for the value of one of its stack's parameters.
pub struct Request<'a> {
    pub part: &'a Part,
    /// The Kubernetes version that the stack is to have.
    pub version: Version,
    /// The value that the parameter has now.
    pub previous: Option<&'a str>,
    /// What the stack's present pins were chosen for.
    pub pinned_for: Option<&'a str>,
    /// The user asks for the newest, in place of what is pinned.
    pub refresh: bool,
}

/// A part's answer to a [`Request`].
pub enum Choice {
    Text(String),
    /// These outputs of another part, joined by commas.
    Outputs(Part, Vec<String>),
}
