//! The spec being built: keys in the order in which they were set, values with their source line.

#[derive(Clone, Debug)]
pub struct Doc {
    pub value: DocValue,
    /// The line of the source that it comes from.
    pub line: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DocValue {
    Null,
    /// A number or a boolean, as it is to be written.
    Bare(String),
    Text(String),
    /// Text in which `${NAME}` is the shell's business, and no placeholder.
    Script(String),
    List(Vec<Doc>),
    Map(Vec<(String, Doc)>),
}

impl PartialEq for Doc {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl From<DocValue> for Doc {
    fn from(value: DocValue) -> Self {
        Self { value, line: None }
    }
}

impl From<&str> for Doc {
    fn from(text: &str) -> Self {
        DocValue::Text(text.into()).into()
    }
}

impl From<String> for Doc {
    fn from(text: String) -> Self {
        DocValue::Text(text).into()
    }
}

impl From<bool> for Doc {
    fn from(flag: bool) -> Self {
        DocValue::Bare(flag.to_string()).into()
    }
}

impl From<u32> for Doc {
    fn from(number: u32) -> Self {
        DocValue::Bare(number.to_string()).into()
    }
}

impl<T: Into<Doc>> From<Vec<T>> for Doc {
    fn from(items: Vec<T>) -> Self {
        DocValue::List(items.into_iter().map(Into::into).collect()).into()
    }
}

impl Doc {
    pub fn map() -> Self {
        DocValue::Map(Vec::new()).into()
    }

    /// A number if `text` is one, else text.
    pub fn number(text: &str) -> Self {
        match text.parse::<serde_json::Number>() {
            Ok(_) => DocValue::Bare(text.into()).into(),
            Err(_) => text.into(),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            DocValue::Bare(text) | DocValue::Text(text) | DocValue::Script(text) => Some(text),
            DocValue::Null | DocValue::List(_) | DocValue::Map(_) => None,
        }
    }

    pub fn as_count(&self) -> Option<u32> {
        self.as_text()?.parse().ok()
    }

    pub fn entries(&self) -> &[(String, Doc)] {
        if let DocValue::Map(entries) = &self.value { entries } else { &[] }
    }

    pub fn items(&self) -> &[Doc] {
        if let DocValue::List(items) = &self.value { items } else { &[] }
    }

    fn is_empty(&self) -> bool {
        match &self.value {
            DocValue::List(items) => items.is_empty(),
            DocValue::Map(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// The value of one key, or the item whose position `key` is.
    pub fn child(&self, key: &str) -> Option<&Doc> {
        match &self.value {
            DocValue::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => self.entries().iter().find(|(name, _)| name == key).map(|(_, value)| value),
        }
    }

    pub fn get(&self, dotted: &str) -> Option<&Doc> {
        dotted.split('.').try_fold(self, Doc::child)
    }

    /// The value of one key, which is made an empty map if it is absent.
    pub fn entry(&mut self, key: &str) -> &mut Doc {
        if !matches!(self.value, DocValue::Map(_)) {
            self.value = DocValue::Map(Vec::new());
        }
        let DocValue::Map(entries) = &mut self.value else { unreachable!("just made a map") };
        let index = entries.iter().position(|(name, _)| name == key).unwrap_or_else(|| {
            entries.push((key.into(), Doc::map()));
            entries.len() - 1
        });
        &mut entries[index].1
    }

    /// Sets one key of the user's, which may hold dots.
    pub fn insert(&mut self, key: &str, value: impl Into<Doc>) {
        *self.entry(key) = value.into();
    }

    /// Sets a setting by its dotted keys, unless the value is an empty list or map.
    pub fn set(&mut self, dotted: &str, value: impl Into<Doc>) {
        let value = value.into();
        if !value.is_empty() {
            *dotted.split('.').fold(self, Doc::entry) = value;
        }
    }

    /// Sets a setting if there is a value.
    pub fn carry(&mut self, dotted: &str, value: Option<impl Into<Doc>>) {
        value.into_iter().for_each(|value| self.set(dotted, value));
    }

    /// Adds an item to a list, unless it is there.
    pub fn add(&mut self, dotted: &str, item: impl Into<Doc>) {
        let (list, item) = (dotted.split('.').fold(self, Doc::entry), item.into());
        match &mut list.value {
            DocValue::List(items) if items.contains(&item) => {}
            DocValue::List(items) => items.push(item),
            other => *other = DocValue::List(vec![item]),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Doc> {
        let DocValue::Map(entries) = &mut self.value else { return None };
        let index = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(index).1)
    }

    /// `name`, or `name-2` and so on if this map has that key.
    pub fn free_key(&self, name: &str) -> String {
        let mut names =
            std::iter::once(name.to_string()).chain((2..).map(|number| format!("{name}-{number}")));
        names.find(|name| self.child(name).is_none()).expect("the names have no end")
    }

    /// Puts the keys in this order, and any others after them.
    pub fn order(&mut self, keys: &[&str]) {
        if let DocValue::Map(entries) = &mut self.value {
            entries.sort_by_key(|(name, _)| keys.iter().position(|key| key == name).unwrap_or(keys.len()));
        }
    }
}

/// Takes what node groups share out of them, and returns it for `defaults`.
pub fn lift(groups: &mut [&mut Doc]) -> Doc {
    let mut shared = Doc::map();
    if groups.len() < 2 {
        return shared;
    }
    let keys: Vec<String> = groups[0].entries().iter().map(|(key, _)| key.clone()).collect();
    for key in &keys {
        // A setting that one group lacks stays where it is: that group would have to unset it.
        let values: Option<Vec<&Doc>> = groups.iter().map(|group| group.child(key)).collect();
        let Some(values) = values else { continue };
        let maps = values.iter().filter(|value| matches!(value.value, DocValue::Map(_))).count();
        let count = |value: &Doc| values.iter().filter(|other| **other == value).count();
        let commonest = values.iter().copied().max_by_key(|value| count(value)).expect("there are groups");
        // Maps merge by key, so only other values can be overridden whole.
        if count(commonest) == values.len() || (maps == 0 && count(commonest) * 2 > values.len()) {
            let common = commonest.clone();
            for group in groups.iter_mut().filter(|group| group.child(key) == Some(&common)) {
                group.remove(key);
            }
            shared.insert(key, common);
        } else if maps == values.len() && ["labels", "tags", "asgTags", "volume"].contains(&key.as_str()) {
            let inner = lift(&mut groups.iter_mut().map(|group| group.entry(key)).collect::<Vec<_>>());
            shared.set(key, inner);
            for group in groups.iter_mut().filter(|group| group.child(key).is_some_and(Doc::is_empty)) {
                group.remove(key);
            }
        }
    }
    shared
}
