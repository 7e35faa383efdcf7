//! Node groups: which generation of each stays, and when a new one is made.
//!
//! A round first plans all that adds nodes, for every group. Only then does `departures` plan what takes any away.

use std::collections::BTreeMap;

use super::goal::{Departure, Goal, Staying, outdates_nodes};
use super::planner::{After, Planner, Round};
use crate::catalog;
use crate::cfn::names::ROLLING_TAG;
use crate::cfn::{Diff, OnChange, Revision, TAKES_OVER, names};
use crate::facts::{LiveGroup, Reach, StackState};
use crate::finding::change::{DOWNGRADE, OWN_IMAGE_STAYS};
use crate::finding::{Finding, KeyPath};
use crate::model::{GroupKind, NodeGroup, Strategy, TaintEffect, Version};
use crate::parts::{Phase, Unit};
use crate::steps::Effect;

/// What an edit means for a generation that is there.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Stays,
    /// Its nodes are outdated, and the next generation takes over a batch at a time.
    HandsOver,
    /// The next generation is made whole before this one is drained.
    IsReplaced,
}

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
        let goal = |unit: &&'a Unit| {
            let (key, group) = self.group_of(unit)?;
            Some(Goal { unit, key, group, version: round.version_of(Some(group)), round })
        };
        // An image of the user's may be built for the final version, and no node may lead the control plane.
        let (later, goals): (Vec<_>, Vec<_>) =
            units.iter().filter_map(goal).partition(|goal| goal.group.has_own_image() && !round.last);
        let all_here = later.iter().all(|goal| generations.contains_key(goal.key));
        let inherited = self.sizes_of_renamed(&goals, &generations);

        let mut staying = Vec::new();
        for goal in goals {
            let stacks = generations.remove(goal.key).unwrap_or_default();
            staying.push(self.converge_group(goal, stacks, inherited.get(goal.key).copied(), after));
        }
        generations.retain(|key, _| {
            self.options.only.is_empty() && all_here && !self.cluster.node_groups.contains_key(key)
        });
        let removed = generations.into_values().flatten().map(|stack| self.removed_group(stack)).collect();
        self.depart(staying, removed);
    }

    /// Plans all for one group but the leaving of nodes. `inherited` is the size of the group that it was before.
    fn converge_group(
        &mut self,
        goal: Goal<'a>,
        mut stacks: Vec<String>,
        inherited: Option<u32>,
        after: &After,
    ) -> Staying<'a> {
        let mut after = &self.prerequisites(&goal.unit.stack) | after;
        for name in &stacks {
            // A stack that could not be deleted may still have nodes that serve. It leaves as any other does.
            let planned = &self.stacks[name];
            if planned.state != StackState::Unusable || planned.group.is_none() {
                after.extend(self.recover(name));
            }
        }
        stacks.retain(|name| self.stacks.contains_key(name));

        let mut fit = Fit::IsReplaced;
        for (position, name) in stacks.clone().into_iter().enumerate() {
            let planned = &self.stacks[&name];
            if planned.usable_group().is_none()
                && !(planned.group.is_none() && planned.state == StackState::Busy)
            {
                continue;
            }
            let old = planned.revision.clone();
            let new = self.bind(goal.unit, goal.version, Some(&old));
            fit = self.fit(&goal, &name, &old, &new);
            if fit == Fit::Stays {
                self.refuse_going_back(&goal, &name);
                let serving = self.serving_size(&goal, &stacks).max(inherited);
                stacks.remove(position);
                let staying = self.keep_group(goal, name, new, (stacks, serving), after);
                self.warn_of_own_image(&goal);
                return staying;
            }
        }
        let serving = self.serving_size(&goal, &stacks).max(inherited);
        let nodes = serving.map_or(goal.group.size.desired, |serving| goal.group.size.settle(serving));
        let (stack, departure) = if fit == Fit::HandsOver {
            self.change(goal.part(), Effect::Roll).nodes = nodes;
            (None, Some(Departure::HandOver(nodes)))
        } else {
            let made;
            (made, after) = self.create_whole_generation(&goal, &stacks, nodes, &after);
            (Some(made), None)
        };
        self.ready.insert(goal.part().clone(), after);
        Staying { goal, arrives: stack.is_some(), stack, others: stacks, departure }
    }

    fn fit(&self, goal: &Goal, name: &str, old: &Revision, new: &Revision) -> Fit {
        let (group, rules) = (goal.group, &goal.unit.stack.rules);
        let live = self.stacks[name].group.as_ref().filter(|live| live.desired > 0);
        // Against the live group, since a taint that was taken off by hand would evict when it is put back.
        let evicts = |live: &LiveGroup| {
            group
                .taints
                .iter()
                .any(|taint| taint.effect == TaintEffect::NoExecute && !live.taints.contains(taint))
                && rules.iter().any(|(.., rule)| rule == OnChange::InPlaceUnlessEvicting)
        };
        let consequences = if old.is(new) { Vec::new() } else { Diff::between(old, new).consequences(rules) };
        let has_nodes = live.is_some() || group.size.settle(0) > 0;
        if consequences.contains(&OnChange::NewGeneration) || live.is_some_and(evicts) {
            Fit::IsReplaced
        } else if !outdates_nodes(&consequences) {
            Fit::Stays
        } else if group.update.strategy == Strategy::BlueGreen {
            Fit::IsReplaced
        } else if has_nodes && self.rolls_by_hand_over(goal) {
            Fit::HandsOver
        } else {
            Fit::Stays
        }
    }

    /// Whether eksmith itself rolls a managed group.
    pub fn rolls_by_hand_over(&self, goal: &Goal) -> bool {
        goal.group.kind == GroupKind::Managed
            && goal.group.update.strategy == Strategy::Rolling
            && self.why_left_to_eks(goal).is_none()
    }

    /// What keeps eksmith from rolling a managed group as a new generation.
    pub fn why_left_to_eks(&self, goal: &Goal) -> Option<&'static str> {
        if goal.group.eks_bootstraps() && goal.version != goal.round.version {
            Some("it makes no new group at a version that is held back")
        } else if self.managed_groups() == catalog::MANAGED_GROUP_QUOTA {
            Some("the cluster has as many managed groups as the default quota allows")
        } else {
            let is_closed = self.facts.survey.reach.ask(()).is_some_and(|reach| *reach != Ok(Reach::Open));
            is_closed.then_some("eksmith cannot use the Kubernetes API")
        }
    }

    /// How many managed groups the cluster has at this point of the plan, whoever made them.
    pub fn managed_groups(&self) -> usize {
        let is_managed = |group: &&LiveGroup| group.kind == GroupKind::Managed;
        let ours_now = self.facts.live.groups.values().filter(is_managed).count();
        let all_now = self
            .facts
            .survey
            .managed_groups
            .ask(())
            .and_then(|all| all.as_ref().ok())
            .map_or(0, |all| all.len());
        let ours =
            self.stacks.values().filter_map(|planned| planned.group.as_ref()).filter(is_managed).count();
        ours + all_now.saturating_sub(ours_now)
    }

    /// How many nodes a group has, if it has any generation. Each generation was meant to carry all of its pods, so
    /// the largest counts and not their sum.
    pub fn serving_size(&self, goal: &Goal, stacks: &[String]) -> Option<u32> {
        let sizes = stacks.iter().map(|name| &self.stacks[name]).filter_map(|planned| {
            let live = planned.group.as_ref()?;
            let record = live.asg_tags.get(ROLLING_TAG);
            let spare = record.map_or(0, |record| goal.group.update.batch.spare(record, live.desired));
            // Only while there is something left to take over: a lone generation may have shrunk since.
            let owed = planned.revision.template.pointer(TAKES_OVER).filter(|_| stacks.len() > 1);
            let owed = owed.and_then(|nodes| u32::try_from(nodes.as_u64()?).ok());
            Some((live.desired - spare).max(owed.unwrap_or(0)))
        });
        sizes.max()
    }

    fn refuse_going_back(&mut self, goal: &Goal, name: &str) {
        let live = self.stacks[name].group.as_ref().and_then(|group| group.version);
        if let Some(live) = live.filter(|live| *live > goal.version && goal.group.eks_bootstraps()) {
            let message =
                format!("group `{}` runs {live}, and EKS cannot take it back to {}", goal.key, goal.version);
            self.findings.push(Finding::new(DOWNGRADE, KeyPath::group(goal.key).keys("version"), message));
        }
    }

    fn warn_of_own_image(&mut self, goal: &Goal) {
        let keeps_image = self.changes.get(goal.part()).is_none_or(|change| change.effect == Effect::InPlace);
        let version = goal.round.version;
        if goal.group.has_own_image() && keeps_image && self.live.is_some_and(|live| live.version < version) {
            let message = format!("group `{}` keeps its image while the cluster goes to {version}", goal.key);
            self.findings.push(Finding::new(OWN_IMAGE_STAYS, KeyPath::group(goal.key).keys("ami"), message));
        }
    }
}
