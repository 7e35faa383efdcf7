//! What holds for every file.

use eksmith_core::finding::reading::{DUPLICATE_KEY, SYNTAX};
use eksmith_core::import::Options;
use eksmith_core::spec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{attempt, component, eksctl, terraform};

fn files() -> [(&'static str, Options); 3] {
    [
        (eksctl::FULL, Options::default()),
        (terraform::FULL, Options::default()),
        (component::FULL, component::parameters()),
    ]
}

/// Reading a value and then forgetting it is the one way left to drop it in silence.
#[test]
fn every_value_shows_in_the_result() {
    let mut inert = Vec::new();
    for (text, options) in files() {
        let original = attempt(text, &options).unwrap().spec;
        let lines: Vec<&str> = text.lines().collect();
        for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.starts_with('#')) {
            let Some(last) = line.rfind(char::is_alphanumeric).filter(|_| !line.ends_with([':', '|', '{']))
            else {
                continue;
            };
            let changed = match line {
                _ if line.ends_with(" true") => line.replace(" true", " false"),
                _ if line.ends_with(" false") => line.replace(" false", " true"),
                _ => format!("{}7{}", &line[..=last], &line[last + 1..]),
            };
            let edited = [&lines[..index], &[&changed], &lines[index + 1..], &[""]].concat().join("\n");
            if attempt(&edited, &options).is_ok_and(|result| result.spec == original) {
                inert.push(line.trim());
            }
        }
    }
    let source = "source = \"github.com/terrablocks/aws-eks-unmanaged-node-group.git\"";
    // The add-on has its policy in any case, and the other lines only say what kind of thing follows.
    assert_eq!(
        inert,
        ["ebsCSIController: true", "apiVersion: node.eks.aws/v1alpha1", "kind: NodeConfig", source, source]
    );
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for (text, options) in files() {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(attempt(&windows, &options).unwrap().spec, attempt(text, &options).unwrap().spec);
    }
}

const DAMAGE: &[&str] = &[
    "",
    "null",
    "[]",
    "{}",
    "[[a]]",
    "{a: b}",
    "-1",
    "99999999999999999999",
    "${",
    "${é}",
    "<",
    "\"\"",
    "\"\\n#\"",
    "é😀",
    "PT",
    "'",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_gives_an_error_or_yaml(
        file in 0..3usize,
        edits in prop::collection::vec((any::<Index>(), select(DAMAGE)), 1..4),
        attach in any::<bool>(),
    ) {
        let (text, options) = &files()[file];
        let mut lines: Vec<String> = text.lines().map(String::from).collect();
        for (index, damage) in edits {
            let line = index.get_mut(&mut lines);
            let value = line.find([':', '=', '-']).map_or(0, |marker| marker + 1);
            line.replace_range(value.., &format!(" {damage}"));
        }
        let options = Options { attach: attach.then(|| "team".into()), ..options.clone() };
        if let Ok(result) = attempt(&lines.join("\n"), &options) {
            let findings = spec::parse(&result.spec).err().unwrap_or_default();
            prop_assert!(findings.iter().all(|finding| ![SYNTAX, DUPLICATE_KEY].contains(&finding.code)), "{}", result.spec);
            prop_assert!(findings.is_empty() || !result.is_complete(), "{}", result.spec);
        }
    }
}
