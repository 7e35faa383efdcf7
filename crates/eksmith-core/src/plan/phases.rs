//! The parts that have a place before or after the nodes.

use std::collections::BTreeSet;

use super::planner::{After, PlannedStack, Planner, Round};
use crate::cfn::{OnChange, Part};
use crate::facts::StackState;
use crate::finding::Finding;
use crate::finding::change::ADDON_WAITS_FOR_NODES;
use crate::parts;
use crate::parts::{Homes, Objects, Phase, Starts, Unit, lifecycle};
use crate::steps::Effect;

impl<'a> Planner<'a> {
    /// In an upgrade, what must wait for the nodes stays as it is for now, and the rest of the part changes.
    pub fn converge_before_nodes(&mut self, unit: &'a Unit, round: Round) {
        let part = &unit.stack.part;
        let name = self.stack_name(part);
        let waiting = waits_for_nodes(unit);
        let settled = self.stacks.get(&name).filter(|planned| planned.state == StackState::Settled);
        let behind = settled.filter(|planned| {
            !waiting.is_empty()
                && planned.revision.pinned_version().is_some_and(|version| version < round.version)
        });
        let Some(old) = behind.map(|planned| planned.revision.clone()) else {
            return self.converge(unit, round, &After::new());
        };
        let revision = self.bind(unit, round.version, Some(&old));
        self.describe(unit, &old, &revision, round);
        let after = self.pass_through(
            &name,
            revision.keeping(&old, &waiting),
            "update",
            &self.prerequisites(&unit.stack),
        );
        self.ready.insert(part.clone(), after);
    }

    pub fn converge_after_nodes(&mut self, unit: &'a Unit, round: Round, after_upgrade: &After) {
        let part = &unit.stack.part;
        let homes = match &unit.phase {
            Phase::AfterNodes(homes) => homes,
            Phase::BeforeNodes if !waits_for_nodes(unit).is_empty() => {
                let after = &self.ready.get(part).cloned().unwrap_or_default() | after_upgrade;
                return self.converge(unit, round, &after);
            }
            Phase::BeforeNodes | Phase::Nodes => return,
        };
        let installed = self
            .stacks
            .get(&self.stack_name(part))
            .is_some_and(|planned| planned.state != StackState::Unusable);
        match self.home_is_ready(homes) {
            Some(home) => self.converge(unit, round, &(&home | after_upgrade)),
            None if installed => self.converge(unit, round, after_upgrade),
            None => {
                let message = format!("`{}` is left out until a node can run it", part.key);
                self.findings.push(Finding::new(ADDON_WAITS_FOR_NODES, parts::source(part), message));
            }
        }
    }

    /// Whether a part's Kubernetes objects are applied only once the nodes are there.
    pub fn starts_after_nodes(&self, part: &Part) -> bool {
        match lifecycle(part).objects {
            Objects::Controller(Starts::AfterNodes) => true,
            Objects::Controller(Starts::AfterNodesIfNew) => {
                self.changes.get(part).is_some_and(|change| change.effect == Effect::Create)
            }
            Objects::Controller(Starts::BeforeNodes) | Objects::Marks | Objects::None => false,
        }
    }

    /// The steps after which pods have one of these places to run. A group that does not change is the soonest.
    fn home_is_ready(&self, homes: &Homes) -> Option<After> {
        let has_nodes = |planned: &&PlannedStack| match &planned.group {
            Some(group) => group.desired > 0,
            // An earlier run is still making it.
            None => {
                let written = self.cluster.node_groups.get(&planned.part.key);
                planned.state == StackState::Busy && written.is_some_and(|group| group.size.desired > 0)
            }
        };
        let with_nodes: BTreeSet<&Part> =
            self.stacks.values().filter(has_nodes).map(|planned| &planned.part).collect();
        let groups = homes.groups.iter().filter(|part| with_nodes.contains(part));
        let ready = groups.filter_map(|part| Some((self.changes.contains_key(part), self.ready.get(part)?)));
        let soonest = ready.min_by_key(|(changes, _)| *changes).map(|(_, ready)| ready.clone());
        soonest.or_else(|| homes.serverless.map(|kinds| self.all_ready(|part| kinds.contains(&part.kind))))
    }
}

fn waits_for_nodes(unit: &Unit) -> Vec<String> {
    unit.stack.rules.pointers(|rule| rule == OnChange::InPlaceAfterNodes)
}
