//! What CloudFormation cannot see or hold of a group: labels, taints and tags as they really are.

use std::collections::BTreeSet;

use super::diff::resources;
use super::group_update::Kept;
use super::groups::Goal;
use super::planner::{After, Planner};
use super::shape::pairs;
use super::{Action, Effect, GroupRef};
use crate::model::{GroupKind, Pairs, Taint, TaintEffect};
use crate::stack::{ASG_TAGS, resource};
use crate::synth;

impl Planner<'_> {
    /// Comes before the stack's update, while the stack still records which tags were ours.
    pub fn mend_asg_tags(&mut self, kept: &Kept, after: &After) -> After {
        let Goal { key, group, .. } = *kept.goal;
        let (recorded, live) = (kept.old.record(ASG_TAGS), &kept.live.asg_tags);
        let wanted = synth::asg_tags(self.cluster, key, group);
        let mut set = wanted.clone();
        set.retain(|key, value| live.get(key) != Some(value));
        let drifted: Pairs =
            set.clone().into_iter().filter(|(key, value)| recorded.get(key) == Some(value)).collect();
        let mut remove = BTreeSet::new();
        match group.kind {
            GroupKind::Managed => {
                remove.extend(
                    recorded.into_keys().filter(|key| !wanted.contains_key(key) && live.contains_key(key)),
                );
            }
            GroupKind::SelfManaged => set = drifted.clone(),
        }
        if !drifted.is_empty() {
            let keys = drifted.into_keys().collect::<Vec<_>>().join(", ");
            let drift = format!("its Auto Scaling group lacks the tags {keys}");
            self.change(&kept.goal.wanted.stack.part, Effect::InPlace).drift.push(drift);
        }
        self.tag_asg(kept.goal, &kept.reference, set, remove, after)
    }

    pub fn tag_asg(
        &mut self,
        goal: &Goal,
        group: &GroupRef,
        set: Pairs,
        remove: BTreeSet<String>,
        after: &After,
    ) -> After {
        if set.is_empty() && remove.is_empty() {
            return after.clone();
        }
        let part = &goal.wanted.stack.part;
        let action = Action::TagAutoScalingGroup { group: group.clone(), set, remove };
        self.step(part, format!("tag the Auto Scaling group of {part}"), after, action)
    }

    /// An unchanged template is nothing to CloudFormation, so a hand's changes are undone through EKS.
    pub fn mend_managed_group(&mut self, kept: &Kept, after: &After) -> After {
        let (Goal { key, group, wanted, .. }, live) = (kept.goal, &kept.live);
        if group.kind != GroupKind::Managed {
            return after.clone();
        }
        let taints: BTreeSet<Taint> = group.taints.iter().cloned().collect();
        let tags = synth::group_tags(self.cluster, key, group);
        let has = |tags: &Pairs| tags.iter().all(|(key, value)| live.tags.get(key) == Some(value));
        if live.labels == group.labels && live.taints == taints && has(&tags) {
            return after.clone();
        }
        let recorded = resources(&kept.old).remove(resource::GROUP).unwrap_or_default();
        let recorded = &recorded["Properties"];
        let drifted = [
            ("labels", live.labels != group.labels && live.labels != pairs(&recorded["Labels"])),
            ("taints", live.taints != taints && live.taints != taints_of(&recorded["Taints"])),
            ("tags", !has(&tags) && !has(&pairs(&recorded["Tags"]))),
        ];
        let drift: Vec<String> = drifted
            .iter()
            .filter(|(_, drifted)| *drifted)
            .map(|(what, _)| format!("its {what} were changed by hand"))
            .collect();
        if drift.is_empty() {
            return after.clone();
        }
        let part = &wanted.stack.part;
        self.change(part, Effect::InPlace).drift.extend(drift);
        let action = Action::MendManagedGroup {
            group: kept.reference.clone(),
            labels: group.labels.clone(),
            taints,
            tags,
        };
        self.step(part, format!("restore the labels, taints and tags of {part}"), after, action)
    }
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
