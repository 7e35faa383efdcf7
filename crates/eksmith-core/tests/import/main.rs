//! `import`, as a user of the library sees it.

mod component;
mod eksctl;
mod properties;
mod terraform;

use std::io::ErrorKind;
use std::path::Path;

use eksmith_core::import::{Error, Imported, Options, RemarkKind, import};
use eksmith_core::model::Cluster;
use eksmith_core::spec;

const PUBLIC_KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops";

fn options(values: &[(&str, &str)]) -> Options {
    let values = values.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Options { values, ..Options::default() }
}

fn attempt(text: &str, options: &Options) -> Result<Imported, Error> {
    let read_file = |path: &Path| match path.to_str() {
        Some("keys/ops.pub") => Ok(format!("{PUBLIC_KEY}\n")),
        Some("keys/ops") => Ok("-----BEGIN OPENSSH PRIVATE KEY-----\nnot-a-real-one\n".into()),
        Some("./boot.sh") => Ok("echo ${PWD}\n".into()),
        _ => Err(ErrorKind::NotFound.into()),
    };
    import("source", text, options, &read_file)
}

fn imported(text: &str) -> Imported {
    attempt(text, &Options::default()).unwrap()
}

fn cluster(imported: &Imported) -> Cluster {
    spec::parse(&imported.spec).unwrap_or_else(|findings| panic!("{findings:#?}\n{}", imported.spec))
}

/// The remarks other than notes: kind, line (0 if none) and key.
fn listed(imported: &Imported) -> Vec<(RemarkKind, usize, &str)> {
    let remarks = imported.remarks.iter().filter(|remark| remark.kind != RemarkKind::Note);
    remarks.map(|remark| (remark.kind, remark.line.unwrap_or(0), remark.key.as_str())).collect()
}
