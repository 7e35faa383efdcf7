//! The order of an apply: one round for each version on the way, then what had to wait until the end.

use std::collections::BTreeSet;

use super::planner::{After, Planner, Wanted};
use super::{Options, Plan};
use crate::facts::Facts;
use crate::finding::change::DOWNGRADE;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Version};
use crate::stack::Kind;
use crate::synth;

/// One pass over the whole spec, with the control plane at one version.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub version: Version,
    /// The cluster is on its way from another version, or its groups are.
    pub upgrading: bool,
    pub last: bool,
}

/// The steps that make the live cluster what the spec says. Run none of them if a finding is an error.
pub fn apply(cluster: &Cluster, facts: &Facts, options: &Options) -> (Plan, Vec<Finding>) {
    let wanted: Vec<Wanted> = synth::stacks(cluster).into_iter().map(Wanted::from).collect();
    let mut planner = Planner::new(cluster, facts, options, &wanted);
    planner.guard_before(&wanted);
    let rounds = planner.rounds();
    if planner.findings.iter().any(Finding::is_error) {
        return planner.finish();
    }
    for round in &rounds {
        planner.round(&wanted, *round);
        planner.barrier = planner.everything();
        planner.ready.clear();
    }
    planner.finish_postponed();
    if let (Some(round), true) = (rounds.last(), options.only.is_empty()) {
        planner.remove_unwanted(&wanted, &synth::kube_objects(cluster, round.version));
    }
    let (names, after) = (planner.postponed.keys().cloned().collect::<Vec<_>>(), planner.everything());
    planner.finish_stacks(&names, &after);
    planner.guard_after();
    planner.finish()
}

impl Planner<'_> {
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

    fn round(&mut self, wanted: &[Wanted], round: Round) {
        let needed = self.needed_by_only(wanted);
        let wanted: Vec<&Wanted> = wanted.iter().filter(|each| needed.contains(&each.stack.part)).collect();
        let of_kind = |kind: Kind| wanted.iter().copied().filter(move |each| each.stack.part.kind == kind);
        for each in &wanted {
            match each.stack.part.kind {
                Kind::Group => {}
                Kind::Cluster => self.converge_control_plane(each, round),
                Kind::Addon => self.converge_addon_before_nodes(each, round),
                _ => self.converge(each, round, &After::new()),
            }
        }
        self.mend_log_retention();
        let mapped = self.map_roles();
        let objects = synth::kube_objects(self.cluster, round.version);
        let objects: Vec<_> = objects.iter().filter(|object| needed.contains(&object.part)).collect();
        // A pod that is admitted in the first seconds of its Pod Identity association never gets credentials.
        // Making the groups gives a new association that time at no cost.
        let is_new =
            |part| self.changes.get(part).is_some_and(|change| change.effect == super::Effect::Create);
        let (late, early): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| {
            let part = &object.part;
            part.kind == Kind::Autoscaler
                || part.kind == Kind::Drainer && part.key == "handler" && is_new(part)
        });
        self.apply_objects(&early, &After::new());
        self.converge_groups(&of_kind(Kind::Group).collect::<Vec<_>>(), round, &mapped);
        // AWS's order for an upgrade: control plane, nodes, autoscaler, add-ons.
        let after_nodes = self.all_ready(&[Kind::Group]);
        let after_autoscaler = &after_nodes | &self.apply_objects(&late, &after_nodes);
        let after = if round.upgrading { after_autoscaler } else { After::new() };
        for each in of_kind(Kind::Addon) {
            self.converge_addon_after_nodes(each, round, &after);
        }
    }

    /// With `--only`, the groups named and all that they come after. Otherwise every part.
    fn needed_by_only(&self, wanted: &[Wanted]) -> BTreeSet<crate::stack::Part> {
        let only = &self.options.only;
        let mut needed = BTreeSet::new();
        for Wanted { stack, .. } in wanted.iter().rev() {
            let named = stack.part.kind == Kind::Group && only.contains(&stack.part.key);
            if only.is_empty() || named || needed.contains(&stack.part) {
                needed.insert(stack.part.clone());
                needed.extend(stack.needs());
            }
        }
        needed
    }
}
