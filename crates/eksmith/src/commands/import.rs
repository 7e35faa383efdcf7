use std::fs::File;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use eksmith_core::import::{self, Error, Options};

use crate::failure::Failure;
use crate::render::harmless;
use crate::{input, output};

/// Print a spec made from an eksctl, Terraform or cfndsl configuration
#[derive(Args)]
#[command(after_help = "\
Whatever is not carried over is listed with its line and the reason, here and as a comment in the spec.

Examples:
  eksmith import cluster.yaml > eksmith.yaml
  eksmith import cluster.yaml --attach platform > eksmith.yaml    Just the node groups
  eksmith import workers.tf --region eu-west-1 --set var.cluster=shop")]
pub struct Import {
    /// An eksctl ClusterConfig, Terraform module blocks or tfvars, or the cfndsl component's configuration
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Exit with status 2 unless the spec is valid, safe and says all that the file does
    #[arg(long)]
    strict: bool,
    /// Import just the node groups, for a cluster that keeps running. OWNER labels what the spec makes
    #[arg(long, value_name = "OWNER")]
    attach: Option<String>,
    /// The region, in place of the file's
    #[arg(long)]
    region: Option<String>,
    /// Fill in ${NAME}, a Terraform reference such as var.cluster, or a parameter of the component's stack
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    values: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Import {
    pub fn run(self) -> Result<(), Failure> {
        let source = input::source(&self.file)?;
        let name = &source.name;
        let options =
            Options { attach: self.attach, region: self.region, values: self.values.into_iter().collect() };
        let read_file = |path: &Path| {
            let at_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            input::read_text(File::open(at_home.unwrap_or_else(|| source.dir.join(path)))?)
        };
        let imported = import::import(name, &source.text, &options, &read_file).map_err(|error| {
            Failure::Input(match error {
                Error::Syntax { line, message } => format!("{name}:{line}: {message}"),
                Error::UnknownFormat => format!("{name}: {error}"),
            })
        })?;

        output::data(&imported.spec)?;
        for remark in &imported.remarks {
            let line = remark.line.map(|line| format!(":{line}")).unwrap_or_default();
            output::note(harmless(&format!("{name}{line}: {remark}")));
        }
        if self.strict && !imported.is_complete() {
            return Err(Failure::Input("the import is not complete, for the reasons above".into()));
        }
        Ok(())
    }
}
