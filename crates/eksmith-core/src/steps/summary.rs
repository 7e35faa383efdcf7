//! A plan in an operator's terms.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::cfn::Part;
use crate::model::Pairs;

/// What happens to one part of the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub part: Part,
    pub effect: Effect,
    /// How many nodes are made, rolled, replaced or removed.
    pub nodes: u32,
    /// How many running nodes are drained.
    pub drains: u32,
    pub settings: Vec<SettingChange>,
    /// What was changed behind eksmith's back, and is put right.
    pub drift: Vec<String>,
    pub notes: Vec<String>,
    /// Disruption budgets, as `namespace/name`, that would block the drain as things stand.
    pub blocking_budgets: Vec<String>,
}

impl Change {
    pub(crate) fn new(part: Part, effect: Effect) -> Self {
        let (settings, drift, notes, blocking_budgets) = Default::default();
        Self { part, effect, nodes: 0, drains: 0, settings, drift, notes, blocking_budgets }
    }

    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// In order of weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    InPlace,
    Roll,
    Replace,
    Create,
    Remove,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingChange {
    pub key: String,
    pub from: Option<String>,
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
