//! Node groups: which generation stays, when a new one is made, and in what order the others go.

use std::collections::{BTreeMap, BTreeSet};

use super::apply::Round;
use super::bind::parameter_for;
use super::diff::Diff;
use super::group_update::{ROLLS, VERSION};
use super::pins::pinned_version;
use super::planner::{After, Planner, Wanted};
use super::removal::Leaving;
use super::shape::Shape;
use super::{Action, Binding, Effect, GroupRef};
use crate::facts::{LiveGroup, StackState};
use crate::finding::change::{DOWNGRADE, HELD_GROUP_CANNOT_BE_MADE, OWN_IMAGE_STAYS};
use crate::finding::{Finding, KeyPath};
use crate::model::{GroupKind, NodeGroup, Strategy, Version};
use crate::stack::{Input, Kind, resource};
use crate::{names, synth};

/// What a live group keeps for life, beyond what its schema says. EKS cannot move a group to another launch
/// template. Auto Scaling would act on new subnets or a new Spot split by ending nodes of its own choice.
const FIXED: &[&str] = &[
    "/Resources/Group/Properties/LaunchTemplate/Id",
    "/Resources/Group/Properties/VPCZoneIdentifier",
    "/Resources/Group/Properties/MixedInstancesPolicy/InstancesDistribution/OnDemandBaseCapacity",
    "/Resources/Group/Properties/MixedInstancesPolicy/InstancesDistribution/OnDemandPercentageAboveBaseCapacity",
];
const IMAGE: &str = "/LaunchTemplate/Properties/LaunchTemplateData/ImageId";

/// One group of the spec in one round.
pub(super) struct Goal<'g> {
    pub wanted: &'g Wanted,
    pub key: &'g str,
    pub group: &'g NodeGroup,
    pub version: Version,
}

impl Planner<'_> {
    /// Whether a group that follows the cluster has not reached the control plane's version.
    pub fn groups_lag_behind(&self, version: Version) -> bool {
        self.held.values().filter(|held| held.part.kind == Kind::Group && held.group.is_some()).any(|held| {
            let goal = self.cluster.node_groups.get(&held.part.key).and_then(|group| group.version);
            pinned_version(&held.shape).is_some_and(|pinned| pinned < goal.unwrap_or(version).min(version))
        })
    }

    /// The stacks of each group, newest first.
    pub fn generations(&self) -> BTreeMap<String, Vec<String>> {
        let mut by_key: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, held) in self.held.iter().filter(|(_, held)| held.part.kind == Kind::Group) {
            by_key.entry(held.part.key.clone()).or_default().push(name.clone());
        }
        by_key
            .values_mut()
            .for_each(|names| names.sort_by_key(|name| std::cmp::Reverse(names::generation(name))));
        by_key
    }

    pub fn converge_groups(&mut self, wanted: &[&Wanted], round: Round, after: &After) {
        let mut generations = self.generations();
        let (mut leaving, mut staying, mut all_here) = (Vec::new(), Vec::new(), true);
        for wanted in wanted {
            let Some((key, group)) = self.cluster.node_groups.get_key_value(&wanted.stack.part.key) else {
                continue;
            };
            let stacks = generations.remove(key).unwrap_or_default();
            // An image of the user's may be built for the final version, and no node may lead the control plane.
            if group.has_own_image() && !round.last {
                all_here &= !stacks.is_empty();
                continue;
            }
            let version = group.version.map_or(round.version, |held| held.min(round.version));
            let goal = Goal { wanted, key, group, version };
            let (current, others) = self.converge_group(&goal, round, stacks, after);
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
        goal: &Goal,
        round: Round,
        mut stacks: Vec<String>,
        after: &After,
    ) -> (String, Vec<String>) {
        let part = &goal.wanted.stack.part;
        let mut after = &self.prerequisites(&goal.wanted.stack) | after;
        for name in &stacks {
            after.extend(self.recover(name));
        }
        stacks.retain(|name| self.held.contains_key(name));
        let mut fitting = None;
        for name in &stacks {
            let Some(old) = self.serving(name) else { continue };
            let shape = self.bind(goal.wanted, goal.version, Some(&old));
            if old.is(&shape) || !needs_new_generation(goal.group, &Diff::between(&old, &shape)) {
                fitting = Some((name.clone(), shape));
                break;
            }
        }
        let (current, ready) = match fitting {
            Some((name, shape)) => {
                self.refuse_going_back(goal, &name);
                let ready = self.update_group(goal, &name, shape, after);
                (name, ready)
            }
            None => self.create_generation(goal, round, &stacks, &after),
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

    /// The shape of a stack whose group is there to be kept.
    fn serving(&self, name: &str) -> Option<Shape> {
        let held = &self.held[name];
        let broken = |group: &LiveGroup| {
            ["CREATE_FAILED", "DELETING", "DELETE_FAILED"].contains(&group.status.as_str())
        };
        let serves = held.group.as_ref().map_or(held.state == StackState::Busy, |group| !broken(group));
        serves.then(|| held.shape.clone())
    }

    fn refuse_going_back(&mut self, goal: &Goal, name: &str) {
        let live = self.held[name].group.as_ref().and_then(|group| group.version);
        if let Some(live) = live.filter(|live| *live > goal.version && goal.group.eks_bootstraps()) {
            let message =
                format!("group `{}` runs {live}, and EKS cannot take it back to {}", goal.key, goal.version);
            self.findings.push(Finding::new(DOWNGRADE, KeyPath::group(goal.key).keys("version"), message));
        }
    }

    fn create_generation(
        &mut self,
        goal: &Goal,
        round: Round,
        stacks: &[String],
        after: &After,
    ) -> (String, After) {
        let Goal { wanted, key, group, version } = *goal;
        let part = &wanted.stack.part;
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
        let predecessor = stacks.iter().rfind(|name| self.held[*name].group.is_some());
        let old = predecessor.or(stacks.first()).map(|name| self.held[name].shape.clone());
        let live_size = predecessor.and_then(|name| self.held[name].group.as_ref()).map(|live| live.desired);
        let desired = live_size.map_or(group.size.desired, |live| group.size.settle(live));

        let mut shape = self.bind(wanted, version, old.as_ref());
        for (input, value) in [
            (Input::Generation, number.to_string()),
            (Input::Creating, "true".to_owned()),
            (Input::DesiredSize, desired.to_string()),
        ] {
            if let Some(parameter) = parameter_for(&wanted.stack, &input) {
                shape.parameters.insert(parameter.to_owned(), Binding::Text(value));
            }
        }
        if let Some(old) = &old {
            let mut comparable = shape.clone();
            let per_run = [Input::DesiredSize, Input::Creating];
            comparable.parameters.retain(|name, _| {
                !wanted.stack.inputs.get(name).is_some_and(|input| per_run.contains(input))
            });
            self.describe(part, old, &comparable);
        }
        let change = self.change(part, if predecessor.is_some() { Effect::Replace } else { Effect::Create });
        change.nodes = desired;
        if old.is_some() && predecessor.is_none() {
            change.drift.push("the group was deleted by hand".to_owned());
        }

        let first = self.steps.len();
        let mut ready = self.create(&name, part, shape, after);
        let size = predecessor
            .and_then(|name| self.group_ref(name))
            .map(|old| Binding::LiveSize { group: old, size: group.size });
        if let Some(deployment) = self.deployment_since(first) {
            deployment.group = Some(reference.clone());
            deployment
                .parameters
                .extend(parameter_for(&wanted.stack, &Input::DesiredSize).map(String::from).zip(size));
        }
        self.settle(goal, &name, &reference, desired);
        match group.kind {
            GroupKind::Managed => {
                let set = synth::asg_tags(self.cluster, key, group);
                self.tag_asg(goal, &reference, set, BTreeSet::new(), &ready);
            }
            // CloudFormation waits for a managed group's nodes, and only for the instances of this kind.
            GroupKind::SelfManaged if desired > 0 && predecessor.is_none() => {
                let action = Action::AwaitReady { group: reference, update: group.update, required: false };
                let after = &ready | &self.all_ready(&[Kind::Access]);
                ready = self.step(part, format!("wait for the nodes of {part}"), &after, action);
            }
            GroupKind::SelfManaged => {}
        }
        (name, ready)
    }

    /// Records the group as it will be once its steps are done, for the rest of the plan to build on.
    pub fn settle(&mut self, goal: &Goal, name: &str, reference: &GroupRef, desired: u32) {
        let Goal { key, group, version, .. } = *goal;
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
            tags: synth::group_tags(self.cluster, key, group),
            asg_name: None,
            asg_tags: synth::asg_tags(self.cluster, key, group),
            instances: Vec::new(),
        };
        if let Some(held) = self.held.get_mut(name) {
            held.group = Some(settled);
        }
    }
}

fn needs_new_generation(group: &NodeGroup, diff: &Diff) -> bool {
    let own_image_came_or_went = diff.old.pointer(IMAGE).is_some() != diff.new.pointer(IMAGE).is_some();
    diff.replaced.contains(resource::GROUP)
        || diff.touches(FIXED)
        || group.kind == GroupKind::Managed && own_image_came_or_went
        || group.update.strategy == Strategy::BlueGreen
            && (diff.touches(ROLLS) || diff.touches(VERSION) || super::group_update::drops_a_type(diff))
}
