//! Another tool's file as a tree that knows which of its values were read.
//!
//! The mappings reach a value only through [`At`], which marks it. Whatever is unmarked at the end is
//! listed, so a key that no mapping knows cannot go missing.

use std::cell::{Cell, RefCell};

use super::document::{Doc, DocValue};
use super::{Remark, RemarkKind};

/// One value of the other tool's file, with what has been made of it so far.
pub struct ForeignValue {
    /// Empty for an item of a list.
    pub key: String,
    pub line: usize,
    pub contents: Contents,
    /// A scalar was read, or a collection was looked into.
    used: Cell<bool>,
    /// All of it is accounted for.
    settled: Cell<bool>,
    /// What a mapping looked for, and did not find, here.
    expected: Cell<Option<&'static str>>,
    remarks: RefCell<Vec<(RemarkKind, String)>>,
}

/// What a [`ForeignValue`] holds.
pub enum Contents {
    Null,
    /// `bare`: written without quotes, so it may be a number or a boolean.
    Scalar {
        text: String,
        bare: bool,
    },
    List(Vec<ForeignValue>),
    Map(Vec<ForeignValue>),
}

impl ForeignValue {
    pub fn new(key: impl Into<String>, line: usize, contents: Contents) -> Self {
        let (used, settled, expected, remarks) = Default::default();
        Self { key: key.into(), line, contents, used, settled, expected, remarks }
    }

    pub fn at(&self) -> At<'_> {
        At(Some(self))
    }

    fn children(&self) -> &[ForeignValue] {
        match &self.contents {
            Contents::List(children) | Contents::Map(children) => children,
            Contents::Null | Contents::Scalar { .. } => &[],
        }
    }

    fn is_blank(&self) -> bool {
        match &self.contents {
            Contents::Scalar { text, .. } => text.is_empty(),
            _ => self.children().iter().all(Self::is_blank),
        }
    }

    /// Rewrites every key and scalar.
    pub fn rewrite(&mut self, change: &mut dyn FnMut(&str) -> String) {
        self.key = change(&self.key);
        match &mut self.contents {
            Contents::Null => {}
            Contents::Scalar { text, .. } => *text = change(text),
            Contents::List(children) | Contents::Map(children) => {
                children.iter_mut().for_each(|child| child.rewrite(change));
            }
        }
    }

    /// What the mappings remarked, and every setting that they did not read, with `reason(key)`.
    pub fn account(&self, path: &str, reason: fn(&str) -> &'static str, out: &mut Vec<Remark>) {
        for (kind, message) in self.remarks.borrow().iter() {
            out.push(Remark::new(*kind, Some(self.line), path, message));
        }
        if !self.used.get() && !self.settled.get() && !self.is_blank() {
            let message = match self.expected.get() {
                Some(expected) => &format!("expected {expected}"),
                None => reason(&self.key),
            };
            return out.push(Remark::new(RemarkKind::Lost, Some(self.line), path, message));
        }
        for (index, child) in self.children().iter().enumerate() {
            let path = match self.contents {
                Contents::List(_) => format!("{path}[{index}]"),
                _ if path.is_empty() => child.key.clone(),
                _ => format!("{path}.{}", child.key),
            };
            child.settled.set(child.settled.get() || self.settled.get());
            child.account(&path, reason, out);
        }
    }
}

/// A place in the input, which may hold nothing.
#[derive(Clone, Copy)]
pub struct At<'a>(Option<&'a ForeignValue>);

impl<'a> At<'a> {
    /// Goes down by keys, separated by dots. As in eksctl, their case does not matter.
    pub fn get(self, dotted: &str) -> Self {
        dotted.split('.').fold(self, |at, key| {
            let entries = || at.entries().map(|(_, entry)| entry);
            let exact = entries().find(|entry| entry.key() == key);
            exact
                .or_else(|| entries().find(|entry| entry.key().eq_ignore_ascii_case(key)))
                .unwrap_or(At(None))
        })
    }

    fn key(self) -> &'a str {
        self.0.map_or("", |input| &input.key)
    }

    pub fn line(self) -> Option<usize> {
        self.0.map(|input| input.line)
    }

    /// Whether it holds more than nulls, empty text and empty collections. Marks nothing.
    pub fn is_set(self) -> bool {
        self.0.is_some_and(|input| !input.is_blank())
    }

    /// The text of a scalar, for a decision about something else. Marks nothing.
    pub fn peek(self) -> Option<&'a str> {
        if let Contents::Scalar { text, .. } = &self.0?.contents { Some(text) } else { None }
    }

    pub fn is_map(self) -> bool {
        self.0.is_some_and(|input| matches!(input.contents, Contents::Map(_)))
    }

    pub fn is_list(self) -> bool {
        self.0.is_some_and(|input| matches!(input.contents, Contents::List(_)))
    }

    fn read<T>(self, expected: &'static str, take: impl FnOnce(&'a Contents) -> Option<T>) -> Option<T> {
        let input = self.0?;
        let taken = take(&input.contents);
        match taken {
            Some(_) => input.used.set(true),
            None => input.expected.set(Some(expected)),
        }
        taken
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, At<'a>)> {
        let entries =
            self.read("a map", |contents| if let Contents::Map(all) = contents { Some(all) } else { None });
        entries.into_iter().flatten().map(|entry| (entry.key.as_str(), entry.at()))
    }

    pub fn items(self) -> impl Iterator<Item = At<'a>> {
        let items =
            self.read("a list", |contents| if let Contents::List(all) = contents { Some(all) } else { None });
        items.into_iter().flatten().map(ForeignValue::at)
    }

    /// The text of a scalar that `parse` takes. Any other value stays unread.
    pub fn parse<T>(self, expected: &'static str, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        self.read(
            expected,
            |contents| if let Contents::Scalar { text, .. } = contents { parse(text) } else { None },
        )
    }

    /// Empty text counts as absent, as it does in all three formats.
    pub fn text(self) -> Option<&'a str> {
        self.parse("a single value", Some).filter(|text| !text.is_empty())
    }

    pub fn flag(self) -> Option<bool> {
        self.parse("true or false", boolean)
    }

    pub fn is_true(self) -> bool {
        self.flag() == Some(true)
    }

    /// Accounts for a value that asks for what eksmith does anyway. Any other stays unread.
    pub fn implied(self, values: &[&str]) {
        let Some(text) = self.peek() else { return };
        let is_same = |value: &&str| {
            value.eq_ignore_ascii_case(text) || boolean(text).is_some_and(|flag| boolean(value) == Some(flag))
        };
        if values.iter().any(is_same) {
            self.settle();
        }
    }

    /// Accounts for all that is here, because it has no effect of its own.
    pub fn settle(self) {
        self.0.inspect(|input| input.settled.set(true));
    }

    /// Accounts for all that is here by telling the user about it.
    pub fn remark(self, kind: RemarkKind, message: impl Into<String>) {
        self.settle();
        self.mention(kind, message);
    }

    /// Tells the user something about this place, and leaves what it holds to be read.
    pub fn mention(self, kind: RemarkKind, message: impl Into<String>) {
        if let Some(input) = self.0.filter(|_| self.is_set()) {
            input.remarks.borrow_mut().push((kind, message.into()));
        }
    }

    /// A value of the result that comes from this place.
    pub fn gives(self, value: impl Into<Doc>) -> Doc {
        Doc { line: self.line(), ..value.into() }
    }

    pub fn string(self) -> Option<Doc> {
        self.text().map(|text| self.gives(text))
    }

    /// A number with its digits as typed, or else the text, which is a placeholder or will be refused.
    pub fn number(self) -> Option<Doc> {
        self.text().map(|text| self.gives(Doc::number(text)))
    }

    pub fn strings(self) -> Vec<Doc> {
        self.items().filter_map(At::string).collect()
    }

    /// A map of text, such as tags. A null is empty text.
    pub fn pairs(self) -> Doc {
        let mut pairs = self.gives(Doc::map());
        for (key, value) in self.entries().filter(|(_, value)| !value.is_map() && !value.is_list()) {
            pairs.insert(key, value.gives(value.text().unwrap_or_default()));
        }
        pairs
    }

    /// All that is here, with its types, for documents that eksmith passes on.
    pub fn tree(self) -> Option<Doc> {
        self.0.filter(|_| self.is_set()).map(|input| {
            self.settle();
            copy(input)
        })
    }
}

/// eksctl and Ruby read YAML 1.1, in which `yes` and `on` are true.
pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn copy(input: &ForeignValue) -> Doc {
    input.at().gives(match &input.contents {
        Contents::Null => DocValue::Null.into(),
        Contents::Scalar { text, bare: true } => boolean(text).map_or_else(|| Doc::number(text), Doc::from),
        Contents::Scalar { text, bare: false } => text.as_str().into(),
        Contents::List(items) => items.iter().map(copy).collect::<Vec<_>>().into(),
        Contents::Map(entries) => {
            DocValue::Map(entries.iter().map(|entry| (entry.key.clone(), copy(entry))).collect()).into()
        }
    })
}

/// Turns offsets into a text into line numbers.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}
