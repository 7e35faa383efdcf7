//! What a reader accepts, as data: the source of the JSON Schema and of the spec reference.

use serde_json::{Map, Value, json};

use crate::suggest::listed;

/// The form of one value.
#[derive(Clone, Debug)]
pub enum Shape {
    /// Any scalar, taken as it was typed.
    Text,
    /// A boolean, quoted or not.
    Flag,
    /// A scalar of a fixed form, such as a duration.
    Form {
        /// What messages call it, in words that follow "expected".
        name: &'static str,
        /// A regular expression that its text matches.
        pattern: &'static str,
        /// The JSON Schema of the bare numbers that fit. Absent if none does.
        number: Option<Value>,
    },
    /// One of a closed set.
    Words(Vec<&'static str>),
    /// A list, or one item alone.
    List(Box<Shape>),
    /// A list, where one item alone would be ambiguous.
    Sequence(Box<Shape>),
    /// A map with keys of the user's, where `null` unsets one.
    Map(Box<Shape>),
    /// Things by name, where `false` removes one.
    Named(Box<Shape>),
    /// A map that passes through to another program.
    Tree,
    /// A map with fixed keys.
    Section(Section),
    /// Whichever fits.
    Either(Vec<Shape>),
}

/// A map with fixed keys.
#[derive(Clone, Debug)]
pub struct Section {
    /// Its key under `definitions` in the JSON Schema, such as `NodeGroup`.
    pub name: &'static str,
    /// What it is for, from the doc comment of the type that reads it.
    pub description: String,
    /// Its keys, in the order of the spec reference.
    pub fields: Vec<Field>,
}

/// One fixed key.
#[derive(Clone, Debug)]
pub struct Field {
    /// As a spec spells it, such as `instanceTypes`.
    pub key: &'static str,
    /// What it means and what its default is, in Markdown.
    pub description: String,
    /// What its value must look like.
    pub shape: Shape,
}

impl Shape {
    /// What to write, in words that follow "expected".
    pub fn expected(&self) -> String {
        match self {
            Self::Text => "text".into(),
            Self::Flag => "`true` or `false`".into(),
            Self::Form { name, .. } => (*name).into(),
            Self::Words(words) => format!("one of {}", listed(words)),
            Self::List(_) | Self::Sequence(_) => "a list".into(),
            Self::Named(_) => "a map by name".into(),
            Self::Map(_) | Self::Tree | Self::Section(_) => "a map".into(),
            Self::Either(shapes) => shapes.iter().map(Self::expected).collect::<Vec<_>>().join(", or "),
        }
    }

    /// Every section at or below this shape, outermost first, with repeats.
    pub fn sections(&self) -> Vec<&Section> {
        match self {
            Self::List(inner) | Self::Sequence(inner) | Self::Map(inner) | Self::Named(inner) => {
                inner.sections()
            }
            Self::Either(shapes) => shapes.iter().flat_map(Self::sections).collect(),
            Self::Section(section) => [section]
                .into_iter()
                .chain(section.fields.iter().flat_map(|field| field.shape.sections()))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The JSON Schemas of which a value must fit one.
    fn alternatives(&self) -> Vec<Value> {
        let map_of = |values: Vec<Value>| json!({"type": "object", "additionalProperties": or_null(values)});
        let list_of = |item: &Self| json!({"type": "array", "items": {"anyOf": item.alternatives()}});
        match self {
            Self::Text => {
                vec![json!({"type": "string"}), json!({"type": "number"}), json!({"type": "boolean"})]
            }
            Self::Flag => vec![
                json!({"type": "boolean"}),
                json!({"type": "string", "pattern": "^(true|True|TRUE|false|False|FALSE)$"}),
            ],
            Self::Form { pattern, number, .. } => {
                number.iter().cloned().chain([json!({"type": "string", "pattern": pattern})]).collect()
            }
            Self::Words(words) => vec![json!({"enum": words})],
            Self::List(item) => [vec![list_of(item)], item.alternatives()].concat(),
            Self::Sequence(item) => vec![list_of(item)],
            Self::Map(value) => vec![map_of(value.alternatives())],
            Self::Named(value) => vec![map_of([value.alternatives(), Self::Flag.alternatives()].concat())],
            Self::Tree => vec![json!({"type": "object"})],
            Self::Section(section) => vec![json!({"$ref": format!("#/definitions/{}", section.name)})],
            Self::Either(shapes) => shapes.iter().flat_map(Self::alternatives).collect(),
        }
    }

    /// The JSON Schema of a file whose root is this section. No key is required, since any may come from
    /// `defaults` or from another file.
    pub(super) fn schema(&self) -> Value {
        let mut sections = self.sections().into_iter();
        let mut root = sections.next().map(Section::schema).unwrap_or_default();
        let definitions: Map<_, _> =
            sections.map(|section| (section.name.into(), section.schema())).collect();
        root["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        root["title"] = json!("eksmith spec");
        root["patternProperties"] = json!({"^x-": {"description": "Not read: a place for YAML anchors."}});
        root["definitions"] = definitions.into();
        root
    }
}

impl Section {
    fn schema(&self) -> Value {
        let property = |field: &Field| {
            let mut schema = or_null(field.shape.alternatives());
            schema["description"] = json!(field.description);
            (field.key.to_string(), schema)
        };
        json!({
            "type": "object",
            "description": self.description,
            "properties": self.fields.iter().map(property).collect::<Map<_, _>>(),
            "additionalProperties": false,
        })
    }
}

fn or_null(mut alternatives: Vec<Value>) -> Value {
    alternatives.push(json!({"type": "null"}));
    json!({"anyOf": alternatives})
}
