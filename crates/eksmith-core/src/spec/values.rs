//! The readers of single values and of trees that pass through.

use std::time::Duration;

use ipnet::{IpNet, Ipv4Net};
use serde_json::{Number, Value as Json, json};

use super::read::{Read, Reader};
use super::shape::Shape;
use super::tree::{Node, Value};
use crate::finding::reading::AMBIGUOUS_VALUE;
use crate::model::{Batch, Taint, TaintEffect, Tree, Version, Word, Zones};
use crate::suggest::{choose, quoted};

impl Read for String {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        node.text().map(Self::from).or_else(|| reader.refuse(node, None))
    }

    fn shape() -> Shape {
        Shape::Text
    }
}

impl Read for bool {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        node.flag().or_else(|| {
            let meant = node.text().and_then(older_boolean);
            reader.refuse(node, meant.map(|meant| format!("Write `{meant}`: in YAML 1.2 this is text.")))
        })
    }

    fn shape() -> Shape {
        Shape::Flag
    }
}

/// What YAML 1.1 takes for a boolean, and YAML 1.2 for text.
fn older_boolean(text: &str) -> Option<bool> {
    match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Declares the reader of a scalar of a fixed form, from a parser and a source of hints.
macro_rules! form {
    ($kind:ty, $name:literal, $pattern:expr, $number:expr, $parse:expr, $hint:expr) => {
        impl Read for $kind {
            fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
                node.text().and_then($parse).or_else(|| reader.refuse(node, node.text().and_then($hint)))
            }

            fn shape() -> Shape {
                Shape::Form { name: $name, pattern: $pattern, number: $number }
            }
        }
    };
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// At most nine digits, with no zero in front, which some tools read as octal.
fn count(text: &str) -> Option<u32> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    digits.parse().ok().filter(|count: &u32| digits.len() <= 9 && count.to_string() == digits)
}

fn count_schema() -> Option<Json> {
    Some(json!({"type": "integer", "minimum": 0, "maximum": 999_999_999}))
}

form!(u32, "a whole number", r"^(0|[1-9][0-9]{0,8})(\.0)?$", count_schema(), count, |text: &str| {
    let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == ' ');
    let number: u32 = digits.parse().ok()?;
    Some(match digits == text {
        true if text.starts_with('0') => {
            format!("Write `{number}`: some tools read a leading zero as octal.")
        }
        true => "Write plain digits, nine at most.".into(),
        false => format!("Write `{number}`, with no unit."),
    })
});

form!(
    Version,
    "a Kubernetes version, as major.minor",
    r"^1\.(0|[1-9][0-9]{0,2})$",
    Some(json!({"type": "number", "exclusiveMinimum": 1, "exclusiveMaximum": 2})),
    |text: &str| text.parse().ok().filter(|version: &Version| version.minor < 1000),
    |text: &str| {
        Some(match Version::of_release(text) {
            Some(version) => format!("Write `\"{version}\"`: EKS chooses the patch release."),
            None => {
                "Name the version, such as `\"1.36\"`, so that it changes only when you change it.".into()
            }
        })
    }
);

form!(
    Duration,
    "a duration, such as `90s`, `15m` or `1h30m`",
    "^(0|([0-9]{1,5}[hms]){1,3})$",
    Some(json!({"const": 0})),
    duration,
    |text: &str| count(text).map(|count| format!("Give the unit: `{count}s` or `{count}m`."))
);

fn duration(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let seconds = |part: &str| {
        let units = [('h', 3600), ('m', 60), ('s', 1)];
        let (digits, factor) =
            units.into_iter().find_map(|(unit, factor)| Some((part.strip_suffix(unit)?, factor)))?;
        digits
            .parse::<u64>()
            .ok()
            .filter(|_| is_digits(digits) && digits.len() <= 5)
            .map(|count| count * factor)
    };
    let parts: Vec<u64> = text.split_inclusive(['h', 'm', 's']).map(seconds).collect::<Option<_>>()?;
    (1..=3).contains(&parts.len()).then(|| Duration::from_secs(parts.iter().sum()))
}

form!(
    Batch,
    "a count, or a percentage such as `33%`",
    r"^(0|[1-9][0-9]{0,8})(\.0)?%?$",
    count_schema(),
    |text: &str| text
        .strip_suffix('%')
        .map_or(count(text).map(Batch::Count), |n| count(n).map(Batch::Percent)),
    |_| None
);

macro_rules! ipv4_range {
    () => {
        r"((25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])\.){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9]?)[0-9])/(3[0-2]|[12]?[0-9])"
    };
}

fn range(text: &str) -> Option<IpNet> {
    text.parse().ok().filter(|range: &IpNet| matches!(range, IpNet::V6(_)) || range.to_string() == text)
}

fn range_hint(text: &str) -> Option<String> {
    let address: std::net::IpAddr = text.parse().ok()?;
    Some(format!("Add the prefix length. This one address is `{}`.", IpNet::from(address)))
}

form!(
    IpNet,
    "an address range, such as `203.0.113.0/24`",
    concat!("^(", ipv4_range!(), "|[0-9a-fA-F]*:[0-9a-fA-F:.]+/[0-9]{1,3})$"),
    None,
    range,
    range_hint
);

form!(
    Ipv4Net,
    "an IPv4 range, such as `10.0.0.0/16`",
    concat!("^", ipv4_range!(), "$"),
    None,
    |text: &str| range(text).and(text.parse().ok()),
    |_| None
);

form!(
    Taint,
    "a taint, as `key=value:Effect`",
    ":(NoSchedule|PreferNoSchedule|NoExecute)$",
    None,
    |text: &str| {
        let (pair, effect) = text.rsplit_once(':')?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Some(Taint { key: key.into(), value: value.into(), effect: TaintEffect::from_word(effect)? })
    },
    |text: &str| {
        let effect = text.rsplit_once(':').map_or("", |(_, effect)| effect);
        Some(format!("It must end in an effect. {}", choose(effect, &TaintEffect::ALL.map(Word::word))))
    }
);

impl Read for Zones {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match &node.value {
            Value::List(_) => Vec::read(node, reader).map(Self::Named),
            _ => node
                .text()
                .and_then(count)
                .map(|count| Self::Count(count as usize))
                .or_else(|| reader.refuse(node, None)),
        }
    }

    fn shape() -> Shape {
        Shape::Either(vec![u32::shape(), Shape::Sequence(Box::new(Shape::Text))])
    }
}

/// A path, and the spec file that it is relative to.
#[derive(Clone)]
pub(super) struct RelativePath {
    pub path: String,
    pub file: usize,
}

impl Read for RelativePath {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        String::read(node, reader).map(|path| Self { path, file: node.span.file })
    }

    fn shape() -> Shape {
        Shape::Text
    }
}

impl Read for Tree {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Some(entries) = node.entries() else { return reader.refuse(node, None) };
        let set = entries.iter().filter(|(_, entry)| !entry.node.is_null());
        Some(
            set.map(|(key, entry)| (key.to_string(), reader.below(key, |reader| typed(&entry.node, reader))))
                .collect(),
        )
    }

    fn shape() -> Shape {
        Shape::Tree
    }
}

/// A value that passes through, typed as YAML 1.2 has it, unless that would lose some of its digits.
fn typed(node: &Node, reader: &mut Reader) -> Json {
    match &node.value {
        Value::Null { .. } => Json::Null,
        Value::Map(_) => Tree::read(node, reader).into(),
        Value::List(items) => {
            let item =
                |(index, item): (usize, _)| reader.below(&index.to_string(), |reader| typed(item, reader));
            items.iter().enumerate().map(item).collect()
        }
        Value::Scalar { text, plain: false } => json!(**text),
        Value::Scalar { text, plain: true } => {
            if let Some(value) = node.flag().map(Json::from).or_else(|| exact_number(text).map(Json::from)) {
                return value;
            }
            let numeric = text.parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit());
            if numeric || older_boolean(text).is_some() {
                let message = format!("{} is passed on as text, just as it is written", quoted(text));
                let other = if numeric {
                    "a number, drop its extra zeros and exponent"
                } else {
                    "a boolean, write `true` or `false`"
                };
                reader.report(
                    AMBIGUOUS_VALUE,
                    message,
                    format!("If it is text, quote it. If it is {other}."),
                );
            }
            json!(**text)
        }
    }
}

fn exact_number(text: &str) -> Option<Number> {
    let in_radix = |prefix, radix| {
        let digits = text.strip_prefix(prefix).filter(|digits: &&str| !digits.starts_with('+'))?;
        u64::from_str_radix(digits, radix).ok().map(Number::from)
    };
    let whole = text.parse::<u64>().map(Number::from).or_else(|_| text.parse::<i64>().map(Number::from)).ok();
    let decimal = whole.or_else(|| Number::from_f64(text.parse().ok()?));
    let exact = decimal.filter(|number| {
        number.to_string() == text
            || (text.contains('.') && number.as_f64().is_some_and(|n| n.to_string() == text))
    });
    exact.or_else(|| in_radix("0x", 16)).or_else(|| in_radix("0o", 8))
}
