//! What CloudFormation would do to get from one shape of a stack to another.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::Binding;
use super::shape::{Shape, references};
use crate::catalog;

/// The two shapes' resources with their parameters filled in, and what becomes of each by logical id.
pub(super) struct Diff {
    pub old: Value,
    pub new: Value,
    pub added: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    pub replaced: BTreeSet<String>,
    /// Those replaced, too.
    pub changed: BTreeSet<String>,
}

impl Diff {
    pub fn between(old: &Shape, new: &Shape) -> Self {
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

    /// Whether anything differs at these pointers into a template, all below `/Resources`.
    pub fn touches(&self, pointers: &[&str]) -> bool {
        let mut below = pointers.iter().filter_map(|pointer| pointer.strip_prefix("/Resources"));
        below.any(|pointer| differs(self.old.pointer(pointer), self.new.pointer(pointer), &self.replaced))
    }

    /// The resources that end, whether or not others take their place.
    pub fn lost(&self) -> BTreeSet<String> {
        self.removed.union(&self.replaced).cloned().collect()
    }

    /// A name that a replacement would need while the old resource still has it.
    pub fn name_clash(&self) -> Option<&str> {
        self.replaced.iter().find_map(|id| {
            let property = match self.new[id]["Type"].as_str()? {
                "AWS::IAM::Role" => "RoleName",
                "AWS::EKS::AccessEntry" => "PrincipalArn",
                _ => return None,
            };
            let name = self.new[id]["Properties"][property].as_str()?;
            (self.old[id]["Properties"][property] == name).then_some(name)
        })
    }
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

/// A shape's resources, with its parameters and conditions worked out.
pub(super) fn resources(shape: &Shape) -> Map<String, Value> {
    let declared = shape.template["Resources"].as_object().into_iter().flatten();
    declared
        .filter(|(_, resource)| resource["Condition"].as_str().is_none_or(|name| holds(shape, name)))
        .filter_map(|(id, resource)| Some((id.clone(), evaluate(shape, resource)?)))
        .collect()
}

fn holds(shape: &Shape, condition: &str) -> bool {
    evaluate(shape, &shape.template["Conditions"][condition]) == Some(Value::Bool(true))
}

/// `None` stands for `AWS::NoValue`.
fn evaluate(shape: &Shape, value: &Value) -> Option<Value> {
    let fields = match value {
        Value::Array(items) => return Some(items.iter().filter_map(|item| evaluate(shape, item)).collect()),
        Value::Object(fields) => fields,
        _ => return Some(value.clone()),
    };
    let function = fields.iter().next().filter(|_| fields.len() == 1);
    match function.map(|(name, argument)| (name.as_str(), argument)) {
        Some(("Ref", Value::String(name))) if name == "AWS::NoValue" => None,
        Some(("Ref", Value::String(name))) => Some(parameter(shape, name).unwrap_or_else(|| value.clone())),
        Some(("Fn::If", arguments)) => {
            let branch = if holds(shape, arguments[0].as_str()?) { 1 } else { 2 };
            evaluate(shape, &arguments[branch])
        }
        Some(("Fn::Equals", sides)) => {
            Some((evaluate(shape, &sides[0]) == evaluate(shape, &sides[1])).into())
        }
        Some(("Fn::Not", inner)) => Some((evaluate(shape, &inner[0])? == false).into()),
        Some(("Fn::Join", arguments)) => {
            let parts = evaluate(shape, &arguments[1])?;
            let texts: Option<Vec<&str>> =
                parts.as_array().and_then(|all| all.iter().map(Value::as_str).collect());
            Some(match texts {
                Some(texts) => texts.join(arguments[0].as_str()?).into(),
                None => json!({"Fn::Join": [arguments[0], parts]}),
            })
        }
        _ => Some(Value::Object(
            fields.iter().filter_map(|(key, field)| Some((key.clone(), evaluate(shape, field)?))).collect(),
        )),
    }
}

fn parameter(shape: &Shape, name: &str) -> Option<Value> {
    let is_list = shape.template["Parameters"][name]["Type"] == "CommaDelimitedList";
    Some(match shape.parameters.get(name)? {
        Binding::Text(text) if is_list => text.split(',').collect(),
        Binding::Text(text) => text.as_str().into(),
        pending => json!(pending),
    })
}
