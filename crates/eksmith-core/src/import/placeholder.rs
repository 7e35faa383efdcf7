//! Values that a template or a person was meant to fill in: `${NAME}`, `$NAME`, `{{ name }}` and `<name>`.

use std::collections::{BTreeMap, BTreeSet};

use super::document::{Doc, DocValue};
use super::{Remark, RemarkKind};
use crate::finding::KeyPath;

/// What EKS itself fills in, in a user name.
const EKS_VARIABLES: [&str; 5] =
    ["{{SessionName}}", "{{SessionNameRaw}}", "{{AccountID}}", "{{AccessKeyID}}", "{{EC2PrivateDNSName}}"];

fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.match_indices(open).filter_map(move |(start, _)| {
        let end = start + text[start..].find(close)? + close.len();
        Some(&text[start..end])
    })
}

/// Each `${NAME}` of a text.
pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    between(text, "${", "}")
}

/// Each `${NAME}` and `{{ name }}` of a text.
pub fn braced(text: &str) -> impl Iterator<Item = &str> {
    variables(text).chain(between(text, "{{", "}}"))
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// The first placeholder of a text.
pub fn find(text: &str) -> Option<&str> {
    // IAM fills in `${aws:username}` and its like.
    let is_iam = |variable: &str| {
        variable[2..].split_once(':').is_some_and(|(service, key)| {
            service
                .chars()
                .all(|character| character.is_ascii_lowercase() || "-.0123456789".contains(character))
                && key.starts_with(char::is_alphabetic)
        })
    };
    let is_prompt = |angled: &&str| angled[1..].starts_with(char::is_alphabetic) && !text.contains("</");
    (variables(text).find(|variable| !is_iam(variable)))
        .or_else(|| between(text, "{{", "}}").find(|found| !EKS_VARIABLES.contains(found)))
        .or_else(|| between(text, "<", ">").find(is_prompt))
        .or_else(|| text.strip_prefix('$').filter(|name| is_name(name)).map(|_| text))
}

/// Fills in each `${NAME}`, and a `$NAME` that is the whole text, and records the names that it met.
pub fn fill(text: &str, values: &BTreeMap<String, String>, met: &mut BTreeSet<String>) -> String {
    let mut look_up = |name: &str| values.get(name).inspect(|_| met.extend([name.into()]));
    if let Some(value) = text.strip_prefix('$').and_then(&mut look_up) {
        return value.clone();
    }
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_string();
    for part in parts {
        match part.split_once('}').and_then(|(name, rest)| Some((look_up(name)?, rest))) {
            Some((value, rest)) => filled.extend([value, rest]),
            None => filled.extend(["${", part]),
        }
    }
    filled
}

/// Points out every placeholder below `doc`, with its place in the result.
pub fn list(doc: &Doc, path: &KeyPath, line: Option<usize>, out: &mut Vec<Remark>) {
    let line = doc.line.or(line);
    let own = if let DocValue::Text(text) = &doc.value { find(text) } else { None };
    if let Some(found) = own.or_else(|| find(path.0.last()?)) {
        let name = found.strip_prefix('$').map(|name| name.trim_start_matches('{').trim_end_matches('}'));
        let message =
            match name.filter(|name| name.split(['.', ':']).all(|part| part.is_empty() || is_name(part))) {
                Some(name) => format!("replace {found}, or import with --set {name}=VALUE"),
                None => format!("replace {found}"),
            };
        out.push(Remark::new(RemarkKind::Placeholder, line, &path.to_string(), &message));
    }
    match &doc.value {
        DocValue::List(items) => {
            items.iter().enumerate().for_each(|(index, item)| list(item, &path.name(index), line, out));
        }
        _ => doc.entries().iter().for_each(|(key, value)| list(value, &path.name(key), line, out)),
    }
}
