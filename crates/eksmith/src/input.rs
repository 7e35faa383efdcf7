//! The spec files that a command is given.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use eksmith_core::model::Cluster;
use eksmith_core::spec::{self, Loaded, OnStack, Source, limits};

use crate::failure::Failure;
use crate::render::findings;

/// Where a spec is looked for, and where `init` writes one.
pub const DEFAULT_FILE: &str = "eksmith.yaml";

/// The files of a spec.
#[derive(Args, Debug)]
pub struct SpecArgs {
    /// The spec, or `-` for standard input. Given again, each file is merged over those before it
    #[arg(short, long = "file", value_name = "FILE", default_value = DEFAULT_FILE, value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
}

impl SpecArgs {
    /// Loads the spec and shows its findings. Fails if any is an error.
    pub fn load(&self) -> Result<(Cluster, Loaded), Failure> {
        self.load_with_stacks(&mut |_, _| {})
    }

    /// The same, and hands on the cluster's stacks.
    pub fn load_with_stacks(&self, on_stack: OnStack) -> Result<(Cluster, Loaded), Failure> {
        let mut loaded = self.read(on_stack)?;
        findings::show(&loaded, &loaded.findings)?;
        Ok((loaded.cluster.take().ok_or(Failure::Refused)?, loaded))
    }

    /// Loads the spec, and leaves its findings to the caller.
    pub fn load_quietly(&self) -> Result<Loaded, Failure> {
        self.read(&mut |_, _| {})
    }

    fn read(&self, on_stack: OnStack) -> Result<Loaded, Failure> {
        if self.files.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err(Failure::Input("standard input can be read only once: give `-f -` once".into()));
        }
        let sources = self.files.iter().map(|path| source(path)).collect::<Result<_, _>>()?;
        Ok(spec::load_with_stacks(sources, &|path| read_text(File::open(path)?), on_stack))
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Reads a file, or standard input for `-`.
pub fn source(path: &Path) -> Result<Source, Failure> {
    let (name, text) = match is_stdin(path) {
        true => ("<stdin>".into(), read_text(io::stdin())),
        false => (path.display().to_string(), File::open(path).and_then(read_text)),
    };
    let text = text.map_err(|error| {
        Failure::Input(match error.kind() {
            ErrorKind::NotFound if name == DEFAULT_FILE => {
                format!(
                    "there is no {name} here. Name a spec with `-f FILE`, or write one with `eksmith init`"
                )
            }
            _ => format!("cannot read {name}: {error}"),
        })
    })?;
    Ok(Source { name, text, dir: path.parent().map(PathBuf::from).unwrap_or_default() })
}

/// Reads UTF-8 text, up to the size limit of a spec.
pub fn read_text(file: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            limits::FILE_BYTES >> 20
        )));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8. Save the file as UTF-8, not as UTF-16 or ANSI"))
    })
}
