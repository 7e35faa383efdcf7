//! The order of an apply: one round for each version on the way, then what had to wait until the end.

use std::collections::{BTreeMap, BTreeSet};

use super::Options;
use super::planner::{After, Planner, Round};
use crate::cfn::{Part, Revision};
use crate::finding::change::{DOWNGRADE, ONLY_NOT_POSSIBLE};
use crate::finding::{Finding, KeyPath};
use crate::parts;
use crate::parts::{Phase, Situation, Unit, checks, lifecycle};

impl<'a> Planner<'a> {
    pub fn for_apply(situation: Situation<'a>, options: &'a Options, units: &'a [Unit]) -> Self {
        let mut planner = Self::new(situation, options, units, |_| true);
        planner.read_objects();
        planner
    }

    pub fn apply(&mut self) {
        self.findings.extend(checks::before_apply(self.situation()));
        self.check_only();
        if !self.options.allow_lock_out && self.options.only.is_empty() {
            let stacks = self.stacks.values().map(|planned| (&planned.part, &planned.revision));
            self.findings.extend(checks::keeps_admins(self.situation(), stacks));
        }
        let rounds = self.rounds();
        if self.findings.iter().any(Finding::is_error) {
            return;
        }
        for round in &rounds {
            self.round(*round);
            self.barrier = self.everything();
            self.ready.clear();
        }
        if !self.options.only.is_empty() {
            // Groups that this run leaves alone may still use what the other stacks would lose.
            self.postponed.retain(|name, _| self.stacks[name].holds_nodes());
        }
        // The caller may be losing its way in, so those stacks wait for the removal of Kubernetes objects too.
        self.finish_postponed(|lifecycle| !lifecycle.admits_caller, &After::new());
        if let (Some(round), true) = (rounds.last(), self.options.only.is_empty()) {
            self.remove_unwanted(&parts::kube_objects(self.cluster, round.version));
        }
        self.finish_postponed(|_| true, &self.everything());
        self.findings.extend(checks::new_cluster_is_reached(self.situation(), &self.steps));
    }

    /// Gives every stack its parameters in every round, which is where a plan asks most of its questions.
    pub fn ask_ahead(mut self) {
        let stored: BTreeMap<Part, Revision> =
            self.stacks.values().map(|planned| (planned.part.clone(), planned.revision.clone())).collect();
        for stack in self.facts.live.stacks.values() {
            (lifecycle(&stack.part).ask_ahead)(self.situation(), stack);
            self.lacks_protection(stack);
        }
        for round in self.rounds() {
            for unit in self.units {
                let group = self.group_of(unit).map(|(_, group)| group);
                self.bind(unit, round.version_of(group), stored.get(&unit.stack.part));
                if let Some(thing) = &unit.stack.shared {
                    parts::exists(self.situation(), thing);
                }
            }
        }
    }

    /// EKS moves a control plane one minor at a time, and wants the groups level with it before each hop.
    fn rounds(&mut self) -> Vec<Round> {
        let live = self.live.map(|live| live.version);
        let Some(target) = self.cluster.version.or(live) else { return Vec::new() };
        let live = live.unwrap_or(target);
        if live > target {
            let message = format!("the control plane runs {live}, and cannot go back to {target}");
            let help = format!(
                "Write `version: \"{live}\"`. EKS upgrades a control plane by itself when its support ends."
            );
            self.findings.push(Finding::new(DOWNGRADE, KeyPath::of("version"), message).help(help));
        }
        let lagging = self.groups_lag_behind(live);
        let skip = usize::from(live < target && !lagging);
        let upgrading = live < target || lagging;
        live.through(target)
            .skip(skip)
            .map(|version| Round { version, upgrading, last: version == target })
            .collect()
    }

    fn round(&mut self, round: Round) {
        let needed = self.needed_by_only();
        let units: Vec<&Unit> = self.units.iter().filter(|unit| needed.contains(&unit.stack.part)).collect();
        for unit in units.iter().filter(|unit| matches!(unit.phase, Phase::BeforeNodes)) {
            self.converge_before_nodes(unit, round);
        }
        let mapped = self.map_roles();
        let objects = parts::kube_objects(self.cluster, round.version);
        let objects = objects.iter().filter(|object| needed.contains(&object.part));
        let (mut late, early): (Vec<_>, Vec<_>) =
            objects.partition(|object| self.starts_after_nodes(&object.part));
        self.apply_objects(&early, &After::new());

        let groups = units.iter().copied().filter(|unit| matches!(unit.phase, Phase::Nodes));
        self.converge_groups(&Vec::from_iter(groups), round, &mapped);

        // An upgrade goes control plane, nodes, controllers, add-ons (EKS User Guide, "Update existing cluster to new
        // Kubernetes version").
        let after_nodes = self.nodes_ready();
        // Only now is it known whether the round drains, which brings the objects of an earlier release up to date.
        let improved =
            early.iter().filter(|object| object.earlier_digest.is_some() && self.objects.is_some());
        let improved: BTreeSet<&Part> = improved.map(|object| &object.part).collect();
        late.extend(early.into_iter().filter(|object| improved.contains(&object.part)));
        let after_controllers = &after_nodes | &self.apply_objects(&late, &after_nodes);
        let after = if round.upgrading { after_controllers } else { After::new() };
        for unit in units {
            self.converge_after_nodes(unit, round, &after);
        }
    }

    fn check_only(&mut self) {
        for name in &self.options.only {
            let (path, message) = match self.live {
                _ if !self.cluster.node_groups.contains_key(name) => {
                    ("nodeGroups", format!("`--only {name}`: the spec has no such group"))
                }
                None => ("name", "`--only` needs a cluster that exists".to_owned()),
                Some(live) if self.cluster.version.is_some_and(|version| version > live.version) => {
                    ("version", "`--only` cannot be part of an upgrade of the control plane".to_owned())
                }
                Some(_) => continue,
            };
            self.findings.push(Finding::new(ONLY_NOT_POSSIBLE, KeyPath::of(path), message));
        }
    }

    /// With `--only`, the groups named and all that they come after. Otherwise every part.
    fn needed_by_only(&self) -> BTreeSet<Part> {
        let only = &self.options.only;
        let mut needed = BTreeSet::new();
        for Unit { stack, phase } in self.units.iter().rev() {
            let named = matches!(phase, Phase::Nodes) && only.contains(&stack.part.key);
            if only.is_empty() || named || needed.contains(&stack.part) {
                needed.insert(stack.part.clone());
                needed.extend(stack.needs());
            }
        }
        needed
    }
}
