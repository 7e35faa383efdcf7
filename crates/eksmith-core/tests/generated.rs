//! The committed files that are made from the code, and the examples.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use eksmith_core::finding::SECTIONS;
use eksmith_core::spec::shape::{Section, Shape};
use eksmith_core::spec::{self, Source, limits};

const REFRESH: &str = "EKSMITH_REFRESH=1 cargo test -p eksmith-core --test generated";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn assert_fresh(path: &str, wanted: String) {
    let file = in_repository(path);
    if std::env::var_os("EKSMITH_REFRESH").is_some() {
        fs::write(&file, &wanted).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n") == wanted,
        "{path} is stale. Run: {REFRESH}"
    );
}

/// A section's name as words: `NodeGroup` is "Node group".
fn title(section: &Section) -> String {
    let spaced = |(index, c): (usize, char)| {
        if index > 0 && c.is_uppercase() { format!(" {}", c.to_lowercase()) } else { c.into() }
    };
    section.name.char_indices().map(spaced).collect::<String>().replace("Ssh", "SSH")
}

fn form(shape: &Shape) -> String {
    match shape {
        Shape::Flag => "boolean".into(),
        Shape::Words(words) => words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", "),
        Shape::List(item) | Shape::Sequence(item) => format!("list of {}", form(item)),
        Shape::Map(value) => format!("map of {}", form(value)),
        Shape::Named(value) => format!("{} by name", form(value)),
        Shape::Tree => "any map".into(),
        Shape::Section(section) => {
            format!("[{}](#{})", title(section), title(section).to_lowercase().replace(' ', "-"))
        }
        Shape::Either(shapes) => shapes.iter().map(form).collect::<Vec<_>>().join(" or "),
        Shape::Text | Shape::Form { .. } => {
            let name = shape.expected();
            name.split(',').next().unwrap().trim_start_matches("an ").trim_start_matches("a ").into()
        }
    }
}

#[test]
fn the_schema_is_fresh() {
    assert_fresh("eksmith.schema.json", serde_json::to_string_pretty(&spec::schema()).unwrap() + "\n");
}

#[test]
fn the_spec_reference_is_fresh() {
    let mut page = format!(
        include_str!("generated/spec.md"),
        refresh = REFRESH,
        file = limits::FILE_BYTES >> 20,
        depth = limits::DEPTH,
        expanded = limits::EXPANDED_BYTES >> 20,
        findings = limits::FINDINGS,
    );
    let (shape, mut seen) = (spec::shape(), BTreeSet::new());
    for section in shape.sections().into_iter().filter(|section| seen.insert(section.name)) {
        page += &format!(
            "\n### {}\n\n{}\n\n| Key | Takes | Meaning |\n|---|---|---|\n",
            title(section),
            section.description
        );
        for field in &section.fields {
            page += &format!("| `{}` | {} | {} |\n", field.key, form(&field.shape), field.description);
        }
    }
    assert_fresh("docs/spec.md", page);
}

#[test]
fn the_list_of_findings_is_fresh() {
    let mut page = format!(include_str!("generated/findings.md"), refresh = REFRESH);
    for (heading, codes) in SECTIONS {
        page += &format!("\n## {heading}\n\n| Code | Severity | Cause | Way out |\n|---|---|---|---|\n");
        for code in *codes {
            let severity = format!("{:?}", code.severity).to_lowercase();
            page += &format!("| `{}` | {severity} | {} | {} |\n", code.id, code.cause, code.remedy);
        }
    }
    assert_fresh("docs/findings.md", page);
}

#[test]
fn the_examples_have_no_finding_and_fit_the_schema() {
    let dir = in_repository("examples");
    let files = fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path());
    let specs: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")).collect();
    assert!(specs.len() >= 5);
    let schema = jsonschema::validator_for(&spec::schema()).unwrap();
    for path in specs {
        let (name, text) = (path.display().to_string(), fs::read_to_string(&path).unwrap());
        assert!(schema.is_valid(&serde_saphyr::from_str(&text).unwrap()), "{name}");
        let loaded = spec::load(vec![Source { name: name.clone(), text, dir: dir.clone() }], &|path| {
            fs::read_to_string(path)
        });
        assert_eq!(loaded.findings, [], "{name}");
    }
}
