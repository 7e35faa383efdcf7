//! Changes a group that stays: its size, its stack, and the nodes that the change outdates.

use super::goal::{Goal, Kept, outdates_nodes};
use super::planner::{After, Planner, Postponed};
use crate::cfn::names::{PAUSED_TAG, ROLLING_TAG};
use crate::cfn::{Binding, Input, OnChange, Revision};
use crate::model::{Drainer, GroupKind, Size, Strategy};
use crate::steps::{Action, Effect};

impl<'a> Planner<'a> {
    pub fn update_group(
        &mut self,
        goal: &Goal<'a>,
        stack: &str,
        revision: Revision,
        mut after: After,
    ) -> After {
        let planned = &self.stacks[stack];
        let is_mended = planned.is_mended;
        let (Some(live), Some(reference)) = (planned.group.clone(), self.group_ref(stack)) else {
            return after;
        };
        let kept = Kept { goal, stack, reference, live, old: planned.revision.clone() };
        let Kept { reference, live, old, .. } = &kept;
        let (part, group) = (&goal.unit.stack.part, goal.group);
        let edit =
            (!old.is(&revision)).then(|| self.describe(goal.unit, old, &revision, goal.round).consequences);

        // A roll that was cut off has raised the size, and recorded the real one.
        let cut_off: Option<u32> = live.asg_tags.get(ROLLING_TAG).and_then(|size| size.parse().ok());
        let desired = group.size.settle(cut_off.unwrap_or(live.desired));
        if live.asg_tags.contains_key(PAUSED_TAG) && cut_off.is_none() {
            self.change(part, Effect::InPlace)
                .note("it was being retired, and goes back into service".to_owned());
            after = self.step(
                part,
                format!("put {part} back into service"),
                &self.with_access(&after),
                Action::Thaw { group: reference.clone() },
            );
        }
        let missized = (live.min, live.max, live.desired) != (group.size.min, group.size.max, desired);
        let resizes = missized && (cut_off.is_none() || edit.is_some());
        // New self-managed nodes should start from the new launch template.
        let resizes_first = desired < live.desired || group.kind == GroupKind::Managed;
        if resizes && resizes_first {
            after = self.resize(&kept, desired, cut_off.is_some(), &after);
        }
        if !is_mended {
            after = self.mend_asg_tags(&kept, &revision, &after);
        }
        let rolls = edit.as_deref().is_some_and(outdates_nodes);
        after = match (&edit, group.kind) {
            (None, _) => after,
            (Some(consequences), GroupKind::Managed) => {
                self.update_managed(&kept, revision, consequences, after)
            }
            (Some(_), GroupKind::SelfManaged) => self.update_self_managed(&kept, revision, &after),
        };
        if resizes && !resizes_first {
            after = self.resize(&kept, desired, cut_off.is_some(), &after);
        }
        if !is_mended {
            after = self.mend_drift(part, Some(old), Some((reference, live)), after);
        }

        let left_over = live.instances.iter().filter(|instance| instance.outdated).count() as u32;
        let outdated = if rolls { desired } else { left_over.min(desired) };
        let by_cloudformation = rolls && group.update.strategy == Strategy::CloudFormation;
        let self_managed = group.kind == GroupKind::SelfManaged;
        if self_managed && !by_cloudformation && (rolls || left_over > 0 || cut_off.is_some()) {
            let action = Action::Roll { group: reference.clone(), size: group.size, update: group.update };
            after = self.step(part, format!("roll the nodes of {part}"), &self.with_access(&after), action);
        } else if self_managed && desired > live.desired {
            let action =
                Action::AwaitReady { group: reference.clone(), update: group.update, required: false };
            after = self.step(part, format!("wait for the nodes of {part}"), &after, action);
        }
        if rolls || self_managed && left_over > 0 {
            let undrained = by_cloudformation && self.cluster.drainer == Drainer::None;
            let change = self.change(part, Effect::Roll);
            change.nodes = change.nodes.max(outdated);
            if undrained {
                change.note("CloudFormation ends the nodes undrained, since there is no drainer".to_owned());
            } else {
                change.drains = change.drains.max(outdated);
            }
        }
        if self.changes.contains_key(part) {
            self.settle(goal, stack, reference, desired);
        }
        after
    }

    fn resize(&mut self, kept: &Kept, desired: u32, exactly: bool, after: &After) -> After {
        let (part, group, live) = (&kept.goal.unit.stack.part, kept.goal.group, &kept.live);
        let change = self.change(part, Effect::InPlace);
        if !change.settings.iter().any(|setting| setting.key.starts_with("size")) && !exactly {
            change
                .drift
                .push(format!("its size is min {}, desired {}, max {}", live.min, live.desired, live.max));
        }
        if desired != live.desired {
            change.note(format!("goes from {} to {desired} nodes", live.desired));
            change.drains = change.drains.max(live.desired.saturating_sub(desired));
        }
        let size = if exactly { Size { desired, enforced: true, ..group.size } } else { group.size };
        let action = Action::Resize { group: kept.reference.clone(), size, update: group.update };
        let after = if desired < live.desired { self.with_access(after) } else { after.clone() };
        self.step(part, format!("resize {part}"), &after, action)
    }

    /// CloudFormation refuses a managed group's new version or launch template beside any other change.
    fn update_managed(
        &mut self,
        kept: &Kept,
        revision: Revision,
        consequences: &[OnChange],
        mut after: After,
    ) -> After {
        let mut rolls =
            vec![("upgrade the nodes of", OnChange::UpgradeNodes), ("roll the nodes of", OnChange::Roll)];
        rolls.retain(|(_, rule)| consequences.contains(rule));
        if rolls.len() > 1 {
            let note = "rolls twice, since EKS takes a new version and new settings one after the other";
            self.change(&kept.goal.unit.stack.part, Effect::Roll).note(note.to_owned());
        }
        let mut title = "update";
        for position in 0..=rolls.len() {
            let later = kept
                .goal
                .unit
                .stack
                .rules
                .pointers(|rule| rolls[position..].iter().any(|(_, later)| *later == rule));
            let first = self.steps.len();
            after = if later.is_empty() {
                self.update(kept.stack, revision.clone(), title, &after)
            } else {
                self.pass_through(kept.stack, revision.keeping(&kept.old, &later), title, &after)
            };
            self.size_at_run_time(kept, first, position == 0);
            title = rolls.get(position).map_or(title, |(next, _)| next);
        }
        after
    }

    fn update_self_managed(&mut self, kept: &Kept<'_, 'a>, revision: Revision, after: &After) -> After {
        let first = self.steps.len();
        let after = self.update_adding_first(
            kept.stack,
            Postponed { unit: kept.goal.unit, revision, held_back: Vec::new() },
            "update",
            after,
        );
        self.size_at_run_time(kept, first, true);
        after
    }

    /// An update must never send the size that the group had when its stack was last written.
    fn size_at_run_time(&mut self, kept: &Kept, first: usize, may_change: bool) {
        let stack = &kept.goal.unit.stack;
        let live = Binding::LiveSize { group: kept.reference.clone(), size: kept.goal.group.size };
        let value = if may_change { live } else { Binding::Previous };
        let values = stack.parameter_for(&Input::DesiredSize).map(|name| (name.to_owned(), value));
        if let Some(last) = self.postponed.get_mut(kept.stack) {
            last.revision.parameters.extend(values.clone());
        }
        if let Some(deployment) = self.deployment_since(first) {
            deployment.parameters.extend(values);
        }
    }
}
