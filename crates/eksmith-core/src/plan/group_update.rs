//! Changes a generation that stays: its size, its stack, and the nodes that the change outdates.

use std::cmp::Ordering;

use super::goal::{Departure, Goal, Kept, Staying, outdates_nodes};
use super::planner::{After, Planner, Postponed};
use crate::cfn::names::{PAUSED_TAG, ROLLING_TAG};
use crate::cfn::{Binding, Input, OnChange, Revision, TAKES_OVER};
use crate::model::{Drainer, GroupKind, Size, Strategy};
use crate::steps::{Action, Effect};

impl<'a> Planner<'a> {
    /// Plans all that takes no node away. Beside it are the group's other stacks, and how many nodes all have.
    pub fn keep_group(
        &mut self,
        goal: Goal<'a>,
        stack: String,
        new: Revision,
        (others, serving): (Vec<String>, Option<u32>),
        mut after: After,
    ) -> Staying<'a> {
        let (part, group, planned) = (goal.part(), goal.group, self.stacks[&stack].clone());
        let (Some(live), Some(reference), Some(serving)) = (planned.group, self.group_ref(&stack), serving)
        else {
            // An earlier run is still making it.
            self.ready.insert(part.clone(), after);
            return Staying { goal, stack: Some(stack), others, arrives: false, departure: None };
        };
        let (old, nodes) = (planned.revision, group.size.settle(serving));
        let consequences = if old.is(&new) {
            Vec::new()
        } else {
            self.describe(goal.unit, &old, &new, goal.round).consequences
        };
        let exact = Size { desired: nodes, enforced: true, ..group.size };
        let size = if nodes > group.size.settle(live.desired) { exact } else { group.size };
        let kept = Kept { goal, stack: stack.clone(), reference, live, old, new, consequences, nodes, size };
        let Kept { reference, live, old, .. } = &kept;

        if live.asg_tags.contains_key(PAUSED_TAG) && !live.asg_tags.contains_key(ROLLING_TAG) {
            self.change(part, Effect::InPlace)
                .note("its nodes were on their way out, and go back into service".to_owned());
            let (title, action) =
                (format!("put {part} back into service"), Action::Thaw { group: reference.clone() });
            after = self.step(part, title, &self.with_access(&after), action);
        }
        if !planned.is_mended {
            after = self.mend_asg_tags(&kept, &after);
        }
        let departure = self.departure_of(&kept, &others);
        let (grows, shrinks) = (nodes > live.desired, nodes < live.desired);
        after = match departure {
            Some(Way::ByAws) if grows => self.resize(&kept, &after),
            Some(Way::ByAws) => after,
            Some(way) if shrinks || way == Way::HandOver => self.update_but_for_size(&kept, &after),
            _ => self.resize_and_update(&kept, after),
        };
        // Where the update is still to come, so is the look at what it leaves.
        if !planned.is_mended && departure != Some(Way::ByAws) {
            after = self.mend_drift(part, Some(old), Some((reference, live)), after);
        }
        if grows && departure.is_none() && group.kind == GroupKind::SelfManaged {
            let action =
                Action::AwaitReady { group: reference.clone(), update: group.update, required: false };
            after = self.step(part, format!("wait for the nodes of {part}"), &after, action);
        }
        self.count_departing(&kept, departure);
        if departure.is_none() && self.changes.contains_key(part) {
            self.settle(&goal, &stack, reference, nodes);
        }
        self.ready.insert(part.clone(), after);
        let arrives = departure.is_none() && (grows || !others.is_empty());
        let departure = departure.map(|way| match way {
            Way::Shrink => Departure::Shrink(kept),
            Way::Roll => Departure::Roll(kept),
            Way::ByAws => Departure::RollByAws(kept),
            Way::HandOver => Departure::FinishHandOver(kept),
        });
        Staying { goal, stack: Some(stack), others, arrives, departure }
    }

    fn departure_of(&self, kept: &Kept, others: &[String]) -> Option<Way> {
        let (group, live) = (kept.goal.group, &kept.live);
        let is_self_managed = group.kind == GroupKind::SelfManaged;
        let is_outdated = outdates_nodes(&kept.consequences);
        let was_cut_off =
            live.asg_tags.contains_key(ROLLING_TAG) || live.instances.iter().any(|it| it.outdated);
        let is_taking_over = kept.old.template.pointer(TAKES_OVER).is_some()
            && others.iter().any(|name| self.stacks[name].group.is_some());
        if is_outdated && (!is_self_managed || group.update.strategy == Strategy::CloudFormation) {
            Some(Way::ByAws)
        } else if is_self_managed && (is_outdated || was_cut_off) {
            Some(Way::Roll)
        } else if is_taking_over && kept.nodes >= live.desired {
            Some(Way::HandOver)
        } else {
            (kept.nodes < live.desired).then_some(Way::Shrink)
        }
    }

    /// Puts into the summary how many nodes are replaced and drained.
    fn count_departing(&mut self, kept: &Kept, way: Option<Way>) {
        let (goal, live) = (&kept.goal, &kept.live);
        let left_over = live.instances.iter().filter(|instance| instance.outdated).count() as u32;
        let outdated = if outdates_nodes(&kept.consequences) { live.desired } else { left_over };
        if !matches!(way, Some(Way::Roll | Way::ByAws))
            || outdated == 0 && !outdates_nodes(&kept.consequences)
        {
            return;
        }
        let note = match (way, goal.group.kind) {
            (Some(Way::ByAws), GroupKind::SelfManaged) if self.cluster.drainer == Drainer::None => {
                let change = self.change(goal.part(), Effect::Roll);
                change.nodes = change.nodes.max(kept.nodes);
                return change
                    .note("CloudFormation ends the nodes undrained, since there is no drainer".to_owned());
            }
            (Some(Way::ByAws), GroupKind::Managed) if outdated > 0 => {
                let why =
                    self.why_left_to_eks(goal).filter(|_| goal.group.update.strategy == Strategy::Rolling);
                let since = why.map(|why| format!(", since {why}")).unwrap_or_default();
                Some(format!(
                    "EKS rolls it{since}. EKS does not wait for pods, and ignores `pause`, `drainTimeout` and --force"
                ))
            }
            _ => None,
        };
        let change = self.change(goal.part(), Effect::Roll);
        change.nodes =
            change.nodes.max(if outdated >= live.desired { kept.nodes } else { outdated.min(kept.nodes) });
        change.drains = change.drains.max(outdated);
        note.into_iter().for_each(|note| change.note(note));
    }

    pub fn shrink(&mut self, kept: &Kept<'a>, after: &After) -> After {
        let resized = self.resize(kept, &self.with_access(after));
        self.finish_group(kept, resized)
    }

    pub fn roll(&mut self, kept: &Kept<'a>, after: &After) -> After {
        let (part, group) = (kept.goal.part(), kept.goal.group);
        let action = Action::Roll { group: kept.reference.clone(), size: group.size, update: group.update };
        let mut after =
            self.step(part, format!("roll the nodes of {part}"), &self.with_access(after), action);
        if kept.nodes < kept.live.desired {
            after = self.resize(kept, &after);
        }
        self.finish_group(kept, after)
    }

    /// CloudFormation refuses a managed group's new version or launch template beside any other change.
    pub fn roll_by_aws(&mut self, kept: &Kept<'a>, after: &After) -> After {
        let Kept { goal, stack, old, new, .. } = kept;
        let mut after = match kept.nodes.cmp(&kept.live.desired) {
            Ordering::Less => self.resize(kept, &self.with_access(after)),
            Ordering::Equal => self.resize(kept, after),
            Ordering::Greater => after.clone(),
        };
        let mut rolls =
            vec![("upgrade the nodes of", OnChange::UpgradeNodes), ("roll the nodes of", OnChange::Roll)];
        rolls.retain(|(_, rule)| goal.group.kind == GroupKind::Managed && kept.consequences.contains(rule));
        if rolls.len() > 1 {
            let note = "rolls twice, since EKS takes a new version and new settings one after the other";
            self.change(goal.part(), Effect::Roll).note(note.to_owned());
        }
        let mut title = "update";
        for (position, (next_title, _)) in rolls.iter().enumerate() {
            let later = goal
                .unit
                .stack
                .rules
                .pointers(|rule| rolls[position..].iter().any(|(_, later)| *later == rule));
            let first = self.steps.len();
            after = self.pass_through(stack, new.keeping(old, &later), title, &after);
            self.size_at_run_time(kept, first, position == 0);
            title = next_title;
        }
        if rolls.is_empty() {
            after = self.update_stack(kept, &after);
        } else {
            let first = self.steps.len();
            after = self.update(stack, new.clone(), title, &after);
            self.size_at_run_time(kept, first, false);
        }
        if !self.stacks[stack].is_mended {
            after = self.mend_drift(goal.part(), Some(old), Some((&kept.reference, &kept.live)), after);
        }
        self.settle(goal, stack, &kept.reference, kept.nodes);
        after
    }

    /// Gives the stack what had to wait until the group had its new size.
    pub fn finish_group(&mut self, kept: &Kept<'a>, after: After) -> After {
        let after = self.update_stack(kept, &after);
        self.settle(&kept.goal, &kept.stack, &kept.reference, kept.nodes);
        after
    }

    /// For a group that loses no node.
    fn resize_and_update(&mut self, kept: &Kept<'a>, after: After) -> After {
        match kept.goal.group.kind {
            // EKS refuses bounds that the live size is outside of (aws/containers-roadmap#1637).
            GroupKind::Managed => {
                let resized = self.resize(kept, &after);
                self.update_stack(kept, &resized)
            }
            // New nodes should start from the new launch template.
            GroupKind::SelfManaged => {
                let updated = self.update_stack(kept, &after);
                self.resize(kept, &updated)
            }
        }
    }

    /// Adds a step unless the group has its bounds and size already.
    fn resize(&mut self, kept: &Kept, after: &After) -> After {
        let Kept { goal, live, nodes, size, .. } = kept;
        if (live.min, live.max, live.desired) == (size.min, size.max, *nodes) {
            return after.clone();
        }
        let change = self.change(goal.part(), Effect::InPlace);
        let was_cut_off = [PAUSED_TAG, ROLLING_TAG].iter().any(|tag| live.asg_tags.contains_key(*tag));
        if !change.settings.iter().any(|setting| setting.key.starts_with("size")) && !was_cut_off {
            change
                .drift
                .push(format!("its size is min {}, desired {}, max {}", live.min, live.desired, live.max));
        }
        if *nodes != live.desired {
            change.note(format!("goes from {} to {nodes} nodes", live.desired));
            change.drains = change.drains.max(live.desired.saturating_sub(*nodes));
        }
        let action = Action::Resize { group: kept.reference.clone(), size: *size, update: goal.group.update };
        self.step(goal.part(), format!("resize {}", goal.part()), after, action)
    }

    /// Takes the stack to its new revision, if it is not there yet.
    fn update_stack(&mut self, kept: &Kept<'a>, after: &After) -> After {
        let (first, revision) = (self.steps.len(), kept.new.clone());
        let after = match kept.goal.group.kind {
            GroupKind::Managed => self.update(&kept.stack, revision, "update", after),
            GroupKind::SelfManaged if self.stacks[&kept.stack].revision.is(&revision) => {
                return after.clone();
            }
            GroupKind::SelfManaged => {
                let last = Postponed { unit: kept.goal.unit, revision, held_back: Vec::new() };
                self.update_adding_first(&kept.stack, last, "update", after)
            }
        };
        self.size_at_run_time(kept, first, true);
        after
    }

    /// Updates the stack but for its bounds, to which AWS would otherwise bring the group in its own way.
    fn update_but_for_size(&mut self, kept: &Kept, after: &After) -> After {
        if kept.old.is(&kept.new) {
            return after.clone();
        }
        let mut bounds =
            kept.goal.unit.stack.rules.pointers(|rule| matches!(rule, OnChange::MinSize | OnChange::MaxSize));
        bounds.push(TAKES_OVER.to_owned());
        let first = self.steps.len();
        let after = self.pass_through(&kept.stack, kept.new.keeping(&kept.old, &bounds), "update", after);
        self.size_at_run_time(kept, first, false);
        after
    }

    /// An update must never send the size that the group had when its stack was last written.
    fn size_at_run_time(&mut self, kept: &Kept, first: usize, may_change: bool) {
        let stack = &kept.goal.unit.stack;
        let live = Binding::LiveSize { group: kept.reference.clone(), size: kept.goal.group.size };
        let value = if may_change { live } else { Binding::Previous };
        let values = stack.parameter_for(&Input::DesiredSize).map(|name| (name.to_owned(), value));
        if let Some(last) = self.postponed.get_mut(&kept.stack) {
            last.revision.parameters.extend(values.clone());
        }
        if let Some(deployment) = self.deployment_since(first) {
            deployment.parameters.extend(values);
        }
    }
}

/// A [`Departure`] before it has its group.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Shrink,
    Roll,
    ByAws,
    HandOver,
}
