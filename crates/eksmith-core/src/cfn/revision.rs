//! One revision of a stack, and the revisions on the way from one to another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Binding, SETTINGS, digest_of, output, seal};
use crate::model::{Pairs, Version};

/// All that CloudFormation is told about a stack.
#[derive(Clone, Debug)]
pub struct Revision {
    pub template: Arc<Value>,
    pub parameters: BTreeMap<String, Binding>,
    pub tags: Pairs,
}

impl Revision {
    pub fn is(&self, other: &Self) -> bool {
        digest_of(&self.template) == digest_of(&other.template)
            && self.parameters == other.parameters
            && self.tags == other.tags
    }

    /// A parameter's value, if it is known already.
    pub fn text(&self, parameter: &str) -> Option<&str> {
        match self.parameters.get(parameter)? {
            Binding::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The Kubernetes version that its pins were chosen for.
    pub fn pinned_version(&self) -> Option<Version> {
        self.text(output::PINNED_FOR)?.split(' ').next()?.parse().ok()
    }

    /// The parameters and resources that an output is made from.
    pub fn behind_output(&self, key: &str) -> BTreeSet<&str> {
        references(&self.template["Outputs"][key])
    }

    /// Each parameter that the template declares, with its default as text.
    pub fn defaults(template: &Value) -> impl Iterator<Item = (&String, String)> {
        template["Parameters"].as_object().into_iter().flatten().map(|(name, declared)| {
            let default = match &declared["Default"] {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                number => number.to_string(),
            };
            (name, default)
        })
    }

    /// A map of text that the template keeps in its metadata.
    pub fn record(&self, pointer: &str) -> Pairs {
        self.template.pointer(pointer).map(pairs).unwrap_or_default()
    }

    /// This revision with other values at these JSON pointers.
    pub fn with(&self, values: impl IntoIterator<Item = (String, Value)>) -> Self {
        let mut template = (*self.template).clone();
        values.into_iter().for_each(|(pointer, value)| put_at(&mut template, &pointer, Some(value)));
        seal(&mut template);
        Self { template: Arc::new(template), ..self.clone() }
    }

    /// This revision, with resources that outlive their stack (CloudFormation Template Reference, "DeletionPolicy
    /// attribute").
    pub fn retaining_all(&self) -> Self {
        let ids = self.template["Resources"].as_object().into_iter().flatten().map(|(id, _)| id);
        self.with(ids.map(|id| (format!("/Resources/{id}/DeletionPolicy"), "Retain".into())))
    }

    /// A revision on the way from `old` to this one: nothing is removed yet, and what `pointers` name is as
    /// it was, with the parameters that it uses.
    pub fn keeping(&self, old: &Self, pointers: &[String]) -> Self {
        let mut template = (*self.template).clone();
        for section in ["Resources", "Parameters", "Conditions", "Outputs"] {
            for (key, value) in old.template[section].as_object().into_iter().flatten() {
                if template[section][key].is_null() {
                    template[section][key] = value.clone();
                }
            }
        }
        let mut parameters = old.parameters.clone();
        parameters.extend(self.parameters.clone());
        // The old settings stay on record, so that a run which is cut off here shows the same edit again.
        for pointer in pointers.iter().map(String::as_str).chain([SETTINGS]) {
            // A resource that is new has no old value to keep, so all of it waits.
            let resource = pointer.split_once("/Properties/").map(|(resource, _)| resource);
            let pointer =
                resource.filter(|resource| old.template.pointer(resource).is_none()).unwrap_or(pointer);
            let kept = old.template.pointer(pointer);
            put_at(&mut template, pointer, kept.cloned());
            for name in kept.map(references).unwrap_or_default() {
                if let Some(value) = old.parameters.get(name) {
                    parameters.insert(name.to_owned(), value.clone());
                }
            }
        }
        seal(&mut template);
        Self { template: Arc::new(template), parameters, tags: self.tags.clone() }
    }
}

/// The text values of a JSON object.
pub fn pairs(object: &Value) -> Pairs {
    let entries = object.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// The parameters and resources that a piece of a template refers to.
pub fn references(value: &Value) -> BTreeSet<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => match (&value["Ref"], &value["Fn::GetAtt"][0]) {
            (Value::String(name), _) | (_, Value::String(name)) => BTreeSet::from([name.as_str()]),
            _ => fields.values().flat_map(references).collect(),
        },
        _ => BTreeSet::new(),
    }
}

/// Sets or removes what a JSON pointer names, if its parent is there.
fn put_at(template: &mut Value, pointer: &str, value: Option<Value>) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    let Some(Value::Object(fields)) = template.pointer_mut(parent) else { return };
    match value {
        Some(value) => fields.insert(key.to_owned(), value),
        None => fields.remove(key),
    };
}
