//! Changes a group that stays: its size, its stack, and the nodes that the change outdates.

use serde_json::Value;

use super::bind::parameter_for;
use super::diff::Diff;
use super::groups::Goal;
use super::planner::{After, Planner};
use super::shape::Shape;
use super::{Action, Binding, Effect, GroupRef};
use crate::facts::LiveGroup;
use crate::model::{Drainer, GroupKind, Size, Strategy};
use crate::names::{PAUSED_TAG, ROLLING_TAG};
use crate::stack::{Input, Kind};

/// What a node takes from its group at launch, and so gets only by being replaced.
pub(super) const ROLLS: &[&str] = &[
    "/Resources/LaunchTemplate",
    "/Resources/KeyPair",
    "/Resources/Group/Properties/LaunchTemplate",
    "/Resources/Group/Properties/MixedInstancesPolicy/LaunchTemplate/LaunchTemplateSpecification",
];
/// The same, of a managed group on an EKS image.
pub(super) const VERSION: &[&str] = &[
    "/Resources/Group/Properties/Version",
    "/Resources/Group/Properties/ReleaseVersion",
    "/Outputs/PinnedFor",
];

/// Whether a self-managed group stops listing an instance type, whose nodes are then outdated.
pub(super) fn drops_a_type(diff: &Diff) -> bool {
    let types = |resources: &Value| {
        let overrides =
            &resources["Group"]["Properties"]["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"];
        overrides.as_array().cloned().unwrap_or_default()
    };
    let kept = types(&diff.new);
    types(&diff.old).iter().any(|old| !kept.contains(old))
}

/// A group that stays, as the planner found it.
pub(super) struct Kept<'k> {
    pub goal: &'k Goal<'k>,
    pub stack: &'k str,
    pub reference: GroupRef,
    pub live: LiveGroup,
    pub old: Shape,
}

impl Planner<'_> {
    pub fn update_group(&mut self, goal: &Goal, stack: &str, shape: Shape, mut after: After) -> After {
        let held = &self.held[stack];
        let (Some(live), Some(reference)) = (held.group.clone(), self.group_ref(stack)) else { return after };
        let kept = Kept { goal, stack, reference, live, old: held.shape.clone() };
        let Kept { reference, live, old, .. } = &kept;
        let (part, group) = (&goal.wanted.stack.part, goal.group);
        let diff = (!old.is(&shape)).then(|| self.describe(part, old, &shape));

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
        let resizes = missized && (cut_off.is_none() || diff.is_some());
        // New self-managed nodes should start from the new launch template.
        let resizes_first = desired < live.desired || group.kind == GroupKind::Managed;
        if resizes && resizes_first {
            after = self.resize(&kept, desired, cut_off.is_some(), &after);
        }
        after = self.mend_asg_tags(&kept, &after);

        let outdates = |diff: &Diff| diff.touches(ROLLS) || diff.touches(VERSION) || drops_a_type(diff);
        let rolls = diff.as_ref().is_some_and(outdates);
        after = match (&diff, group.kind) {
            (None, _) => after,
            (Some(diff), GroupKind::Managed) => self.update_managed(&kept, shape, diff, after),
            (Some(_), GroupKind::SelfManaged) => self.update_self_managed(&kept, shape, &after),
        };
        if resizes && !resizes_first {
            after = self.resize(&kept, desired, cut_off.is_some(), &after);
        }
        after = self.mend_managed_group(&kept, &after);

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

    /// Steps that use the Kubernetes API also wait for the caller's access to it.
    pub fn with_access(&self, after: &After) -> After {
        after | &self.all_ready(&[Kind::Cluster, Kind::Access])
    }

    fn resize(&mut self, kept: &Kept, desired: u32, exactly: bool, after: &After) -> After {
        let (part, group, live) = (&kept.goal.wanted.stack.part, kept.goal.group, &kept.live);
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
    fn update_managed(&mut self, kept: &Kept, shape: Shape, diff: &Diff, mut after: After) -> After {
        let rolls: Vec<_> = [("upgrade the nodes of", VERSION), ("roll the nodes of", ROLLS)]
            .into_iter()
            .filter(|(_, pointers)| diff.touches(pointers))
            .collect();
        if rolls.len() > 1 {
            let note = "rolls twice, since EKS takes a new version and new settings one after the other";
            self.change(&kept.goal.wanted.stack.part, Effect::Roll).note(note.to_owned());
        }
        let mut title = "update";
        for position in 0..=rolls.len() {
            let later: Vec<&str> =
                rolls[position..].iter().flat_map(|(_, pointers)| *pointers).copied().collect();
            let first = self.steps.len();
            after = if later.is_empty() {
                self.update(kept.stack, shape.clone(), title, &after)
            } else {
                self.pass_through(kept.stack, shape.keeping(&kept.old, &later), title, &after)
            };
            self.size_at_run_time(kept, first, position == 0);
            title = rolls.get(position).map_or(title, |(next, _)| next);
        }
        after
    }

    fn update_self_managed(&mut self, kept: &Kept, shape: Shape, after: &After) -> After {
        let first = self.steps.len();
        let after = self.update_adding_first(kept.stack, shape, &[], after);
        self.size_at_run_time(kept, first, true);
        after
    }

    /// An update must never send the size that the group had when its stack was last written.
    fn size_at_run_time(&mut self, kept: &Kept, first: usize, may_change: bool) {
        let stack = &kept.goal.wanted.stack;
        let live = Binding::LiveSize { group: kept.reference.clone(), size: kept.goal.group.size };
        let value = if may_change { live } else { Binding::Previous };
        let values = parameter_for(stack, &Input::DesiredSize).map(|name| (name.to_owned(), value));
        if let Some(shape) = self.postponed.get_mut(kept.stack) {
            shape.parameters.extend(values.clone());
        }
        if let Some(deployment) = self.deployment_since(first) {
            deployment.parameters.extend(values);
        }
    }
}
