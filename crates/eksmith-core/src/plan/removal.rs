//! Taking away the stacks and objects that the spec no longer has, once nothing uses them.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{After, Planner};
use crate::cfn::{Kind, Part, SETTINGS};
use crate::facts::StackState;
use crate::model::Pairs;
use crate::parts::removal::{REMOVALS, Removal};
use crate::parts::{KubeObject, lifecycle};
use crate::steps::{Action, Effect, SettingChange};

/// The steps after which the stacks of each kind are gone.
pub(super) type Gone = BTreeMap<Kind, After>;

impl Planner<'_> {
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

    /// Deletes a stack, and leaves what it holds.
    fn stop_managing(&mut self, name: &str, after: &After) {
        let after = after | &self.recover(name);
        let planned = self.stacks[name].clone();
        self.change(&planned.part, Effect::InPlace)
            .note("keeps running, and eksmith no longer manages it".to_owned());
        let released = self.update(name, planned.revision.retaining_all(), "keep the resources of", &after);
        self.stacks.remove(name);
        let title = format!("stop managing {}", planned.part);
        self.step(&planned.part, title, &released, Action::DeleteStack { stack: name.to_owned() });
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
            let lifecycle = lifecycle(&planned.part);
            let is_unmanaged = (lifecycle.is_unmanaged)(self.cluster, &planned.part.key);
            // A destroy has no units, and takes the cluster with all that runs in it.
            if is_unmanaged && !self.units.is_empty() && planned.state != StackState::Unusable {
                self.stop_managing(&name, &after);
                continue;
            }
            let change = self.change(&planned.part, Effect::Remove);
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
