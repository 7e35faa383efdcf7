//! The user's text that CloudFormation would not leave as it is.

use serde_json::Value;

use crate::finding::synth::RESOLVED_BY_CLOUDFORMATION;
use crate::finding::{Finding, KeyPath};

/// CloudFormation replaces text that starts so. CloudFormation User Guide, "Using dynamic references to
/// specify template values".
const DYNAMIC_REFERENCE: &str = "{{resolve:";

/// Looks through all of the spec that stands in a template as it was written.
pub fn literal_text(value: &Value, path: &mut Vec<String>, found: &mut Vec<Finding>) {
    let keys: Vec<&str> = path.iter().map(String::as_str).collect();
    let complaint = match (&keys[..], value) {
        // These are encoded on their way, or never reach a template.
        (
            ["nodeGroups", _, "bootstrap" | "kubelet"] | ["addons", _, "config"] | ["autoscaler" | "drainer"],
            _,
        ) => return,
        ([.., key], _) if key.contains(DYNAMIC_REFERENCE) => {
            Some(format!("`{DYNAMIC_REFERENCE}` as a reference"))
        }
        (_, Value::String(text)) if text.contains(DYNAMIC_REFERENCE) => {
            Some(format!("`{DYNAMIC_REFERENCE}` as a reference"))
        }
        // Of the user's maps, these stand in a template as maps.
        (["nodeGroups", _, "labels"], Value::Object(map)) if map.len() == 1 && map.contains_key("Ref") => {
            Some("a lone label `Ref` as a function".into())
        }
        ([.., "tags", "Fn::Transform"], _) => Some("this key as a function".into()),
        ([above @ .., key], _)
            if above.contains(&"policies") && (*key == "Ref" || key.starts_with("Fn::")) =>
        {
            Some(format!("`{key}` as a function, but nothing in a spec is interpolated"))
        }
        _ => None,
    };
    if let Some(complaint) = complaint {
        let message = format!("CloudFormation would take {complaint}");
        return found.push(Finding::new(RESOLVED_BY_CLOUDFORMATION, KeyPath(path.clone()), message));
    }
    let mut descend = |key: String, inner| {
        path.push(key);
        literal_text(inner, path, found);
        path.pop();
    };
    match value {
        Value::Object(map) => map.iter().for_each(|(key, inner)| descend(key.clone(), inner)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, inner)| descend(index.to_string(), inner))
        }
        _ => {}
    }
}
