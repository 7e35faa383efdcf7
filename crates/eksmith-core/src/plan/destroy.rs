//! The plan that removes all that a spec owns.

use super::planner::{After, Planner};
use super::removal::{Gone, USERS};
use super::{Action, Effect, Options, Plan};
use crate::facts::Facts;
use crate::finding::change::{DELETION_PROTECTED, OTHER_OWNERS_ATTACHED};
use crate::finding::{Finding, KeyPath};
use crate::model::Cluster;
use crate::stack::{Kind, Part};

/// The steps that remove every stack of the spec's owner, whatever the spec lists today.
///
/// An attached cluster lives on, so there groups are drained as in any apply, and nothing is swept.
pub fn destroy(cluster: &Cluster, facts: &Facts) -> (Plan, Vec<Finding>) {
    let options = Options::default();
    let mut planner = Planner::new(cluster, facts, &options, &[]);
    planner.warn_of_busy_stacks();
    if cluster.target.attach.is_some() && planner.live.is_some() {
        planner.withdraw();
    } else if !planner.held.is_empty() {
        planner.guard_destroy();
        planner.tear_down();
    }
    planner.finish()
}

impl Planner<'_> {
    fn withdraw(&mut self) {
        let mut leaving = Vec::new();
        for (key, stacks) in self.generations() {
            for stack in stacks {
                let mut group = self.removed_group(stack);
                group.update =
                    self.cluster.node_groups.get(&key).map_or(group.update, |written| written.update);
                leaving.push(group);
            }
        }
        self.retire(leaving, &[]);
        self.remove_unwanted(&[], &[]);
    }

    fn guard_destroy(&mut self) {
        if self.live.is_some_and(|live| live.deletion_protection) {
            let message = format!("`{}` has deletion protection", self.cluster.target.name);
            self.findings.push(Finding::new(
                DELETION_PROTECTED,
                KeyPath::of("controlPlane.deletionProtection"),
                message,
            ));
        }
        let others = Vec::from_iter(self.facts.live.other_owners.iter().cloned());
        if self.live.is_some() && !others.is_empty() {
            let message = format!("these still have stacks on the cluster: {}", others.join(", "));
            self.findings.push(Finding::new(OTHER_OWNERS_ATTACHED, KeyPath::of("name"), message));
        }
    }

    /// No node is drained: with every node going, a disruption budget could never be met.
    fn tear_down(&mut self) {
        // What carries the cluster's tag is not ours if the cluster of that name is not.
        let ours = self.cluster.target.attach.is_none()
            && (self.live.is_some() || self.facts.live.cluster.is_none());
        let cluster = Part::from(Kind::Cluster);
        let sweep = |planner: &mut Self, title: &str, after: &After, action| match ours {
            true => planner.step(&cluster, title.to_owned(), after, action),
            false => after.clone(),
        };
        // Their controllers must still have nodes to run on.
        let start =
            sweep(self, "remove the cluster's load balancers", &After::new(), Action::SweepLoadBalancers);
        let mut groups_gone = start.clone();
        for stack in self.generations().into_values().flatten() {
            let stack = self.removed_group(stack).stack;
            groups_gone.extend(self.delete_group(&stack, &start));
        }
        let mut gone = Gone::from([(Kind::Group, groups_gone)]);
        for (kind, users) in USERS {
            self.delete_kind(kind, users, &|_| true, &start, &mut gone);
            let hosts = &gone[&Kind::Group] | &gone.get(&kind).cloned().unwrap_or_default();
            match kind {
                // With the groups and Fargate gone, so is the controller that would launch more.
                Kind::Fargate => {
                    let ended = sweep(self, "end Karpenter's nodes", &hosts, Action::SweepKarpenter);
                    let action = Action::SweepNetwork { security_groups: false };
                    gone.insert(Kind::Group, sweep(self, "remove leaked network interfaces", &ended, action));
                }
                // Roles and the network wait for this, so that a run which is cut off before it finds work left.
                Kind::Cluster => {
                    let action = Action::SweepNetwork { security_groups: true };
                    let swept = sweep(self, "remove leaked security groups", &hosts, action);
                    gone.insert(kind, sweep(self, "list what is kept", &swept, Action::ListKept));
                }
                _ => {}
            }
        }
        if ours {
            self.change(&cluster, Effect::Remove)
                .note("with its load balancers and Karpenter's nodes; volumes stay".to_owned());
        }
    }
}
