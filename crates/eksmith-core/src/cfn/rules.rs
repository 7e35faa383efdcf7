//! What changing a property does. The line that writes the property says so, and the planner only reads it.

use std::collections::BTreeMap;

/// The consequence of giving a property another value, or of adding or removing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChange {
    /// CloudFormation changes the resource, and nothing else follows.
    InPlace,
    /// In place, but AWS takes it only in an update that changes nothing of another kind.
    OwnUpdate(UpdateKind),
    /// In place. While that kind of update is held back, this waits until it has been made.
    InPlaceAfter(UpdateKind),
    /// In place. In an upgrade it waits until the nodes have the new version.
    InPlaceAfterNodes,
    /// In place. But a `NoExecute` taint that running nodes lack would have Kubernetes delete their pods at once,
    /// whatever their budgets, so then a new group takes over (Kubernetes docs, "Taints and Tolerations").
    InPlaceUnlessEvicting,
    /// In place, once the group's size is within it: AWS would launch nodes all at once to get there.
    MinSize,
    /// In place, once the group's size is within it: AWS would end nodes of its own choice to get there.
    MaxSize,
    /// CloudFormation makes a new resource, and then deletes the old one.
    Replace,
    /// The same, and the value is a name that only one resource can have at a time.
    ReplaceByName,
    /// Nodes take it at launch, and so get it only by being replaced.
    Roll,
    /// Of a list: the nodes that were launched for an item which goes are replaced.
    RollIfDropped,
    /// EKS replaces the nodes with those of another release.
    UpgradeNodes,
    /// A live group keeps it for life, so a new group takes over from the old one.
    NewGeneration,
    /// The edit is refused. The text says what it would do.
    Refuse(&'static str),
}

/// One of the kinds of update that a resource takes one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UpdateKind {
    /// The lowest is made first.
    pub order: u8,
    /// What its step is called, before the part's name.
    pub title: &'static str,
}

/// JSON pointers below one resource's `Properties`, each with its rule.
pub(super) type PropertyRules = Vec<(&'static str, OnChange)>;

/// The rules of one template. They are never stored, and those that say [`OnChange::InPlace`] are left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// By logical id.
    pub(super) resources: BTreeMap<String, PropertyRules>,
    /// Outputs that describe a property, and so must change in the same update.
    pub(super) outputs: PropertyRules,
}

impl Rules {
    /// Each resource's logical id, a JSON pointer below its `Properties`, and the rule for what stands there.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &'static str, OnChange)> {
        let resources = self.resources.iter();
        resources
            .flat_map(|(id, rules)| rules.iter().map(move |(pointer, rule)| (id.as_str(), *pointer, *rule)))
    }

    /// The JSON pointers into the template of all that has one of the chosen rules.
    pub(crate) fn pointers(&self, chosen: impl Fn(OnChange) -> bool) -> Vec<String> {
        let properties = self.iter().filter(|(.., rule)| chosen(*rule));
        let outputs = self.outputs.iter().filter(|(_, rule)| chosen(*rule));
        (properties.map(|(id, pointer, _)| format!("/Resources/{id}/Properties{pointer}")))
            .chain(outputs.map(|(key, _)| format!("/Outputs/{key}")))
            .collect()
    }
}
