//! The tags of a group's Auto Scaling group, which CloudFormation cannot see, or for a managed group even hold.

use std::collections::BTreeSet;

use super::goal::{Goal, Kept};
use super::planner::{After, Planner};
use crate::cfn::{ASG_TAGS, GroupRef};
use crate::model::{GroupKind, Pairs};
use crate::steps::{Action, Effect};

impl Planner<'_> {
    /// Comes before the stack's update, while the stack still records which tags were ours.
    pub fn mend_asg_tags(&mut self, kept: &Kept, after: &After) -> After {
        let group = kept.goal.group;
        let (recorded, live) = (kept.old.record(ASG_TAGS), &kept.live.asg_tags);
        let wanted = kept.new.record(ASG_TAGS);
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
            self.change(&kept.goal.unit.stack.part, Effect::InPlace).drift.push(drift);
        }
        self.tag_asg(&kept.goal, &kept.reference, set, remove, after)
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
        let part = &goal.unit.stack.part;
        let action = Action::TagAutoScalingGroup { group: group.clone(), set, remove };
        self.step(part, format!("tag the Auto Scaling group of {part}"), after, action)
    }
}
