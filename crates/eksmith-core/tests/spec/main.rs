//! From text to a model: merging, defaults, and every fault that shows without AWS.

mod faults;
mod loading;
mod properties;

use std::io;
use std::path::{Path, PathBuf};

use eksmith_core::model::Cluster;
use eksmith_core::spec::{self, Loaded, Source};

const HEADER: [&str; 3] = ["name: demo\n", "region: eu-west-1\n", "version: \"1.36\"\n"];

/// `text`, followed by those of the required keys that it lacks.
fn whole(text: &str) -> String {
    let has = |line: &&str| text.lines().any(|own| own.split(':').next() == line.split(':').next());
    format!("{text}\n{}", HEADER.into_iter().filter(|line| !has(line)).collect::<String>())
}

/// Loads files that lie in the directories `0`, `1` and so on. Each has a `setup.sh` that says where it is.
fn load(texts: &[&str]) -> Loaded {
    let source = |(index, text): (usize, &&str)| Source {
        name: format!("{index}/spec.yaml"),
        text: text.to_string(),
        dir: PathBuf::from(index.to_string()),
    };
    let read_file = |path: &Path| match path.parent().filter(|_| path.ends_with("setup.sh")) {
        Some(dir) => Ok(format!("\u{feff}echo {}\r\n", dir.display())),
        None => Err(io::ErrorKind::NotFound.into()),
    };
    spec::load(texts.iter().enumerate().map(source).collect(), &read_file)
}

/// The model of files that must be valid. The first gets the required keys.
fn resolved(texts: &[&str]) -> Cluster {
    let first = whole(texts[0]);
    let loaded = load(&[&[first.as_str()], &texts[1..]].concat());
    loaded.cluster.unwrap_or_else(|| panic!("{texts:?}: {:#?}", loaded.findings))
}

/// Each finding as `code file:line`.
fn places(loaded: &Loaded) -> Vec<String> {
    let place = |finding| {
        let span = loaded.locate(finding).unwrap();
        let line = loaded.sources[span.file].text[..span.start].matches('\n').count() + 1;
        format!("{} {}:{line}", finding.code.id, span.file)
    };
    loaded.findings.iter().map(place).collect()
}
