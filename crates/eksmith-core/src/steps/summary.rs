//! A plan in an operator's terms.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::cfn::Part;
use crate::model::Pairs;

/// What happens to one part of the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// The part that changes, such as `group/workers`.
    pub part: Part,
    /// The weightiest thing that happens to it.
    pub effect: Effect,
    /// How many nodes are made, rolled, replaced or removed.
    pub nodes: u32,
    /// How many running nodes are drained.
    pub drains: u32,
    /// The spec's keys whose values differ from those on record in its stack.
    pub settings: Vec<SettingChange>,
    /// What was changed behind eksmith's back, and is put right.
    pub drift: Vec<String>,
    /// What else an operator should know before agreeing, one sentence to an item.
    pub notes: Vec<String>,
    /// Disruption budgets, as `namespace/name`, that would block the drain as things stand.
    pub blocking_budgets: Vec<String>,
    /// What it means for the workloads that run now.
    #[serde(default, skip_serializing_if = "Impact::is_empty")]
    pub workloads: Impact,
}

/// The workloads that a change touches, each written as `deployment shop/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Impact(pub BTreeMap<Consequence, BTreeSet<String>>);

impl Impact {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// One thing that a drain means for a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Consequence {
    /// Its pods are evicted.
    Moves,
    /// Its pods are in a group that shrinks, and it is not known yet which nodes go.
    MayMove,
    /// It has one running replica, and so is down until the next is Ready.
    Pauses,
    /// It keeps data in an emptyDir, hostPath or local volume.
    LosesLocalData,
    /// It is a pod that nothing would make again.
    HasNoController,
    /// Kubernetes refuses to evict its pods.
    HasSeveralBudgets,
    /// Its pods can return to a node that EKS's own update is draining.
    ToleratesEveryTaint,
}

impl Change {
    pub(crate) fn new(part: Part, effect: Effect) -> Self {
        let (settings, drift, notes, blocking_budgets, workloads) = Default::default();
        Self { part, effect, nodes: 0, drains: 0, settings, drift, notes, blocking_budgets, workloads }
    }

    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// What happens to a part, from the least to the most weighty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// It is changed, and its nodes keep running.
    InPlace,
    /// The group stays, and its nodes are replaced.
    Roll,
    /// A new one is made, and then the old one is deleted.
    Replace,
    /// It does not exist yet, and is made.
    Create,
    /// It is deleted, and nothing takes its place.
    Remove,
}

/// One key of the spec whose value differs from the one on record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingChange {
    /// With dots, such as `network.nat`.
    pub key: String,
    /// The value on record, or its digest if it is long. Absent if the key was not set.
    pub from: Option<String>,
    /// The spec's value, or its digest if it is long. Absent if the key is no longer set.
    pub to: Option<String>,
}

impl SettingChange {
    /// How two records of settings differ.
    pub(crate) fn between(old: &Pairs, new: &Pairs) -> Vec<Self> {
        let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        keys.into_iter()
            .filter(|key| old.get(*key) != new.get(*key))
            .map(|key| Self { key: key.clone(), from: old.get(key).cloned(), to: new.get(key).cloned() })
            .collect()
    }
}
