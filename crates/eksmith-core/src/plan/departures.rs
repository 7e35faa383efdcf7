//! The order in which nodes leave, over a whole edit.
//!
//! All that arrives is Ready first. Then come the rolls, each of which brings its own new nodes, and may bring the
//! room that other groups' pods need. Last are those that only take away: old generations, removed groups, shrinks.

use std::collections::BTreeSet;

use super::goal::{Departure, Staying};
use super::planner::{After, Planner};
use crate::catalog;
use crate::cfn::{Part, UPDATE};
use crate::model::{GroupKind, Update};
use crate::steps::{Action, Effect};

/// A group's stack that has to go.
pub(super) struct Leaving {
    pub stack: String,
    pub update: Update,
}

impl<'a> Planner<'a> {
    pub fn depart(&mut self, staying: Vec<Staying<'a>>, mut leaving: Vec<Leaving>) {
        for each in staying.iter().filter(|each| !each.hands_over()) {
            let update = each.goal.group.update;
            leaving.extend(each.others.iter().map(|stack| Leaving { stack: stack.clone(), update }));
        }
        let leaving = self.delete_those_without_a_group(leaving);
        let shrinking = staying.iter().filter_map(|each| match &each.departure {
            Some(Departure::Shrink(kept)) => Some(&kept.stack),
            _ => None,
        });
        // The stacks whose pods go to other groups.
        let giving_up = Vec::from_iter(
            leaving.iter().map(|each| &each.stack).chain(shrinking).map(|name| &self.stacks[name]),
        );
        let since = giving_up.iter().map(|planned| planned.changed_at).min();
        let rolling = staying.iter().filter(|each| each.departure.is_some()).map(|each| each.goal.part());
        let Some(first) = giving_up.iter().map(|planned| &planned.part).chain(rolling).next().cloned() else {
            return;
        };

        let arrived = self.await_arrivals(&staying, &first, since);
        let rolled = self.roll_all(&staying, &arrived);
        let frozen = self.retire(leaving, &rolled);
        for each in &staying {
            if let Some(Departure::Shrink(kept)) = &each.departure {
                let shrunk = self.shrink(kept, &frozen);
                self.ready.entry(each.goal.part().clone()).or_default().extend(shrunk);
            }
        }
    }

    /// The steps after which all that this edit adds is there, and its nodes are Ready.
    ///
    /// An earlier run may have left a part of the edit unready. So a group that lacks nodes is waited for too, if
    /// its stack was written after `since`, when the first of those that give up nodes was.
    fn await_arrivals(&mut self, staying: &[Staying], departing: &Part, since: Option<i64>) -> After {
        let mut arrived = self.all_ready(|_| true);
        for each in staying.iter().filter(|each| each.departure.is_none()) {
            let Some((name, group)) =
                each.stack.as_ref().and_then(|name| Some((name, self.group_ref(name)?)))
            else {
                continue;
            };
            let (part, planned) = (each.goal.part(), &self.stacks[name]);
            let is_changed = self.changes.contains_key(part);
            let is_of_this_edit = since.is_some_and(|since| is_changed || planned.changed_at >= since);
            let has_nodes = planned.group.as_ref().is_some_and(|group| group.desired > 0);
            if has_nodes && (each.arrives || is_of_this_edit && self.lacks_nodes(name)) {
                let action = Action::AwaitReady { group, update: each.goal.group.update, required: true };
                let after = self.with_access(&self.ready[part]);
                // A group that does not change has no entry in the summary.
                let owner = if is_changed { part } else { departing };
                arrived.extend(self.step(owner, format!("wait for the nodes of {part}"), &after, action));
            }
        }
        arrived
    }

    /// Whether fewer of a live group's nodes are Ready than it should have, as far as can be told.
    fn lacks_nodes(&self, stack: &str) -> bool {
        let Some(live) = self.facts.live.groups.get(stack) else { return false };
        let nodes = self.facts.survey.nodes.ask(()).and_then(|nodes| nodes.as_ref().ok());
        let ready: Option<BTreeSet<&String>> = nodes
            .map(|nodes| nodes.iter().filter(|node| node.ready).flat_map(|node| &node.instance_id).collect());
        let serving =
            live.instances.iter().filter(|it| ready.as_ref().is_none_or(|ready| ready.contains(&it.id)));
        serving.count() < live.desired as usize
    }

    /// Groups roll side by side. Only as many get a second generation at once as the quota of managed groups allows.
    fn roll_all(&mut self, staying: &[Staying<'a>], arrived: &After) -> After {
        let mut rolled = arrived.clone();
        let mut lanes: Vec<After> = Vec::new();
        for each in staying {
            let done = match &each.departure {
                None | Some(Departure::Shrink(_)) => continue,
                Some(Departure::Roll(kept)) => self.roll(kept, arrived),
                Some(Departure::RollByAws(kept)) => self.roll_by_aws(kept, arrived),
                Some(Departure::FinishHandOver(kept)) => self.hand_over(kept, &each.others, arrived),
                Some(Departure::HandOver(nodes)) => {
                    if lanes.is_empty() {
                        // A cluster that is past the default has been granted more, but it is not known how many.
                        let room = catalog::MANAGED_GROUP_QUOTA.saturating_sub(self.managed_groups());
                        lanes = vec![arrived.clone(); room.max(1)];
                    }
                    let done =
                        self.roll_as_new_generation(&each.goal, &each.others, *nodes, &lanes.remove(0));
                    lanes.push(done.clone());
                    done
                }
            };
            rolled.extend(&done);
            self.ready.entry(each.goal.part().clone()).or_default().extend(done);
        }
        rolled
    }

    /// A group leaves by the spec's `update` for it, also under a new name. If the spec has dropped it, it leaves by the
    /// one that it was last applied with.
    pub fn removed_group(&mut self, stack: String) -> Leaving {
        let planned = &self.stacks[&stack];
        let recorded = planned
            .revision
            .template
            .pointer(UPDATE)
            .and_then(|update| serde_json::from_value(update.clone()).ok());
        let (part, nodes) = (planned.part.clone(), planned.group.as_ref().map_or(0, |group| group.desired));
        let groups = &self.cluster.node_groups;
        let renamed = || groups.values().find(|group| group.renamed_from.as_ref() == Some(&part.key));
        let written = groups.get(&part.key).or_else(renamed).map(|group| group.update);
        self.change(&part, Effect::Remove).nodes += nodes;
        Leaving { stack, update: written.or(recorded).unwrap_or_default() }
    }

    /// Gives those that do have one.
    pub fn delete_those_without_a_group(&mut self, leaving: Vec<Leaving>) -> Vec<Leaving> {
        let (with, without): (Vec<_>, Vec<_>) =
            leaving.into_iter().partition(|each| self.stacks[&each.stack].group.is_some());
        for each in without {
            self.delete(&each.stack, &After::new());
        }
        with
    }

    /// Stops every leaving group from growing, and only then drains them, so that no pod lands on a node that is
    /// about to go. Gives the steps after which that holds.
    pub fn retire(&mut self, leaving: Vec<Leaving>, after: &After) -> After {
        let leaving =
            Vec::from_iter(leaving.into_iter().filter_map(|each| Some((self.group_ref(&each.stack)?, each))));
        let mut frozen = if leaving.is_empty() { after.clone() } else { After::new() };
        for (group, each) in &leaving {
            let (part, action) = (
                self.stacks[&each.stack].part.clone(),
                Action::Freeze { group: group.clone(), cordon: true },
            );
            frozen.extend(self.step(
                &part,
                format!("cordon {}", group.name),
                &self.with_access(after),
                action,
            ));
        }
        for (group, Leaving { stack, update }) in leaving {
            let planned = self.stacks[&stack].clone();
            let change = self.change(&planned.part, Effect::InPlace);
            change.drains += planned.group.as_ref().map_or(0, |live| live.desired);
            if change.effect == Effect::InPlace {
                change.note(format!("removes {}, which an earlier run left", group.name));
            }
            let title = format!("drain {}", group.name);
            let drained = self.step(&planned.part, title, &frozen, Action::Drain { group, update });
            let gone = self.delete_drained(&stack, &drained);
            self.ready.entry(planned.part).or_default().extend(gone);
        }
        frozen
    }

    /// Deletes a generation of a cluster that lives on.
    pub fn delete_drained(&mut self, stack: &str, drained: &After) -> After {
        let planned = self.stacks[stack].clone();
        let gone = self.delete_group(stack, drained);
        let is_managed = planned.group.as_ref().is_some_and(|group| group.kind == GroupKind::Managed);
        if is_managed { self.map_again(&planned, &gone) } else { gone }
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
}
