//! YAML as a small tree that keeps each scalar's text, its quoting and its place.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::finding::{KeyPath, Span};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub span: Span,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// `idle`: nothing was written after the key, and no earlier layer had a value for it to unset.
    Null {
        idle: bool,
    },
    /// `plain`: neither quoted nor tagged as text, so it may be a number or a boolean.
    Scalar {
        text: Arc<str>,
        plain: bool,
    },
    List(Vec<Node>),
    Map(Entries),
}

pub(crate) type Entries = BTreeMap<Arc<str>, Entry>;

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: Span,
    pub node: Node,
}

/// What one value counts for against [`super::limits::EXPANDED_BYTES`], beside its text.
pub(super) const NODE_WEIGHT: usize = 32;

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The boolean that it spells, quoted or not.
    pub fn flag(&self) -> Option<bool> {
        match self.text()? {
            "true" | "True" | "TRUE" => Some(true),
            "false" | "False" | "FALSE" => Some(false),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null { .. })
    }

    pub fn entries(&self) -> Option<&Entries> {
        match &self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn entries_mut(&mut self) -> Option<&mut Entries> {
        match &mut self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        Some(&self.entries()?.get(key)?.node)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        Some(&mut self.entries_mut()?.get_mut(key)?.node)
    }

    /// Roughly the bytes that a copy of it takes.
    pub fn weight(&self) -> usize {
        NODE_WEIGHT
            + match &self.value {
                Value::Null { .. } => 0,
                Value::Scalar { text, .. } => text.len(),
                Value::List(items) => items.iter().map(Node::weight).sum(),
                Value::Map(entries) => {
                    entries.iter().map(|(key, entry)| key.len() + entry.node.weight()).sum()
                }
            }
    }

    /// The place of the setting at `path`, or of its nearest written ancestor.
    pub fn locate(&self, path: &KeyPath) -> Span {
        let (mut node, mut place) = (self, self.span);
        for step in &path.0 {
            let below = match &node.value {
                Value::Map(entries) => entries.get(step.as_str()).map(|entry| (&entry.node, entry.place())),
                Value::List(items) => item(items, step).map(|item| (item, item.span)),
                _ => None,
            };
            match below {
                Some(found) => (node, place) = found,
                // The model may have a level that the user left out: a list of one, or a policy's `Statement`.
                None if step == "0" || step == "Statement" => {}
                None => break,
            }
        }
        place
    }

    /// Whether the model's `text` is what this list item resolved to, or the key of this taint.
    fn resolves_to(&self, text: &str) -> bool {
        match &self.value {
            Value::Scalar { text: own, .. } => {
                own.strip_prefix(text).is_some_and(|rest| rest.starts_with(['=', ':']))
                    || text.strip_suffix(&**own).is_some_and(|rest| rest.ends_with('/'))
            }
            Value::Map(entries) => entries.values().any(|entry| entry.node.text() == Some(text)),
            _ => false,
        }
    }
}

/// The model sorts its lists, so checks name an item by its text rather than by its position.
fn item<'a>(items: &'a [Node], step: &str) -> Option<&'a Node> {
    let by_position = step.parse().ok().and_then(|index: usize| items.get(index));
    by_position
        .or_else(|| items.iter().find(|item| item.text() == Some(step)))
        .or_else(|| items.iter().find(|item| item.resolves_to(step)))
}

impl Entry {
    /// The key, and its value too if that is a scalar.
    fn place(&self) -> Span {
        let value = self.node.span;
        let follows = self.node.text().is_some() && value.file == self.key.file && value.end > self.key.end;
        if follows { Span { end: value.end, ..self.key } } else { self.key }
    }
}
