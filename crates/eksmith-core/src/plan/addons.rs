//! Add-ons, each in its place before or after the nodes.

use super::apply::Round;
use super::pins::pinned_version;
use super::planner::{After, Planner, Wanted};
use crate::facts::StackState;
use crate::finding::change::ADDON_WAITS_FOR_NODES;
use crate::finding::{Finding, KeyPath};
use crate::model::{GroupKind, NodeGroup, TaintEffect};
use crate::stack::{Kind, Part};
use crate::synth;

impl Planner<'_> {
    /// In an upgrade such an add-on takes its new settings now, and its new version once the nodes have.
    pub fn converge_addon_before_nodes(&mut self, wanted: &Wanted, round: Round) {
        if !synth::before_nodes(&wanted.stack.part.key) {
            return;
        }
        let name = self.stack_name(&wanted.stack.part);
        let settled = self.held.get(&name).filter(|held| held.state == StackState::Settled);
        let behind =
            settled.filter(|held| pinned_version(&held.shape).is_some_and(|version| version < round.version));
        let Some(old) = behind.map(|held| held.shape.clone()) else {
            return self.converge(wanted, round, &After::new());
        };
        let shape = self.bind(wanted, round.version, Some(&old));
        self.describe(&wanted.stack.part, &old, &shape);
        let kept = shape.keeping(&old, &["/Resources/Addon/Properties/AddonVersion", "/Outputs/PinnedFor"]);
        let after = self.pass_through(&name, kept, "update", &self.prerequisites(&wanted.stack));
        self.ready.insert(wanted.stack.part.clone(), after);
    }

    pub fn converge_addon_after_nodes(&mut self, wanted: &Wanted, round: Round, after_upgrade: &After) {
        let part = &wanted.stack.part;
        if synth::before_nodes(&part.key) {
            let after = &self.ready.get(part).cloned().unwrap_or_default() | after_upgrade;
            return self.converge(wanted, round, &after);
        }
        let installed =
            self.held.get(&self.stack_name(part)).is_some_and(|held| held.state != StackState::Wrecked);
        match self.home_for(&part.key) {
            Some(home) => self.converge(wanted, round, &(&home | after_upgrade)),
            None if installed => self.converge(wanted, round, after_upgrade),
            None => {
                let message = format!("`{}` is left out until a node can run it", part.key);
                self.findings.push(Finding::new(
                    ADDON_WAITS_FOR_NODES,
                    KeyPath::of("addons").name(&part.key),
                    message,
                ));
            }
        }
    }

    /// The steps after which an add-on's pods have somewhere to run. One group is enough.
    fn home_for(&self, addon: &str) -> Option<After> {
        let config = &self.cluster.addons.get(addon)?.config;
        let tolerant = serde_json::json!(config).to_string().contains("\"tolerations\"");
        let welcomes = |group: &NodeGroup| {
            let repels = |taint: &crate::model::Taint| {
                taint.effect != TaintEffect::PreferNoSchedule && taint.key != "CriticalAddonsOnly"
            };
            !group.os.is_windows() && (tolerant || !group.taints.iter().any(repels))
        };
        let has_nodes: std::collections::BTreeSet<&Part> = (self.held.values())
            .filter(|held| held.group.as_ref().is_some_and(|group| group.desired > 0))
            .map(|held| &held.part)
            .collect();
        let homes = self.cluster.node_groups.iter().filter(|(_, group)| welcomes(group)).filter_map(
            |(key, group)| {
                let part = Part::new(Kind::Group, key);
                let ready = self.ready.get(&part).filter(|_| has_nodes.contains(&part))?;
                Some(((self.changes.contains_key(&part), group.kind != GroupKind::Managed), ready))
            },
        );
        let on_fargate = (self.cluster.fargate_profiles.values().flat_map(|profile| &profile.selectors))
            .any(|selector| selector.namespace == "kube-system" || selector.namespace.contains('*'));
        let serverless = on_fargate || self.cluster.auto_mode.is_some();
        let soonest = homes.min_by_key(|(wait, _)| *wait).map(|(_, ready)| ready.clone());
        soonest.or_else(|| serverless.then(|| self.all_ready(&[Kind::Cluster, Kind::Egress, Kind::Fargate])))
    }
}
