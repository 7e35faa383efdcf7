//! Keeps users' text literal. All that comes out is ASCII that CloudFormation leaves alone.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::model::Tree;

/// CloudFormation resolves what follows this, wherever in a template it stands. CloudFormation User Guide,
/// "Using dynamic references to specify template values".
const DYNAMIC_REFERENCE: &str = "{{resolve";

/// Whether `text` can stand in a template as it is.
pub(super) fn is_plain(text: &str) -> bool {
    text.chars().all(|c| matches!(c, ' '..='~' | '\n' | '\t')) && !text.contains(DYNAMIC_REFERENCE)
}

pub(super) fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Base64 in lines as long as MIME allows. 57 bytes make the 76 characters of RFC 2045.
pub(super) fn base64_lines(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().chunks(57).map(|line| base64(line) + "\n").collect()
}

/// A double-quoted string, in the escapes that YAML and TOML share.
pub(super) fn string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        ' '..='~' => c.into(),
        ..='\u{ffff}' => format!("\\u{:04X}", u32::from(c)),
        _ => format!("\\U{:08X}", u32::from(c)),
    };
    let escaped: String = text.chars().map(escape).collect();
    format!("\"{}\"", escaped.replace(DYNAMIC_REFERENCE, "{\\u007Bresolve"))
}

/// A value on one line. YAML and TOML differ only in what `joins` a key to its value.
pub(super) fn inline(value: &Value, joins: &str) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, joins)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(tree) => {
            let pairs = tree.iter().map(|(key, value)| string(key) + joins + &inline(value, joins));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// A YAML mapping in block style.
pub(super) fn yaml(tree: &Tree) -> String {
    const NOT_TEXT: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let entry = |(key, value): (&String, &Value)| {
        let bare = key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(|c| c.is_ascii_alphanumeric())
            && !NOT_TEXT.contains(&key.to_lowercase().as_str());
        let key = if bare { key.clone() } else { string(key) };
        let below: Vec<String> = match value {
            Value::Object(tree) => yaml(tree).lines().map(String::from).collect(),
            Value::Array(items) => items.iter().map(|item| format!("- {}", inline(item, ": "))).collect(),
            _ => Vec::new(),
        };
        if below.is_empty() {
            format!("{key}: {}\n", inline(value, ": "))
        } else {
            format!("{key}:\n  {}\n", below.join("\n  "))
        }
    };
    tree.iter().map(entry).collect()
}

/// One word for bash, on one line.
pub(super) fn bash(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,".contains(c)) {
        return text.into();
    }
    if is_plain(text) && !text.contains(['\'', '\n']) {
        return format!("'{text}'");
    }
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"'\\{".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("$'{}'", text.bytes().map(escape).collect::<String>())
}
