//! From text to a tree, with anchors and merge keys resolved.

use std::collections::{BTreeMap, btree_map};

use granit_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::limits;
use super::tree::{Entries, Entry, NODE_WEIGHT, Node, Value};
use crate::finding::reading::{DUPLICATE_KEY, INPUT_LIMIT, SYNTAX};
use crate::finding::{Code, Finding, KeyPath, Span};
use crate::suggest::quoted;

/// The documents of one file that are not empty. Faults that leave the tree usable go to `findings`.
pub(crate) fn documents(file: usize, text: &str, findings: &mut Vec<Finding>) -> Result<Vec<Node>, Finding> {
    if text.len() > limits::FILE_BYTES {
        let message = format!("the file is larger than {} MiB", limits::FILE_BYTES >> 20);
        return Err(fault(INPUT_LIMIT, Span { file, start: 0, end: 0 }, message));
    }
    // The parser takes a NUL for the end of its input, which would drop the rest in silence.
    if let Some(start) = text.find('\0') {
        let span = Span { file, start, end: start + 1 };
        return Err(fault(SYNTAX, span, "the file holds a NUL byte").help("Save it as UTF-8 text."));
    }
    let options = granit_parser::options! { emit_comments: false };
    let parser = Parser::new_from_str_with_options(text, options);
    let mut builder =
        Builder { parser, file, text, anchors: BTreeMap::new(), weight: 0, deepest: 0, findings };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
            (event, span) => {
                documents.extend(Some(builder.node(event, span, 0)?).filter(|node| !node.is_null()))
            }
        }
    }
}

/// A finding that has a place but no path.
pub(super) fn fault(code: &'static Code, span: Span, message: impl Into<String>) -> Finding {
    Finding { span: Some(span), ..Finding::new(code, KeyPath::default(), message) }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    file: usize,
    text: &'a str,
    anchors: BTreeMap<usize, Anchored>,
    /// Of all that has been built, copies included.
    weight: usize,
    /// The greatest depth reached inside the node being built.
    deepest: usize,
    findings: &'a mut Vec<Finding>,
}

struct Anchored {
    node: Node,
    weight: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Finding> {
        match self.parser.next() {
            Some(Ok((event, span))) => {
                let range = span.byte_range().unwrap_or_default();
                Ok((event, self.span(range.start, range.end)))
            }
            Some(Err(error)) => Err(self.explain(&error)),
            None => Ok((Event::StreamEnd, self.span(self.text.len(), self.text.len()))),
        }
    }

    fn span(&self, start: usize, end: usize) -> Span {
        let start = self.text.floor_char_boundary(start);
        Span { file: self.file, start, end: self.text.floor_char_boundary(end).max(start) }
    }

    fn explain(&self, error: &ScanError) -> Finding {
        let offset = error.marker().byte_offset().unwrap_or(0);
        let span = self.span(offset, offset);
        let cause = error.info();
        if cause.contains("limit") {
            return too_deep(span);
        }
        let finding = fault(SYNTAX, span, format!("this is not valid YAML: {cause}"));
        match likely_slip(self.text, span.start) {
            Some(help) => finding.help(help),
            None => finding,
        }
    }

    fn grow(&mut self, weight: usize, depth: usize, span: Span) -> Result<(), Finding> {
        self.weight += weight;
        self.deepest = self.deepest.max(depth);
        if depth > limits::DEPTH {
            Err(too_deep(span))
        } else if self.weight > limits::EXPANDED_BYTES {
            let message = format!("the file expands to more than {} MiB", limits::EXPANDED_BYTES >> 20);
            Err(fault(INPUT_LIMIT, span, message))
        } else {
            Ok(())
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Finding> {
        if let Some(tag) = event.tag().filter(|tag| !is_known(tag)) {
            let finding =
                fault(SYNTAX, span, format!("the tag {} means nothing here", quoted(&tag.original())));
            return Err(finding
                .help("Nothing is interpolated. Write the value itself; quote it if it starts with `!`."));
        }
        let (anchor, weight_before) = (event.anchor_id(), self.weight);
        let deepest_before = std::mem::take(&mut self.deepest);
        self.grow(NODE_WEIGHT + event.scalar().map_or(0, |(text, _)| text.len()), depth, span)?;
        let value = match event {
            Event::Scalar(text, style, _, tag) => {
                let is_text = tag.is_some_and(|tag| tag.core_suffix().is_none_or(|suffix| suffix == "str"));
                let plain = style == ScalarStyle::Plain && !is_text;
                match &*text {
                    "" | "~" | "null" | "Null" | "NULL" if plain => {
                        Value::Null { idle: self.text[span.start..span.end] != *text }
                    }
                    text => Value::Scalar { text: text.into(), plain },
                }
            }
            Event::SequenceStart(..) => Value::List(self.list(depth)?),
            Event::MappingStart(..) => Value::Map(self.map(depth)?),
            Event::Alias(id) => self.alias(id, span, depth)?,
            _ => return Err(fault(SYNTAX, span, "the document ends too early")),
        };
        let node = Node { span, value };
        if let Some(id) = anchor {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            // The copy that is kept counts too, or nested anchors would multiply unseen.
            self.grow(node.weight(), depth, span)?;
            self.anchors.insert(id, Anchored { node: node.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn alias(&mut self, id: usize, span: Span, depth: usize) -> Result<Value, Finding> {
        let Some(&Anchored { weight, height, .. }) = self.anchors.get(&id) else {
            let finding = fault(SYNTAX, span, "the alias is inside the value that it refers to");
            return Err(finding.help("Refer to an anchor whose value has ended."));
        };
        self.grow(weight, depth + height, span)?;
        Ok(self.anchors[&id].node.value.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, Finding> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Entries, Finding> {
        let (mut entries, mut merged) = (Entries::new(), Entries::new());
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, span) => self.node(event, span, depth + 1)?,
            };
            let (event, span) = self.next()?;
            let node = self.node(event, span, depth + 1)?;
            let name = match key.value {
                Value::Scalar { text, plain: true } if &*text == "<<" => {
                    merge_into(&mut merged, node)?;
                    continue;
                }
                Value::Scalar { text, .. } => text,
                Value::Null { idle: false } => self.text[key.span.start..key.span.end].into(),
                _ => {
                    let finding = fault(SYNTAX, key.span, "a key must be text");
                    return Err(finding.help("Nothing is interpolated. Quote a value that starts with `{{`."));
                }
            };
            match entries.entry(name) {
                btree_map::Entry::Vacant(slot) => drop(slot.insert(Entry { key: key.span, node })),
                btree_map::Entry::Occupied(_) if self.findings.len() > limits::FINDINGS => {}
                btree_map::Entry::Occupied(first) => {
                    let line = self.text[..first.get().key.start].matches('\n').count() + 1;
                    let message = format!("duplicate key: {} is already on line {line}", quoted(first.key()));
                    self.findings.push(fault(DUPLICATE_KEY, key.span, message));
                }
            }
        }
        merged.append(&mut entries);
        Ok(merged)
    }
}

/// What most likely broke the syntax. The parser often notices only on the line after the slip.
fn likely_slip(text: &str, offset: usize) -> Option<String> {
    let line_end = text[offset..].find('\n').map_or(text.len(), |length| offset + length);
    let lines: Vec<&str> = text[..line_end].split('\n').collect();
    let slip = |(index, line): (usize, &&str)| {
        let indent = &line[..line.len() - line.trim_start().len()];
        let is_earlier = index + 1 < lines.len();
        let what = match line {
            _ if indent.contains('\t') => "is indented with a tab. Use spaces: YAML allows no tabs there",
            _ if line.contains('\u{a0}') => "holds a no-break space, as pasted text may. Retype its spaces",
            _ if line.starts_with("```") => "is a Markdown fence. Remove it, and the one at the other end",
            _ if is_earlier && line.matches(['[', '{']).count() > line.matches([']', '}']).count() => {
                "opens a bracket. Check that it is closed"
            }
            _ => return None,
        };
        Some(format!("Line {} {what}.", index + 1))
    };
    lines.iter().enumerate().rev().filter(|(_, line)| !line.trim().is_empty()).take(2).find_map(slip)
}

/// Takes in the maps after `<<`. As YAML has it, the first to name a key wins, and nothing merges deeper.
fn merge_into(merged: &mut Entries, node: Node) -> Result<(), Finding> {
    match node.value {
        Value::Map(entries) => {
            for (name, entry) in entries {
                merged.entry(name).or_insert(entry);
            }
            Ok(())
        }
        Value::List(items) => items.into_iter().try_for_each(|item| merge_into(merged, item)),
        _ => Err(fault(SYNTAX, node.span, "`<<` takes a map or a list of maps").help("Write `<<: *anchor`.")),
    }
}

fn is_known(tag: &Tag) -> bool {
    tag.core_suffix().is_some() || tag.original() == "!"
}

fn too_deep(span: Span) -> Finding {
    fault(INPUT_LIMIT, span, format!("values are nested more than {} deep", limits::DEPTH))
}
