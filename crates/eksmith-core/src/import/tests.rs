//! Properties of the writer and of lifting. The formats are tested from outside, in `tests/import`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::document::{Doc, DocValue, lift};
use super::{writer, yaml};

/// Pieces that mean something to YAML, to be strung together.
const AWKWARD: &[&str] = &[
    " ",
    "  ",
    "\n",
    "\n\n",
    "\t",
    "\r",
    "\r\n",
    ":",
    ": ",
    " #",
    "#",
    "-",
    "- ",
    "---",
    "...",
    "'",
    "\"",
    "\\",
    "|",
    ">",
    "{",
    "}",
    "[",
    "]",
    ",",
    "&a",
    "*",
    "!",
    "%",
    "@",
    "`",
    "?",
    "~",
    "<<",
    "=",
    "null",
    "true",
    "no",
    "On",
    "y",
    "1.30",
    "007",
    "0x1f",
    "1e3",
    "inf",
    "12:30",
    "2027-01-02",
    "a",
    "é",
    "😀",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "\0",
    "\u{1b}",
    "${A}",
];

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(AWKWARD), 0..6).prop_map(|pieces| pieces.concat())
}

fn map(entries: impl IntoIterator<Item = (String, Doc)>) -> Doc {
    DocValue::Map(entries.into_iter().collect()).into()
}

fn document() -> impl Strategy<Value = Doc> {
    let leaf = prop_oneof![
        text().prop_map(Doc::from),
        text().prop_map(|text| DocValue::Script(text).into()),
        any::<u32>().prop_map(Doc::from),
        any::<bool>().prop_map(Doc::from),
    ];
    leaf.prop_recursive(4, 30, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Doc::from),
            prop::collection::btree_map(text(), inner, 0..4).prop_map(map),
        ]
    })
}

fn json(doc: &Doc) -> serde_json::Value {
    match &doc.value {
        DocValue::Null => serde_json::Value::Null,
        DocValue::Bare(text) => text.parse().unwrap(),
        DocValue::Text(text) | DocValue::Script(text) => text.as_str().into(),
        DocValue::List(items) => items.iter().map(json).collect(),
        DocValue::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), json(value))).collect(),
    }
}

/// The spec's rule: maps merge by key, and anything else replaces.
fn merged(under: &Doc, over: &Doc) -> Doc {
    let (DocValue::Map(_), DocValue::Map(entries)) = (&under.value, &over.value) else { return over.clone() };
    let mut all = under.clone();
    for (key, value) in entries {
        all.insert(key, under.child(key).map_or(value.clone(), |below| merged(below, value)));
    }
    all
}

fn group() -> impl Strategy<Value = Doc> {
    let pick = |words: &'static [&'static str]| prop::sample::select(words).prop_map(String::from);
    let word = move || pick(&["a", "b"]).prop_map(Doc::from);
    let inner = prop::collection::btree_map(pick(&["x", "y"]), word(), 1..3).prop_map(map);
    prop::collection::btree_map(pick(&["labels", "role", "os"]), prop_oneof![word(), inner], 0..6)
        .prop_map(map)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_read_back_as_it_was(first in document(), second in document()) {
        let doc = map([("name".into(), "shop".into()), ("first".into(), first), ("second".into(), second)]);
        let written = writer::write(&doc);
        let read = yaml::read(&written).map_err(|error| TestCaseError::fail(format!("{error}\n{written}")))?;
        prop_assert_eq!(json(&read[0].at().tree().unwrap()), json(&doc), "{}", written);
    }

    #[test]
    fn lifting_changes_no_group(groups in prop::collection::vec(group(), 0..5)) {
        let mut rest = groups.clone();
        let defaults = lift(&mut rest.iter_mut().collect::<Vec<_>>());
        for (before, after) in groups.iter().zip(&rest) {
            prop_assert_eq!(json(&merged(&defaults, after)), json(before));
        }
    }
}
