//! What CloudFormation would do to get from one revision of a stack to another.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::revision::references;
use super::{Binding, OnChange, Revision, Rules};
use crate::catalog;

/// The two revisions' resources with their parameters filled in, and what becomes of each by logical id.
pub struct Diff {
    old: Value,
    new: Value,
    pub added: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    pub replaced: BTreeSet<String>,
    /// Those replaced, too.
    pub changed: BTreeSet<String>,
}

impl Diff {
    pub fn between(old: &Revision, new: &Revision) -> Self {
        let (old, new) = (resources(old), resources(new));
        let only_in = |these: &Map<String, Value>, not: &Map<String, Value>| {
            these.keys().filter(|id| !not.contains_key(*id)).cloned().collect()
        };
        let kept: Vec<&String> = new.keys().filter(|id| old.contains_key(*id)).collect();
        // A replaced resource has a new id, which may replace those that refer to it.
        let mut replaced = BTreeSet::new();
        loop {
            let next: BTreeSet<String> = kept
                .iter()
                .filter(|id| is_replaced(&old[**id], &new[**id], &replaced))
                .map(|id| (*id).clone())
                .collect();
            if next == replaced {
                break;
            }
            replaced = next;
        }
        let changed = kept.into_iter().filter(|id| differs(Some(&old[*id]), Some(&new[*id]), &replaced));
        Self {
            added: only_in(&new, &old),
            removed: only_in(&old, &new),
            changed: changed.cloned().collect(),
            replaced,
            old: old.into(),
            new: new.into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }

    /// The rules of the properties that differ, each once. A resource that comes or goes has none that do.
    pub fn consequences(&self, rules: &Rules) -> Vec<OnChange> {
        let mut found = Vec::new();
        for (id, pointer, rule) in rules.iter().filter(|(id, ..)| self.changed.contains(*id)) {
            let [old, new] = self.property(id, pointer);
            let consequence = match rule {
                OnChange::RollIfDropped => drops_an_item(old, new).then_some(OnChange::Roll),
                _ => differs(old, new, &self.replaced).then_some(rule),
            };
            found.extend(consequence.filter(|rule| !found.contains(rule)));
        }
        found
    }

    /// The old and the new value at a JSON pointer below a resource's `Properties`.
    pub fn property(&self, id: &str, pointer: &str) -> [Option<&Value>; 2] {
        [&self.old, &self.new].map(|resources| resources[id]["Properties"].pointer(pointer))
    }

    /// The type of a resource on either side, such as `AWS::IAM::Role`.
    pub fn type_of(&self, id: &str) -> &str {
        self.new[id]["Type"].as_str().or(self.old[id]["Type"].as_str()).unwrap_or_default()
    }

    /// The resources that end, whether or not others take their place.
    pub fn lost(&self) -> BTreeSet<String> {
        self.removed.union(&self.replaced).cloned().collect()
    }

    /// A name that a replacement would need while the old resource still has it. CloudFormation makes the new
    /// resource first. CloudFormation User Guide, "Update behaviors of stack resources" and "Name type".
    pub fn name_clash(&self, rules: &Rules) -> Option<&str> {
        let mut names = rules
            .iter()
            .filter(|(id, _, rule)| *rule == OnChange::ReplaceByName && self.replaced.contains(*id));
        names.find_map(|(id, pointer, _)| {
            let [old, new] = self.property(id, pointer);
            new.filter(|_| old == new)?.as_str()
        })
    }
}

fn drops_an_item(old: Option<&Value>, new: Option<&Value>) -> bool {
    let [old, new] = [old, new].map(|list| list.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
    old.iter().any(|item| !new.contains(item))
}

fn is_replaced(old: &Value, new: &Value, replaced: &BTreeSet<String>) -> bool {
    let create_only = catalog::create_only(new["Type"].as_str().unwrap_or_default());
    old["Type"] != new["Type"]
        || create_only.iter().any(|pointer| {
            differs(old["Properties"].pointer(pointer), new["Properties"].pointer(pointer), replaced)
        })
}

fn differs(old: Option<&Value>, new: Option<&Value>, replaced: &BTreeSet<String>) -> bool {
    old != new
        || !replaced.is_empty()
            && new.is_some_and(|new| references(new).iter().any(|id| replaced.contains(*id)))
}

/// A revision's resources, with its parameters and conditions worked out.
pub fn resources(revision: &Revision) -> Map<String, Value> {
    let declared = revision.template["Resources"].as_object().into_iter().flatten();
    declared
        .filter(|(_, resource)| resource["Condition"].as_str().is_none_or(|name| holds(revision, name)))
        .filter_map(|(id, resource)| Some((id.clone(), evaluate(revision, resource)?)))
        .collect()
}

fn holds(revision: &Revision, condition: &str) -> bool {
    evaluate(revision, &revision.template["Conditions"][condition]) == Some(Value::Bool(true))
}

/// `None` stands for `AWS::NoValue`.
fn evaluate(revision: &Revision, value: &Value) -> Option<Value> {
    let fields = match value {
        Value::Array(items) => {
            return Some(items.iter().filter_map(|item| evaluate(revision, item)).collect());
        }
        Value::Object(fields) => fields,
        _ => return Some(value.clone()),
    };
    let function = fields.iter().next().filter(|_| fields.len() == 1);
    match function.map(|(name, argument)| (name.as_str(), argument)) {
        Some(("Ref", Value::String(name))) if name == "AWS::NoValue" => None,
        Some(("Ref", Value::String(name))) => {
            Some(parameter(revision, name).unwrap_or_else(|| value.clone()))
        }
        Some(("Fn::If", arguments)) => {
            let branch = if holds(revision, arguments[0].as_str()?) { 1 } else { 2 };
            evaluate(revision, &arguments[branch])
        }
        Some(("Fn::Equals", sides)) => {
            Some((evaluate(revision, &sides[0]) == evaluate(revision, &sides[1])).into())
        }
        Some(("Fn::Not", inner)) => Some((evaluate(revision, &inner[0])? == false).into()),
        Some(("Fn::Join", arguments)) => {
            let parts = evaluate(revision, &arguments[1])?;
            let texts: Option<Vec<&str>> =
                parts.as_array().and_then(|all| all.iter().map(Value::as_str).collect());
            Some(match texts {
                Some(texts) => texts.join(arguments[0].as_str()?).into(),
                None => json!({"Fn::Join": [arguments[0], parts]}),
            })
        }
        _ => Some(Value::Object(
            fields
                .iter()
                .filter_map(|(key, field)| Some((key.clone(), evaluate(revision, field)?)))
                .collect(),
        )),
    }
}

fn parameter(revision: &Revision, name: &str) -> Option<Value> {
    let is_list = revision.template["Parameters"][name]["Type"] == "CommaDelimitedList";
    Some(match revision.parameters.get(name)? {
        Binding::Text(text) if is_list => text.split(',').collect(),
        Binding::Text(text) => text.as_str().into(),
        pending => json!(pending),
    })
}
