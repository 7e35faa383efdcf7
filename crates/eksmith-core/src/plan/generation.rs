//! Makes a group's next generation: whole, or small so that it can grow while the old one shrinks.

use std::collections::BTreeSet;

use super::goal::{Goal, Kept};
use super::planner::{After, Planner};
use crate::cfn::{ASG_TAGS, Binding, GroupRef, Input, OnChange, Revision, TAKES_OVER, names};
use crate::facts::LiveGroup;
use crate::finding::change::HELD_GROUP_CANNOT_BE_MADE;
use crate::finding::{Finding, KeyPath};
use crate::model::{GroupKind, Pairs};
use crate::steps::{Action, Effect};

/// A generation that is about to be made.
struct Next {
    stack: String,
    reference: GroupRef,
    revision: Revision,
}

impl<'a> Planner<'a> {
    /// Gives the new stack's name, and the steps after which it is in place. `stacks` are the group's present ones.
    pub fn create_whole_generation(
        &mut self,
        goal: &Goal,
        stacks: &[String],
        nodes: u32,
        after: &After,
    ) -> (String, After) {
        let (part, group) = (goal.part(), goal.group);
        let next = self.next_generation(goal, stacks, nodes);
        let live = Vec::from_iter(
            stacks
                .iter()
                .filter_map(|name| Some((self.group_ref(name)?, self.stacks[name].group.as_ref()?.desired))),
        );
        let change = self.change(part, if live.is_empty() { Effect::Create } else { Effect::Replace });
        change.nodes = nodes;
        if live.is_empty() && !stacks.is_empty() {
            change.drift.push("the group was deleted by hand".to_owned());
        }
        // An autoscaler may move the size between the plan and the step.
        let size = (live.iter().find(|(_, desired)| group.size.settle(*desired) == nodes))
            .map(|(old, _)| Binding::LiveSize { group: old.clone(), size: group.size });
        let mut ready = self.create_generation(goal, &next, &next.revision, size, after);
        self.settle(goal, &next.stack, &next.reference, nodes);
        // CloudFormation waits for a managed group's nodes, and only for the instances of this kind.
        if group.kind == GroupKind::SelfManaged && nodes > 0 && live.is_empty() {
            let action = Action::AwaitReady { group: next.reference, update: group.update, required: false };
            ready =
                self.step(part, format!("wait for the nodes of {part}"), &self.with_access(&ready), action);
        }
        (next.stack, ready)
    }

    /// Rolls a managed group, and gives the steps after which `stacks` are gone.
    pub fn roll_as_new_generation(
        &mut self,
        goal: &Goal<'a>,
        stacks: &[String],
        nodes: u32,
        after: &After,
    ) -> After {
        let first = nodes.min(1);
        let next = self.next_generation(goal, stacks, first);
        let minimum = goal.unit.stack.rules.pointers(|rule| rule == OnChange::MinSize);
        let minimum = minimum.into_iter().map(|pointer| (pointer, goal.group.size.min.min(first).into()));
        let small = next.revision.with(minimum.chain([(TAKES_OVER.to_owned(), nodes.into())]));
        let made = self.create_generation(goal, &next, &small, None, after);
        self.settle(goal, &next.stack, &next.reference, first);
        let Some(live) = self.stacks[&next.stack].group.clone() else { return made };
        let Next { stack, reference, revision: new } = next;
        let (size, consequences) = (goal.group.size, Vec::new());
        let kept = Kept { goal: *goal, stack, reference, live, old: small, new, consequences, nodes, size };
        self.hand_over(&kept, stacks, &made)
    }

    /// Moves the nodes of `stacks` to the generation that is kept, and then deletes them.
    pub fn hand_over(&mut self, kept: &Kept<'a>, stacks: &[String], after: &After) -> After {
        let (part, group) = (kept.goal.part(), kept.goal.group);
        let from = stacks.iter().filter_map(|name| self.group_ref(name)).collect();
        let drains: u32 =
            stacks.iter().filter_map(|name| self.stacks[name].group.as_ref()).map(|live| live.desired).sum();
        let change = self.change(part, Effect::Roll);
        (change.nodes, change.drains) = (kept.nodes, change.drains.max(drains));
        let (to, size, nodes) = (kept.reference.clone(), group.size, kept.nodes);
        let action = Action::HandOver { from, to, size, nodes, update: group.update };
        let moved = self.step(part, format!("roll the nodes of {part}"), &self.with_access(after), action);
        let mut done = After::new();
        for stack in stacks {
            done.extend(self.delete_drained(stack, &moved));
        }
        done.extend(self.finish_group(kept, moved));
        done
    }

    fn next_generation(&mut self, goal: &Goal, stacks: &[String], nodes: u32) -> Next {
        let Goal { unit, key, group, version, round } = *goal;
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
        // The oldest is the one that has served all along; newer ones are attempts that did not finish.
        let predecessor = stacks.iter().rfind(|name| self.stacks[*name].group.is_some());
        let old = predecessor.or(stacks.first()).map(|name| self.stacks[name].revision.clone());
        let mut revision = self.bind(unit, version, old.as_ref());
        let set = |revision: &mut Revision, input, value: String| {
            revision
                .parameters
                .extend(unit.stack.parameter_for(&input).map(|name| (name.to_owned(), Binding::Text(value))));
        };
        set(&mut revision, Input::Generation, number.to_string());
        // Before the two values that differ from run to run without being a change.
        if let Some(old) = &old {
            self.describe(unit, old, &revision, round);
        }
        set(&mut revision, Input::Creating, "true".to_owned());
        set(&mut revision, Input::DesiredSize, nodes.to_string());
        let name = format!("{}-{number}", names::group_stem(&self.cluster.target, key, group));
        let reference = GroupRef { key: key.to_owned(), kind: group.kind, name };
        Next { stack: names::stack(&self.cluster.target, goal.part(), number), reference, revision }
    }

    fn create_generation(
        &mut self,
        goal: &Goal,
        next: &Next,
        revision: &Revision,
        size: Option<Binding>,
        after: &After,
    ) -> After {
        let first = self.steps.len();
        let made = self.create(&next.stack, goal.part(), revision.clone(), after);
        if let Some(deployment) = self.deployment_since(first) {
            deployment.group = Some(next.reference.clone());
            deployment
                .parameters
                .extend(goal.unit.stack.parameter_for(&Input::DesiredSize).map(String::from).zip(size));
        }
        if goal.group.kind == GroupKind::Managed {
            self.tag_asg(goal, &next.reference, revision.record(ASG_TAGS), BTreeSet::new(), &made);
        }
        made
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
