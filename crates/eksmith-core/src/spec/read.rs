//! From a tree to typed values, with every fault reported and none fatal.

use std::collections::BTreeMap;

use super::shape::{Field, Shape};
use super::tree::{Entry, Node, Value};
use super::written;
use crate::finding::reading::{AMBIGUOUS_VALUE, INVALID_VALUE, UNKNOWN_KEY};
use crate::finding::{Code, Finding, KeyPath};
use crate::model::Word;
use crate::suggest::{choose, closest, listed, quoted};

/// A type that a spec can hold. `shape` states just what `read` accepts.
pub(super) trait Read: Sized {
    /// Absent once the fault has been reported.
    fn read(node: &Node, reader: &mut Reader) -> Option<Self>;
    fn shape() -> Shape;
}

/// A map with fixed keys. Made by [`section!`].
pub(super) trait Fields: Default {
    fn fields() -> Vec<Field>;
    /// Reads one entry, or says that the key is not one of ours.
    fn read_field(&mut self, key: &str, node: &Node, reader: &mut Reader) -> bool;
    /// The keys that have a value.
    fn written(&self) -> Vec<&'static str>;
}

/// Where reading has got to, and what it has found.
#[derive(Default)]
pub(super) struct Reader {
    path: KeyPath,
    pub findings: Vec<Finding>,
    /// The settings whose values are missing from the result though the user wrote them.
    pub unread: Vec<KeyPath>,
}

impl Reader {
    pub fn below<T>(&mut self, step: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        self.path.0.push(step.into());
        let result = read(self);
        self.path.0.pop();
        result
    }

    pub fn report(&mut self, code: &'static Code, message: String, help: impl Into<String>) {
        self.findings.push(Finding::new(code, self.path.clone(), message).help(help));
    }

    /// Reports that `node` is no `T`.
    pub fn refuse<T: Read>(&mut self, node: &Node, help: Option<String>) -> Option<T> {
        let found = match &node.value {
            Value::Null { .. } => "nothing".into(),
            Value::Scalar { text, .. } => quoted(text),
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a map".into(),
        };
        let help = help.unwrap_or_else(|| usual_slip(node, &T::shape()).into());
        self.report(INVALID_VALUE, format!("expected {}, found {found}", T::shape().expected()), help);
        self.unread.push(self.path.clone());
        None
    }

    /// Reads a map with fixed keys.
    pub fn section<T: Fields + Read>(&mut self, node: &Node) -> Option<T> {
        let Some(entries) = node.entries() else { return self.refuse(node, None) };
        let mut section = T::default();
        for (key, entry) in entries {
            let holds_anchors = self.path.0.is_empty() && key.starts_with("x-");
            if !holds_anchors && !self.below(key, |reader| section.read_field(key, &entry.node, reader)) {
                self.unknown_key::<T>(key, entry);
            }
        }
        Some(section)
    }

    fn unknown_key<T: Fields>(&mut self, key: &str, entry: &Entry) {
        let finding = Finding::new(UNKNOWN_KEY, self.path.name(key), format!("unknown key {}", quoted(key)));
        let finding = Finding { span: Some(entry.key), ..finding };
        // Suggestions cost far more than reading does, and only so many findings are ever shown.
        if self.findings.len() > 10 * super::limits::FINDINGS {
            return self.findings.push(finding);
        }
        let fields = T::fields();
        let keys = || fields.iter().map(|field| field.key);
        let holds_key = |field: &&Field| {
            field
                .shape
                .sections()
                .first()
                .is_some_and(|inner| inner.fields.iter().any(|field| field.key == key))
        };
        let foreign = written::FOREIGN_KEYS.iter().find(|(theirs, ours)| {
            *theirs == key && keys().any(|known| ours.split('.').next() == Some(known))
        });
        let (meant, help) = if let Some((_, ours)) = foreign {
            (ours.split('.').next(), format!("Here that is `{ours}`."))
        } else if let Some((name, _)) =
            key.split_once(':').filter(|(name, _)| keys().any(|known| known == *name))
        {
            (Some(name), format!("Put a space after `{name}:`."))
        } else if let Some(meant) = closest(key, keys()) {
            (Some(meant), format!("Did you mean `{meant}`?"))
        } else if let Some(parent) = fields.iter().find(holds_key) {
            (Some(parent.key), format!("Move it under `{}`.", parent.key))
        } else {
            (None, format!("The keys here are {}.", listed(keys())))
        };
        self.unread.extend(meant.map(|meant| self.path.name(meant)));
        self.findings.push(finding.help(help));
    }
}

fn usual_slip(node: &Node, expected: &Shape) -> &'static str {
    match (&node.value, expected) {
        (Value::Scalar { text, .. }, _) if text.contains("${") || text.contains("{{") => {
            "Nothing is interpolated. Write the value itself, or set it in a second file given with `-f`."
        }
        (Value::List(_), Shape::Named(_) | Shape::Map(_)) => {
            "Write `name: ...` for each, with no `-` in front."
        }
        (Value::Map(_), Shape::Text) => "Quote text that holds `: ` or starts with `{`.",
        (Value::List(_), Shape::Text) => "Give one value. Quote text that starts with `[`.",
        (Value::Scalar { .. }, Shape::Section(_) | Shape::Map(_) | Shape::Named(_) | Shape::Tree) => {
            "Write `key: value` for each setting, with a space after the colon."
        }
        (Value::Null { .. }, _) => "Give the item a value, or remove it.",
        _ => INVALID_VALUE.remedy,
    }
}

/// Declares a map with fixed keys: the struct, all optional, with its reader and its shape. Doc comments
/// become the descriptions. `..field: Type` takes in the keys of another section.
macro_rules! section {
    ($(
        $(#[doc = $about:literal])+
        $name:ident { $($(#[doc = $doc:literal])+ $key:literal $field:ident: $kind:ty,)* $(..$base:ident: $base_kind:ty,)? }
    )*) => {$(
        $(#[doc = $about])+
        #[derive(Clone, Default)]
        pub struct $name {
            $($(#[doc = $doc])+ pub $field: Option<$kind>,)*
            $(pub $base: $base_kind,)?
        }

        impl Fields for $name {
            fn fields() -> Vec<Field> {
                let own = [$(Field { key: $key, description: concat!($($doc),+).trim().into(), shape: <$kind>::shape() }),*];
                own.into_iter()$(.chain(<$base_kind>::fields()))?.collect()
            }

            fn read_field(&mut self, key: &str, node: &Node, reader: &mut Reader) -> bool {
                match key {
                    $($key if node.is_null() => {}
                    $key => self.$field = Read::read(node, reader),)*
                    _ => return false $(|| self.$base.read_field(key, node, reader))?,
                }
                true
            }

            fn written(&self) -> Vec<&'static str> {
                let own = [$(self.$field.as_ref().map(|_| $key)),*];
                own.into_iter().flatten()$(.chain(self.$base.written()))?.collect()
            }
        }

        impl Read for $name {
            fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
                reader.section(node)
            }

            fn shape() -> Shape {
                let description = concat!($($about),+).trim().into();
                Shape::Section(Section { name: stringify!($name), description, fields: Self::fields() })
            }
        }
    )*};
}
pub(super) use section;

impl<T: Word> Read for T {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        node.text().and_then(T::from_word).or_else(|| {
            let words: Vec<_> = T::words().into_iter().map(|(word, _)| word).collect();
            reader.refuse(node, node.text().map(|text| choose(text, &words)))
        })
    }

    fn shape() -> Shape {
        Shape::Words(T::words().into_iter().map(|(word, _)| word).collect())
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Value::List(items) = &node.value else { return T::read(node, reader).map(|item| vec![item]) };
        let read =
            |(index, item): (usize, _)| reader.below(&index.to_string(), |reader| T::read(item, reader));
        Some(items.iter().enumerate().filter_map(read).collect())
    }

    fn shape() -> Shape {
        Shape::List(Box::new(T::shape()))
    }
}

impl<T: Read> Read for BTreeMap<String, T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Some(entries) = node.entries() else { return reader.refuse(node, None) };
        let mut map = Self::new();
        for (key, Entry { node, .. }) in entries {
            reader.below(key, |reader| match node.value {
                Value::Null { idle: true } => reader.report(
                    AMBIGUOUS_VALUE,
                    format!("{} has no value, so it is left out", quoted(key)),
                    "Give it a value, after a colon and a space. `\"\"` is an empty one, and `null` is none.",
                ),
                Value::Null { .. } => {}
                _ => map.extend(T::read(node, reader).map(|value| (key.to_string(), value))),
            });
        }
        Some(map)
    }

    fn shape() -> Shape {
        Shape::Map(Box::new(T::shape()))
    }
}

/// Things by name. One that is set to `false` is `None`.
#[derive(Clone, Default)]
pub(super) struct Named<T>(pub BTreeMap<String, Option<T>>);

impl<T> Named<T> {
    /// Those that are not set to `false`.
    pub fn kept(named: Option<Self>) -> impl Iterator<Item = (String, T)> {
        named.into_iter().flat_map(|named| named.0).filter_map(|(name, thing)| Some((name, thing?)))
    }

    /// The names that are set to `false`.
    pub fn removed(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, thing)| thing.is_none()).map(|(name, _)| name.clone())
    }
}

impl<T: Read + Default> Read for Named<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Some(entries) = node.entries() else { return reader.refuse(node, None) };
        let mut named = BTreeMap::new();
        for (name, Entry { node, .. }) in entries {
            // One that cannot be read still exists, so that references to it hold.
            let read = || reader.below(name, |reader| T::read(node, reader)).unwrap_or_default();
            named.insert(name.to_string(), (node.flag() != Some(false)).then(read));
        }
        Some(Self(named))
    }

    fn shape() -> Shape {
        Shape::Named(Box::new(T::shape()))
    }
}

/// A scalar for the usual case, or a map for all of them.
#[derive(Clone)]
pub(super) enum Either<Short, Long> {
    Short(Short),
    Long(Long),
}

impl<Short, Long: Default> Default for Either<Short, Long> {
    fn default() -> Self {
        Self::Long(Long::default())
    }
}

impl<Short: Read, Long: Read> Read for Either<Short, Long> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match node.value {
            Value::Scalar { .. } => Short::read(node, reader).map(Self::Short),
            Value::Map(_) => Long::read(node, reader).map(Self::Long),
            _ => reader.refuse(node, None),
        }
    }

    fn shape() -> Shape {
        Shape::Either(vec![Short::shape(), Long::shape()])
    }
}
