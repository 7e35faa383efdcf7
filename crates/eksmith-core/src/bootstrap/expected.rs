//! Holds a tree of settings against what the program that reads it expects.

use serde_json::Value;

use crate::finding::bootstrap::{BAD_NODE_SETTING, BOOTSTRAP_CONFLICT, UNKNOWN_NODE_SETTING};
use crate::finding::{Finding, KeyPath};
use crate::model::Tree;
use crate::suggest;

/// What a value must look like. Names that expect the same are listed in one string, between spaces.
pub(super) enum Expected {
    Any,
    Flag,
    Integer,
    Text,
    OneOf(&'static str),
    List(&'static Expected),
    /// Any keys.
    Map(&'static Expected),
    /// These keys and no others.
    Closed(&'static [(&'static str, Expected)]),
    /// These keys, and perhaps some that are newer than this list.
    Open(&'static [(&'static str, Expected)]),
    /// Not the user's to set here, with the way out.
    Reserved(&'static str),
}

/// The way out for what eksmith knows better.
pub(super) const OURS: Expected =
    Expected::Reserved("Remove it: eksmith and the image set it from the cluster.");
pub(super) const LABELS: Expected = Expected::Reserved("Move it to the group's `labels`.");
pub(super) const TAINTS: Expected = Expected::Reserved("Move it to the group's `taints`.");

impl Expected {
    /// Every fault of `tree`, which stands at `path` and is read by `reader`.
    pub fn check_tree(&self, tree: &Tree, path: &KeyPath, reader: &str) -> Vec<Finding> {
        tree.iter().flat_map(|(key, value)| self.check_entry(key, value, &path.name(key), reader)).collect()
    }

    /// Every fault of one entry of a map, which stands at `path`.
    pub fn check_entry(&self, key: &str, value: &Value, path: &KeyPath, reader: &str) -> Vec<Finding> {
        let (Self::Closed(fields) | Self::Open(fields)) = self else {
            return if let Self::Map(expected) = self {
                expected.check(key, value, path, reader)
            } else {
                Vec::new()
            };
        };
        let known = || {
            fields
                .iter()
                .flat_map(|(names, expected)| names.split_whitespace().map(move |name| (name, expected)))
        };
        if let Some((_, expected)) = known().find(|(name, _)| *name == key) {
            return expected.check(key, value, path, reader);
        }
        let finding = |code| Finding::new(code, path.clone(), format!("{reader} has no `{key}`"));
        let letters =
            |name: &str| name.split('.').next().unwrap_or(name).replace(['-', '_'], "").to_lowercase();
        let distance = |name| strsim::osa_distance(&letters(name), &letters(key));
        let nearest = known().map(|(name, _)| (distance(name), name)).min();
        vec![match nearest {
            Some((distance, name)) if distance <= (key.len() / 5).min(2) => {
                finding(BAD_NODE_SETTING).help(format!("Did you mean `{name}`?"))
            }
            _ if matches!(self, Self::Open(_)) => finding(UNKNOWN_NODE_SETTING),
            _ => {
                let free = known().filter(|(_, expected)| !matches!(expected, Self::Reserved(_)));
                let names: Vec<&str> = free.map(|(name, _)| name).collect();
                finding(BAD_NODE_SETTING).help(suggest::choose(key, &names))
            }
        }]
    }

    fn check(&self, key: &str, value: &Value, path: &KeyPath, reader: &str) -> Vec<Finding> {
        let wanted = match (self, value) {
            (Self::Any, _) | (Self::Flag, Value::Bool(_)) | (Self::Text, Value::String(_)) => {
                return Vec::new();
            }
            (Self::Integer, _) if value.is_i64() => return Vec::new(),
            (Self::OneOf(words), _) if words.split(' ').any(|word| value == word) => return Vec::new(),
            (Self::List(expected), Value::Array(items)) => {
                let check = |(index, item)| expected.check(key, item, &path.name(index), reader);
                return items.iter().enumerate().flat_map(check).collect();
            }
            (Self::Map(_) | Self::Closed(_) | Self::Open(_), Value::Object(tree)) => {
                return self.check_tree(tree, path, reader);
            }
            (Self::Reserved(way_out), _) => {
                let message = format!("`{key}` would override what eksmith sets");
                return vec![Finding::new(BOOTSTRAP_CONFLICT, path.clone(), message).help(*way_out)];
            }
            (Self::Flag, _) => "true or false".into(),
            (Self::Integer, _) => "a whole number".into(),
            (Self::Text, _) => "a string".into(),
            (Self::OneOf(words), _) => format!("one of {}", words.replace(' ', ", ")),
            (Self::List(_), _) => "a list".into(),
            (Self::Map(_) | Self::Closed(_) | Self::Open(_), _) => "a map".into(),
        };
        let message = format!("{reader} takes {wanted} for `{key}`, not {value}");
        let help = match (self, value) {
            (Self::Text, Value::Number(_) | Value::Bool(_)) => "Put the value in quotes.".into(),
            _ => format!("Write {wanted}."),
        };
        vec![Finding::new(BAD_NODE_SETTING, path.clone(), message).help(help)]
    }
}
