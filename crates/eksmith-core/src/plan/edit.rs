//! What an edit to a live stack comes to: its entry in the summary, and its refusal if it must not be made.

use super::planner::{Planner, Round};
use crate::cfn::{Diff, Input, OnChange, Revision, SETTINGS, Stack, UpdateKind};
use crate::finding::change::{FIXED_AT_CREATION, REPLACEMENT_NAME_CLASH};
use crate::finding::{Finding, KeyPath};
use crate::parts;
use crate::parts::{Advice, Edit, Lifecycle, Unit, lifecycle};
use crate::steps::{Change, Effect, SettingChange};

/// What follows from an edit.
pub(super) struct Described {
    /// The rules of the properties that differ.
    pub consequences: Vec<OnChange>,
    /// The updates that its part wants made only at the end of the run.
    pub held_back: Vec<UpdateKind>,
}

/// Longer values of a parameter are not spelt out.
const LONGEST_SHOWN: usize = 80;

impl Planner<'_> {
    pub fn describe(&mut self, unit: &Unit, old: &Revision, new: &Revision, round: Round) -> Described {
        let Stack { part, rules, .. } = &unit.stack;
        let lifecycle = lifecycle(part);
        let diff = Diff::between(old, new);
        let consequences = diff.consequences(rules);
        let edit = Edit { diff: &diff, consequences: &consequences, in_last_round: round.last };
        let Advice { refusal, notes, held_back } = (lifecycle.advise)(self.situation(), &edit);
        let settings = SettingChange::between(&old.record(SETTINGS), &new.record(SETTINGS));

        let by_rule = consequences
            .iter()
            .find_map(|rule| if let OnChange::Refuse(what) = rule { Some(*what) } else { None });
        if let Some(what) = by_rule.or(refusal) {
            self.findings.extend(refuse(lifecycle, &settings, what));
        } else if let Some(name) = diff.name_clash(rules) {
            let message = format!("{part} would be replaced while the old one still holds {name}");
            self.findings.push(Finding::new(REPLACEMENT_NAME_CLASH, parts::source(part), message));
        }

        let ending = lifecycle.when_it_ends.filter(|_| !diff.replaced.is_empty());
        let change = self.change(part, if ending.is_some() { Effect::Replace } else { Effect::InPlace });
        if change.settings.is_empty() {
            change.settings = settings;
        }
        ending.into_iter().for_each(|note| change.note(note.to_owned()));
        note_parameters(change, &unit.stack, old, new);
        for id in diff.replaced.iter().filter(|_| !lifecycle.holds_nodes) {
            change.note(format!("replaces an {}", diff.type_of(id)));
        }
        notes.into_iter().for_each(|note| change.note(note));
        self.edited.entry(part.clone()).or_default().extend(&consequences);
        Described { consequences, held_back }
    }
}

/// Parameters tell what no key of the spec does, such as a new image or each hop of an upgrade.
fn note_parameters(change: &mut Change, stack: &Stack, old: &Revision, new: &Revision) {
    let telling =
        stack.inputs.iter().filter(|(_, input)| !matches!(input, Input::Generation | Input::PinnedFor));
    for (name, _) in telling {
        let (Some(from), Some(to)) = (old.text(name), new.text(name)) else { continue };
        let told =
            |edit: &SettingChange| (edit.from.as_deref(), edit.to.as_deref()) == (Some(from), Some(to));
        if from != to && !change.settings.iter().any(told) {
            let short = from.len().max(to.len()) <= LONGEST_SHOWN;
            change.note(if short {
                format!("{name}: {from} → {to}")
            } else {
                format!("{name} has changed")
            });
        }
    }
}

/// A finding at each setting that is to blame. `what` is what the edit would do.
fn refuse(lifecycle: &Lifecycle, settings: &[SettingChange], what: &str) -> Vec<Finding> {
    let mut causes = Vec::from_iter(
        settings.iter().filter(|setting| lifecycle.fixed_keys.contains(&setting.key.as_str())),
    );
    if causes.is_empty() {
        causes.extend(settings.first());
    }
    if causes.is_empty() {
        return vec![Finding::new(FIXED_AT_CREATION, KeyPath::of("name"), format!("the apply would {what}"))];
    }
    let blame = |SettingChange { key, from, to }: &SettingChange| {
        let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("nothing"));
        Finding::new(
            FIXED_AT_CREATION,
            KeyPath::of(key),
            format!("changing `{key}` from {from} to {to} would {what}"),
        )
    };
    causes.into_iter().map(blame).collect()
}
