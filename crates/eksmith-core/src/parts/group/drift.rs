//! What CloudFormation cannot see of a group: a managed one's labels, taints and tags, and a self-managed one's hook.

use std::collections::BTreeSet;

use super::self_managed::{hook_metadata, hook_seconds};
use super::tagging;
use crate::cfn::{names, output, pairs, resource, resources};
use crate::facts::LiveStack;
use crate::model::{Cluster, Drainer, GroupKind, NodeGroup, Pairs, Taint, TaintEffect, Word};
use crate::parts::{Inspected, Mend, Situation};
use crate::steps::Action;

pub fn of_group(situation: Situation, inspected: &Inspected) -> Vec<Mend> {
    let group = situation.cluster.node_groups.get(&inspected.part.key);
    let mend = group.and_then(|group| match group.kind {
        GroupKind::Managed => labels_taints_and_tags(situation.cluster, group, inspected),
        GroupKind::SelfManaged => hook(situation, group, inspected),
    });
    Vec::from_iter(mend)
}

pub fn ask_ahead(Situation { cluster, facts, .. }: Situation, stack: &LiveStack) {
    let is_self_managed = stack.output(output::GROUP_TYPE) == Some(GroupKind::SelfManaged.word());
    if let Some(name) =
        stack.output(output::GROUP_NAME).filter(|_| is_self_managed && cluster.drainer != Drainer::None)
    {
        facts.survey.lifecycle_hooks.ask(name);
    }
}

/// A removal deletes the hook before the group, and may have been cut off between the two.
fn hook(
    Situation { cluster, facts, .. }: Situation,
    group: &NodeGroup,
    inspected: &Inspected,
) -> Option<Mend> {
    let ((reference, _), stored) =
        inspected.group.zip(inspected.stored).filter(|_| cluster.drainer != Drainer::None)?;
    stored.template["Resources"][resource::GROUP]["Properties"].get("LifecycleHookSpecificationList")?;
    let hooks = facts.survey.lifecycle_hooks.ask(&reference.name)?.as_ref().ok()?;
    let (timeout_seconds, metadata) = (hook_seconds(&group.update), hook_metadata(&group.update));
    (!hooks.contains(&names::lifecycle_hook(&cluster.target))).then(|| Mend {
        drift: vec!["its termination hook is missing, so nodes would end undrained".to_owned()],
        title: format!("restore the termination hook of {}", inspected.part),
        action: Action::RestoreHook { group: reference.clone(), timeout_seconds, metadata },
    })
}

/// An unchanged template is nothing to CloudFormation, so a hand's changes are undone through EKS.
fn labels_taints_and_tags(cluster: &Cluster, group: &NodeGroup, inspected: &Inspected) -> Option<Mend> {
    let (part, stored, (reference, live)) = (inspected.part, inspected.stored?, inspected.group?);
    let taints: BTreeSet<Taint> = group.taints.iter().cloned().collect();
    let tags = tagging::group_tags(cluster, &part.key, group);
    let has = |tags: &Pairs| tags.iter().all(|(key, value)| live.tags.get(key) == Some(value));
    if live.labels == group.labels && live.taints == taints && has(&tags) {
        return None;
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
        return None;
    }
    let action =
        Action::MendManagedGroup { group: reference.clone(), labels: group.labels.clone(), taints, tags };
    Some(Mend { drift, title: format!("restore the labels, taints and tags of {part}"), action })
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
