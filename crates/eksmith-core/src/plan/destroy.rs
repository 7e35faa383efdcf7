//! The plan that removes all that a spec owns.

use super::Options;
use super::planner::{After, Planner};
use super::removal::Gone;
use crate::cfn::Part;
use crate::facts::Facts;
use crate::finding::Finding;
use crate::model::Cluster;
use crate::parts::removal::{FIRST_SWEEP, NODES, REMOVALS, SWEEPER, Sweep};
use crate::parts::{Situation, checks, lifecycle};
use crate::steps::{Action, Effect, Plan};

/// The steps that remove every stack of the spec's owner, whatever the spec lists today.
///
/// An attached cluster lives on, so there groups are drained as in any apply, and nothing is swept.
pub fn destroy(cluster: &Cluster, facts: &Facts) -> (Plan, Vec<Finding>) {
    let options = Options::default();
    let situation = Situation::new(cluster, facts);
    let lives_on = cluster.target.attach.is_some() && situation.live.is_some();
    // A group's template records how it is to be drained.
    let mut planner = Planner::new(situation, &options, &[], |part| lives_on && lifecycle(part).holds_nodes);
    if lives_on {
        planner.read_objects();
        planner.withdraw();
    } else if !planner.stacks.is_empty() {
        planner.findings.extend(checks::may_be_destroyed(situation));
        planner.tear_down();
    }
    planner.finish()
}

impl Planner<'_> {
    fn withdraw(&mut self) {
        let leaving =
            self.generations().into_values().flatten().map(|stack| self.removed_group(stack)).collect();
        let leaving = self.delete_those_without_a_group(leaving);
        self.retire(leaving, &After::new());
        self.remove_unwanted(&[]);
    }

    /// No node is drained: with every node going, a disruption budget could never be met.
    fn tear_down(&mut self) {
        // What carries the cluster's tag is not ours if the cluster of that name is not.
        let ours = self.cluster.target.attach.is_none()
            && (self.live.is_some() || self.facts.live.cluster.is_none());
        let (sweeper, note) = (Part::from(SWEEPER.0), SWEEPER.1);
        let sweep = |planner: &mut Self, steps: &[(&str, Action)], after: After| {
            let steps = steps.iter().filter(|_| ours);
            steps.fold(after, |after, (title, action)| {
                planner.step(&sweeper, (*title).to_owned(), &after, action.clone())
            })
        };
        let start = sweep(self, FIRST_SWEEP, After::new());
        let mut nodes_gone = start.clone();
        for stack in self.generations().into_values().flatten() {
            let stack = self.removed_group(stack).stack;
            nodes_gone.extend(self.delete_group(&stack, &start));
        }
        let mut gone = Gone::from([(NODES, nodes_gone)]);
        for removal in &REMOVALS {
            self.delete_kind(removal, &|_| true, &start, &mut gone);
            if let Some(Sweep { steps, completes }) = removal.then {
                let after = &gone[&NODES] | &gone.get(&removal.kind).cloned().unwrap_or_default();
                gone.insert(completes, sweep(self, steps, after));
            }
        }
        if ours {
            self.change(&sweeper, Effect::Remove).note(note.to_owned());
        }
    }
}
