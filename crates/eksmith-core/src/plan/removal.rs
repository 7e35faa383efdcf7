//! Taking things away: groups only once they are drained, and other stacks once nothing uses them.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{After, Planner};
use crate::cfn::{Kind, Part, SETTINGS, UPDATE};
use crate::facts::StackState;
use crate::model::{GroupKind, Pairs, Update};
use crate::parts::removal::{REMOVALS, Removal};
use crate::parts::{KubeObject, lifecycle};
use crate::steps::{Action, Effect, SettingChange};

/// A group's stack that has to go.
pub(super) struct Leaving {
    pub stack: String,
    pub update: Update,
}

/// The steps after which the stacks of each kind are gone.
pub(super) type Gone = BTreeMap<Kind, After>;

impl Planner<'_> {
    /// A group that the spec no longer has leaves by the rules that it was last applied with.
    pub fn removed_group(&mut self, stack: String) -> Leaving {
        let planned = &self.stacks[&stack];
        let recorded = planned
            .revision
            .template
            .pointer(UPDATE)
            .and_then(|update| serde_json::from_value(update.clone()).ok());
        let (part, nodes) = (planned.part.clone(), planned.group.as_ref().map_or(0, |group| group.desired));
        self.change(&part, Effect::Remove).nodes += nodes;
        Leaving { stack, update: recorded.unwrap_or_default() }
    }

    /// Waits for the nodes that take over, stops every leaving group from growing, and only then drains them,
    /// so that no pod lands on a node that is about to go.
    pub fn retire(&mut self, leaving: Vec<Leaving>, staying: &[(String, Update)]) {
        let (serving, without_nodes): (Vec<_>, Vec<_>) = leaving.into_iter().partition(|each| {
            let planned = &self.stacks[&each.stack];
            planned.group.is_some() && planned.state != StackState::Unusable
        });
        for each in without_nodes {
            self.delete(&each.stack, &After::new());
        }
        let taken_over = self.await_successors(&serving, staying);
        let serving: Vec<_> =
            serving.into_iter().filter_map(|each| Some((self.group_ref(&each.stack)?, each))).collect();
        let mut frozen = After::new();
        for (group, each) in &serving {
            let (part, action) = (
                self.stacks[&each.stack].part.clone(),
                Action::Freeze { group: group.clone(), cordon: true },
            );
            frozen.extend(self.step(&part, format!("cordon {}", group.name), &taken_over, action));
        }
        for (group, Leaving { stack, update }) in serving {
            let planned = self.stacks[&stack].clone();
            let change = self.change(&planned.part, Effect::InPlace);
            change.drains += planned.group.as_ref().map_or(0, |live| live.desired);
            if change.effect == Effect::InPlace {
                change.note(format!("removes {}, which an earlier run left", group.name));
            }
            let action = Action::Drain { group: group.clone(), update };
            let drained = self.step(&planned.part, format!("drain {}", group.name), &frozen, action);
            let mut gone = self.delete_group(&stack, &drained);
            if group.kind == GroupKind::Managed {
                gone = self.map_again(&planned, &gone);
            }
            self.ready.entry(planned.part).or_default().extend(gone);
        }
    }

    /// The successor of a replaced group is its next generation. That of a removed one may be any newer group,
    /// since a rename looks the same, and an earlier run may have left that group unready.
    fn await_successors(&mut self, leaving: &[Leaving], staying: &[(String, Update)]) -> After {
        let leaving: Vec<(Part, i64)> = leaving
            .iter()
            .map(|each| &self.stacks[&each.stack])
            .map(|planned| (planned.part.clone(), planned.created_at))
            .collect();
        let removed = leaving.iter().filter(|(part, _)| !self.cluster.node_groups.contains_key(&part.key));
        let oldest_removed = removed.min_by_key(|(_, created_at)| *created_at);
        let mut ready = self.with_access(&self.nodes_ready());
        for (stack, update) in staying {
            let (part, created_at) = (self.stacks[stack].part.clone(), self.stacks[stack].created_at);
            let renamed = oldest_removed.filter(|(_, removed_at)| created_at > *removed_at);
            let predecessor = leaving.iter().find(|(old, _)| *old == part).or(renamed);
            if let (Some((predecessor, _)), Some(group)) = (predecessor, self.group_ref(stack)) {
                let after = self.with_access(&self.ready[&part]);
                let action = Action::AwaitReady { group, update: *update, required: true };
                ready.extend(self.step(predecessor, format!("wait for the nodes of {part}"), &after, action));
            }
        }
        ready
    }

    /// Deletes a group whose nodes need no more draining.
    pub fn delete_group(&mut self, stack: &str, after: &After) -> After {
        let Some(group) = self.group_ref(stack).filter(|group| group.kind == GroupKind::SelfManaged) else {
            return self.delete(stack, after);
        };
        let (part, title) =
            (self.stacks[stack].part.clone(), format!("remove the termination hook of {}", group.name));
        let released = self.step(&part, title, after, Action::ReleaseHook { group });
        self.delete(stack, &released)
    }

    /// Removes the stacks that the spec no longer asks for, and all our objects but these.
    pub fn remove_unwanted(&mut self, objects: &[KubeObject]) {
        let wanted: BTreeSet<&Part> = self.units.iter().map(|unit| &unit.stack.part).collect();
        let goes = |part: &&Part| {
            let lifecycle = lifecycle(part);
            !wanted.contains(part) && !lifecycle.holds_nodes && !lifecycle.stays_until_destroy
        };
        let leaving: BTreeSet<Part> =
            self.stacks.values().map(|planned| &planned.part).filter(goes).cloned().collect();
        let mut after = self.remove_objects(objects, &leaving, &self.everything());
        let mut gone = Gone::new();
        // The caller may be among those who lose access, so that goes last.
        for admits_caller in [false, true] {
            let chosen =
                |part: &Part| leaving.contains(part) && lifecycle(part).admits_caller == admits_caller;
            for removal in &REMOVALS {
                self.delete_kind(removal, &chosen, &after, &mut gone);
            }
            after = self.everything();
        }
    }

    pub fn delete_kind(
        &mut self,
        Removal { kind, users, .. }: &Removal,
        chosen: &dyn Fn(&Part) -> bool,
        after: &After,
        gone: &mut Gone,
    ) {
        let stacks =
            self.stacks.iter().filter(|(_, planned)| planned.part.kind == *kind && chosen(&planned.part));
        for name in stacks.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            let planned = self.stacks[&name].clone();
            let unused = users.iter().filter_map(|user| gone.get(user)).flatten();
            let mut after = self.unmap_roles(&name, unused.chain(after).copied().collect());
            let (lifecycle, change) = (lifecycle(&planned.part), self.change(&planned.part, Effect::Remove));
            lifecycle.when_it_ends.into_iter().for_each(|note| change.note(note.to_owned()));
            if lifecycle.admits_caller {
                change.settings = SettingChange::between(&planned.revision.record(SETTINGS), &Pairs::new());
            }
            if let Some(preparation) = (lifecycle.before_delete)(&planned.outputs) {
                after = self.prepare(&planned.part, preparation, &after);
            }
            let deleted = self.delete(&name, &after);
            gone.entry(*kind).or_default().extend(deleted);
        }
    }
}
