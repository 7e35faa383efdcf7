//! A group that takes the place of one with another name, and so its size.

use std::collections::BTreeMap;

use super::goal::Goal;
use super::planner::Planner;
use crate::cfn::{SETTINGS, pairs};
use crate::finding::change::STARTS_SMALLER;
use crate::finding::{Finding, KeyPath};
use crate::steps::{Effect, SettingChange};

impl Planner<'_> {
    /// For each group that was renamed: how many nodes it has under its earlier name.
    ///
    /// Without `renamedFrom`, a new group is taken for the removed one with the same instance types that is most
    /// like it. That is only a guess, so it never makes the new group smaller.
    pub fn sizes_of_renamed<'g>(
        &mut self,
        goals: &[Goal<'g>],
        generations: &BTreeMap<String, Vec<String>>,
    ) -> BTreeMap<&'g str, u32> {
        let mut removed = generations.clone();
        removed.retain(|key, _| !self.cluster.node_groups.contains_key(key));
        let mut sizes = BTreeMap::new();
        for goal in goals {
            let stacks = goal.group.renamed_from.as_ref().and_then(|earlier| removed.get(earlier));
            sizes.extend(stacks.and_then(|stacks| Some((goal.key, self.serving_size(goal, stacks)?))));
        }
        removed.retain(|key, _| {
            !self.cluster.node_groups.values().any(|group| group.renamed_from.as_ref() == Some(key))
        });

        let is_new = |goal: &&Goal| {
            let mut stacks = generations.get(goal.key).into_iter().flatten();
            !sizes.contains_key(goal.key)
                && !goal.group.size.enforced
                && stacks.all(|name| self.stacks[name].group.is_none())
        };
        let mut unmatched = Vec::new();
        for goal in Vec::from_iter(goals.iter().filter(is_new)) {
            let Some((earlier, stacks)) =
                self.likeliest(goal, &removed).and_then(|key| removed.remove_entry(&key))
            else {
                unmatched.push(goal);
                continue;
            };
            let serving = self.serving_size(goal, &stacks).map(|serving| goal.group.size.settle(serving));
            if let Some(nodes) = serving.filter(|nodes| *nodes > goal.group.size.desired) {
                let note = format!("takes the place of `{earlier}`, and so starts with {nodes} nodes");
                self.change(goal.part(), Effect::InPlace).note(note);
                sizes.insert(goal.key, nodes);
            }
        }
        for goal in unmatched {
            let starts = goal.group.size.desired;
            let larger = removed
                .iter()
                .filter_map(|(key, stacks)| Some((self.serving_size(goal, stacks)?, key)))
                .max();
            if let Some((nodes, earlier)) =
                larger.filter(|(nodes, _)| goal.group.size.settle(*nodes) > starts)
            {
                let message =
                    format!("`{}` starts with {starts} nodes, and `{earlier}` goes with {nodes}", goal.key);
                let help = format!("If it takes that group's place, write `renamedFrom: {earlier}`.");
                self.findings
                    .push(Finding::new(STARTS_SMALLER, KeyPath::group(goal.key), message).help(help));
            }
        }
        sizes
    }

    fn likeliest(&self, goal: &Goal, removed: &BTreeMap<String, Vec<String>>) -> Option<String> {
        let wanted = goal.unit.stack.template.pointer(SETTINGS).map(pairs).unwrap_or_default();
        let candidates = removed.iter().filter_map(|(key, stacks)| {
            let differences =
                SettingChange::between(&self.stacks[stacks.first()?].revision.record(SETTINGS), &wanted);
            differences
                .iter()
                .all(|setting| setting.key != "instanceTypes")
                .then_some((differences.len(), key))
        });
        candidates.min().map(|(_, key)| key.clone())
    }
}
