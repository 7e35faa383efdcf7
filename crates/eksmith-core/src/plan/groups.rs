//! Node groups: which generation stays, when a new one is made, and in what order the others go.

use std::collections::{BTreeMap, BTreeSet};

use super::goal::{Goal, outdates_nodes};
use super::planner::{After, Planner, Round};
use super::removal::Leaving;
use crate::cfn::{ASG_TAGS, Binding, Diff, GroupRef, Input, OnChange, Revision, names};
use crate::facts::{LiveGroup, StackState};
use crate::finding::change::{DOWNGRADE, HELD_GROUP_CANNOT_BE_MADE, OWN_IMAGE_STAYS};
use crate::finding::{Finding, KeyPath};
use crate::model::{GroupKind, NodeGroup, Pairs, Strategy, Version};
use crate::parts::{Phase, Unit};
use crate::steps::{Action, Effect};

impl<'a> Planner<'a> {
    /// The group that a unit stands for, with its name in the spec.
    pub fn group_of(&self, unit: &Unit) -> Option<(&'a String, &'a NodeGroup)> {
        self.cluster
            .node_groups
            .get_key_value(&unit.stack.part.key)
            .filter(|_| matches!(unit.phase, Phase::Nodes))
    }

    /// Whether a group that follows the cluster has not reached the control plane's version.
    pub fn groups_lag_behind(&self, version: Version) -> bool {
        self.stacks.values().filter(|planned| planned.holds_nodes() && planned.group.is_some()).any(
            |planned| {
                let goal = self.cluster.node_groups.get(&planned.part.key).and_then(|group| group.version);
                planned
                    .revision
                    .pinned_version()
                    .is_some_and(|pinned| pinned < goal.unwrap_or(version).min(version))
            },
        )
    }

    /// The stacks of each group, newest first.
    pub fn generations(&self) -> BTreeMap<String, Vec<String>> {
        let mut by_key: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, planned) in self.stacks.iter().filter(|(_, planned)| planned.holds_nodes()) {
            by_key.entry(planned.part.key.clone()).or_default().push(name.clone());
        }
        by_key
            .values_mut()
            .for_each(|names| names.sort_by_key(|name| std::cmp::Reverse(names::generation(name))));
        by_key
    }

    pub fn converge_groups(&mut self, units: &[&'a Unit], round: Round, after: &After) {
        let mut generations = self.generations();
        let (mut leaving, mut staying, mut all_here) = (Vec::new(), Vec::new(), true);
        for unit in units {
            let Some((key, group)) = self.group_of(unit) else { continue };
            let stacks = generations.remove(key).unwrap_or_default();
            // An image of the user's may be built for the final version, and no node may lead the control plane.
            if group.has_own_image() && !round.last {
                all_here &= !stacks.is_empty();
                continue;
            }
            let goal = Goal { unit, key, group, version: round.version_of(Some(group)), round };
            let (current, others) = self.converge_group(&goal, stacks, after);
            leaving.extend(others.into_iter().map(|stack| Leaving { stack, update: group.update }));
            staying.push((current, group.update));
        }
        if self.options.only.is_empty() && all_here {
            for stack in generations.into_values().flatten() {
                leaving.push(self.removed_group(stack));
            }
        }
        self.retire(leaving, &staying);
    }

    /// Returns the stack that holds the group from now on, and those that must go.
    fn converge_group(
        &mut self,
        goal: &Goal<'a>,
        mut stacks: Vec<String>,
        after: &After,
    ) -> (String, Vec<String>) {
        let (part, round) = (&goal.unit.stack.part, goal.round);
        let mut after = &self.prerequisites(&goal.unit.stack) | after;
        for name in &stacks {
            after.extend(self.recover(name));
        }
        stacks.retain(|name| self.stacks.contains_key(name));
        let mut fitting = None;
        for name in &stacks {
            let Some(old) = self.serving(name) else { continue };
            let revision = self.bind(goal.unit, goal.version, Some(&old));
            if old.is(&revision) || !needs_new_generation(goal, &old, &revision) {
                fitting = Some((name.clone(), revision));
                break;
            }
        }
        let (current, ready) = match fitting {
            Some((name, revision)) => {
                self.refuse_going_back(goal, &name);
                let ready = self.update_group(goal, &name, revision, after);
                (name, ready)
            }
            None => self.create_generation(goal, &stacks, &after),
        };
        let keeps_image = self.changes.get(part).is_none_or(|change| change.effect == Effect::InPlace);
        if goal.group.has_own_image()
            && keeps_image
            && self.live.is_some_and(|live| live.version < round.version)
        {
            let message =
                format!("group `{}` keeps its image while the cluster goes to {}", goal.key, round.version);
            self.findings.push(Finding::new(OWN_IMAGE_STAYS, KeyPath::group(goal.key).keys("ami"), message));
        }
        self.ready.insert(part.clone(), ready);
        stacks.retain(|name| *name != current);
        (current, stacks)
    }

    /// The revision of a stack whose group is there to be kept.
    fn serving(&self, name: &str) -> Option<Revision> {
        let planned = &self.stacks[name];
        let broken = |group: &LiveGroup| {
            ["CREATE_FAILED", "DELETING", "DELETE_FAILED"].contains(&group.status.as_str())
        };
        let serves = planned.group.as_ref().map_or(planned.state == StackState::Busy, |group| !broken(group));
        serves.then(|| planned.revision.clone())
    }

    fn refuse_going_back(&mut self, goal: &Goal, name: &str) {
        let live = self.stacks[name].group.as_ref().and_then(|group| group.version);
        if let Some(live) = live.filter(|live| *live > goal.version && goal.group.eks_bootstraps()) {
            let message =
                format!("group `{}` runs {live}, and EKS cannot take it back to {}", goal.key, goal.version);
            self.findings.push(Finding::new(DOWNGRADE, KeyPath::group(goal.key).keys("version"), message));
        }
    }

    fn create_generation(&mut self, goal: &Goal, stacks: &[String], after: &After) -> (String, After) {
        let Goal { unit, key, group, version, round } = *goal;
        let part = &unit.stack.part;
        if group.eks_bootstraps() && version != round.version {
            let message = format!(
                "group `{key}` has to be made anew, but is held at {version} under a {} control plane",
                round.version
            );
            self.findings.push(Finding::new(
                HELD_GROUP_CANNOT_BE_MADE,
                KeyPath::group(key).keys("version"),
                message,
            ));
        }
        let number = stacks.first().map_or(1, |newest| names::generation(newest) + 1);
        let name = names::stack(&self.cluster.target, part, number);
        let group_name = format!("{}-{number}", names::group_stem(&self.cluster.target, key, group));
        let reference = GroupRef { key: key.to_owned(), kind: group.kind, name: group_name };
        // The oldest is the one that has served all along; newer ones are attempts that did not finish.
        let predecessor = stacks.iter().rfind(|name| self.stacks[*name].group.is_some());
        let old = predecessor.or(stacks.first()).map(|name| self.stacks[name].revision.clone());
        let live_size =
            predecessor.and_then(|name| self.stacks[name].group.as_ref()).map(|live| live.desired);
        let desired = live_size.map_or(group.size.desired, |live| group.size.settle(live));

        let mut revision = self.bind(unit, version, old.as_ref());
        for (input, value) in [
            (Input::Generation, number.to_string()),
            (Input::Creating, "true".to_owned()),
            (Input::DesiredSize, desired.to_string()),
        ] {
            if let Some(parameter) = unit.stack.parameter_for(&input) {
                revision.parameters.insert(parameter.to_owned(), Binding::Text(value));
            }
        }
        if let Some(old) = &old {
            let mut comparable = revision.clone();
            let per_run = [Input::DesiredSize, Input::Creating];
            comparable
                .parameters
                .retain(|name, _| !unit.stack.inputs.get(name).is_some_and(|input| per_run.contains(input)));
            self.describe(unit, old, &comparable, round);
        }
        let change = self.change(part, if predecessor.is_some() { Effect::Replace } else { Effect::Create });
        change.nodes = desired;
        if old.is_some() && predecessor.is_none() {
            change.drift.push("the group was deleted by hand".to_owned());
        }

        let (first, asg_tags) = (self.steps.len(), revision.record(ASG_TAGS));
        let mut ready = self.create(&name, part, revision, after);
        let size = predecessor
            .and_then(|name| self.group_ref(name))
            .map(|old| Binding::LiveSize { group: old, size: group.size });
        if let Some(deployment) = self.deployment_since(first) {
            deployment.group = Some(reference.clone());
            deployment
                .parameters
                .extend(unit.stack.parameter_for(&Input::DesiredSize).map(String::from).zip(size));
        }
        self.settle(goal, &name, &reference, desired);
        match group.kind {
            GroupKind::Managed => {
                self.tag_asg(goal, &reference, asg_tags, BTreeSet::new(), &ready);
            }
            // CloudFormation waits for a managed group's nodes, and only for the instances of this kind.
            GroupKind::SelfManaged if desired > 0 && predecessor.is_none() => {
                let action = Action::AwaitReady { group: reference, update: group.update, required: false };
                let after = self.with_access(&ready);
                ready = self.step(part, format!("wait for the nodes of {part}"), &after, action);
            }
            GroupKind::SelfManaged => {}
        }
        (name, ready)
    }

    /// Records the group as it will be once its steps are done, for the rest of the plan to build on.
    pub fn settle(&mut self, goal: &Goal, name: &str, reference: &GroupRef, desired: u32) {
        let Goal { group, version, .. } = *goal;
        let managed = group.kind == GroupKind::Managed;
        let settled = LiveGroup {
            kind: group.kind,
            name: reference.name.clone(),
            arn: String::new(),
            status: "ACTIVE".to_owned(),
            issues: Vec::new(),
            min: group.size.min,
            max: group.size.max,
            desired,
            version: managed.then_some(version),
            labels: group.labels.clone(),
            taints: group.taints.iter().cloned().collect(),
            tags: Pairs::new(),
            asg_name: None,
            asg_tags: Pairs::new(),
            instances: Vec::new(),
        };
        if let Some(planned) = self.stacks.get_mut(name) {
            (planned.group, planned.is_mended) = (Some(settled), true);
        }
    }
}

fn needs_new_generation(goal: &Goal, old: &Revision, new: &Revision) -> bool {
    let consequences = Diff::between(old, new).consequences(&goal.unit.stack.rules);
    consequences.contains(&OnChange::NewGeneration)
        || goal.group.update.strategy == Strategy::BlueGreen && outdates_nodes(&consequences)
}
