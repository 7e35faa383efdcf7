//! Taking things away: groups only once they are drained, and other stacks once nothing uses them.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{After, Planner, Wanted};
use super::stacks::FARGATE_PODS_END;
use super::{Action, Effect};
use crate::facts::StackState;
use crate::model::{GroupKind, Pairs, Update};
use crate::stack::{Kind, KubeObject, Part, SETTINGS, UPDATE, output};

/// A group's stack that has to go.
pub(super) struct Leaving {
    pub stack: String,
    pub update: Update,
}

/// For each kind but groups, in an order fit for deletion: the kinds that use it, and so go first.
pub(super) const USERS: [(Kind, &[Kind]); 15] = [
    (Kind::Fargate, &[Kind::Fargate]),
    (Kind::Addon, &[]),
    (Kind::ServiceAccount, &[]),
    (Kind::Access, &[]),
    (Kind::Drainer, &[Kind::Group]),
    (Kind::Autoscaler, &[Kind::Group]),
    (Kind::NodeAccess, &[Kind::Group]),
    (Kind::FargateRole, &[Kind::Fargate]),
    (Kind::Packages, &[Kind::Drainer]),
    (Kind::Oidc, &[Kind::ServiceAccount]),
    (Kind::Egress, &[Kind::Group, Kind::Fargate, Kind::Drainer]),
    (
        Kind::Cluster,
        &[
            Kind::Group,
            Kind::Fargate,
            Kind::Addon,
            Kind::ServiceAccount,
            Kind::Access,
            Kind::Drainer,
            Kind::Autoscaler,
            Kind::NodeAccess,
        ],
    ),
    (Kind::NodeRole, &[Kind::Group, Kind::NodeAccess, Kind::Cluster]),
    (Kind::Logs, &[Kind::Cluster]),
    (Kind::Network, &[Kind::Cluster, Kind::Egress]),
];

/// The steps after which the stacks of each kind are gone.
pub(super) type Gone = BTreeMap<Kind, After>;

impl Planner<'_> {
    /// A group that the spec no longer has leaves by the rules that it was last applied with.
    pub fn removed_group(&mut self, stack: String) -> Leaving {
        let held = &self.held[&stack];
        let recorded = held
            .shape
            .template
            .pointer(UPDATE)
            .and_then(|update| serde_json::from_value(update.clone()).ok());
        let (part, nodes) = (held.part.clone(), held.group.as_ref().map_or(0, |group| group.desired));
        self.change(&part, Effect::Remove).nodes += nodes;
        Leaving { stack, update: recorded.unwrap_or_default() }
    }

    /// Waits for the nodes that take over, stops every leaving group from growing, and only then drains them,
    /// so that no pod lands on a node that is about to go.
    pub fn retire(&mut self, leaving: Vec<Leaving>, staying: &[(String, Update)]) {
        let (serving, hollow): (Vec<_>, Vec<_>) = leaving.into_iter().partition(|each| {
            let held = &self.held[&each.stack];
            held.group.is_some() && held.state != StackState::Wrecked
        });
        for each in hollow {
            self.delete(&each.stack, &After::new());
        }
        let taken_over = self.await_successors(&serving, staying);
        let serving: Vec<_> =
            serving.into_iter().filter_map(|each| Some((self.group_ref(&each.stack)?, each))).collect();
        let mut frozen = After::new();
        for (group, each) in &serving {
            let (part, action) =
                (self.held[&each.stack].part.clone(), Action::Freeze { group: group.clone(), cordon: true });
            frozen.extend(self.step(&part, format!("cordon {}", group.name), &taken_over, action));
        }
        for (group, Leaving { stack, update }) in serving {
            let held = self.held[&stack].clone();
            let change = self.change(&held.part, Effect::InPlace);
            change.drains += held.group.as_ref().map_or(0, |live| live.desired);
            if change.effect == Effect::InPlace {
                change.note(format!("removes {}, which an earlier run left", group.name));
            }
            let action = Action::Drain { group: group.clone(), update };
            let drained = self.step(&held.part, format!("drain {}", group.name), &frozen, action);
            let mut gone = self.delete_group(&stack, &drained);
            if let Some(role) =
                held.outputs.get(output::ROLE_ARN).filter(|_| group.kind == GroupKind::Managed)
            {
                let windows =
                    held.shape.record(SETTINGS).get("os").is_some_and(|os| os.starts_with("windows"));
                gone = self.map_again(&held.part, role, windows, &gone);
            }
            self.ready.entry(held.part).or_default().extend(gone);
        }
    }

    /// The successor of a replaced group is its next generation. That of a removed one may be any newer group,
    /// since a rename looks the same, and an earlier run may have left that group unready.
    fn await_successors(&mut self, leaving: &[Leaving], staying: &[(String, Update)]) -> After {
        let leaving: Vec<(Part, i64)> = leaving
            .iter()
            .map(|each| &self.held[&each.stack])
            .map(|held| (held.part.clone(), held.created_at))
            .collect();
        let removed = leaving.iter().filter(|(part, _)| !self.cluster.node_groups.contains_key(&part.key));
        let oldest_removed = removed.min_by_key(|(_, created_at)| *created_at);
        let mut ready = self.with_access(&self.all_ready(&[Kind::Group]));
        for (stack, update) in staying {
            let (part, created_at) = (self.held[stack].part.clone(), self.held[stack].created_at);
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
            (self.held[stack].part.clone(), format!("remove the termination hook of {}", group.name));
        let released = self.step(&part, title, after, Action::ReleaseHook { group });
        self.delete(stack, &released)
    }

    /// Removes the objects and stacks that the spec no longer asks for. Logs stay until the cluster goes.
    pub fn remove_unwanted(&mut self, wanted: &[Wanted], objects: &[KubeObject]) {
        let wanted: BTreeSet<&Part> = wanted.iter().map(|each| &each.stack.part).collect();
        let unwanted =
            |part: &&Part| !wanted.contains(part) && !matches!(part.kind, Kind::Logs | Kind::Group);
        let leaving: BTreeSet<Part> =
            self.held.values().map(|held| &held.part).filter(unwanted).cloned().collect();
        let after = self.remove_objects(objects, &leaving, &self.everything());
        let mut gone = Gone::new();
        for (kind, users) in USERS.into_iter().filter(|(kind, _)| *kind != Kind::Access) {
            self.delete_kind(kind, users, &|part| leaving.contains(part), &after, &mut gone);
        }
        // The caller may be among those who lose access.
        self.delete_kind(Kind::Access, &[], &|part| leaving.contains(part), &self.everything(), &mut gone);
    }

    pub fn delete_kind(
        &mut self,
        kind: Kind,
        users: &[Kind],
        chosen: &dyn Fn(&Part) -> bool,
        after: &After,
        gone: &mut Gone,
    ) {
        let stacks = self.held.iter().filter(|(_, held)| held.part.kind == kind && chosen(&held.part));
        for name in stacks.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            let held = self.held[&name].clone();
            let unused = users.iter().filter_map(|user| gone.get(user)).flatten();
            let mut after = self.unmap_roles(&name, unused.chain(after).copied().collect());
            let change = self.change(&held.part, Effect::Remove);
            if kind == Kind::Fargate {
                change.note(FARGATE_PODS_END.to_owned());
            }
            if kind == Kind::Access {
                change.settings = held.shape.settings_changed_to(&Pairs::new());
            }
            if let Some(bucket) = held.outputs.get(output::BUCKET) {
                let action = Action::EmptyBucket { bucket: bucket.clone() };
                after = self.step(&held.part, "empty the bucket of packages".to_owned(), &after, action);
            }
            let deleted = self.delete(&name, &after);
            gone.entry(kind).or_default().extend(deleted);
        }
    }
}
