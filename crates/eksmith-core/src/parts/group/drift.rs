//! A managed group's labels, taints and tags as they really are.

use std::collections::BTreeSet;

use super::tagging;
use crate::cfn::{pairs, resource, resources};
use crate::model::{GroupKind, Pairs, Taint, TaintEffect};
use crate::parts::{Inspected, Mend, Situation};
use crate::steps::Action;

/// An unchanged template is nothing to CloudFormation, so a hand's changes are undone through EKS.
pub fn of_managed_group(Situation { cluster, .. }: Situation, inspected: &Inspected) -> Vec<Mend> {
    let Inspected { part, stored: Some(stored), group: Some((reference, live)), .. } = *inspected else {
        return Vec::new();
    };
    let Some(group) = cluster.node_groups.get(&part.key).filter(|group| group.kind == GroupKind::Managed)
    else {
        return Vec::new();
    };
    let taints: BTreeSet<Taint> = group.taints.iter().cloned().collect();
    let tags = tagging::group_tags(cluster, &part.key, group);
    let has = |tags: &Pairs| tags.iter().all(|(key, value)| live.tags.get(key) == Some(value));
    if live.labels == group.labels && live.taints == taints && has(&tags) {
        return Vec::new();
    }
    // What is still as the stack has it is no drift, but an edit that the stack's update makes.
    let recorded = resources(stored).remove(resource::GROUP).unwrap_or_default();
    let recorded = &recorded["Properties"];
    let drifted = [
        ("labels", live.labels != group.labels && live.labels != pairs(&recorded["Labels"])),
        ("taints", live.taints != taints && live.taints != taints_of(&recorded["Taints"])),
        ("tags", !has(&tags) && !has(&pairs(&recorded["Tags"]))),
    ];
    let drifted = drifted.into_iter().filter(|(_, drifted)| *drifted);
    let drift: Vec<String> = drifted.map(|(what, _)| format!("its {what} were changed by hand")).collect();
    if drift.is_empty() {
        return Vec::new();
    }
    let action =
        Action::MendManagedGroup { group: reference.clone(), labels: group.labels.clone(), taints, tags };
    vec![Mend { drift, title: format!("restore the labels, taints and tags of {part}"), action }]
}

fn taints_of(property: &serde_json::Value) -> BTreeSet<Taint> {
    let taint = |entry: &serde_json::Value| {
        Some(Taint {
            key: entry["Key"].as_str()?.to_owned(),
            value: entry["Value"].as_str().unwrap_or_default().to_owned(),
            effect: TaintEffect::ALL.into_iter().find(|effect| entry["Effect"] == effect.eks())?,
        })
    };
    property.as_array().into_iter().flatten().filter_map(taint).collect()
}
