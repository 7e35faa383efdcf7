//! What holds for any input.

use eksmith_core::model::Cluster;
use eksmith_core::spec;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::faults::cases;
use crate::{load, resolved};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Both as JSON and as the YAML that `validate --print` shows.
fn assert_reloads(cluster: &Cluster) {
    let printed = cluster.to_spec();
    for text in [printed.to_string(), serde_saphyr::to_string(&printed).unwrap()] {
        assert_eq!(spec::parse(&text).as_ref(), Ok(cluster), "{text}");
    }
}

/// Loads, and checks that each finding can be shown.
fn load_soundly(texts: &[&str]) -> Option<Cluster> {
    let loaded = load(texts);
    for finding in &loaded.findings {
        let span = loaded.locate(finding).unwrap();
        assert!(loaded.sources[span.file].text.get(span.start..span.end).is_some(), "{finding:?}");
    }
    assert_eq!(loaded.cluster.is_none(), loaded.findings.iter().any(|finding| finding.is_error()));
    loaded.cluster
}

const SPLINTERS: &[&str] = &[
    "",
    "\n",
    "\r",
    "\t",
    " ",
    ": ",
    "- ",
    "? ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "\"",
    "'",
    "#",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "|\n",
    "---\n",
    "\u{feff}",
    "\u{1b}",
    "é",
    "😀",
    "0",
    "999999999",
    "null",
    "false",
    "/",
    ".",
    "arn:",
    "{{resolve:",
];

#[test]
fn every_healthy_spec_reloads_from_what_it_prints() {
    cases().iter().for_each(|case| assert_reloads(&load(&[&case.healthy]).cluster.unwrap()));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn merged_specs_reload_from_what_they_print(layers in vec(select(Vec::from_iter(cases().into_iter().map(|case| case.healthy))), 2..5)) {
        if let Some(cluster) = load_soundly(&Vec::from_iter(layers.iter().map(String::as_str))) {
            assert_reloads(&cluster);
        }
    }

    #[test]
    fn awkward_text_survives_printing(pieces in vec(select(SPLINTERS), 1..6)) {
        let text = serde_json::json!(pieces.concat());
        assert_reloads(&resolved(&[&format!("addons: {{coredns: {{config: {{a: {text}, {text}: b}}}}}}")]));
    }
}

proptest! {
    #![proptest_config(seeded(2500))]

    #[test]
    fn no_damage_to_a_spec_panics(
        mut text in select(Vec::from_iter(cases().into_iter().flat_map(|case| [case.faulty, case.healthy]))),
        edits in vec((any::<Index>(), 0..4usize, select(SPLINTERS)), 1..3),
    ) {
        for (place, length, splinter) in edits {
            let start = text.floor_char_boundary(place.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), splinter);
        }
        load_soundly(&[&text]);
    }
}
