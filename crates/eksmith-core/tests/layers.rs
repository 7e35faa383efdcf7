//! The crate's layers, which the compiler does not keep apart.

use std::path::{Path, PathBuf};

/// Each module may use only those before it.
const MODULES: [&str; 16] = [
    "suggest",
    "finding",
    "model",
    "catalog",
    "cfn",
    "facts",
    "bootstrap",
    "placement",
    "steps",
    "parts",
    "check",
    "synth",
    "plan",
    "report",
    "spec",
    "import",
];
/// The same within `parts`. The files that are not listed stand above all folders.
const PARTS: [&str; 13] = [
    "checking",
    "objects",
    "network",
    "roles",
    "notices",
    "addon",
    "access",
    "control_plane",
    "fargate",
    "group",
    "drainer",
    "autoscaler",
    "registry",
];

/// The source of a module, without its tests and comments.
fn sources(module: &Path) -> Vec<(PathBuf, String)> {
    if module.is_dir() {
        let entries = module.read_dir().unwrap().map(|entry| entry.unwrap().path());
        return entries
            .filter(|path| path.file_stem().unwrap() != "tests")
            .flat_map(|path| sources(&path))
            .collect();
    }
    let file = if module.exists() { module.to_owned() } else { module.with_extension("rs") };
    let text = std::fs::read_to_string(&file).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    vec![(file, code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))]
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The names that follow `prefix`, be it alone or in braces.
fn used<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let word =
        |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let after = code.split(prefix).skip(1);
    after
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').map(word).collect(),
            None => vec![word(rest)],
        })
        .collect()
}

fn assert_layered(folder: &Path, prefix: &str, layers: &[&str]) {
    for (position, layer) in layers.iter().enumerate() {
        for (file, code) in sources(&folder.join(layer)) {
            for other in used(&code, prefix) {
                assert!(!layers[position + 1..].contains(&other), "{} uses {other}", file.display());
            }
        }
    }
}

#[test]
fn no_modules_use_each_other_in_a_circle() {
    assert_eq!(root().read_dir().unwrap().count(), MODULES.len() + 1, "a module has no place in MODULES");
    assert_layered(&root(), "crate::", &MODULES);
    assert_layered(&root().join("parts"), "crate::parts::", &PARTS);
}

#[test]
fn the_planner_names_no_part_and_no_property() {
    for (file, code) in sources(&root().join("plan")) {
        let kinds =
            code.match_indices("Kind::").filter(|(at, _)| !code[..*at].ends_with(char::is_alphanumeric));
        assert_eq!(kinds.count(), 0, "{} names a kind of part", file.display());
        for word in ["Resources", "Properties", "AWS::", "resource::", "Part::new", "Part::named"] {
            assert!(!code.contains(word), "{} has {word}", file.display());
        }
    }
}
