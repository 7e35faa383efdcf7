//! Writes a document as YAML that reads like a person's, and gives every text back byte for byte.

use std::fmt::Write;

use super::document::{Doc, DocValue};
use super::foreign::boolean;

/// How long a line may get before a collection is spread over several.
const WIDTH: usize = 100;

/// The top-level map, with a blank line before each section.
pub fn write(spec: &Doc) -> String {
    let mut out = String::new();
    for (key, value) in spec.entries() {
        if !value.entries().is_empty() && !["attach", "tags"].contains(&key.as_str()) {
            out.push('\n');
        }
        entry(key, value, 0, &mut out);
    }
    out
}

/// Writes `key: value`, where the line has been indented already.
fn entry(key: &str, value: &Doc, indent: usize, out: &mut String) {
    let key = scalar(key);
    out.push_str(&key);
    out.push(':');
    // The top level and the names under it read best as blocks.
    let spread =
        indent <= 2 && value.entries().iter().any(|(_, inner)| indent == 0 || inner.as_text().is_none());
    after_marker(value, indent, if spread { 0 } else { WIDTH.saturating_sub(indent + key.len() + 2) }, out);
}

/// Writes what follows a `:` or a `-` at `indent`, in flow style if that takes no more than `room`.
fn after_marker(doc: &Doc, indent: usize, room: usize, out: &mut String) {
    let inner = " ".repeat(indent + 2);
    match (&doc.value, flow(doc, 2).filter(|text| text.len() <= room.max(2))) {
        (DocValue::Script(text), _) if fits_block(text) => block(text, &inner, out),
        (DocValue::Text(text), _) if text.contains('\n') && fits_block(text) => block(text, &inner, out),
        (_, Some(text)) => writeln!(out, " {text}").expect("a string takes any text"),
        (DocValue::List(items), None) => {
            out.push('\n');
            for item in items {
                out.push_str(&inner);
                out.push('-');
                list_item(item, indent + 2, out);
            }
        }
        (DocValue::Map(entries), None) => {
            out.push('\n');
            for (key, value) in entries {
                out.push_str(&inner);
                entry(key, value, indent + 2, out);
            }
        }
        (_, None) => writeln!(out, " {}", single(doc)).expect("a string takes any text"),
    }
}

fn list_item(item: &Doc, indent: usize, out: &mut String) {
    let room = WIDTH.saturating_sub(indent + 2);
    if item.entries().is_empty() || flow(item, 2).is_some_and(|text| text.len() <= room) {
        return after_marker(item, indent, room, out);
    }
    for (index, (key, value)) in item.entries().iter().enumerate() {
        out.push_str(&" ".repeat(if index == 0 { 1 } else { indent + 2 }));
        entry(key, value, indent + 2, out);
    }
}

/// The value on one line, if it nests no deeper than `depth` and holds no script.
fn flow(doc: &Doc, depth: usize) -> Option<String> {
    let parts: Option<Vec<String>> = match &doc.value {
        DocValue::Script(_) => return None,
        DocValue::Text(text) if text.contains('\n') => return None,
        DocValue::Null | DocValue::Bare(_) | DocValue::Text(_) => return Some(single(doc)),
        DocValue::List(items) => items.iter().map(|item| flow(item, depth.checked_sub(1)?)).collect(),
        DocValue::Map(entries) => entries
            .iter()
            .map(|(key, value)| Some(format!("{}: {}", scalar(key), flow(value, depth.checked_sub(1)?)?)))
            .collect(),
    };
    let parts = parts?.join(", ");
    Some(if matches!(doc.value, DocValue::List(_)) { format!("[{parts}]") } else { format!("{{{parts}}}") })
}

fn single(doc: &Doc) -> String {
    match &doc.value {
        DocValue::Bare(text) => text.clone(),
        DocValue::Text(text) | DocValue::Script(text) => scalar(text),
        _ => "null".into(),
    }
}

/// Characters that YAML forbids, or that some reader takes for a line end.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Text without quotes where neither YAML 1.1 nor 1.2 can take it for anything else.
fn scalar(text: &str) -> String {
    let inner = |character: char| character.is_ascii_alphanumeric() || "-_./:=+@ ".contains(character);
    let is_cidr = text.parse::<ipnet::Ipv4Net>().is_ok();
    let plain = (is_cidr || text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/'))
        && text.chars().all(inner)
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && !text.contains(" -")
        && boolean(text).is_none()
        && !["null", "y", "n"].contains(&text.to_ascii_lowercase().as_str())
        && text.parse::<f64>().is_err();
    if plain {
        return text.into();
    }
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if is_unprintable(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Blank lines at the end would take in the blank line that follows a section.
fn fits_block(text: &str) -> bool {
    let last_line = text.strip_suffix('\n').unwrap_or(text).rsplit('\n').next().unwrap_or_default();
    !last_line.trim().is_empty()
        && !text.contains(|character| is_unprintable(character) && !matches!(character, '\n' | '\t'))
}

fn block(text: &str, indent: &str, out: &mut String) {
    // Without the digit, leading white space would be taken for indentation.
    let width = if text.starts_with([' ', '\t', '\n']) { "2" } else { "" };
    let chomp = if text.ends_with('\n') { "" } else { "-" };
    out.push_str(&format!(" |{width}{chomp}\n"));
    for line in text.lines() {
        out.push_str(&format!("{}{line}\n", if line.is_empty() { "" } else { indent }));
    }
}
