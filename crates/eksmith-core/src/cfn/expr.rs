//! References in templates. Text is always a literal: nothing here substitutes into a string.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

/// A value that CloudFormation works out when it deploys a template.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Text(String),
    /// A parameter or a resource.
    Ref(String),
    GetAtt(String, &'static str),
    Join(&'static str, Vec<Expr>),
    /// The list that comma-separated text stands for.
    Split(Box<Expr>),
    Select(usize, Box<Expr>),
    /// The first so many /64 blocks of an IPv6 range.
    Ipv6Blocks(Box<Expr>, usize),
    Base64(Box<Expr>),
    /// The value if the condition holds; otherwise the property is left out.
    When(&'static str, Box<Expr>),
}

impl Expr {
    pub fn of(logical_id: impl Into<String>) -> Self {
        Self::Ref(logical_id.into())
    }

    pub fn arn_of(logical_id: impl Into<String>) -> Self {
        Self::GetAtt(logical_id.into(), "Arn")
    }

    pub fn account() -> Self {
        Self::of("AWS::AccountId")
    }

    /// The pieces end to end; plain text if they all are.
    pub fn concat(pieces: impl IntoIterator<Item = Self>) -> Self {
        let mut joined: Vec<Self> = Vec::new();
        for piece in pieces {
            match (joined.last_mut(), piece) {
                (Some(Self::Text(last)), Self::Text(next)) => last.push_str(&next),
                (_, piece) => joined.push(piece),
            }
        }
        match <[Self; 1]>::try_from(joined) {
            Ok([only]) => only,
            Err(several) => Self::Join("", several),
        }
    }
}

impl<T: Into<String>> From<T> for Expr {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        fn call<S: Serializer>(out: S, function: &str, argument: impl Serialize) -> Result<S::Ok, S::Error> {
            let mut map = out.serialize_map(Some(1))?;
            map.serialize_entry(function, &argument)?;
            map.end()
        }
        match self {
            Self::Text(text) => out.serialize_str(text),
            Self::Ref(name) => call(out, "Ref", name),
            Self::GetAtt(resource, attribute) => call(out, "Fn::GetAtt", (resource, attribute)),
            Self::Join(separator, pieces) => call(out, "Fn::Join", (separator, pieces)),
            Self::Split(text) => call(out, "Fn::Split", (",", text)),
            Self::Select(index, list) => call(out, "Fn::Select", (index, list)),
            Self::Ipv6Blocks(range, count) => call(out, "Fn::Cidr", (range, count, 64)),
            Self::Base64(text) => call(out, "Fn::Base64", text),
            Self::When(condition, value) => call(out, "Fn::If", (condition, value, Self::of("AWS::NoValue"))),
        }
    }
}

/// JSON to be carried inside a string. CloudFormation resolves `{{resolve:...}}` wherever it stands, so the
/// braces go as escapes, which the JSON's reader turns back. Two braces can only meet inside a string.
/// CloudFormation User Guide, "Using dynamic references to specify template values".
pub fn json_text(value: &Value) -> String {
    value.to_string().replace("{{", r"\u007b\u007b")
}
