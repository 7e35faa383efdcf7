//! Brings one stack to its wanted shape. Groups and the control plane add rules of their own.

use super::apply::Round;
use super::bind::parameter_for;
use super::diff::Diff;
use super::planner::{After, Planner, Wanted};
use super::shape::Shape;
use super::{Action, Effect, SettingChange};
use crate::stack::{Input, Kind, Part, SETTINGS, Stack, output};

/// What the end of a Fargate profile means.
pub(super) const FARGATE_PODS_END: &str =
    "EKS deletes its pods, and starts again on Fargate only those that another profile selects";

impl Planner<'_> {
    /// The steps after which all that a stack needs is in place.
    pub fn prerequisites(&self, stack: &Stack) -> After {
        stack.needs().filter_map(|part| self.ready.get(&part)).flatten().copied().collect()
    }

    pub fn converge(&mut self, wanted: &Wanted, round: Round, also_after: &After) {
        let part = &wanted.stack.part;
        let name = self.stack_name(part);
        let mut after = &(&self.prerequisites(&wanted.stack) | also_after) | &self.recover(&name);
        if part.kind == Kind::Fargate {
            // EKS makes or deletes one profile of a cluster at a time.
            after.extend(self.all_ready(&[Kind::Fargate]));
        }
        let old = self.held.get(&name).map(|held| held.shape.clone());
        let is_there = |thing| self.facts.lookups.existing.contains(thing);
        if old.is_some() || !wanted.stack.shared.as_ref().is_some_and(is_there) {
            let shape = self.bind(wanted, round.version, old.as_ref());
            after.extend(self.upload_package(&wanted.stack, old.as_ref(), &shape));
            after = match old {
                Some(old) if old.is(&shape) => after,
                Some(old) => {
                    self.describe(part, &old, &shape);
                    self.update_adding_first(&name, shape, &[], &after)
                }
                None => self.create_part(&name, part, shape, &after),
            };
        }
        self.ready.insert(part.clone(), after);
    }

    pub fn create_part(&mut self, name: &str, part: &Part, shape: Shape, after: &After) -> After {
        self.change(part, Effect::Create);
        self.create(name, part, shape, after)
    }

    /// Puts an edit into the summary, and refuses one that must not be made.
    pub fn describe(&mut self, part: &Part, old: &Shape, new: &Shape) -> Diff {
        let diff = Diff::between(old, new);
        let settings = old.settings_changed_to(&new.record(SETTINGS));
        self.guard_edit(part, &diff, &settings);
        let replaces = part.kind == Kind::Fargate && !diff.replaced.is_empty();
        let change = self.change(part, if replaces { Effect::Replace } else { Effect::InPlace });
        if replaces {
            change.note(FARGATE_PODS_END.to_owned());
        }
        if change.settings.is_empty() {
            change.settings = settings;
        }
        // Parameters tell what no key of the spec does, such as a new image or each hop of an upgrade.
        for name in
            new.parameters.keys().filter(|name| !["Generation", output::PINNED_FOR].contains(&name.as_str()))
        {
            let (Some(from), Some(to)) = (old.text(name), new.text(name)) else { continue };
            let told =
                |edit: &SettingChange| (edit.from.as_deref(), edit.to.as_deref()) == (Some(from), Some(to));
            if from != to && !change.settings.iter().any(told) {
                let short = from.len().max(to.len()) <= 80;
                change.note(if short {
                    format!("{name}: {from} → {to}")
                } else {
                    format!("{name} has changed")
                });
            }
        }
        if part.kind != Kind::Group {
            for id in &diff.replaced {
                change.note(format!("replaces an {}", diff.new[id]["Type"].as_str().unwrap_or(id)));
            }
        }
        diff
    }

    /// Updates a stack now, but takes nothing away, and leaves what `held_back` points at, until the end of
    /// the run. So access is granted before any is revoked, and nothing goes while old nodes still use it.
    pub fn update_adding_first(
        &mut self,
        name: &str,
        shape: Shape,
        held_back: &[&str],
        after: &After,
    ) -> After {
        let old = self.held[name].shape.clone();
        self.postponed.remove(name);
        if held_back.is_empty() && Diff::between(&old, &shape).removed.is_empty() {
            return self.update(name, shape, "update", after);
        }
        let interim = shape.keeping(&old, held_back);
        self.postponed.insert(name.to_owned(), shape);
        self.pass_through(name, interim, "update", after)
    }

    pub fn finish_postponed(&mut self) {
        if !self.options.only.is_empty() {
            // Groups that this run leaves alone may still use what the other stacks would lose.
            self.postponed.retain(|name, _| self.held[name].part.kind == Kind::Group);
        }
        // The caller may be losing its way in, so these wait for the removal of Kubernetes objects too.
        let is_last = |name: &String| matches!(self.held[name].part.kind, Kind::Cluster | Kind::Access);
        let names: Vec<String> = self.postponed.keys().filter(|name| !is_last(name)).cloned().collect();
        self.finish_stacks(&names, &After::new());
    }

    pub fn finish_stacks(&mut self, names: &[String], after: &After) {
        for name in names {
            if let Some(shape) = self.postponed.remove(name) {
                let after = self.finish_auto_mode(name, &shape, after);
                self.update(name, shape, "finish updating", &after);
            }
        }
    }

    fn upload_package(&mut self, stack: &Stack, old: Option<&Shape>, new: &Shape) -> After {
        let Some(parameter) = parameter_for(stack, &Input::PackageKey) else { return After::new() };
        let is_new = old.and_then(|old| old.text(parameter)) != new.text(parameter);
        let Some(package) = self.facts.lookups.package.clone().filter(|_| is_new) else {
            return After::new();
        };
        let action =
            Action::UploadPackage { bucket: self.output(&Kind::Packages.into(), output::BUCKET), package };
        let after = self.all_ready(&[Kind::Packages]);
        self.step(&stack.part, "upload the drainer's package".to_owned(), &after, action)
    }
}
