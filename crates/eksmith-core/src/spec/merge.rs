//! The one rule by which files lie over one another, and groups over `defaults`.

use std::collections::btree_map;

use super::limits;
use super::tree::{Entries, Entry, Node, Value};
use crate::finding::reading::INPUT_LIMIT;
use crate::finding::{Finding, KeyPath, Span};

const GROUPS: &str = "nodeGroups";

/// The maps whose keys are names of the user's, where a name with nothing after it stands for no settings.
const COLLECTIONS: [&[&str]; 8] = [
    &[GROUPS],
    &["addons"],
    &["roles"],
    &["serviceAccounts"],
    &["fargateProfiles"],
    &["access", "entries"],
    &["defaults", "extraVolumes"],
    &[GROUPS, "*", "extraVolumes"],
];

/// One tree from the files' trees, with `defaults` under each group. Nulls stay, and read as absent.
pub(super) fn merge(mut files: Vec<Node>) -> Result<Node, Finding> {
    let mut group_layers = Vec::new();
    for file in &mut files {
        COLLECTIONS.iter().for_each(|path| spell_out_names(file, path));
        group_layers.extend(file.entries_mut().and_then(|entries| entries.remove(GROUPS)));
    }
    let mut files = files.into_iter();
    let nothing = Node { span: Span { file: 0, start: 0, end: 0 }, value: Value::Map(Entries::new()) };
    let mut root = files.next().unwrap_or(nothing);
    files.for_each(|file| overlay(&mut root, file));

    // Each layer of a group goes over the merged defaults in turn, so that its nulls find them there.
    let defaults = root.get("defaults").filter(|node| node.entries().is_some()).cloned();
    let (weight, mut total) = (defaults.as_ref().map_or(0, Node::weight), 0);
    for mut layer in group_layers {
        for (name, group) in layer.node.entries_mut().into_iter().flatten() {
            let is_new = root.get(GROUPS).and_then(|groups| groups.get(name)?.entries()).is_none();
            let Some(defaults) = defaults.as_ref().filter(|_| is_new) else { continue };
            total += weight;
            if total > limits::EXPANDED_BYTES {
                let limit = limits::EXPANDED_BYTES >> 20;
                let message = format!("`defaults` under every group expands to more than {limit} MiB");
                return Err(Finding {
                    span: Some(group.key),
                    ..Finding::new(INPUT_LIMIT, KeyPath::of("defaults"), message)
                });
            }
            let own = std::mem::replace(&mut group.node, defaults.clone());
            overlay(&mut group.node, own);
        }
        if let Some(entries) = root.entries_mut() {
            overlay_entries(entries, Entries::from([(GROUPS.into(), layer)]));
        }
    }
    Ok(root)
}

/// Turns `name:` and `name: true` into `name: {}`, so that they never unset what lies under them.
fn spell_out_names(node: &mut Node, path: &[&str]) {
    match path {
        [] => {
            if matches!(node.value, Value::Null { idle: true }) {
                node.value = Value::Map(Entries::new());
            }
            for Entry { node, .. } in node.entries_mut().into_iter().flat_map(Entries::values_mut) {
                if node.is_null() || node.flag() == Some(true) {
                    node.value = Value::Map(Entries::new());
                }
            }
        }
        ["*", rest @ ..] => {
            let children = node.entries_mut().into_iter().flat_map(Entries::values_mut);
            children.for_each(|child| spell_out_names(&mut child.node, rest));
        }
        [key, rest @ ..] => node.get_mut(key).into_iter().for_each(|child| spell_out_names(child, rest)),
    }
}

/// Maps merge by key at every depth, and anything else replaces.
fn overlay(under: &mut Node, over: Node) {
    under.span = over.span;
    match (&mut under.value, over.value) {
        (Value::Map(under), Value::Map(over)) => overlay_entries(under, over),
        (under, Value::Null { .. }) => *under = Value::Null { idle: false },
        (under, over) => *under = over,
    }
}

fn overlay_entries(under: &mut Entries, over: Entries) {
    for (name, entry) in over {
        match under.entry(name) {
            btree_map::Entry::Vacant(slot) => drop(slot.insert(entry)),
            btree_map::Entry::Occupied(slot) => {
                let slot = slot.into_mut();
                slot.key = entry.key;
                overlay(&mut slot.node, entry.node);
            }
        }
    }
}
