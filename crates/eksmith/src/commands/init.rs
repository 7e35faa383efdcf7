use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use eksmith_core::{catalog, spec};
use serde_json::json;

use crate::failure::Failure;
use crate::input::DEFAULT_FILE;
use crate::output;

/// Write a short, commented spec to start from
#[derive(Args)]
#[command(after_help = "\
Examples:
  eksmith init --name shop --region eu-west-1
  eksmith init -f -    Print it instead")]
pub struct Init {
    /// The cluster's name
    #[arg(long, default_value = "my-cluster")]
    name: String,
    /// The cluster's region
    #[arg(long, env = "AWS_REGION", default_value = "us-east-1")]
    region: String,
    /// The file to write, which must not exist, or `-` for standard output
    #[arg(short, long, default_value = DEFAULT_FILE, value_hint = ValueHint::FilePath)]
    file: PathBuf,
}

impl Init {
    pub fn run(self) -> Result<(), Failure> {
        // Checked as JSON, where any text stays text. What passes is plain in YAML too.
        let header = json!({"name": self.name, "region": self.region, "version": catalog::NEWEST});
        if let Err(faults) = spec::parse(&header.to_string()) {
            let lines: Vec<_> = faults
                .iter()
                .map(|fault| format!("--{}: {}. {}", fault.path, fault.message, fault.help))
                .collect();
            return Err(Failure::Input(lines.join("\n")));
        }
        let name =
            if self.name.eq_ignore_ascii_case("null") { header["name"].to_string() } else { self.name };
        let text =
            format!(include_str!("init.yaml"), name = name, region = self.region, version = catalog::NEWEST);
        if self.file == Path::new("-") {
            return output::data(text);
        }
        let file = self.file.display();
        File::create_new(&self.file).and_then(|mut created| created.write_all(text.as_bytes())).map_err(
            |error| match error.kind() {
                ErrorKind::AlreadyExists => {
                    Failure::Input(format!("{file} exists already. Name another with `-f FILE`"))
                }
                _ => Failure::Run(format!("cannot write {file}: {error}")),
            },
        )?;
        let option = if self.file == Path::new(DEFAULT_FILE) { String::new() } else { format!(" -f {file}") };
        output::note(format!("Wrote {file}. Edit it, then run `eksmith plan{option}`."));
        Ok(())
    }
}
