//! Reads the two formats that are YAML, with the spec's own parser.

use super::document::Doc;
use super::foreign::{At, Contents, ForeignValue, Lines};
use super::{Error, RemarkKind, placeholder};

use crate::finding::Finding;
use crate::spec::tree::{Node, Value};
use crate::spec::yaml::documents;

/// Private-use characters that stand in for the braces of a placeholder.
const MASKS: [&str; 2] = ["\u{e000}", "\u{e001}"];

/// A template is no YAML until it is filled in, if it has `[${A}]` or `name: {{ name }}`. This makes it YAML.
fn mask(text: &str) -> String {
    let lines = text.split_inclusive('\n').map(|line| {
        placeholder::braced(line).fold(line.to_string(), |line, found| {
            line.replace(found, &found.replace('{', MASKS[0]).replace('}', MASKS[1]))
        })
    });
    lines.collect()
}

/// The file's documents. A key that is there twice is an error, since one of its values would be lost.
pub fn read(text: &str) -> Result<Vec<ForeignValue>, Error> {
    read_plain(text).or_else(|error| {
        let mut documents = read_plain(&mask(text)).map_err(|_| error)?;
        let mut unmask = |text: &str| text.replace(MASKS[0], "{").replace(MASKS[1], "}");
        documents.iter_mut().for_each(|document| document.rewrite(&mut unmask));
        Ok(documents)
    })
}

fn read_plain(text: &str) -> Result<Vec<ForeignValue>, Error> {
    let lines = Lines::of(text);
    let nodes = parse(text).map_err(|fault| Error::Syntax {
        line: lines.at(fault.span.map_or(0, |span| span.start)),
        message: format!("{}. {}", fault.message, fault.help),
    })?;
    Ok(nodes.iter().map(|node| convert("", node.span.start, node, &|offset| lines.at(offset))).collect())
}

/// The map in a setting whose text is JSON or YAML.
pub fn embedded(at: At) -> Option<Doc> {
    let problem = match parse(at.text()?).as_deref() {
        Ok([]) => return None,
        Ok([node]) if node.entries().is_some() => {
            return convert("", 0, node, &|_| at.line().unwrap_or(1)).at().tree();
        }
        Ok(_) => "it is not one map of settings".into(),
        Err(fault) => fault.message.clone(),
    };
    at.remark(RemarkKind::Lost, problem);
    None
}

fn parse(text: &str) -> Result<Vec<Node>, Finding> {
    let mut faults = Vec::new();
    let nodes = documents(0, text, &mut faults)?;
    faults.into_iter().next().map_or(Ok(nodes), Err)
}

fn convert(key: &str, offset: usize, node: &Node, line: &dyn Fn(usize) -> usize) -> ForeignValue {
    let contents = match &node.value {
        Value::Null { .. } => Contents::Null,
        Value::Scalar { text, plain } => Contents::Scalar { text: text.to_string(), bare: *plain },
        Value::List(items) => {
            Contents::List(items.iter().map(|item| convert("", item.span.start, item, line)).collect())
        }
        Value::Map(entries) => {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by_key(|(_, entry)| entry.key.start);
            Contents::Map(
                entries.iter().map(|(key, entry)| convert(key, entry.key.start, &entry.node, line)).collect(),
            )
        }
    };
    ForeignValue::new(key, line(offset), contents)
}
