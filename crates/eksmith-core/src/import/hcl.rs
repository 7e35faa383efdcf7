//! Reads Terraform's language, and works out the values that the file itself settles.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::Element;

use super::foreign::{Contents, ForeignValue, Lines};
use super::{Context, Error};

/// The parser recurses once for each level.
const MAX_NESTING: usize = 40;
/// Ends locals that refer to each other in a ring, or multiply.
const MAX_REFERENCES: usize = 2000;
/// Blocks that make nothing. Variables and locals count where they are used.
const PASSIVE_BLOCKS: [&str; 4] = ["terraform", "variable", "locals", "output"];

/// A map of the file's attributes, and of its blocks under keys such as `module.workers`.
pub fn read(text: &str, context: &Context) -> Result<ForeignValue, Error> {
    let lines = Lines::of(text);
    let mut depth = 0usize;
    for (offset, character) in text.char_indices() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(Error::Syntax { line: lines.at(offset), message: "nested too deeply".into() });
        }
    }
    let body = hcl_edit::parser::parse_body(text)
        .map_err(|error| Error::Syntax { line: error.location().line(), message: error.message().into() })?;
    let mut reader =
        HclReader { text, lines, context, named: named_values(&body), open: Vec::new(), references: 0 };
    Ok(ForeignValue::new("", 1, reader.body(&body)))
}

/// Variables' defaults and locals, as `var.NAME` and `local.NAME`.
fn named_values(body: &Body) -> BTreeMap<String, &Expression> {
    let variables = body.get_blocks("variable").filter_map(|block| {
        Some((format!("var.{}", block.labels.first()?.as_str()), &block.body.get_attribute("default")?.value))
    });
    let locals = body.get_blocks("locals").flat_map(|block| block.body.attributes());
    variables.chain(locals.map(|local| (format!("local.{}", local.key.as_str()), &local.value))).collect()
}

struct HclReader<'a> {
    text: &'a str,
    lines: Lines,
    context: &'a Context<'a>,
    named: BTreeMap<String, &'a Expression>,
    /// The names being worked out.
    open: Vec<String>,
    references: usize,
}

fn text(text: impl Into<String>) -> Contents {
    Contents::Scalar { text: text.into(), bare: false }
}

impl<'a> HclReader<'a> {
    fn line(&self, item: &impl Span) -> usize {
        self.lines.at(item.span().map_or(0, |span| span.start))
    }

    fn typed(&self, item: &impl Span) -> &'a str {
        item.span().and_then(|span| self.text.get(span)).unwrap_or_default()
    }

    fn body(&mut self, body: &Body) -> Contents {
        let entries = body.iter().filter_map(|structure| match structure {
            Structure::Attribute(attribute) => Some(ForeignValue::new(
                attribute.key.as_str(),
                self.line(attribute),
                self.value(&attribute.value),
            )),
            Structure::Block(block) if PASSIVE_BLOCKS.contains(&block.ident.as_str()) => None,
            Structure::Block(block) => {
                let labels = block.labels.iter().map(|label| label.as_str());
                let key = std::iter::once(block.ident.as_str()).chain(labels).collect::<Vec<_>>().join(".");
                Some(ForeignValue::new(key, self.line(block), self.body(&block.body)))
            }
        });
        Contents::Map(entries.collect())
    }

    /// What only Terraform can work out becomes a placeholder, `${expression}`.
    fn value(&mut self, expression: &Expression) -> Contents {
        let typed = self.typed(expression);
        let known = match expression {
            Expression::Null(_) => Some(Contents::Null),
            Expression::Bool(_) | Expression::Number(_) => {
                Some(Contents::Scalar { text: typed.into(), bare: true })
            }
            Expression::String(string) => Some(text(string.as_str())),
            Expression::StringTemplate(template) => self.template(template.iter()),
            Expression::HeredocTemplate(heredoc) => self.template(heredoc.template.iter()),
            Expression::Parenthesis(inner) => Some(self.value(inner.inner())),
            Expression::Array(items) => Some(Contents::List(
                items.iter().map(|item| ForeignValue::new("", self.line(item), self.value(item))).collect(),
            )),
            Expression::Object(object) => {
                let entries = object.iter().map(|(key, value)| {
                    let key = match key {
                        ObjectKey::Ident(name) => name.to_string().trim().into(),
                        ObjectKey::Expression(key) => self.string(key),
                    };
                    ForeignValue::new(key, self.line(value.expr()), self.value(value.expr()))
                });
                Some(Contents::Map(entries.collect()))
            }
            Expression::Traversal(_) => self.reference(typed),
            Expression::FuncCall(call) => self.call(call),
            _ => None,
        };
        known.unwrap_or_else(|| text(format!("${{{typed}}}")))
    }

    fn string(&mut self, expression: &Expression) -> String {
        match self.value(expression) {
            Contents::Scalar { text, .. } => text,
            _ => format!("${{{}}}", self.typed(expression)),
        }
    }

    fn template<'e>(&mut self, elements: impl Iterator<Item = &'e Element>) -> Option<Contents> {
        let parts = elements.map(|element| match element {
            Element::Literal(literal) => Some(literal.as_str().to_string()),
            Element::Interpolation(interpolation) => Some(self.string(&interpolation.expr)),
            Element::Directive(_) => None,
        });
        parts.collect::<Option<String>>().map(text)
    }

    fn reference(&mut self, name: &str) -> Option<Contents> {
        if let Some(value) = self.context.value(name) {
            return Some(text(value));
        }
        if name == "path.module" || name == "path.root" {
            return Some(text("."));
        }
        let expression = *self.named.get(name)?;
        self.references += 1;
        if self.references > MAX_REFERENCES
            || self.open.len() > 8
            || self.open.iter().any(|open| open == name)
        {
            return None;
        }
        self.open.push(name.into());
        let value = self.value(expression);
        self.open.pop();
        Some(value)
    }

    fn call(&mut self, call: &FuncCall) -> Option<Contents> {
        let arguments: Vec<&Expression> = call.args.iter().collect();
        let mut file = |path| (self.context.read_file)(Path::new(&self.string(path))).ok();
        match (call.name.name.as_str(), &arguments[..]) {
            ("file", [path]) => file(path).map(text),
            ("filebase64", [path]) => file(path).map(|contents| text(BASE64_STANDARD.encode(contents))),
            ("base64encode", [inner]) => {
                let plain = self.string(inner);
                let is_unknown = plain == format!("${{{}}}", self.typed(*inner));
                (!is_unknown).then(|| text(BASE64_STANDARD.encode(plain)))
            }
            ("tolist" | "toset" | "tomap" | "tostring", [inner]) => Some(self.value(inner)),
            ("merge", maps) => {
                let mut merged: Vec<ForeignValue> = Vec::new();
                for map in maps {
                    let Contents::Map(entries) = self.value(map) else { return None };
                    merged.retain(|earlier| entries.iter().all(|entry| entry.key != earlier.key));
                    merged.extend(entries);
                }
                Some(Contents::Map(merged))
            }
            _ => None,
        }
    }
}
