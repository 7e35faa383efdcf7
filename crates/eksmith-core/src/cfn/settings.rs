//! The record of the spec keys that shaped a template, by which a later plan says what changed.

use serde_json::Value;

use super::names;
use crate::model::Pairs;

const LONGEST_VALUE: usize = 80;
/// Keys whose value is a tree of any size in another program's terms. Only its first level is spelt out.
const TREES: [&str; 3] = ["config", "settings", "policies"];

pub struct Settings<'a> {
    pub spec: &'a Value,
    pairs: Pairs,
}

impl<'a> Settings<'a> {
    pub fn new(spec: &'a Value) -> Self {
        Self { spec, pairs: Pairs::new() }
    }

    /// Records all that lies under a path of fixed keys.
    pub fn record(&mut self, dotted: &str) {
        let value = dotted.split('.').fold(self.spec, |value, key| &value[key]);
        self.put(dotted, value);
    }

    /// Records these keys of one section.
    pub fn record_keys(&mut self, section: &str, keys: &[&str]) {
        for key in keys {
            self.record(&format!("{section}.{key}"));
        }
    }

    /// Records all that lies under one of the user's names, which may hold dots.
    pub fn record_named(&mut self, section: &str, name: &str) {
        self.put(&format!("{section}.{name}"), &self.spec[section][name]);
    }

    /// Records a value, or each value of a map, under `key`.
    pub fn put(&mut self, key: &str, value: &Value) {
        let Value::Object(map) = value else { return self.put_whole(key, value) };
        let is_tree = key.rsplit('.').next().is_some_and(|last| TREES.contains(&last));
        for (name, inner) in map {
            let key = format!("{key}.{name}");
            if is_tree { self.put_whole(&key, inner) } else { self.put(&key, inner) }
        }
    }

    fn put_whole(&mut self, key: &str, value: &Value) {
        let text = match value {
            Value::Null => return,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        // CloudFormation would change such text: see `json_text` for braces, and `body` for what is not
        // ASCII.
        let fits = text.len() <= LONGEST_VALUE && text.is_ascii() && !text.contains("{{");
        let text = if fits { text } else { format!("sha256:{}", names::digest(text, 8)) };
        self.pairs.insert(key.replace("{{", "{ { "), text);
    }

    pub fn into_pairs(self) -> Pairs {
        self.pairs
    }
}
