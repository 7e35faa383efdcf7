//! One state of a stack, and the states between two of them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use super::{Binding, SettingChange};
use crate::model::Pairs;
use crate::stack::{SETTINGS, output};
use crate::synth;

/// All that CloudFormation is told about a stack.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub template: Rc<Value>,
    pub parameters: BTreeMap<String, Binding>,
    pub tags: Pairs,
}

pub(super) fn digest_of(template: &Value) -> Option<&str> {
    template["Outputs"][output::DIGEST]["Value"].as_str()
}

impl Shape {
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

    /// A map of text that the template keeps in its metadata.
    pub fn record(&self, pointer: &str) -> Pairs {
        self.template.pointer(pointer).map(pairs).unwrap_or_default()
    }

    pub fn settings_changed_to(&self, new: &Pairs) -> Vec<SettingChange> {
        let old = self.record(SETTINGS);
        let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        keys.into_iter()
            .map(|key| SettingChange {
                key: key.clone(),
                from: old.get(key).cloned(),
                to: new.get(key).cloned(),
            })
            .filter(|change| change.from != change.to)
            .collect()
    }

    /// A state on the way from `old` to this one: nothing is removed yet, and what `pointers` name is as
    /// it was, with the parameters that it uses.
    pub fn keeping(&self, old: &Self, pointers: &[&str]) -> Self {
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
        for pointer in pointers.iter().chain(&[SETTINGS]) {
            let kept = old.template.pointer(pointer);
            graft(&mut template, pointer, kept.cloned());
            for name in kept.map(references).unwrap_or_default() {
                if let Some(value) = old.parameters.get(name) {
                    parameters.insert(name.to_owned(), value.clone());
                }
            }
        }
        synth::seal(&mut template);
        Self { template: Rc::new(template), parameters, tags: self.tags.clone() }
    }
}

/// The text values of a JSON object.
pub(super) fn pairs(object: &Value) -> Pairs {
    let entries = object.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// The parameters and resources that a piece of a template refers to.
pub(super) fn references(value: &Value) -> BTreeSet<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => match (&value["Ref"], &value["Fn::GetAtt"][0]) {
            (Value::String(name), _) | (_, Value::String(name)) => BTreeSet::from([name.as_str()]),
            _ => fields.values().flat_map(references).collect(),
        },
        _ => BTreeSet::new(),
    }
}

fn graft(template: &mut Value, pointer: &str, value: Option<Value>) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    let Some(Value::Object(fields)) = template.pointer_mut(parent) else { return };
    match value {
        Some(value) => fields.insert(key.to_owned(), value),
        None => fields.remove(key),
    };
}
