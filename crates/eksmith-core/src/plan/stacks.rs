//! Brings one stack to the revision that the spec asks for, in as many updates as its rules demand.

use super::edit::Described;
use super::planner::{After, Planner, Postponed, Round};
use crate::cfn::{Binding, Diff, GroupRef, Input, OnChange, Part, Revision, Stack, UpdateKind};
use crate::facts::{LiveGroup, LiveStack, StackState};
use crate::model::Version;
use crate::parts;
use crate::parts::{Inspected, Lifecycle, Mend, Preparation, Unit, lifecycle};
use crate::steps::{Action, Effect};

impl<'a> Planner<'a> {
    /// The steps after which all that a stack needs is in place.
    pub fn prerequisites(&self, stack: &Stack) -> After {
        stack.needs().filter_map(|part| self.ready.get(&part)).flatten().copied().collect()
    }

    /// For any part but a group.
    pub fn converge(&mut self, unit: &'a Unit, round: Round, also_after: &After) {
        let part = &unit.stack.part;
        let (name, lifecycle) = (self.stack_name(part), lifecycle(part));
        let mut after = &(&self.prerequisites(&unit.stack) | also_after) | &self.recover(&name);
        if lifecycle.one_at_a_time {
            after.extend(self.all_ready(|other| other.kind == part.kind));
        }
        let old = self.stacks.get(&name).map(|planned| planned.revision.clone());
        let is_there = |thing| parts::exists(self.situation(), thing);
        if old.is_some() || !unit.stack.shared.as_ref().is_some_and(is_there) {
            let mut revision = self.bind(unit, round.version, old.as_ref());
            if let Some(preparation) = (lifecycle.before_write)(self.situation(), old.as_ref(), &revision) {
                after.extend(self.prepare(part, preparation, &After::new()));
            }
            if let Some(old) = &old {
                self.keep_version_that_eks_reached(&unit.stack, round.version, old, &mut revision);
            }
            after = match &old {
                Some(old) if old.is(&revision) => after,
                Some(old) => {
                    let described = self.describe(unit, old, &revision, round);
                    self.update_one_kind_at_a_time(unit, &name, revision, described, after)
                }
                None => {
                    self.change(part, Effect::Create);
                    self.create(&name, part, revision, &after)
                }
            };
        }
        // What CloudFormation is still working on is not yet as its stack says.
        if round.last && self.stacks.get(&name).is_none_or(|planned| planned.state != StackState::Busy) {
            after = self.mend_drift(part, old.as_ref(), None, after);
            self.mend_protection(&name);
        }
        self.ready.insert(part.clone(), after);
    }

    /// A destroy lifts a stack's protection before it deletes the stack, and may have been cut off between the two.
    fn mend_protection(&mut self, name: &str) {
        let Some(stack) = self.facts.live.stacks.get(name).filter(|stack| self.lacks_protection(stack))
        else {
            return;
        };
        let part = &stack.part;
        self.change(part, Effect::InPlace).drift.push("its stack has no termination protection".to_owned());
        self.step(
            part,
            format!("protect the stack of {part}"),
            &After::new(),
            Action::ProtectStack { stack: name.to_owned() },
        );
    }

    pub fn lacks_protection(&self, stack: &LiveStack) -> bool {
        lifecycle(&stack.part).protected
            && stack.state() == StackState::Settled
            && self.facts.survey.stack_protection.ask(&stack.id) == Some(&Ok(false))
    }

    /// Adds the steps that a part asks for to undo what was changed by hand.
    pub fn mend_drift(
        &mut self,
        part: &Part,
        stored: Option<&Revision>,
        group: Option<(&GroupRef, &LiveGroup)>,
        mut after: After,
    ) -> After {
        let edited = self.edited.get(part).map_or(&[][..], Vec::as_slice);
        let inspected =
            Inspected { part, stored, group, is_written: self.changes.contains_key(part), edited };
        for Mend { drift, title, action } in (lifecycle(part).drift)(self.situation(), &inspected) {
            self.change(part, Effect::InPlace).drift.extend(drift);
            after = self.step(part, title, &after, action);
        }
        after
    }

    pub fn prepare(&mut self, part: &Part, preparation: Preparation, after: &After) -> After {
        let after = after | &self.all_ready(|other| Some(other) == preparation.after.as_ref());
        self.step(part, preparation.title.to_owned(), &after, preparation.action)
    }

    /// EKS refuses an update to the version that a cluster already runs. CloudFormation sends only what has
    /// changed, so the stack keeps its old value until a real upgrade comes.
    fn keep_version_that_eks_reached(
        &mut self,
        stack: &Stack,
        version: Version,
        old: &Revision,
        new: &mut Revision,
    ) {
        let Some(parameter) = stack.parameter_for(&Input::Version) else { return };
        let is_reached = self.live.is_some_and(|live| live.version == version);
        if let Some(recorded) =
            old.text(parameter).filter(|recorded| is_reached && *recorded != version.to_string())
        {
            new.parameters.insert(parameter.to_owned(), Binding::Text(recorded.to_owned()));
            let drift = format!("EKS has upgraded the control plane from {recorded} to {version}");
            self.change(&stack.part, Effect::InPlace).drift.push(drift);
        }
    }

    /// First all that needs no update of its own, and then each kind that does.
    fn update_one_kind_at_a_time(
        &mut self,
        unit: &'a Unit,
        name: &str,
        revision: Revision,
        described: Described,
        mut after: After,
    ) -> After {
        let Described { consequences, held_back } = described;
        let old = self.stacks[name].revision.clone();
        let own = consequences
            .iter()
            .filter_map(|rule| if let OnChange::OwnUpdate(kind) = rule { Some(*kind) } else { None });
        let mut due = Vec::from_iter(own.filter(|kind| !held_back.contains(kind)));
        due.sort();
        let mut title = "update";
        for (position, next) in due.iter().enumerate() {
            let later = waiting(unit, &[&due[position..], &held_back].concat(), &held_back);
            after = self.pass_through(name, revision.keeping(&old, &later), title, &after);
            title = next.title;
        }
        self.update_adding_first(name, Postponed { unit, revision, held_back }, title, &after)
    }

    /// Updates a stack now, but takes nothing away, and leaves what is held back, until the end of the run. So
    /// access is granted before any is revoked, and nothing goes while old nodes still use it.
    pub fn update_adding_first(
        &mut self,
        name: &str,
        last: Postponed<'a>,
        title: &str,
        after: &After,
    ) -> After {
        let old = self.stacks[name].revision.clone();
        self.postponed.remove(name);
        if last.held_back.is_empty() && Diff::between(&old, &last.revision).removed.is_empty() {
            return self.update(name, last.revision, title, after);
        }
        let interim = last.revision.keeping(&old, &waiting(last.unit, &last.held_back, &last.held_back));
        self.postponed.insert(name.to_owned(), last);
        self.pass_through(name, interim, title, after)
    }

    /// Takes the chosen stacks to their last revision.
    pub fn finish_postponed(&mut self, chosen: impl Fn(&Lifecycle) -> bool, after: &After) {
        let due = self.postponed.extract_if(.., |_, last| chosen(lifecycle(&last.unit.stack.part)));
        for (name, Postponed { unit, revision, held_back }) in Vec::from_iter(due) {
            let mut after = after.clone();
            for (position, kind) in held_back.iter().enumerate() {
                let later = waiting(unit, &held_back[position + 1..], &held_back[position..]);
                if !later.is_empty() {
                    let interim = revision.keeping(&self.stacks[&name].revision, &later);
                    after = self.pass_through(&name, interim, kind.title, &after);
                }
            }
            self.update(&name, revision, "finish updating", &after);
        }
    }
}

/// Points at the properties of the updates in `kinds`, and at those that come after one in `followed`.
fn waiting(unit: &Unit, kinds: &[UpdateKind], followed: &[UpdateKind]) -> Vec<String> {
    unit.stack.rules.pointers(|rule| match rule {
        OnChange::OwnUpdate(kind) => kinds.contains(&kind),
        OnChange::InPlaceAfter(kind) => followed.contains(&kind),
        _ => false,
    })
}
